"""Reversing our last action on this cluster. Each undo goes one action further back, also past one that did nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspector.actions.edits import kubectl_commands
from inspector.actions.intents import reversal
from inspector.actions.job import Job, Result
from inspector.actions.journal import PROGRAM_MANAGER, Entry, Outcome, undone_ids
from inspector.actions.nodes import NodesPlan, Request, plan_nodes
from inspector.actions.ownership import OwnChangeGuard
from inspector.actions.plan import Step
from inspector.actions.roll.history import cordons_of_rolls, entries_here
from inspector.actions.user_command import DESCRIBING
from inspector.model.errors import RefusedError
from inspector.model.refs import ObjectRef


@dataclass(frozen=True)
class PassOver(Step):
    """Notes in the journal that an action which changed nothing has had its undo."""

    name = "pass-over"
    entry: Entry

    @property
    def target(self) -> ObjectRef:
        return self.entry.ref

    def run(self, job: Job) -> Result:
        job.user()
        message = f"the last action, {self.entry.action}, changed nothing; another undo reverses the one before it"
        return job.conclude(job.bare_entry("undo", self.target, self.entry.id), Outcome.UNCHANGED, message)


def plan_undo(job: Job, *, ask_server: bool = True) -> NodesPlan:
    """The plan that reverses the last confirmed action, and never an earlier one."""
    job.refuse_if(job.read_only())
    entries = entries_here(job)
    pending = _not_undone([entry for entry in entries if entry.action != DESCRIBING])
    if not pending:
        raise RefusedError("the journal has no change on this cluster that is left to undo")
    batch = [entry for entry in pending if entry.batch == pending[-1].batch]
    effective = [entry for entry in batch if entry.may_have_changed]
    if any(entry.step for entry in batch):
        effective = [entry for entry in cordons_of_rolls(entries).values() if entry in batch]
        if not effective:
            raise RefusedError("the last action was a roll, which cannot be undone, and it has left no node cordoned")
    if not effective:
        targets = list(dict.fromkeys(entry.ref for entry in batch))
        steps: list[Step] = [PassOver(batch[0])]
        return NodesPlan(action="undo", place=job.writer.place, targets=targets, steps=steps, reverses=batch)
    patches = sorted((entry for entry in effective if entry.edits), key=lambda entry: entry.ref)
    if not patches:
        raise RefusedError(_why_not_past_eviction(job, effective[-1], pending))
    managers = frozenset(entry.field_manager for entry in entries if entry.field_manager)
    plan = plan_nodes(job, [_reversing(entry, managers) for entry in patches], ask_server=ask_server)
    plan.reverses = effective
    return plan


def _reversing(entry: Entry, managers: frozenset[str]) -> Request:
    guard = OwnChangeGuard(entry, managers | {entry.field_manager or PROGRAM_MANAGER})
    return Request(entry.ref.name, reversal(entry.edits), entry.uid, entry.id, guard)


def _not_undone(entries: Sequence[Entry]) -> list[Entry]:
    """The entries that an undo has yet to reach. Those with nothing to reverse go with the rest of their batch."""
    undone = undone_ids(entries)
    begun = {entry.batch for entry in entries if entry.id in undone}
    found = []
    for entry in entries:
        reversible = entry.edits and entry.may_have_changed
        if not entry.undoes and entry.id not in undone and (reversible or entry.batch not in begun):
            found.append(entry)
    return found


def _why_not_past_eviction(job: Job, eviction: Entry, pending: Sequence[Entry]) -> str:
    """The refusal to reach past an eviction, which would undo something that the user may not have in mind."""
    message = f"the last change evicted {eviction.ref}, and an eviction cannot be undone"
    if eviction.command:
        message = f"the last action ran a command of yours for {eviction.ref}, and that cannot be undone"
    patches = [entry for entry in pending if entry.edits and entry.may_have_changed]
    batch = [entry for entry in patches if entry.batch == patches[-1].batch]
    if not batch or any(edit.out_of_service for entry in batch for edit in entry.edits):
        return message
    changes = [(entry.ref.name, [edit.reversed() for edit in entry.edits]) for entry in batch]
    commands = kubectl_commands(job.writer.place.flags, changes)
    return f"{message}. To reverse the {batch[0].action} before it: {'; '.join(commands)}"
