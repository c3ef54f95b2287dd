"""The volumes of a node that is drained: which must move, which cannot, and which the drain waits for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from inspector.actions import survey
from inspector.actions.job import Job, ref_of
from inspector.actions.plan import Topic, Unknowns
from inspector.analysis.pods.drain import PodDecision
from inspector.analysis.volumes import relocation
from inspector.analysis.volumes.states import volumes_on
from inspector.model import kinds
from inspector.model.backing import Backing
from inspector.model.errors import ClusterError
from inspector.model.node import Node
from inspector.model.refs import ObjectRef
from inspector.store.store import Store


class VolumeOutcome(StrEnum):
    """What a drain means for a volume."""

    MOVES = "moves"  # with its pod
    DELETED = "deleted"  # it is ephemeral
    LEFT_ON_NODE = "left-on-node"  # it is a path on the node
    UNUSED = "unused"  # its pod has gone already, as when a drain is run again


@dataclass(frozen=True)
class DrainVolume:
    """One volume of a node that is drained."""

    ref: ObjectRef  # its claim, or else its PV, or else the volume itself
    backing: Backing
    outcome: VolumeOutcome
    attached: bool  # so that there is a detach to wait for
    error: str = ""  # from its attachment


@dataclass
class DrainVolumes:
    """What a plan has found about one node's volumes."""

    volumes: list[DrainVolume] = field(default_factory=list)
    stranded: dict[ObjectRef, str] = field(default_factory=dict)  # pods whose volumes no other node can take, and why
    unknown: Unknowns = field(default_factory=dict)


def survey_volumes(
    job: Job, nodes: Sequence[Node], pods: Mapping[str, Sequence[PodDecision]]
) -> dict[str, DrainVolumes]:
    """Find what becomes of these nodes' volumes. They are weighed together, as they share the other nodes' slots."""
    unknown: Unknowns = {}
    decisions = [each for node in nodes for each in pods[node.name]]
    try:
        attachments = job.every(kinds.ATTACHMENTS)
    except ClusterError as error:
        attachments = []
        unknown[Topic.ATTACHMENTS] = str(error)
    attached_pvs = [each.spec.source.persistent_volume_name for each in attachments if each.spec.node_name in pods]
    try:
        store = survey.with_volumes(job, [each.pod for each in decisions], attached_pvs)
    except ClusterError as error:
        return {node.name: DrainVolumes(unknown={Topic.VOLUMES: str(error)}) for node in nodes}
    survey.fill(store, kinds.ATTACHMENTS, attachments)
    survey.fill(store, kinds.PODS, [each.pod for each in decisions])
    going = [each.pod for each in decisions if each.must_go]
    stranded: dict[str, str] = {}
    if relocation.moves(store, going):
        try:
            survey.fill_with_all(job, store, (kinds.NODES, kinds.CSI_NODES, kinds.CSI_DRIVERS))
            stranded = relocation.homeless(store, relocation.moves(store, going), pods.keys())
        except ClusterError as error:
            unknown[Topic.VOLUME_PLACES] = str(error)
    survey.fill(store, kinds.NODES, nodes)
    found = {}
    for node in nodes:
        leaving = [each.pod for each in pods[node.name] if each.must_go]
        moves = [move for move in relocation.moves(store, leaving) if not move.inline_csi]
        volumes = list(dict.fromkeys(map(_leaving_volume, moves)))
        known = {each.backing.volume for each in volumes}
        volumes += [each for each in unused_volumes(store, node.name) if each.backing.volume not in known]
        without_place = {ref_of(pod): stranded[pod.key] for pod in leaving if pod.key in stranded}
        found[node.name] = DrainVolumes(volumes, without_place, unknown)
    return found


def unused_volumes(store: Store, node: str) -> list[DrainVolume]:
    """The volumes that are attached to a node and that no pod there wants. The store must hold it and its pods."""
    found = []
    for volume in volumes_on(store, node):
        facts = volume.facts
        if facts.present and facts.needs_attach and facts.desired is False and facts.backing is not None:
            ref = ObjectRef("pvc", facts.claim) if facts.claim else facts.refs[0]
            found.append(DrainVolume(ref, facts.backing, VolumeOutcome.UNUSED, attached=True, error=volume.error))
    return found


def _leaving_volume(move: relocation.Move) -> DrainVolume:
    ref = ObjectRef("pvc" if move.name in move.pod.claim_keys() else "volume", move.name)
    if move.made_afresh:
        outcome = VolumeOutcome.DELETED
    elif move.backing.type == "hostPath":
        outcome = VolumeOutcome.LEFT_ON_NODE
    else:
        outcome = VolumeOutcome.MOVES
    return DrainVolume(ref, move.backing, outcome, move.attaches)
