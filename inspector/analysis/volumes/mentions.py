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
from inspector.model.meta import key_of
from inspector.model.node import CONTROLLER_MANAGED_ATTACH
from inspector.model.pod import Pod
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
    """One (volume, node) pair. None is unknown. Not to be changed once `mentions` has returned it."""

    node: str
    id: str  # unique on the node
    volume: str = ""  # the unique name, where it has one
    backing: Backing | None = None
    pv: str = ""
    claim: str = ""
    pods: list[Pod] = field(default_factory=list)
    attachment: VolumeAttachment | None = None
    unbound: str = ""  # why a pod's claim leads to no volume
    needs_attach: bool | None = None  # by the controller, on this node
    desired: bool | None = None
    attached: bool | None = None  # in volumesAttached
    in_use: bool | None = None  # in volumesInUse

    @property
    def present(self) -> bool:
        return self.attachment is not None or bool(self.attached)

    @property
    def wanting_pods(self) -> list[Pod]:
        return [pod for pod in self.pods if not pod.terminated]

    @property
    def exclusive(self) -> bool:
        return self.backing is not None and bool(self.backing.volume) and not self.backing.shared


@per_node(*VOLUME_KINDS)
def mentions(store: Store, node: str) -> dict[str, VolumeFacts]:
    return _Gathering(store, node).run() if node else {}


class _Gathering:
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
        for pod in self.store.on_node(kinds.PODS, self.name):
            for volume in pod_volumes(self.store, pod):
                self._add_pod(pod, volume)
        for volume_name in self.listed - self.found.keys():
            self._add_listed(volume_name)
        for mention in self.found.values():
            self._conclude(mention)
        return self.found

    def _mention(self, backing: Backing | None, pv: str, fallback_id: str) -> VolumeFacts:
        volume = backing.volume if backing else ""
        if backing and backing.in_tree_volume in self.listed and volume not in self.listed:
            volume = backing.in_tree_volume  # a cluster from before the migration
        mention = self.found.get(volume or fallback_id)
        if mention is None:
            mention = self.found[volume or fallback_id] = VolumeFacts(
                self.name, volume or fallback_id, volume, backing, pv
            )
        elif pv and (not mention.pv or pv < mention.pv):  # several PVs may name one disk
            mention.pv, mention.backing = pv, backing
        return mention

    def _add_attachment(self, attachment: VolumeAttachment) -> None:
        pv = attachment.spec.source.persistent_volume_name
        backing = self.store.links.backings.get(pv) or backing_of_inline_attachment(attachment)
        if backing is None:
            # The attachment's name is a hash of the volume, so it can be matched even when the PV is gone.
            listed = map(backing_of_name, self.listed)
            backing = next((each for each in listed if attachment_name(each, self.name) == attachment.name), None)
        mention = self._mention(backing, pv, f"pv {pv}" if pv else f"attachment {attachment.name}")
        if mention.attachment is not None:
            second = f"attachment {attachment.name}"
            mention = self.found[second] = VolumeFacts(self.name, second, mention.volume, backing, pv)
        mention.attachment = attachment
        if pv not in self.store.pvs:
            self.without_pv[pv] = mention

    def _add_pod(self, pod: Pod, volume: PodVolume) -> None:
        if volume.backing is None and volume.pv and volume.pv in self.without_pv:
            mention = self.without_pv[volume.pv]
        else:
            fallback_id = f"claim {volume.claim}" if volume.claim else f"inline {pod.key} {volume.name}"
            mention = self._mention(volume.backing, volume.pv, fallback_id)
        if volume.claim and (not mention.claim or volume.claim < mention.claim):
            mention.claim = volume.claim
        mention.unbound = mention.unbound or volume.unbound
        if not any(each is pod for each in mention.pods):
            mention.pods.append(pod)
        if volume.backing is None and not volume.unbound and not pod.terminated:
            self.unresolved_claims = True

    def _add_listed(self, volume: str) -> None:
        pvs = self.store.links.pvs_by_volume[volume]
        pv = min(pvs, default="")
        self.found[volume] = VolumeFacts(self.name, volume, volume, pvs[pv] if pv else backing_of_name(volume), pv)

    def _conclude(self, mention: VolumeFacts) -> None:
        mention.pods.sort(key=lambda pod: pod.key)
        pv = self.store.pvs.get(mention.pv)
        if not mention.claim and pv is not None and (reference := pv.spec.claim_ref):
            mention.claim = key_of(reference.namespace, reference.name)
        if self.gone or (self.node and (mention.volume or mention.backing or mention.unbound)):
            mention.attached, mention.in_use = mention.volume in self.attached, mention.volume in self.in_use
        elif self.node and mention.attachment:
            mention.attached = mention.in_use = False  # no listed name has its hash
        mention.needs_attach = self._needs_attach(mention)
        mention.desired = self._desired(mention)

    def _needs_attach(self, mention: VolumeFacts) -> bool | None:
        if self.node is not None and CONTROLLER_MANAGED_ATTACH not in self.node.metadata.annotations:
            return False
        backing = mention.backing
        if backing is None:
            return None
        if mention.volume != backing.volume:
            return True  # attached by the in-tree plugin
        needed = needs_attach(self.store, backing, self.name)
        if needed is None and (mention.present or mention.in_use or self._seen_attaching(mention, backing.driver)):
            return True  # only volumes that attach are ever listed
        return needed

    def _seen_attaching(self, mention: VolumeFacts, driver: str) -> bool:
        """The volume is held elsewhere, or its driver has attached another one here."""
        if mention.exclusive and self.store.links.nodes_holding(mention.volume):
            return True
        return any(name.startswith(f"kubernetes.io/csi/{driver}^") for name in self.attached)

    def _desired(self, mention: VolumeFacts) -> bool | None:
        if self.gone or mention.needs_attach is False or mention.unbound:
            return False
        if mention.wanting_pods:
            resolved = not mention.pv or mention.pv in self.store.pvs
            return True if self.node and mention.needs_attach and resolved else None
        if not self.store.coverage(kinds.PODS).covers_node(self.name) or self.unresolved_claims:
            return None
        # A plugin whose names we cannot derive, such as FlexVolume, may well be wanted by one of the pods.
        foreign = mention.backing and not mention.backing.driver and mention.backing.type not in NAMED_IN_TREE
        return None if foreign and not mention.pods else False
