"""The pods that have no node, grouped by owner and cause."""

from collections.abc import Sequence
from typing import Any

from inspector.analysis.managers.arrival_wording import prospect_sentences
from inspector.analysis.managers.ownership import current_status
from inspector.analysis.managers.prospect import PROSPECT_KINDS, prospect_of
from inspector.analysis.pods.status import scheduler_refusal
from inspector.analysis.scheduling.advice import details, headline, remedy
from inspector.analysis.scheduling.autoscaling import node_expected_until
from inspector.analysis.scheduling.fit import SCHEDULING_KINDS
from inspector.analysis.scheduling.pending import PendingGroup, is_pending
from inspector.analysis.scheduling.verdict import PendingCause
from inspector.analysis.wording import quoted
from inspector.audit.finding import Finding
from inspector.model.kinds import BUDGETS, PODS, AnyKind
from inspector.model.meta import NO_NODE
from inspector.model.refs import ObjectRef
from inspector.model.units import age, counted, rfc3339
from inspector.views.base import Column, View, ViewContext, Want, object_name
from inspector.views.cells import Cell, Span, Tone


def _cause(row: PendingGroup, _: ViewContext) -> Cell:
    stuck = row.verdict.fits is False and row.cause is not PendingCause.GATED
    return Span(row.cause, Tone.WARN if stuck else Tone.PLAIN)


def _owner(row: PendingGroup) -> str:
    return f"{row.owner.kind}/{row.owner.name}"


def _why(row: PendingGroup, _: ViewContext) -> str:
    said = scheduler_refusal(row.first) if row.cause is PendingCause.UNKNOWN else None
    return f"Scheduler: {quoted(said)}" if said else headline(row.verdict)


def _no_growth(row: PendingGroup, context: ViewContext) -> list[str]:
    store = context.store
    prospect = prospect_of(store, current_status(store, context.now), row.verdict)
    promised = (node_expected_until(store, row.pods) or 0.0) > context.now
    return prospect_sentences(prospect) if prospect and (prospect.has_failed or not promised) else []


class Pending(View[PendingGroup]):
    """The table behind `get pending`."""

    name = "pending"
    reads_version = True
    kinds = (PODS, *(kind for kind in SCHEDULING_KINDS if kind is not PODS), BUDGETS)
    columns = (
        Column("NAMESPACE", lambda row, _: row.owner.namespace, priority=3, width=20),
        Column("OWNER", lambda row, _: _owner(row), priority=0, width=32),
        Column(
            "PODS",
            lambda row, _: f"{row.count:,}",
            sort=lambda row, _: row.count,
            descending=True,
            priority=0,
            fields=("count",),
        ),
        Column(
            "FOR",
            lambda row, context: age(row.since, context.now),
            sort=lambda row, _: row.since,
            priority=2,
            fields=("since",),
        ),
        Column("CAUSE", _cause, priority=0),
        Column("WHY", _why, priority=1, width=30, fields=("message",)),
        Column("FIX", lambda row, _: remedy(row.verdict), wide=True, width=60),
    )
    fields = ("namespace", "owner", "count", "pods", "since", "cause", "fits", "waitsForRoom", "message", "fix", "said")

    def wants(self, node: str | None) -> list[Want]:
        return [*super().wants(node), *((kind, None) for kind in PROSPECT_KINDS)]

    def rows(self, context: ViewContext, node: str) -> Sequence[PendingGroup]:
        return context.auditor.pending_groups() if node == NO_NODE else ()

    def key(self, row: PendingGroup) -> str:
        return f"{row.owner} {row.cause}"

    def record(self, row: PendingGroup, context: ViewContext) -> dict[str, Any]:
        verdict = row.verdict
        return {
            "namespace": row.owner.namespace,
            "owner": _owner(row),
            "count": row.count,
            "pods": sorted(pod.name for pod in row.pods),
            "since": rfc3339(row.since),
            "cause": str(row.cause),
            "fits": verdict.fits,
            "waitsForRoom": verdict.waits_for_room if verdict.fits is False else None,
            "message": " ".join([headline(verdict), *details(verdict), *_no_growth(row, context)]),
            "fix": remedy(verdict),
            "said": scheduler_refusal(row.first),
        }

    def words(self, row: PendingGroup) -> str:
        return f"{row.owner} {row.first.key} {row.cause} {headline(row.verdict)}"

    def order(self, row: PendingGroup) -> Any:
        return not self.faulty(row), -row.count

    def faulty(self, row: PendingGroup) -> bool:
        return row.cause is not PendingCause.GATED

    def namespace(self, row: PendingGroup) -> str:
        return row.owner.namespace

    def names(self, row: PendingGroup, context: ViewContext) -> list[str]:
        return sorted(object_name(PODS, pod.key) for pod in row.pods)

    def subject(self, row: PendingGroup) -> tuple[AnyKind, str]:
        return PODS, row.first.key

    def findings(self, row: PendingGroup, context: ViewContext) -> Sequence[Finding]:
        return context.auditor.about(NO_NODE, ObjectRef("pod", row.first.key))

    def detail(self, row: PendingGroup, context: ViewContext) -> list[Cell]:
        if self.findings(row, context):
            return []
        if row.cause is PendingCause.UNKNOWN and scheduler_refusal(row.first):
            return [_why(row, context), Span(headline(row.verdict), Tone.DIM)]
        return [headline(row.verdict), [Span("Do: ", Tone.HEADING), Span(remedy(row.verdict))]]

    def nothing(self, context: ViewContext) -> str:
        waiting = sum(map(is_pending, context.store.on_node(PODS, NO_NODE)))
        if not waiting:
            return "No pod is waiting for a node."
        if not context.auditor.pending_groups():
            return "The pods without a node are still being checked."
        left_out = f"The selection leaves out {counted(waiting, 'pending pod')}."
        return f"{left_out} To see which of them do not fit on a node, explain that node."


VIEW = Pending()
