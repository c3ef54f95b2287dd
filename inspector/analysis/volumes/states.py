"""The state of each volume on a node: the controller's desired state held against what is attached."""

from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.pods.status import scheduled_at
from inspector.analysis.volumes.facts import VOLUME_KINDS, VolumeFacts, volume_facts
from inspector.model.kinds import ATTACHMENTS, NODES
from inspector.model.meta import find_condition
from inspector.model.units import epoch
from inspector.store.store import Store, per_node


class VolumeState(StrEnum):
    """Where a volume stands on a node. docs/views.md defines each state."""

    ORPHANED = "orphaned"
    DETACH_FAILED = "detach-failed"
    ATTACH_FAILED = "attach-failed"
    UNKNOWN = "unknown"
    UNBOUND = "unbound"
    NO_ATTACH = "no-attach"
    DETACHING = "detaching"
    ATTACHED = "attached"
    BLOCKED = "blocked"
    ATTACHING = "attaching"
    AWAITING_UNMOUNT = "awaiting-unmount"
    STALE_IN_USE = "stale-in-use"
    NODE_GONE = "node-gone"
    RELEASED = "released"


FAULTY = frozenset({VolumeState.ORPHANED, VolumeState.DETACH_FAILED, VolumeState.ATTACH_FAILED, VolumeState.BLOCKED})
AT_REST = frozenset({VolumeState.ATTACHED, VolumeState.NO_ATTACH, VolumeState.RELEASED})


@dataclass(frozen=True, slots=True)
class NodeVolume:
    """One volume on one node, with its state. `diagnosis` adds what is wrong and whom it concerns."""

    facts: VolumeFacts
    state: VolumeState
    error: str
    # When this state began, where the objects say so or we saw it. An error's own time moves with each retry.
    since: float | None


@per_node(*VOLUME_KINDS)
def volumes_on(store: Store, node: str) -> list[NodeVolume]:
    """The node's volumes with their states."""
    volumes = []
    for _, facts in sorted(volume_facts(store, node).items()):
        state = _state(store, facts)
        volumes.append(NodeVolume(facts, state, _error(facts), _since(store, facts, state)))
    return volumes


def elsewhere(store: Store, facts: VolumeFacts) -> list[VolumeFacts]:
    """The same volume on other nodes. For a volume that many nodes share, this takes time in proportion."""
    if facts.backing is not None and not facts.backing.volume:
        return []
    names = store.links.nodes_of_pv(facts.pv)
    if facts.volume:
        names |= store.links.nodes_of_volume(facts.volume)
    return _counterparts(store, facts, names)


def present_elsewhere(store: Store, facts: VolumeFacts) -> list[VolumeFacts]:
    """The same volume on other nodes where it is present. Quick even when every node wants the claim."""
    return [other for other in _counterparts(store, facts, store.links.nodes_holding(facts.volume)) if other.present]


def held_and_wanted(store: Store, facts: VolumeFacts) -> tuple[list[str], list[str]]:
    """The other nodes that hold the volume, and those on which it is desired."""
    if facts.needs_attach is False and not facts.exclusive and not facts.present:
        return [], []
    others = elsewhere(store, facts)
    return [other.node for other in others if other.holds], [other.node for other in others if other.desired]


def seen_released_at(store: Store, facts: VolumeFacts) -> float | None:
    """When we saw the node's last pod let go of the volume. The controller's six minutes count from then."""
    released = store.links.released_at
    return released.get((facts.node, facts.claim)) or released.get((facts.node, facts.volume))


def released_by(store: Store, facts: VolumeFacts) -> float | None:
    """A time by which the node's last pod had let go: when we saw it, or else since when the claim has been unused."""
    if seen := seen_released_at(store, facts):
        return seen
    claim = store.claims.get(facts.claim)
    if claim is None or facts.wanting_pods or claim.spec.volume_name != facts.pv:
        return None
    unused = find_condition(claim.status.conditions, "Unused")  # from Kubernetes 1.37
    if unused is None or unused.status != "True" or unused.last_transition_time is None:
        return None
    attached_at = facts.attachment.metadata.creation_timestamp if facts.attachment else None
    if attached_at is not None and attached_at > unused.last_transition_time:
        return None  # a pod has used it since, which the condition does not show yet
    return epoch(unused.last_transition_time)


def _counterparts(store: Store, facts: VolumeFacts, nodes: set[str]) -> list[VolumeFacts]:
    others = (_counterpart(volume_facts(store, name), facts) for name in sorted(nodes - {facts.node}))
    return [other for other in others if other is not None]


def _counterpart(others: dict[str, VolumeFacts], facts: VolumeFacts) -> VolumeFacts | None:
    backing = facts.backing
    names = (facts.volume, backing.volume, backing.in_tree_volume) if backing else (facts.volume,)
    for name in names:
        if name and name in others:
            return others[name]
    return next((other for other in others.values() if facts.pv and other.pv == facts.pv), None)


def _state(store: Store, facts: VolumeFacts) -> VolumeState:
    attachment = facts.attachment
    gone = store.is_gone(NODES, facts.node)
    if facts.present and gone:
        return VolumeState.ORPHANED
    if attachment is not None and attachment.status.detach_error:
        return VolumeState.DETACH_FAILED
    # An attach error stays in the status while the attachment is deleted, although the driver now has to detach.
    if attachment is not None and attachment.status.attach_error and not facts.detach_started:
        return VolumeState.ATTACH_FAILED
    if facts.detach_started:
        return VolumeState.DETACHING
    if facts.unbound:
        return VolumeState.UNBOUND
    if not facts.present and facts.needs_attach is False:
        return VolumeState.NO_ATTACH
    if facts.desired is None or facts.attached is None:
        return VolumeState.UNKNOWN
    if facts.desired and facts.attached:
        return VolumeState.ATTACHED
    if facts.desired and facts.exclusive and any(each.blocks_attach for each in present_elsewhere(store, facts)):
        return VolumeState.BLOCKED
    if not facts.present and not _attachments_known(store, facts):
        return VolumeState.UNKNOWN
    if facts.desired:
        return VolumeState.ATTACHING
    if facts.present:
        return VolumeState.AWAITING_UNMOUNT if facts.in_use else VolumeState.DETACHING
    if facts.in_use:
        return VolumeState.STALE_IN_USE
    return VolumeState.NODE_GONE if facts.wanting_pods else VolumeState.RELEASED


def _attachments_known(store: Store, facts: VolumeFacts) -> bool:
    has_none = facts.backing is not None and not facts.backing.driver  # attached without CSI
    return has_none or store.coverage(ATTACHMENTS).covers_node(facts.node)


def _error(facts: VolumeFacts) -> str:
    status = facts.attachment.status if facts.attachment else None
    error = status and (status.detach_error or status.attach_error)
    return error.message if error else ""


def _since(store: Store, facts: VolumeFacts, state: VolumeState) -> float | None:
    meta = facts.attachment.metadata if facts.attachment else None
    if meta is not None and meta.deletion_timestamp is not None:
        return epoch(meta.deletion_timestamp)
    if state in (VolumeState.ATTACHED, VolumeState.ATTACHING, VolumeState.ATTACH_FAILED) and meta is not None:
        return epoch(meta.creation_timestamp)
    if state in (VolumeState.UNKNOWN, VolumeState.ORPHANED, VolumeState.NODE_GONE):
        return None
    if facts.wanting_pods:
        return epoch(min(filter(None, map(scheduled_at, facts.wanting_pods)), default=None))
    return released_by(store, facts)
