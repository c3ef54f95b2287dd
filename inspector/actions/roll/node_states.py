"""Where a node stands in a roll that has stopped."""

from collections.abc import Mapping

from inspector.actions.journal import Outcome
from inspector.actions.roll.history import Member, RollStep
from inspector.model.node import Node


def describe_node_state(member: Member, nodes: Mapping[str, Node] | None) -> str:
    """How far it got, and its state now. `nodes` is None if the cluster cannot be read."""
    if nodes is None:
        state = "Its present state cannot be read"
    elif node := nodes.get(member.name):
        cordon = "cordoned" if node.spec.unschedulable else "not cordoned"
        state = f"It is {'Ready' if node.ready else 'not Ready'} and {cordon}"
    else:
        state = "Its Node has been deleted"
    return f"{_how_far(member)}. {state}."


def _how_far(member: Member) -> str:
    def is_done(step: RollStep) -> bool:
        entry = member.last(step)
        return entry is not None and entry.outcome is Outcome.DONE

    if is_done(RollStep.RETURN):
        return "maintained and back, but not yet fit for pods"
    maintained = member.last(RollStep.MAINTAIN)
    if maintained is None:
        return "drained, and not maintained" if is_done(RollStep.DRAIN) else "not fully drained, and not maintained"
    if not maintained.command:
        return "drained, and not seen to come back from maintenance"
    if maintained.outcome is Outcome.DONE:
        return "drained; the command succeeded, but it was not seen to come back"
    return f"drained; {maintained.message or 'the command was started, and was not seen to end'}"
