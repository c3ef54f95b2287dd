"""Which pods and DaemonSets are a CSI driver's node plugin. No field says so, so these are signs, not proof."""

import re
from collections.abc import Iterable

from inspector.model.node import OUT_OF_SERVICE, Node, Taint
from inspector.model.pod import Pod, Toleration
from inspector.model.selectors import admits, tolerates
from inspector.model.workload import DaemonSet

_PLUGIN_FOLDER = re.compile(r"/(?:csi-)?plugins/([^/]+\.[^/]+)")
_GENERIC_WORDS = {"csi", "com", "io", "org", "net", "k8s", "storage", "driver", "kubernetes", "node", "plugin"}


def daemon_set_of(pod: Pod) -> str:
    """Its key, or nothing."""
    for owner in pod.metadata.owner_references:
        if owner.kind == "DaemonSet":
            return f"{pod.metadata.namespace}/{owner.name}"
    return ""


def looks_like_plugin(pod: Pod) -> bool:
    if any("driver-registrar" in each.name or "driver-registrar" in each.image for each in pod.spec.containers):
        return True
    name = daemon_set_of(pod).rpartition("/")[2]
    return "csi" in name and ("node" in name or "plugin" in name)


def socket_drivers(daemon_set: DaemonSet) -> set[str]:
    """The drivers in whose folder under the kubelet's it puts its socket."""
    paths = (volume.host_path.path for volume in daemon_set.spec.template.spec.volumes if volume.host_path)
    return {match[1] for path in paths if (match := _PLUGIN_FOLDER.search(path))} - {"kubernetes.io"}


def driver_by_name(name: str, drivers: Iterable[str]) -> str:
    """The one driver that a plugin's name points to: ebs-csi-node to ebs.csi.aws.com. Else nothing."""
    scores = {driver: _likeness(name, driver) for driver in drivers}
    best = [driver for driver, score in scores.items() if score and score == max(scores.values())]
    return best[0] if len(best) == 1 else ""


def _likeness(name: str, driver: str) -> int:
    """The first telling word of a driver's name must be there: ebs and efs share all the others."""
    words = [word for word in re.split(r"[.-]", driver) if word and word not in _GENERIC_WORDS]
    return sum(word in name for word in words) if words and words[0] in name else 0


def kept_off_by(daemon_set: DaemonSet, node: Node) -> str:
    """Why the DaemonSet will not put a pod on the node, or nothing."""
    spec, labels = daemon_set.spec.template.spec, node.metadata.labels
    affinity = spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution
    if any(labels.get(key) != value for key, value in spec.node_selector.items()) or not admits(affinity, node):
        return "does not select this node"
    taint = untolerated(spec.tolerations, node)
    return f"does not tolerate the taint {taint}" if taint else ""


def untolerated(tolerations: tuple[Toleration, ...], node: Node) -> Taint | None:
    """The first taint that keeps a DaemonSet's pod off. Its controller adds tolerations for the node's conditions."""
    for taint in node.spec.taints:
        excused = taint.effect == "PreferNoSchedule" or (
            taint.key.startswith("node.kubernetes.io/") and taint.key != OUT_OF_SERVICE
        )
        if not excused and not any(tolerates(each, taint) for each in tolerations):
            return taint
    return None
