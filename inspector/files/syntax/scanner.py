"""A window on a text of any size, in whatever encoding and line ends it was saved with."""

import codecs
import io
import re
from typing import IO

from inspector.files import limits
from inspector.files.limits import LimitError

_CHUNK = 1 << 18
_LOOKAHEAD = 400  # no pattern needs to see more of a line
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WINDOWS = "inspector-windows-1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_WINDOWS, _as_windows_1252)


def encoding_of(head: bytes) -> str | None:
    """None for what is not text."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    start = head[:256]
    if b"\0" not in start:
        return "utf-8-sig"
    for encoding, high, low in (("utf-16-le", start[1::2], start[::2]), ("utf-16-be", start[::2], start[1::2])):
        if high.count(0) > 0.9 * len(high) and low.count(0) < 0.1 * len(low):
            return encoding
    return None


class Scanner:
    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        decoder = codecs.getincrementaldecoder(encoding)(_WINDOWS if encoding == "utf-8-sig" else "replace")
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._stream = stream
        self._ended = False
        self.text = ""
        self.position = 0
        self.line = 1

    def more(self) -> bool:
        """Double what lies ahead, and forget what lies behind. False at the end of the file."""
        if self._ended:
            return False
        ahead = len(self.text) - self.position
        check_object_size(ahead)
        data = self._stream.read(max(_CHUNK, ahead))
        self._ended = not data
        # Files that were joined with cat have a byte order mark each, and web pages indent with no-break spaces.
        fresh = self._decoder.decode(data, final=self._ended).replace("\n\ufeff", "\n").replace("\xa0", " ")
        self.text = self.text[self.position :] + fresh
        self.position = 0
        return True

    def peek(self) -> str:
        """The next few hundred characters; empty at the end."""
        while len(self.text) - self.position < _LOOKAHEAD and self.more():
            pass
        return self.text[self.position : self.position + _LOOKAHEAD]

    def advance(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def take_through(self, pattern: re.Pattern[str]) -> str:
        """The text up to the end of the next match, or of the file."""
        while (end := self._find(pattern)) is None:
            self.more()
        taken = self.text[self.position : end]
        self.advance(end)
        return taken

    def skip_through(self, pattern: re.Pattern[str]) -> None:
        """Like `take_through`, but any amount may be passed over."""
        while (end := self._find(pattern)) is None:
            self.advance(max(self.position, len(self.text) - 2 * _LOOKAHEAD))
            self.more()
        self.advance(end)

    def _find(self, pattern: re.Pattern[str]) -> int | None:
        match = pattern.search(self.text, self.position)
        if self._ended:
            return match.end() if match else len(self.text)
        return match.end() if match and match.end() + _LOOKAHEAD <= len(self.text) else None


def check_object_size(characters: int) -> None:
    if characters > limits.OBJECT_CHARACTERS:
        raise LimitError(f"one object in it is larger than the limit of {limits.OBJECT_CHARACTERS >> 20} MiB")
