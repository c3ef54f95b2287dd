"""What the fates of pods mean for their workloads, their Services and their budgets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from inspector.analysis.inventory.endpoints import services_losing_last_endpoint
from inspector.analysis.pods.budgets import BudgetCheck, BudgetVerdict
from inspector.analysis.pods.status import is_serving
from inspector.analysis.rehearsal.fates import Ending, Fate, Hold, Mode, PodOutcome, Scenario
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.workloads.health import Workload, workload
from inspector.model.kinds import PODS
from inspector.model.refs import ObjectRef
from inspector.store.store import Store


class WorkloadEffect(StrEnum):
    """What happens to a workload, the worst first. The values are public."""

    DOWN = "down"  # no ready replica is left
    LOSES_MAJORITY = "loses-majority"
    INTERRUPTED = "interrupted"  # none is ready until replacements are
    MAJORITY_INTERRUPTED = "majority-interrupted"
    REDUCED = "reduced"  # fewer are ready afterwards
    UNKNOWN = "unknown"
    STAYS = "stays"  # a drain cannot evict some of its pods
    RECOVERS = "recovers"


_WORST_FIRST = list(WorkloadEffect)


@dataclass(frozen=True, slots=True)
class WorkloadImpact:
    """A workload's ready replicas: now, at the worst moment, and once all is done that needs no person."""

    workload: Workload
    fates: list[Fate]
    during: int
    after: int  # a lower bound if some fates are unknown
    effect: WorkloadEffect

    @property
    def ref(self) -> ObjectRef:
        return self.workload.ref


@dataclass(frozen=True, slots=True)
class ServiceOutage:
    """A Service that is left without a ready endpoint."""

    ref: ObjectRef
    lasting: bool  # no replacement brings one back


@dataclass(frozen=True, slots=True)
class BudgetBlock:
    """A budget that keeps a drain from finishing, and the pods that it holds."""

    check: BudgetCheck
    deadlock: bool  # it allows evictions now, but the first pods to go do not come back
    fates: list[Fate]


def down_together(scenario: Scenario, fates: Sequence[Fate]) -> set[str]:
    """The pods that are down at the worst moment. A drain does not wait for replacements unless a budget makes it."""
    if scenario.mode is not Mode.DRAIN:
        return {each.pod.key for each in fates}
    found = set()
    spent: Counter[str] = Counter()
    for fate in sorted(fates, key=lambda each: each.outcome is PodOutcome.MOVES):
        if fate.stays or (fate.goes_with_node and not fate.preempted_by):
            continue
        if fate.budget is not None and fate.budget.verdict is BudgetVerdict.ALLOWED:
            budget = fate.budget.budgets[0]
            spent[budget.key] += 1
            if spent[budget.key] > budget.status.disruptions_allowed:
                continue
        found.add(fate.pod.key)
    return found


def workload_impacts(overlay: Overlay, fates: Sequence[Fate], down: set[str]) -> list[WorkloadImpact]:
    """The effect on each workload that loses a pod, the worst first. DaemonSets and static pods are left out."""
    by_workload: dict[ObjectRef, list[Fate]] = {}
    for fate in fates:
        if not fate.goes_with_node and fate.ending is not Ending.LEAVING:
            by_workload.setdefault(fate.workload, []).append(fate)
    store, found = overlay.store, []
    for ref, own in by_workload.items():
        found.append(_impact(store, overlay.once(ref, partial(workload, store, ref)), own, down))
    return sorted(found, key=lambda each: (_WORST_FIRST.index(each.effect), each.ref.key, each.ref.kind))


def service_outages(
    store: Store, scenario: Scenario, fates: Sequence[Fate], down: set[str]
) -> list[ServiceOutage] | None:
    """The lasting ones first. None if the endpoints are not known."""
    nodes = {*scenario.nodes, *(each.pod.spec.node_name for each in fates)}
    # An endpoint that is no pod has an empty key. It dies with its node, and a drain leaves it.
    others = {""} if scenario.mode is not Mode.DRAIN else set()
    during = services_losing_last_endpoint(store, nodes, down | others)
    if not during:
        return None if during is None else []
    gone = {each.pod.key for each in fates if each.pod.key in down and not _may_come_back(each)}
    after = set(services_losing_last_endpoint(store, nodes, gone | others) or ())
    found = [ServiceOutage(ObjectRef("service", key), key in after) for key in during]
    return sorted(found, key=lambda each: not each.lasting)


def budget_blocks(fates: Sequence[Fate]) -> list[BudgetBlock]:
    found: dict[tuple[str, ...], BudgetBlock] = {}
    for fate in fates:
        if fate.stays and fate.budget is not None:
            block = BudgetBlock(fate.budget, fate.hold is Hold.DEADLOCK, [])
            found.setdefault(tuple(each.key for each in fate.budget.budgets), block).fates.append(fate)
    return list(found.values())


def _may_come_back(fate: Fate) -> bool:
    return fate.outcome in (PodOutcome.MOVES, PodOutcome.UNKNOWN)


def _impact(store: Store, hit: Workload, fates: list[Fate], down: set[str]) -> WorkloadImpact:
    serving = [each for each in fates if is_serving(each.pod) and not each.stays]
    during = max(0, hit.ready - sum(each.pod.key in down for each in serving))
    # A pod that is not ready only because its node is down comes back ready.
    returning = [each for each in fates if not each.stays and (is_serving(each.pod) or _node_is_down(store, each))]
    after = max(0, hit.ready - len(serving)) + sum(each.outcome is PodOutcome.MOVES for each in returning)
    at_most = after + sum(each.outcome is PodOutcome.UNKNOWN for each in returning)
    # Replicas that are not known may keep it up.
    all_known = hit.ref.kind == "pod" or store.coverage(PODS).covers_namespace(hit.ref.namespace)
    majority = (hit.majority or 0) if all_known else 0
    if all_known and at_most == 0 and (hit.ready or returning):
        effect = WorkloadEffect.DOWN
    elif at_most < majority <= hit.ready:
        effect = WorkloadEffect.LOSES_MAJORITY
    elif all_known and during == 0 < min(hit.ready, after):
        effect = WorkloadEffect.INTERRUPTED
    elif during < majority <= min(hit.ready, after):
        effect = WorkloadEffect.MAJORITY_INTERRUPTED
    elif at_most < hit.ready:
        effect = WorkloadEffect.REDUCED
    elif after < at_most:
        effect = WorkloadEffect.UNKNOWN
    elif any(each.stays for each in fates):
        effect = WorkloadEffect.STAYS
    else:
        effect = WorkloadEffect.REDUCED if any(each.is_stuck for each in fates) else WorkloadEffect.RECOVERS
    return WorkloadImpact(hit, fates, during, after, effect)


def _node_is_down(store: Store, fate: Fate) -> bool:
    node = store.nodes.get(fate.pod.spec.node_name)
    return node is not None and not node.ready and fate.ending is None
