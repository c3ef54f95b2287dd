"""Why a pod has no node: one cause, with the nearest miss and the fixes. All answers about a Pending pod read this."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

from inspector.analysis.nodes.status import takes_pods
from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.pods.owners import rollout_between
from inspector.analysis.pods.status import scheduler_refusal
from inspector.analysis.scheduling import reasons as r
from inspector.analysis.scheduling.binding import pod_claims, volume_affinities
from inspector.analysis.scheduling.candidates import Sample
from inspector.analysis.scheduling.fit import Fit, NodeFit, fit_pod, has_other_scheduler
from inspector.analysis.scheduling.fixes import AbsentLabel, Fix, absent_label, find_fixes
from inspector.analysis.scheduling.folding import FoldedNodes, fold, is_condition_taint, main_reason
from inspector.analysis.scheduling.node_affinity import admits
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.placer import nodes_worth_trying
from inspector.analysis.scheduling.preemption import Preemption, preemption
from inspector.analysis.scheduling.reasons import Reason
from inspector.model.kinds import NODES
from inspector.model.meta import NodeSelector
from inspector.model.pod import Pod
from inspector.store.store import Store

# Where the pod's selectors admit no node, this many others are enough to show why.
_OTHERS_SHOWN = 12
# Less than this share of the CPU or memory is crumbs, however many nodes add up to it.
_CRUMBS = 0.05


class PendingCause(StrEnum):
    """The main reason why a pod has no node. The values are public."""

    FITS = "fits"
    UNKNOWN = "unknown"
    OTHER_SCHEDULER = "other-scheduler"
    GATED = "gated"
    NO_NODES = "no-nodes"
    CLAIM_UNBOUND = "claim-unbound"
    PROVISIONING = "provisioning"  # the scheduler has chosen a node, and waits for the volume
    CLAIM_IN_USE = "claim-in-use"
    VOLUME_TOPOLOGY = "volume-topology"  # no usable node is where its volumes are
    SELECTOR = "selector"
    TAINT = "taint"
    NODES_UNAVAILABLE = "nodes-unavailable"
    TOO_BIG = "too-big"
    FRAGMENTED = "fragmented"
    FULL = "full"
    HOST_PORT = "host-port"
    VOLUMES = "volumes"
    SPREAD = "spread"
    AFFINITY = "affinity"
    ANTI_AFFINITY = "anti-affinity"
    DEVICES = "devices"


# A sample holds the roomiest and the largest nodes of each zone, and some that are tainted.
_SHOWN_BY_A_SAMPLE = (
    PendingCause.FULL,
    PendingCause.FRAGMENTED,
    PendingCause.TOO_BIG,
    PendingCause.TAINT,
    PendingCause.NODES_UNAVAILABLE,
    PendingCause.SPREAD,
)
_CAUSES: dict[type[Reason], PendingCause] = {
    r.Gated: PendingCause.GATED,
    r.Cordoned: PendingCause.NODES_UNAVAILABLE,
    r.OtherNodeNamed: PendingCause.SELECTOR,
    r.Untolerated: PendingCause.TAINT,
    r.LabelMismatch: PendingCause.SELECTOR,
    r.EmptyAffinity: PendingCause.SELECTOR,
    r.PortTaken: PendingCause.HOST_PORT,
    r.ClaimInUse: PendingCause.CLAIM_IN_USE,
    r.ClaimUnusable: PendingCause.CLAIM_UNBOUND,
    r.NoFreeVolume: PendingCause.CLAIM_UNBOUND,
    r.SpreadLabelMissing: PendingCause.SPREAD,
    r.Skewed: PendingCause.SPREAD,
    r.NoCompanion: PendingCause.AFFINITY,
    r.Avoids: PendingCause.ANTI_AFFINITY,
    r.AvoidedBy: PendingCause.ANTI_AFFINITY,
    r.DeviceClaimMissing: PendingCause.DEVICES,
    r.DevicesElsewhere: PendingCause.DEVICES,
}


@dataclass(frozen=True, slots=True)
class Shortage:
    """One resource on the nodes that would take the pod if they had room."""

    resource: str
    needed: int
    nodes: int
    best_node: str
    most_free: int
    all_free: int
    largest: int  # the most that one of them can allocate


@dataclass(frozen=True, slots=True)
class SchedulingVerdict:
    """Why no node takes a pod, or that one does."""

    pod: Pod
    cause: PendingCause
    groups: list[FoldedNodes]  # of the nodes that the pod's volumes or selectors point to; the nearest first
    reason: Reason | None = None  # the main one, on the nearest node
    shortage: Shortage | None = None
    absent: AbsentLabel | None = None
    rollout: str = ""  # the Deployment whose old pod is what keeps the new one out
    unusable: tuple[str, ...] = ()  # the nodes where its volumes are, all of them cordoned or not Ready
    provisioning: str = ""  # the claim that is being provisioned
    fixes: list[Fix] = field(default_factory=list)
    preemption: Preemption | None = None
    narrowed: bool = False  # it is about some of the nodes, and says nothing of the others
    lacks_advice: bool = False  # the fixes and preemption were left out, and `with_advice` adds them
    sample: Sample | None = None  # only these nodes were tried, and no fix was looked for

    @property
    def waits_for_room(self) -> bool:
        """Whether a node would take it if other pods left, or if that node were back."""
        if self.cause is PendingCause.TOO_BIG:
            return False
        return any(all(map(_is_passing, group.nearest.reasons)) for group in self.groups)

    @property
    def fits(self) -> bool | None:
        if self.cause in (PendingCause.UNKNOWN, PendingCause.OTHER_SCHEDULER):
            return None
        return self.cause in (PendingCause.FITS, PendingCause.PROVISIONING)


def scheduling_verdict(overlay: Overlay, pod: Pod, fit: Fit | None = None, *, advise: bool = True) -> SchedulingVerdict:
    """The verdict on a pod that is on no node. Given a `fit`, it is about those nodes, and no filter is run again."""
    names = nodes_worth_trying(overlay, pod)
    narrowed = fit is not None and len(fit.nodes) < len(overlay.nodes)
    if fit is None:
        fit = _fit_on(overlay, pod, names)
        answers = fit.nodes
    else:
        wanted = set(names)
        answers = [each for each in fit.nodes if each.node in wanted] or fit.nodes[:_OTHERS_SHOWN]
    verdict = _without_advice(overlay, fit, answers, narrowed=narrowed)
    if not verdict.lacks_advice or not advise:
        return verdict
    fixes = find_fixes(overlay, pod, verdict.groups, verdict.absent)
    return replace(verdict, fixes=fixes, preemption=preemption(overlay, fit), lacks_advice=False)


def sampled_verdict(overlay: Overlay, pod: Pod, sample: Sample) -> SchedulingVerdict:
    """A verdict from a few nodes and without fixes, for when too many different pods wait to try each on every node.

    A sample cannot show that no node takes the pod. So a cause that depends on the node is given only if the scheduler
    has found no node either, and the sample was chosen for that sort of cause.
    """
    fit = _fit_on(overlay, pod, sample.names)
    verdict = replace(_without_advice(overlay, fit, fit.nodes, narrowed=False), sample=sample, lacks_advice=False)
    on_any_node = verdict.reason is not None and verdict.reason.everywhere
    if verdict.fits is not False or on_any_node or verdict.absent or verdict.cause is PendingCause.VOLUME_TOPOLOGY:
        return verdict
    if not sample.stands_for or (verdict.cause in _SHOWN_BY_A_SAMPLE and scheduler_refusal(pod) is not None):
        return replace(verdict, narrowed=True)
    return SchedulingVerdict(pod, PendingCause.UNKNOWN, verdict.groups, narrowed=True, sample=sample)


def with_advice(store: Store, verdict: SchedulingVerdict) -> SchedulingVerdict:
    """The verdict with its fixes and preemption. It stays without them if the cause has changed since."""
    if not verdict.lacks_advice:
        return verdict
    whole = scheduling_verdict(Overlay(store), verdict.pod)
    return whole if whole.cause is verdict.cause else verdict


def _fit_on(overlay: Overlay, pod: Pod, names: list[str]) -> Fit:
    """The answers of these nodes, which stand for all."""
    names = names or overlay.once(_fit_on, lambda: sorted(overlay.nodes)[:_OTHERS_SHOWN])
    return Fit(pod, fit_pod(overlay, pod, names).nodes, overlay.store.coverage(NODES).whole)


def _without_advice(overlay: Overlay, fit: Fit, answers: list[NodeFit], *, narrowed: bool) -> SchedulingVerdict:
    pod, groups = fit.pod, fold(answers)
    if has_other_scheduler(pod):
        return SchedulingVerdict(pod, PendingCause.OTHER_SCHEDULER, groups)
    if fit.fits:
        pinned = [each.key for each in pod_claims(overlay, pod).waiting if each.metadata.annotations.selected_node]
        if pinned:
            return SchedulingVerdict(pod, PendingCause.PROVISIONING, groups, provisioning=pinned[0])
        return SchedulingVerdict(pod, PendingCause.FITS, groups)
    if pod.spec.scheduling_gates and not fit.all_nodes_known:  # which takes no knowledge of the nodes
        return SchedulingVerdict(
            pod, PendingCause.GATED, groups, r.Gated(tuple(each.name for each in pod.spec.scheduling_gates))
        )
    if not groups:
        return SchedulingVerdict(pod, PendingCause.UNKNOWN if fit.fits is None else PendingCause.NO_NODES, groups)
    unusable = None
    if overlay.store.coverage(NODES).whole and not narrowed and (ties := volume_affinities(overlay, pod)):
        unusable = overlay.once((_unusable_nodes, ties), lambda: _unusable_nodes(overlay, pod, ties))
    if fit.fits is None and unusable is None:
        return SchedulingVerdict(pod, PendingCause.UNKNOWN, groups)
    return replace(_refusal(overlay, pod, answers, groups, unusable), narrowed=narrowed, lacks_advice=True)


def _unusable_nodes(overlay: Overlay, pod: Pod, ties: tuple[NodeSelector, ...]) -> tuple[str, ...] | None:
    """The nodes that the pod's volumes are tied to, if none of them takes pods. None if one does."""
    nodes = (overlay.nodes[name] for name in nodes_worth_trying(overlay, pod))
    admitted = [node for node in nodes if all(admits(tie, node) for tie in ties)]
    return None if any(map(takes_pods, admitted)) else tuple(sorted(node.name for node in admitted))


