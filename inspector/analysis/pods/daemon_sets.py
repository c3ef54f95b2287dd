"""Which pods are a DaemonSet's, and on which nodes its controller puts one."""

from inspector.analysis.scheduling.node_affinity import may_run_on
from inspector.analysis.scheduling.taints import barring_taints
from inspector.model.meta import key_of
from inspector.model.node import OUT_OF_SERVICE, TAINT_PREFIX, Node, Taint
from inspector.model.placement import Toleration
from inspector.model.pod import Pod
from inspector.model.workload import DaemonSet


def daemon_set_of(pod: Pod) -> str:
    """Its key, or nothing."""
    owner = pod.metadata.controller
    return key_of(pod.metadata.namespace, owner.name) if owner and owner.kind == "DaemonSet" else ""


def belongs_to_node(pod: Pod) -> bool:
    """A DaemonSet's or a static pod, which a drain leaves and which goes with its node."""
    return bool(daemon_set_of(pod)) or pod.is_mirror


def chooses(daemon_set: DaemonSet, node: Node) -> bool:
    """By its node selector and affinity, whatever the taints."""
    return may_run_on(daemon_set.spec.template.spec, node)


def untolerated(tolerations: tuple[Toleration, ...], node: Node) -> Taint | None:
    """The first taint that keeps a DaemonSet's pod off. Its controller adds tolerations for the node's conditions."""
    barring = barring_taints(tolerations, node)
    return next((each for each in barring if each.key == OUT_OF_SERVICE or not each.key.startswith(TAINT_PREFIX)), None)
