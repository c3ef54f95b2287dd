"""Attach slots for each CSI driver on a node: how many the scheduler counts, and how many are really taken."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from inspector.analysis.volumes.claims import is_migrated
from inspector.analysis.volumes.facts import VOLUME_KINDS, VolumeFacts, volume_facts
from inspector.model import kinds
from inspector.model.backing import MIGRATED_TO, Backing, inline_backings
from inspector.model.coverage import State
from inspector.model.pod import Pod
from inspector.model.storage import CSINodeDriver, PersistentVolumeClaim, VolumeError
from inspector.store.store import Store, per_node

# The kinds that the scheduler's count needs.
SLOT_KINDS = (kinds.PODS, kinds.PVS, kinds.PVCS, kinds.ATTACHMENTS, kinds.CSI_NODES, kinds.STORAGE_CLASSES)
# The reason with which a kubelet fails a pod whose volume cannot be attached for lack of a slot.
LIMIT_EXCEEDED = "VolumeAttachmentLimitExceeded"
# The scheduler translates every migrated plugin but these.
_NOT_COUNTED = ("kubernetes.io/vsphere-volume", "kubernetes.io/azure-file")
# The gRPC status with which a driver says that the machine can take no more volumes.
_RESOURCE_EXHAUSTED = 8

# The handles of the volumes that take a slot, by driver.
Handles = dict[str, set[str]]


@dataclass(frozen=True, slots=True)
class DriverSlots:
    """One driver's attach slots on one node. None means unknown."""

    node: str
    driver: CSINodeDriver
    pod_handles: frozenset[str] | None  # the volumes of the node's unfinished pods
    attachment_handles: frozenset[str] | None  # those of its VolumeAttachments, as far as the scheduler counts them
    attached: int | None  # volumes with a VolumeAttachment or an entry in volumesAttached, whoever wants them
    failing: int  # those of them that fail to attach
    refused: int  # those of the failing for which the driver says that the machine is full

    @property
    def limit(self) -> int | None:
        """The driver's attach limit, or None if it reports none."""
        return self.driver.limit

    @property
    def by_scheduler(self) -> int | None:
        """The slots in use as the scheduler's NodeVolumeLimits plugin counts them. This decides which pods come."""
        if self.pod_handles is None or self.attachment_handles is None:
            return None
        return len(self.pod_handles | self.attachment_handles)

    @property
    def taken(self) -> int:
        """The higher of the two counts, and so a lower bound if one is unknown. This decides what can be attached."""
        return max(self.by_scheduler or 0, self.attached or 0)

    @property
    def undercounted(self) -> bool:
        """More volumes are attached than the scheduler is known to count."""
        return (self.attached or 0) > (self.by_scheduler or 0)

    @property
    def full(self) -> bool:
        known = self.by_scheduler is not None or bool(self.attached)
        return bool(self.refused) or (known and self.limit is not None and self.taken >= self.limit)


@per_node(*VOLUME_KINDS, kinds.STORAGE_CLASSES)
def driver_slots(store: Store, node: str) -> list[DriverSlots]:
    """One entry for each driver that is registered on the node."""
    csi_node = store.csi_nodes.get(node)
    if csi_node is None or not csi_node.drivers:
        return []
    of_pods = pod_handles(store, node) if store.coverage(kinds.PODS).covers_node(node) else None
    of_attachments = attachment_handles(store, node)
    present = _present_volumes(store, node)
    found = []
    for driver in sorted(csi_node.drivers, key=lambda driver: driver.name):
        own = [facts for facts in present or () if facts.driver == driver.name]
        errors = [error for facts in own if (error := _attach_error(facts))]
        found.append(
            DriverSlots(
                node,
                driver,
                pod_handles=_of_driver(of_pods, driver.name),
                attachment_handles=_of_driver(of_attachments, driver.name),
                attached=None if present is None else len(own),
                failing=len(errors),
                refused=sum(error.error_code == _RESOURCE_EXHAUSTED for error in errors),
            )
        )
    return found


def limit_is_refreshed(store: Store, driver: str) -> bool:
    """Whether the kubelet keeps the driver's limit current. Otherwise it is fixed when the node plugin starts."""
    found = store.csi_drivers.get(driver)
    return found is not None and found.spec.node_allocatable_update_period_seconds is not None


