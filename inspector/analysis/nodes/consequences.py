"""What controllers do once a node's taints or labels have changed."""

from collections.abc import Iterable
from dataclasses import dataclass

from inspector.analysis.pods.daemon_sets import chooses
from inspector.analysis.scheduling.node_affinity import admits
from inspector.analysis.scheduling.taints import seconds_until_evicted
from inspector.model.node import TAINT_PREFIX, UNSCHEDULABLE, Node, Taint
from inspector.model.pod import Pod
from inspector.model.storage import PersistentVolume
from inspector.model.workload import DaemonSet

# The taints that the node lifecycle controller keeps in step with a condition: its type and status.
_CONDITION_TAINTS = {
    f"{TAINT_PREFIX}not-ready": ("Ready", "False"),
    f"{TAINT_PREFIX}unreachable": ("Ready", "Unknown"),
    f"{TAINT_PREFIX}memory-pressure": ("MemoryPressure", "True"),
    f"{TAINT_PREFIX}disk-pressure": ("DiskPressure", "True"),
    f"{TAINT_PREFIX}pid-pressure": ("PIDPressure", "True"),
    f"{TAINT_PREFIX}network-unavailable": ("NetworkUnavailable", "True"),
}


@dataclass(frozen=True, slots=True)
class TaintEviction:
    """A pod that a new NoExecute taint does not let stay."""

    pod: Pod
    seconds: int | None  # None if an earlier taint has started its timer, which the controller then keeps


def taint_evictions(pods: Iterable[Pod], before: Node, after: Node) -> list[TaintEviction]:
    """The pods that the node's new NoExecute taints delete, and after how long."""
    added = [taint for taint in after.spec.taints if taint not in before.spec.taints]
    found = []
    for pod in sorted(pods, key=lambda pod: pod.key):
        seconds = seconds_until_evicted(pod.spec.tolerations, added)
        if seconds is None or pod.deleting:
            continue
        timer_runs = seconds_until_evicted(pod.spec.tolerations, before.spec.taints) is not None
        found.append(TaintEviction(pod, None if seconds and timer_runs else seconds))
    return found


def controller_wants(node: Node, taint: Taint) -> bool | None:
    """Whether the node controller wants this taint on the node. None for one that it leaves alone."""
    if taint.key == UNSCHEDULABLE and taint.effect == "NoSchedule":
        return node.spec.unschedulable
    if taint.key not in _CONDITION_TAINTS:
        return None
    type_, status = _CONDITION_TAINTS[taint.key]
    if taint.effect != "NoSchedule" and (taint.effect, type_) != ("NoExecute", "Ready"):
        return None
    condition = node.condition(type_)
    return condition is not None and condition.status == status


def daemon_sets_leaving(daemon_sets: Iterable[DaemonSet], before: Node, after: Node) -> list[DaemonSet]:
    """The DaemonSets that stop choosing the node."""
    return [each for each in daemon_sets if chooses(each, before) and not chooses(each, after)]


def volumes_shut_out(pvs: Iterable[PersistentVolume], before: Node, after: Node) -> list[PersistentVolume]:
    """The PVs whose node affinity the node stops meeting."""
    return [
        pv
        for pv in pvs
        if (affinity := pv.spec.node_affinity) and admits(affinity.required, before)
        if not admits(affinity.required, after)
    ]
