"""Waiting for a condition instead of for a time."""

import time


def wait_for(condition, what=None, *, timeout=90, interval=0.1):
    """Call `condition` until it gives something true, and return that. An AssertionError in it means "not yet"."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            last = condition()
            if last:
                return last
        except AssertionError as error:
            last = error
        if time.monotonic() > deadline:
            what = what or getattr(condition, "__qualname__", condition)
            raise AssertionError(f"waited {timeout} s for {what}; last result: {last!r}")
        time.sleep(interval)
