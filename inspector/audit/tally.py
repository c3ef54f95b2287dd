"""Facts that span nodes, kept current node by node."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from inspector.model.kinds import AnyKind
from inspector.store.store import Store

V = TypeVar("V")
S = TypeVar("S")
# Large counts are rounded, so that a summary seldom changes and its readers are seldom audited again.
_EXACT_UP_TO, _STEPS = 50, (5000, 2000, 1000, 500, 200, 100, 50)


@dataclass(frozen=True, eq=False)
class Tally(Generic[V, S]):
    """A count to which each node adds values, by group. A group's readers hear only of a change to its summary."""

    kinds: tuple[AnyKind, ...]
    entries: Callable[[Store, str], Iterable[tuple[str, V]]]  # must not read the clock
    summary: Callable[[Counter[V]], S]


class RoughCount(int):
    """A count that is exact up to 50. A larger one is rounded down, and prints as "more than 100"."""

    def __new__(cls, count: int) -> "RoughCount":
        if count > _EXACT_UP_TO:
            count = 1 + next(step for step in _STEPS if step < count)
        return super().__new__(cls, count)

    def __str__(self) -> str:
        return f"{self:d}" if self <= _EXACT_UP_TO else f"more than {self - 1:,}"


class RunningTally:
    """The counts of one Tally for one store."""

    def __init__(self, store: Store, tally: Tally[Any, Any]) -> None:
        self._store, self._tally = store, tally
        self._dirty = store.subscribe(tally.kinds)
        self._entries: dict[str, tuple[tuple[str, Any], ...]] = {}
        self._groups: dict[str, Counter[Any]] = {}
        self._summaries: dict[str, Any] = {}  # as they were last read
        self.update()

    def read(self, group: str) -> Any:
        if group not in self._groups:
            return self._summary(group)
        if group not in self._summaries:
            self._summaries[group] = self._summary(group)
        return self._summaries[group]

    def update(self) -> set[str]:
        """Count the changed nodes again. Returns the groups whose summaries may have changed."""
        if not self._dirty:
            return set()
        nodes = set(self._entries) if self._dirty.everything else set()
        changed: set[str] = set()
        for node in nodes | self._store.take(self._dirty):
            old, new = self._entries.pop(node, ()), tuple(self._tally.entries(self._store, node))
            if new:
                self._entries[node] = new
            if new != old:
                self._add(old, -1)
                self._add(new, 1)
                changed.update(group for group, _ in old + new)
        for group in changed & self._summaries.keys():
            if group in self._groups and self._summaries[group] == self._summary(group):
                changed.remove(group)
            else:
                del self._summaries[group]
        return changed

    def _summary(self, group: str) -> Any:
        return self._tally.summary(self._groups.get(group) or Counter())

    def _add(self, entries: Iterable[tuple[str, Any]], step: int) -> None:
        for group, value in entries:
            counts = self._groups.setdefault(group, Counter())
            counts[value] += step
            if not counts[value]:
                del counts[value]
                if not counts:
                    del self._groups[group]