def _refusal(
    overlay: Overlay, pod: Pod, answers: list[NodeFit], groups: list[FoldedNodes], unusable: tuple[str, ...] | None
) -> SchedulingVerdict:
    nearest = groups[0].nearest
    reason = main_reason(nearest)
    verdict = SchedulingVerdict(pod, PendingCause.VOLUMES, groups, reason)
    if unusable is not None and not (reason and reason.everywhere):
        return replace(verdict, cause=PendingCause.VOLUME_TOPOLOGY, unusable=unusable)
    assert reason is not None
    if isinstance(reason, r.Insufficient):
        return _lack_of_room(overlay, verdict, {each.node: each for each in answers}, reason.resource)
    cause = _CAUSES.get(type(reason), PendingCause.VOLUMES)
    if isinstance(reason, r.Untolerated) and is_condition_taint(reason.taint):
        cause = PendingCause.NODES_UNAVAILABLE
    elif isinstance(reason, r.ClaimPinned) and reason.gone:
        cause = PendingCause.CLAIM_UNBOUND
    holder = overlay.pod(reason.blamed.key) if reason.blamed and reason.blamed.kind == "pod" else None
    rollout = rollout_between(holder, pod) if holder and not holder.deleting else ""
    absent = absent_label(overlay, nearest) if cause is PendingCause.SELECTOR else None
    return replace(verdict, cause=cause, rollout=rollout, absent=absent)


