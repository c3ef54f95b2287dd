"""Which columns fit, and how wide each is."""

from functools import lru_cache
from typing import NamedTuple

GAP = 2
_NARROWEST = 16


class Need(NamedTuple):
    """What one column asks for."""

    width: int  # to show its text whole
    usual_limit: int  # it gets more only if room is left over
    priority: int


@lru_cache(maxsize=64)
def fit(columns: tuple[Need, ...], room: int, *, keep_all: bool) -> dict[int, int]:
    """Widths by the column's place. Columns drop by priority; room that is left goes to those that were cut."""
    needed = [column.width for column in columns]
    widths = {at: min(column.width, column.usual_limit) for at, column in enumerate(columns)}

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
