"""A budget's verdict in words, the same in findings, previews and results."""

from inspector.analysis.pods.budgets import BudgetCheck, BudgetVerdict, operator_of, sync_failure
from inspector.analysis.pods.status import summarize
from inspector.analysis.wording import agree, pod_names
from inspector.model.pod import Pod
from inspector.model.workload import PodDisruptionBudget

_FOR_GOOD = "so waiting will not help"
_REMEDIES = {
    BudgetVerdict.OPERATOR: (
        "Leave the budget as it is: it may protect data. If the wait lasts, read its owner's status and its "
        "operator's log."
    ),
    BudgetVerdict.LONGHORN: (
        "Move the replicas off this node in Longhorn, which then lifts the budget. Keep the budget: it protects data."
    ),
    BudgetVerdict.TOO_STRICT: "Run one more replica, or have the workload's owner relax the budget.",
    BudgetVerdict.NO_TERMS: "Have the workload's owner give the budget minAvailable or maxUnavailable.",
    BudgetVerdict.UNCOUNTABLE: (
        "Have the workload's owner give the budget a whole number as minAvailable, or narrow its selector."
    ),
    BudgetVerdict.OVERLAP: "Change the selectors so that one budget matches the pod.",
    BudgetVerdict.UNPROCESSED: "Wait, and if it lasts, check that the controller manager runs.",
    BudgetVerdict.SYNC_FAILED: "Fix what the controller's error names.",
}


def budget_reason(check: BudgetCheck) -> str:
    """Why the pod cannot be evicted now, as a clause. Empty if it can."""
    if not check.refuses:
        return ""
    budget = check.budgets[0]
    name, status = f"budget {budget.key}", budget.status
    names = " and ".join(each.key for each in check.budgets)
    match check.verdict:
        case BudgetVerdict.OPERATOR:
            holds = f"{name} holds" if len(check.budgets) == 1 else f"budgets {names} hold"
            return f"{holds} it for {_owner(budget)}, whose operator may lift that once it is safe"
        case BudgetVerdict.LONGHORN:
            return f"Longhorn's {name} holds it: this node may have a volume's last replica"
        case BudgetVerdict.OVERLAP:
            return f"budgets {names} match it, and the server evicts no pod that has more than one"
        case BudgetVerdict.TOO_STRICT:
            return f"{name} can never allow it ({_terms(budget)}), {_FOR_GOOD}"
        case BudgetVerdict.NO_TERMS:
            return f"{name} can never allow it (it has neither minAvailable nor maxUnavailable), {_FOR_GOOD}"
        case BudgetVerdict.UNCOUNTABLE:
            return f"{name} cannot count its pods ({sync_failure(budget) or 'they have no controller'}), {_FOR_GOOD}"
        case BudgetVerdict.SYNC_FAILED:
            return f"the controller fails to work out {name}: {sync_failure(budget)}"
        case BudgetVerdict.UNPROCESSED:
            return f"{name} has yet to be processed by its controller"
        case BudgetVerdict.QUEUED:
            return f"{name} allows {status.disruptions_allowed} at a time, so it waits for a replacement to be ready"
    counts = f"({status.current_healthy} healthy, {status.desired_healthy} needed)"
    if check.stuck:
        states = ", ".join(sorted({summarize(pod).status for pod in check.stuck}))
        fixed = f"{pod_names(check.stuck)} ({states}) {agree(len(check.stuck), 'is', 'are')} fixed"
        return f"{name} {counts} allows no eviction until {fixed}"
    if status.current_healthy > status.desired_healthy:  # its controller has yet to count the pods that were evicted
        return f"{name} allows no disruption now, as evictions have just used up what it allowed"
    return f"{name} allows no disruption now {counts}"


def budget_remedy(check: BudgetCheck) -> str:
    """What to do about a refusal. It never advises changing a budget that an operator owns."""
    if check.stuck:
        return stuck_remedy(list(check.stuck), [])
    kept = [budget.key for budget in check.budgets if operator_of(budget)]
    if check.verdict is BudgetVerdict.OVERLAP and kept:
        others = " and ".join(budget.key for budget in check.budgets if not operator_of(budget))
        return f"Narrow the selector of {others}. Leave {' and '.join(kept)} to its operator: it may protect data."
    return _REMEDIES.get(check.verdict, "Wait, and if it lasts, find out why the budget's other pods are not healthy.")


def stuck_remedy(stuck: list[Pod], held: list[Pod]) -> str:
    """What to do about a budget whose `stuck` pods keep it from letting the `held` ones go."""
    if all(not pod.spec.node_name for pod in stuck):
        remedy = f"Find a node for {pod_names(stuck)}: explain says what is in the way."
    else:
        remedy = f"Fix {pod_names(stuck)}, or roll the workload back."
    if any(not pod.ready for pod in held):
        remedy += " To evict a pod that is not ready anyway, give the budget unhealthyPodEvictionPolicy: AlwaysAllow."
    return remedy


def _owner(budget: PodDisruptionBudget) -> str:
    owner = operator_of(budget)
    return f"{owner.kind} {owner.name}" if owner else "its owner"


def _terms(budget: PodDisruptionBudget) -> str:
    if budget.spec.max_unavailable is not None:
        return f"maxUnavailable {budget.spec.max_unavailable}"
    return f"minAvailable {budget.spec.min_available} of {budget.status.expected_pods}"
