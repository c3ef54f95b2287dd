"""Signs of why a node fell silent that are in no event: its age, a new agent, and a second Node for its machine."""

from collections.abc import Iterable

from inspector.analysis.nodes.agents import Role, agent_of, role_of
from inspector.analysis.nodes.status import failed_at, internal_ip
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.units import epoch

_DAY = 86400
# What kubeadm, k3s and the controller manager give a kubelet's client certificate by default.
_CERTIFICATE_SECONDS = 365 * _DAY
# An agent that cuts its node off does so as it starts, and the controller then waits for most of a minute.
_AGENT_LEAD_SECONDS = 300


def failed_as_certificate_ended(node: Node) -> bool:
    """Whether it failed within a day of the end of a certificate that was issued when it joined."""
    at, joined = failed_at(node), epoch(node.metadata.creation_timestamp)
    return at is not None and joined is not None and abs(at - joined - _CERTIFICATE_SECONDS) <= _DAY


def agent_replaced_before_failure(node: Node, pods: Iterable[Pod], start_seconds: float) -> Pod | None:
    """The pod of the network plugin or kube-proxy that came just before the failure, unless it came with the node."""
    at, joined = failed_at(node), epoch(node.metadata.creation_timestamp)
    if at is None or joined is None:
        return None
    earliest = max(at - _AGENT_LEAD_SECONDS, joined + start_seconds)
    new = (pod for pod in pods if earliest <= (epoch(pod.metadata.creation_timestamp) or 0.0) <= at)
    agents = (pod for pod in new if (agent := agent_of(pod)) and role_of(agent) in (Role.NETWORK, Role.PROXY))
    return min(agents, key=lambda pod: pod.key, default=None)


def machine_of(node: Node) -> str:
    """What two Nodes of one machine agree in. Clones share a machine ID, and addresses are reused, so it takes both."""
    machine_id, address = node.status.node_info.machine_id, internal_ip(node)
    return f"{machine_id} {address} {node.spec.provider_id}" if machine_id and address else ""
