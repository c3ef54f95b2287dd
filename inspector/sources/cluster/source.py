"""A live cluster as a Source."""

import contextlib
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from typing import cast

from inspector.background.threads import spawn
from inspector.kube import discovery, reviews
from inspector.kube.connection import Connection
from inspector.model.changes import Change, Health
from inspector.model.coverage import Coverage, State
from inspector.model.decode import parse_raw, to_raw
from inspector.model.errors import ClusterError, InspectorError, UnavailableError
from inspector.model.kinds import KUBELET_REPORTS, NODES, OWN_GROUP, AnyKind
from inspector.model.logs import LogRequest, LogStream
from inspector.model.meta import KubeObject
from inspector.sources.base import Emit, Listed, Origin, RawObject, Source
from inspector.sources.cluster import failures, kubelet, reads
from inspector.sources.cluster.codecs import Codec, RawCodec, RawJsonObject, StructCodec
from inspector.sources.cluster.confirmation import Confirmer
from inspector.sources.cluster.informer import Informer
from inspector.sources.cluster.kubelet_poller import KubeletPoller
from inspector.sources.cluster.logs import ClusterLog
from inspector.sources.cluster.pacing import Backoff, ReaderSignals
from inspector.sources.cluster.timings import Timings
from inspector.sources.cluster.writer import ClusterWriter
from inspector.sources.writer import BudgetRule, Writer

_NO_RESOURCE = "not an API resource"


