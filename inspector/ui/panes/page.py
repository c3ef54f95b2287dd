"""Text that wraps, scrolls and can be searched."""

import re
from collections.abc import Callable

from inspector.ui.lines import Line, wrap
from inspector.ui.panes.base import Pane
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, Span, Tone, plain
from inspector.views.rows.names import shortened_in_sentences


class PagePane(Pane):
    """A pane of text."""

    hints: tuple[tuple[str, str], ...] = (("/", "search"), ("Y", "copy"))

    def __init__(
        self,
        content: Callable[[ViewContext], list[Cell]],
        title: str = "",
        short_names: Callable[[], dict[str, str]] = dict,
    ) -> None:
        """`content` is called again whenever the data changes. To say that it has not, it returns the same list."""
        self.title, self.content, self._short_names = title, content, short_names
        self._cells: list[Cell] = []
        self._lines: list[Line] = []
        self._width = 0
        self._is_current = False
        self._top = 0

    @property
    def shows_the_end(self) -> bool:
        return self._top + self.page_size >= len(self._lines)

    def fill(self, cells: list[Cell]) -> None:
        """Show these lines from now on."""
        self.content = lambda _: cells
        self.invalidate()

    def draw(self, context: ViewContext, width: int, height: int, focused: bool) -> list[Line]:
        cells = self._cells if self._is_current else self.content(context)
        if cells is not self._cells or width != self._width:
            self._cells, self._width = cells, width
            self._lines = [
                Line([Span(" "), *parts], continued=row > 0)
                for cell in shortened_in_sentences(cells, self._short_names())
                for row, parts in enumerate(wrap(cell, width - 2))
            ]
        self._is_current, self.page_size = True, max(1, height)
        self._top = max(0, min(self._top, len(self._lines) - height))
        return [self._highlighted(each) for each in self._lines[self._top : self._top + height]]

    def move(self, by: int) -> None:
        self._top = max(0, min(self._top + by, len(self._lines) - self.page_size))

    def extent(self) -> tuple[int, int]:
        return self._top, len(self._lines)

    def scroll_to(self, top: int) -> None:
        self._top = top  # the next draw keeps it within the text

    def press(self, key: str) -> bool:
        if key in ("n", "N") and self.filter_text:
            self._seek(1 if key == "n" else -1, self._top)
            return True
        return False

    def filter_by(self, text: str) -> None:
        self.filter_text = text
        others = tuple(hint for hint in self.hints if hint[0] not in ("n", "N"))
        self.hints = (*others, ("n", "next match"), ("N", "previous")) if text else others
        if text:
            self._seek(1, self._top - 1)

    def invalidate(self) -> None:
        self._is_current = False

    def position(self) -> str:
        count = len(self._lines)
        if self.filter_text and not self._matches():
            return "no match"
        if count <= self.page_size:
            return ""
        shown = f"{self._top + 1}–{min(self._top + self.page_size, count)}/{count}"
        return shown if self.shows_the_end else f"{shown} ↓"

    def text(self) -> str:
        return "\n".join(plain(cell).rstrip() for cell in self._cells)

    def _matches(self) -> list[int]:
        wanted = self.filter_text.lower()
        return [at for at, each in enumerate(self._lines) if wanted in "".join(x.text for x in each.spans).lower()]

    def _seek(self, step: int, start: int) -> None:
        matches = self._matches()[::step]
        at_end = step > 0 and start >= len(self._lines) - self.page_size
        if matches:
            self._top = next((at for at in matches if (at - start) * step > 0 and not at_end), matches[0])

    def _highlighted(self, line: Line) -> Line:
        if not self.filter_text:
            return line
        parts = []
        for text, tone in line.spans:
            pieces = re.split(f"({re.escape(self.filter_text)})", text, flags=re.IGNORECASE)
            parts += [Span(piece, Tone.SELECTED if at % 2 else tone) for at, piece in enumerate(pieces)]
        return line._replace(spans=parts)
