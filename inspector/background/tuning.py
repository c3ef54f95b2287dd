"""The settings that affect the whole process: the garbage collector, thread switching and the frame rate.

Each is here because it was measured. docs/performance.md has the method and the machine.
"""

import gc
import os
import sys
import time

_YOUNG_OBJECTS = 4000
_FIRST_SWEEP_SECONDS = 60.0
_AFTER_KEY_SECONDS = 15.0
_REST_PER_SWEEP = 1000  # so sweeps take 0.1% of the time


def collect_garbage_rarely() -> None:
    """Raise the collector's thresholds. A cluster's objects are many and free of cycles, so it finds nothing."""
    gc.set_threshold(50_000, 20, 100)


def skip_last_collection() -> None:
    """Spare the interpreter its walk over every object when it exits."""
    gc.freeze()


def switch_threads_often() -> None:
    """Let the thread that takes keys have the interpreter back after 1 ms instead of 5 ms."""
    sys.setswitchinterval(0.001)


def paint_promptly() -> None:
    """Call it before Textual is imported. At its usual 60 frames a second, a key just after a paint waits 33 ms."""
    os.environ.setdefault("TEXTUAL_FPS", "250")


class GarbageCollector:
    """Runs Python's collector between slices of work in a long-lived process, so that it seldom holds up a key.

    A full collection takes about half a second with 5,000 nodes, so the objects that have lasted are frozen, out of its
    sight. A frozen object is still freed when its last reference goes, but a frozen cycle is not, and Textual makes one
    for each line that it paints. So now and then, while nobody types, a sweep looks at everything.
    """

    def __init__(self) -> None:
        gc.freeze()  # nearly all objects so far are imported code, and a walk over them would delay the first rows
        self._sweep_due = time.monotonic() + _FIRST_SWEEP_SECONDS

    def collect_if_due(self) -> None:
        if gc.get_count()[0] < _YOUNG_OBJECTS:
            return
        if time.monotonic() >= self._sweep_due:
            self.sweep()
        else:
            gc.collect()
            gc.freeze()

    def postpone_sweep(self) -> None:
        """Call it on each key."""
        self._sweep_due = max(self._sweep_due, time.monotonic() + _AFTER_KEY_SECONDS)

    def sweep(self) -> None:
        start = time.thread_time()
        gc.unfreeze()
        gc.collect()
        gc.freeze()
        self._sweep_due = time.monotonic() + _REST_PER_SWEEP * (time.thread_time() - start)
