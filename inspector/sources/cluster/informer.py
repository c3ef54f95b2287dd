"""All that is said of one kind, in one order.

Several threads may learn of a kind at once: its reflector, one for each namespace when rights are few, a quick list of
one node, and a confirmation. They all speak through its informer, under one lock, and the informer drops what would
take the store back in time.
"""

import logging
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from inspector.background.threads import spawn
from inspector.kube.connection import Connection
from inspector.model.changes import Health, Notice, Put, Removed, Replaced
from inspector.model.coverage import LOADING, Coverage, State
from inspector.model.errors import InspectorError, UnavailableError
from inspector.model.kinds import PODS
from inspector.model.meta import KubeObject
from inspector.sources.base import Emit
from inspector.sources.cluster.codecs import Batch, Codec, UndecodableObject
from inspector.sources.cluster.coverage import combine
from inspector.sources.cluster.endpoint import ApiEndpoint, RequestScope, fallback_namespaces
from inspector.sources.cluster.listing import CACHED, Listing
from inspector.sources.cluster.pacing import ReaderSignals
from inspector.sources.cluster.read_ordering import ReadOrdering
from inspector.sources.cluster.reflector import Reflector
from inspector.sources.cluster.watch import WatchEvents

log = logging.getLogger(__name__)

_BATCH = 250  # objects that the store applies in about 5 ms
_NOTICES = 5


