"""A view's rows, kept sorted and filtered as the store changes. Only the nodes that changed are looked at again."""

import logging
import math
import time
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Any

from inspector.background.time_share import TimeShare
from inspector.model.coverage import State
from inspector.model.kinds import NODES
from inspector.model.meta import NO_NODE
from inspector.store.dirty import Dirty
from inspector.views.base import Column, View, ViewContext
from inspector.views.cells import natural
from inspector.views.rows.fields import Field, Reading
from inspector.views.rows.filter import Filter, FilterRow
from inspector.views.rows.order import LAST, rank
from inspector.views.rows.selection import Selection

_log = logging.getLogger(__name__)
_RANK = attrgetter("rank")
_RECHECK_SECONDS = 2.0
_REST_PER_RECHECK = 20  # so that it takes a small share of the time on any cluster
_REST_PER_SUM = 20  # rows that sum up nodes take a twentieth of the time at most
_MANY_ROWS = 500
RowId = tuple[str, str]


@dataclass(slots=True, eq=False)
class TableRow:
    """One row, with what sorting and filtering need of it."""

    id: RowId  # the node, and the row's key
    row: Any
    words: str
    faulty: bool
    tie_breaker: str  # one string, as a sort of thousands of rows compares it again and again
    folded: bool = False
    rank: tuple[Any, ...] = ()
    shown: bool = False

    @property
    def node(self) -> str:
        return self.id[0]


