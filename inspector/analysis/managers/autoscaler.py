"""What keeps the cluster autoscaler from removing a node, with its default flags. It records this in no object."""

from collections.abc import Iterator, Sequence

from inspector.analysis.managers.autoscaler_status import AutoscalerStatus, NodeGroup
from inspector.analysis.managers.obstacles import BudgetsOf, Obstacle, ObstacleKind, budget_obstacles, pod_obstacle
from inspector.analysis.nodes.hardware import gpu_resources
from inspector.analysis.pods.allocation import Allocation, allocatable
from inspector.analysis.pods.budgets import BudgetCheck, BudgetVerdict, check_eviction, matching_budgets
from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.refs import CLUSTER, ObjectRef
from inspector.model.units import epoch

SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
UTILIZATION_PERCENT = 50
UNNEEDED_SECONDS = 600
_AFTER_SCALE_UP_SECONDS = 600
_SYSTEM_POD_SECONDS = 3600
# From this release a pod in kube-system holds its node only for its first hour.
_SYSTEM_POD_TIMEOUT_FROM = 33
_EXPENDABLE_BELOW = -10
_KNOWN_CONTROLLERS = ("ReplicaSet", "StatefulSet", "Job", "ReplicationController")


def needs_a_place(pod: Pod) -> bool:
    """Whether the autoscaler would have to move the pod."""
    own = belongs_to_node(pod) or pod.metadata.annotations.daemon_set_pod == "true"
    return not (own or pod.finished or pod.deleting or pod.spec.priority < _EXPENDABLE_BELOW)


def utilization_obstacle(node: Node, allocation: Allocation) -> Obstacle | None:
    """The higher of the requests for CPU and memory counts, DaemonSets' too. On a node with GPUs only those do."""
    shares = []
    for resource in gpu_resources(node) or ("cpu", "memory"):
        if available := allocatable(node, resource):
            shares.append((allocation.of(resource) * 100 // available, resource))
    share, resource = max(shares, default=(0, ""))
    if share < UTILIZATION_PERCENT:
        return None
    return Obstacle(ObstacleKind.UTILIZATION, ObjectRef("node", node.name), detail=resource, figures=(share,))


def own_obstacles(
    node: Node, pods: Sequence[Pod], budgets_of: BudgetsOf, release: int | None, now: float
) -> Iterator[Obstacle]:
    """What the node and its pods put in the way. `release` is the cluster's, which the autoscaler's follows."""
    if node.metadata.annotations.get(SCALE_DOWN_DISABLED) == "true":
        yield Obstacle(ObstacleKind.NODE_ANNOTATION, ObjectRef("node", node.name), detail=SCALE_DOWN_DISABLED)
    checks = []
    for pod in filter(needs_a_place, pods):
        budgets = matching_budgets(budgets_of(pod), pod)
        if pod.metadata.annotations.safe_to_evict != "true":
            yield from _pod_obstacles(pod, bool(budgets), release, now)
        # A budget holds even a pod that is safe to evict, as the eviction is refused.
        check = check_eviction(budgets, pod)
        if not check.refuses and (spent := [each for each in budgets if each.status.disruptions_allowed <= 0]):
            check = BudgetCheck(BudgetVerdict.UNHEALTHY, tuple(spent))  # it goes by the count, even for an unready pod
        checks.append((pod, check))
    yield from budget_obstacles(checks)


def group_obstacles(status: AutoscalerStatus, group: NodeGroup | None, now: float) -> Iterator[Obstacle]:
    """What the autoscaler's own status puts in the way."""
    if group and group.at_minimum:
        ref = ObjectRef("nodegroup", group.short_name)
        yield Obstacle(ObstacleKind.POOL_MINIMUM, ref, detail="minimum", figures=(group.minimum or 0,))
    cluster = status.cluster
    if not cluster.healthy:
        yield Obstacle(ObstacleKind.CLUSTER_UNHEALTHY, CLUSTER)
    # The wait counts from the request for nodes. The status dates that only while the scale-up is in progress.
    if cluster.scale_up == "InProgress" and cluster.scale_up_since:
        until = cluster.scale_up_since + _AFTER_SCALE_UP_SECONDS
        if until > now:
            yield Obstacle(ObstacleKind.RECENT_SCALE_UP, CLUSTER, until=until)


def _pod_obstacles(pod: Pod, has_budget: bool, release: int | None, now: float) -> Iterator[Obstacle]:
    annotations, owner = pod.metadata.annotations, pod.metadata.controller
    if annotations.safe_to_evict in ("false", "on-completion"):
        yield pod_obstacle(ObstacleKind.NOT_SAFE_TO_EVICT, pod, annotations.safe_to_evict)
    if owner is None or owner.kind not in _KNOWN_CONTROLLERS:
        yield pod_obstacle(ObstacleKind.NO_CONTROLLER, pod, owner.kind if owner else "")
    if pod.metadata.namespace == "kube-system" and not has_budget:
        created = epoch(pod.metadata.creation_timestamp)
        if created is None or (release is not None and release < _SYSTEM_POD_TIMEOUT_FROM):
            yield pod_obstacle(ObstacleKind.SYSTEM_POD, pod)
        elif created + _SYSTEM_POD_SECONDS > now:
            yield pod_obstacle(ObstacleKind.SYSTEM_POD, pod, until=created + _SYSTEM_POD_SECONDS)
    if volumes := _local_volumes(pod):
        yield pod_obstacle(ObstacleKind.LOCAL_STORAGE, pod, ", ".join(volumes))


def _local_volumes(pod: Pod) -> list[str]:
    exempt = pod.metadata.annotations.safe_local_volumes.split(",")
    return [
        f"{'hostPath' if volume.host_path else 'emptyDir'} {volume.name}"
        for volume in pod.spec.volumes
        if (volume.host_path or (volume.empty_dir and volume.empty_dir.medium != "Memory"))
        and volume.name not in exempt
    ]