def _lack_of_room(
    overlay: Overlay, verdict: SchedulingVerdict, answers: dict[str, NodeFit], resource: str
) -> SchedulingVerdict:
    usable = [
        group
        for group in verdict.groups
        if all(isinstance(each, r.Insufficient) and each.allocatable for each in group.nearest.reasons)
    ] or verdict.groups[:1]
    short = [
        (name, each)
        for group in usable
        for name in group.names
        for each in answers[name].reasons
        if isinstance(each, r.Insufficient) and each.resource == resource
    ]
    best_node, best = max(short, key=lambda pair: pair[1].free)
    all_free, largest = sum(each.free for _, each in short), max(each.allocatable for _, each in short)
    shortage = Shortage(resource, best.needed, len(short), best_node, best.free, all_free, largest)
    crumbs = resource in ("cpu", "memory") and all_free < _CRUMBS * sum(each.allocatable for _, each in short)
    near = (name for group in verdict.groups if all(map(_is_passing, group.nearest.reasons)) for name in group.names)
    if not any(_could_ever_take(overlay, verdict.pod, answers[name]) for name in near):
        cause = PendingCause.TOO_BIG
    elif all_free >= best.needed and not crumbs:
        cause = PendingCause.FRAGMENTED
    else:
        cause = PendingCause.FULL
    return replace(verdict, cause=cause, shortage=shortage)


def _could_ever_take(overlay: Overlay, pod: Pod, answer: NodeFit) -> bool:
    """Whether the node has room once all pods have left but those that belong to it."""
    staying = [overlay.requests(each) | {"pods": 1} for each in overlay.pods_on(answer.node) if belongs_to_node(each)]
    return all(
        each.needed <= each.allocatable - sum(amounts.get(each.resource, 0) for amounts in staying)
        for each in answer.reasons
        if isinstance(each, r.Insufficient)
    )


def _is_passing(reason: Reason) -> bool:
    if isinstance(reason, r.Untolerated):
        return is_condition_taint(reason.taint)
    return reason.eased_by_leaving or isinstance(reason, r.Cordoned)
