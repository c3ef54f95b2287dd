"""Snapshots and dumps as a source."""

import os
import queue
import threading
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from inspector.background.file_changes import Stamp, stamp, watch_paths
from inspector.background.threads import spawn
from inspector.files.dumps.dump import Dump
from inspector.files.dumps.read import read_dump
from inspector.files.format import SnapshotHeader, narrowed
from inspector.files.inputs import STDIN, display_name
from inspector.model.changes import Health, Notice, Put, Replaced
from inspector.model.coverage import Coverage
from inspector.model.damage import FileDamage
from inspector.model.decode import UndecodableObjectError, decode_object
from inspector.model.errors import InputError, UnavailableError
from inspector.model.kinds import LEASES, AnyKind
from inspector.model.meta import KubeObject
from inspector.sources.base import Emit, Origin, RawObject, Source
from inspector.sources.file_writer import FileWriter
from inspector.sources.writer import BudgetRule, Writer

_BATCH = 250
_RECHECK_SECONDS = 20


class FileSource(Source):
    """Snapshots and dumps. The constructor reads the paths, and raises InputError if nothing in them is usable."""

    stored = True

    def __init__(self, paths: Sequence[str], *, follow: bool) -> None:
        self._paths = list(paths)
        # A pipe can be read only once.
        self._follow = follow and all(path != STDIN and (os.path.isfile(path) or os.path.isdir(path)) for path in paths)
        self._stamps = _stamps(self._paths) if self._follow else {}
        self._adopt(read_dump(paths))
        self._jobs: queue.SimpleQueue[tuple[AnyKind, str | None] | Dump | Notice | None] = queue.SimpleQueue()
        self._stopped = threading.Event()

    @property
    def notices(self) -> Sequence[str]:
        return self.dump.notices

    @property
    def snapshot_header(self) -> SnapshotHeader | None:
        return self.dump.header

    @property
    def extras(self) -> Sequence[RawObject]:
        return self.dump.extras

    @property
    def damage(self) -> Sequence[FileDamage]:
        return self.dump.damage

    @property
    def redacted(self) -> bool:
        return self.dump.header is not None and self.dump.header.redacted and not self.dump.beyond_snapshot

    def start(self, emit: Emit) -> None:
        spawn("files", lambda: self._serve(emit))
        if self._follow:
            deep = any(map(os.path.isdir, self._paths))
            watch_paths(
                "reload",
                lambda: self._paths,
                self._reload,
                self._stopped,
                recheck_seconds=_RECHECK_SECONDS,
                recursive=deep,
            )

    def want(self, kind: AnyKind, node: str | None = None) -> None:
        # Only what has to be decoded again is worth narrowing.
        self._jobs.put((kind, node if kind.by_node and kind.part_of else None))

    def now(self) -> float:
        return self.dump.captured_at

    def fetch(self, kind: AnyKind, key: str) -> RawObject | None:
        held = self.dump.held.get(kind.part_of or kind)
        return held.raw(key) if held else None

    def fetch_all(self, kind: AnyKind, node: str | None = None) -> Iterator[RawObject]:
        if not self.dump.coverage[kind].has_data:
            raise UnavailableError(f"{self.origin.name} does not hold {kind}")
        return _raw_objects(self.dump, kind, node)

    def stated_coverage(self, kind: AnyKind) -> Coverage:
        return self.dump.coverage[kind]

    def writer(self, budget_rule: BudgetRule) -> Writer:
        return FileWriter(self)

    def stop(self) -> None:
        self._stopped.set()
        self._jobs.put(None)

    def _adopt(self, dump: Dump) -> None:
        self.dump = dump
        name = ", ".join(Path(display_name(path)).name or path for path in self._paths)
        self.origin = Origin("file", name, dump.header.cluster.server if dump.header else "", dump.version)

    def _serve(self, emit: Emit) -> None:
        wanted: dict[AnyKind, str | None] = {}
        for message in self.dump.notices:
            emit(Notice(message, self.now()))
        while (job := self._jobs.get()) is not None and not self._stopped.is_set():
            if isinstance(job, Notice):
                emit(job)
            elif isinstance(job, Dump):
                news = [message for message in job.notices if message not in self.dump.notices]
                self._adopt(job)
                for kind, node in wanted.items():
                    self._send(emit, kind, node)
                for message in (f"Reloaded {self.origin.name}", *news):
                    emit(Notice(message, self.now()))
            elif job[0] not in wanted or wanted[job[0]] not in (None, job[1]):
                wanted[job[0]] = job[1]
                self._send(emit, *job)

    def _send(self, emit: Emit, kind: AnyKind, node: str | None) -> None:
        at, keys = self.now(), set[str]()
        coverage = self.dump.coverage[kind]
        if kind is LEASES and coverage.live and coverage.since is not None:
            at = coverage.since  # Leases are aged against the time at which they were listed
        objects = self._objects(emit, kind, node) if coverage.has_data else iter(())
        while batch := list(islice(objects, _BATCH)):
            if self._stopped.is_set():
                return
            keys.update(found.key for found in batch)
            emit(Put(kind, batch, at, listed=True, shared=True))
        emit(Replaced(kind, keys, at))
        emit(Health(kind, narrowed(coverage, {node}) if node else coverage, at))

    def _objects(self, emit: Emit, kind: AnyKind, node: str | None) -> Iterator[KubeObject]:
        if kind.part_of is None:
            yield from self.dump.objects(kind)
            return
        errors = []
        for raw in _raw_objects(self.dump, kind, node):
            try:
                yield decode_object(kind, raw)
            except UndecodableObjectError as error:
                errors.append(error)
        if errors:
            emit(Notice(f"Skipped {len(errors):,} of {kind} that cannot be read, such as {errors[0]}", self.now()))

    def _reload(self) -> None:
        stamps = _stamps(self._paths)
        if stamps == self._stamps:
            return
        self._stamps, last = stamps, self.dump
        try:
            dump = read_dump(self._paths)
            for name, how in dump.unfinished.items():
                if name in last.used and name not in last.unfinished:
                    raise InputError(how)
        except InputError as error:
            self._jobs.put(Notice(f"Showing the last good state: {error}", self.now()))
        else:
            self._jobs.put(dump)


def _raw_objects(dump: Dump, kind: AnyKind, node: str | None) -> Iterator[RawObject]:
    held = dump.held.get(kind.part_of or kind)
    return filter(kind.includes, held.raw_objects(node if kind.by_node else None) if held else ())


def _stamps(paths: Sequence[str]) -> dict[str, Stamp]:
    """What tells a change of these files from one of their neighbours."""
    inside = (os.path.join(parent, name) for path in paths for parent, _, names in os.walk(path) for name in names)
    names = (*(path for path in paths if not os.path.isdir(path)), *inside)
    return {name: found for name in names if (found := stamp(name))}
