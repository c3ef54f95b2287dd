"""Text that wraps and scrolls."""

from collections.abc import Callable

from inspector.ui.lines import Line, wrap
from inspector.ui.panes.base import Pane
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, Span, Tone


class PagePane(Pane):
    hints: tuple[tuple[str, str], ...] = (("/", "search"),)

    def __init__(self, content: Callable[[ViewContext], list[Cell]], title: str = "") -> None:
        """`content` is called again whenever the data changes. To say that it has not, it returns the same list."""
        self.title, self.content = title, content
        self._cells: list[Cell] = []
        self._wrapped: list[list[Span]] = []
        self._width = 0
        self._current = False
        self._top = 0

    def draw(self, scene: ViewContext, width: int, height: int, focused: bool) -> list[Line]:
        cells = self._cells if self._current else self.content(scene)
        if cells is not self._cells or width != self._width:
            self._cells, self._width = cells, width
            self._wrapped = [parts for cell in cells for parts in wrap(cell, width - 2)]
        self._current, self.page_size = True, max(1, height)
        self._top = max(0, min(self._top, len(self._wrapped) - height))
        return [Line([Span(" "), *self._lit(parts)]) for parts in self._wrapped[self._top : self._top + height]]

    def move(self, by: int) -> None:
        self._top = max(0, min(self._top + by, len(self._wrapped) - self.page_size))

    def press(self, key: str) -> bool:
        if key in ("n", "N") and self.filter_text:
            self._seek(1 if key == "n" else -1, self._top)
            return True
        return False

    def filter_by(self, text: str) -> None:
        self.filter_text = text
        self.hints = (("/", "search"), ("n/N", "next/previous")) if text else PagePane.hints
        if text:
            self._seek(1, self._top - 1)

    def invalidate(self) -> None:
        self._current = False

    def position(self) -> str:
        count, end = len(self._wrapped), self._top + self.page_size
        if self.filter_text and not self._hits():
            return "no match"
        return f"{self._top + 1}–{min(end, count)}/{count}{' ↓' * (end < count)}" if count > self.page_size else ""

    def _hits(self) -> list[int]:
        wanted = self.filter_text.lower()
        return [at for at, parts in enumerate(self._wrapped) if wanted in "".join(span.text for span in parts).lower()]

    def _seek(self, step: int, start: int) -> None:
        hits = self._hits()[::step]
        at_end = step > 0 and start >= len(self._wrapped) - self.page_size
        if hits:
            self._top = next((at for at in hits if (at - start) * step > 0 and not at_end), hits[0])

    def _lit(self, parts: list[Span]) -> list[Span]:
        wanted = self.filter_text.lower()
        if not wanted:
            return parts
        lit = []
        for text, tone in parts:
            while (at := text.lower().find(wanted)) >= 0:
                lit += [Span(text[:at], tone), Span(text[at : at + len(wanted)], Tone.SELECTED)]
                text = text[at + len(wanted) :]
            lit.append(Span(text, tone))
        return lit
