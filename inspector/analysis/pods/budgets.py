"""Whether PodDisruptionBudgets let a pod be evicted, decided in the order in which the API server decides it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from inspector.model.meta import find_condition
from inspector.model.pod import Pod
from inspector.model.selectors import selects
from inspector.model.units import epoch
from inspector.model.workload import PodDisruptionBudget


class Verdict(StrEnum):
    FREE = "free"  # no budget has a say
    ALLOWED = "allowed"  # and uses up one of the budget's disruptions
    WAITS = "waits"  # until the budget's other pods are healthy
    NEVER = "never"  # not even when all of them are
    OVERLAP = "overlap"  # the server evicts no pod that several budgets match


@dataclass(frozen=True, slots=True)
class BudgetCheck:
    verdict: Verdict
    budgets: tuple[PodDisruptionBudget, ...] = ()
    reason: str = ""  # why the pod cannot be evicted now

    @property
    def hopeless(self) -> bool:
        return self.verdict in (Verdict.NEVER, Verdict.OVERLAP)


def matching_budgets(budgets: Iterable[PodDisruptionBudget], pod: Pod) -> list[PodDisruptionBudget]:
    meta = pod.metadata
    found = (
        budget
        for budget in budgets
        if budget.metadata.namespace == meta.namespace and selects(budget.spec.selector, meta.labels)
    )
    return sorted(found, key=lambda budget: budget.name)


def never_allows(budget: PodDisruptionBudget) -> bool:
    """It would allow no disruption even with every expected pod healthy."""
    spec, expected = budget.spec, budget.status.expected_pods
    if spec.max_unavailable is not None:
        return _scaled(spec.max_unavailable, max(expected, 1)) == 0
    if spec.min_available is None or not expected:
        return spec.min_available == "100%"
    return (_scaled(spec.min_available, expected) or 0) >= expected


def cannot_count(budget: PodDisruptionBudget, pod: Pod) -> str:
    """maxUnavailable and percentages rest on the scale of the pods' controllers. Without one, nothing is allowed."""
    failure, spec, status = _sync_failure(budget), budget.spec, budget.status
    if "scale subresource" in failure:
        return failure
    needs_scale = spec.max_unavailable is not None or isinstance(spec.min_available, str)
    seen_unmanaged = status.current_healthy > 0 and not status.expected_pods and pod.metadata.controller is None
    return "they have no controller" if needs_scale and seen_unmanaged else ""


def check_eviction(budgets: Iterable[PodDisruptionBudget], pod: Pod) -> BudgetCheck:
    """What the server would answer now. `budgets` must hold all those of the pod's namespace."""
    if pod.finished or pod.deleting or pod.status.phase == "Pending":
        return BudgetCheck(Verdict.FREE)
    matching = tuple(matching_budgets(budgets, pod))
    if not matching:
        return BudgetCheck(Verdict.FREE)
    if len(matching) > 1:
        reason = f"budgets {_names(matching)} match it, and the server evicts no pod that has more than one"
        return BudgetCheck(Verdict.OVERLAP, matching, reason)
    budget, status = matching[0], matching[0].status
    if not pod.ready and (
        budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        or status.current_healthy >= status.desired_healthy > 0
    ):
        return BudgetCheck(Verdict.FREE, matching)
    if why := cannot_count(budget, pod):
        reason = f"budget {budget.key} cannot count its pods ({why}), so waiting will not help"
        return BudgetCheck(Verdict.NEVER, matching, reason)
    if failure := _sync_failure(budget):
        return BudgetCheck(Verdict.WAITS, matching, f"the controller fails to work out budget {budget.key}: {failure}")
    if status.observed_generation < budget.metadata.generation:
        return BudgetCheck(Verdict.WAITS, matching, f"budget {budget.key} has yet to be processed by its controller")
    if status.disruptions_allowed > 0:
        return BudgetCheck(Verdict.ALLOWED, matching)
    if never_allows(budget):
        reason = f"budget {budget.key} can never allow it ({budget_terms(budget)}), so waiting will not help"
        if guards_longhorn_replica(pod):
            reason = f"Longhorn's budget {budget.key} holds it: this node may have a volume's last replica"
        return BudgetCheck(Verdict.NEVER, matching, reason)
    healthy = f"{status.current_healthy} healthy, {status.desired_healthy} needed"
    return BudgetCheck(Verdict.WAITS, matching, f"budget {budget.key} allows no disruption now ({healthy})")


def refusing_since(budget: PodDisruptionBudget) -> float | None:
    allowed = find_condition(budget.status.conditions or (), "DisruptionAllowed")
    return epoch(allowed.last_transition_time) if allowed and allowed.status == "False" else None


def budget_terms(budget: PodDisruptionBudget) -> str:
    spec = budget.spec
    if spec.max_unavailable is not None:
        return f"maxUnavailable {spec.max_unavailable}"
    return f"minAvailable {spec.min_available} of {budget.status.expected_pods}"


def guards_longhorn_replica(pod: Pod) -> bool:
    """Longhorn lifts such a pod's budget by itself once the data is safe, so deleting the budget is never the cure."""
    return pod.metadata.labels.get("longhorn.io/component") == "instance-manager" or (
        "longhorn" in pod.metadata.namespace and pod.name.startswith("instance-manager-")
    )


def _sync_failure(budget: PodDisruptionBudget) -> str:
    allowed = find_condition(budget.status.conditions or (), "DisruptionAllowed")
    return allowed.message if allowed and allowed.reason == "SyncFailed" else ""


def _scaled(value: int | str, total: int) -> int | None:
    """Percentages round up, for both fields."""
    if isinstance(value, int):
        return value
    digits = value.removesuffix("%")
    if not digits.isdecimal() or len(digits) > 10:
        return None
    return math.ceil(int(digits) * total / 100) if value.endswith("%") else int(digits)


def _names(budgets: Sequence[PodDisruptionBudget]) -> str:
    return " and ".join(budget.key for budget in budgets)
