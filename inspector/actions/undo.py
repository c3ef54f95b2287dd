"""Reversing our last change on this cluster. Each undo goes one change further back."""

from inspector.actions.intents import reversal
from inspector.actions.job import Job
from inspector.actions.journal import Entry, Outcome
from inspector.actions.nodes import NodesPlan, Request, kubectl_commands, named, plan_nodes
from inspector.actions.plan import Note, Section
from inspector.model.errors import RefusedError
from inspector.model.units import counted

# After a kill or a lost reply, only the node can tell whether the change was made.
_MAYBE_MADE = (Outcome.DONE, Outcome.INTENT, Outcome.UNKNOWN)


def plan_undo(job: Job, *, ask_server: bool = True) -> NodesPlan:
    job.refuse_if(job.read_only())
    standing = _standing(job)
    if not standing:
        raise RefusedError("the journal has no change on this cluster that is left to undo")
    last = standing[-1]
    batch = [entry for entry in standing if entry.batch == last.batch]
    changes = sorted((entry for entry in batch if entry.edits), key=_node)
    if not changes:
        raise RefusedError(_only_evictions(job, standing))
    requests = [Request(_node(entry), reversal(entry.edits), entry.uid, entry.id) for entry in changes]
    plan = plan_nodes(job, requests, ask_server=ask_server)
    plan.title = f"Undo {last.action} of {named([each.node for each in requests])}"
    notes = [Note(f"{last.action} at {changes[0].time}, by {last.user or 'an unknown user'}")]
    if evictions := len(batch) - len(changes):
        notes.append(Note(f"Its {counted(evictions, 'eviction')} cannot be undone.", "warning"))
    plan.sections.insert(0, Section("The last change", notes))
    return plan


def _standing(job: Job) -> list[Entry]:
    entries = [entry for entry in job.journal.entries(strict=True) if entry.server == job.writer.place.server]
    undone = {entry.undoes for entry in entries if entry.outcome in (Outcome.DONE, Outcome.UNCHANGED)}
    closed = {entry.batch for entry in entries if entry.id in undone}  # a drain's evictions go with its cordon
    return [
        entry
        for entry in entries
        if entry.outcome in _MAYBE_MADE and not entry.undoes and entry.id not in undone
        if entry.edits or entry.batch not in closed
    ]


def _only_evictions(job: Job, standing: list[Entry]) -> str:
    """Reaching past an eviction would undo something that the user may not have in mind."""
    message = f"the last change evicted {standing[-1].object}, and an eviction cannot be undone"
    earlier = next((entry for entry in reversed(standing) if entry.edits), None)
    if earlier is None or any(each.out_of_service for each in earlier.edits):
        return message
    batch = [entry for entry in standing if entry.batch == earlier.batch and entry.edits]
    commands = kubectl_commands(job, [(_node(entry), [each.reversed() for each in entry.edits]) for entry in batch])
    return f"{message}. To reverse the {earlier.action} before it: {'; '.join(commands)}"


def _node(entry: Entry) -> str:
    return entry.object.removeprefix("node/")
