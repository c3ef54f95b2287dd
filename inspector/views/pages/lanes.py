"""One lane for each node, which shows when it was Ready and what happened to it."""

from collections.abc import Sequence
from itertools import groupby

from inspector.analysis.diff.difference import Effect, Subject
from inspector.analysis.nodes.liveness import liveness
from inspector.analysis.timeline.history import TimelineEntry
from inspector.model.units import clock_time
from inspector.views.base import ViewContext
from inspector.views.cells import Span, Tone

SPANS_SECONDS = (900, 3600, 4 * 3600, 24 * 3600)

_READY, _DOWN, _UNKNOWN = Span("─", Tone.GOOD), Span("█", Tone.BAD), Span("·", Tone.DIM)
_TROUBLE, _REBOOT, _CORDON = Span("!", Tone.WARN), Span("R", Tone.WARN), Span("c", Tone.ACCENT)
_MEANINGS = {
    _READY: "Ready",
    _DOWN: "not Ready or gone",
    _TROUBLE: "other trouble",
    _REBOOT: "reboot",
    _CORDON: "cordon",
    _UNKNOWN: "unknown",
}
_TICK_EVERY = 16


def legend() -> list[Span]:
    return [span for sign, meaning in _MEANINGS.items() for span in (sign, Span(f" {meaning}  ", Tone.DIM))]


def fitting_span(context: ViewContext, nodes: Sequence[str]) -> int:
    """The shortest span of time that shows the latest trouble of each of these nodes."""
    oldest = 0.0
    for node in nodes:
        ages = [context.now - each.at for each in context.timeline.entries(node) if each.what.effect is Effect.WORSE]
        if ages and min(ages) < SPANS_SECONDS[-1]:
            oldest = max(oldest, min(ages))
    return next(span for span in SPANS_SECONDS if oldest < span)


def time_axis(now: float, span: int, width: int) -> Span:
    ticks = range(0, max(0, width - _TICK_EVERY) + 1, _TICK_EVERY)
    text = "".join(f"┌{clock_time(now - span + span * at / width)}".ljust(_TICK_EVERY) for at in ticks)
    return Span(text.rstrip().ljust(width - 4) + "now┐", Tone.DIM)


def lane(context: ViewContext, node: str, span: int, width: int) -> list[Span]:
    """The node's last `span` seconds in `width` cells. An outage shorter than a cell still fills one."""

    def place(at: float) -> int:
        return max(0, min(width - 1, int((at - context.now + span) * width / span)))

    entries = sorted(context.timeline.entries(node), key=lambda each: each.at)
    changes = [(each.at, state) for each in entries if (state := _state_after(each))]
    first, since = next((each for each in entries if _state_after(each)), None), context.timeline.watching_since
    if first and first.what.before and since is not None and since < first.at:
        changes.insert(0, (since, _READY if first.what.before == "Ready=True" else _DOWN))
    cells = [_UNKNOWN] * width
    for (at, state), (until, _) in zip(changes, [*changes[1:], (context.now, _UNKNOWN)], strict=False):
        if until < context.now - span:
            continue
        for index in range(place(at), place(until) + 1):
            if cells[index] is not _DOWN:
                cells[index] = state
    if liveness(context.store, node, context.now).down:  # also without a date, as for a Node that was gone before
        cells[-1] = _DOWN
    for lost, back in _unwatched(context):
        if back >= context.now - span:
            cells[place(lost) : place(back) + 1] = [_UNKNOWN] * (place(back) + 1 - place(lost))
    for each in entries:
        mark = _mark(each)
        if mark and each.at >= context.now - span and cells[place(each.at)] not in (_DOWN, _REBOOT):
            cells[place(each.at)] = mark
    return [Span(cell.text * len(list(run)), cell.tone) for cell, run in groupby(cells)]


def _state_after(entry: TimelineEntry) -> Span | None:
    what = entry.what
    if what.subject is not Subject.NODE:
        return None
    if what.event == "gone":
        return _DOWN
    if what.event == "condition" and what.after.startswith("Ready="):
        return _READY if what.after == "Ready=True" else _DOWN
    return None


def _mark(entry: TimelineEntry) -> Span | None:
    if entry.what.event == "rebooted":
        return _REBOOT
    if entry.what.event == "cordoned":
        return _CORDON
    return _TROUBLE if entry.what.effect is Effect.WORSE else None


def _unwatched(context: ViewContext) -> list[tuple[float, float]]:
    """The times in which our watch was down."""
    gaps = context.timeline.gaps()
    ends = [*(each.at for each in gaps[1:]), context.now]
    return [(each.at, end) for each, end in zip(gaps, ends, strict=False) if each.what.effect is Effect.WORSE]