class LiveTable:
    """The rows of one view for one selection. A row that cannot be worked out is left out, and noted in `failures`."""

    def __init__(self, view: View[Any], context: ViewContext, selection: Selection) -> None:
        self.view, self.selection = view, selection
        self.entries: list[TableRow] = []  # those shown, in order
        self.failures: dict[str, str] = {}  # the type of the error, by node
        self.total = 0
        self.revision = 0
        self.filter = Filter()
        self.only_faults = False
        self.sort_column: Column[Any] | Field | None = None
        self.descending = False
        self._store = context.store
        self._dirty = context.store.subscribe((*view.kinds, *view.follows, NODES))
        self._pending: set[str] = set()
        # A column that reads its own kinds changes the order, but no row.
        self._sort_input: Dirty | None = None
        self._misplaced: set[str] = set()
        self._unfiltered: set[str] = set()  # nodes whose rows a new filter has yet to look at
        self._to_recheck: set[str] = set()
        self._recheck_at = 0.0
        self._summing = TimeShare(_REST_PER_SUM)
        self._sums_outdated = False
        self._by_node: dict[str, list[TableRow]] = {}

    @property
    def settled(self) -> bool:
        return not (self._pending or self._dirty or self._misplaced or self._sort_input or self._unfiltered)

    @property
    def is_filtering(self) -> bool:
        return bool(self._unfiltered)

    def refresh(self, context: ViewContext, deadline: float, first: Iterable[str] = ()) -> None:
        """Work until `time.monotonic()` passes the deadline, beginning with the nodes that are on screen."""
        self._collect()
        self._sum_again(context, deadline)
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
        self.finish_filtering(context, deadline)
        self._recheck(context, deadline)

    def entry(self, row_id: RowId) -> TableRow | None:
        return next((each for each in self._by_node.get(row_id[0], ()) if each.id == row_id), None)

    def find(self, row_id: RowId) -> int | None:
        entry = self.entry(row_id)
        return self._position(entry) if entry and entry.shown else None

    def all_entries(self) -> Iterable[TableRow]:
        return chain.from_iterable(self._by_node.values())

    def readings(self, context: ViewContext) -> Iterable[Reading]:
        return (Reading(self.view, context, entry.node, entry.row) for entry in self.all_entries())

    def samples(self) -> Iterable[FilterRow]:
        return (FilterRow(entry.node, entry.row, entry.words) for entry in self.all_entries())

    def sort_by(self, context: ViewContext, column: Column[Any] | Field | None, descending: bool) -> None:
        self.sort_column, self.descending = column, descending
        needs = column.needs if isinstance(column, Column) else ()
        self._sort_input = self._store.subscribe(needs) if needs else None
        for entry in self.all_entries():
            entry.rank = self._rank(context, entry)
        self.entries.sort(key=_RANK)
        self.revision += 1

    def narrow(self, by: Filter, only_faults: bool) -> None:
        """Words apply at once. A filter with terms starts from no rows, which `refresh` or `finish_filtering` adds."""
        self.filter, self.only_faults = by, only_faults
        for entry in self.all_entries():
            entry.shown = not by.terms and self._is_offered(entry) and by.has_words(entry.words)
        self.entries = sorted((entry for entry in self.all_entries() if entry.shown), key=_RANK)
        self._unfiltered = set(self._by_node) if by.terms else set()
        self._to_recheck = set()
        self._recheck_at = time.monotonic() + _RECHECK_SECONDS
        self.revision += 1

    def finish_filtering(self, context: ViewContext, deadline: float = math.inf) -> None:
        while self._unfiltered:
            self._filter_again(context, self._unfiltered.pop())
            if time.monotonic() > deadline:
                return

    def _recheck(self, context: ViewContext, deadline: float) -> None:
        """Ages and usage change without a change of the row, so a filter that reads fields is applied repeatedly."""
        start = time.monotonic()
        if self.filter.reads_fields and not self._to_recheck and start >= self._recheck_at:
            self._to_recheck, self._recheck_at = set(self._by_node), start + _RECHECK_SECONDS
        while self._to_recheck:
            self._filter_again(context, self._to_recheck.pop())
            now = time.monotonic()
            self._recheck_at += _REST_PER_RECHECK * (now - start)
            start = now
            if now > deadline:
                return

    def _collect(self) -> None:
        if self._sort_input:
            self._misplaced |= self._store.take(self._sort_input) & self._by_node.keys()
        only = self.selection.node
        if self.view.sums_up:
            self._sums_outdated |= bool(self._dirty)
            self._dirty.everything, self._dirty.nodes = False, set()
        elif only is not None:
            if self._dirty.everything or only in self._dirty.nodes:
                self._pending.add(only)
            self._dirty.everything, self._dirty.nodes = False, set()
        elif self._dirty:
            if self._dirty.everything:
                self._pending.update(self._by_node)
            self._pending |= self._store.take(self._dirty)

    def _sum_again(self, context: ViewContext, deadline: float) -> None:
        if self._sums_outdated and (self._summing.is_due or deadline == math.inf):
            self._sums_outdated = False
            with self._summing.running():
                self._rebuild(context, self.selection.node or NO_NODE)

    def _rebuild(self, context: ViewContext, node: str) -> None:
        is_crowded = len(self._by_node.get(node, ())) > _MANY_ROWS
        if is_crowded and self._store.coverage(self.view.kinds[0]).state is State.LOADING:
            return  # or each batch would cost as much as all before it; the list's end touches every node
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

    def _entries_of(self, context: ViewContext, node: str) -> list[TableRow]:
        view, entries = self.view, []
        try:
            rows = self.selection.rows(view, context, node)
        except Exception as error:
            self._note_failure(node, error)
            return []
        passes = self.filter.on_node(view, context, node)
        for row in rows:
            try:
                key = view.key(row)
                tie_breaker = f"{natural(node)}\0{node}\0{key}"
                entry = TableRow((node, key), row, view.words(row).lower(), view.faulty(row), tie_breaker)
                entry.folded = view.folded(row, context) and self.selection.has_node(self._store, NO_NODE)
                entry.rank = self._rank(context, entry)
                entry.shown = self._is_offered(entry) and passes(row, entry.words)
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

    def _position(self, entry: TableRow) -> int:
        return self.entries.index(entry, bisect_left(self.entries, entry.rank, key=_RANK))

    def _rank(self, context: ViewContext, entry: TableRow) -> tuple[Any, ...]:
        column = self.sort_column
        if column is None:
            return self.view.order(entry.row), entry.tie_breaker
        try:
            unknown, value = rank(column, self.descending, self.view, context, entry.id[0], entry.row)
        except Exception:
            _log.exception("sorting by %s failed on node %r", column.title, entry.node)
            unknown, value = LAST
        return unknown, value, entry.tie_breaker

    def _is_offered(self, entry: TableRow) -> bool:
        """Whether the row is put to the filter at all."""
        if entry.folded and self.filter == Filter():
            return False
        return entry.faulty or not self.only_faults

    def _filter_again(self, context: ViewContext, node: str) -> None:
        passes = self.filter.on_node(self.view, context, node)
        for entry in self._by_node.get(node, ()):
            try:
                shown = self._is_offered(entry) and passes(entry.row, entry.words)
            except Exception as error:
                self._note_failure(node, error)
                shown = False
            if shown != entry.shown:
                if shown:
                    self.entries.insert(bisect_left(self.entries, entry.rank, key=_RANK), entry)
                else:
                    del self.entries[self._position(entry)]
                entry.shown = shown
                self.revision += 1
