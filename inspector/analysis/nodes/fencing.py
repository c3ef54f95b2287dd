"""When a node may be taken for dead. Fencing frees a dead node's volumes, and corrupts a live one's."""

from collections.abc import Iterable
from dataclasses import dataclass

from inspector.analysis.nodes.status import TOGETHER_SECONDS, ready_changed_at
from inspector.model.meta import Time
from inspector.model.node import Lease, Node

STILL_INTERVALS = 2


@dataclass(frozen=True, slots=True)
class LifeSigns:
    """Everything that a running kubelet keeps changing. If it is equal at two moments, the kubelet wrote nothing."""

    node_uid: str
    lease_uid: str
    renew_time: Time
    status_time: Time


def life_signs(node: Node, lease: Lease) -> LifeSigns:
    """What the node's kubelet has last written."""
    ready = node.condition("Ready")
    status_time = ready.last_heartbeat_time if ready else None
    return LifeSigns(node.metadata.uid, lease.metadata.uid, lease.spec.renew_time, status_time)


def why_not_fence(node: Node, lease: Lease | None, earlier: LifeSigns | None) -> str:
    """Why a node must not be fenced, or nothing. This is stricter than `Liveness.fenceable`, as it trusts no clock.

    `earlier` is what was seen of the node some renewals ago.
    """
    if node.ready:
        return "it is Ready"
    if lease is None:
        return "it has no Lease, so there is no telling whether its kubelet runs"
    now = life_signs(node, lease)
    if earlier is None or earlier == now:
        return ""
    if earlier.node_uid != now.node_uid:
        return "it has just registered again"
    if (earlier.lease_uid, earlier.renew_time) != (now.lease_uid, now.renew_time):
        return "its Lease is being renewed, so its kubelet is running"
    return "its kubelet is posting status"


def silent_together(node: Node, nodes: Iterable[Node]) -> list[str]:
    """The other nodes that fell silent at about the same time, as they do when the network splits."""
    since = ready_changed_at(node)
    return sorted(
        other.name
        for other in nodes
        if other.name != node.name
        and other.unreachable
        and (since is None or abs((ready_changed_at(other) or since) - since) <= TOGETHER_SECONDS)
    )


def has_rebooted(node: Node, boot_id_when_fenced: str) -> bool | None:
    """Whether the machine has booted since it was fenced. None if either boot ID is not known."""
    boot_id = node.status.node_info.boot_id
    return boot_id != boot_id_when_fenced if boot_id and boot_id_when_fenced else None


def listed_volumes(node: Node) -> list[str]:
    """The unique names of the volumes that the node's status has as attached or in use."""
    return sorted({each.name for each in node.status.volumes_attached} | set(node.status.volumes_in_use))