class ClusterSource(Source):
    """A cluster's API server. Without `follow` each kind is listed once, and a failure makes it not collected."""

    def __init__(
        self,
        connection: Connection,
        *,
        namespace: str | None = None,
        follow: bool = True,
        timings: Timings = Timings(),  # noqa: B008 (frozen)
    ) -> None:
        self.connection = connection
        self.origin = Origin("cluster", connection.target.context, connection.target.server)
        self._namespace = namespace or connection.target.namespace or "default"
        self._follow = follow
        self._signals = ReaderSignals(timings)
        self._confirmers: dict[AnyKind, Confirmer] = {}
        self._lock = threading.Lock()
        self._emit: Emit | None = None
        self._early_wants: list[tuple[AnyKind, str | None]] = []
        self._informers: dict[AnyKind, Informer] = {}
        self._all_informers: list[Informer] = []  # also those of `follow_raw`
        self._kubelets: KubeletPoller | None = None

    @property
    def first_failure(self) -> InspectorError | None:
        """Why the nodes were never listed, if the server cannot be reached or does not accept us."""
        informer = self._informers.get(NODES)
        return informer.first_failure if informer else None

    def start(self, emit: Emit) -> None:
        with self._lock:
            self._emit = self._until_stopped(emit)
            wants, self._early_wants = self._early_wants, []
        for kind, node in wants:
            self.want(kind, node)
        if self._follow:
            spawn("identity", self._identify_in_time)

    def want(self, kind: AnyKind, node: str | None = None) -> None:
        with self._lock:
            if self._emit is None:
                self._early_wants.append((kind, node))
            elif kind.group == OWN_GROUP:
                self._want_own(kind, node, self._emit)
            else:
                if kind not in self._informers:
                    self._informers[kind] = self._new_informer(StructCodec(kind), self._emit, follow=self._follow)
                self._signals.nodes_wanted |= kind is NODES
                self._informers[kind].want(node if kind.by_node else None)

    def now(self) -> float:
        return self.connection.now()

    def confirm(self, kind: AnyKind, keys: Collection[str]) -> None:
        if informer := self._informers.get(kind):
            if kind not in self._confirmers:
                self._confirmers[kind] = Confirmer(self.connection, self._signals, informer)
            self._confirmers[kind].confirm(keys)

    def stop(self) -> None:
        """The connection stays open, for its owner to close."""
        self._signals.stopped.set()
        for informer in list(self._all_informers):
            informer.stop()
        if self._kubelets:
            self._kubelets.stop()

    def identify(self) -> Origin:
        """Learn the server's version and our name there. Blocks; what the server will not tell stays empty."""
        with contextlib.suppress(InspectorError):
            self._identify()
        return self.origin

    def fetch(self, kind: AnyKind, key: str) -> RawObject | None:
        if kind is KUBELET_REPORTS:
            return to_raw(KUBELET_REPORTS, kubelet.KubeletInquiry(self.connection, key).report())
        found = reads.get_one(self.connection, self._signals, RawCodec(_resource(kind)), key)
        return None if found is None else parse_raw(cast(RawJsonObject, reads.understood(found)).json)

    def fetch_all(self, kind: AnyKind, node: str | None = None) -> Iterator[RawObject]:
        """With few rights, those that may be read. Raises if none may."""
        if kind is KUBELET_REPORTS:
            one = [kubelet.KubeletInquiry(self.connection, node).report()] if node else None
            yield from (to_raw(kind, each) for each in one or kubelet.all_reports(self.connection, self._signals))
            return
        listing = self._list(kind, node)
        yield from map(parse_raw, listing)
        if listing.coverage.state is State.FORBIDDEN:
            raise ClusterError(listing.coverage.reason)

    def logs(self, request: LogRequest) -> LogStream:
        return ClusterLog(self.connection, request)

    def list_raw(self, kind: AnyKind, on_end: Callable[[Listed], None]) -> Iterator[RawObject]:
        listing = self._list(kind)
        yield from map(parse_raw, listing)
        on_end(Listed(listing.coverage, listing.resource_version))

    def follow_raw(self, kinds: Iterable[AnyKind], emit: Emit) -> None:
        for kind in kinds:
            with self._lock:
                informer = self._new_informer(RawCodec(_resource(kind)), self._until_stopped(emit), follow=True)
            informer.want(None)

    def raw_of(self, kind: AnyKind, found: KubeObject) -> RawObject:
        return parse_raw(cast(RawJsonObject, found).json)

    def writer(self, budget_rule: BudgetRule) -> Writer:
        return ClusterWriter(self, self.connection)

    def _list(self, kind: AnyKind, node: str | None = None) -> reads.RawList:
        codec = RawCodec(_resource(kind))
        return reads.RawList(self.connection, self._signals, codec, node if kind.by_node else None, self._namespace)

    def _want_own(self, kind: AnyKind, node: str | None, emit: Emit) -> None:
        """Kinds of our own making, which need a reader other than list and watch."""
        if kind is KUBELET_REPORTS:
            self._kubelets = self._kubelets or KubeletPoller(self.connection, self._signals, emit, follow=self._follow)
            self._kubelets.want(node)
            return
        spawn(kind.name, lambda: emit(Health(kind, Coverage(State.NOT_COLLECTED, _NO_RESOURCE), self.now())))

    def _new_informer(self, codec: Codec, emit: Emit, *, follow: bool) -> Informer:
        informer = Informer(self.connection, codec, emit, self._signals, namespace=self._namespace, follow=follow)
        if follow and not any(other.follow for other in self._all_informers):
            spawn("tick", self._tick)
        self._all_informers.append(informer)
        return informer

    def _until_stopped(self, emit: Emit) -> Emit:
        def guarded(change: Change) -> None:
            if not self._signals.stopped.is_set():
                emit(change)

        return guarded

    def _tick(self) -> None:
        before = self._signals.suspensions()
        while not self._signals.stopped.wait(self._signals.timings.tick):
            suspensions = self._signals.suspensions()
            if suspensions != before:
                before = suspensions
                self._signals.wake_all()
            for informer in list(self._all_informers):
                informer.tick(suspensions)

    def _identify(self) -> None:
        if not self.origin.version:
            try:
                self.origin = replace(self.origin, version=discovery.server_version(self.connection))
            except InspectorError as error:
                if not failures.is_forbidden(error):
                    raise
        if not self.origin.user and (identity := reviews.who_am_i(self.connection)):
            self.origin = replace(self.origin, user=identity.username)

    def _identify_in_time(self) -> None:
        timings = self._signals.timings
        backoff = Backoff(timings.backoff)
        self._signals.nodes_tried.wait(timings.head_start)
        while not self._signals.stopped.is_set():
            try:
                self._identify()
                break
            except InspectorError as error:
                self._signals.stopped.wait(failures.retry_after(error) + backoff.next(timings.backoff_limit))


def _resource(kind: AnyKind) -> AnyKind:
    if kind.group == OWN_GROUP:
        raise UnavailableError(f"{kind} cannot be fetched: {_NO_RESOURCE}")
    return kind
