"""The lines that are kept, in order, and those of them that a search lets through."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from inspector.model.text import visible

RING_LINES = 20_000
LINE_BYTES = 4096


class LogLine(NamedTuple):
    """One line of a log. Lines compare by their first two fields, which together are unique."""

    order: str  # the time where streams are merged, else empty
    number: int
    time: str
    tag: str  # node namespace/pod container, where streams are merged
    text: str


class Ring:
    """The newest lines of a log, up to a limit. It belongs to the thread that draws."""

    def __init__(self, limit: int = RING_LINES) -> None:
        self.lines: list[LogLine] = []
        self.shown = self.lines
        self.dropped = 0
        self.search = ""
        self._limit = limit

    def add(self, new: list[LogLine]) -> None:
        new.sort()
        _merge(self.lines, new)
        if self.shown is not self.lines:
            _merge(self.shown, self._matching(new))
        if (excess := len(self.lines) - self._limit) > 0:
            if self.shown is not self.lines:
                del self.shown[: bisect_right(self.shown, self.lines[excess - 1])]
            del self.lines[:excess]
            self.dropped += excess

    def narrow(self, search: str) -> None:
        """Show only the lines that hold a text, in any case. A leading ! shows the lines that do not match."""
        self.search = search
        self.shown = self._matching(self.lines) if search.removeprefix("!") else self.lines

    def as_text(self) -> Iterator[str]:
        """What is shown now, safe to print. Any thread may read it."""
        texts = (" ".join(filter(None, (line.time, line.tag, line.text))) for line in list(self.shown))
        note = [f"# {self.dropped:,} earlier lines were dropped"] if self.dropped else []
        return (visible(text.expandtabs()) + "\n" for text in chain(note, texts))

    def _matching(self, lines: list[LogLine]) -> list[LogLine]:
        wanted, word = not self.search.startswith("!"), self.search.removeprefix("!").lower()
        return [line for line in lines if (word in line.text.lower() or word in line.tag) is wanted]


def _merge(lines: list[LogLine], new: list[LogLine]) -> None:
    if new:
        at = bisect_left(lines, new[0])
        lines[at:] = sorted(lines[at:] + new)
