"""Which columns fit, and how wide each is."""

from collections.abc import Sequence
from typing import Any

from inspector.views.base import Column

GAP = 2
_NARROWEST = 16


def fit(columns: Sequence[Column[Any]], needed: Sequence[int], room: int, *, keep_all: bool) -> dict[int, int]:
    """Widths by the column's place. Columns drop by priority; room that is left goes to those that were cut."""
    widths = {at: min(need, column.width) for at, (column, need) in enumerate(zip(columns, needed, strict=True))}

    def excess() -> int:
        return sum(widths.values()) + GAP * (len(widths) - 1) - room

    def slack(floor: int) -> int:
        return sum(max(0, width - floor) for width in widths.values())

    if keep_all:
        return dict(enumerate(needed))
    dropped = []
    # Long names are cut further for the columns that matter more.
    for tier, floor in ((5, 30), (3, 22), (1, _NARROWEST)):
        for at in sorted(widths, key=lambda at: (-columns[at].priority, -at)):
            if excess() > slack(floor) and columns[at].priority >= tier:
                dropped.append((at, widths.pop(at)))
        if excess() <= slack(floor) or floor == _NARROWEST:
            _shrink(widths, excess(), floor)
    for at, width in reversed(dropped):
        if width + GAP <= -excess():
            widths[at] = width
    for at in sorted(widths, key=lambda at: columns[at].priority):
        widths[at] += max(0, min(needed[at] - widths[at], -excess()))
    return dict(sorted(widths.items()))


def _shrink(widths: dict[int, int], excess: int, floor: int) -> None:
    for _ in range(max(0, excess)):
        widest = max(widths, key=widths.__getitem__, default=None)
        if widest is None or widths[widest] <= floor:
            return
        widths[widest] -= 1
