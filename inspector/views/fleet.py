"""The nodes as a whole: counts for the header, and totals by any column or label."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from inspector.model.kinds import NODES
from inspector.store.store import Store
from inspector.views.base import View
from inspector.views.cells import NONE, UNKNOWN, UNNAMED, Cell, Span, Tone, bar, natural, ratio
from inspector.views.node_row import CORDONED, NodeRow
from inspector.views.pages.layout import aligned
from inspector.views.rows.fields import Field, Reading
from inspector.views.rows.filter import group_name
from inspector.views.rows.selection import Selection

_SUMMED = ("cpu", "memory", "pods")


class NodeCounts:
    """How many nodes are ready, not ready, unreachable and cordoned."""

    def __init__(self, store: Store, selection: Selection) -> None:
        self._store, self._selection = store, selection
        self._dirty = store.subscribe([NODES])
        self._states: dict[str, tuple[str, ...]] = {}
        self._counts: Counter[str] = Counter()

    def counts(self) -> Counter[str]:
        if self._dirty.everything:
            self._dirty.nodes.update(self._states)
        for name in self._store.take(self._dirty):
            self._counts.subtract(self._states.pop(name, ()))
            node = self._store.nodes.get(name)
            if node is not None and self._selection.has_node(self._store, name):
                state = "ready" if node.ready else "not ready"
                if node.unreachable:
                    state = "unreachable"
                self._states[name] = (state, "cordoned") if node.spec.unschedulable else (state,)
                self._counts.update(self._states[name])
        return self._counts


@dataclass
class Group:
    """The rows that share a field's value."""

    name: str
    rows: list[Any] = field(default_factory=list)


def groups(readings: Iterable[Reading], by: Field) -> list[Group]:
    found: dict[str, Group] = {}
    for reading in readings:
        # A node is in one group, so that the totals add up. Another row is counted for each item of a list.
        for name in [group_name(by, reading)] if reading.view.name == "nodes" else by.texts(reading) or [""]:
            found.setdefault(name, Group(name)).rows.append(reading.row)
    return sorted(found.values(), key=lambda group: (not group.name, natural(group.name)))


def count_lines(found: list[Group], by: str, view: View[Any]) -> list[Cell]:
    """For a table other than the nodes': a line of titles, and one for each group."""
    rows: list[list[Cell]] = []
    for group in found:
        troubled = sum(map(view.faulty, group.rows))
        name = group.name or UNNAMED
        rows.append([name, f"{len(group.rows):,}", Span(f"! {troubled:,}", Tone.WARN) if troubled else NONE])
    return aligned(rows, titles=(by.rpartition("/")[2].upper(), view.name.upper(), "TROUBLED"), indent="")


def group_lines(found: list[Group], by: str) -> list[Cell]:
    """A line of titles, one for each group, and the total."""
    counts = [_count(group.rows) for group in found]
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    titles = (by.rpartition("/")[2].upper(), "NODES", "READY", "TROUBLED", "CORDONED", "CPU REQ", "MEM REQ", "PODS")
    names = [*(group.name for group in found), "Total"]
    return aligned(map(_group_cells, names, [*counts, total]), titles=titles, indent="")


def _count(rows: list[NodeRow]) -> Counter[str]:
    existing = [row for row in rows if row.node]
    nodes = [row.node for row in rows if row.node]
    counts = Counter(
        rows=len(rows),
        existing=len(nodes),
        ready=sum(node.ready for node in nodes),
        cordoned=sum(node.spec.unschedulable for node in nodes),
        troubled=sum(row.trouble < CORDONED for row in rows),
        incomplete=sum(not row.complete for row in existing),
    )
    for resource in _SUMMED:
        counts[resource] = sum(row.at_least(resource) or 0 for row in existing)
        counts[f"allocatable {resource}"] = sum(row.available(resource) or 0 for row in existing)
    return counts


def _group_cells(name: str, counts: Counter[str]) -> list[Cell]:
    at_least = bool(counts["incomplete"])
    known = not at_least or counts["pods"] > 0
    cpu, memory, pods = ((counts[resource], counts[f"allocatable {resource}"]) for resource in _SUMMED)
    return [
        name or UNNAMED,
        str(counts["rows"]),
        Span(str(counts["ready"]), Tone.GOOD if counts["ready"] == counts["rows"] else Tone.BAD),
        Span(f"! {counts['troubled']}", Tone.WARN) if counts["troubled"] else NONE,
        str(counts["cordoned"]) if counts["cordoned"] else NONE,
        bar(*cpu, at_least=at_least) if known else UNKNOWN,
        bar(*memory, at_least=at_least) if known else UNKNOWN,
        ratio(*pods, at_least=at_least) if known and counts["existing"] else UNKNOWN,
    ]
