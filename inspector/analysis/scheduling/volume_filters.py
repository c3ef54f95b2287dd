"""The filters on disks that are in use, attach limits, volumes' zone labels, and DRA devices."""

from collections.abc import Iterator, Sequence

from inspector.analysis.scheduling.node_affinity import admits
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.reasons import (
    AttachLimit,
    ClaimInUse,
    DeviceClaimMissing,
    DevicesElsewhere,
    DiskInUse,
    DriverMissing,
    Filter,
    Plugin,
    Reason,
    Unknown,
    VolumeInOtherZone,
)
from inspector.analysis.volumes.slots import Handles, attachment_handles, pod_handles, slot_volumes
from inspector.model.backing import PORTWORX, is_inline
from inspector.model.kinds import ATTACHMENTS, CSI_NODES, PVS, RESOURCE_CLAIMS
from inspector.model.meta import Requirement, key_of
from inspector.model.node import Node
from inspector.model.pod import Pod, Volume
from inspector.store.store import Store

_ATTACHMENTS_COUNT_FROM = 32
# Each label that ties a volume, with the newer one that a node may have in its place.
VOLUME_ZONE_LABELS = {
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
}


def restrictions_filter(overlay: Overlay, pod: Pod) -> Filter | None:
    """The filter for inline disks and ReadWriteOncePod claims. The scheduler does not check ReadWriteOnce."""
    disks = [each for each in pod.spec.volumes if is_inline(each)]
    sole = [key for key in pod.claim_keys() if _is_for_one_pod(overlay, key)]
    if not (disks or sole):
        return None
    users: dict[int, list[Reason]] = {}

    def check(node: Node) -> Sequence[Reason]:
        if overlay.changes not in users:
            users[overlay.changes] = [
                ClaimInUse(pods[0].key, claim) for claim in sole if (pods := overlay.users_of_claim(claim))
            ]
        found: list[Reason] = []
        for disk in disks:
            holders = (other for other in overlay.pods_on(node.name) if any(_conflicts(disk, other)))
            if holder := next(holders, None):
                found.append(DiskInUse(holder.key, disk.name))
        return found + users[overlay.changes]

    return check


def _is_for_one_pod(overlay: Overlay, key: str) -> bool:
    claim = overlay.claims.get(key)
    return claim is not None and "ReadWriteOncePod" in claim.spec.access_modes


def _conflicts(mine: Volume, other: Pod) -> Iterator[bool]:
    for theirs in other.spec.volumes:
        if (ebs := mine.aws_elastic_block_store) and (other_ebs := theirs.aws_elastic_block_store):
            yield ebs.volume_id == other_ebs.volume_id
        if (gce := mine.gce_persistent_disk) and (other_gce := theirs.gce_persistent_disk):
            yield gce.pd_name == other_gce.pd_name and not (gce.read_only and other_gce.read_only)
        if (iscsi := mine.iscsi) and (other_iscsi := theirs.iscsi):
            yield iscsi.iqn == other_iscsi.iqn and not (iscsi.read_only and other_iscsi.read_only)
        if (rbd := mine.rbd) and (other_rbd := theirs.rbd):
            same_image = (rbd.pool, rbd.image) == (other_rbd.pool, other_rbd.image)
            same_cluster = not set(rbd.monitors).isdisjoint(other_rbd.monitors)
            yield same_image and same_cluster and not (rbd.read_only and other_rbd.read_only)


def limits_filter(overlay: Overlay, pod: Pod) -> Filter | None:
    if not (pod.claim_keys() or any(map(is_inline, pod.spec.volumes))):
        return None
    store = overlay.store
    anywhere = slot_volumes(store, [pod], "", overlay.claims)
    # Whether an in-tree Portworx volume counts is the one thing here that depends on the node.
    may_be_portworx = overlay.once(PORTWORX, lambda: any(each.driver(PORTWORX) for each in store.csi_nodes.values()))

    def check(node: Node) -> Sequence[Reason | Unknown]:
        name = node.name
        new = slot_volumes(store, [pod], name, overlay.claims) if may_be_portworx else anywhere
        if new is None:
            return ()  # a claim, volume or class is not known, which the binding filter reports
        csi_node = overlay.csi_node(name)
        if new and csi_node is None and not store.coverage(CSI_NODES).covers_node(name):
            return (Unknown(Plugin.VOLUME_LIMITS, CSI_NODES),)
        found: list[Reason | Unknown] = []
        for driver, handles in new.items():
            registered = csi_node.driver(driver) if csi_node else None
            if registered is None:
                if (known := store.csi_drivers.get(driver)) and known.spec.prevent_pod_scheduling_if_missing:
                    found.append(DriverMissing(driver))
            elif registered.limit is not None and (
                over := _over_limit(overlay, name, driver, handles, registered.limit)
            ):
                found.append(over)
        return found

    return check


