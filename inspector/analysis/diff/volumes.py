"""What changed for the volumes of a node: those that came, left, moved or got stuck."""

from collections.abc import Iterator, Sequence

from inspector.analysis.diff.difference import Difference, Effect, Subject
from inspector.analysis.volumes.facts import VolumeFacts
from inspector.analysis.volumes.states import FAULTY, NodeVolume, VolumeState, held_and_wanted
from inspector.analysis.wording import listed
from inspector.model.refs import ObjectRef
from inspector.store.store import Store

# A volume's old and new row. None stands for no row.
Pair = tuple[NodeVolume | None, NodeVolume | None]

# Such a row comes and goes with its pod, which says all there is to say.
_HOLDS_NOTHING = (None, VolumeState.NO_ATTACH, VolumeState.RELEASED)
_STUCK = FAULTY | {VolumeState.UNBOUND, VolumeState.STALE_IN_USE, VolumeState.NODE_GONE}


def changed_volumes(old: Sequence[NodeVolume], new: Sequence[NodeVolume]) -> Iterator[Pair]:
    """One node's rows whose state differs. A state that is unknown on either side is no difference."""
    for before, after in _paired(old, new):
        states = (before and before.state, after and after.state)
        idle = all(state in _HOLDS_NOTHING for state in states)
        if states[0] is not states[1] and VolumeState.UNKNOWN not in states and not idle:
            yield before, after


def volume_difference(store: Store, old: NodeVolume | None, new: NodeVolume | None, came_from: str = "") -> Difference:
    """The difference between two states of a volume on a node.

    `store` holds the newer state. `came_from` is the node on which the volume was attached before.
    """
    either = new or old
    assert either is not None
    facts, was_stuck = either.facts, old is not None and old.state in _STUCK
    effect = Effect.BETTER if was_stuck else Effect.NEUTRAL
    came_from = came_from if new and new.state is VolumeState.ATTACHED and came_from != facts.node else ""
    arrow = f"{old.state} → " if old else ""
    if new is None or new.state in _HOLDS_NOTHING:
        event = "released"
        message = "detached" if old and old.facts.present else f"no longer {old and old.state}"
    elif new.state in _STUCK:
        event, message, effect = "stuck", f"{arrow}{new.state}{_why(store, new)}", Effect.WORSE
    elif came_from:
        event, message, effect = "moved", f"moved from {came_from}, attached", Effect.BETTER
    else:
        event, message = "state", f"{arrow}{new.state}"
    before, after = (str(each.state) if each else "" for each in (old, new))
    return Difference(
        Subject.VOLUME, event, _object(facts), facts.node, message, effect, before, after, came_from, facts.id
    )


def identity(volume: NodeVolume) -> str:
    """The name by which to follow a volume from node to node. It is empty for one that several nodes may share."""
    return volume.facts.volume if volume.facts.exclusive else ""


def _paired(old: Sequence[NodeVolume], new: Sequence[NodeVolume]) -> Iterator[Pair]:
    left = {each.facts.id: each for each in old}
    ids = {each.facts.id for each in new}
    # A row's id changes when its claim is bound or its PV is deleted.
    renamed = {name: id_ for id_, each in left.items() if id_ not in ids for name in _other_names(each.facts)}
    for each in new:
        id_ = next((renamed[name] for name in _other_names(each.facts) if name in renamed), "")
        yield left.pop(each.facts.id, None) or left.pop(id_, None), each
    yield from ((each, None) for each in left.values())


def _other_names(facts: VolumeFacts) -> list[str]:
    return [name for name in (facts.pv, facts.claim) if name]


def _why(store: Store, volume: NodeVolume) -> str:
    if volume.state is VolumeState.BLOCKED and (holders := held_and_wanted(store, volume.facts)[0]):
        return f": still on {listed(holders)}"
    why = volume.error or volume.facts.unbound
    return f": {why}" if why else ""


def _object(facts: VolumeFacts) -> ObjectRef:
    if facts.claim:
        return ObjectRef("pvc", facts.claim)
    return ObjectRef("pv", facts.pv) if facts.pv else ObjectRef("volume", facts.name)
