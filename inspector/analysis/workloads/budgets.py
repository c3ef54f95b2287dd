"""Which disruption budgets cover a pod, and which pods a budget covers, without a walk over all of either."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

from inspector.analysis.pods.budgets import (
    BudgetCheck,
    BudgetVerdict,
    check_eviction,
    matching_budgets,
    with_stuck_pods,
)
from inspector.analysis.pods.owners import workload_of
from inspector.analysis.pods.status import is_stuck
from inspector.analysis.workloads.health import Spread, spread_of
from inspector.model.kinds import BUDGETS, NODES, PODS
from inspector.model.meta import NO_NODE
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.workload import PodDisruptionBudget
from inspector.store.derived import Derived, Grouping
from inspector.store.index import Index
from inspector.store.store import ObjectChange, Store


def _labels_of(budget: PodDisruptionBudget) -> Mapping[str, str]:
    return budget.spec.selector.match_labels if budget.spec.selector else {}


def _group(namespace: str, keys: Iterable[str], labels: Mapping[str, str]) -> str:
    return " ".join([namespace, *(f"{key}={labels.get(key)}" for key in keys)])


def _own_group(budget: PodDisruptionBudget) -> list[str]:
    """Its namespace, with all the labels that it asks for."""
    return [_group(budget.metadata.namespace, sorted(_labels_of(budget)), _labels_of(budget))]


def _note_keys(
    by_namespace: dict[str, set[tuple[str, ...]]], _: PodDisruptionBudget | None, new: PodDisruptionBudget | None
) -> None:
    if new is not None:
        by_namespace.setdefault(new.metadata.namespace, set()).add(tuple(sorted(_labels_of(new))))


_BUDGETS_BY_LABELS = Grouping(BUDGETS, _own_group)
# For each namespace, the sets of label keys that its budgets have asked for. There are few, however many budgets.
_LABEL_KEYS: Derived[PodDisruptionBudget, dict[str, set[tuple[str, ...]]]] = Derived(BUDGETS, dict, _note_keys)
STUCK_BY_NAMESPACE = Grouping(PODS, lambda pod: [pod.metadata.namespace] if is_stuck(pod) else [])


def possible_budgets(store: Store, pod: Pod) -> Iterator[PodDisruptionBudget]:
    """A few budgets, among which are all that select the pod."""
    index, meta = _BUDGETS_BY_LABELS.of(store), pod.metadata
    for keys in _LABEL_KEYS.of(store).get(meta.namespace, ()):
        yield from index[_group(meta.namespace, keys, meta.labels)].values()


def eviction_check(store: Store, pod: Pod) -> BudgetCheck | None:
    """What the server would answer to the pod's eviction. None if its namespace's budgets are not known."""
    coverage = store.coverage(BUDGETS)
    if not coverage.covers_namespace(pod.metadata.namespace):
        return None
    check = check_eviction(possible_budgets(store, pod), pod)
    if check.verdict is not BudgetVerdict.UNHEALTHY:
        return check  # without building the index
    return with_stuck_pods(check, STUCK_BY_NAMESPACE.of(store)[pod.metadata.namespace].values())


@dataclass(frozen=True, slots=True)
class BudgetSummary:
    """A budget, what it says to an eviction now, and the pods that it selects."""

    budget: PodDisruptionBudget
    check: BudgetCheck | None  # its firmest answer for any of its pods; None unless those are all known
    pods: tuple[Pod, ...]
    workloads: tuple[ObjectRef, ...]
    spread: Spread


def budget_summaries(store: Store) -> list[BudgetSummary]:
    """The summary of every budget, in no order."""
    if store not in _MEMBERS:
        _MEMBERS[store] = _Members()
        store.listen([PODS, BUDGETS, NODES], partial(_MEMBERS[store].changed, store))
    return _MEMBERS[store].standings(store)


class _Members:
    """The pods of each budget. A table asks again and again, so only what has changed is worked out anew."""

    def __init__(self) -> None:
        self._pods: Index[Pod] | None = None
        self._kept: dict[str, BudgetSummary] = {}

    def standings(self, store: Store) -> list[BudgetSummary]:
        if self._pods is None:
            self._pods, self._kept = Index(), {}
            for pod in store.pods.values():
                for budget in _selecting(store, pod):
                    self._pods.add(budget.key, pod.key, pod)
        found = []
        for key, budget in store.all(BUDGETS).items():
            known, kept = store.coverage(PODS).covers_namespace(budget.metadata.namespace), self._kept.get(key)
            was_known = kept is not None and kept.check is not None
            if kept is None or kept.budget is not budget or known != was_known:
                kept = self._kept[key] = _standing(store, budget, tuple(self._pods[key].values()), known)
            found.append(kept)
        return found

    def changed(self, store: Store, change: ObjectChange) -> None:
        old, new = change.old, change.new
        if change.kind is BUDGETS:
            store.touch(BUDGETS, [NO_NODE])  # a budget belongs to no node, so nothing else tells its table
            before, after = (each.spec.selector if isinstance(each, PodDisruptionBudget) else () for each in (old, new))
            if before != after:
                self._pods = None
        if change.kind is NODES and getattr(old, "zone", None) != getattr(new, "zone", None):
            self._kept.clear()
        if self._pods is None:
            return
        if isinstance(old, Pod):
            for budget in _selecting(store, old):
                self._pods.discard(budget.key, old.key)
                self._kept.pop(budget.key, None)
        if isinstance(new, Pod):
            for budget in _selecting(store, new):
                self._pods.add(budget.key, new.key, new)
                self._kept.pop(budget.key, None)


_MEMBERS: WeakKeyDictionary[Store, _Members] = WeakKeyDictionary()


def _selecting(store: Store, pod: Pod) -> list[PodDisruptionBudget]:
    return [] if pod.finished else matching_budgets(possible_budgets(store, pod), pod)


def _standing(store: Store, budget: PodDisruptionBudget, pods: tuple[Pod, ...], known: bool) -> BudgetSummary:
    checks = (check_eviction(possible_budgets(store, pod), pod) for pod in pods)
    firmest = max(
        checks,
        key=lambda each: (each.permanent, each.refuses, each.verdict is BudgetVerdict.ALLOWED),
        default=BudgetCheck(BudgetVerdict.FREE),
    )
    workloads = tuple(sorted(set(map(workload_of, pods))))
    return BudgetSummary(
        budget, with_stuck_pods(firmest, pods) if known else None, pods, workloads, spread_of(store, pods)
    )
