"""Attach slots per CSI driver, counted as the scheduler's NodeVolumeLimits plugin counts them."""

from dataclasses import dataclass

from inspector.analysis.pods.allocation import counted_pods
from inspector.analysis.volumes.claims import is_migrated
from inspector.model import kinds
from inspector.model.backing import MIGRATED_TO, Backing, inline_backings
from inspector.model.storage import CSINodeDriver
from inspector.store.store import Store, per_node

SLOT_KINDS = (kinds.PODS, kinds.PVS, kinds.PVCS, kinds.ATTACHMENTS, kinds.CSI_NODES, kinds.STORAGE_CLASSES)
# The scheduler translates every migrated plugin but these.
_NOT_COUNTED = ("kubernetes.io/vsphere-volume", "kubernetes.io/azure-file")


@dataclass(frozen=True, slots=True)
class DriverSlots:
    node: str
    driver: CSINodeDriver
    used: int | None


@per_node(*SLOT_KINDS)
def driver_slots(store: Store, node: str) -> list[DriverSlots]:
    """One entry for each driver that is registered on the node."""
    csi_node = store.csi_nodes.get(node)
    if csi_node is None or not csi_node.drivers:
        return []
    handles = _handles(store, node)
    return [
        DriverSlots(node, driver, None if handles is None else sum(name == driver.name for name, _ in handles))
        for driver in sorted(csi_node.drivers, key=lambda driver: driver.name)
    ]


def tightest(slots: list[DriverSlots]) -> DriverSlots | None:
    """The driver nearest to its limit, or without any limit the one most used."""

    def fullness(each: DriverSlots) -> tuple[bool, float]:
        limit, used = each.driver.limit, each.used or 0
        return (False, used) if limit is None else (True, used / limit if limit else 1.0)

    return max(slots, key=fullness, default=None)


def _handles(store: Store, node: str) -> set[tuple[str, str]] | None:
    if not (store.coverage(kinds.PODS).covers_node(node) and store.coverage(kinds.ATTACHMENTS).covers_node(node)):
        return None
    backings: list[Backing] = []
    for pod in counted_pods(store, node):
        backings += inline_backings(pod.spec.volumes, pod.metadata.namespace)
        for claim in pod.claim_keys():
            backing = _claim_backing(store, claim, node)
            if backing is None:
                return None
            backings.append(backing)
    for attachment in store.on_node(kinds.ATTACHMENTS, node):
        pv = attachment.spec.source.persistent_volume_name
        backing = store.links.backings.get(pv)
        if backing is None and pv and not _pvs_known(store, node):
            return None
        if backing is not None and not backing.in_tree_plugin:
            backings.append(backing)
    return {
        (backing.driver, backing.handle)
        for backing in backings
        if backing.handle and backing.in_tree_plugin not in _NOT_COUNTED and is_migrated(store, backing, node)
    }


def _pvs_known(store: Store, node: str) -> bool:
    return store.coverage(kinds.PVS).covers_node(node)


def _claim_backing(store: Store, key: str, node: str) -> Backing | None:
    """None is unknown. A claim without a volume counts as one volume of its class's provisioner."""
    claim = store.claims.get(key)
    if claim is None:
        coverage = store.coverage(kinds.PVCS)
        return Backing("") if coverage.covers_namespace(key.partition("/")[0]) or coverage.covers_node(node) else None
    if backing := store.links.backings.get(claim.spec.volume_name):
        return backing
    if claim.spec.volume_name and not _pvs_known(store, node):
        return None
    storage_class = store.all(kinds.STORAGE_CLASSES).get(claim.spec.storage_class_name)
    if storage_class is not None:
        provisioner = storage_class.provisioner
    elif store.coverage(kinds.STORAGE_CLASSES).whole or not claim.spec.storage_class_name:
        return Backing("")
    elif not (provisioner := claim.metadata.annotations.provisioner):
        return None
    plugin = provisioner if provisioner in MIGRATED_TO else ""
    driver = MIGRATED_TO.get(provisioner, provisioner)
    return Backing(driver, driver=driver, handle=f"claim {key}", in_tree_plugin=plugin)
