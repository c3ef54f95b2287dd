"""From a pod's volume to what stands behind it, by the attach/detach controller's rules."""

from collections.abc import Iterator
from dataclasses import dataclass

from inspector.analysis.nodes.signs import minor_version
from inspector.model.backing import PORTWORX, Backing, backing_of_inline, is_inline
from inspector.model.kinds import CSI_DRIVERS, CSI_NODES, PVCS, PVS
from inspector.model.meta import Meta, key_of
from inspector.model.pod import Pod, Volume
from inspector.model.storage import PersistentVolume, PersistentVolumeClaim
from inspector.store.derived import Grouping
from inspector.store.store import Store

_MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins"
_LAST_WITH_RBD = 30


@dataclass(frozen=True, slots=True)
class PodVolume:
    """One entry of a pod's `volumes`, followed as far as the objects lead."""

    name: str  # in the pod's spec
    claim: str = ""
    pv: str = ""
    backing: Backing | None = None
    unbound: str = ""  # why the claim leads to no volume
    # With neither a backing nor a reason, the claim or its PV was not collected.


def pod_volumes(store: Store, pod: Pod) -> Iterator[PodVolume]:
    """The pod's claims and its inline volumes on outside storage."""
    for volume in pod.spec.volumes:
        if claim := pod.claim_key(volume):
            yield _follow_claim(store, pod, volume, claim)
        elif is_inline(volume):
            yield PodVolume(volume.name, backing=backing_of_inline(volume, pod.metadata.namespace))


def _follow_claim(store: Store, pod: Pod, volume: Volume, key: str) -> PodVolume:
    claim = store.claims.get(key)
    if claim is None:
        coverage = store.coverage(PVCS)
        known = coverage.covers_namespace(pod.metadata.namespace) or coverage.covers_node(pod.spec.node_name)
        return PodVolume(volume.name, key, unbound=f"the claim {_absent(coverage.assumed)}" if known else "")
    if volume.ephemeral is not None and not is_made_for(claim, pod):
        return PodVolume(volume.name, key, unbound="the claim was not created for this pod")
    name = claim.spec.volume_name
    pv = store.pvs.get(name)
    # The server always sets a phase, so one that is missing was cut from a file.
    phase = claim.status.phase or ("Bound" if name else "not bound")
    if name and pv is None and phase in ("Bound", "Lost"):
        coverage = store.coverage(PVS)
        reason = f"its PersistentVolume {_absent(coverage.assumed)}" if coverage.covers_node(pod.spec.node_name) else ""
        return PodVolume(volume.name, key, name, unbound=reason)
    if phase != "Bound" or pv is None:
        return PodVolume(volume.name, key, unbound=f"the claim is {phase}")
    reference = pv.spec.claim_ref
    if reference is None or not _is_same(reference.name, reference.uid, claim.metadata):
        return PodVolume(volume.name, key, unbound=f"PersistentVolume {name} is not bound to this claim")
    return PodVolume(volume.name, key, name, store.links.backings[name])


def _claimed_by(pv: PersistentVolume) -> list[str]:
    claim = pv.spec.claim_ref
    return [key_of(claim.namespace, claim.name)] if claim else []


def _nodes_claiming(store: Store, pv: PersistentVolume) -> set[str]:
    return {node for claim in _claimed_by(pv) for node in store.links.nodes_of_claim(claim)}


_PVS_BY_CLAIM = Grouping(PVS, _claimed_by, _nodes_claiming)


def pvs_naming(store: Store, claim: str) -> list[PersistentVolume]:
    """The PVs whose claimRef has this key, whatever its UID."""
    return list(_PVS_BY_CLAIM.of(store)[claim].values())


def likely_pv(store: Store, claim: str, pv: str) -> str:
    """The PV of a claim that could not be followed: the one that it names, or else a bound one that names it."""
    return pv or min((each.name for each in pvs_naming(store, claim) if each.status.phase == "Bound"), default="")


def is_made_for(claim: PersistentVolumeClaim, pod: Pod) -> bool:
    """Whether the claim is the pod's own, as that of an ephemeral volume must be."""
    owner = claim.metadata.controller
    return owner is not None and _is_same(owner.name, owner.uid, pod.metadata)


def _is_same(name: str, uid: str, meta: Meta) -> bool:
    """Whether a reference points to this object. Where a file leaves a UID out, the name decides."""
    return uid == meta.uid if uid and meta.uid else name == meta.name


def _absent(assumed: bool) -> str:
    return "is not in this file" if assumed else "does not exist"


def needs_attach(store: Store, backing: Backing, node: str) -> bool | None:
    """Whether the controller attaches the volume. None if the CSIDriver, CSINode or Node that decides is unknown."""
    if not backing.volume:
        return False
    if not backing.driver:
        return backing.type != "rbd" or _has_rbd_plugin(store, node)
    if not (migrated := is_migrated(store, backing, node)):
        return migrated
    return attach_required(store, backing.driver)


def attach_required(store: Store, driver: str) -> bool | None:
    """Whether the driver's volumes are attached. Without a CSIDriver object they are. None if that is not known."""
    if found := store.csi_drivers.get(driver):
        return found.spec.attach_required
    return True if store.coverage(CSI_DRIVERS).whole else None


def _has_rbd_plugin(store: Store, name: str) -> bool | None:
    """Whether the node's kubelet still has the in-tree RBD plugin. Files seldom give the controller's version."""
    node = store.nodes.get(name)
    minor = minor_version(node.status.node_info.kubelet_version) if node else None
    return None if minor is None else minor <= _LAST_WITH_RBD


def is_migrated(store: Store, backing: Backing, node: str) -> bool | None:
    """Whether CSI handles the volume on this node. Only Portworx still waits for the node to say so."""
    if not backing.in_tree_plugin or backing.driver != PORTWORX:
        return True
    csi_node = store.csi_nodes.get(node)
    if csi_node is None:
        return False if store.coverage(CSI_NODES).covers_node(node) else None
    plugins = csi_node.metadata.annotations.get(_MIGRATED_PLUGINS, "").split(",")
    return backing.in_tree_plugin in plugins
