"""Which pods and DaemonSets are a CSI driver's node plugin. No field says so, so these are signs, not proof."""

import re
from collections.abc import Iterable

from inspector.analysis.pods.daemon_sets import daemon_set_of
from inspector.model.pod import Pod
from inspector.model.workload import DaemonSet

_PLUGIN_FOLDER = re.compile(r"/(?:csi-)?plugins/([^/]+\.[^/]+)")
_GENERIC_WORDS = {"csi", "com", "io", "org", "net", "k8s", "storage", "driver", "kubernetes", "node", "plugin"}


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
