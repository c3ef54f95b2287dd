"""Whether the scheduler could make room for a pod by deleting pods of lower priority, and which it would take."""

from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.pods.budgets import matching_budgets
from inspector.analysis.scheduling.fit import Fit, NodeFit, PodFilters
from inspector.analysis.scheduling.labels import SelectorIndex, requirements_of
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.reasons import Insufficient
from inspector.model.kinds import BUDGETS, PODS
from inspector.model.pod import Pod
from inspector.model.units import epoch
from inspector.model.workload import PodDisruptionBudget
from inspector.store.store import Store, per_node

# The scheduler, too, chooses among a sample of the nodes where preemption works.
_SAMPLE = 20


class PreemptionOutcome(StrEnum):
    """What preemption can do for a pod that fits nowhere."""

    NOT_HELPFUL = "not-helpful"  # no node would take it even if it were empty
    NO_VICTIMS = "no-victims"  # the pods of lower priority do not free enough
    FORBIDDEN = "forbidden"  # it would work, but the pod has preemptionPolicy: Never
    POSSIBLE = "possible"
    UNDER_WAY = "under-way"  # the pod has a nominated node, where victims are terminating
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Preemption:
    """The outcome, with the node and the pods to be deleted there where there are any."""

    outcome: PreemptionOutcome
    node: str = ""
    victims: tuple[Pod, ...] = ()  # the most important first
    protected: int = 0  # how many of them would go against a disruption budget


def preemption(overlay: Overlay, fit: Fit) -> Preemption:
    """What preemption can do for a pod that no node takes as things stand."""
    pod = fit.pod
    nominated = pod.status.nominated_node_name
    helpful = [each for each in fit.nodes if all(reason.eased_by_leaving for reason in each.reasons)]
    if not helpful:
        return Preemption(PreemptionOutcome.NOT_HELPFUL)
    if any(each.node == nominated for each in helpful):
        leaving = tuple(each for each in _less_important(overlay, pod, nominated) if each.deleting)
        if leaving:
            return Preemption(PreemptionOutcome.UNDER_WAY, nominated, leaving)
    if any(each.unknowns for each in helpful):
        return Preemption(PreemptionOutcome.UNKNOWN)
    filters = PodFilters(overlay, pod)
    options = []
    for each in helpful:
        if option := _victims_on(overlay, filters, pod, each):
            options.append(option)
            if len(options) == _SAMPLE:
                break
    if not options:
        return Preemption(PreemptionOutcome.NO_VICTIMS)
    if pod.spec.preemption_policy == "Never":
        return Preemption(PreemptionOutcome.FORBIDDEN)
    return min(options, key=_harm)


@per_node(PODS)
def _lowest_priority(store: Store, node: str) -> float:
    return min((pod.spec.priority for pod in store.on_node(PODS, node)), default=float("inf"))


def _less_important(overlay: Overlay, pod: Pod, node: str) -> list[Pod]:
    return [each for each in overlay.pods_on(node) if each.spec.priority < pod.spec.priority]


def _victims_on(overlay: Overlay, filters: PodFilters, pod: Pod, refusal: NodeFit) -> Preemption | None:
    """Removes every pod of lower priority, then puts back each that can stay, those under a budget first."""
    node = overlay.nodes[refusal.node]
    if not overlay.is_changed(node.name) and _lowest_priority(overlay.store, node.name) >= pod.spec.priority:
        return None
    lower = _less_important(overlay, pod, refusal.node)
    if not lower or not _could_free_enough(overlay, lower, refusal):
        return None
    lower.sort(key=_importance)
    protected = _against_budgets(overlay, lower)
    victims = []
    with overlay.trial():
        for each in lower:
            overlay.remove_pod(each)
        if not filters.check(node).fits:
            return None
        for each in sorted(lower, key=lambda each: each.key not in protected):
            overlay.put_pod(each, refusal.node)
            if not filters.check(node).fits:
                overlay.remove_pod(each)
                victims.append(each)
    if not victims:
        return None
    victims.sort(key=_importance)
    broken = sum(each.key in protected for each in victims)
    return Preemption(PreemptionOutcome.POSSIBLE, refusal.node, tuple(victims), broken)


def _could_free_enough(overlay: Overlay, pods: list[Pod], refusal: NodeFit) -> bool:
    """A sum that spares most hopeless nodes the trial."""
    for reason in refusal.reasons:
        if isinstance(reason, Insufficient) and reason.resource != "pods":
            freed = sum(overlay.requests(each).get(reason.resource, 0) for each in pods)
            if reason.free + freed < reason.needed:
                return False
    return True


def _against_budgets(overlay: Overlay, pods: list[Pod]) -> set[str]:
    """The pods whose deletion, in this order, would take more than a budget allows."""
    index = overlay.once(_budgets_by_label, lambda: _budgets_by_label(overlay.store))
    left: dict[str, int] = {}
    found = set()
    for pod in pods:
        for budget in matching_budgets(index.candidates(pod.metadata.labels, pod.metadata.namespace), pod):
            left[budget.key] = left.get(budget.key, budget.status.disruptions_allowed) - 1
            if left[budget.key] < 0:
                found.add(pod.key)
    return found


def _budgets_by_label(store: Store) -> SelectorIndex[PodDisruptionBudget]:
    """To the scheduler, a budget with an empty selector matches no pod."""
    index: SelectorIndex[PodDisruptionBudget] = SelectorIndex()
    for budget in store.all(BUDGETS).values():
        if budget.spec.selector and (requirements := requirements_of(budget.spec.selector)):
            index.add(requirements, budget, budget.metadata.namespace)
    return index


def _started(pod: Pod) -> float:
    return epoch(pod.status.start_time) or float("inf")


def _importance(pod: Pod) -> tuple[int, float]:
    return -pod.spec.priority, _started(pod)


def _harm(option: Preemption) -> tuple[float, ...]:
    """The scheduler's order of preference. It makes priorities positive before it sums them."""
    top = option.victims[0]
    total = sum(each.spec.priority + 2**31 for each in option.victims)
    return option.protected, top.spec.priority, total, len(option.victims), -_started(top)
