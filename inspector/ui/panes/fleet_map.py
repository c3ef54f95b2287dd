"""The whole fleet on one screen, one cell a node."""

from collections.abc import Callable

from inspector.ui.lines import Line, cut, line
from inspector.ui.panes.base import Pane, scrolled
from inspector.views.base import ViewContext
from inspector.views.cells import Span, Tone, fullness_tone, natural, spans
from inspector.views.fleet import groups
from inspector.views.node_row import CORDONED, CRITICAL, DOWN, TROUBLED, WELL, NodeRow
from inspector.views.nodes import VIEW
from inspector.views.rows.fields import Field, Reading
from inspector.views.rows.live_table import LiveTable

# What each is called, and the node table's column that tells it for the selected node.
_MODES = {
    "health": ("health", "LEASE"),
    "cpu": ("CPU requests", "CPU REQ"),
    "memory": ("memory requests", "MEM REQ"),
    "pods": ("pods", "PODS"),
    "slots": ("attach slots", "VOLUMES"),
}
_HEALTH = {
    DOWN: (Span("✗", Tone.BAD), "down"),
    CRITICAL: (Span("‼", Tone.BAD), "critical"),
    TROUBLED: (Span("!", Tone.WARN), "warning"),
    CORDONED: (Span("○", Tone.ACCENT), "cordoned"),
    WELL: (Span("▪", Tone.GOOD), "healthy"),
}
_CALM_TONES = ((0.3, Tone.DIM), (0.6, Tone.GOOD), (float("inf"), Tone.ACCENT))
_LABEL_WIDTH = 14


class MapPane(Pane):
    """The nodes in rows by group, coloured by health or by one resource."""

    hints = (("m", "colour by"), ("enter", "go to the node"))

    def __init__(self, table: LiveTable, by: Field, selected: str | None, go: Callable[[str], None]) -> None:
        self._table, self._by, self._selected, self._go = table, by, selected, go
        self._mode = "health"
        self._grid: list[tuple[str, list[NodeRow]]] = []
        self._laid_out: tuple[int, int, int] | None = None
        self._step = 1
        self._top = 0
        self.title = "Map: health"

    def draw(self, context: ViewContext, width: int, height: int, focused: bool) -> list[Line]:
        self.page_size = room = max(1, height - 2)
        if self._laid_out != (self._table.revision, width, room):
            self._laid_out = (self._table.revision, width, room)
            self._lay_out(context, width - _LABEL_WIDTH - 2, room)
        if not self._grid:
            return [line(Span("No nodes.", Tone.DIM))]
        y, x = self._place()
        current = self._grid[y][1][x]
        self._top = scrolled(self._top, y, room, len(self._grid))
        lines = [line(self._legend())]
        for label, rows in self._grid[self._top : self._top + room]:
            name = cut(spans(Span(label[-_LABEL_WIDTH + 1 :], Tone.DIM)), _LABEL_WIDTH - 1)
            parts = [Span(" "), *name, Span(" " * (_LABEL_WIDTH - sum(len(span.text) for span in name)))]
            for row in rows:
                cell = self._cell(row)
                parts += [cell._replace(tone=Tone.SELECTED) if row is current else cell, Span(" " * (self._step - 1))]
            lines.append(Line(parts))
        return [*lines, Line([Span("▸", Tone.ACCENT), *self._facts(current, context)])]

    def move(self, by: int) -> None:
        if self._grid:
            y, x = self._place()
            rows = self._grid[max(0, min(y + by, len(self._grid) - 1))][1]
            self._selected = rows[min(x, len(rows) - 1)].name

    def shift(self, by: int) -> None:
        names = [row.name for _, rows in self._grid for row in rows]
        if names:
            at = names.index(self._selected) if self._selected in names else 0
            self._selected = names[max(0, min(at + by, len(names) - 1))]

    def click(self, x: int, y: int, context: ViewContext) -> bool:
        y, x = self._top + y - 1, (x - _LABEL_WIDTH - 1) // self._step
        if not (0 <= y < len(self._grid) and 0 <= x < len(self._grid[y][1])):
            return False
        again, self._selected = self._selected == self._grid[y][1][x].name, self._grid[y][1][x].name
        return again

    def press(self, key: str) -> bool:
        if key == "m":
            modes = list(_MODES)
            self._mode = modes[(modes.index(self._mode) + 1) % len(modes)]
            self.title = f"Map: {_MODES[self._mode][0]}"
        elif key == "enter" and self._grid:
            y, x = self._place()
            self._go(self._grid[y][1][x].name)
        return key in ("m", "enter")

    def _lay_out(self, context: ViewContext, width: int, room: int) -> None:
        entries = sorted(self._table.entries, key=lambda entry: natural(entry.node))
        found = groups((Reading(self._table.view, context, entry.node, entry.row) for entry in entries), self._by)
        for self._step in (2, 1):
            across = max(1, width // self._step)
            self._grid = [
                ("" if start else group.name or "<none>", group.rows[start : start + across])
                for group in found
                for start in range(0, len(group.rows), across)
            ]
            if len(self._grid) <= room:
                break

    def _place(self) -> tuple[int, int]:
        places = (
            (y, x) for y, (_, rows) in enumerate(self._grid) for x, row in enumerate(rows) if row.name == self._selected
        )
        return next(places, (0, 0))

    def _cell(self, row: NodeRow) -> Span:
        if self._mode == "health":
            return _HEALTH[row.trouble][0] if row.status else Span("?", Tone.DIM)
        share = row.shares[self._mode]
        if share is None:
            return Span("?", Tone.DIM)
        tone = fullness_tone(int(share * 100))
        calm = next(tone for below, tone in _CALM_TONES if share < below)
        return Span("#" if share >= 1 else str(max(0, int(share * 10))), calm if tone is Tone.PLAIN else tone)

    def _facts(self, row: NodeRow, context: ViewContext) -> list[Span]:
        """With the figure that the map is coloured by."""
        columns = {column.title: column for column in VIEW.columns}
        parts: list[Span] = []
        for title in ("NAME", "STATUS"):
            parts += [*spans(columns[title].cell(row, context)), Span("  ")]
        title = _MODES[self._mode][1]
        return [*parts, Span(f"{title} ", Tone.DIM), *spans(columns[title].cell(row, context))]

    def _legend(self) -> list[Span]:
        if self._mode != "health":
            return [Span("Each digit is tens of percent; # is full, ? unknown or without a limit.", Tone.DIM)]
        return [span for sign, word in _HEALTH.values() for span in (sign, Span(f" {word}   ", Tone.DIM))]
