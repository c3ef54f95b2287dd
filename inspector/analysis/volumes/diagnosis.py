"""What is wrong with a volume on a node, and whom that concerns. Findings and explanations both read this."""

from dataclasses import dataclass
from enum import Enum, auto

from inspector.analysis.pods.status import ended_at, starting_since
from inspector.analysis.volumes.facts import VolumeFacts
from inspector.analysis.volumes.states import (
    NodeVolume,
    VolumeState,
    elsewhere,
    present_elsewhere,
    released_by,
    seen_released_at,
    volumes_on,
)
from inspector.model.kinds import PVS
from inspector.model.pod import Pod
from inspector.model.units import epoch
from inspector.store.store import Store

# Creation times are whole seconds, perhaps from two API servers.
_CLOCK_SLACK_SECONDS = 5
_NOT_ON_THE_NODE = (VolumeState.NO_ATTACH, VolumeState.RELEASED, VolumeState.UNBOUND)


class VolumeProblem(Enum):
    """What a volume waits for. Whether it has waited too long is for the rules to say."""

    ORPHANED = auto()  # its node no longer exists
    PV_MISSING = auto()  # its attachment names a PV that no longer exists
    DETACH_FAILED = auto()
    ATTACH_FAILED = auto()
    DETACHING = auto()  # the detach has not ended, or should have begun
    STRANDED = auto()  # a dead node holds it
    CONTENDED = auto()  # a pod here keeps it, while a pod on another node waits for it
    UNMOUNTING = auto()  # no pod needs it, but the kubelet lists it as in use
    ATTACHING = auto()  # no other node is in the way, but it is not attached yet


@dataclass(frozen=True, slots=True)
class VolumeDiagnosis:
    """One volume on one node: its state as tables show it, and the problem that follows from that state."""

    facts: VolumeFacts
    state: VolumeState
    error: str
    since: float | None  # when the state began
    problem: VolumeProblem | None  # None also on a node that only waits: the problem is then the holder's
    others: list[VolumeFacts]  # the same volume on other nodes, unless it may be shared
    waiters: list[Pod]  # the pods on other nodes that cannot start without it

    @property
    def name(self) -> str:
        return self.facts.name

    @property
    def holders(self) -> list[VolumeFacts]:
        """The other nodes that hold it."""
        return [other for other in self.others if other.holds]

    @property
    def attach_started_at(self) -> float | None:
        attachment = self.facts.attachment
        return epoch(attachment.metadata.creation_timestamp) if attachment else None

    @property
    def detach_started_at(self) -> float | None:
        attachment = self.facts.attachment
        return epoch(attachment.metadata.deletion_timestamp) if attachment else None


@dataclass(frozen=True, slots=True)
class Release:
    """What is known of when a node's last pod let go of a volume. Each field is weaker than the one before."""

    seen: float | None  # we saw it happen
    latest: float | None  # it had happened by then
    estimate: float | None  # from what usually follows it


@dataclass(frozen=True, slots=True)
class StaleAttachment:
    """An attachment that was made to an earlier machine of its node's name."""

    volume: NodeVolume
    # The driver's IDs of the two machines. They are empty if only the attachment's age shows it.
    old_node_id: str = ""
    new_node_id: str = ""

    @property
    def facts(self) -> VolumeFacts:
        return self.volume.facts


def diagnose(store: Store, volume: NodeVolume, *, dead: bool) -> VolumeDiagnosis:
    """The diagnosis of one volume. `dead` is its node's `Liveness.dead`, which depends on the time."""
    others = _rivals(store, volume, dead)
    waiters = _waiters(others)
    problem = _problem(store, volume, others, bool(waiters), dead)
    return VolumeDiagnosis(volume.facts, volume.state, volume.error, volume.since, problem, others, waiters)


def volume_problems(store: Store, node: str, *, dead: bool) -> list[VolumeDiagnosis]:
    """The diagnoses of the node's volumes that have a problem."""
    found = []
    for volume in volumes_on(store, node):
        if volume.state in _NOT_ON_THE_NODE and not volume.facts.present:
            continue
        diagnosis = diagnose(store, volume, dead=dead)
        if diagnosis.problem is not None:
            found.append(diagnosis)
    return found


def release_of(store: Store, diagnosis: VolumeDiagnosis) -> Release:
    """When the last pod let go of a volume that no pod on its node wants."""
    facts = diagnosis.facts
    latest = released_by(store, facts)
    return Release(seen_released_at(store, facts), latest, latest or _estimate_release(store, diagnosis))


def unused_by(store: Store, diagnosis: VolumeDiagnosis) -> float | None:
    """A time by which the kubelet had stopped using the volume. It posts its status whenever volumesInUse changes."""
    node = store.nodes.get(diagnosis.facts.node)
    ready = node.condition("Ready") if node else None
    if ready is None or ready.last_heartbeat_time is None or diagnosis.facts.in_use is not False:
        return None
    return max(ready.last_heartbeat_time.timestamp(), diagnosis.attach_started_at or 0.0)


