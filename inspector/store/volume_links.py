"""Indexes between pods, claims, volumes and attachments, and the nodes that a change to one of them concerns."""

from collections.abc import Iterable, Mapping

from inspector.model import kinds
from inspector.model.backing import Backing, backing_of_inline_attachment, backing_of_pv, inline_backings
from inspector.model.meta import KubeObject
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.recent import Recent
from inspector.model.storage import PersistentVolume, PersistentVolumeClaim, VolumeAttachment
from inspector.store.index import Index

# A volume of unknown access modes that this many objects name is taken to be shared.
_CROWD = 16
LINKED_KINDS = frozenset({kinds.NODES, kinds.PODS, kinds.PVS, kinds.PVCS, kinds.ATTACHMENTS})


class VolumeLinks:
    """Indexes from pods to claims, PVs and attachments, and from a volume's unique name to its nodes."""

    def __init__(self, claims: Mapping[str, PersistentVolumeClaim]) -> None:
        self._claims = claims
        self.backings: dict[str, Backing] = {}  # by the PV's name
        self.pvs_by_volume: Index[Backing] = Index()
        self.claims_by_pv: Index[PersistentVolumeClaim] = Index()
        self.pods_by_claim: Index[Pod] = Index()
        self.pods_with_storage: Index[Pod] = Index()  # by node; the store adds no other pod here
        self.attachments_by_pv: Index[VolumeAttachment] = Index()
        # Unique name → nodes, where no PV stands between: a node's status, and inline volumes.
        self._named_on: Index[str] = Index()
        self._inline_exclusive: Index[str] = Index()  # those of the above that may be on one node only
        # (node, claim or unique name) → when we saw the last pod there let go of it.
        self.released_at: Recent[tuple[str, str], float] = Recent(20_000)

    def add(self, key: str, found: KubeObject) -> None:
        if isinstance(found, Pod):
            self.pods_with_storage.add(found.spec.node_name, key, found)
            for claim in found.claim_keys():
                self.pods_by_claim.add(claim, key, found)
        elif isinstance(found, PersistentVolume):
            backing = self.backings[key] = backing_of_pv(found)
            for name in _names(backing):
                self.pvs_by_volume.add(name, key, backing)
        elif isinstance(found, PersistentVolumeClaim):
            self.claims_by_pv.add(found.spec.volume_name, key, found)
        elif isinstance(found, VolumeAttachment):
            self.attachments_by_pv.add(found.spec.source.persistent_volume_name, key, found)
        for name, exclusive in _named_volumes(found):
            member, node = f"{type(found).__name__} {key}", found.nodes()[0]
            self._named_on.add(name, member, node)
            if exclusive:
                self._inline_exclusive.add(name, member, node)

    def discard(self, key: str, found: KubeObject) -> None:
        if isinstance(found, Pod):
            self.pods_with_storage.discard(found.spec.node_name, key)
            for claim in found.claim_keys():
                self.pods_by_claim.discard(claim, key)
        elif isinstance(found, PersistentVolume):
            for name in _names(self.backings.pop(key)):
                self.pvs_by_volume.discard(name, key)
        elif isinstance(found, PersistentVolumeClaim):
            self.claims_by_pv.discard(found.spec.volume_name, key)
        elif isinstance(found, VolumeAttachment):
            self.attachments_by_pv.discard(found.spec.source.persistent_volume_name, key)
        for name, _ in _named_volumes(found):
            member = f"{type(found).__name__} {key}"
            self._named_on.discard(name, member)
            self._inline_exclusive.discard(name, member)

    def note_release(self, pod: Pod, at: float) -> None:
        for name in pod.claim_keys() + [name for name, _ in _named_volumes(pod)]:
            self.released_at.remember((pod.spec.node_name, name), at)

    def named_volumes(self) -> Iterable[str]:
        """The unique names in nodes' statuses and inline volumes."""
        return self._named_on

    def is_crowded(self, pv: str) -> bool:
        """So many name it that, where its access modes are unknown, it is taken to be shared."""
        pods = sum(len(self.pods_by_claim[claim]) for claim in self.claims_by_pv[pv])
        return max(pods, len(self.attachments_by_pv[pv])) >= _CROWD

    def is_widely_named(self, volume: str) -> bool:
        """Whether many nodes have this unique name, found without a walk over them."""
        return len(self._named_on[volume]) >= _CROWD or any(map(self.is_crowded, self.pvs_by_volume[volume]))

    def nodes_of_claim(self, claim: str) -> set[str]:
        return {pod.spec.node_name for pod in self.pods_by_claim[claim].values()}

    def nodes_of_pv(self, pv: str) -> set[str]:
        if not pv:
            return set()
        nodes = {attachment.spec.node_name for attachment in self.attachments_by_pv[pv].values()}
        for claim in self.claims_by_pv[pv]:
            nodes |= self.nodes_of_claim(claim)
        return nodes

    def nodes_of_volume(self, volume: str) -> set[str]:
        """Every node that mentions a unique name, in any way."""
        return self.nodes_holding(volume).union(*map(self.nodes_of_pv, self.pvs_by_volume[volume]))

    def nodes_holding(self, volume: str) -> set[str]:
        """The nodes whose status, attachments or inline volumes name it; not those that only claim it."""
        nodes = set(self._named_on[volume].values())
        for pv, backing in self.pvs_by_volume[volume].items():
            nodes.update(attachment.spec.node_name for attachment in self.attachments_by_pv[pv].values())
            for name in _names(backing):
                nodes.update(self._named_on[name].values())
        return nodes

    def concerned(self, key: str, found: KubeObject) -> set[str]:
        """The nodes, beside the object's own, whose volumes it has a say in.

        A volume that many nodes may share does not tie them together, or one pod would concern thousands.
        """
        nodes: set[str] = set()
        if isinstance(found, Pod):
            for claim_key in found.claim_keys():
                if claim := self._claims.get(claim_key):
                    nodes |= self._rivals_for_pv(claim.spec.volume_name)
        elif isinstance(found, PersistentVolume):
            nodes = self.nodes_of_pv(key) | self.nodes_of_volume(self.backings[key].volume)
        elif isinstance(found, PersistentVolumeClaim):
            nodes = self.nodes_of_claim(key) | self._rivals_for_pv(found.spec.volume_name)
            if backing := self.backings.get(found.spec.volume_name):
                nodes |= self.nodes_of_pv(found.spec.volume_name) | self.nodes_of_volume(backing.volume)
        elif isinstance(found, VolumeAttachment):
            nodes = self._rivals_for_pv(found.spec.source.persistent_volume_name)
        for name, _ in _named_volumes(found):
            nodes |= self._rivals(name)
        return nodes

    def _rivals_for_pv(self, pv: str) -> set[str]:
        backing = self.backings.get(pv)
        if backing is None:
            attachments = self.attachments_by_pv[pv].values()
            return {each.spec.node_name for each in attachments} if pv and len(attachments) < _CROWD else set()
        return self._rivals(backing.volume) if backing.volume else set()

    def _rivals(self, volume: str) -> set[str]:
        backings = self.pvs_by_volume[volume].values()
        if volume in self._inline_exclusive or not all(backing.shared for backing in backings):
            return self.nodes_of_volume(volume)
        return self.nodes_of_volume(volume) if not backings and len(self._named_on[volume]) < _CROWD else set()


def _names(backing: Backing) -> list[str]:
    return [name for name in (backing.volume, backing.in_tree_volume) if name]


def _named_volumes(found: KubeObject) -> list[tuple[str, bool]]:
    """Unique names, each with whether the object itself says that the volume is for one node only."""
    if isinstance(found, Pod):
        backings = inline_backings(found.spec.volumes, found.metadata.namespace)
        return [(name, not backing.shared) for backing in backings for name in _names(backing)]
    if isinstance(found, Node):
        names = (*(volume.name for volume in found.status.volumes_attached), *found.status.volumes_in_use)
        return [(name, False) for name in dict.fromkeys(names)]
    if isinstance(found, VolumeAttachment) and (backing := backing_of_inline_attachment(found)):
        return [(backing.volume, not backing.shared)]
    return []
