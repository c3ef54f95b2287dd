"""The pending pods that a node turns away."""

from collections.abc import Sequence

from inspector.analysis.scheduling.refusals import Refusal, refusals_by
from inspector.analysis.scheduling.wording import describe
from inspector.model.kinds import PODS
from inspector.model.units import counted
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, Span, Tone
from inspector.views.gaps import gaps

_SHOWN = 100


def turned_away(context: ViewContext, node: str) -> list[Cell]:
    """A node's page of them."""
    auditor = context.auditor
    refusals = refusals_by(context.store, auditor.pending_groups(), node)
    lines: list[Cell] = [Span(gap, Tone.WARN) for gap in gaps(context.store, [PODS], context.now)]
    if refusals:
        total = counted(sum(len(each.pods) for each in refusals), "Pending pod does", "Pending pods do")
        return [*lines, Span(f"{total} not fit on {node}.", Tone.HEADING), *refusal_lines(refusals, _SHOWN)]
    if not auditor.settled or auditor.pending_pods.is_catching_up:
        return [*lines, "The Pending pods are still being checked."]
    return lines or [f"No Pending pod that selects {node} is kept off it."]


def refusal_lines(refusals: Sequence[Refusal], shown: int) -> list[Cell]:
    lines: list[Cell] = []
    for each in refusals[:shown]:
        who = f"Pod {each.pods[0].key}" if len(each.pods) == 1 else f"Each of {len(each.pods):,} pods of {each.owner}"
        lines += [f"  {who}", *(Span(f"    {describe(reason)}", Tone.WARN) for reason in each.reasons)]
    if len(refusals) > shown:
        lines.append(Span(f"  And those of {counted(len(refusals) - shown, 'more owner')}.", Tone.DIM))
    return lines
