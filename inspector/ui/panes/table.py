"""A live table. Only the visible rows are ever formatted, and the cursor stays on its object."""

from collections.abc import Callable
from typing import Any

from inspector.model.coverage import State
from inspector.model.kinds import CORE_KINDS
from inspector.ui.lines import Ground, Line, cut, cut_middle, line, width_of, wrap
from inspector.ui.panes.base import Pane, scrolled
from inspector.ui.panes.widths import GAP, fit
from inspector.views.base import Column, View, ViewContext
from inspector.views.cells import Cell, Span, Tone, plain, spans
from inspector.views.gaps import gaps
from inspector.views.rows.live_table import Entry, LiveTable, RowId
from inspector.views.rows.selection import Filter, Selection

_Cells = list[tuple[list[Span], int]]
_MOST_PREFACE_LINES = 4


class TablePane(Pane):
    def __init__(
        self, view: View[Any], scene: ViewContext, selection: Selection, columns: Callable[[bool], list[Column[Any]]]
    ) -> None:
        """`columns` is told whether the wide ones are wanted."""
        self.view = view
        self.table = LiveTable(view, scene, selection)
        self.marks: set[RowId] = set()
        self.wide = False
        self.anchored = False  # until then the cursor stays on the first row, whichever that is
        self._choose_columns = columns
        self._columns: list[Column[Any]] = []
        self._needed: dict[str, int] = {}  # only grows, so that columns do not jump while scrolling
        self._cells: dict[Entry, _Cells] = {}
        self._above: list[Cell] | None = None
        self._cursor: RowId | None = None
        self._awaited: RowId | None = None
        self._index = self._top = self._first_row_y = self._skipped = 0
        self._header: list[tuple[int, Column[Any]]] = []  # where each title ends

    @property
    def selected(self) -> Entry | None:
        entries = self.table.entries
        if self._awaited is not None and self.table.find(self._awaited) is not None:
            self._cursor, self._awaited, self.anchored = self._awaited, None, True
        found = self.table.find(self._cursor) if self._cursor and self.anchored else None
        # When its object is gone, the cursor falls to the row that took its place.
        self._index = found if found is not None else max(0, min(self._index * self.anchored, len(entries) - 1))
        if not entries:
            return None
        self._cursor = entries[self._index].id
        return entries[self._index]

    def select(self, row: RowId) -> None:
        """Now, or as soon as the row is there, unless the cursor is moved first."""
        self._awaited = row

    def marked_rows(self) -> list[Any]:
        """Marks on rows that have gone are dropped."""
        entries = [entry for row in sorted(self.marks) if (entry := self.table.entry(row))]
        self.marks = {entry.id for entry in entries}
        return [entry.row for entry in entries]

    def visible_nodes(self) -> list[str]:
        return [entry.node for entry in self.table.entries[self._top : self._top + self.page_size]]

    def show_node(self, scene: ViewContext, selection: Selection) -> None:
        """Another node's rows, sorted and filtered as before."""
        old, self.table = self.table, LiveTable(self.view, scene, selection)
        self.table.sort_by(scene, old.sort_column, old.descending)
        self.table.narrow(old.filter, old.only_faults)
        self.marks.clear()
        self._needed.clear()
        self._cursor = self._awaited = None
        self.anchored, self._top = False, 0
        self.invalidate()

    def move(self, by: int) -> None:
        self._awaited = None
        if self.selected is not None:
            self._index = max(0, min(self._index + by, len(self.table.entries) - 1))
            self._cursor, self.anchored = self.table.entries[self._index].id, True

    def shift(self, by: int) -> None:
        self._skipped = max(0, min(self._skipped + by, len(self._columns) - 2))

    def filter_by(self, text: str) -> None:
        self.filter_text = text
        self.table.narrow(Filter.parse(text), self.table.only_faults)
        if self._cursor is None or self.table.find(self._cursor) is None:
            self._index = 0

    def sort_by(self, scene: ViewContext, column: Column[Any] | None, descending: bool) -> None:
        """The cursor goes to the top, which is what sorting is for."""
        self.table.sort_by(scene, column, descending)
        self._cursor, self._awaited, self._index, self.anchored = None, None, 0, True

    def sort_by_next(self, scene: ViewContext) -> None:
        shown: list[Column[Any] | None] = [*(column for _, column in self._header), None]
        titles = [column and column.title for column in shown]
        current = self.table.sort_column and self.table.sort_column.title
        column = shown[(titles.index(current) + 1) % len(shown) if current in titles else 0]
        self.sort_by(scene, column, bool(column and column.descending))

    def click(self, x: int, y: int, scene: ViewContext) -> bool:
        if y == self._first_row_y - 1:
            if column := next((column for end, column in self._header if x < end), None):
                again = self.table.sort_column is not None and self.table.sort_column.title == column.title
                self.sort_by(scene, column, not self.table.descending if again else column.descending)
            return False
        at = self._top + y - self._first_row_y
        if not self._top <= at < len(self.table.entries):
            return False
        again = self.selected is not None and at == self._index
        self.move(at - self._index)
        return again

    def invalidate(self) -> None:
        self._cells.clear()
        self._above = None

    def position(self) -> str:
        table, shown = self.table, len(self.table.entries)
        parts = [f"{len(self.marks)} marked"] * bool(self.marks) + ["only faults"] * table.only_faults
        if table.total:
            parts.append(f"{min(self._index + 1, shown):,}/{shown:,}" + f" of {table.total:,}" * (shown < table.total))
        return " · ".join(parts)

    def row_text(self, entry: Entry, scene: ViewContext) -> str:
        return "  ".join(plain(column.cell(entry.row, scene)) for column in self._columns)

    def draw(self, scene: ViewContext, width: int, height: int, focused: bool) -> list[Line]:
        columns = self._choose_columns(self.wide)
        if [column.title for column in columns] != [column.title for column in self._columns]:
            self._cells.clear()
        self._columns = columns
        selected, entries = self.selected, self.table.entries
        if not entries:
            self._header, self._first_row_y = [], 0
            return [line(parts) for cell in self._emptiness(scene) for parts in wrap(cell, width - 2)][:height]
        if self._above is None:
            self._above = self._preface(scene)
        lines = [line(cell) for cell in self._above[: min(_MOST_PREFACE_LINES, height // 4)]]
        self._first_row_y = len(lines) + 1
        self.page_size = room = max(1, height - self._first_row_y)
        self._top = scrolled(self._top, self._index, room, len(entries))
        rows = {
            entry: self._cells.get(entry) or self._format(entry, scene)
            for entry in entries[self._top : self._top + room]
        }
        self._cells = rows
        widths = self._widths(width - 2)
        lines.append(self._titles(widths))
        for entry, cells in rows.items():
            here = entry is selected
            parts = [Span("◆" if entry.id in self.marks else "▸" if here else " ", Tone.ACCENT)]
            for at, column_width in widths.items():
                parts += _placed(*cells[at], column_width, columns[at])
            ground = (Ground.CURSOR if focused else Ground.IDLE_CURSOR) if here else Ground.PLAIN
            lines.append(Line(parts[:-1], ground))
        return lines

    def _format(self, entry: Entry, scene: ViewContext) -> _Cells:
        cells = []
        for column in self._columns:
            parts = spans(column.cell(entry.row, scene))
            size = width_of(parts)
            if size > self._needed.get(column.title, 0):
                self._needed[column.title] = size
            cells.append((parts, size))
        return cells

    def _widths(self, room: int) -> dict[int, int]:
        # A column that has been empty in every row so far takes no room.
        places = [at for at, each in enumerate(self._columns) if each.title in self._needed]
        places = places[:1] + places[1 + self._skipped :]
        columns = [self._columns[at] for at in places]
        needed = [max(self._needed.get(column.title, 0), len(column.title)) for column in columns]
        fitted = fit(columns, needed, room, keep_all=self.wide or bool(self._skipped))
        return {places[at]: width for at, width in fitted.items()}

    def _titles(self, widths: dict[int, int]) -> Line:
        parts, self._header = [Span(" ")], []
        for at, width in widths.items():
            column, sorted_by = self._columns[at], self.table.sort_column
            title = column.title.rjust(width) if column.right else column.title[:width]
            if sorted_by is not None and sorted_by.title == column.title:
                parts.append(Span((title + ("↓" if self.table.descending else "↑")).ljust(width + GAP), Tone.ACCENT))
            else:
                parts.append(Span(title.ljust(width + GAP), Tone.HEADING))
            self._header.append((width_of(parts), column))
        return Line([*parts[:-1], parts[-1]._replace(text=parts[-1].text.rstrip())])

    def _preface(self, scene: ViewContext) -> list[Cell]:
        store, node = scene.store, self.table.selection.node
        # The header speaks of loading and staleness, and the upper table of the core kinds.
        kinds = [
            kind
            for kind in self.view.kinds
            if (kind in CORE_KINDS) == (node is None and self.view.kinds[0] in CORE_KINDS)
            and store.coverage(kind).state not in (State.LOADING, State.STALE)
        ]
        missing: list[Cell] = [Span(text, Tone.WARN) for text in gaps(store, kinds, scene.now, node, brief=True)]
        return missing + ([] if node is None else self.view.preface(scene, node))

    def _emptiness(self, scene: ViewContext) -> list[Cell]:
        table, node = self.table, self.table.selection.node
        if table.total:
            hidden = (
                "Nothing matches the filter. Esc clears it." if self.filter_text else "No faults. Ctrl-Z shows all."
            )
            return [Span(hidden, Tone.DIM)]
        preface = [] if node is None else self.view.preface(scene, node)
        if missing := gaps(scene.store, self.view.kinds, scene.now, node):
            if any(scene.store.coverage(kind).state is State.FORBIDDEN for kind in self.view.kinds):
                preface = [*preface, "To see which rights you lack, run: kube-node-inspector doctor"]
            return [*preface, *(Span(text, Tone.DIM if "loading" in text else Tone.WARN) for text in missing)]
        narrowed = table.selection.namespace or table.selection.selector
        hint = " (-n and -l narrow what is shown.)" if narrowed else ""
        return [*preface, Span(self.view.nothing(scene) + hint if table.settled else "…", Tone.DIM)]


def _placed(parts: list[Span], size: int, width: int, column: Column[Any]) -> list[Span]:
    if size > width:
        is_name = column.title in ("NAME", "NODE", "CLAIM", "POD")
        return [*(cut_middle if is_name else cut)(parts, width), Span(" " * GAP)]
    if column.right:
        return [Span(" " * (width - size)), *parts, Span(" " * GAP)]
    return [*parts, Span(" " * (width - size + GAP))]
