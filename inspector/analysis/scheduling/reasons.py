"""Why a node cannot take a pod, as typed values with their figures. `wording.py` puts them into words."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from inspector.model.kinds import AnyKind
from inspector.model.meta import NodeSelector, Requirement
from inspector.model.node import Node, Taint
from inspector.model.refs import ObjectRef


class Plugin(StrEnum):
    """The scheduler's plugins, in the order in which it runs them."""

    GATES = "SchedulingGates"
    CORDON = "NodeUnschedulable"
    NODE_NAME = "NodeName"
    TAINTS = "TaintToleration"
    NODE_AFFINITY = "NodeAffinity"
    PORTS = "NodePorts"
    RESOURCES = "NodeResourcesFit"
    VOLUME_RESTRICTIONS = "VolumeRestrictions"
    VOLUME_LIMITS = "NodeVolumeLimits"
    VOLUME_BINDING = "VolumeBinding"
    VOLUME_ZONE = "VolumeZone"
    SPREAD = "PodTopologySpread"
    POD_AFFINITY = "InterPodAffinity"
    DEVICES = "DynamicResources"


@dataclass(frozen=True, slots=True)
class Reason:
    """One thing that keeps a pod off a node."""

    plugin: ClassVar[Plugin]
    # It lies with the pod, and so holds for every node alike, also one that is yet to come.
    everywhere: ClassVar[bool] = False

    @property
    def eased_by_leaving(self) -> bool:
        """Whether it can go away when other pods do. Preemption tries only nodes where all reasons can."""
        return False

    @property
    def topic(self) -> Hashable:
        """What it is about, without the figures that differ from node to node. Nodes are folded by it."""
        return self

    @property
    def blamed(self) -> ObjectRef | None:
        """The object to look at, where that is neither the pod nor the node."""
        return None


@dataclass(frozen=True, slots=True)
class Unknown:
    """Something that a filter needs and that we cannot see or decide."""

    plugin: Plugin
    kind: AnyKind | None = None  # the kind that is not known well enough
    what: str = ""  # or else, in words, what cannot be decided


# A filter is made for one pod. It gives nothing for a node that passes.
Filter = Callable[[Node], Sequence[Reason | Unknown]]


def on_every_node(*found: Reason | Unknown) -> Filter:
    return lambda _: found


@dataclass(frozen=True, slots=True)
class _HeldByPod(Reason):
    """Another pod is in the way."""

    holder: str  # its key

    @property
    def eased_by_leaving(self) -> bool:
        return True

    @property
    def blamed(self) -> ObjectRef:
        return ObjectRef("pod", self.holder)


@dataclass(frozen=True, slots=True)
class _AboutClaim(Reason):
    """One of the pod's claims cannot be served."""

    plugin = Plugin.VOLUME_BINDING
    claim: str  # its key

    @property
    def blamed(self) -> ObjectRef:
        return ObjectRef("pvc", self.claim)


@dataclass(frozen=True, slots=True)
class Gated(Reason):
    """The scheduler does not try a pod until its scheduling gates are removed."""

    plugin = Plugin.GATES
    everywhere = True
    gates: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Cordoned(Reason):
    """The node is marked unschedulable."""

    plugin = Plugin.CORDON


@dataclass(frozen=True, slots=True)
class OtherNodeNamed(Reason):
    """The pod's `nodeName` is that of another node."""

    plugin = Plugin.NODE_NAME
    node: str


@dataclass(frozen=True, slots=True)
class Untolerated(Reason):
    """The node has a taint that the pod does not tolerate."""

    plugin = Plugin.TAINTS
    taint: Taint


@dataclass(frozen=True, slots=True)
class LabelMismatch(Reason):
    """The node fails a part of the pod's node selector, or of the affinity term that it comes nearest to."""

    plugin = Plugin.NODE_AFFINITY
    requirement: Requirement
    actual: str | None

    @property
    def topic(self) -> Hashable:
        return self.requirement


@dataclass(frozen=True, slots=True)
class EmptyAffinity(Reason):
    """The pod's required node affinity has only empty terms, which match no node."""

    plugin = Plugin.NODE_AFFINITY
    everywhere = True


@dataclass(frozen=True, slots=True)
class PortTaken(_HeldByPod):
    """Another pod has the host port."""

    plugin = Plugin.PORTS
    port: int
    protocol: str

    @property
    def topic(self) -> Hashable:
        return PortTaken, self.port, self.protocol


@dataclass(frozen=True, slots=True)
class Insufficient(Reason):
    """Too little of a resource is unrequested. Pod slots are the resource `pods`."""

    plugin = Plugin.RESOURCES
    resource: str
    needed: int
    free: int
    allocatable: int

    @property
    def eased_by_leaving(self) -> bool:
        return self.needed <= self.allocatable

    @property
    def topic(self) -> Hashable:
        return Insufficient, self.resource, self.eased_by_leaving, self.allocatable > 0


@dataclass(frozen=True, slots=True)
class DiskInUse(_HeldByPod):
    """Another pod on the node names the same inline disk."""

    plugin = Plugin.VOLUME_RESTRICTIONS
    volume: str  # its name in the pod's spec

    @property
    def topic(self) -> Hashable:
        return DiskInUse, self.volume


@dataclass(frozen=True, slots=True)
class ClaimInUse(_HeldByPod):
    """Another pod, on any node, uses a ReadWriteOncePod claim."""

    plugin = Plugin.VOLUME_RESTRICTIONS
    everywhere = True
    claim: str


