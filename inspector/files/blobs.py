"""Many byte strings, kept compressed in small blocks so that any one can be had quickly."""

import zlib
from collections.abc import Iterator
from functools import lru_cache

_BLOCK_BYTES = 1 << 16
_SEPARATOR = b"\0"  # neither JSON nor our YAML holds one


class CompressedBlobs:
    """A list of byte strings that only grows."""

    def __init__(self) -> None:
        self._blocks: list[bytes] = []
        self._open: list[bytes] = []
        self._open_bytes = 0

    def add(self, data: bytes) -> int:
        """Returns the place at which to get it. One number takes a third of the memory of a pair."""
        place = len(self._blocks) * _BLOCK_BYTES + len(self._open)
        self._open.append(data)
        self._open_bytes += len(data) + len(_SEPARATOR)
        if self._open_bytes >= _BLOCK_BYTES:
            self._blocks.append(zlib.compress(_SEPARATOR.join(self._open), 1))
            self._open, self._open_bytes = [], 0
        return place

    def get(self, place: int) -> bytes:
        block, index = divmod(place, _BLOCK_BYTES)
        return (self._open if block == len(self._blocks) else _expand(self._blocks[block]))[index]

    def __iter__(self) -> Iterator[bytes]:
        for block in self._blocks:
            yield from _expand(block)
        yield from self._open


@lru_cache(maxsize=16)
def _expand(block: bytes) -> list[bytes]:
    return zlib.decompress(block).split(_SEPARATOR)
