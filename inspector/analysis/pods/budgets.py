"""Whether PodDisruptionBudgets let a pod be evicted, decided in the order in which the API server decides it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from inspector.analysis.pods.owners import is_custom_resource
from inspector.analysis.pods.status import is_stuck
from inspector.model.meta import OwnerReference, find_condition
from inspector.model.pod import Pod
from inspector.model.selectors import selects
from inspector.model.units import epoch
from inspector.model.workload import PodDisruptionBudget


class BudgetVerdict(StrEnum):
    """What the budgets say to one pod's eviction."""

    FREE = "free"  # no budget has a say
    ALLOWED = "allowed"  # and uses up one of the budget's disruptions
    # Refused for now.
    QUEUED = "queued"  # other pods of the same drain use up the disruptions
    UNHEALTHY = "unhealthy"  # too few of the budget's pods are healthy
    UNPROCESSED = "unprocessed"  # the disruption controller has not seen its latest spec
    SYNC_FAILED = "sync-failed"  # the disruption controller fails on it
    # Refused until the budget's operator lifts it. It may be all that keeps a second copy of some data up.
    OPERATOR = "operator"
    LONGHORN = "longhorn"
    # Refused until a person changes something.
    TOO_STRICT = "too-strict"  # even with all its pods healthy
    NO_TERMS = "no-terms"  # it has neither minAvailable nor maxUnavailable
    UNCOUNTABLE = "uncountable"  # its terms need a scale that its pods' controller does not have
    OVERLAP = "overlap"  # the server evicts no pod that several budgets match


_PASSING = (BudgetVerdict.FREE, BudgetVerdict.ALLOWED)
_PERMANENT = (BudgetVerdict.TOO_STRICT, BudgetVerdict.NO_TERMS, BudgetVerdict.UNCOUNTABLE, BudgetVerdict.OVERLAP)


@dataclass(frozen=True, slots=True)
class BudgetCheck:
    """The verdict on one pod, with the budgets that match it. `budget_wording` puts it into words."""

    verdict: BudgetVerdict
    budgets: tuple[PodDisruptionBudget, ...] = ()
    stuck: tuple[Pod, ...] = ()  # see `with_stuck_pods`

    @property
    def refuses(self) -> bool:
        return self.verdict not in _PASSING

    @property
    def permanent(self) -> bool:
        """Waiting will not help."""
        return self.verdict in _PERMANENT

    @property
    def up_to_operator(self) -> bool:
        return self.verdict in (BudgetVerdict.OPERATOR, BudgetVerdict.LONGHORN)


def check_eviction(budgets: Iterable[PodDisruptionBudget], pod: Pod) -> BudgetCheck:
    """What the server would answer now. `budgets` must hold all those of the pod's namespace."""
    if pod.finished or pod.deleting or pod.status.phase == "Pending":
        return BudgetCheck(BudgetVerdict.FREE)
    matching = tuple(matching_budgets(budgets, pod))
    if not matching:
        return BudgetCheck(BudgetVerdict.FREE)
    verdict = _verdict(matching[0], pod) if len(matching) == 1 else BudgetVerdict.OVERLAP
    if verdict in _PERMANENT and all(map(operator_of, matching)):
        verdict = BudgetVerdict.OPERATOR
    elif verdict in _PERMANENT and len(matching) == 1 and is_longhorn_instance_manager(pod):
        verdict = BudgetVerdict.LONGHORN
    return BudgetCheck(verdict, matching)


def matching_budgets(budgets: Iterable[PodDisruptionBudget], pod: Pod) -> list[PodDisruptionBudget]:
    """The budgets that select the pod, by name."""
    meta = pod.metadata
    found = (
        budget
        for budget in budgets
        if budget.metadata.namespace == meta.namespace and selects(budget.spec.selector, meta.labels)
    )
    return sorted(found, key=lambda budget: budget.name)


def stuck_pods(check: BudgetCheck, pods: Iterable[Pod]) -> list[Pod]:
    """The pods for which a budget waits in vain, as they do not become healthy by themselves."""
    return sorted(
        (pod for pod in pods if is_stuck(pod) and matching_budgets(check.budgets, pod)), key=lambda pod: pod.key
    )


