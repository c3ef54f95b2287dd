"""The coverage of one reflector's scope, and the one change to it that may be due."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

from inspector.model.coverage import LOADING, Coverage, State

_WAITING = "waiting for the server"


class CoverageTracker:
    """A reflector's thread is mostly blocked in a read, so what must happen meanwhile is left to `tick`."""

    def __init__(self, lock: threading.RLock, on_change: Callable[[], None]) -> None:
        self.coverage = LOADING
        self._lock, self._on_change = lock, on_change
        self._pending: tuple[float, Callable[[], None]] | None = None

    def report(self, coverage: Coverage) -> None:
        with self._lock:
            self.coverage, self._pending = coverage, None
            self._on_change()

    def lose(self, reason: str, since: float) -> None:
        """Data turns stale and a first list keeps loading, both since the first failure. A refusal stands."""
        with self._lock:
            old = self.coverage
            if old.has_data or old.state is State.LOADING:
                state = State.STALE if old.has_data else State.LOADING
                self.report(replace(old, state=state, reason=reason, since=old.since or since))

    def doubt(self, seconds: float, since: float) -> None:
        """No watch is open. Live data turns stale unless one opens in time."""
        with self._lock:
            if self.coverage.live and self._pending is None:
                self._pending = (time.monotonic() + seconds, lambda: self.lose(_WAITING, since))

    def expect(self, seconds: float, since: float) -> None:
        """A first list has been asked for. If nothing comes in time, that becomes the reason why it is loading."""
        with self._lock:
            if self.coverage == LOADING:
                self._pending = (time.monotonic() + seconds, lambda: self.lose(_WAITING, since))

    def trust(self, seconds: float, recover: Callable[[], None]) -> None:
        """A watch has opened. Stale data recovers unless the watch fails within that time."""
        with self._lock:
            self._pending = None if self.coverage.live else (time.monotonic() + seconds, recover)

    def call_off(self) -> None:
        """Cancels `expect` and `trust`. A doubt lasts until a watch opens."""
        with self._lock:
            if not self.coverage.live:
                self._pending = None

    def tick(self) -> None:
        pending = self._pending
        if pending and time.monotonic() >= pending[0]:
            with self._lock:
                if self._pending is pending:
                    pending[1]()
