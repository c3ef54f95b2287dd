"""A finding as the lines of a page. They are not wrapped."""

from inspector.audit.finding import Finding
from inspector.audit.phrases import sentences
from inspector.views.base import ViewContext
from inspector.views.cells import SEVERITY_MARKS, Cell, Span, Tone
from inspector.views.pages.layout import labelled


def finding_lines(context: ViewContext, finding: Finding, *, brief: bool) -> list[Cell]:
    """A finding as of now. In brief it has two lines: what is wrong, then what will happen and what to do."""
    now = context.auditor.as_of(context.now)
    lines = finding_details(finding, now)
    return [lines[0], f"  {sentences(finding.forecast(now), finding.remedy)}"] if brief else lines


def finding_details(finding: Finding, now: float) -> list[Cell]:
    """What is wrong, what will happen, what to do, and the evidence."""
    lines: list[Cell] = [[SEVERITY_MARKS[finding.severity], Span(f" {finding.text(now)}")]]
    if forecast := finding.forecast(now):
        lines.append(f"  {forecast}")
    lines.append([Span("  Do: ", Tone.HEADING), Span(finding.remedy)])
    if finding.command:
        lines.append(Span(f"  $ {finding.command}", Tone.ACCENT))
    return lines + labelled(finding.evidence)
