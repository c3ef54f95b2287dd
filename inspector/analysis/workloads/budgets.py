"""Which disruption budgets cover a pod, and which pods a budget covers, without a walk over all of either."""

from collections.abc import Iterator

from inspector.analysis.pods.budgets import BudgetCheck, check_eviction
from inspector.model.kinds import BUDGETS
from inspector.model.pod import Pod
from inspector.model.workload import PodDisruptionBudget
from inspector.store.derived import Grouping
from inspector.store.store import Store


def _group(budget: PodDisruptionBudget) -> list[str]:
    """Its namespace, with one label that all its pods have if its selector names one."""
    selector, namespace = budget.spec.selector, budget.metadata.namespace
    if selector is None or not selector.match_labels:
        return [namespace]
    key, value = max(selector.match_labels.items())
    return [f"{namespace} {key}={value}"]


_BUDGETS_BY_LABEL = Grouping(BUDGETS, _group)


def possible_budgets(store: Store, pod: Pod) -> Iterator[PodDisruptionBudget]:
    """A few budgets, among which are all that select the pod."""
    index, namespace = _BUDGETS_BY_LABEL.of(store), pod.metadata.namespace
    yield from index[namespace].values()
    for key, value in pod.metadata.labels.items():
        yield from index[f"{namespace} {key}={value}"].values()


def eviction_check(store: Store, pod: Pod) -> BudgetCheck | None:
    """What the server would answer to the pod's eviction. None if its namespace's budgets are not known."""
    coverage = store.coverage(BUDGETS)
    if not coverage.covers_namespace(pod.metadata.namespace):
        return None
    return check_eviction(possible_budgets(store, pod), pod)