def stale_attachments(store: Store, name: str) -> list[StaleAttachment]:
    """The node's attachments whose node ID differs from the CSINode's, or that are older than the Node."""
    node, csi_node = store.nodes.get(name), store.csi_nodes.get(name)
    if node is None:
        return []
    node_created = epoch(node.metadata.creation_timestamp)
    found = []
    for volume in volumes_on(store, name):
        attachment = volume.facts.attachment
        if attachment is None or volume.facts.detach_started or not attachment.status.attached:
            continue
        driver = csi_node.driver(attachment.spec.attacher) if csi_node else None
        old_id, created = attachment.metadata.annotations.node_id, epoch(attachment.metadata.creation_timestamp)
        if driver and driver.node_id and old_id and old_id != driver.node_id:
            found.append(StaleAttachment(volume, old_id, driver.node_id))
        elif node_created and created and created < node_created - _CLOCK_SLACK_SECONDS:
            found.append(StaleAttachment(volume))
    return found


def _rivals(store: Store, volume: NodeVolume, dead: bool) -> list[VolumeFacts]:
    """The same volume on the other nodes that compete for it."""
    facts = volume.facts
    if facts.exclusive:
        # To a node that waits, the others that wait do not matter, and they may be thousands.
        return elsewhere(store, facts) if facts.present else present_elsewhere(store, facts)
    # Without its PV the access modes are unknown. If thousands of nodes name it, each would walk over all the others.
    lacks_pv = bool(facts.pv) and facts.pv not in store.pvs
    at_rest = volume.state is VolumeState.ATTACHED and not dead
    if lacks_pv and not at_rest and not store.links.is_crowded(facts.pv):
        return elsewhere(store, facts)
    return []


def _waiters(others: list[VolumeFacts]) -> list[Pod]:
    pods = (pod for other in others if not other.attached for pod in other.wanting_pods)
    return [pod for pod in pods if not pod.deleting and pod.status.phase != "Running"]


def _problem(
    store: Store, volume: NodeVolume, others: list[VolumeFacts], awaited: bool, dead: bool
) -> VolumeProblem | None:
    facts, state = volume.facts, volume.state
    if state is VolumeState.ORPHANED:
        return VolumeProblem.ORPHANED
    attachment_pv = facts.attachment.spec.source.persistent_volume_name if facts.attachment else ""
    if attachment_pv and store.is_gone(PVS, attachment_pv):
        return VolumeProblem.PV_MISSING
    if state is VolumeState.DETACH_FAILED:
        return VolumeProblem.DETACH_FAILED
    if state is VolumeState.ATTACH_FAILED:
        return VolumeProblem.ATTACH_FAILED
    if facts.detach_started:
        return VolumeProblem.DETACHING
    if dead:
        return VolumeProblem.STRANDED if facts.holds and not facts.shareable else None
    # What follows reads the facts behind the state, as some of them are known even where the state is `unknown`.
    if facts.desired is False and not facts.wanting_pods and facts.in_use is not None:
        if facts.in_use and (facts.present or facts.needs_attach is not False):
            return VolumeProblem.UNMOUNTING
        return VolumeProblem.DETACHING if state is VolumeState.DETACHING else None
    if facts.holds and awaited:
        return VolumeProblem.CONTENDED
    if facts.wanting_pods and not facts.attached and any(other.holds for other in others):
        return None  # the problem is the holder's
    return VolumeProblem.ATTACHING if _awaits_attach(facts) else None


def _awaits_attach(facts: VolumeFacts) -> bool:
    if facts.needs_attach is False:
        return False
    if facts.attach_pending:
        # Even in the state `attached`: the kubelet mounts nothing before the attachment says so too.
        return not facts.attached or bool(facts.wanting_pods)
    # The driver may be done, while the kubelet still waits for the controller to say so in the node's status.
    return facts.attached is False and bool(facts.desired or (facts.holds and facts.in_use))


def _estimate_release(store: Store, diagnosis: VolumeDiagnosis) -> float | None:
    """The last of the things that come with a pod's leaving, and that have a time."""
    facts = diagnosis.facts
    times = [ended_at(pod) for pod in facts.pods]
    times.append(min(filter(None, map(starting_since, diagnosis.waiters)), default=None))
    pv = store.pvs.get(facts.pv)
    if pv and pv.status.phase == "Released":  # a claim cannot go while a pod uses it
        times.append(epoch(pv.status.last_phase_transition_time))
    if not facts.present:  # it has moved on
        moved_to = (other.attachment for other in diagnosis.others if other.attached)
        times += [epoch(each.metadata.creation_timestamp) for each in moved_to if each]
    return max(filter(None, times), default=None)
