"""The answer to `fit`, as a page and as a record."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from inspector.analysis.managers.arrival_wording import prospect_remedy, prospect_sentences
from inspector.analysis.managers.prospect import Prospect
from inspector.analysis.scheduling.advice import details, fix_text, headline, remedy
from inspector.analysis.scheduling.fit import Fit, NodeFit
from inspector.analysis.scheduling.folding import FoldedNodes, fold
from inspector.analysis.scheduling.preemption import Preemption
from inspector.analysis.scheduling.templates import ReplicaCount
from inspector.analysis.scheduling.verdict import PendingCause, SchedulingVerdict
from inspector.analysis.scheduling.wording import describe, describe_unknown
from inspector.analysis.wording import agree, listed, quoted
from inspector.audit.phrases import sentences
from inspector.model.coverage import Coverage, State
from inspector.model.kinds import NODES, AnyKind
from inspector.model.refs import ObjectRef
from inspector.model.units import counted
from inspector.reports.coverage import coverage_record
from inspector.reports.stalls import stall_records
from inspector.views.cells import Cell, Span, Tone
from inspector.views.gaps import not_current
from inspector.views.pages.layout import heading

_GROUPS_SHOWN = 15
_MARKS = {True: Span("✓ ", Tone.GOOD), None: Span("? ", Tone.WARN), False: Span("✗ ", Tone.BAD)}
_NOT_ADMITTED = "Not applied: LimitRanges, quotas and admission webhooks, which may change or refuse the pods."


@dataclass(frozen=True)
class FitAnswer:
    """Which nodes can take a pod, or a manifest's template, and why the others cannot."""

    subject: ObjectRef
    fit: Fit
    verdict: SchedulingVerdict
    coverage: dict[AnyKind, Coverage]
    said: str | None = None  # by the scheduler, when it last found no node
    present_node: str = ""  # of a pod that has one; the answer is then about its replacement
    replicas: ReplicaCount | None = None  # for a manifest
    narrowed: bool = False  # only some nodes were asked about
    prospect: Prospect | None = None  # what keeps a new node from coming
    unknown_fields: Sequence[str] = ()  # of a manifest, which may be for a newer Kubernetes

    @property
    def doubtful_kinds(self) -> list[AnyKind]:
        """Those whose gaps bear on the answer, if they have any."""
        lacking = {each.kind for node in self.fit.nodes for each in node.unknowns}
        stale = {kind for kind, coverage in self.coverage.items() if coverage.state is State.STALE}
        return [kind for kind in self.coverage if kind is NODES or kind in lacking or kind in stale]


def as_page(answer: FitAnswer, *, every_node: bool = False) -> list[Cell]:
    """The lines for the screen and the terminal, with the answer first. They are not wrapped."""
    fit, verdict = answer.fit, answer.verdict
    tone = {True: Tone.GOOD, None: Tone.WARN, False: Tone.BAD}[fit.fits]
    lines: list[Cell] = [Span(summary(answer), Tone.WARN if not_current(answer.coverage) else tone)]
    if unknown := answer.unknown_fields:
        ignored = f"This ignores the unknown {agree(len(unknown), 'field', 'fields')} {listed(unknown, 5)}."
        lines.append(Span(f"{ignored} kubectl refuses a field that the cluster does not know.", Tone.WARN))
    if answer.replicas is not None and fit.fits is not False:
        lines.append(_replicas_text(answer.subject, answer.replicas))
    if answer.present_node:
        lines.append(f"It is on {answer.present_node} now. This is where a replacement could go once it has left.")
    if verdict.cause is not PendingCause.FITS:
        lines.append(headline(verdict))
    lines += [*details(verdict), *prospect_sentences(answer.prospect)]
    if fit.fits is False:
        lines.append([Span("Do: ", Tone.HEADING), Span(sentences(remedy(verdict), prospect_remedy(answer.prospect)))])
    groups = [fold([node])[0] for node in _nearest_first(answer)] if every_node else _groups(answer)
    shown = groups if every_node else groups[:_GROUPS_SHOWN]
    if shown:
        lines += heading("Nodes, the nearest misses first" if fit.fits is False else "Nodes")
        lines += [line for group in shown for line in group_lines(group)]
    if rest := sum(len(group.names) for group in groups[len(shown) :]):
        lines.append(Span(f"And {counted(rest, 'node')} that miss by more. `fit -o wide` lists every node.", Tone.DIM))
    if answer.said:
        lines += ["", Span(f"The scheduler last said: {quoted(answer.said)}", Tone.DIM)]
    if answer.replicas is not None:
        lines += ["", Span(_NOT_ADMITTED, Tone.DIM)]
    return lines


def summary(answer: FitAnswer) -> str:
    return sentences(not_current(answer.coverage), _count_of_nodes(answer))


