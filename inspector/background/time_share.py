"""Keeps long work that comes again and again to a share of the time, and out of the way of keys."""

import contextlib
import math
import time
from collections.abc import Iterator

_FELT_SECONDS = 0.008  # a shorter run does not hold up a key noticeably
_TYPING_SECONDS = 1.0
_REST_WHILE_TYPING_SECONDS = 10.0

_typing_until = 0.0


def note_key() -> None:
    """Call it on each key. Until the user pauses, long work runs only every ten seconds."""
    global _typing_until
    _typing_until = time.monotonic() + _TYPING_SECONDS


class TimeShare:
    """Work that cannot be cut into slices. Each run is followed by a rest that is `rest` times as long."""

    def __init__(self, rest: float) -> None:
        self._rest = rest
        self._ended, self._took = -math.inf, 0.0

    @property
    def is_due(self) -> bool:
        now, rest = time.monotonic(), self._rest * self._took
        if now < _typing_until and self._took > _FELT_SECONDS:
            rest = max(rest, _REST_WHILE_TYPING_SECONDS)
        return now >= self._ended + rest

    def end_rest(self) -> None:
        self._ended = -math.inf

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        finally:
            self._ended = time.monotonic()
            self._took = self._ended - start
