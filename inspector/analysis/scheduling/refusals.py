"""The pending pods that one node turns away."""

from collections.abc import Iterator
from dataclasses import dataclass

from inspector.analysis.scheduling.fit import PodFilters
from inspector.analysis.scheduling.folding import distinct_reasons, is_mutual, is_near
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.pending import PendingGroup
from inspector.analysis.scheduling.reasons import Reason
from inspector.analysis.scheduling.verdict import SchedulingVerdict
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.store.store import Store


@dataclass(frozen=True, slots=True)
class Refusal:
    """Pending pods of one owner that a node turns away, with the node's reasons."""

    owner: ObjectRef
    pods: list[Pod]
    reasons: list[Reason]


def refusals_by(store: Store, groups: list[PendingGroup], node: str) -> list[Refusal]:
    """The pending pods that may be meant for the node and that it refuses, the nearest misses first."""
    parts = list(_turned_away(groups, node))
    if not parts or node not in store.nodes:
        return []
    overlay, found = Overlay(store), []
    for owner, verdict, pods in parts:
        answer = PodFilters(overlay, verdict.pod).check(store.nodes[node])
        if answer.fits is False:
            reasons = [each for each in distinct_reasons(answer) if not is_mutual(each, answer)]
            found.append(Refusal(owner, pods, reasons))
    return sorted(found, key=lambda each: (len(each.reasons), -len(each.pods)))


def count_turned_away(groups: list[PendingGroup], node: str) -> int:
    """How many pods `refusals_by` gives. It runs no filter."""
    return sum(len(pods) for _, _, pods in _turned_away(groups, node))


def _turned_away(groups: list[PendingGroup], node: str) -> Iterator[tuple[ObjectRef, SchedulingVerdict, list[Pod]]]:
    for group in groups:
        for verdict, pods in group.parts:
            if verdict.reason is not None and verdict.reason.everywhere:
                continue  # it lies with the pod, and no node is asked
            if _is_refused_by(verdict, node):
                yield group.owner, verdict, pods


def _is_refused_by(verdict: SchedulingVerdict, node: str) -> bool:
    if verdict.sample is not None and verdict.fits is False:
        return node in verdict.sample.stands_for
    return any(each.fits is False and is_near(each.nearest) and node in each.names for each in verdict.groups)