def _over_limit(overlay: Overlay, node: str, driver: str, handles: set[str], limit: int) -> Reason | Unknown | None:
    store = overlay.store
    if overlay.is_changed(node):
        of_pods = slot_volumes(store, overlay.pods_on(node), node, overlay.claims)
    else:
        of_pods = pod_handles(store, node)
    attached: Handles | None = {}
    if overlay.minor >= _ATTACHMENTS_COUNT_FROM:
        attached = attachment_handles(store, node)
    in_pods = (of_pods or {}).get(driver, set())
    # A volume that is still attached here, but for no pod, counts twice for the pod that returns to it.
    needed, used = len(handles - in_pods), len(in_pods.union((attached or {}).get(driver, ())))
    if not needed:
        return None
    if of_pods is None:
        return Unknown(Plugin.VOLUME_LIMITS, PVS)
    if used + needed > limit:
        return AttachLimit(driver, needed, used, limit)
    return Unknown(Plugin.VOLUME_LIMITS, ATTACHMENTS) if attached is None else None


def zone_filter(overlay: Overlay, pod: Pod) -> Filter | None:
    """The filter for the zone labels of bound volumes. The scheduler leaves ephemeral volumes out of it."""
    ties = []
    for volume in pod.spec.volumes:
        claim = overlay.claims.get(pod.claim_key(volume) or "") if volume.persistent_volume_claim else None
        if claim is None or (pv := overlay.store.pvs.get(claim.spec.volume_name)) is None:
            continue
        for key in VOLUME_ZONE_LABELS:
            values = tuple(each.strip() for each in pv.metadata.labels.get(key, "").split("__"))
            if all(values):
                ties.append(VolumeInOtherZone(claim.key, pv.name, Requirement(key, "In", values)))
    if not ties:
        return None

    def check(node: Node) -> Sequence[Reason]:
        labels = node.metadata.labels
        if labels.keys().isdisjoint(VOLUME_ZONE_LABELS):
            return ()

        def is_met(needed: Requirement) -> bool:
            return labels.get(needed.key, labels.get(VOLUME_ZONE_LABELS[needed.key])) in needed.values

        return [tie for tie in ties if not is_met(tie.requirement)]

    return check


def devices_filter(overlay: Overlay, pod: Pod) -> Filter | None:
    """The filter that ties a pod to its allocated devices. Which others would be allocated is not worked out."""
    if not pod.spec.resource_claims:
        return None
    problems, ties = device_needs(overlay.store, pod)
    return lambda node: [*problems, *(tie for tie in ties if not admits(tie.affinity, node))]


def device_needs(store: Store, pod: Pod) -> tuple[list[Reason | Unknown], list[DevicesElsewhere]]:
    """What a pod's ResourceClaims mean for every node, and the reasons that a node away from their devices gets."""
    namespace = pod.metadata.namespace
    problems: list[Reason | Unknown] = []
    ties = []
    made = {each.name: each.resource_claim_name for each in pod.status.resource_claim_statuses}
    for each in pod.spec.resource_claims:
        name = each.resource_claim_name or made.get(each.name)
        claim = store.all(RESOURCE_CLAIMS).get(key_of(namespace, name)) if name else None
        if name and claim is None and not store.coverage(RESOURCE_CLAIMS).covers_namespace(namespace):
            problems.append(Unknown(Plugin.DEVICES, RESOURCE_CLAIMS))
        elif name and (claim is None or claim.metadata.deletion_timestamp is not None):
            problems.append(DeviceClaimMissing(key_of(namespace, name)))
        elif claim is None or not claim.held_devices():
            problems.append(Unknown(Plugin.DEVICES, what=f"the device selectors of its claim {each.name} are not run"))
        elif claim.status.allocation.node_selector.node_selector_terms:
            ties.append(DevicesElsewhere(claim.key, claim.status.allocation.node_selector))
    return problems, ties
