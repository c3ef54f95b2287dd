"""One thing that keeps a manager from removing a node."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.pods.budgets import BudgetCheck
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.workload import PodDisruptionBudget

# Gives some budgets, among which are all that match the pod.
BudgetsOf = Callable[[Pod], Iterable[PodDisruptionBudget]]


class ObstacleKind(StrEnum):
    """What is in the way. The comment says what an obstacle's `detail` then holds."""

    # Marks on the node.
    NODE_ANNOTATION = "node-annotation"  # its key
    NOT_INITIALIZED = "not-initialized"
    # Pods.
    DO_NOT_DISRUPT = "do-not-disrupt"
    NOT_SAFE_TO_EVICT = "not-safe-to-evict"  # the annotation's value
    LOCAL_STORAGE = "local-storage"  # the volumes, each with its type
    NO_CONTROLLER = "no-controller"  # the kind of its controller, if it has one that the autoscaler does not know
    SYSTEM_POD = "system-pod"
    POD_BUDGET = "pod-disruption-budget"
    NO_PLACE = "no-place"
    # The pool.
    POOL_MISSING = "pool-missing"
    POOL_BUDGET = "pool-budget"  # the reason for disruption that it rules out
    POOL_MINIMUM = "pool-minimum"
    CONSOLIDATION_OFF = "consolidation-off"
    NOT_EMPTY = "not-empty"
    RECENT_PODS = "recent-pods"  # consolidateAfter
    # The cluster autoscaler's own conditions.
    UTILIZATION = "utilization"  # the resource
    RECENT_SCALE_UP = "recent-scale-up"
    CLUSTER_UNHEALTHY = "cluster-unhealthy"
    # Only while a deletion is under way.
    TERMINATING = "terminating"
    WAIT_COMPLETED = "wait-completed"
    VOLUME_ATTACHED = "volume-attached"
    HOOK = "hook"  # the annotation's key
    PAUSED = "paused"


# These say that the node is of use, and not that something is wrong.
NEEDS = (ObstacleKind.UTILIZATION, ObstacleKind.NO_PLACE, ObstacleKind.NOT_EMPTY, ObstacleKind.POOL_MINIMUM)


@dataclass(frozen=True, slots=True)
class Obstacle:
    """An obstacle, with the object to change. `obstacle_wording.py` has its words."""

    kind: ObstacleKind
    object: ObjectRef
    pods: tuple[Pod, ...] = ()
    detail: str = ""
    figures: tuple[int, ...] = ()
    until: float | None = None  # when it ends by itself
    budget: BudgetCheck | None = None

    @property
    def passes(self) -> bool:
        """Whether it ends by itself. A pool's budget does unless it is 0 at all times."""
        return self.until is not None or (self.kind is ObstacleKind.POOL_BUDGET and self.figures[0] > 0)


def pod_obstacle(kind: ObstacleKind, pod: Pod, detail: str = "", until: float | None = None) -> Obstacle:
    return Obstacle(kind, ObjectRef("pod", pod.key), (pod,), detail, until=until)


def budget_obstacles(checks: Iterable[tuple[Pod, BudgetCheck]]) -> list[Obstacle]:
    """One obstacle for each budget, or set of overlapping budgets, with all the pods that it holds."""
    held: dict[tuple[str, ...], tuple[BudgetCheck, list[Pod]]] = {}
    for pod, check in checks:
        if check.refuses:
            held.setdefault(tuple(each.key for each in check.budgets), (check, []))[1].append(pod)
    return [
        Obstacle(ObstacleKind.POD_BUDGET, ObjectRef("pdb", keys[0]), tuple(pods), budget=check)
        for keys, (check, pods) in held.items()
    ]