def tightest(slots: list[DriverSlots]) -> DriverSlots | None:
    """The driver nearest to its limit, or without any limit the one most used."""

    def fullness(each: DriverSlots) -> tuple[bool, float]:
        if each.limit is None:
            return False, each.taken
        return True, each.taken / each.limit if each.limit else 1.0

    return max(slots, key=fullness, default=None)


@per_node(*SLOT_KINDS)
def pod_handles(store: Store, node: str) -> Handles | None:
    """The volumes of the node's pods, as far as those pods are known."""
    pods = store.links.pods_with_storage[node].values()
    return slot_volumes(store, [pod for pod in pods if not pod.finished], node)


def slot_volumes(
    store: Store, pods: Iterable[Pod], node: str, claims: Mapping[str, PersistentVolumeClaim] | None = None
) -> Handles | None:
    """The volumes of these pods that the scheduler would count on the node. None if a claim or PV is unknown.

    `claims` stands in for the store's.
    """
    claims = store.claims if claims is None else claims
    backings: list[Backing] = []
    for pod in pods:
        backings += inline_backings(pod.spec.volumes, pod.metadata.namespace)
        for claim in pod.claim_keys():
            backing = _claim_backing(store, claims.get(claim), pod.metadata.namespace, pod.spec.node_name or node)
            if backing is None:
                return None
            backings.append(backing)
    handles: Handles = {}
    for backing in backings:
        if backing.handle and backing.driver and _is_counted(store, backing, node):
            handles.setdefault(backing.driver, set()).add(backing.handle)
    return handles


def _is_counted(store: Store, backing: Backing, node: str) -> bool:
    return backing.in_tree_plugin not in _NOT_COUNTED and is_migrated(store, backing, node) is not False


def _of_driver(handles: Handles | None, driver: str) -> frozenset[str] | None:
    return None if handles is None else frozenset(handles.get(driver, ()))


@per_node(*SLOT_KINDS)
def attachment_handles(store: Store, node: str) -> Handles | None:
    """The volumes of the node's attachments that the scheduler counts: those with an existing CSI PV."""
    if not store.coverage(kinds.ATTACHMENTS).covers_node(node):
        return None
    handles: Handles = {}
    for attachment in store.on_node(kinds.ATTACHMENTS, node):
        pv = attachment.spec.source.persistent_volume_name
        backing = store.links.backings.get(pv)
        if backing is None and pv and not _pvs_known(store, node):
            return None
        if backing is not None and backing.driver and not backing.in_tree_plugin:
            handles.setdefault(attachment.spec.attacher, set()).add(backing.handle)
    return handles


def _present_volumes(store: Store, node: str) -> list[VolumeFacts] | None:
    if any(store.coverage(kind).state is State.LOADING for kind in VOLUME_KINDS):
        return None  # the facts would be gathered again for each batch that arrives
    if node not in store.nodes and not store.coverage(kinds.ATTACHMENTS).covers_node(node):
        return None
    return [facts for facts in volume_facts(store, node).values() if facts.present]


def _attach_error(facts: VolumeFacts) -> VolumeError | None:
    return facts.attachment.status.attach_error if facts.attachment and not facts.detach_started else None


def _pvs_known(store: Store, node: str) -> bool:
    return store.coverage(kinds.PVS).covers_node(node)


def _claim_backing(store: Store, claim: PersistentVolumeClaim | None, namespace: str, node: str) -> Backing | None:
    """What a claim counts as, or None if that is unknown. One without a volume counts under its class's provisioner."""
    uncounted = Backing("")
    if claim is None:
        coverage = store.coverage(kinds.PVCS)
        return uncounted if coverage.covers_namespace(namespace) or coverage.covers_node(node) else None
    if backing := store.links.backings.get(claim.spec.volume_name):
        return backing
    if claim.spec.volume_name and not _pvs_known(store, node):
        return None
    storage_class = store.all(kinds.STORAGE_CLASSES).get(claim.storage_class)
    if storage_class is not None:
        provisioner = storage_class.provisioner
    elif store.coverage(kinds.STORAGE_CLASSES).whole or not claim.storage_class:
        return uncounted
    elif not (provisioner := claim.metadata.annotations.provisioner):
        return None
    plugin = provisioner if provisioner in MIGRATED_TO else ""
    driver = MIGRATED_TO.get(provisioner, provisioner)
    return Backing(driver, driver=driver, handle=f"claim {claim.key}", in_tree_plugin=plugin)