def with_stuck_pods(check: BudgetCheck, pods: Iterable[Pod]) -> BudgetCheck:
    """The check with the stuck ones of `pods`, if the budget allows no eviction until one of those is fixed."""
    if check.verdict is not BudgetVerdict.UNHEALTHY:
        return check
    stuck, status = stuck_pods(check, pods), check.budgets[0].status
    others_suffice = status.expected_pods - len(stuck) > status.desired_healthy
    return check if others_suffice else replace(check, stuck=tuple(stuck))


def operator_of(budget: PodDisruptionBudget) -> OwnerReference | None:
    """The custom resource that owns the budget."""
    return next(filter(is_custom_resource, budget.metadata.owner_references), None)


def refusing_since(budget: PodDisruptionBudget) -> float | None:
    """When the budget last ran out of disruptions."""
    allowed = find_condition(budget.status.conditions or (), "DisruptionAllowed")
    return epoch(allowed.last_transition_time) if allowed and allowed.status == "False" else None


def sync_failure(budget: PodDisruptionBudget) -> str:
    """The disruption controller's error, if it cannot work the budget out."""
    allowed = find_condition(budget.status.conditions or (), "DisruptionAllowed")
    return allowed.message if allowed and allowed.reason == "SyncFailed" else ""


def _verdict(budget: PodDisruptionBudget, pod: Pod) -> BudgetVerdict:
    spec, status = budget.spec, budget.status
    can_spare_unready = status.current_healthy >= status.desired_healthy > 0
    if not pod.ready and (spec.unhealthy_pod_eviction_policy == "AlwaysAllow" or can_spare_unready):
        return BudgetVerdict.FREE
    if spec.min_available is None and spec.max_unavailable is None and status.disruptions_allowed <= 0:
        return BudgetVerdict.NO_TERMS  # the controller then expects no pods, and so allows no disruption
    if _cannot_count(budget, pod):
        return BudgetVerdict.UNCOUNTABLE
    if sync_failure(budget):
        return BudgetVerdict.SYNC_FAILED
    if status.observed_generation < budget.metadata.generation:
        return BudgetVerdict.UNPROCESSED
    if status.disruptions_allowed > 0:
        return BudgetVerdict.ALLOWED
    return BudgetVerdict.TOO_STRICT if _never_allows(budget) else BudgetVerdict.UNHEALTHY


def _never_allows(budget: PodDisruptionBudget) -> bool:
    """Whether it would allow no disruption even with every expected pod healthy."""
    spec, expected = budget.spec, budget.status.expected_pods
    if spec.max_unavailable is not None:
        return _scaled(spec.max_unavailable, max(expected, 1)) == 0
    if spec.min_available is None or not expected:
        return spec.min_available == "100%"
    return (_scaled(spec.min_available, expected) or 0) >= expected


def _cannot_count(budget: PodDisruptionBudget, pod: Pod) -> bool:
    """Whether it lacks the controller's scale, on which maxUnavailable and percentages rest."""
    if "scale subresource" in sync_failure(budget):
        return True
    spec, status = budget.spec, budget.status
    needs_scale = spec.max_unavailable is not None or isinstance(spec.min_available, str)
    return needs_scale and status.current_healthy > 0 and not status.expected_pods and pod.metadata.controller is None


def is_longhorn_instance_manager(pod: Pod) -> bool:
    """Whether the pod serves Longhorn's volumes on its own node. The budgets for such pods name no owner."""
    return pod.metadata.labels.get("longhorn.io/component") == "instance-manager" or (
        "longhorn" in pod.metadata.namespace and pod.name.startswith("instance-manager-")
    )


def _scaled(value: int | str, total: int) -> int | None:
    """A number or percentage as a count of pods. Percentages round up, for both fields."""
    if isinstance(value, int):
        return value
    digits = value.removesuffix("%")
    if not digits.isdecimal() or len(digits) > 10:
        return None
    return math.ceil(int(digits) * total / 100) if value.endswith("%") else int(digits)
