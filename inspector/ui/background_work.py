"""The work under way on other threads, which `:cancel`, a context switch and quitting stop."""

import threading


class BackgroundWork:
    """Each piece of work is known by the event that cancels it. Safe to use from any thread."""

    def __init__(self) -> None:
        self._labels: dict[threading.Event, str] = {}
        self._changed = threading.Condition()

    def add(self, label: str, cancelled: threading.Event) -> None:
        with self._changed:
            self._labels[cancelled] = label

    def remove(self, cancelled: threading.Event) -> None:
        with self._changed:
            self._labels.pop(cancelled, None)
            self._changed.notify_all()

    def labels(self) -> list[str]:
        """What is under way and has not been cancelled."""
        with self._changed:
            return [label for cancelled, label in self._labels.items() if not cancelled.is_set()]

    def cancel_all(self) -> None:
        with self._changed:
            for cancelled in self._labels:
                cancelled.set()

    def wait(self, seconds: float) -> bool:
        """True if all work ended in time."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._labels, seconds)
