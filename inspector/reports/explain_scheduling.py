"""The scheduler's part of an explanation: why a pod has no node, and which pending pods a node turns away."""

from typing import Any

from inspector.analysis.managers.arrival_wording import prospect_remedy, prospect_sentences
from inspector.analysis.scheduling.advice import details, headline, remedy
from inspector.analysis.scheduling.verdict import PendingCause
from inspector.analysis.scheduling.wording import describe
from inspector.audit.explanation import Conclusion, Explanation
from inspector.audit.phrases import sentences
from inspector.reports.fit import group_lines, verdict_record
from inspector.reports.stalls import stall_records
from inspector.views.cells import Cell, Span, Tone
from inspector.views.pages.layout import heading
from inspector.views.pages.turned_away import refusal_lines

_GROUPS_SHOWN = 3
_OWNERS_SHOWN = 5


def waiting_text(explanation: Explanation) -> str:
    """The summary for a pod that has no node, while that is no fault."""
    verdict = explanation.scheduling
    assert verdict is not None
    text = f"It has no node yet. {headline(verdict)}"
    if explanation.node_promised:
        return f"{text} An autoscaler is bringing a node for it."
    return (
        f"{text} That is no fault: the scheduler has not been asked." if verdict.cause is PendingCause.GATED else text
    )


def scheduling_lines(explanation: Explanation) -> list[Cell]:
    verdict = explanation.scheduling
    if verdict is None:
        return []
    lines: list[Cell] = []
    # A finding about the pod has said this already.
    if not any(each.explains(explanation.chain.subject) for each in explanation.findings):
        opening = [] if explanation.verdict is Conclusion.WAITING else [headline(verdict)]
        advice = sentences(remedy(verdict), prospect_remedy(explanation.prospect))
        lines += [*opening, *details(verdict), *prospect_sentences(explanation.prospect)]
        lines.append([Span("Do: ", Tone.HEADING), Span(advice)])
    if not (verdict.reason and verdict.reason.everywhere):
        lines += [line for group in verdict.groups[:_GROUPS_SHOWN] for line in group_lines(group)]
    if not lines:
        return []
    more = Span("The command fit, or n in the app, gives every node's reasons.", Tone.DIM)
    return [*heading("Where it could run"), *lines, more]


def turned_away_lines(explanation: Explanation) -> list[Cell]:
    if not explanation.turned_away:
        return []
    return [*heading("Pending pods that do not fit here"), *refusal_lines(explanation.turned_away, _OWNERS_SHOWN)]


def scheduling_record(explanation: Explanation) -> dict[str, Any]:
    """The scheduler's part of an explanation in JSON and YAML."""
    scheduling = None
    if explanation.scheduling is not None:
        growth = {"nodePromised": explanation.node_promised, "stalledPools": stall_records(explanation.prospect)}
        scheduling = verdict_record(explanation.scheduling) | growth
    return {
        "scheduling": scheduling,
        "turnedAway": [
            {
                "owner": str(each.owner),
                "count": len(each.pods),
                "reasons": [{"plugin": str(reason.plugin), "message": describe(reason)} for reason in each.reasons],
            }
            for each in explanation.turned_away
        ],
    }
