"""Decodes a list as it streams in, a window at a time, so that no call is long and no buffer is large.

Finding where items end takes a scan of every bracket. It is far cheaper to guess: cut where one item seems to end and
the next to begin, and parse what lies before. A wrong cut leaves a bracket or a string open, so it cannot parse.
"""

import re
from collections.abc import Callable, Iterable, Iterator

import msgspec

from inspector.model.json_text import STRING, at_any_depth, brackets
from inspector.sources.cluster.codecs import UNDECODABLE, Batch, decoder

# About a millisecond of decoding. The memory of a larger one would go back to the system after each, at a cost.
WINDOW = 128 * 1024
_GUESSES = 2

_ITEMS_KEY = re.compile(rb'[{,]\s*"items"\s*:\s*\[\Z')
_OPENING = re.compile(rb"\s*(\{\s*" + STRING + rb")", re.DOTALL)
_SEPARATOR = re.compile(rb"\s*,")


class BadListError(ValueError):
    """The reply is not one whole list."""


class CutListError(BadListError):
    """It began as a list."""


class ListMeta(msgspec.Struct, rename="camel"):
    """A list's own metadata."""

    resource_version: str = ""
    token: str = msgspec.field(default="", name="continue")


class _Envelope(msgspec.Struct):
    items: msgspec.Raw
    metadata: ListMeta = msgspec.field(default_factory=ListMeta)


class ListDecoder:
    """Decodes a list's items in batches while its bytes still arrive."""

    def __init__(self, decode_array: Callable[[bytes], Batch], window: int = WINDOW) -> None:
        self.metadata = ListMeta()  # known once all batches are read, as it may follow the items
        self._decode_array = decode_array
        self._window = window
        self._head = b""  # up to and including the bracket that opens the items
        self._buffer = bytearray()  # once there is a head, begins where an item may begin

    def batches(self, chunks: Iterable[bytes]) -> Iterator[Batch]:
        reach = self._window
        for chunk in chunks:
            self._buffer += chunk
            while len(self._buffer) >= reach:
                batch = self._take(reach) if self._head or self._find_head() else None
                if batch is None:
                    reach *= 2  # an item larger than the window
                else:
                    reach = self._window
                    yield batch
        yield self._finish()

    def _find_head(self) -> bool:
        for start, end, depth in brackets(self._buffer, len(self._buffer)):
            if depth == 2 and _ITEMS_KEY.search(self._buffer, max(start - 1, 0), end):
                self._head = bytes(self._buffer[:end])
                del self._buffer[:end]
                return True
        return False

    def _take(self, reach: int) -> Batch | None:
        for comma in self._guess_commas(reach):
            try:
                return self._cut(comma)
            except UNDECODABLE:
                continue
        exact = self._last_comma(reach)
        if exact is None:
            return None
        try:
            return self._cut(exact)
        except UNDECODABLE as error:
            raise CutListError("the reply is garbled") from error

    def _guess_commas(self, reach: int) -> Iterator[int]:
        """Commas before text that opens as the first item does, from the last one backwards."""
        opening = _OPENING.match(self._buffer)
        if opening is None:
            return
        text, first, guesses = bytes(opening[1]), opening.end(), _GUESSES
        while guesses and (reach := self._buffer.rfind(text, first, reach)) >= 0:
            before = self._buffer[max(reach - 64, 0) : reach]
            if (trimmed := before.rstrip()).endswith(b","):
                guesses -= 1
                yield reach - len(before) + len(trimmed) - 1

    def _last_comma(self, reach: int) -> int | None:
        comma = None
        for _, end, depth in brackets(self._buffer, reach):
            if depth < 0:
                break
            if depth == 0 and (separator := _SEPARATOR.match(self._buffer, end)):
                comma = separator.end() - 1
        return comma

    def _cut(self, comma: int) -> Batch:
        batch = self._decode_array(b"".join((b"[", self._buffer[:comma], b"]")))
        del self._buffer[: comma + 1]
        return batch

    def _finish(self) -> Batch:
        rest, self._buffer = self._head + self._buffer, bytearray()
        try:
            envelope = at_any_depth(decoder(_Envelope).decode, rest)
            items = bytes(envelope.items)
            batch = Batch([]) if items == b"null" else self._decode_array(items)
        except UNDECODABLE as error:
            if rest.lstrip().startswith(b"{") and not isinstance(error, msgspec.ValidationError):
                raise CutListError("the reply was cut off") from error
            raise BadListError("the reply is not a Kubernetes list; a proxy may be in the way") from error
        self.metadata = envelope.metadata
        return batch