@dataclass(frozen=True, slots=True)
class AttachLimit(Reason):
    """The node can attach no more of a driver's volumes."""

    plugin = Plugin.VOLUME_LIMITS
    driver: str
    needed: int
    used: int
    limit: int

    @property
    def eased_by_leaving(self) -> bool:
        return self.needed <= self.limit

    @property
    def topic(self) -> Hashable:
        return AttachLimit, self.driver


@dataclass(frozen=True, slots=True)
class DriverMissing(Reason):
    """A driver that sets `preventPodSchedulingIfMissing` is not registered on the node."""

    plugin = Plugin.VOLUME_LIMITS
    driver: str


class ClaimProblem(StrEnum):
    """Why a claim keeps its pod from every node."""

    MISSING = "missing"
    NOT_CREATED = "not-created"  # the claim of an ephemeral volume
    NOT_OWNED = "not-owned"  # an ephemeral volume's claim was made for another pod
    DELETING = "deleting"
    VOLUME_MISSING = "volume-missing"
    NO_SUCH_CLASS = "no-such-class"
    NO_CLASS = "no-class"  # so only an existing volume can be bound
    NOT_PROVISIONED = "not-provisioned"  # its class binds at once, and has not
    VOLUME_NOT_BOUND = "volume-not-bound"  # it names a volume


@dataclass(frozen=True, slots=True)
class ClaimUnusable(_AboutClaim):
    """The scheduler tries no node while a claim is in this state."""

    everywhere = True
    problem: ClaimProblem
    name: str = ""  # of the volume or class that the problem is about


@dataclass(frozen=True, slots=True)
class VolumeElsewhere(_AboutClaim):
    """The node affinity of a claim's volume rules the node out."""

    pv: str
    affinity: NodeSelector


@dataclass(frozen=True, slots=True)
class ClaimPinned(_AboutClaim):
    """An unbound claim's `selected-node` annotation names another node."""

    node: str
    gone: bool


@dataclass(frozen=True, slots=True)
class NoFreeVolume(_AboutClaim):
    """No available volume suits the claim on this node, and its class makes none."""

    storage_class: str
    size: int


@dataclass(frozen=True, slots=True)
class ClassNotAllowed(_AboutClaim):
    """The node is outside the `allowedTopologies` of the claim's class."""

    storage_class: str
    allowed: NodeSelector


@dataclass(frozen=True, slots=True)
class NoStorage(_AboutClaim):
    """The driver reports too little capacity for the claim on this node."""

    storage_class: str
    size: int
    largest: int

    @property
    def topic(self) -> Hashable:
        return NoStorage, self.claim


@dataclass(frozen=True, slots=True)
class VolumeInOtherZone(_AboutClaim):
    """A volume's zone or region label differs from the node's."""

    plugin = Plugin.VOLUME_ZONE
    pv: str
    requirement: Requirement


@dataclass(frozen=True, slots=True)
class SpreadLabelMissing(Reason):
    """The node lacks the label over which the pod must be spread."""

    plugin = Plugin.SPREAD
    key: str


@dataclass(frozen=True, slots=True)
class Skewed(Reason):
    """The node's domain would be too far ahead of the emptiest one."""

    plugin = Plugin.SPREAD
    key: str
    domain: str
    count: int
    lowest: int
    max_skew: int
    counts: tuple[tuple[str, int], ...]  # of every domain, where there are only a few
    domains_lacking: int  # to reach minDomains, below which the lowest count is taken as 0

    @property
    def eased_by_leaving(self) -> bool:
        return True

    @property
    def topic(self) -> Hashable:
        return Skewed, self.key


@dataclass(frozen=True, slots=True)
class NoCompanion(Reason):
    """The node's domain has no pod of those that the pod's affinity asks for."""

    plugin = Plugin.POD_AFFINITY
    key: str
    domain: str | None  # None if the node lacks the label
    wanted: tuple[Requirement, ...]
    anywhere: bool  # whether such a pod runs in any domain

    @property
    def topic(self) -> Hashable:
        return NoCompanion, self.key, self.domain is None


@dataclass(frozen=True, slots=True)
class Avoids(_HeldByPod):
    """The pod's anti-affinity matches a pod in the node's domain."""

    plugin = Plugin.POD_AFFINITY
    key: str
    domain: str

    @property
    def topic(self) -> Hashable:
        return Avoids, self.key


@dataclass(frozen=True, slots=True)
class AvoidedBy(_HeldByPod):
    """The anti-affinity of a pod in the node's domain matches this pod."""

    plugin = Plugin.POD_AFFINITY
    key: str
    domain: str

    @property
    def topic(self) -> Hashable:
        return AvoidedBy, self.key


@dataclass(frozen=True, slots=True)
class DeviceClaimMissing(Reason):
    """A ResourceClaim that the pod names does not exist, or is being deleted."""

    plugin = Plugin.DEVICES
    everywhere = True
    claim: str


@dataclass(frozen=True, slots=True)
class DevicesElsewhere(Reason):
    """The devices that are allocated to a ResourceClaim cannot be reached from the node."""

    plugin = Plugin.DEVICES
    claim: str
    affinity: NodeSelector

    @property
    def blamed(self) -> ObjectRef:
        return ObjectRef("resourceclaim", self.claim)
