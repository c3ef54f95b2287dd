"""The volumes that cannot follow their pods, and the data that goes with the pods or the nodes."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.pods.drain import empty_dirs
from inspector.analysis.rehearsal.fates import Fate, Mode
from inspector.analysis.scheduling.node_affinity import admits
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.placer import nodes_worth_trying
from inspector.analysis.volumes.claims import pod_volumes
from inspector.analysis.volumes.topology import affinity_of
from inspector.model.meta import NodeSelector
from inspector.model.node import HOSTNAME
from inspector.model.pod import Pod, PodSpec
from inspector.model.refs import ObjectRef
from inspector.store.store import Store


@dataclass(frozen=True, slots=True)
class TrappedVolume:
    """A volume that no node that stays can reach."""

    claim: ObjectRef
    pv: str
    pod: Pod
    affinity: NodeSelector
    zone: str  # where it is, or empty if it is on the pod's node itself

    @property
    def is_local(self) -> bool:
        return _names_one_node(self.affinity)


class DataKind(StrEnum):
    """Where data is kept that does not outlive its pod or node. The values are public."""

    LOCAL = "local-volume"  # on the node's own disk
    EPHEMERAL = "ephemeral-volume"
    EMPTY_DIR = "emptydir"


@dataclass(frozen=True, slots=True)
class LostData:
    """One volume whose contents the replacement does not get."""

    kind: DataKind
    pod: Pod
    volume: str  # the claim's key, or the name in the pod's spec


def trapped_volumes(overlay: Overlay, fates: Sequence[Fate], staying: Container[str]) -> list[TrappedVolume]:
    store, found = overlay.store, {}
    for pod in (each.pod for each in fates if not each.goes_with_node and (not each.to or each.unknowns)):
        claimed = {each.name: each for each in pod.spec.volumes if each.persistent_volume_claim}
        for volume in pod_volumes(store, pod):
            affinity = affinity_of(store, volume.pv)
            if affinity is None or volume.name not in claimed:
                continue
            names = nodes_worth_trying(overlay, Pod(pod.metadata, PodSpec(volumes=(claimed[volume.name],))))
            if not any(name in staying and admits(affinity, overlay.nodes[name]) for name in names):
                zone = _zone_of(store, pod, affinity)
                found[volume.pv] = TrappedVolume(ObjectRef("pvc", volume.claim), volume.pv, pod, affinity, zone)
    return sorted(found.values(), key=lambda each: each.claim)


def lost_data(store: Store, mode: Mode, fates: Sequence[Fate]) -> list[LostData]:
    """The data that moving pods leave behind.

    A local volume outlives a drain, because its pod waits for it. A volume that is only a path is left behind.
    """
    found = []
    for fate in fates:
        pod = fate.pod
        if fate.goes_with_node or fate.stays or not pod.spec.volumes:
            continue
        found += [LostData(DataKind.EMPTY_DIR, pod, name) for name in empty_dirs(pod)]
        made_afresh = {each.name for each in pod.spec.volumes if each.ephemeral is not None}
        for volume in pod_volumes(store, pod):
            if volume.name in made_afresh:
                found.append(LostData(DataKind.EPHEMERAL, pod, volume.claim))
            elif volume.backing is not None and volume.pv:
                affinity = affinity_of(store, volume.pv)
                on_node = _names_one_node(affinity) if affinity else volume.backing.type in ("hostPath", "local")
                if on_node and (affinity is None or (mode is not Mode.DRAIN and not fate.preempted_by)):
                    found.append(LostData(DataKind.LOCAL, pod, volume.claim))
    return found


def selects_one_node(pod: Pod) -> bool:
    required = pod.spec.affinity.node_affinity.required
    return HOSTNAME in (pod.spec.node_selector or {}) or (required is not None and _names_one_node(required))


def _zone_of(store: Store, pod: Pod, affinity: NodeSelector) -> str:
    node = store.nodes.get(pod.spec.node_name)
    return "" if node is None or _names_one_node(affinity) else node.zone


def _names_one_node(affinity: NodeSelector) -> bool:
    """Local drivers have labels of their own for the node, such as topology.topolvm.io/node and openebs.io/nodename."""
    terms = affinity.node_selector_terms
    return len(terms) == 1 and any(
        each.key.lower().endswith(("hostname", "/node", "nodename", "nodeid")) and len(each.values) == 1
        for each in terms[0].match_expressions
    )
