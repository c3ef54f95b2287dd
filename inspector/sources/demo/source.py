"""The demo as a source."""

import queue
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from inspector.background.threads import spawn
from inspector.model.changes import Health, Put, Removed, Replaced
from inspector.model.coverage import COMPLETE
from inspector.model.decode import decode_object
from inspector.model.kinds import EVENTS, LEASES, AnyKind, kind_of
from inspector.model.logs import LogRequest, LogStream
from inspector.model.meta import KubeObject, key_of
from inspector.sources.base import Emit, Origin, RawObject, Source
from inspector.sources.demo.extras import EXTRAS, Extra
from inspector.sources.demo.logs import DemoLog
from inspector.sources.demo.simulation import Simulation
from inspector.sources.demo.world import VERSION
from inspector.sources.demo.writer import DemoWriter
from inspector.sources.writer import BudgetRule, Writer

# A demo that stands still does so at one moment, so that its output never varies: 2026-01-15T09:30:00Z.
STILL_AT = 1_768_469_400.0
_STEP_SECONDS = 1.0
# The controllers get a turn at every step for this long after a change, and this often otherwise.
_SETTLE_SECONDS = 4.0


class DemoSource(Source):
    """The built-in cluster.

    With `follow` it calls `step` each second. Without, it moves only when its `clock` does and `step` is called.
    """

    def __init__(self, *, follow: bool, clock: Callable[[], float] | None = None) -> None:
        self.origin = Origin("demo", "demo", version=VERSION, user="demo")
        self._follow = follow
        self._clock = clock or (_steady_clock() if follow else lambda: STILL_AT)
        self._simulation = Simulation(self._clock())
        self.world = self._simulation.world
        self.cluster = self.world.cluster
        self.cluster.on_change = self._changed
        self._jobs: queue.SimpleQueue[tuple[AnyKind, str | None] | None] = queue.SimpleQueue()
        self._served: dict[AnyKind, set[str]] = {}  # the keys that were sent
        self._generated: dict[Extra, float] = {}
        self._changed_at = self._reconciled_at = self._clock()
        self._started = self._stopped = False

    def start(self, emit: Emit) -> None:
        self._started = True
        spawn("demo", partial(self._serve, emit))

    def want(self, kind: AnyKind, node: str | None = None) -> None:
        self._jobs.put((kind, None))

    def now(self) -> float:
        return self._clock()

    def fetch(self, kind: AnyKind, key: str) -> RawObject | None:
        self._require(kind)
        return self.cluster.get(kind, key)

    def fetch_all(self, kind: AnyKind, node: str | None = None) -> Iterator[RawObject]:
        self._require(kind)
        return iter(self.cluster.list(kind, node if kind.by_node else None))

    def writer(self, budget_rule: BudgetRule) -> Writer:
        return DemoWriter(self, self.world, budget_rule)

    def logs(self, request: LogRequest) -> LogStream:
        return DemoLog(self.world, request, self.now)

    def stop(self) -> None:
        self._stopped = True
        self._jobs.put(None)

    def step(self) -> None:
        """Bring the cluster up to the clock."""
        with self.cluster.lock:
            now = self.now()
            reconcile = now - self._changed_at <= _SETTLE_SECONDS or now - self._reconciled_at >= _SETTLE_SECONDS
            if reconcile:
                self._reconciled_at = now
            self._simulation.step(now, reconcile=reconcile)
            for extra, at in self._generated.items():
                if now - at >= extra.every:
                    self._generate(extra)

    def _changed(self, kind: AnyKind, key: str) -> None:
        if kind.watchable and kind not in (LEASES, EVENTS):
            self._changed_at = self.now()
        if self._started and not self._stopped:
            self._jobs.put((kind, key))

    def _require(self, kind: AnyKind) -> None:
        with self.cluster.lock:
            for extra in EXTRAS:
                if kind in extra.kinds and extra not in self._generated:
                    self._generate(extra)

    def _generate(self, extra: Extra) -> None:
        self._generated[extra] = self.now()
        left = {(kind, key) for kind in extra.kinds for key in self.cluster.structs(kind)}
        for whole in extra.generate(self.world):
            kind = kind_of(whole)
            assert kind is not None, whole["kind"]
            key = key_of(whole["metadata"].get("namespace", ""), whole["metadata"]["name"])
            left.discard((kind, key))
            if old := self.cluster.get(kind, key):
                del old["metadata"]["resourceVersion"]
            if old != whole:
                self.cluster.put(kind, whole)
        for kind, key in left:
            self.cluster.delete(kind, key)

    def _serve(self, emit: Emit) -> None:
        due = time.monotonic() + _STEP_SECONDS
        while not self._stopped:
            if self._follow and time.monotonic() >= due:
                due = time.monotonic() + _STEP_SECONDS
                self.step()
            with suppress(queue.Empty):
                job = self._jobs.get(timeout=max(0.0, due - time.monotonic()) if self._follow else None)
                if job is None:
                    return
                kind, key = job
                if key is not None:
                    self._send_change(emit, kind, key)
                elif kind not in self._served:
                    self._send_list(emit, kind)

    def _send_list(self, emit: Emit, kind: AnyKind) -> None:
        self._require(kind)
        if kind.part_of:
            objects = [decode_object(kind, whole) for whole in self.cluster.list(kind)]
        else:
            objects = list(self.cluster.structs(kind).values())
        self._served[kind] = {each.key for each in objects}
        at = self.now()
        emit(Put(kind, objects, at, listed=True))
        emit(Replaced(kind, frozenset(self._served[kind]), at))
        emit(Health(kind, COMPLETE, at))

    def _send_change(self, emit: Emit, changed: AnyKind, key: str) -> None:
        for kind, keys in self._served.items():
            if changed not in (kind, kind.part_of):
                continue
            if found := self._current(kind, key):
                keys.add(key)
                emit(Put(kind, [found], self.now()))
            elif key in keys:
                keys.remove(key)
                emit(Removed(kind, [key], self.now()))

    def _current(self, kind: AnyKind, key: str) -> KubeObject | None:
        if kind.part_of is None:
            return self.cluster.struct(kind, key)
        whole = self.cluster.get(kind, key)
        return decode_object(kind, whole) if whole and kind.includes(whole) else None


def _steady_clock() -> Callable[[], float]:
    """The time of day, which stands still while the machine sleeps and never steps back."""
    offset = time.time() - time.monotonic()
    return lambda: offset + time.monotonic()
