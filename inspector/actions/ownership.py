"""Whether a change that a node shows is still the one that we made, so that an undo never takes someone else's."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from inspector.actions.edits import Edit, hold
from inspector.actions.job import Job
from inspector.actions.journal import Entry, Outcome
from inspector.model.errors import RefusedError
from inspector.model.node import Node
from inspector.sources.writer import ManagedFields

# The server folds all but the ten latest managers into this one.
_FORGOTTEN = "ancient-changes"


@dataclass(frozen=True)
class OwnChangeGuard:
    """Guards the reversal of a journal entry, by the server's record of who last set each field."""

    entry: Entry
    managers: frozenset[str]  # those under which this journal's changes were sent

    def check(self, job: Job, node: Node) -> None:
        shown = [each for each in self.entry.edits if hold([each], node)]
        managed = job.writer.managed_fields(node.name) if shown else ()
        for edit in shown:
            owners = _owners(managed, edit) - {_FORGOTTEN}
            if owners & self.managers:
                continue
            # All taints are one field, which the node controller keeps rewriting. A removed key has no owner.
            if owners and edit.field != "taint":
                who = ", ".join(sorted(owners))
                raise RefusedError(f"someone else has set {edit.subject} since, with {who}, so it is not ours to undo")
            if self.entry.outcome is not Outcome.DONE:
                raise RefusedError(
                    f"the {self.entry.action} got no reply, and the node does not record who changed {edit.subject}. "
                    "It may have been someone else, so reverse it by hand if you are sure"
                )


def _owners(managed: Iterable[ManagedFields], edit: Edit) -> set[str]:
    path = {
        "unschedulable": ("spec", "unschedulable"),
        "taint": ("spec", "taints"),
        "label": ("metadata", "labels", edit.key),
        "annotation": ("metadata", "annotations", edit.key),
    }[edit.field]
    return {each.manager for each in managed if _has_field(each.fields_v1, path)}


def _has_field(fields: Any, path: Iterable[str]) -> bool:
    for name in path:
        if not isinstance(fields, dict) or f"f:{name}" not in fields:
            return False
        fields = fields[f"f:{name}"]
    return True
