"""When to try again, and how the readers of one source wake each other."""

import random
import threading
import time

from inspector.sources.cluster.timings import Timings


class Backoff:
    """Doubles up to a limit. The jitter keeps many clients from returning at once."""

    def __init__(self, first: float) -> None:
        self._first = first
        self.failures = 0

    def next(self, limit: float) -> float:
        delay = min(self._first * 2.0 ** min(self.failures, 20), limit)
        self.failures += 1
        return delay * random.uniform(0.5, 1)


class ReaderSignals:
    """What the readers of one source share: a tick, and news of the server and of this machine."""

    def __init__(self, timings: Timings) -> None:
        self.stopped = threading.Event()
        self.nodes_tried = threading.Event()  # the first list of nodes has ended, well or not
        self.nodes_wanted = False
        self.answered_at = 0.0  # monotonic: when any list last ended well
        self.timings = timings
        self._lock = threading.Lock()
        self._seen: float | None = None
        self._suspensions = 0
        self._sleepers: set[threading.Event] = set()

    def suspensions(self) -> int:
        """How often we were suspended. The wall clock runs on through a sleep, while the tick does not."""
        with self._lock:
            now, seen = time.time(), self._seen
            self._seen = now
            if seen is not None and now - seen > self.timings.suspension:
                self._suspensions += 1
            return self._suspensions

    def let_nodes_go_first(self) -> None:
        if self.nodes_wanted and not self.nodes_tried.wait(self.timings.head_start):
            self.nodes_tried.set()

    def sleep(self, alarm: threading.Event, seconds: float) -> bool:
        """Waits out a backoff. True if it was cut short, by the alarm's owner or because the server is back."""
        with self._lock:
            self._sleepers.add(alarm)
        try:
            return alarm.wait(seconds)
        finally:
            with self._lock:
                self._sleepers.discard(alarm)

    def wake_all(self) -> None:
        with self._lock:
            for alarm in self._sleepers:
                alarm.set()
