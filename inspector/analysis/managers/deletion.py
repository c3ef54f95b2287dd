"""A deletion that is under way: its step, and what holds it there."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from inspector.analysis.managers import karpenter
from inspector.analysis.managers.health_checks import is_paused
from inspector.analysis.managers.machines import MachineRecord
from inspector.analysis.managers.obstacles import BudgetsOf, Obstacle, ObstacleKind, budget_obstacles, pod_obstacle
from inspector.analysis.managers.ownership import Manager, is_karpenters
from inspector.analysis.pods.allocation import counted_pods
from inspector.analysis.pods.budgets import check_eviction
from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.model.kinds import ATTACHMENTS, PODS
from inspector.model.managers import Machine, NodeClaim
from inspector.model.meta import Condition, Time, find_condition, is_true
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import epoch, parse_duration
from inspector.store.store import Store

# Karpenter stops waiting for a pod that is this long past its deletion deadline.
STUCK_POD_SECONDS = 60
_FORCED_AT = "karpenter.sh/nodeclaim-termination-timestamp"
DRAIN_LABEL = "cluster.x-k8s.io/drain"
_NO_DRAIN = "machine.cluster.x-k8s.io/exclude-node-draining"
_NO_DETACH = "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach"


class DeletionStep(StrEnum):
    """The steps of a deletion, in order. Karpenter has no hooks."""

    PRE_DRAIN_HOOK = "pre-drain-hook"
    DRAIN = "drain"
    DETACH = "volume-detach"
    PRE_TERMINATE_HOOK = "pre-terminate-hook"
    TERMINATE = "terminate"  # the machine itself, and then its Node
    UNKNOWN = "unknown"


_MACHINE_STEPS = {
    "WaitingForPreDrainHook": DeletionStep.PRE_DRAIN_HOOK,
    "DrainingNode": DeletionStep.DRAIN,
    "WaitingForVolumeDetach": DeletionStep.DETACH,
    "WaitingForPreTerminateHook": DeletionStep.PRE_TERMINATE_HOOK,
    "WaitingForInfrastructureDeletion": DeletionStep.TERMINATE,
    "WaitingForBootstrapDeletion": DeletionStep.TERMINATE,
    "DeletingNode": DeletionStep.TERMINATE,
}
_HOOKS = {
    DeletionStep.PRE_DRAIN_HOOK: "pre-drain.delete.hook.machine.cluster.x-k8s.io",
    DeletionStep.PRE_TERMINATE_HOOK: "pre-terminate.delete.hook.machine.cluster.x-k8s.io",
}


@dataclass(frozen=True, slots=True)
class Deletion:
    """A node or machine that Karpenter or Cluster API is deleting."""

    manager: Manager
    record: MachineRecord | None
    since: float
    step: DeletionStep
    obstacles: list[Obstacle]
    forced_at: float | None  # when the manager stops waiting in this step; None for never, or if there is no record
    condition: Condition | None = None  # what the manager says of the step


def deletion_of(
    store: Store, node: Node | None, record: MachineRecord | None, budgets_of: BudgetsOf, now: float
) -> Deletion | None:
    """The deletion that Karpenter or Cluster API is carrying out, if any. The Node may be gone already."""
    if isinstance(record, Machine):
        since = epoch(record.metadata.deletion_timestamp)
        return _by_cluster_api(store, node, record, since, budgets_of) if since else None
    times = [epoch(each.metadata.deletion_timestamp) for each in (node, record) if each]
    since = min(filter(None, times), default=None)
    if since and (record or (node and is_karpenters(node))):
        return _by_karpenter(store, node, record, since, budgets_of, now)
    return None


def _by_karpenter(
    store: Store, node: Node | None, claim: NodeClaim | None, since: float, budgets_of: BudgetsOf, now: float
) -> Deletion:
    conditions = claim.status.conditions if claim else ()
    if node is None or is_true(conditions, "InstanceTerminating"):
        return Deletion(Manager.KARPENTER, claim, since, DeletionStep.TERMINATE, [], None)
    pods = sorted(counted_pods(store, node.name), key=lambda pod: pod.key)
    awaited = [pod for pod in pods if karpenter.is_drained(pod, node) and not _is_given_up(pod, now)]
    forced_at = _forced_at(claim, since) if claim else None
    if awaited or (not pods and _is_waiting(conditions, "Drained")):
        obstacles = [
            *filter(None, (karpenter.protection(pod, now) for pod in awaited)),
            *_evictions(awaited, budgets_of),
        ]
        return Deletion(Manager.KARPENTER, claim, since, DeletionStep.DRAIN, obstacles, forced_at)
    if attached := _attachments(store, node, pods):
        return Deletion(Manager.KARPENTER, claim, since, DeletionStep.DETACH, attached, forced_at)
    return Deletion(Manager.KARPENTER, claim, since, _last_step(store, node), [], None)


def _last_step(store: Store, node: Node | None) -> DeletionStep:
    """The step when nothing was seen that holds an earlier one."""
    seen = node is None or all(store.coverage(kind).covers_node(node.name) for kind in (PODS, ATTACHMENTS))
    return DeletionStep.TERMINATE if seen else DeletionStep.UNKNOWN


def _is_given_up(pod: Pod, now: float) -> bool:
    deadline = epoch(pod.metadata.deletion_timestamp)
    return deadline is not None and now >= deadline + STUCK_POD_SECONDS


def _is_waiting(conditions: Sequence[Condition], type_: str) -> bool:
    return find_condition(conditions, type_) is not None and not is_true(conditions, type_)


def _forced_at(claim: NodeClaim, since: float) -> float | None:
    with suppress(KeyError, ValueError, OverflowError):
        return datetime.fromisoformat(claim.metadata.annotations[_FORCED_AT]).timestamp()
    grace = parse_duration(claim.spec.termination_grace_period)
    return None if grace is None else since + grace


def _by_cluster_api(store: Store, node: Node | None, machine: Machine, since: float, budgets_of: BudgetsOf) -> Deletion:
    pods = sorted(counted_pods(store, node.name), key=lambda pod: pod.key) if node else []
    condition = find_condition(machine.conditions, "Deleting")
    step = _MACHINE_STEPS.get(condition.reason if condition else "")
    # On an unreachable node it does not wait for pods to end, nor for volumes unless it says so.
    reachable = node is not None and not node.unreachable
    skipped = [pod for pod in pods if belongs_to_node(pod) or _drain_label(pod) == "skip"]
    pods = [pod for pod in pods if pod not in skipped and (reachable or not pod.deleting)]
    ref, annotations = ObjectRef("machine", machine.key), machine.metadata.annotations
    waits = {
        step: [Obstacle(ObstacleKind.HOOK, ref, detail=key) for key in sorted(annotations) if key.startswith(prefix)]
        for step, prefix in _HOOKS.items()
    }
    if _NO_DRAIN in annotations:
        pods = []
    awaited = [pod for pod in pods if _drain_label(pod) == "waitcompleted"]
    waits[DeletionStep.DRAIN] = [
        *(pod_obstacle(ObstacleKind.WAIT_COMPLETED, pod) for pod in awaited),
        *_evictions([pod for pod in pods if pod not in awaited], budgets_of),
    ]
    if node and (step is DeletionStep.DETACH or (reachable and _NO_DETACH not in annotations)):
        waits[DeletionStep.DETACH] = _attachments(store, node, skipped)
    if step is None:  # an older release does not name the step
        unfinished = (each for each in DeletionStep if waits.get(each) or (each is DeletionStep.DRAIN and pods))
        step = next(unfinished, _last_step(store, node))
    obstacles = waits.get(step, [])
    if is_paused(machine):
        obstacles = [Obstacle(ObstacleKind.PAUSED, ref), *obstacles]
    return Deletion(Manager.CLUSTER_API, machine, since, step, obstacles, _timeout_at(machine, step, since), condition)


def _drain_label(pod: Pod) -> str:
    return pod.metadata.labels.get(DRAIN_LABEL, "").replace("-", "").lower()


def _timeout_at(machine: Machine, step: DeletionStep, since: float) -> float | None:
    spec, started = machine.spec, machine.status.deletion
    if step is DeletionStep.DRAIN:
        seconds = spec.deletion.node_drain_timeout_seconds or parse_duration(spec.node_drain_timeout)
        start = started.node_drain_start_time or _changed_at(machine, "DrainingSucceeded")
    elif step is DeletionStep.DETACH:
        seconds = spec.deletion.node_volume_detach_timeout_seconds or parse_duration(spec.node_volume_detach_timeout)
        start = started.wait_for_node_volume_detach_start_time or _changed_at(machine, "VolumeDetachSucceeded")
    else:
        return None
    return (epoch(start) or since) + seconds if seconds else None


def _changed_at(machine: Machine, type_: str) -> Time:
    """Older releases count a step's timeout from its condition."""
    condition = find_condition(machine.conditions, type_)
    return condition.last_transition_time if condition else None


def _evictions(pods: Sequence[Pod], budgets_of: BudgetsOf) -> Iterator[Obstacle]:
    yield from budget_obstacles((pod, check_eviction(budgets_of(pod), pod)) for pod in pods)
    yield from (pod_obstacle(ObstacleKind.TERMINATING, pod) for pod in pods if pod.deleting)


def _attachments(store: Store, node: Node, staying: Sequence[Pod]) -> list[Obstacle]:
    """Neither manager waits for the volumes of pods that it leaves running."""
    kept = {store.claims[key].spec.volume_name for pod in staying for key in pod.claim_keys() if key in store.claims}
    return [
        Obstacle(
            ObstacleKind.VOLUME_ATTACHED,
            ObjectRef("volumeattachment", each.name),
            detail=each.spec.source.persistent_volume_name,
        )
        for each in sorted(store.on_node(ATTACHMENTS, node.name), key=lambda each: each.name)
        if each.spec.source.persistent_volume_name not in kept
    ]
