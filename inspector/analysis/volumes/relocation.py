"""The volumes that must leave a node with its pods, and whether another node can take them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from inspector.analysis.scheduling.binding import binding_filter
from inspector.analysis.scheduling.fit import PodFilters
from inspector.analysis.scheduling.folding import fold
from inspector.analysis.scheduling.node_filters import cordon_filter, node_affinity_filter, taints_filter
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.placer import Placer, replacement
from inspector.analysis.scheduling.reasons import AttachLimit, DriverMissing, Filter, Reason
from inspector.analysis.scheduling.volume_filters import zone_filter
from inspector.analysis.volumes.claims import needs_attach, pod_volumes
from inspector.analysis.volumes.slots import driver_slots, slot_volumes
from inspector.model.backing import Backing
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.store.store import Store


@dataclass(frozen=True, slots=True)
class Move:
    """One volume of a pod that is to leave its node."""

    pod: Pod
    name: str  # the claim, or the name in the pod's spec
    backing: Backing
    attaches: bool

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
        for volume in pod_volumes(store, pod):
            if volume.backing is not None and not pod.finished:
                attaches = needs_attach(store, volume.backing, pod.spec.node_name) is not False
                found.append(Move(pod, volume.claim or volume.name, volume.backing, attaches))
    return found


def homeless(store: Store, all_moves: Iterable[Move], leaving: Collection[str]) -> dict[str, str]:
    """Why no other node can take a pod's volumes, by the pod's key. Requests and other pods are not weighed."""
    overlay = Overlay(store)
    for node in store.nodes.values():
        if node.name in leaving or not node.ready:
            overlay.remove_node(node.name)
    placer = Placer(overlay, _FILTERS)
    found = {}
    for key, pod in {move.pod.key: move.pod for move in all_moves if not move.made_afresh}.items():
        lasting = tuple(each for each in pod.spec.volumes if each.ephemeral is None)
        successor = replacement(overlay, replace(pod, spec=replace(pod.spec, volumes=lasting)))
        if placer.place(successor) is None:
            found[key] = _nearest_miss(overlay, successor)
    return found


def _nearest_miss(overlay: Overlay, pod: Pod) -> str:
    filters = PodFilters(overlay, pod, _FILTERS)
    groups = fold(filters.check(node) for node in overlay.nodes.values())
    if not groups:
        return "no other node is Ready"
    reasons = ", and ".join(text for _, text in groups[0].clauses)
    return f"the nearest is {groups[0].names[0]}, where the pod {reasons}"


def _attach_filter(overlay: Overlay, pod: Pod) -> Filter:
    """Whether an attach would succeed. The scheduler asks less: it passes a node that lacks the driver."""
    store = overlay.store
    drivers = sorted({move.backing.driver for move in moves(store, [pod])} - {""})

    def check(node: Node) -> Sequence[Reason]:
        slots = {each.driver.name: each for each in driver_slots(store, node.name)}
        found: list[Reason] = []
        for driver in drivers:
            if driver not in slots:
                found.append(DriverMissing(driver))
            elif (limit := slots[driver].limit) is not None:
                there = handles([*overlay.pods_on(node.name)], node, driver)
                used = slots[driver].taken + len(there - (slots[driver].pod_handles or frozenset()))
                needed = len(handles([pod], node, driver) - there)
                if needed and used + needed > limit:
                    found.append(AttachLimit(driver, needed, used, limit))
        return found

    def handles(pods: list[Pod], node: Node, driver: str) -> set[str]:
        return (slot_volumes(store, pods, node.name) or {}).get(driver, set())

    return check


_FILTERS = (cordon_filter, taints_filter, node_affinity_filter, binding_filter, zone_filter, _attach_filter)
