"""What a reflector's connection says of its coverage, and the coverage of a kind that is read in several scopes."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from inspector.model.coverage import LOADING, Coverage, State

_WAITING = "waiting for the server"


class CoverageTracker:
    """One reflector's coverage, and the one change to it that may be due.

    A reflector's thread is mostly blocked in a read, so what must happen meanwhile is left to `tick`.
    """

    def __init__(self, lock: threading.RLock, on_change: Callable[[], None]) -> None:
        self.coverage = LOADING
        self._lock, self._on_change = lock, on_change
        self._pending: tuple[float, Callable[[], None]] | None = None

    def report(self, coverage: Coverage) -> None:
        with self._lock:
            self.coverage, self._pending = coverage, None
            self._on_change()

    def report_failure(self, reason: str, since: float) -> None:
        """Data turns stale and a first list keeps loading, both since the first failure. A refusal stands."""
        with self._lock:
            old = self.coverage
            if old.has_data or old.state is State.LOADING:
                state = State.STALE if old.has_data else State.LOADING
                self.report(replace(old, state=state, reason=reason, since=old.since or since))

    def await_watch(self, seconds: float, since: float) -> None:
        """Make live data stale unless a watch opens in time."""
        with self._lock:
            if self.coverage.live and self._pending is None:
                self._schedule(seconds, lambda: self.report_failure(_WAITING, since))

    def await_first_list(self, seconds: float, since: float) -> None:
        """Give the wait as the reason for loading, unless the list begins in time."""
        with self._lock:
            if self.coverage == LOADING:
                self._schedule(seconds, lambda: self.report_failure(_WAITING, since))

    def watch_opened(self, seconds: float, recover: Callable[[], None]) -> None:
        """Let stale data recover, unless the watch fails within that time."""
        with self._lock:
            self._pending = None
            if not self.coverage.live:
                self._schedule(seconds, recover)

    def cancel(self) -> None:
        """Undo `await_first_list` and `watch_opened`. Only a watch that opens ends `await_watch`."""
        with self._lock:
            if not self.coverage.live:
                self._pending = None

    def tick(self) -> None:
        pending = self._pending
        if pending and time.monotonic() >= pending[0]:
            with self._lock:
                if self._pending is pending:
                    pending[1]()

    def _schedule(self, seconds: float, change: Callable[[], None]) -> None:
        self._pending = (time.monotonic() + seconds, change)


def combine(wide: Coverage, by_namespace: Mapping[str, Coverage], node: str | None) -> Coverage:
    """The coverage of a kind, from that of all namespaces and of those tried when that is forbidden."""
    coverage = _of_namespaces(wide, by_namespace) if by_namespace else wide
    if node is None or not coverage.has_data:
        return coverage
    state = State.PARTIAL if coverage.state is State.COMPLETE else coverage.state
    return replace(coverage, state=state, nodes=frozenset({node}))


def _of_namespaces(wide: Coverage, by_namespace: Mapping[str, Coverage]) -> Coverage:
    for state in (State.NOT_COLLECTED, State.LOADING):
        for coverage in by_namespace.values():
            if coverage.state is state:
                return coverage
    readable = {namespace: coverage for namespace, coverage in by_namespace.items() if coverage.has_data}
    if not readable:
        return wide
    worst = max(readable.values(), key=lambda one: (one.state is State.STALE, one.polled, -(one.since or 0)))
    if worst.state is not State.STALE:
        worst = replace(worst, state=State.PARTIAL, reason="; ".join(filter(None, (wide.reason, worst.reason))))
    return replace(worst, namespaces=frozenset(readable))
