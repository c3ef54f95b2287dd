"""A window on a text of any size."""

import io
import re

from inspector.files import limits
from inspector.model.text import NOT_TEXT, first_bad_byte

_CHUNK = 1 << 18
_LOOKAHEAD = 400  # no pattern needs to see more of a line
_LONGEST_CHARACTER = 4  # in bytes


class NotTextError(Exception):
    """A line holds bytes that are not text."""

    def __init__(self, line: int) -> None:
        super().__init__(NOT_TEXT)
        self.line = line


class Scanner:
    """Holds what lies ahead in `text`, from `position` on, and counts the lines that lie behind."""

    def __init__(self, stream: io.TextIOWrapper) -> None:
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
        limits.check_object_size(ahead - _LOOKAHEAD)
        fresh = self._stream.read(max(_CHUNK, ahead))
        self._ended = not fresh
        self.text = self.text[self.position :] + fresh
        self.position = 0
        return True

    def peek(self) -> str:
        """The next few hundred characters; empty at the end."""
        while len(self.text) - self.position < _LOOKAHEAD and self.more():
            pass
        return self.text[self.position : self.position + _LOOKAHEAD]

    def take_to(self, position: int) -> str:
        """The text up to there, which must be text and no larger than an object may be."""
        taken = self.text[self.position : position]
        limits.check_object_size(len(taken))
        bad = first_bad_byte(taken)
        if bad is not None:
            if not self._ended or self.position + bad < len(self.text) - _LONGEST_CHARACTER + 1:
                raise NotTextError(self.line + taken.count("\n", 0, bad))
            taken = taken[:bad]  # the file is cut within a character
        self.skip_to(position)
        return taken

    def skip_to(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def take_through(self, pattern: re.Pattern[str]) -> str:
        """The text up to the end of the next match, or of the file."""
        while (end := self._find(pattern)) is None:
            self.more()
        return self.take_to(end)

    def skip_through(self, pattern: re.Pattern[str]) -> None:
        """Like `take_through`, but anything may be passed over, such as a container's log."""
        while (end := self._find(pattern)) is None:
            self.skip_to(max(self.position, len(self.text) - 2 * _LOOKAHEAD))
            self.more()
        self.skip_to(end)

    def _find(self, pattern: re.Pattern[str]) -> int | None:
        match = pattern.search(self.text, self.position)
        if self._ended:
            return match.end() if match else len(self.text)
        return match.end() if match and match.end() + _LOOKAHEAD <= len(self.text) else None
