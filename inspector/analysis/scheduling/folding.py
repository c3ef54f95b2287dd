"""Folds the nodes that refuse a pod for the same reasons, and puts the nearest misses first."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from inspector.analysis.scheduling.fit import NodeFit
from inspector.analysis.scheduling.overlay import CORDON_TAINT
from inspector.analysis.scheduling.reasons import (
    AvoidedBy,
    Avoids,
    Cordoned,
    Gated,
    Insufficient,
    LabelMismatch,
    OtherNodeNamed,
    Reason,
    Untolerated,
    VolumeElsewhere,
    VolumeInOtherZone,
)
from inspector.analysis.scheduling.wording import describe_alike
from inspector.model.node import TAINT_PREFIX, Taint

_CORDON_AGAIN = Untolerated(CORDON_TAINT)
_TAINT_WEIGHT = 4


@dataclass(frozen=True, slots=True)
class FoldedNodes:
    """Nodes whose answers differ only in their figures. Only the nearest one's is kept, as there may be thousands."""

    nearest: NodeFit
    names: list[str]  # the nearest miss first
    clauses: list[tuple[Reason, str]]  # each of the nearest node's reasons, with words that hold for all the nodes

    @property
    def fits(self) -> bool | None:
        return self.nearest.fits


def fold(nodes: Iterable[NodeFit]) -> list[FoldedNodes]:
    """First the nodes that fit, then those that may, then the others from the nearest miss on."""
    groups: dict[Hashable, list[NodeFit]] = {}
    for each in nodes:
        topics = tuple([reason.topic for reason in distinct_reasons(each)])
        groups.setdefault((topics, each.unknowns if each.fits is None else ()), []).append(each)
    found = map(_group, groups.values())
    return sorted(found, key=lambda group: (_distance(group.nearest), _shortfall(group.nearest), -len(group.names)))


def _group(nodes: list[NodeFit]) -> FoldedNodes:
    if any(isinstance(each, Insufficient) for each in nodes[0].reasons):
        nodes.sort(key=_shortfall)
    by_topic = zip(*map(distinct_reasons, nodes), strict=True)
    clauses = [(each[0], describe_alike(each)) for each in by_topic if not is_mutual(each[0], nodes[0])]
    return FoldedNodes(nodes[0], [each.node for each in nodes], clauses)


def is_mutual(reason: Reason, node: NodeFit) -> bool:
    """Replicas that avoid each other fail in both directions, which needs saying only once."""
    return isinstance(reason, AvoidedBy) and Avoids(reason.holder, reason.key, reason.domain) in node.reasons


def distinct_reasons(node: NodeFit) -> tuple[Reason, ...]:
    """The node's reasons, without taints that only repeat a cordon or differ from another in their effect."""
    if len(node.reasons) < 2 or not any(isinstance(each, Untolerated) for each in node.reasons):
        return node.reasons
    found: dict[Hashable, Reason] = {}
    for each in node.reasons:
        if each == _CORDON_AGAIN and Cordoned() in found:
            continue
        if isinstance(each, Untolerated) and is_condition_taint(each.taint):
            found.setdefault(each.taint.key, each)
        else:
            found[each] = each
    return tuple(found.values())


def is_condition_taint(taint: Taint) -> bool:
    """Whether Kubernetes sets it for a node's state, so that the node is to be mended and the taint not tolerated."""
    return taint.key.startswith((TAINT_PREFIX, "node.cloudprovider.kubernetes.io/"))


def is_near(node: NodeFit) -> bool:
    """Whether the pod may be meant for the node: it has the labels, volumes and sorts of resource needed."""
    return all(_weight(each) <= _TAINT_WEIGHT for each in node.reasons)


def main_reason(node: NodeFit) -> Reason | None:
    """The one that is hardest to overcome. Of several resources, the one that is shortest."""

    def rank(reason: Reason) -> tuple[bool, bool, int, float]:
        return isinstance(reason, Gated), reason.everywhere, _weight(reason), _share_lacking(reason)

    return max(node.reasons, key=rank, default=None)


def _distance(node: NodeFit) -> tuple[bool, bool, list[int]]:
    weights = sorted((_weight(each) for each in distinct_reasons(node)), reverse=True)
    return node.fits is False, node.fits is None, weights


def _weight(reason: Reason) -> int:
    """How far a reason puts a node from the pod. One that the pod is meant for is nearer than one that it is not."""
    if reason.everywhere:
        return 0
    if isinstance(reason, OtherNodeNamed | VolumeElsewhere | VolumeInOtherZone):
        return 9
    if isinstance(reason, LabelMismatch):
        return 9 if reason.requirement.key == "metadata.name" else 6
    if isinstance(reason, Insufficient) and not reason.allocatable:
        return 7
    if isinstance(reason, Untolerated) and not is_condition_taint(reason.taint):
        return 5 if reason.taint.key.startswith("node-role.kubernetes.io/") else _TAINT_WEIGHT
    if isinstance(reason, Untolerated | Cordoned):
        return 2
    return 1 if reason.eased_by_leaving else 3


def _share_lacking(reason: Reason) -> float:
    return 1 - reason.free / reason.needed if isinstance(reason, Insufficient) else 0.0


def _shortfall(node: NodeFit) -> float:
    return sum(map(_share_lacking, node.reasons))
