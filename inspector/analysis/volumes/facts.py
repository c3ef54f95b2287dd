"""The facts about each volume on one node, gathered from its pods, its VolumeAttachments and its status."""

from dataclasses import dataclass, field

from inspector.analysis.volumes.claims import PodVolume, needs_attach, pod_volumes
from inspector.model import kinds
from inspector.model.backing import (
    NAMED_IN_TREE,
    Backing,
    attachment_name,
    backing_of_inline_attachment,
    backing_of_name,
)
from inspector.model.meta import key_of, split_key
from inspector.model.node import CONTROLLER_MANAGED_ATTACH
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.storage import VolumeAttachment
from inspector.store.store import Store, per_node

VOLUME_KINDS = (
    kinds.NODES,
    kinds.PODS,
    kinds.PVS,
    kinds.PVCS,
    kinds.ATTACHMENTS,
    kinds.CSI_NODES,
    kinds.CSI_DRIVERS,
)


@dataclass(slots=True)
class VolumeFacts:
    """What the objects say of one volume on one node. None means unknown. It is cached, so do not change it."""

    node: str
    id: str  # unique on the node
    volume: str = ""  # the unique name, where it has one
    backing: Backing | None = None
    pv: str = ""
    claim: str = ""
    inline_name: str = ""  # its name in the pod's spec, for an inline volume that has no handle
    pods: list[Pod] = field(default_factory=list)
    attachment: VolumeAttachment | None = None
    unbound: str = ""  # why a pod's claim leads to no volume
    needs_attach: bool | None = None  # by the controller, on this node
    desired: bool | None = None
    attached: bool | None = None  # in volumesAttached
    in_use: bool | None = None  # in volumesInUse
    # Stricter than `holds`: the controller counts it as attached here, and so attaches it to no second node. After a
    # failed attach or detach it is uncertain, and lets another node try although the disk may still be here.
    blocks_attach: bool = False
    # Stricter than `not exclusive`: access modes say so. A name in a node's status does not tell them.
    shareable: bool = False

    @property
    def name(self) -> str:
        """What a person would call the volume."""
        handle = self.backing.handle if self.backing else ""
        attachment = self.attachment.name if self.attachment else ""
        return self.claim or self.pv or handle or self.inline_name or self.volume or attachment

    @property
    def refs(self) -> tuple[ObjectRef, ...]:
        """The objects that stand for the volume, the most telling first."""
        attachment = self.attachment.name if self.attachment else ""
        named = (("pv", self.pv), ("pvc", self.claim), ("volumeattachment", attachment), ("volume", self.volume))
        return tuple(ObjectRef(kind, name) for kind, name in named if name)

    @property
    def driver(self) -> str:
        """The CSI driver, or nothing."""
        if self.backing is not None and self.backing.driver:
            return self.backing.driver
        return self.attachment.spec.attacher if self.attachment else ""

    @property
    def present(self) -> bool:
        """It has a VolumeAttachment, in whatever state, or an entry in volumesAttached."""
        return self.attachment is not None or bool(self.attached)

    @property
    def attach_pending(self) -> bool:
        """It has a VolumeAttachment that the driver has not marked as attached."""
        return self.attachment is not None and not self.attachment.status.attached

    @property
    def detach_started(self) -> bool:
        """Its VolumeAttachment is being deleted."""
        return self.attachment is not None and self.attachment.metadata.deletion_timestamp is not None

    @property
    def holds(self) -> bool:
        """The node has the disk, or may still have it: an attach has succeeded, or a detach has not ended."""
        return bool(self.attached or self.detach_started or (self.attachment and self.attachment.status.attached))

    @property
    def wanting_pods(self) -> list[Pod]:
        """The pods for whose sake the controller keeps it attached."""
        return [pod for pod in self.pods if not pod.terminated]

    @property
    def exclusive(self) -> bool:
        """It is known to fit one node at a time."""
        return self.backing is not None and bool(self.backing.volume) and not self.backing.shared


@per_node(*VOLUME_KINDS)
def volume_facts(store: Store, node: str) -> dict[str, VolumeFacts]:
    """Every volume that the node's pods, VolumeAttachments or status name, by its ID."""
    return _FactCollector(store, node).run() if node else {}


