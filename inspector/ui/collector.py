"""Runs the garbage collector between slices of work, so that it seldom holds up a key."""

import gc
import time

_YOUNG_OBJECTS = 4000
_FIRST_SWEEP_SECONDS = 60.0
_AFTER_KEY_SECONDS = 15.0
_REST_PER_SWEEP = 1000  # so sweeps take 0.1% of the time


class Collector:
    """Freezes the objects that have lasted, out of the collector's sight, as walking them all takes long.

    A frozen object is still freed when its last reference goes, but a frozen cycle is not, and Textual makes one for
    each line that it paints. So now and then, while nobody types, a sweep looks at everything.
    """

    def __init__(self) -> None:
        self._sweep_due = time.monotonic() + _FIRST_SWEEP_SECONDS

    def tend(self) -> None:
        if gc.get_count()[0] < _YOUNG_OBJECTS:
            return
        if time.monotonic() >= self._sweep_due:
            self.sweep()
        else:
            gc.collect()
            gc.freeze()

    def key_pressed(self) -> None:
        self._sweep_due = max(self._sweep_due, time.monotonic() + _AFTER_KEY_SECONDS)

    def sweep(self) -> None:
        start = time.thread_time()
        gc.unfreeze()
        gc.collect()
        gc.freeze()
        self._sweep_due = time.monotonic() + _REST_PER_SWEEP * (time.thread_time() - start)