def _count_of_nodes(answer: FitAnswer) -> str:
    fit, subject = answer.fit, answer.subject
    what = f"pod {subject.key}" if subject.kind == "pod" else f"a pod of {subject}"
    total, possible = len(fit.nodes), sum(each.fits is None for each in fit.nodes)
    if total == 1 and answer.narrowed:
        name = fit.nodes[0].node
        return {
            True: f"{name} can take {what}.",
            False: f"{name} cannot take {what}.",
            None: f"Whether {name} can take {what} is not known.",
        }[fit.fits]
    nodes = counted(total, "selected node" if answer.narrowed else "node")
    if fit.fits:
        more = f", and {possible:,} more may" if possible else ""
        return f"{len(fit.fitting):,} of {nodes} can take {what}{more}."
    if fit.fits is None:
        return f"Whether any node can take {what} is not known: {possible:,} of {nodes} may."
    return f"No node can take {what}, of {nodes}."


def as_record(answer: FitAnswer) -> dict[str, Any]:
    """The answer in JSON and YAML. These fields are public."""
    replicas = answer.replicas
    return {
        "object": str(answer.subject),
        "summary": summary(answer),
        **verdict_record(answer.verdict),
        "fits": answer.fit.fits,
        "stalledPools": stall_records(answer.prospect),
        "replicas": replicas and _replicas_record(replicas),
        "unknownFields": list(answer.unknown_fields),
        "items": [_node_record(node) for node in _nearest_first(answer)],
        "coverage": coverage_record(answer.coverage),
    }


def verdict_record(verdict: SchedulingVerdict) -> dict[str, Any]:
    """The part of the record that `explain` has too."""
    preemption = verdict.preemption
    return {
        "fits": verdict.fits,
        "cause": str(verdict.cause),
        "message": " ".join([headline(verdict), *details(verdict)]),
        "fixes": [{"message": fix_text(fix), "node": fix.node or None} for fix in verdict.fixes],
        "preemption": preemption and _preemption_record(preemption),
    }


def _replicas_record(replicas: ReplicaCount) -> dict[str, Any]:
    return {
        "fit": replicas.placed,
        "wanted": replicas.wanted,
        "certain": replicas.certain,
        "limitReached": replicas.limit_reached,
    }


def _preemption_record(preemption: Preemption) -> dict[str, Any]:
    return {
        "outcome": str(preemption.outcome),
        "node": preemption.node or None,
        "victims": [str(ObjectRef("pod", pod.key)) for pod in preemption.victims],
    }


def _groups(answer: FitAnswer) -> list[FoldedNodes]:
    """The verdict's own, unless those leave out the nodes that the pod's selectors or volumes do not point to."""
    groups = answer.verdict.groups
    return groups if sum(len(each.names) for each in groups) == len(answer.fit.nodes) else fold(answer.fit.nodes)


def _nearest_first(answer: FitAnswer) -> list[NodeFit]:
    by_name = {each.node: each for each in answer.fit.nodes}
    return [by_name[name] for group in _groups(answer) for name in group.names]


def _node_record(node: NodeFit) -> dict[str, Any]:
    reasons = []
    for plugin, members in groupby(node.reasons, lambda reason: reason.plugin):
        own = list(members)
        objects = dict.fromkeys(str(each.blamed) for each in own if each.blamed)
        message = ", and ".join(dict.fromkeys(map(describe, own)))
        reasons.append({"plugin": str(plugin), "message": message, "objects": list(objects)})
    unknowns = list(dict.fromkeys(map(describe_unknown, node.unknowns)))
    return {"node": node.node, "fits": node.fits, "reasons": reasons, "unknowns": unknowns}


def group_lines(group: FoldedNodes) -> list[Cell]:
    """Some nodes, and under them each reason that they share."""
    names = group.names
    title = names[0] if len(names) == 1 else f"{counted(len(names), 'node')}: {listed(names)}"
    lines: list[Cell] = [[_MARKS[group.fits], Span(title)]]
    lines += [[Span(f"    {text}"), Span(f"  {reason.plugin}", Tone.DIM)] for reason, text in group.clauses]
    if group.fits is None:
        doubts = dict.fromkeys(map(describe_unknown, group.nearest.unknowns))
        lines += [Span(f"    {text}", Tone.WARN) for text in doubts]
    return lines


def _replicas_text(subject: ObjectRef, replicas: ReplicaCount) -> str:
    placed, wanted = replicas.placed, replicas.wanted
    fit = agree(placed, "fits", "fit") if replicas.certain else "may fit"
    if subject.kind == "daemonset":
        return f"Its pod {'fits' if replicas.certain else 'may fit'} on {placed:,} of the {wanted:,} that it selects."
    text = f"{'At least ' if replicas.limit_reached else ''}{counted(placed, 'more replica')} {fit}"
    if subject.kind == "pod" or wanted is None:
        return f"{text}."
    return f"{text}; the manifest asks for {wanted:,}."
