"""The disruption budgets near a pod, read so that its node is audited again when one of them changes."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping

from inspector.audit.context import RuleContext
from inspector.audit.tally import Tally
from inspector.model.kinds import BUDGETS
from inspector.model.meta import NO_NODE, KubeObject
from inspector.model.pod import Pod
from inspector.model.workload import PodDisruptionBudget
from inspector.store.store import Store


def _budget_entries(store: Store, node: str) -> Iterator[tuple[str, tuple[str, Hashable]]]:
    """Each budget, filed under the rarest label that it asks for: a namespace may have one for every node."""
    budgets = store.all(BUDGETS).values() if node == NO_NODE else ()
    asked = [_groups(each, each.spec.selector.match_labels if each.spec.selector else {}) for each in budgets]
    counts = Counter(group for groups in asked for group in groups)
    for budget, groups in zip(budgets, asked, strict=True):
        meta = budget.metadata
        group = min(groups, key=counts.__getitem__, default=meta.namespace)
        yield group, (budget.key, (meta.uid, meta.generation, budget.status))


def _groups(found: KubeObject, labels: Mapping[str, str]) -> list[str]:
    return [f"{found.metadata.namespace} {key}={value}" for key, value in labels.items()]


_BUDGETS = Tally((BUDGETS,), _budget_entries, frozenset)


def budgets_near(context: RuleContext, pod: Pod) -> list[PodDisruptionBudget]:
    """A few budgets, among which are all that match the pod."""
    groups = (pod.metadata.namespace, *_groups(pod, pod.metadata.labels))
    return [context.store.all(BUDGETS)[key] for group in groups for key, _ in context.shared(_BUDGETS, group)]