class _FactCollector:
    """Joins what the three sources say, so that each volume of a node has one entry."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, name
        self.node = store.nodes.get(name)
        self.gone = store.is_gone(kinds.NODES, name)
        status = self.node.status if self.node else None
        self.attached = {volume.name for volume in status.volumes_attached} if status else set()
        self.in_use = set(status.volumes_in_use) if status else set()
        self.listed = self.attached | self.in_use
        self.found: dict[str, VolumeFacts] = {}
        self.without_pv: dict[str, VolumeFacts] = {}
        self.unresolved_claims = False

    def run(self) -> dict[str, VolumeFacts]:
        for attachment in sorted(self.store.on_node(kinds.ATTACHMENTS, self.name), key=lambda each: each.name):
            self._add_attachment(attachment)
        for pod in self.store.links.pods_with_storage[self.name].values():
            for volume in pod_volumes(self.store, pod):
                self._add_pod(pod, volume)
        for volume_name in self.listed - self.found.keys():
            self._add_listed(volume_name)
        for facts in self.found.values():
            self._conclude(facts)
        return self.found

    def _facts_for(self, backing: Backing | None, pv: str, fallback_id: str) -> VolumeFacts:
        volume = backing.volume if backing else ""
        if backing and backing.in_tree_volume in self.listed and volume not in self.listed:
            volume = backing.in_tree_volume  # a cluster from before the migration
        facts = self.found.get(volume or fallback_id)
        if facts is None:
            facts = self.found[volume or fallback_id] = VolumeFacts(
                self.name, volume or fallback_id, volume, backing, pv
            )
        elif pv and (not facts.pv or pv < facts.pv):  # several PVs may name one disk
            facts.pv, facts.backing = pv, backing
        return facts

    def _add_attachment(self, attachment: VolumeAttachment) -> None:
        pv = attachment.spec.source.persistent_volume_name
        backing = self.store.links.backings.get(pv) or backing_of_inline_attachment(attachment)
        if backing is None:
            # The attachment's name is a hash of the volume, so it can be matched even when the PV is gone.
            listed = map(backing_of_name, self.listed)
            backing = next((each for each in listed if attachment_name(each, self.name) == attachment.name), None)
        facts = self._facts_for(backing, pv, f"pv {pv}" if pv else f"attachment {attachment.name}")
        if facts.attachment is not None:
            second = f"attachment {attachment.name}"
            facts = self.found[second] = VolumeFacts(self.name, second, facts.volume, backing, pv)
        facts.attachment = attachment
        if pv not in self.store.pvs:
            self.without_pv[pv] = facts

    def _add_pod(self, pod: Pod, volume: PodVolume) -> None:
        if volume.backing is None and volume.pv and volume.pv in self.without_pv:
            facts = self.without_pv[volume.pv]
        else:
            fallback_id = f"claim {volume.claim}" if volume.claim else f"inline {pod.key} {volume.name}"
            facts = self._facts_for(volume.backing, volume.pv, fallback_id)
            if not volume.claim and not facts.volume:
                facts.inline_name = volume.name
        if volume.claim and (not facts.claim or volume.claim < facts.claim):
            facts.claim = volume.claim
        facts.unbound = facts.unbound or volume.unbound
        if not any(each is pod for each in facts.pods):
            facts.pods.append(pod)
        if volume.backing is None and not volume.unbound and not pod.terminated:
            self.unresolved_claims = True

    def _add_listed(self, volume: str) -> None:
        pvs = self.store.links.pvs_by_volume[volume]
        pv = min(pvs, default="")
        self.found[volume] = VolumeFacts(self.name, volume, volume, pvs[pv] if pv else backing_of_name(volume), pv)

    def _conclude(self, facts: VolumeFacts) -> None:
        facts.pods.sort(key=lambda pod: pod.key)
        pv = self.store.pvs.get(facts.pv)
        if not facts.claim and pv is not None and (reference := pv.spec.claim_ref):
            facts.claim = key_of(reference.namespace, reference.name)
        if self.gone or (self.node and (facts.volume or facts.backing or facts.unbound)):
            facts.attached, facts.in_use = facts.volume in self.attached, facts.volume in self.in_use
        elif self.node and facts.attachment:
            facts.attached = facts.in_use = False  # no listed name has its hash
        facts.needs_attach = self._needs_attach(facts)
        facts.desired = self._desired(facts)
        facts.blocks_attach = self._blocks_attach(facts)
        modes_known = pv is not None or bool(facts.pods and not facts.claim)
        facts.shareable = modes_known and facts.backing is not None and facts.backing.shared

    def _blocks_attach(self, facts: VolumeFacts) -> bool:
        if facts.attached:
            return True
        attachment = facts.attachment
        if attachment is None or not attachment.status.attached or attachment.status.detach_error:
            return False
        # The status entry goes before the detach starts, and with the Node.
        return facts.detach_started or self.node is None

    def _needs_attach(self, facts: VolumeFacts) -> bool | None:
        # Only the controller attaches in a way that shows, whatever a file has kept of the node's annotations.
        unmanaged = self.node is not None and CONTROLLER_MANAGED_ATTACH not in self.node.metadata.annotations
        if unmanaged and not facts.present:
            return False
        backing = facts.backing
        if backing is None:
            return None
        if facts.volume != backing.volume:
            return True  # attached by the in-tree plugin
        needed = needs_attach(self.store, backing, self.name)
        if needed is None and (facts.present or facts.in_use or self._seen_attaching(facts, backing.driver)):
            return True  # only volumes that attach are ever listed
        return needed

    def _seen_attaching(self, facts: VolumeFacts, driver: str) -> bool:
        """Whether the volume is held elsewhere, or its driver has attached another one here."""
        if facts.exclusive and self.store.links.nodes_holding(facts.volume):
            return True
        return any(name.startswith(f"kubernetes.io/csi/{driver}^") for name in self.attached)

    def _all_users_known(self, facts: VolumeFacts) -> bool:
        """Whether every pod here that could use the volume was read. Only pods of its namespace can use a claim."""
        coverage = self.store.coverage(kinds.PODS)
        if coverage.covers_node(self.name):
            return True
        only_pv = len(self.store.links.pvs_by_volume[facts.volume]) == 1
        return only_pv and bool(facts.claim) and coverage.covers_namespace(split_key(facts.claim)[0])

    def _desired(self, facts: VolumeFacts) -> bool | None:
        if self.gone or facts.needs_attach is False or facts.unbound:
            return False
        if facts.wanting_pods:
            resolved = not facts.pv or facts.pv in self.store.pvs
            return True if self.node and facts.needs_attach and resolved else None
        if not self._all_users_known(facts) or self.unresolved_claims:
            return None
        # A plugin whose names we cannot derive, such as FlexVolume, may well be wanted by one of the pods.
        foreign = facts.backing and not facts.backing.driver and facts.backing.type not in NAMED_IN_TREE
        return None if foreign and not facts.pods else False
