"""What a Node's labels, version and added conditions say of it."""

import re

from inspector.analysis.nodes.status import PRESSURE_CONDITIONS
from inspector.analysis.nodes.taint_meanings import REMOVALS
from inspector.model.node import Node, NodeCondition

_KUBELETS_OWN = ("Ready", *PRESSURE_CONDITIONS)
# Agents name their conditions freely, so only the name tells which way is up.
_BAD_IF_TRUE = re.compile(
    "Problem|Deadlock|Read[oO]nly|Frequent|Corrupt|Unhealthy|Unavailable|Unreachable|Pressure|Error|Fail|Fault|Hung|"
    "Broken|Down|NotReady|Degraded|Scheduled|Terminat|Preempt|Unregister|Exhausted|OutOf|Full"
)
_GOOD_IF_TRUE = re.compile("(Ready|Healthy|Available|OK|Ok)$")
_HARMLESS = re.compile("Voter|Deprecated|SysctlChanged|Swap|Schedulable")
# Kubernetes' lifecycle conditions, from 1.37. They announce what someone intends, and are no faults.
PLANNED_STATES = {
    "MaintenancePlanned": "maintenance is planned",
    "DrainInProgress": "it is being drained",
    "Drained": "it has been drained",
    "MaintenanceInProgress": "it is under maintenance",
    "GracefulNodeShutdownInProgress": "it is shutting down gracefully",
}


def is_virtual(node: Node) -> bool:
    """Whether no ordinary kubelet stands behind the node. It may then lack a Lease, a CSINode and plugin pods."""
    labels = node.metadata.labels
    return (
        labels.get("eks.amazonaws.com/compute-type") == "fargate"
        or labels.get("type") in ("virtual-kubelet", "virtual-node", "kwok")
        or node.name.startswith("fargate-")
        or any(taint.key == "virtual-kubelet.io/provider" for taint in node.spec.taints)
    )


def is_being_removed(node: Node) -> bool:
    """Whether the Node is being deleted, or an autoscaler has marked it for that."""
    return node.metadata.deletion_timestamp is not None or any(taint.key in REMOVALS for taint in node.spec.taints)


def minor_version(version: str) -> int | None:
    """The 34 of v1.34.3-eks-1."""
    match = re.match(r"v?1\.([0-9]{1,4})\b", version)
    return int(match[1]) if match else None


def is_well(condition: NodeCondition) -> bool:
    """Whether a condition's status is the good one, going by its name."""
    if condition.type in PLANNED_STATES or _HARMLESS.search(condition.type):
        return True
    return condition.status == ("True" if _is_good_if_true(condition.type) else "False")


def planned_states(node: Node) -> list[NodeCondition]:
    """The lifecycle conditions that hold, such as Drained."""
    return [each for each in node.status.conditions if each.type in PLANNED_STATES and each.status == "True"]


def agent_conditions(node: Node) -> list[tuple[NodeCondition, bool]]:
    """What node-problem-detector and cloud agents have raised, each with whether its name marks it as a fault."""
    return [
        (each, _is_good_if_true(each.type) or bool(_BAD_IF_TRUE.search(each.type)))
        for each in node.status.conditions
        if each.type not in _KUBELETS_OWN and each.status in ("True", "False") and not is_well(each)
    ]


def _is_good_if_true(name: str) -> bool:
    return bool(_GOOD_IF_TRUE.search(name)) and "NotReady" not in name
