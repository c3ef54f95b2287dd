"""Manifests as a source, kept current as the kubelet would."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from inspector.background.file_changes import watch_paths
from inspector.background.threads import spawn
from inspector.model.changes import Health, Put, Replaced
from inspector.model.coverage import Coverage, State
from inspector.model.decode import to_raw
from inspector.model.errors import InputError
from inspector.model.kinds import MANIFESTS, AnyKind
from inspector.model.manifest import Manifest
from inspector.model.urls import public_url
from inspector.sources.base import Emit, Origin, RawObject, Source
from inspector.sources.manifests.folder import read_folder
from inspector.sources.manifests.url import parse_headers, read_url

_RESCAN_SECONDS = 20.0


class ManifestSource(Source):
    """The static pod manifests in a folder or at a URL.

    The constructor raises InputError if they cannot be read. A URL that is followed is first read later.
    """

    def __init__(
        self, location: str, node: str, headers: Sequence[str], *, follow: bool, now: Callable[[], float]
    ) -> None:
        self._is_url = re.match(r"https?://", location, re.IGNORECASE) is not None
        if headers and not self._is_url:
            raise InputError("--manifest-header needs an http or https URL in --manifests")
        self.origin = Origin("file", public_url(location) if self._is_url else location)
        self._location, self._node, self._headers = location, node, parse_headers(headers)
        self._follow, self._now = follow, now
        self._manifests = None if self._is_url and follow else self._read()
        self._reported: Coverage | None = None
        self._wanted, self._stopped = threading.Event(), threading.Event()

    def start(self, emit: Emit) -> None:
        spawn("manifests", lambda: self._serve(emit))

    def want(self, kind: AnyKind, node: str | None = None) -> None:
        self._wanted.set()

    def now(self) -> float:
        return self._now()

    def fetch(self, kind: AnyKind, key: str) -> RawObject | None:
        return next((to_raw(MANIFESTS, each) for each in self._manifests or () if each.key == key), None)

    def fetch_all(self, kind: AnyKind, node: str | None = None) -> Iterator[RawObject]:
        return (to_raw(MANIFESTS, each) for each in self._manifests or ())

    def stop(self) -> None:
        self._stopped.set()
        self._wanted.set()

    def _read(self) -> list[Manifest]:
        if self._is_url:
            return read_url(self._location, self._headers, self._node)
        return read_folder(self._location, self._node)

    def _serve(self, emit: Emit) -> None:
        self._wanted.wait()
        if self._manifests is not None:
            self._send(emit, self._manifests)
        if not self._follow:
            return
        refresh = partial(self._refresh, emit)
        if not self._is_url:
            watch_paths("manifests", lambda: [self._location], refresh, self._stopped, recheck_seconds=_RESCAN_SECONDS)
            return
        while not self._stopped.is_set():
            refresh()
            self._stopped.wait(_RESCAN_SECONDS)

    def _refresh(self, emit: Emit) -> None:
        try:
            self._send(emit, self._read())
        except InputError as error:
            last = self._reported
            since = last.since if last and last.since else self.now()
            if self._manifests is None:
                self._report(emit, Coverage(State.NOT_COLLECTED, str(error), since))
            else:
                self._report(emit, Coverage(State.STALE, str(error), since, nodes=frozenset({self._node})))

    def _send(self, emit: Emit, manifests: list[Manifest]) -> None:
        self._manifests, at = manifests, self.now()
        emit(Put(MANIFESTS, manifests, at, listed=True))
        emit(Replaced(MANIFESTS, {each.key for each in manifests}, at))
        self._report(emit, Coverage(State.PARTIAL, nodes=frozenset({self._node})))

    def _report(self, emit: Emit, coverage: Coverage) -> None:
        if coverage != self._reported:
            self._reported = coverage
            emit(Health(MANIFESTS, coverage, self.now()))
