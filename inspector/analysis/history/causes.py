"""What a node's history says of a fault: what came just before it, and what keeps coming back."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from inspector.analysis.history.happenings import Happening, Sort

# A starved kubelet may struggle on for minutes, and the controller then waits for most of another.
LEAD_SECONDS = 900
# Entries that lie further apart than this belong to different episodes. Pressure outlasts its cause by five minutes.
_EPISODE_SECONDS = 600
# What can take a node down, the most telling first.
_LEADS = (
    Sort.SHUTDOWN,
    Sort.OUT_OF_MEMORY,
    Sort.KERNEL_FAULT,
    Sort.STARVED,
    Sort.EVICTED,
    Sort.PRESSURE,
    Sort.RUNTIME_FAULT,
    Sort.DISK_FILLING,
    Sort.REBOOT,
    Sort.RUNTIME_START,
    Sort.KUBELET_START,
)
STARTS = (Sort.REBOOT, Sort.RUNTIME_START, Sort.KUBELET_START)
# The kubelet's clock dates its events, and the controller's the failure.
_CLOCK_SLACK_SECONDS = 10


def lead_up(history: Iterable[Happening], failed_at: float) -> Happening | None:
    """The most telling thing that happened shortly before a failure, or was going on at the time."""
    before = [each for each in history if each.first_at <= failed_at + _CLOCK_SLACK_SECONDS]
    # A start or a shutdown that the node came back from did not take it down this time.
    back_at = max((each.at for each in before if each.sort is Sort.READY and each.at < failed_at), default=0.0)
    leads = [
        each
        for each in before
        if each.sort in _LEADS
        and each.at >= failed_at - LEAD_SECONDS
        and not (each.sort in (*STARTS, Sort.SHUTDOWN) and each.at <= back_at)
    ]
    lead = min(leads, key=lambda each: (_LEADS.index(each.sort), -each.at), default=None)
    if lead is None or lead.sort is not Sort.KUBELET_START:
        return lead
    starts = [each for each in leads if each.sort is lead.sort]  # each kubelet makes an event of its own
    return replace(lead, first_at=min(each.first_at for each in starts), count=sum(each.count for each in starts))


def episodes(happenings: Sequence[Happening]) -> int:
    """Into how many separate bouts these entries fall. They must be in order of time."""
    if not happenings:
        return 0
    gaps = (later.at - earlier.at for earlier, later in pairwise(happenings))
    return 1 + sum(gap > _EPISODE_SECONDS for gap in gaps)


def times_within(happenings: Sequence[Happening], seconds: float) -> int:
    """How often something of one sort happened, from its entries of the last that many seconds."""
    if happenings and happenings[0].sort is Sort.REBOOT:
        return len({each.message for each in happenings})  # the kubelet repeats itself until its report gets through
    by_reason: dict[str, int] = {}
    for each in happenings:
        by_reason[each.reason] = by_reason.get(each.reason, 0) + each.count_within(seconds)
    return max(by_reason.values(), default=0)  # two reasons may tell of the same thing


def boots_alternate(reboots: Sequence[Happening]) -> bool:
    """Whether two boot IDs were reported in turn. One machine never returns to an earlier one, so there are two."""
    in_order = sorted(reboots, key=lambda each: each.first_at)
    return any(
        one.message != other.message and other.count > 1 and one.at - other.first_at > _CLOCK_SLACK_SECONDS
        for one, other in pairwise(in_order)
    )
