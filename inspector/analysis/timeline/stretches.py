"""The timeline's changes as stretches of time in which a node or a volume had one state."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from inspector.analysis.diff.difference import Effect, Subject
from inspector.analysis.timeline.history import Timeline, TimelineEntry
from inspector.model.node import Node
from inspector.store.store import Store

ABSENT = ""  # the state of what is not there, or not yet


class Readiness(StrEnum):
    """What a node's Ready condition said."""

    READY = "Ready"
    NOT_READY = "NotReady"
    UNREACHABLE = "unreachable"
    GONE = "gone"


_BY_CONDITION = {
    "Ready=True": Readiness.READY,
    "Ready=False": Readiness.NOT_READY,
    "Ready=Unknown": Readiness.UNREACHABLE,
}


@dataclass(frozen=True, slots=True)
class Stretch:
    """A time in which something had one state."""

    state: str
    start: float
    end: float | None  # None while it lasts

    def overlaps(self, since: float, until: float) -> bool:
        return self.start <= until and (self.end is None or self.end >= since)


class _Step(NamedTuple):
    at: float
    before: str | None  # None if the change does not tell
    after: str | None


def node_stretches(store: Store, timeline: Timeline, name: str) -> list[Stretch]:
    """A node's readiness over time. Nothing is known of the time before the first stretch."""
    last_form = store.nodes.get(name) or timeline.gone_nodes.get(name)
    last = readiness_of(last_form) if last_form else None
    steps = []
    for entry in sorted(timeline.entries(name) or timeline.seen_on(name), key=lambda each: each.at):
        what = entry.what
        if what.subject is not Subject.NODE:
            continue
        if what.event == "gone":
            steps.append(_Step(entry.at, last, Readiness.GONE))
        elif what.event == "added":
            steps.append(_Step(entry.at, ABSENT, None))
        elif what.event == "condition" and what.after in _BY_CONDITION:
            steps.append(_Step(entry.at, _BY_CONDITION.get(what.before), _BY_CONDITION[what.after]))
    return _stretches(steps, last or Readiness.GONE, timeline.watching_since)


def volume_stretches(timeline: Timeline, entries: Sequence[TimelineEntry], current: str) -> list[Stretch]:
    """One volume's states on one node, from its entries there. `current` counts if there are none."""
    steps = [
        _Step(each.at, None if each.inferred else each.what.before, each.what.after)
        for each in sorted(entries, key=lambda each: each.at)
    ]
    return _stretches(steps, current, timeline.watching_since)


def unwatched(timeline: Timeline) -> list[Stretch]:
    """The times in which the data was stale. A stretch's state is the reason."""
    gaps = timeline.gaps()
    ends = [*(each.at for each in gaps[1:]), None]
    lost = ((each, end) for each, end in zip(gaps, ends, strict=False) if each.what.effect is Effect.WORSE)
    return [Stretch(each.what.message, each.at, end) for each, end in lost]


def outages(stretches: Sequence[Stretch]) -> list[Stretch]:
    """The times in which a node was not Ready, each with the state in which it began."""
    found: list[Stretch] = []
    for each in stretches:
        if each.state in (Readiness.NOT_READY, Readiness.UNREACHABLE):
            if found and found[-1].end == each.start:
                found[-1] = Stretch(found[-1].state, found[-1].start, each.end)
            else:
                found.append(each)
    return found


def readiness_of(node: Node) -> Readiness:
    if node.ready:
        return Readiness.READY
    return Readiness.UNREACHABLE if node.unreachable else Readiness.NOT_READY


def _stretches(steps: list[_Step], current: str, watched_since: float | None) -> list[Stretch]:
    first = steps[0].before if steps else current
    if watched_since is not None and first is not None and (not steps or watched_since < steps[0].at):
        steps = [_Step(watched_since, None, first), *steps]
    found = []
    for step, following in zip(steps, [*steps[1:], None], strict=False):
        state = step.after
        if state is None:
            state = following.before if following and following.before is not None else current
        found.append(Stretch(state, step.at, following.at if following else None))
    return found
