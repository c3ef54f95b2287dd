"""Where the kubelet stages and publishes a CSI volume."""

import hashlib
from dataclasses import dataclass

from inspector.analysis.kubelet.usage import volume_names
from inspector.analysis.volumes.facts import VolumeFacts
from inspector.store.store import Store

# No API tells the kubelet's --root-dir.
DEFAULT_ROOT = "/var/lib/kubelet"
_PLUGIN = f"{DEFAULT_ROOT}/plugins/kubernetes.io/csi"


@dataclass(frozen=True, slots=True)
class MountPaths:
    """The folders on the node in which a volume is mounted."""

    staging: str  # empty for an inline CSI volume, which is never staged
    publish: dict[str, str]  # by the pod's key


def mount_paths(store: Store, facts: VolumeFacts) -> MountPaths | None:
    """The volume's paths under the kubelet's default folder. None if no CSI driver mounts it."""
    backing = facts.backing
    if backing is None or not backing.driver:
        return None
    pv = store.pvs.get(facts.pv)
    if pv is not None and pv.spec.volume_mode == "Block":
        devices = f"{_PLUGIN}/volumeDevices"
        publish = {pod.key: f"{devices}/publish/{pv.name}/{pod.metadata.uid}" for pod in facts.pods}
        return MountPaths(f"{devices}/staging/{pv.name}", publish)
    publish = {}
    for pod in facts.pods:
        # A migrated inline volume gets a made-up PV, whose name no object shows.
        name = facts.pv or ("" if backing.in_tree_plugin else next(iter(volume_names(pod, facts)), ""))
        publish[pod.key] = f"{DEFAULT_ROOT}/pods/{pod.metadata.uid}/volumes/kubernetes.io~csi/{name or '*'}/mount"
    digest = hashlib.sha256(backing.handle.encode(errors="replace")).hexdigest()
    return MountPaths(f"{_PLUGIN}/{backing.driver}/{digest}/globalmount" if backing.handle else "", publish)
