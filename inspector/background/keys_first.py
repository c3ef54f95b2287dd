"""Lets a key go ahead of the threads that decode lists or import code, with which it shares one interpreter."""

import threading

_LONGEST_WAIT_SECONDS = 0.5

_free = threading.Event()
_free.set()


def hold_threads() -> None:
    """Have the other threads stop at their next `give_way`, until `release_threads`."""
    _free.clear()


def release_threads() -> None:
    _free.set()


def give_way() -> None:
    """Call it between two pieces of long work. It waits while a key is being answered, but never for long."""
    if not _free.wait(_LONGEST_WAIT_SECONDS):
        _free.set()
