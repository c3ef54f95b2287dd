"""JSON from a server, which accepts free-form fields that are nested deeper than Python can decode."""

import re
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")

STRING = rb'"(?:[^"\\]++|\\.)*+"'
_NEXT_BRACKET = re.compile(rb'(?:[^"{}\[\]]++|' + STRING + rb")*+[{}\[\]]", re.DOTALL)
_KEPT_DEPTH = 64  # far beyond any field of the API's own
_TOO_DEEP = b'"<nested too deeply>"'


def brackets(text: bytes | bytearray, reach: int) -> Iterator[tuple[int, int, int]]:
    """For each bracket outside strings: where the text before it starts, where it ends, and the depth after it."""
    depth = start = 0
    while match := _NEXT_BRACKET.match(text, start, reach):
        end = match.end()
        depth += 1 if text[end - 1] in b"{[" else -1
        yield start, end, depth
        start = end


def at_any_depth(decode: Callable[[bytes], T], text: bytes) -> T:
    """Whoever may create one object must not be able to make a whole list unreadable."""
    try:
        return decode(text)
    except RecursionError:
        return decode(_pruned(text))


def _pruned(text: bytes) -> bytes:
    kept: list[bytes] = []
    resume, pruning = 0, False
    for _, end, depth in brackets(text, len(text)):
        if depth > _KEPT_DEPTH and not pruning:
            kept += (text[resume : end - 1], _TOO_DEEP)
        if pruning:
            resume = end
        pruning = depth > _KEPT_DEPTH
    return b"".join(kept) + (b"" if pruning else text[resume:])
