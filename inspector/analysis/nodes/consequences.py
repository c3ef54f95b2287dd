"""What controllers do once a node's taints or labels have changed."""

from collections.abc import Iterable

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


def taint_evictions(pods: Iterable[Pod], before: Node, after: Node) -> list[tuple[int, Pod]]:
    """The pods that new NoExecute taints delete, and after how many seconds. The soonest come first."""
    added = [taint for taint in after.spec.taints if taint not in before.spec.taints]
    waits = ((seconds_until_evicted(pod.spec.tolerations, added), pod) for pod in pods if not pod.deleting)
    return sorted(((wait, pod) for wait, pod in waits if wait is not None), key=lambda each: (each[0], each[1].key))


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
    return [each for each in daemon_sets if chooses(each, before) and not chooses(each, after)]


def volumes_shut_out(pvs: Iterable[PersistentVolume], before: Node, after: Node) -> list[PersistentVolume]:
    """Those whose node affinity the node stops meeting."""
    return [
        pv
        for pv in pvs
        if (affinity := pv.spec.node_affinity) and admits(affinity.required, before)
        if not admits(affinity.required, after)
    ]
