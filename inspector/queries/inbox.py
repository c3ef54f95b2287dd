"""Changes on their way from the readers' threads to the one that owns the store."""

import threading
import time
from collections import deque

from inspector.model.changes import Change, Put

# Counted in objects, as a watch brings them one by one: a reader that waits here gets its watch dropped by the server.
_MOST_OBJECTS = 10_000


class Inbox:
    """A queue that is bounded by the number of objects in it."""

    def __init__(self) -> None:
        self._changes: deque[tuple[Change, float]] = deque()
        self._objects = 0
        self._closed = False
        lock = threading.Lock()
        self._filled, self._emptied = threading.Condition(lock), threading.Condition(lock)

    @property
    def waited(self) -> float:
        """How many seconds the oldest change has waited. Only the thread that takes changes may ask."""
        return time.monotonic() - self._changes[0][1] if self._changes else 0.0

    def put(self, change: Change) -> bool:
        """Waits while the inbox is full. False once it is closed."""
        with self._emptied:
            self._emptied.wait_for(lambda: self._closed or self._objects < _MOST_OBJECTS)
            if self._closed:
                return False
            self._changes.append((change, time.monotonic()))
            self._objects += _weight(change)
            self._filled.notify()
            return True

    def take(self, wait: float = 0.0) -> Change | None:
        with self._filled:
            if not self._filled.wait_for(lambda: self._changes, wait):
                return None
            change, _ = self._changes.popleft()
            self._objects -= _weight(change)
            self._emptied.notify_all()
            return change

    def close(self) -> None:
        with self._emptied:
            self._closed = True
            self._emptied.notify_all()


def _weight(change: Change) -> int:
    return max(1, len(change.objects)) if isinstance(change, Put) else 1
