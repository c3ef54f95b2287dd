"""The VolumeBinding filter: whether a pod's claims are bound within a node's reach, or could be."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from inspector.analysis.scheduling.labels import SelectorIndex, requirements_of
from inspector.analysis.scheduling.node_affinity import admits
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.reasons import (
    ClaimPinned,
    ClaimProblem,
    ClaimUnusable,
    ClassNotAllowed,
    Filter,
    NoFreeVolume,
    NoStorage,
    Plugin,
    Reason,
    Unknown,
    VolumeElsewhere,
)
from inspector.analysis.volumes.claims import is_made_for
from inspector.analysis.volumes.topology import affinity_of
from inspector.model.kinds import CSI_DRIVERS, NODES, PVCS, PVS, STORAGE_CAPACITIES, STORAGE_CLASSES, AnyKind
from inspector.model.meta import NodeSelector, NodeSelectorTerm, Requirement
from inspector.model.node import Node
from inspector.model.pod import Pod, Volume
from inspector.model.quantity import amount
from inspector.model.selectors import selects
from inspector.model.storage import (
    ClaimStatus,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from inspector.store.store import Store

NO_PROVISIONER = "kubernetes.io/no-provisioner"
_BOUND_WITHOUT_SCHEDULER = (ClaimProblem.NOT_PROVISIONED, ClaimProblem.NO_CLASS, ClaimProblem.VOLUME_NOT_BOUND)


@dataclass(frozen=True, slots=True)
class PodClaims:
    """A pod's claims, sorted as the scheduler sorts them before it looks at any node."""

    bound: list[PersistentVolumeClaim]
    waiting: list[PersistentVolumeClaim]  # for the scheduler to choose a node; the smallest first
    problems: list[ClaimUnusable | Unknown]


def pod_claims(overlay: Overlay, pod: Pod) -> PodClaims:
    found = PodClaims([], [], [])
    volumes = {key: volume for volume in pod.spec.volumes if (key := pod.claim_key(volume))}
    for key, volume in volumes.items():
        claim = overlay.claims.get(key)
        if claim is None:
            found.problems.append(_absent(overlay.store, pod, volume, key))
        elif volume.ephemeral is not None and not is_made_for(claim, pod):
            found.problems.append(ClaimUnusable(key, ClaimProblem.NOT_OWNED))
        elif problem := claim_problem(overlay.store, claim):
            found.problems.append(_unless_new(overlay, problem))
        elif is_bound(claim):
            found.bound.append(claim)
        else:
            found.waiting.append(claim)
    found.waiting.sort(key=claim_size)
    return found


def is_bound(claim: PersistentVolumeClaim) -> bool:
    """Whether the claim is bound. The scheduler reads an annotation that files often lack, so the phase counts too."""
    completed = claim.metadata.annotations.bind_completed is not None or claim.status.phase in ("Bound", "")
    return bool(claim.spec.volume_name) and completed


def claim_size(claim: PersistentVolumeClaim) -> int:
    return amount("storage", claim.spec.resources.requests.get("storage")) or 0


def claim_problem(store: Store, claim: PersistentVolumeClaim) -> ClaimUnusable | Unknown | None:
    """Why a claim serves no pod on any node. None if it is bound, or waits for the scheduler."""
    unusable, volume = partial(ClaimUnusable, claim.key), claim.spec.volume_name
    if claim.status.phase == "Lost":
        return unusable(ClaimProblem.VOLUME_MISSING, volume)
    if claim.metadata.deletion_timestamp is not None:
        return unusable(ClaimProblem.DELETING)
    if is_bound(claim):
        if volume in store.pvs:
            return None
        return unusable(ClaimProblem.VOLUME_MISSING, volume) if _is_complete(store, PVS) else _unknown(PVS)
    if volume:
        return unusable(ClaimProblem.VOLUME_NOT_BOUND, volume)
    if not claim.storage_class:
        return unusable(ClaimProblem.NO_CLASS)
    storage_class = store.all(STORAGE_CLASSES).get(claim.storage_class)
    if storage_class is None:
        if store.coverage(STORAGE_CLASSES).whole:
            return unusable(ClaimProblem.NO_SUCH_CLASS, claim.storage_class)
        return _unknown(STORAGE_CLASSES)
    return None if storage_class.waits_for_pod else unusable(ClaimProblem.NOT_PROVISIONED, claim.storage_class)


