"""The journal as a table. It is no view of the cluster, and so is not among the `views`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from inspector.actions.journal import Entry, Outcome, undone_ids
from inspector.model.meta import NO_NODE
from inspector.reports.notes import outcome_text
from inspector.views.base import Column, View, ViewContext
from inspector.views.cells import NONE


@dataclass(frozen=True, slots=True)
class JournalRow:
    """A journal entry, with what only the other entries tell of it."""

    entry: Entry
    node: str  # NO_NODE if that is not known, as for a pod that was evicted by itself
    undone: bool

    @property
    def action(self) -> str:
        return f"{self.entry.action} {self.entry.step}".strip()

    @property
    def outcome(self) -> str:
        return outcome_text(self.entry, undone=self.undone)


def journal_rows(entries: Sequence[Entry]) -> list[JournalRow]:
    """The entries as rows, in the same order. A pod's node is that of its drain, if only one node was drained."""
    undone = undone_ids(entries)
    nodes: dict[str, set[str]] = {}
    for entry in entries:
        if entry.ref.kind == "node" and entry.ref.key:  # a roll's start and end name no node
            nodes.setdefault(entry.batch, set()).add(entry.ref.key)
    only_node = {batch: next(iter(names)) for batch, names in nodes.items() if len(names) == 1}
    return [
        JournalRow(
            each, each.ref.key if each.ref.kind == "node" else only_node.get(each.batch, NO_NODE), each.id in undone
        )
        for each in entries
    ]


def _details(row: JournalRow, _: ViewContext) -> str:
    entry = row.entry
    edits = "; ".join(map(str, entry.edits))
    return edits if edits and entry.outcome is Outcome.DONE else "; ".join(filter(None, (edits, entry.message)))


class JournalTable(View[JournalRow]):
    """The columns and the record of `get journal`."""

    name = "journal"
    kinds = ()
    columns = (
        Column("TIME", lambda row, _: row.entry.time),
        Column("ACTION", lambda row, _: row.action),
        Column("OBJECT", lambda row, _: row.entry.object),
        Column("OUTCOME", lambda row, _: row.outcome, fields=("outcome", "undone")),
        Column("USER", lambda row, _: row.entry.user or NONE),
        Column("NODE", lambda row, _: row.node or NONE, wide=True),
        Column("CONTEXT", lambda row, _: row.entry.context, wide=True),
        Column("BATCH", lambda row, _: row.entry.batch, wide=True),
        Column("COMMAND", lambda row, _: row.entry.command or NONE, wide=True),
        Column("DETAILS", _details, fields=("message", "edits")),
    )
    fields = (
        "time",
        "action",
        "step",
        "object",
        "node",
        "outcome",
        "undone",
        "edits",
        "command",
        "message",
        "user",
        "context",
        "server",
        "id",
        "batch",
    )

    def __init__(self, rows: Sequence[JournalRow] = ()) -> None:
        self._rows = rows

    def rows(self, context: ViewContext, node: str) -> Sequence[JournalRow]:
        return [row for row in self._rows if row.node == node]

    def key(self, row: JournalRow) -> str:
        return row.entry.id

    def record(self, row: JournalRow, context: ViewContext) -> dict[str, Any]:
        entry = row.entry
        edits = [
            {
                "field": edit.field,
                "key": edit.key or None,
                "effect": edit.effect or None,
                "before": edit.before,
                "after": edit.after,
            }
            for edit in entry.edits
        ]
        return {
            "time": entry.time,
            "action": entry.action,
            "step": entry.step or None,
            "object": entry.object,
            "node": row.node or None,
            "outcome": str(entry.outcome),
            "undone": row.undone,
            "edits": edits,
            "command": entry.command or None,
            "message": entry.message or None,
            "user": entry.user or None,
            "context": entry.context,
            "server": entry.server,
            "id": entry.id,
            "batch": entry.batch,
        }

    def words(self, row: JournalRow) -> str:
        return f"{row.action} {row.entry.object} {row.outcome}"

    def order(self, row: JournalRow) -> Any:
        return row.entry.time

    def nothing(self, context: ViewContext) -> str:
        return "No entries. The journal holds the changes that this program made to this cluster, from this machine."
