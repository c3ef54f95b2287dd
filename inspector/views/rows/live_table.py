"""A view's rows, kept sorted and filtered as the store changes. Only the nodes that changed are looked at again."""

import logging
import time
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Any

from inspector.model.kinds import NODES
from inspector.store.dirty import Dirty
from inspector.views.base import Column, View, ViewContext
from inspector.views.cells import Span, natural, plain
from inspector.views.rows.selection import Filter, Selection

_log = logging.getLogger(__name__)
_RANK = attrgetter("rank")
RowId = tuple[str, str]


@dataclass(slots=True, eq=False)
class Entry:
    """One row, with what sorting and filtering need of it."""

    id: RowId  # the node, and the row's key
    row: Any
    words: str
    faulty: bool
    rank: tuple[Any, ...] = ()
    shown: bool = False

    @property
    def node(self) -> str:
        return self.id[0]


class _Reversed:
    """Sorts a value the other way round, while ties keep their usual order."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: Any) -> bool:
        return bool(self.value == other.value)

    def __lt__(self, other: "_Reversed") -> bool:
        return bool(other.value < self.value)


@lru_cache(maxsize=4096)
def _text_rank(cell: str | Span, descending: bool) -> str | _Reversed:
    """Most rows share their text. They then share this object too, which a sort compares by identity."""
    text = natural(plain(cell))
    return _Reversed(text) if descending else text


class LiveTable:
    """The rows of one view for one selection. A row that cannot be worked out is left out, and noted in `failures`."""

    def __init__(self, view: View[Any], context: ViewContext, selection: Selection) -> None:
        self.view, self.selection = view, selection
        self.entries: list[Entry] = []  # those shown, in order
        self.failures: dict[str, str] = {}  # the type of the error, by node
        self.total = 0
        self.revision = 0
        self.filter = Filter()
        self.only_faults = False
        self.sort_column: Column[Any] | None = None
        self.descending = False
        self._store = context.store
        self._dirty = context.store.subscribe((*view.kinds, *view.follows, NODES))
        self._pending: set[str] = set()
        # A column that reads its own kinds changes the order, but no row.
        self._sort_input: Dirty | None = None
        self._misplaced: set[str] = set()
        self._by_node: dict[str, list[Entry]] = {}

    @property
    def settled(self) -> bool:
        return not (self._pending or self._dirty or self._misplaced or self._sort_input)

    def refresh(self, context: ViewContext, deadline: float, first: Iterable[str] = ()) -> None:
        """Work until `time.monotonic()` passes the deadline, beginning with the nodes that are on screen."""
        self._collect()
        for node in self._pending.intersection(first):
            self._pending.remove(node)
            self._rebuild(context, node)
        while self._pending:
            self._rebuild(context, self._pending.pop())
            if time.monotonic() > deadline:
                return
        while self._misplaced:
            self._place_again(context, self._misplaced.pop())
            if time.monotonic() > deadline:
                return

    def entry(self, row_id: RowId) -> Entry | None:
        return next((each for each in self._by_node.get(row_id[0], ()) if each.id == row_id), None)

    def find(self, row_id: RowId) -> int | None:
        entry = self.entry(row_id)
        return self._position(entry) if entry and entry.shown else None

    def all_entries(self) -> Iterable[Entry]:
        return (entry for entries in self._by_node.values() for entry in entries)

    def sort_by(self, context: ViewContext, column: Column[Any] | None, descending: bool) -> None:
        self.sort_column, self.descending = column, descending
        self._sort_input = self._store.subscribe(column.needs) if column and column.needs else None
        for entry in self.all_entries():
            entry.rank = self._rank(context, entry)
        self.entries.sort(key=_RANK)
        self.revision += 1

    def narrow(self, by: Filter, only_faults: bool) -> None:
        self.filter, self.only_faults = by, only_faults
        for entry in self.all_entries():
            entry.shown = self._passes(entry)
        self.entries = sorted((entry for entry in self.all_entries() if entry.shown), key=_RANK)
        self.revision += 1

    def _collect(self) -> None:
        if self._sort_input:
            self._misplaced |= self._store.take(self._sort_input) & self._by_node.keys()
        only = self.selection.node
        if only is not None:
            if self._dirty.everything or only in self._dirty.nodes:
                self._pending.add(only)
            self._dirty.everything, self._dirty.nodes = False, set()
        elif self._dirty:
            if self._dirty.everything:
                self._pending.update(self._by_node)
            self._pending |= self._store.take(self._dirty)

    def _rebuild(self, context: ViewContext, node: str) -> None:
        failed_before = self.failures.pop(node, None)
        old = self._by_node.pop(node, [])
        for entry in old:
            if entry.shown:
                del self.entries[self._position(entry)]
        new = self._entries_of(context, node)
        for entry in new:
            if entry.shown:
                self.entries.insert(bisect_left(self.entries, entry.rank, key=_RANK), entry)
        if new:
            self._by_node[node] = new
        self.total += len(new) - len(old)
        if old or new or failed_before != self.failures.get(node):
            self.revision += 1

    def _entries_of(self, context: ViewContext, node: str) -> list[Entry]:
        view, entries = self.view, []
        try:
            rows = self.selection.rows(view, context, node)
        except Exception as error:
            self._note_failure(node, error)
            return []
        for row in rows:
            try:
                entry = Entry((node, view.key(row)), row, view.words(row).lower(), view.faulty(row))
                entry.rank, entry.shown = self._rank(context, entry), self._passes(entry)
                entries.append(entry)
            except Exception as error:
                self._note_failure(node, error)
        return entries

    def _note_failure(self, node: str, error: Exception) -> None:
        _log.error("a row of %s failed on node %r", self.view.name, node, exc_info=error)
        self.failures[node] = type(error).__name__

    def _place_again(self, context: ViewContext, node: str) -> None:
        for entry in self._by_node.get(node, ()):
            if entry.shown:
                del self.entries[self._position(entry)]
            entry.rank = self._rank(context, entry)
            if entry.shown:
                self.entries.insert(bisect_left(self.entries, entry.rank, key=_RANK), entry)
        self.revision += 1

    def _position(self, entry: Entry) -> int:
        return self.entries.index(entry, bisect_left(self.entries, entry.rank, key=_RANK))

    def _rank(self, context: ViewContext, entry: Entry) -> tuple[Any, ...]:
        column, row = self.sort_column, entry.row
        if column is None:
            return self.view.order(row), natural(entry.node), entry.id
        try:
            return self._rank_by(column, context, entry)
        except Exception:
            _log.exception("sorting by %s failed on node %r", column.title, entry.node)
            return True, 0, natural(entry.node), entry.id  # last, like a row without a value

    def _rank_by(self, column: Column[Any], context: ViewContext, entry: Entry) -> tuple[Any, ...]:
        row = entry.row
        if column.sort is None:
            cell = column.cell(row, context)
            text = _text_rank(cell if isinstance(cell, (str, Span)) else plain(cell), self.descending)
            return False, text, natural(entry.node), entry.id
        value = column.sort(row, context)
        if value is None:
            return True, 0, natural(entry.node), entry.id
        if self.descending:
            value = -value if isinstance(value, (int, float)) else _Reversed(value)
        return False, value, natural(entry.node), entry.id

    def _passes(self, entry: Entry) -> bool:
        if self.only_faults and not entry.faulty:
            return False
        by, words = self.filter, entry.words
        for word in by.wanted:
            if word not in words:
                return False
        for word in by.unwanted:
            if word in words:
                return False
        return by.has_node(self._store, entry.node)