def binding_filter(overlay: Overlay, pod: Pod) -> Filter | None:
    claims = pod_claims(overlay, pod)
    ties = _volume_ties(overlay.store, claims)
    if not (claims.problems or ties or claims.waiting):
        return None

    def check(node: Node) -> Sequence[Reason | Unknown]:
        found: list[Reason | Unknown] = [*claims.problems, *(tie for tie in ties if not admits(tie.affinity, node))]
        if claims.waiting:
            found += _bind(overlay, claims.waiting, node)[1]
        return found

    return check


def _volume_ties(store: Store, claims: PodClaims) -> list[VolumeElsewhere]:
    """For each bound claim whose volume has a node affinity, the reason that a node outside it gets."""
    return [
        VolumeElsewhere(claim.key, claim.spec.volume_name, affinity)
        for claim in claims.bound
        if (affinity := affinity_of(store, claim.spec.volume_name))
    ]


def volume_affinities(overlay: Overlay, pod: Pod) -> tuple[NodeSelector, ...]:
    """The node affinities of the pod's bound volumes, each once. A node must meet them all."""
    return tuple(dict.fromkeys(each.affinity for each in _volume_ties(overlay.store, pod_claims(overlay, pod))))


def assume_bindings(overlay: Overlay, pod: Pod, node: Node) -> None:
    """Binds the pod's waiting claims in the overlay, or pins them to the node, as the scheduler does."""
    waiting = pod_claims(overlay, pod).waiting
    chosen, _ = _bind(overlay, waiting, node)
    for claim in waiting:
        if pv := chosen.get(claim.key):
            overlay.put_claim(replace(claim, spec=replace(claim.spec, volume_name=pv), status=ClaimStatus("Bound")))
        else:
            annotations = replace(claim.metadata.annotations, selected_node=node.name)
            overlay.put_claim(replace(claim, metadata=replace(claim.metadata, annotations=annotations)))


def _absent(store: Store, pod: Pod, volume: Volume, key: str) -> ClaimUnusable | Unknown:
    if not store.coverage(PVCS).covers_namespace(pod.metadata.namespace):
        return _unknown(PVCS)
    return ClaimUnusable(key, ClaimProblem.MISSING if volume.ephemeral is None else ClaimProblem.NOT_CREATED)


def _unless_new(overlay: Overlay, problem: ClaimUnusable | Unknown) -> ClaimUnusable | Unknown:
    """A claim that only the overlay has was never offered to a provisioner, so it may yet get a volume."""
    if isinstance(problem, Unknown) or problem.problem not in _BOUND_WITHOUT_SCHEDULER:
        return problem
    if overlay.is_made_up(problem.claim):
        return Unknown(Plugin.VOLUME_BINDING, what="a new claim is bound at once, to a volume that may be anywhere")
    return problem


def _is_complete(store: Store, kind: AnyKind) -> bool:
    """A file that only seems to hold all of a kind does not prove that a Bound claim has lost its volume."""
    coverage = store.coverage(kind)
    return coverage.whole and not coverage.assumed


def _unknown(kind: AnyKind) -> Unknown:
    return Unknown(Plugin.VOLUME_BINDING, kind)


def _bind(
    overlay: Overlay, waiting: list[PersistentVolumeClaim], node: Node
) -> tuple[dict[str, str], list[Reason | Unknown]]:
    """The existing volumes that claims would take on the node, by claim, and why others could not be provisioned."""
    pinned = [claim for claim in waiting if claim.metadata.annotations.selected_node]
    for claim in pinned:
        selected = claim.metadata.annotations.selected_node
        if selected != node.name:
            gone = selected not in overlay.nodes and overlay.store.coverage(NODES).whole
            return {}, [ClaimPinned(claim.key, selected, gone)]
    chosen: dict[str, str] = {}
    found = [problem for claim in pinned if (problem := _cannot_provision(overlay, claim, node))]
    for claim in waiting:
        if claim in pinned:
            continue
        if pv := _existing_volume(overlay, claim, node, set(chosen.values())):
            chosen[claim.key] = pv
        elif problem := _cannot_provision(overlay, claim, node):
            found.append(problem if overlay.store.coverage(PVS).whole else _unknown(PVS))
    return chosen, found


