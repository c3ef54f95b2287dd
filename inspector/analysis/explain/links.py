"""The links of a chain of causes. Each is one object, with what is known of it and whether it works."""

from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.managers.joining import Joining
from inspector.analysis.managers.machines import MachineRecord
from inspector.analysis.nodes.liveness import Liveness
from inspector.analysis.pods.blockers import Blocker
from inspector.analysis.pods.status import PodSummary
from inspector.analysis.volumes.claims import PodVolume
from inspector.analysis.volumes.diagnosis import VolumeDiagnosis
from inspector.model.coverage import Coverage
from inspector.model.kinds import AnyKind
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.storage import PersistentVolume, PersistentVolumeClaim


class LinkHealth(StrEnum):
    """Whether a link works now."""

    OK = "ok"
    BROKEN = "broken"  # or still on its way: how long that may take is for the rules to say
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class ChainLink:
    """What all links have."""

    object: ObjectRef
    node: str  # where it is; empty if on no node
    health: LinkHealth
    state: str  # in one word, as its table has it


@dataclass(frozen=True, slots=True)
class AbsentLink(ChainLink):
    """An object that something names, but that is not in the data."""

    kind: AnyKind
    coverage: Coverage
    gone: bool  # it is proved to be absent


@dataclass(frozen=True, slots=True)
class MachineLink(ChainLink):
    """A NodeClaim or Machine that has no Node."""

    record: MachineRecord
    joining: Joining | None  # None if it had one, or is being deleted


@dataclass(frozen=True, slots=True)
class LivenessLink(ChainLink):
    """A node."""

    found: Node
    liveness: Liveness
    is_subject: bool  # then its pressures count too


@dataclass(frozen=True, slots=True)
class NodePodsLink(ChainLink):
    """The unfinished pods of the node that is being explained."""

    count: int
    unready: list[Pod]
    complete: bool  # all of them are known


@dataclass(frozen=True, slots=True)
class NodeVolumesLink(ChainLink):
    """The volumes of the node that is being explained, but for those that have a link of their own."""

    attached: int
    unknown: int


@dataclass(frozen=True, slots=True)
class PodLink(ChainLink):
    """A pod."""

    pod: Pod
    summary: PodSummary
    blockers: list[Blocker]


@dataclass(frozen=True, slots=True)
class PodClaimLink(ChainLink):
    """A pod's claim, and the volume that it leads to."""

    volume: PodVolume


@dataclass(frozen=True, slots=True)
class ClaimLink(ChainLink):
    """The claim that is being explained."""

    claim: PersistentVolumeClaim
    bound: bool
    pods: list[Pod]


@dataclass(frozen=True, slots=True)
class PersistentVolumeLink(ChainLink):
    """The PV that is being explained."""

    pv: PersistentVolume
    type: str  # its driver or plugin


@dataclass(frozen=True, slots=True)
class VolumeLink(ChainLink):
    """A volume on one node."""

    diagnosis: VolumeDiagnosis


@dataclass(frozen=True, slots=True)
class OtherPlacesLink(ChainLink):
    """The nodes with a PV that have no link of their own. With a count of 0, no node has or wants it."""

    count: int
