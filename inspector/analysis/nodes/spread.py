"""Tells one bad node from a bad rollout, by how an agent's pods do on all nodes."""

from collections import Counter
from enum import Enum, auto
from typing import NamedTuple

Revision = tuple[int, str]  # as `agents.revision_of` gives it


class AgentPod(NamedTuple):
    """One pod of an agent."""

    revision: Revision
    failing: bool


class AgentSpread(Enum):
    """Where an agent fails."""

    UNKNOWN = auto()  # no other pod of it is known
    ONE_NODE = auto()
    SOME_NODES = auto()  # no more than half
    MOST_NODES = auto()
    EVERYWHERE = auto()
    NEW_REVISION = auto()  # every pod of the newest revision fails, and no other
    OLD_REVISION = auto()  # only pods that a rollout has yet to replace


def spread_of(counts: Counter[AgentPod]) -> AgentSpread:
    """The verdict on an agent's pods. A rollout that fails stops at its first node, so one pod can show it."""
    bad = {each.revision for each in counts if each.failing}
    good = {each.revision for each in counts if not each.failing}
    failing = sum(count for each, count in counts.items() if each.failing)
    if not good:
        return AgentSpread.EVERYWHERE if failing > 1 else AgentSpread.UNKNOWN
    if bad and bad.isdisjoint(good) and all(digest for _, digest in bad | good):
        if max(bad)[0] < max(good)[0]:
            return AgentSpread.OLD_REVISION
        if len(bad) == 1:
            return AgentSpread.NEW_REVISION
    if failing <= 1:
        return AgentSpread.ONE_NODE
    return AgentSpread.MOST_NODES if failing * 2 > counts.total() else AgentSpread.SOME_NODES
