"""The nodes as a whole: counts for the header, and totals by zone, pool or any label."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from inspector.model.kinds import NODES
from inspector.store.store import Store
from inspector.views.cells import NONE, UNKNOWN, Cell, Span, Tone, bar, natural, ratio
from inspector.views.nodes import CORDONED, NodeRow
from inspector.views.pages.layout import aligned
from inspector.views.rows.selection import Selection, group_of

_SUMMED = ("cpu", "memory", "pods")


class Tally:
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
                state = "ready" if node.ready else "unreachable" if node.unreachable else "not ready"
                self._states[name] = (state, "cordoned") if node.spec.unschedulable else (state,)
                self._counts.update(self._states[name])
        return self._counts


@dataclass
class Group:
    name: str
    rows: list[NodeRow] = field(default_factory=list)

    def total(self, resource: str) -> tuple[int, int] | None:
        """Requested and allocatable; None if that is unknown for any node."""
        used = available = 0
        for row in self.rows:
            if row.node is None:
                continue
            requested = row.requested(resource)
            if requested is None:
                return None
            used, available = used + requested, available + (row.available(resource) or 0)
        return used, available


def groups(rows: Iterable[NodeRow], by: str) -> list[Group]:
    found: dict[str, Group] = {}
    for row in rows:
        name = group_of(row.node, by)
        found.setdefault(name, Group(name)).rows.append(row)
    return sorted(found.values(), key=lambda group: (not group.name, natural(group.name)))


def group_lines(found: list[Group], by: str) -> list[Cell]:
    """A line of titles, one for each group, and the total."""
    everything = Group("Total", [row for group in found for row in group.rows])
    titles = (by.rpartition("/")[2].upper(), "NODES", "READY", "TROUBLED", "CORDONED", "CPU REQ", "MEM REQ", "PODS")
    return aligned(map(_group_cells, [*found, everything]), titles=titles, indent="")


def _group_cells(group: Group) -> list[Cell]:
    nodes = [row.node for row in group.rows if row.node]
    ready, cordoned = sum(node.ready for node in nodes), sum(node.spec.unschedulable for node in nodes)
    troubled = sum(row.trouble < CORDONED for row in group.rows)
    cpu, memory, pods = map(group.total, _SUMMED)
    return [
        group.name or Span("<none>", Tone.DIM),
        str(len(group.rows)),
        Span(str(ready), Tone.GOOD if ready == len(group.rows) else Tone.BAD),
        Span(f"! {troubled}", Tone.WARN) if troubled else NONE,
        str(cordoned) if cordoned else NONE,
        bar(*cpu) if cpu else UNKNOWN,
        bar(*memory) if memory else UNKNOWN,
        ratio(*pods) if pods and nodes else UNKNOWN,
    ]
