"""Events of nodes, their pods and their volumes, the newest first."""

from collections.abc import Sequence
from typing import Any

from inspector.analysis.inventory.events import (
    FoldedEvent,
    identity,
    node_events,
    reporter,
    subject_key,
    subject_of_event,
)
from inspector.analysis.volumes.facts import volume_facts
from inspector.model.kinds import ATTACHMENTS, EVENTS, PODS, PVCS, PVS, WARNINGS, AnyKind
from inspector.model.meta import split_key
from inspector.model.units import age, counted, epoch, rfc3339
from inspector.views.base import Column, Link, View, ViewContext
from inspector.views.cells import NONE, Cell, Span, Tone


def _object(row: FoldedEvent) -> str:
    return f"{subject_of_event(row.latest).kind}/{row.latest.involved_object.name}"


def _namespace(row: FoldedEvent) -> str | None:
    return split_key(subject_key(row.latest))[0] or None


def _reason(row: FoldedEvent, _: ViewContext) -> Cell:
    """The sign tells a warning where the TYPE column has no room."""
    return Span(f"! {row.latest.reason}", Tone.WARN) if VIEW.faulty(row) else row.latest.reason


def _one_line(text: str) -> str:
    return " ".join(text.split())


class Events(View[FoldedEvent]):
    """The table of events on each node."""

    name = "events"
    newest_first = True
    rows_are_subjects = True
    kinds = (EVENTS, PODS, PVCS, PVS, ATTACHMENTS)
    follows = (WARNINGS,)
    columns = (
        Column(
            "LAST",
            lambda row, context: age(row.latest.last_seen, context.now),
            sort=lambda row, _: epoch(row.latest.last_seen),
            descending=True,
            priority=0,
            fields=("lastSeen",),
        ),
        Column("NODE", lambda row, _: row.node or NONE, priority=1, names_node=True),
        Column("TYPE", lambda row, _: row.latest.type, wide=True),
        Column(
            "REASON", _reason, sort=lambda row, _: row.latest.reason, priority=0, width=22, fields=("reason", "type")
        ),
        Column("NAMESPACE", lambda row, _: _namespace(row) or NONE, priority=4, width=16),
        Column("OBJECT", lambda row, _: _object(row), priority=0, width=26, fields=("name", "kind")),
        Column(
            "COUNT",
            lambda row, _: str(row.count),
            sort=lambda row, _: row.count,
            descending=True,
            priority=2,
            right=True,
        ),
        Column(
            "FIRST",
            lambda row, context: age(row.first_seen, context.now),
            sort=lambda row, _: epoch(row.first_seen),
            wide=True,
            fields=("firstSeen",),
        ),
        Column("SOURCE", lambda row, _: reporter(row.latest) or NONE, wide=True),
        Column("MESSAGE", lambda row, _: _one_line(row.latest.message), priority=0, width=36),
    )
    fields = (
        "node",
        "type",
        "reason",
        "kind",
        "namespace",
        "name",
        "message",
        "count",
        "firstSeen",
        "lastSeen",
        "source",
    )
    loads_by_node = True

    def rows(self, context: ViewContext, node: str) -> Sequence[FoldedEvent]:
        return node_events(context.store, node)

    def key(self, row: FoldedEvent) -> str:
        return " ".join(identity(row.latest))

    def record(self, row: FoldedEvent, context: ViewContext) -> dict[str, Any]:
        event = row.latest
        return {
            "node": row.node or None,
            "type": event.type,
            "reason": event.reason,
            "kind": event.involved_object.kind,
            "namespace": _namespace(row),
            "name": event.involved_object.name,
            "message": event.message,
            "count": row.count,
            "firstSeen": rfc3339(row.first_seen),
            "lastSeen": rfc3339(event.last_seen),
            "source": reporter(event) or None,
        }

    def words(self, row: FoldedEvent) -> str:
        return f"{row.node} {_object(row)} {self.key(row)}"

    def order(self, row: FoldedEvent) -> Any:
        return -(epoch(row.latest.last_seen) or 0)

    def faulty(self, row: FoldedEvent) -> bool:
        return row.latest.type == "Warning"

    def namespace(self, row: FoldedEvent) -> str | None:
        return _namespace(row)

    def subject(self, row: FoldedEvent) -> tuple[AnyKind, str]:
        return EVENTS, row.latest.key

    def link(self, row: FoldedEvent, context: ViewContext) -> Link | None:
        kind, key = row.latest.involved_object.kind, subject_key(row.latest)
        if kind == "Pod":
            pod = context.store.pods.get(key)
            return Link(pod.spec.node_name, "pods", key) if pod else None
        if kind not in ("PersistentVolumeClaim", "PersistentVolume"):
            return None
        volumes = volume_facts(context.store, row.node).values()
        return next((Link(row.node, "volumes", each.id) for each in volumes if key in (each.claim, each.pv)), None)

    def detail(self, row: FoldedEvent, context: ViewContext) -> list[Cell]:
        repeats = ""
        if row.count > 1:
            repeats = f", {counted(row.count, 'time')} since {age(row.first_seen, context.now)} ago"
        about = f" ({subject_key(row.latest)}, from {reporter(row.latest) or 'an unnamed source'}{repeats})"
        return [[Span(_one_line(row.latest.message)), Span(about, Tone.DIM)]]

    def nothing(self, context: ViewContext) -> str:
        return "No events. By default a cluster keeps them for an hour."


VIEW = Events()