class _OpenVolumes:
    """The volumes of one class that a claim may still get."""

    def __init__(self, store: Store, storage_class: str) -> None:
        self.reserved: dict[tuple[str, str], list[PersistentVolume]] = {}  # by the claim's namespace and name
        by_affinity: dict[NodeSelector | None, list[PersistentVolume]] = {}
        for pv in store.pvs.values():
            if pv.storage_class != storage_class or pv.metadata.deletion_timestamp is not None:
                continue
            if reference := pv.spec.claim_ref:
                self.reserved.setdefault((reference.namespace, reference.name), []).append(pv)
            elif pv.status.phase == "Available":
                by_affinity.setdefault(affinity_of(store, pv.name), []).append(pv)
        # Those with the same affinity, the smallest first.
        self.available: SelectorIndex[tuple[NodeSelector | None, list[PersistentVolume]]] = SelectorIndex()
        for affinity, pvs in by_affinity.items():
            pvs.sort(key=_volume_size)
            for term in affinity.node_selector_terms if affinity else [NodeSelectorTerm()]:
                self.available.add(term.match_expressions, (affinity, pvs))


def _existing_volume(overlay: Overlay, claim: PersistentVolumeClaim, node: Node, chosen: set[str]) -> str:
    """The volume that is reserved for the claim, or else the smallest that suits it. Empty if there is none."""
    store, meta = overlay.store, claim.metadata
    volumes = overlay.once((_OpenVolumes, claim.storage_class), partial(_OpenVolumes, store, claim.storage_class))
    for pv in volumes.reserved.get((meta.namespace, meta.name), ()):
        if pv.spec.claim_ref and pv.spec.claim_ref.uid in ("", meta.uid) and _is_large_and_alike(pv, claim):
            return pv.name if admits(affinity_of(store, pv.name), node) else ""

    def is_open(pv: PersistentVolume) -> bool:
        return pv.name not in chosen and pv.name not in overlay.taken_volumes and _suits(pv, claim)

    reachable = (pvs for affinity, pvs in volumes.available.candidates(node.metadata.labels) if admits(affinity, node))
    smallest = [found for pvs in reachable if (found := next(filter(is_open, pvs), None))]
    return min(smallest, key=_volume_size).name if smallest else ""


def _volume_size(pv: PersistentVolume) -> int:
    return amount("storage", (pv.spec.capacity or {}).get("storage")) or 0


def _is_large_and_alike(pv: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    return (
        _volume_size(pv) >= claim_size(claim)
        and (pv.spec.volume_mode or "Filesystem") == (claim.spec.volume_mode or "Filesystem")
        and pv.spec.volume_attributes_class_name == claim.spec.volume_attributes_class_name
    )


def _suits(pv: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    if claim.spec.selector is not None and not selects(claim.spec.selector, pv.metadata.labels):
        return False
    return _is_large_and_alike(pv, claim) and set(claim.spec.access_modes) <= set(pv.spec.access_modes)


def _cannot_provision(overlay: Overlay, claim: PersistentVolumeClaim, node: Node) -> Reason | Unknown | None:
    store, size = overlay.store, claim_size(claim)
    storage_class = store.all(STORAGE_CLASSES)[claim.storage_class]
    name = storage_class.name
    if storage_class.provisioner in ("", NO_PROVISIONER):
        return NoFreeVolume(claim.key, name, size)
    allowed = overlay.once((_allowed_nodes, name), partial(_allowed_nodes, storage_class))
    if allowed is not None and not admits(allowed, node):
        return ClassNotAllowed(claim.key, name, allowed)
    driver = store.csi_drivers.get(storage_class.provisioner)
    if driver is None:
        return None if store.coverage(CSI_DRIVERS).whole else _unknown(CSI_DRIVERS)
    if not driver.spec.storage_capacity:
        return None
    labels = node.metadata.labels
    capacities = overlay.once((_capacities, name), partial(_capacities, store, name)).candidates(labels)
    sizes = (each.maximum_volume_size or each.capacity for each in capacities if selects(each.node_topology, labels))
    largest = max((amount("storage", each) or 0 for each in sizes), default=0)
    if largest >= size:
        return None
    if not store.coverage(STORAGE_CAPACITIES).whole:
        return _unknown(STORAGE_CAPACITIES)
    return NoStorage(claim.key, name, size, largest)


def _allowed_nodes(storage_class: StorageClass) -> NodeSelector | None:
    terms = tuple(
        NodeSelectorTerm(tuple(Requirement(each.key, "In", each.values) for each in term.match_label_expressions))
        for term in storage_class.allowed_topologies
    )
    return NodeSelector(terms) if terms else None


def _capacities(store: Store, storage_class: str) -> SelectorIndex[CSIStorageCapacity]:
    index: SelectorIndex[CSIStorageCapacity] = SelectorIndex()
    for each in store.all(STORAGE_CAPACITIES).values():
        if each.storage_class_name == storage_class and each.node_topology is not None:
            index.add(requirements_of(each.node_topology), each)
    return index
