"""A live table: its cursor, marks, filter and sort. The cursor stays on its object while the rows change."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from inspector.model.coverage import State
from inspector.model.kinds import CORE_KINDS
from inspector.ui.lines import Background, Line, line, wrap
from inspector.ui.panes.base import Pane, scrolled
from inspector.ui.panes.grid import Grid
from inspector.views.base import Column, View, ViewContext
from inspector.views.cells import Cell, Span, Tone, plain
from inspector.views.gaps import gaps
from inspector.views.rows.fields import Field
from inspector.views.rows.filter import parse_filter
from inspector.views.rows.live_table import LiveTable, RowId, TableRow
from inspector.views.rows.selection import Selection

_MOST_PREFACE_LINES = 4
_FILTER_AT_ONCE_SECONDS = 0.03


class TablePane(Pane):
    """A pane that shows one view's rows."""

    def __init__(
        self,
        view: View[Any],
        scene: Callable[[], ViewContext],
        selection: Selection,
        columns: Callable[[bool], list[Column[Any]]],
        short_names: Callable[[], dict[str, str]],
    ) -> None:
        """`columns` is told whether the wide ones are wanted."""
        self.view = view
        self.table = LiveTable(view, scene(), selection)
        self._scene = scene
        self.marks: set[RowId] = set()
        self.wide = False
        self.anchored = False  # until then the cursor stays on the first row, whichever that is
        self._choose_columns = columns
        self._grid = Grid(short_names)
        self._preface: list[Cell] | None = None
        self._cursor: RowId | None = None
        self._awaited: RowId | None = None
        self._index = self._top = self._first_row_y = 0

    @property
    def selected(self) -> TableRow | None:
        return self.table.entries[self._locate()] if self.table.entries else None

    def select(self, row: RowId) -> None:
        """Move the cursor to the row: now, or as soon as it is there, unless the cursor is moved first."""
        self._awaited = row

    def anchor(self) -> None:
        """From now on, keep the cursor on its row."""
        self._update_cursor()
        self.anchored = self.anchored or bool(self.table.entries)

    def marked_rows(self) -> list[Any]:
        return [entry.row for row in sorted(self.marks) if (entry := self.table.entry(row))]

    def refresh(self, context: ViewContext, deadline: float) -> None:
        """Bring rows up to date until the deadline, beginning with the visible ones."""
        revision = self.table.revision
        visible = [entry.node for entry in self.table.entries[self._top : self._top + self.page_size]]
        self.table.refresh(context, deadline, visible)
        self._update_cursor()
        if self.marks and self.table.revision != revision and self.table.settled:
            self.marks = {row for row in self.marks if self.table.entry(row)}

    def show_node(self, context: ViewContext, selection: Selection) -> None:
        """Show another node's rows, sorted and filtered as before."""
        old, self.table = self.table, LiveTable(self.view, context, selection)
        self.table.sort_by(context, old.sort_column, old.descending)
        self.table.narrow(old.filter, old.only_faults)
        self.marks.clear()
        self._cursor = self._awaited = None
        self.anchored, self._top = False, 0
        self.invalidate()

    def move(self, by: int) -> None:
        self._update_cursor()
        self._awaited = None
        if self.table.entries:
            self._index = max(0, min(self._index + by, len(self.table.entries) - 1))
            self._cursor = self.table.entries[self._index].id
            self.anchored = self._index > 0 or not self.view.newest_first

    def shift(self, by: int) -> None:
        self._grid.shift(by)

    def extent(self) -> tuple[int, int]:
        return self._top, len(self.table.entries)

    def scroll_to(self, top: int) -> None:
        self._top, index = top, self._locate()
        self.move(max(top, min(index, top + self.page_size - 1)) - index)

    def filter_by(self, text: str) -> None:
        self.filter_while_typing(text)
        self.table.finish_filtering(self._scene())  # the next key may act on the rows

    def filter_while_typing(self, text: str) -> None:
        """Like `filter_by`, but on a big table the rows may follow over the next moments."""
        if text == self.filter_text:
            return
        context = self._scene()
        self.table.narrow(parse_filter(text, self.view, context, self.table.samples), self.table.only_faults)
        self.table.finish_filtering(context, time.monotonic() + _FILTER_AT_ONCE_SECONDS)
        self.filter_text = text
        self._grid.measure_again()
        if self._cursor is None or self.table.find(self._cursor) is None:
            self._index = 0

    def show_only_faults(self, only: bool) -> None:
        self.table.narrow(self.table.filter, only)
        self.table.finish_filtering(self._scene())

    def sort_by(self, context: ViewContext, column: Column[Any] | Field | None, descending: bool) -> None:
        """Sort, and put the cursor at the top, which is what sorting is for."""
        self.table.sort_by(context, column, descending)
        self._cursor, self._awaited, self._index, self.anchored = None, None, 0, True

    def sort_by_next(self, context: ViewContext) -> None:
        """Sort by the next visible column. After the last comes the view's own order."""
        shown, current = self._grid.shown_columns, self.table.sort_column
        titles = [column.title for column in shown]
        following = titles.index(current.title) + 1 if current and current.title in titles else 0
        if following < len(shown):
            self.sort_by(context, shown[following], shown[following].descending)
        else:
            self.sort_by(context, None, False)

    def click(self, x: int, y: int, context: ViewContext) -> bool:
        if y == self._first_row_y - 1:
            if column := self._grid.column_at(x):
                again = self.table.sort_column is not None and self.table.sort_column.title == column.title
                self.sort_by(context, column, not self.table.descending if again else column.descending)
            return False
        at, index = self._top + y - self._first_row_y, self._locate()
        if not self._top <= at < len(self.table.entries):
            return False
        self.move(at - index)
        return at == index

    def invalidate(self) -> None:
        self._grid.invalidate()
        self._preface = None

    def position(self) -> str:
        table, shown, parts = self.table, len(self.table.entries), []
        if self.marks:
            parts.append(f"{len(self.marks)} marked")
        if table.sort_column and all(each.title != table.sort_column.title for each in self._grid.shown_columns):
            parts.append(f"by {table.sort_column.title.strip().lower()}{'↓' if table.descending else '↑'}")
        if table.is_filtering:
            parts.append("filtering…")
        if table.only_faults:
            parts.append("only faults")
        if table.total:
            place = f"{min(self._locate() + 1, shown):,}/{shown:,}"
            parts.append(f"{place} of {table.total:,}" if shown < table.total else place)
        return " · ".join(parts)

    def row_text(self, entry: TableRow, context: ViewContext) -> str:
        """The row with whole names, for copying."""
        return "  ".join(plain(column.cell(entry.row, context)) for column in self._choose_columns(self.wide))

    def draw(self, context: ViewContext, width: int, height: int, focused: bool) -> list[Line]:
        entries, index = self.table.entries, self._locate()
        if not entries:
            self._first_row_y = 0
            return [line(parts) for cell in self._why_empty(context) for parts in wrap(cell, width - 2)][:height]
        if self._preface is None:
            self._preface = self._lines_above(context)
        lines = [line(cell) for cell in self._preface[: min(_MOST_PREFACE_LINES, height // 4)]]
        self._first_row_y = len(lines) + 1
        self.page_size = room = max(1, height - self._first_row_y)
        self._top = scrolled(self._top, index, room, len(entries))
        visible = entries[self._top : self._top + room]
        columns = self._columns()
        titles, *rows = self._grid.lay_out(self.table, visible, columns, context, width - 1, keep_all=self.wide)
        lines.append(Line([Span(" "), *titles]))
        cursor_background = Background.CURSOR if focused else Background.IDLE_CURSOR
        for entry, parts in zip(visible, rows, strict=True):
            sign, background = " ", Background.PLAIN
            if entry is entries[index]:
                sign, background = "▸", cursor_background
            if entry.id in self.marks:
                sign = "◆"
            lines.append(Line([Span(sign, Tone.ACCENT), *parts], background))
        return lines

    def _columns(self) -> list[Column[Any]]:
        """The usual columns, and those that the sort and the filter go by, which a narrow screen keeps too."""
        table, columns = self.table, self._choose_columns(self.wide)
        fields = [each for term in table.filter.terms for each in term.fields if not each.of_node]
        asked = {column.title for each in fields for column in each.columns}
        asked |= {table.sort_column.title} if isinstance(table.sort_column, Column) else set()
        if not asked:
            return columns
        shown = {column.title for column in columns}
        columns = columns + [each for each in self._choose_columns(True) if each.title in asked - shown]
        return [replace(each, priority=0) if each.title in asked else each for each in columns]

    def _locate(self) -> int:
        """The cursor's place among the rows. When its object is gone, that of the row that took its place."""
        if self._awaited is not None and (found := self.table.find(self._awaited)) is not None:
            return found
        if not self.anchored:
            return 0
        if self._cursor is not None and (found := self.table.find(self._cursor)) is not None:
            return found
        return max(0, min(self._index, len(self.table.entries) - 1))

    def _update_cursor(self) -> None:
        self._index = self._locate()
        if self.table.entries:
            self._cursor = self.table.entries[self._index].id
            if self._cursor == self._awaited:
                self._awaited, self.anchored = None, True

    def _failures(self) -> list[Cell]:
        """The rows that our own code could not work out."""
        failures = self.table.failures
        if not failures:
            return []
        node, error = next(iter(failures.items()))
        others = f" and {len(failures) - 1:,} more nodes" if len(failures) > 1 else ""
        return [Span(f"✗ Rows of {node or 'the cluster'}{others} are missing because of a bug ({error}).", Tone.BAD)]

    def _lines_above(self, context: ViewContext) -> list[Cell]:
        store, node = context.store, self.table.selection.node
        # The header speaks of loading and staleness, and the upper table of the core kinds.
        speaks_of_core_kinds = node is None and self.view.kinds[0] in CORE_KINDS
        kinds = [
            kind
            for kind in self.view.kinds
            if (kind in CORE_KINDS) == speaks_of_core_kinds
            and store.coverage(kind).state not in (State.LOADING, State.STALE)
        ]
        missing = [Span(text, Tone.WARN) for text in gaps(store, kinds, context.now, node, brief=True)]
        return [*self._failures(), *missing, *([] if node is None else self.view.preface(context, node))]

    def _why_empty(self, context: ViewContext) -> list[Cell]:
        table, node = self.table, self.table.selection.node
        if table.failures:
            return self._failures()
        if table.is_filtering:
            return [Span("…", Tone.DIM)]
        if table.total and self.filter_text:
            return [Span("Nothing matches the filter. Esc clears it.", Tone.DIM)]
        if table.total:
            return [Span("No row has a fault. Ctrl-Z shows all rows.", Tone.DIM)]
        lines = [] if node is None else list(self.view.preface(context, node))
        if missing := gaps(context.store, self.view.kinds, context.now, node):
            states = {context.store.coverage(kind).state for kind in self.view.kinds}
            if State.FORBIDDEN in states:
                lines.append("To see which rights you lack, run: kube-node-inspector doctor")
            tone = Tone.DIM if states <= {State.LOADING, State.COMPLETE} else Tone.WARN
            return [*lines, *(Span(text, tone) for text in missing)]
        if not table.settled:
            return [*lines, Span("…", Tone.DIM)]
        nothing = self.view.nothing(context)
        if table.selection.namespace or table.selection.selector:
            nothing += " (-n and -l narrow what is shown.)"
        return [*lines, Span(nothing, Tone.DIM)]
