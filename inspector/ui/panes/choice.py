"""A short list, of which Enter picks one."""

from collections.abc import Callable
from dataclasses import dataclass, field

from inspector.ui.lines import Ground, Line, wrap
from inspector.ui.panes.base import Pane, scrolled
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, Span, plain, spans


@dataclass(frozen=True)
class Choices:
    options: list[tuple[Cell, Callable[[], None]]]
    above: list[Cell] = field(default_factory=list)
    below: list[Cell] = field(default_factory=list)


class ChoicePane(Pane):
    hints: tuple[tuple[str, str], ...] = (("enter", "choose"), ("/", "filter"))

    def __init__(self, content: Callable[[ViewContext], Choices], title: str, *, live: bool = False) -> None:
        self.title, self._content, self._live = title, content, live
        self._choices: Choices | None = None
        self._made_at = 0.0
        self._options: list[tuple[Cell, Callable[[], None]]] = []
        self._cursor = self._top = self._first_row_y = 0

    def draw(self, scene: ViewContext, width: int, height: int, focused: bool) -> list[Line]:
        if self._choices is None or (self._live and abs(scene.now - self._made_at) >= 2):
            self._choices, self._made_at = self._content(scene), scene.now
        choices, wanted = self._choices, self.filter_text.lower()
        self._options = [option for option in choices.options if wanted in plain(option[0]).lower()]
        above, below = (_lines(cells, width)[: max(1, height // 3)] for cells in (choices.above, choices.below))
        self.page_size = room = max(1, height - len(above) - len(below))
        self._first_row_y = len(above)
        self.move(0)
        self._top = scrolled(self._top, self._cursor, room, len(self._options))
        lines = above
        for at, (cell, _) in enumerate(self._options[self._top : self._top + room], self._top):
            chosen = at == self._cursor
            lines.append(Line([Span("▸" if chosen else " "), *spans(cell)], Ground.CURSOR if chosen else Ground.PLAIN))
        return lines + below

    def move(self, by: int) -> None:
        self._cursor = max(0, min(self._cursor + by, len(self._options) - 1))

    def click(self, x: int, y: int, scene: ViewContext) -> bool:
        at = self._top + y - self._first_row_y
        if not self._top <= at < len(self._options):
            return False
        again, self._cursor = at == self._cursor, at
        return again

    def chosen(self) -> Callable[[], None] | None:
        return self._options[self._cursor][1] if self._options else None

    def reload(self) -> None:
        self._choices, self._cursor = None, 0

    def position(self) -> str:
        return f"{self._cursor + 1}/{len(self._options)}" if self._options else ""


def _lines(cells: list[Cell], width: int) -> list[Line]:
    """Sentences wrap. A list of spans is a line of a table, which must stay over its columns."""
    rows = (parts for cell in cells for parts in ([spans(cell)] if isinstance(cell, list) else wrap(cell, width - 2)))
    return [Line([Span(" "), *parts]) for parts in rows]
