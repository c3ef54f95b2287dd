"""A node's status and roles as kubectl prints them, and its conditions."""

from inspector.model.node import Node, NodeCondition
from inspector.model.units import epoch

_ROLE_PREFIX = "node-role.kubernetes.io/"
API_SERVER_ROLES = frozenset({"control-plane", "master", "controlplane"})
PRESSURE_CONDITIONS = ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")
# Nodes that fail within this of each other probably share a cause.
TOGETHER_SECONDS = 120
# A kubelet's first report is this close to its Node's creation.
_REGISTRATION_SECONDS = 15


def node_status(node: Node) -> str:
    """kubectl's STATUS column. It prints NotReady for a Ready condition of Unknown too."""
    status = "Ready" if node.ready else "NotReady"
    if node.condition("Ready") is None:
        status = "Unknown"
    return f"{status},SchedulingDisabled" if node.spec.unschedulable else status


def node_roles(node: Node) -> list[str]:
    labels = node.metadata.labels
    roles = {key.removeprefix(_ROLE_PREFIX) for key in labels if key.startswith(_ROLE_PREFIX)}
    return sorted((roles | {labels.get("kubernetes.io/role", "")}) - {""})


def is_control_plane(node: Node) -> bool:
    """Whether it has a role of the control plane, or of its etcd."""
    return not {*API_SERVER_ROLES, "etcd"}.isdisjoint(node_roles(node))


def pressures(node: Node) -> list[NodeCondition]:
    """The pressure conditions that hold."""
    return [each for each in node.status.conditions if each.type in PRESSURE_CONDITIONS and each.status == "True"]


def ready_changed_at(node: Node) -> float | None:
    ready = node.condition("Ready")
    return epoch(ready.last_transition_time) if ready else None


def was_never_ready(node: Node) -> bool:
    """Whether a node that is not Ready has been so ever since it joined."""
    ready = node.condition("Ready")
    if ready is None or not ready.status:
        return True
    if ready.status == "Unknown":
        return ready.reason == "NodeStatusNeverUpdated"
    born, changed = epoch(node.metadata.creation_timestamp), epoch(ready.last_transition_time)
    return born is not None and changed is not None and abs(changed - born) <= _REGISTRATION_SECONDS


def failed_at(node: Node) -> float | None:
    """When a node stopped being Ready. None for one that is Ready, or has never been."""
    return None if node.ready or was_never_ready(node) else ready_changed_at(node)


def takes_pods(node: Node) -> bool:
    return node.ready and not node.spec.unschedulable


def internal_ip(node: Node) -> str:
    return next((each.address for each in node.status.addresses if each.type == "InternalIP"), "")
