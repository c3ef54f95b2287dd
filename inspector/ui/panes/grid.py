"""The visible rows of a table, set in columns. No other row is ever formatted."""

from collections.abc import Callable, Sequence
from typing import Any

from inspector.ui.bugs import report_bug
from inspector.ui.lines import cut, cut_middle, width_of
from inspector.ui.panes.widths import GAP, Need, fit
from inspector.views.base import Column, ViewContext
from inspector.views.cells import Span, Tone, spans
from inspector.views.rows.live_table import LiveTable, RowId, TableRow
from inspector.views.rows.names import shortened

_Text = tuple[list[Span], int]  # with its width
_GAP = Span(" " * GAP)
_NARROW = 99  # with less room, cells take their shorter form, as they also do instead of being cut


class Grid:
    """Formats cells and chooses the columns' widths.

    A column is as wide as the widest cell that it has shown, so that it does not jump while scrolling. It shrinks
    when that cell does, or when its row goes.
    """

    def __init__(self, short_names: Callable[[], dict[str, str]]) -> None:
        self.shown_columns: list[Column[Any]] = []
        self._short_names = short_names
        self._columns: list[Column[Any]] = []
        self._widths: dict[int, int] = {}  # by the column's place
        self._widest: dict[int, tuple[int, RowId]] = {}  # likewise, with the row that needs that width
        self._texts: dict[TableRow, list[_Text]] = {}
        self._is_measured = self._is_narrow = False
        self._skipped = 0

    def invalidate(self) -> None:
        self._texts, self._is_measured = {}, False

    def measure_again(self) -> None:
        """Let the columns shrink, as other rows are shown now."""
        self._is_measured = False

    def shift(self, by: int) -> None:
        """Leave out more or fewer columns after the first."""
        self._skipped = max(0, min(self._skipped + by, len(self._columns) - 2))

    def column_at(self, x: int) -> Column[Any] | None:
        for at, width in self._widths.items():
            x -= width + GAP
            if x < 1:
                return self._columns[at]
        return None

    def lay_out(
        self,
        table: LiveTable,
        visible: Sequence[TableRow],
        columns: list[Column[Any]],
        context: ViewContext,
        room: int,
        *,
        keep_all: bool,
    ) -> list[list[Span]]:
        """The line of titles, and one line for each of the rows."""
        is_narrow = room < _NARROW and not keep_all
        if is_narrow != self._is_narrow or [each.title for each in columns] != [each.title for each in self._columns]:
            self._texts, self._widest = {}, {}
        self._columns, self._is_narrow = columns, is_narrow
        self._texts = {entry: self._texts.get(entry) or self._format(entry, context) for entry in visible}
        if not self._is_measured:
            self._is_measured = True
            self._measure(table, context)
        self._fit(room, keep_all)
        rows: list[list[Span]] = [[] for _ in visible]
        for at, width in self._widths.items():
            texts = [each[at] for each in self._texts.values()]
            if columns[at].narrow_cell and any(size > width for _, size in texts):
                texts = [self._text(columns[at], entry, context, narrow=True) for entry in visible]
            for row, parts in zip(rows, _placed(texts, width, right=columns[at].right), strict=True):
                row += parts
        return [self._titles(table), *(row[:-1] for row in rows)]

    def _text(self, column: Column[Any], entry: TableRow, context: ViewContext, *, narrow: bool = False) -> _Text:
        cell = column.narrow_cell if (narrow or self._is_narrow) and column.narrow_cell else column.cell
        try:
            parts = shortened(spans(cell(entry.row, context)), self._short_names())
        except Exception as error:
            report_bug(f"The column {column.title}", error)
            parts = [Span("✗ bug", Tone.BAD)]
        return parts, width_of(parts)

    def _format(self, entry: TableRow, context: ViewContext) -> list[_Text]:
        texts = [self._text(column, entry, context) for column in self._columns]
        self._widen(entry, texts)
        return texts

    def _widen(self, entry: TableRow, texts: list[_Text]) -> None:
        for at, (_, width) in enumerate(texts):
            if width > (self._widest[at][0] if at in self._widest else 0):
                self._widest[at] = width, entry.id

    def _measure(self, table: LiveTable, context: ViewContext) -> None:
        widest, self._widest = self._widest, {}
        for at, (_, row) in widest.items():
            entry = table.entry(row)
            is_off_screen = entry is not None and entry.shown and entry not in self._texts
            if entry and is_off_screen and (width := self._text(self._columns[at], entry, context)[1]):
                self._widest[at] = width, row
        for entry, texts in self._texts.items():
            self._widen(entry, texts)

    def _fit(self, room: int, keep_all: bool) -> None:
        places = sorted(self._widest)  # a column that has been empty in every row takes no room
        places = places[:1] + places[1 + self._skipped :]
        columns = [self._columns[at] for at in places]
        needed = [max(self._widest[at][0], len(self._columns[at].title)) for at in places]
        needs = tuple(Need(need, each.width, each.priority) for each, need in zip(columns, needed, strict=True))
        fitted = fit(needs, room - 1, keep_all=keep_all or bool(self._skipped))  # one cell for a sort's arrow
        self._widths = {places[at]: width for at, width in fitted.items()}
        self.shown_columns = [self._columns[at] for at in self._widths]

    def _titles(self, table: LiveTable) -> list[Span]:
        parts = []
        for at, width in self._widths.items():
            column = self._columns[at]
            title, tone = column.title.rjust(width) if column.right else column.title[:width], Tone.HEADING
            if table.sort_column is not None and table.sort_column.title == column.title:
                title, tone = title + ("↓" if table.descending else "↑"), Tone.ACCENT
            parts.append(Span(title.ljust(width + GAP), tone))
        return [*parts[:-1], *(Span(last.text.rstrip(), last.tone) for last in parts[-1:])]


def _placed(texts: list[_Text], width: int, *, right: bool) -> list[list[Span]]:
    """One column's cells, each cut or padded to the width and followed by a span of spaces."""
    too_long = [parts for parts, size in texts if size > width]
    tail = _telling_tail([parts for parts in too_long if _is_name(parts)], width) if too_long else None
    cells = []
    for parts, size in texts:
        if size > width:
            cells.append([*(cut_middle(parts, width, tail) if _is_name(parts) else cut(parts, width)), _GAP])
        elif right:
            cells.append([Span(" " * (width - size)), *parts, _GAP])
        else:
            cells.append([*parts, Span(" " * (width - size + GAP))])
    return cells


def _is_name(parts: list[Span]) -> bool:
    return " " not in parts[0].text.rstrip()


def _telling_tail(names: list[list[Span]], width: int) -> int | None:
    """How much of their ends to keep so that the most names still differ. None keeps half, if that is as good."""
    different = len({parts[0].text.rstrip() for parts in names})
    best, most = None, 0
    for tail in (None, *range(width - 2, 1, -1)):
        count = len({_bare_name(parts, width, tail) for parts in names})
        if count > most:
            best, most = tail, count
        if count >= different:
            break
    return best


def _bare_name(parts: list[Span], width: int, tail: int | None) -> str:
    """The name as it is cut when a severity's mark follows it. A mark must not be all that tells two names apart."""
    return cut_middle([Span(parts[0].text.rstrip())], width - 2, tail)[0].text
