"""Which pods are a DaemonSet's, and on which nodes its controller puts one."""

from inspector.analysis.scheduling.node_affinity import may_run_on
from inspector.analysis.scheduling.taints import barring_taints
from inspector.model.meta import key_of
from inspector.model.node import OUT_OF_SERVICE, TAINT_PREFIX, Node, Taint
from inspector.model.placement import Toleration
from inspector.model.pod import Pod
from inspector.model.workload import DaemonSet


def daemon_set_of(pod: Pod) -> str:
    """The key of the apps/v1 DaemonSet that controls the pod, or nothing."""
    owner = pod.metadata.controller
    if owner is None or owner.kind != "DaemonSet" or is_foreign_daemon(pod):
        return ""
    return key_of(pod.metadata.namespace, owner.name)


def is_foreign_daemon(pod: Pod) -> bool:
    """Whether its controller is a DaemonSet of another API, such as OpenKruise's. kubectl drain evicts such a pod."""
    owner = pod.metadata.controller
    # The server always has the owner's apiVersion, so one that is missing was cut from a file.
    return owner is not None and owner.kind == "DaemonSet" and owner.api_version not in ("apps/v1", "")


def belongs_to_node(pod: Pod) -> bool:
    """Whether it is a static pod or any kind of DaemonSet's, which goes with its node and is replaced nowhere else."""
    owner = pod.metadata.controller
    return (owner is not None and owner.kind == "DaemonSet") or pod.is_mirror


def chooses(daemon_set: DaemonSet, node: Node) -> bool:
    """Whether its node selector and affinity choose the node, whatever the taints."""
    return may_run_on(daemon_set.spec.template.spec, node)


def untolerated(tolerations: tuple[Toleration, ...], node: Node) -> Taint | None:
    """The first taint that keeps a DaemonSet's pod off. Its controller adds tolerations for the node's conditions."""
    barring = barring_taints(tolerations, node)
    return next((each for each in barring if each.key == OUT_OF_SERVICE or not each.key.startswith(TAINT_PREFIX)), None)
