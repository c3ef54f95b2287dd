"""Runs the garbage collector between slices of work, so that it seldom holds up a key."""

import gc
import time

_YOUNG_OBJECTS = 4000
_GROWTH = 500  # objects in the store
_FULL_EVERY_SECONDS = 20.0


class Collector:
    """What a list brings is frozen, out of the collector's sight: it has no cycles, and walking it takes long.

    Freezing also keeps whatever cycles there are at that moment, such as Textual's lines. So it is done only while the
    store grows beyond its largest size, which bounds that loss.
    """

    def __init__(self) -> None:
        self._frozen_at_size = 0
        self._full_due = time.monotonic() + _FULL_EVERY_SECONDS

    def tend(self, store_size: int) -> None:
        if gc.get_count()[0] < _YOUNG_OBJECTS:
            return
        if store_size > self._frozen_at_size + _GROWTH:
            self._frozen_at_size = store_size
            gc.freeze()
        elif time.monotonic() < self._full_due:
            gc.collect(1)
        else:
            self._full_due = time.monotonic() + _FULL_EVERY_SECONDS
            gc.collect()


def collect_frozen() -> None:
    """For when a whole store has been let go."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
