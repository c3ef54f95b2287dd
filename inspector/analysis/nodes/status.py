"""A node's status and roles as kubectl prints them, and its conditions."""

from inspector.model.node import Node, NodeCondition
from inspector.model.units import epoch

_ROLE_PREFIX = "node-role.kubernetes.io/"
PRESSURE_CONDITIONS = ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")
# Nodes that fail within this of each other probably share a cause.
TOGETHER_SECONDS = 120


def node_status(node: Node) -> str:
    ready = node.condition("Ready")
    status = "Unknown" if ready is None else "Ready" if ready.status == "True" else "NotReady"
    return f"{status},SchedulingDisabled" if node.spec.unschedulable else status


def node_roles(node: Node) -> list[str]:
    labels = node.metadata.labels
    roles = {key.removeprefix(_ROLE_PREFIX) for key in labels if key.startswith(_ROLE_PREFIX)}
    return sorted((roles | {labels.get("kubernetes.io/role", "")}) - {""})


def pressures(node: Node) -> list[NodeCondition]:
    return [each for each in node.status.conditions if each.type in PRESSURE_CONDITIONS and each.status == "True"]


def ready_changed_at(node: Node) -> float | None:
    ready = node.condition("Ready")
    return epoch(ready.last_transition_time) if ready else None


def takes_pods(node: Node) -> bool:
    return node.ready and not node.spec.unschedulable


def internal_ip(node: Node) -> str:
    return next((each.address for each in node.status.addresses if each.type == "InternalIP"), "")
