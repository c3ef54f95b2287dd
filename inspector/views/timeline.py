"""What changed, the newest first."""

from collections.abc import Sequence
from typing import Any

from inspector.analysis.diff.difference import Difference, Effect, Subject
from inspector.analysis.timeline.history import TimelineEntry
from inspector.model.kinds import NODES, PODS, PVCS, PVS, AnyKind
from inspector.model.units import age, clock_time, rfc3339
from inspector.store.dirty import Output
from inspector.views.base import Column, Link, View, ViewContext
from inspector.views.cells import NONE, Cell, Span, Tone

EFFECT_MARKS = {
    Effect.WORSE: Span("✗", Tone.BAD),
    Effect.BETTER: Span("✓", Tone.GOOD),
    Effect.NEUTRAL: Span("·", Tone.DIM),
}
_KINDS: dict[str, AnyKind] = {"node": NODES, "pod": PODS, "pvc": PVCS, "pv": PVS}
_TABS = {Subject.POD: "pods", Subject.VOLUME: "volumes"}


def _time(row: TimelineEntry, context: ViewContext) -> Cell:
    text = clock_time(row.at) if context.now - row.at < 86400 else str(rfc3339(row.at))[:10]
    return Span(f"~{text}", Tone.DIM) if row.inferred else f" {text}"


def _change(row: TimelineEntry, _: ViewContext) -> Cell:
    return [EFFECT_MARKS[row.what.effect], Span(f" {row.what.message}")]


def link_to(what: Difference) -> Link | None:
    """The row that a change is about."""
    return Link(what.node, _TABS.get(what.subject, "overview"), what.row) if what.node else None


class TimelineView(View[TimelineEntry]):
    """The table behind the Timeline tab."""

    name = "timeline"
    newest_first = True
    kinds = (NODES,)
    follows = (Output.TIMELINE,)
    columns = (
        Column(" TIME", _time, sort=lambda row, _: row.at, descending=True, priority=0),
        Column(
            "AGO",
            lambda row, context: age(row.at, context.now),
            sort=lambda row, _: -row.at,
            priority=3,
            right=True,
            fields=("time",),
        ),
        Column("NODE", lambda row, _: row.what.node or NONE, priority=2, names_node=True, width=28),
        Column("OBJECT", lambda row, _: row.what.object_name or NONE, priority=0, width=32),
        Column("TYPE", lambda row, _: row.what.change, wide=True, fields=("change",)),
        Column(
            "CHANGE", _change, sort=lambda row, _: row.what.message, priority=0, width=60, fields=("message", "effect")
        ),
    )
    fields = ("time", "node", "object", "change", "message", "effect", "inferred", "before", "after", "fromNode")

    def rows(self, context: ViewContext, node: str) -> Sequence[TimelineEntry]:
        return context.timeline.entries(node)

    def key(self, row: TimelineEntry) -> str:
        return str(row.number)

    def record(self, row: TimelineEntry, context: ViewContext) -> dict[str, Any]:
        what = row.what
        return {
            "time": rfc3339(row.at),
            "node": what.node or None,
            "object": what.object_name or None,
            "change": what.change,
            "message": what.message,
            "effect": str(what.effect),
            "inferred": row.inferred,
            "before": what.before or None,
            "after": what.after or None,
            "fromNode": what.from_node or None,
        }

    def words(self, row: TimelineEntry) -> str:
        return f"{row.what.node} {row.what.object_name} {row.what.change} {row.what.message}"

    def order(self, row: TimelineEntry) -> Any:
        return -row.at, -row.number

    def faulty(self, row: TimelineEntry) -> bool:
        return row.what.effect is Effect.WORSE

    def namespace(self, row: TimelineEntry) -> str | None:
        return row.what.namespace

    def subject(self, row: TimelineEntry) -> tuple[AnyKind, str] | None:
        about = row.what.object
        return (_KINDS[about.kind], about.key) if about and about.kind in _KINDS else None

    def link(self, row: TimelineEntry, context: ViewContext) -> Link | None:
        return link_to(row.what) if context.store.mentions_node(row.what.node) else None

    def detail(self, row: TimelineEntry, context: ViewContext) -> list[Cell]:
        origin = "  ~ Not seen happening: the time is from the object." if row.inferred else ""
        return [[Span(f"{rfc3339(row.at)} {row.what.object_name} {row.what.message}"), Span(origin, Tone.DIM)]]

    def preface(self, context: ViewContext, node: str) -> list[Cell]:
        gaps = context.timeline.gaps()[-2:] if node else []
        return [Span(f"{clock_time(each.at)} {each.what.message}", Tone.WARN) for each in gaps]

    def nothing(self, context: ViewContext) -> str:
        return "No changes yet. Changes to nodes, volumes, pods and findings appear here as they happen."


VIEW = TimelineView()
