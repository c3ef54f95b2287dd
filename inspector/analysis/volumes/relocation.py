"""The volumes that must leave a node with its pods, and whether another node can take them."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from inspector.analysis.nodes.status import takes_pods
from inspector.analysis.scheduling.node_affinity import admits, may_run_on
from inspector.analysis.scheduling.taints import barring_taints
from inspector.analysis.volumes.claims import needs_attach, pod_volumes
from inspector.analysis.volumes.topology import affinity_of, describe_affinity
from inspector.model.backing import Backing, backing_of_name
from inspector.model.kinds import ATTACHMENTS
from inspector.model.meta import NodeSelector
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.store.store import Store


@dataclass(frozen=True, slots=True)
class Move:
    pod: Pod
    name: str  # the claim, or the name in the pod's spec
    backing: Backing
    attaches: bool
    affinity: NodeSelector | None

    @property
    def made_afresh(self) -> bool:
        """A generic ephemeral volume is deleted with its pod."""
        pod = self.pod
        return any(each.ephemeral is not None and pod.claim_key(each) == self.name for each in pod.spec.volumes)

    @property
    def inline_csi(self) -> bool:
        """The driver makes it for this pod alone, mostly to hand it secrets."""
        return any(each.csi is not None and each.name == self.name for each in self.pod.spec.volumes)


def moves(store: Store, pods: Iterable[Pod]) -> list[Move]:
    found = []
    for pod in pods:
        for volume in () if pod.finished else pod_volumes(store, pod):
            if volume.backing is not None:
                affinity = affinity_of(store, volume.pv)
                attaches = needs_attach(store, volume.backing, pod.spec.node_name) is not False
                found.append(Move(pod, volume.claim or volume.name, volume.backing, attaches, affinity))
    return found


def homeless(store: Store, all_moves: Iterable[Move], leaving: Collection[str]) -> dict[str, str]:
    """Why no other node can take a pod's volumes, by the pod's key. Requests and other pods are not weighed."""
    by_pod: dict[str, list[Move]] = {}
    for move in all_moves:
        if not move.made_afresh:
            by_pod.setdefault(move.pod.key, []).append(move)
    others = [node for node in store.nodes.values() if takes_pods(node) and node.name not in leaving]
    slots = _Slots(store)
    reasons = {key: _place(store, together, others, slots) for key, together in by_pod.items()}
    return {key: reason for key, reason in reasons.items() if reason}


class _Slots:
    """Attach slots in use, by what nodes and attachments list, plus those that this drain would take."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._taken: dict[str, set[Backing]] = {}

    def fit(self, node: Node, wanted: set[Backing]) -> bool:
        csi_node = self._store.csi_nodes.get(node.name)
        attached = {each.name for each in node.status.volumes_attached}
        listed = Counter(backing_of_name(name).driver for name in attached)
        attachments = Counter(each.spec.attacher for each in self._store.on_node(ATTACHMENTS, node.name))
        more = Counter(
            each.driver for each in wanted | self._taken.get(node.name, set()) if each.volume not in attached
        )
        for name in {each.driver for each in wanted}:
            driver = csi_node.driver(name) if csi_node else None
            if driver and driver.limit is not None and max(listed[name], attachments[name]) + more[name] > driver.limit:
                return False
        return True

    def take(self, node: Node, wanted: set[Backing]) -> None:
        self._taken.setdefault(node.name, set()).update(wanted)


def _place(store: Store, together: list[Move], nodes: list[Node], slots: _Slots) -> str:
    nodes = [node for node in nodes if not any(barring_taints(together[0].pod.spec.tolerations, node))]
    if not nodes:
        return "no other node is Ready, uncordoned and free of taints that it does not tolerate"
    if not (nodes := [node for node in nodes if may_run_on(together[0].pod.spec, node)]):
        return "no other usable node meets the pod's node selector and affinity"
    for move in together:
        if move.affinity is not None and not (nodes := [node for node in nodes if admits(move.affinity, node)]):
            return f"{move.name} needs {describe_affinity(move.affinity)}, which no other node that fits has"
    drivers = sorted({move.backing.driver for move in together} - {""})
    for name in drivers:
        nodes = [node for node in nodes if (csi := store.csi_nodes.get(node.name)) and csi.driver(name)]
        if not nodes:
            return f"driver {name} is registered on no other node that fits"
    wanted = {move.backing for move in together if move.backing.driver and move.backing.handle}
    home = next((node for node in nodes if slots.fit(node, wanted)), None)
    if home is None:
        return f"no other node that fits has enough free attach slots for {', '.join(drivers)}"
    slots.take(home, wanted)
    return ""
