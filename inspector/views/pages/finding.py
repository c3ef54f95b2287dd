"""A finding as the lines of a page. They are not wrapped."""

from inspector.audit.finding import Finding
from inspector.audit.phrases import sentences
from inspector.views.base import ViewContext
from inspector.views.cells import SEVERITY_MARKS, Cell, Span, Tone, natural
from inspector.views.pages.layout import heading, labelled


def finding_lines(context: ViewContext, finding: Finding, *, brief: bool) -> list[Cell]:
    """A finding as of now. In brief it has two lines: what is wrong, then what will happen and what to do."""
    now = context.auditor.as_of(context.now)
    lines = finding_details(finding, now)
    return [lines[0], f"  {sentences(finding.forecast(now), finding.remedy)}"] if brief else lines


def incident_page(context: ViewContext, incident: Finding) -> list[Cell]:
    """An incident, and under it the finding of each of its nodes."""
    now = context.auditor.as_of(context.now)
    lines = [*finding_details(incident, now), *heading("Its nodes")]
    for node in sorted(incident.other_nodes, key=natural):
        own = (each for each in context.auditor.on_node(node) if incident.symptom in (each.symptom, each.follows_from))
        lines += [[SEVERITY_MARKS[each.severity], Span(f" {each.text(now)}")] for each in own]
    return lines


def finding_details(finding: Finding, now: float, *, with_remedy: bool = True) -> list[Cell]:
    """What is wrong, what will happen, what to do, and the evidence."""
    lines: list[Cell] = [[SEVERITY_MARKS[finding.severity], Span(f" {finding.text(now)}")]]
    if forecast := finding.forecast(now):
        lines.append(f"  {forecast}")
    if with_remedy:
        lines.append([Span("  Do: ", Tone.HEADING), Span(finding.remedy)])
    if finding.command:
        lines.append(Span(f"  $ {finding.command}", Tone.ACCENT))
    return lines + labelled(finding.evidence)