class Informer:
    """Runs the reflectors of one kind, and turns what they read into changes for the store."""

    def __init__(
        self, connection: Connection, codec: Codec, emit: Emit, signals: ReaderSignals, *, namespace: str, follow: bool
    ) -> None:
        self.lock = threading.RLock()
        self.kind = codec.kind
        self._connection, self._codec, self._emit, self._signals = connection, codec, emit, signals
        self._namespace, self.follow = namespace, follow
        self._now = connection.now
        self._wide: Reflector | None = None  # for all namespaces
        self._narrow: dict[str, Reflector] = {}
        self._published = LOADING
        self._previewed: frozenset[str] = frozenset()  # nodes whose objects came ahead of the big list
        self._ordering = ReadOrdering()
        self._noticed: set[str] = set()
        self._want_lock = threading.Lock()  # never held while emitting, as `want` must not block
        self._all_wanted = False
        self._node: str | None = None

    @property
    def first_failure(self) -> InspectorError | None:
        return self._wide.first_failure if self._wide else None

    @property
    def coverage(self) -> Coverage:
        return self._published

    def want(self, node: str | None) -> None:
        with self._want_lock:
            if node is None and not self._all_wanted:
                self._all_wanted = True
                spawn(self.kind.name, partial(self._read, None))
                if self._node is not None:
                    spawn(f"{self.kind} of a node", partial(self._preview, self._node))
            elif node is not None and node != self._node and not self._published.whole:
                delay, self._node = 0 if self._node is None else self._signals.timings.debounce, node
                spawn(f"{self.kind} of a node", partial(self._turn_to, node, delay))

    def tick(self, suspensions: int) -> None:
        for reflector in self._reflectors():
            reflector.tick(suspensions)

    def stop(self) -> None:
        for reflector in self._reflectors():
            reflector.retire()

    def listed(self, reflector: Reflector, batch: Batch) -> None:
        if self.kind is PODS and reflector.endpoint.scope.node is None:
            self._signals.let_nodes_go_first()
        with self.lock:
            if reflector.retired:
                return
            self._put_listed(self._ordering.current(batch.objects))
            self._notice(batch.undecodable)

    def replaced(self, reflector: Reflector, listing: Listing) -> None:
        if not reflector.retired:
            scope = reflector.endpoint.scope
            keys = self._ordering.relisted(listing.keys, listing.resource_version)
            self._emit(Replaced(self.kind, keys, self._now(), scope.namespace, scope.node))

    def watched(self, reflector: Reflector, events: WatchEvents) -> None:
        at = self._now()
        with self.lock:
            if reflector.retired:
                return
            # A watch that is not yet trusted brings a backlog, and one namespace's says nothing of another's.
            unproven = not self._published.live
            for run in events.runs:
                objects = self._ordering.current(run.objects)
                if run.deleted:
                    self._emit(Removed(self.kind, [found.key for found in objects], at))
                else:
                    self._emit(Put(self.kind, objects, at, listed=unproven))
            if not events.runs and not unproven:
                self._emit(Put(self.kind, (), at))
            self._notice(events.undecodable)

    def coverage_changed(self, reflector: Reflector) -> None:
        if reflector.retired:
            return
        scope = reflector.endpoint.scope
        if reflector.coverage.state in (State.FORBIDDEN, State.NOT_SERVED):
            if reflector is not self._wide:
                self._emit(Replaced(self.kind, (), self._now(), scope.namespace))
            elif reflector.coverage.state is State.FORBIDDEN:
                self._fall_back(reflector)
        elif reflector is self._wide:
            self._retire_narrow()
        self._publish()

    def begin_check(self, keys: Collection[str]) -> None:
        with self.lock:
            self._ordering.begin(keys)

    def end_check(self, found: Mapping[str, KubeObject | UndecodableObject], asked_at: float) -> Collection[str]:
        """Pass on what a consistent read found of the keys being checked. Returns those to check again."""
        with self.lock:
            undisturbed, again = self._ordering.end()
            if not self._published.has_data:
                raise UnavailableError(f"{self.kind} are not loaded")
            answers = [found[key] for key in undisturbed if key in found]
            present = [answer for answer in answers if not isinstance(answer, UndecodableObject)]
            self._ordering.overtook(present)
            for start in range(0, len(present), _BATCH):
                self._emit(Put(self.kind, present[start : start + _BATCH], asked_at, listed=True, confirmed=True))
            self._notice([answer for answer in answers if isinstance(answer, UndecodableObject)])
            if absent := [key for key in undisturbed if key not in found]:
                self._emit(Removed(self.kind, absent, self._now()))
            return again

    def _reflectors(self) -> list[Reflector]:
        return [reflector for reflector in (self._wide, *self._narrow.values()) if reflector]

    def _reflector(self, scope: RequestScope) -> Reflector:
        endpoint = ApiEndpoint(self._connection, self.kind, scope)
        return Reflector(endpoint, self._codec, self, self._signals, follow=self.follow)

    def _turn_to(self, node: str, delay: float) -> None:
        if self._signals.stopped.wait(delay) or node != self._node:
            return
        if self._all_wanted:
            self._preview(node)
        else:
            self._read(node)

    def _read(self, node: str | None) -> None:
        with self.lock:
            if node is not None and (self._all_wanted or node != self._node):
                return
            old = self._wide
            if old and old.endpoint.scope.node == node:
                return  # the cursor came back before we had left
            reflector = self._wide = self._reflector(RequestScope(node=node))
            if old:
                old.retire()
                self._retire_narrow()
                if node is None and self._published.covers_node(old.endpoint.scope.node or ""):
                    self._previewed = self._published.nodes or frozenset()
                self._publish()
                if not self._previewed:
                    self._emit(Replaced(self.kind, (), self._now()))
        self._run(reflector)

    def _run(self, reflector: Reflector) -> None:
        if not self._signals.stopped.is_set():
            reflector.run()

    def _preview(self, node: str) -> None:
        """List one node's objects ahead of the big list, which overwrites or drops them in the end."""
        if self._published.whole or self._narrow or node in self._previewed:
            return
        listing = Listing(ApiEndpoint(self._connection, self.kind, RequestScope(node=node)), self._codec, CACHED)
        try:
            objects = [found for batch in listing.with_quick_retries(self._signals) for found in batch.objects]
        except InspectorError as error:
            log.info("%s of %s: %s", self.kind, node, error)
            return
        with self.lock:
            wide = self._wide
            if wide and wide.endpoint.scope.node is None and wide.coverage.state is State.LOADING:
                sent = wide.listing.keys if wide.listing else ()
                self._put_listed([found for found in objects if found.key not in sent])
                self._previewed |= {node}
                self._publish()

    def _fall_back(self, wide: Reflector) -> None:
        if self._narrow:
            return
        if self._published.has_data:
            self._publish()  # as forbidden, so that the store drops the other namespaces
        node = wide.endpoint.scope.node
        self._narrow = {
            name: self._reflector(RequestScope(name, node)) for name in fallback_namespaces(self.kind, self._namespace)
        }
        for name, reflector in self._narrow.items():
            spawn(f"{self.kind} in {name}", partial(self._run, reflector))

    def _retire_narrow(self) -> None:
        narrow, self._narrow = self._narrow, {}
        for reflector in narrow.values():
            reflector.retire()

    def _publish(self) -> None:
        assert self._wide is not None
        by_namespace = {name: reflector.coverage for name, reflector in self._narrow.items()}
        coverage = combine(self._wide.coverage, by_namespace, self._wide.endpoint.scope.node)
        if self._wide.coverage.state is not State.LOADING:
            self._previewed = frozenset()
        if self._previewed:
            coverage = replace(coverage, nodes=self._previewed)
        if coverage != self._published:
            self._published = coverage
            self._emit(Health(self.kind, coverage, self._now()))

    def _put_listed(self, objects: Sequence[KubeObject]) -> None:
        at = self._now()
        for start in range(0, len(objects), _BATCH):
            self._emit(Put(self.kind, objects[start : start + _BATCH], at, listed=True, shared=True))

    def _notice(self, skipped: Sequence[UndecodableObject]) -> None:
        for each in skipped:
            log.warning("skipped %s", each.message)
            if each.key not in self._noticed and len(self._noticed) < _NOTICES:
                self._noticed.add(each.key)
                more = "; further ones are only logged" if len(self._noticed) == _NOTICES else ""
                self._emit(Notice(f"Skipped {each.message}{more}", self._now()))
