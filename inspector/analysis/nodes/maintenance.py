"""Whether a node has been through its maintenance, and is fit for pods again."""

from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum

from inspector.analysis.nodes.signs import is_being_removed
from inspector.analysis.nodes.taint_meanings import NOT_READY_TAINTS, startup_meaning
from inspector.analysis.pods.daemon_sets import chooses, daemon_set_of, untolerated
from inspector.model.node import UNSCHEDULABLE, Node, Taint
from inspector.model.pod import Pod
from inspector.model.workload import DaemonSet


class Until(StrEnum):
    """What shows that a node has been maintained."""

    REBOOT = "reboot"  # a new boot ID, or a new Node
    REPLACED = "replaced"  # a new Node
    READY = "ready"  # nothing but its being Ready


def shows_maintenance(node: Node, uid: str, boot_id: str, until: Until) -> bool:
    """Whether the node has changed as `until` asks, since it had this UID and boot ID. It need not be Ready yet."""
    if until is Until.READY or node.metadata.uid != uid:
        return True
    return until is Until.REBOOT and node.status.node_info.boot_id not in ("", boot_id)


def passing_taints(node: Node) -> list[Taint]:
    """The taints that a controller or an agent has yet to take off a node that has just come back."""
    late = NOT_READY_TAINTS if node.spec.unschedulable else (*NOT_READY_TAINTS, UNSCHEDULABLE)
    return [taint for taint in node.spec.taints if taint.key in late or startup_meaning(taint)]


def daemon_sets_not_ready(node: Node, daemon_sets: Iterable[DaemonSet], pods: Sequence[Pod]) -> set[str]:
    """The keys of the DaemonSets that have a pod on the node, or should have one, and no Ready one."""
    due = {daemon_set_of(pod) for pod in pods if not pod.finished} - {""}
    for each in daemon_sets:
        barred = each.metadata.deletion_timestamp or untolerated(each.spec.template.spec.tolerations, node)
        if chooses(each, node) and not barred:
            due.add(each.key)
    return due - {daemon_set_of(pod) for pod in pods if pod.ready and not pod.deleting}


def gone_down(nodes: Iterable[Node], were_ready: Collection[str]) -> list[str]:
    """The names of the nodes with these UIDs that are not Ready, except those that are being removed on purpose."""
    return sorted(
        node.name for node in nodes if node.metadata.uid in were_ready and not node.ready and not is_being_removed(node)
    )
