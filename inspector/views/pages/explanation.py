"""Findings and chains of causes, as lines of a page."""

from inspector.analysis.explain import Explanation, explain
from inspector.audit.finding import Finding, Severity
from inspector.model.kinds import AnyKind
from inspector.model.meta import NO_NODE
from inspector.model.refs import ObjectRef
from inspector.model.units import clock_time, duration
from inspector.views.base import ViewContext
from inspector.views.cells import SEVERITY_MARKS, Cell, Span, Tone
from inspector.views.pages.layout import heading, labelled

# A shared claim has a row on each of its nodes. The volumes in trouble come after those.
_ROWS_FORESEEN = 12


def finding_lines(context: ViewContext, finding: Finding, *, brief: bool) -> list[Cell]:
    """The lines are not wrapped. In brief there are two: what is wrong, then what will happen and what to do."""
    now = context.auditor.as_of(context.now)
    first: Cell = [SEVERITY_MARKS[finding.severity], Span(f" {finding.text(now)}")]
    forecast = finding.forecast(now)
    if brief:
        return [first, f"  {forecast} {finding.remedy}" if forecast else f"  {finding.remedy}"]
    lines = [first, *([f"  {forecast}"] if forecast else []), [Span("  Do: ", Tone.HEADING), Span(finding.remedy)]]
    if finding.command:
        lines.append(Span(f"  $ {finding.command}", Tone.ACCENT))
    return lines + labelled(finding.evidence)


def explanation(context: ViewContext, kind: AnyKind, key: str, node: str = "") -> list[Cell]:
    """For a Node, pod, claim, PV or VolumeAttachment. With `node`, a volume is seen from that node."""
    story = explain(context.store, kind, key, node, context.auditor.as_of(context.now))
    findings = findings_of(context, story)
    lines: list[Cell] = [Span(story.title, Tone.HEADING), *story.sentences]
    if not any(each.severity > Severity.INFO for each in findings):
        lines.append(_verdict(context, story, with_notes=bool(findings)))
    for finding in findings:
        lines += ["", *finding_lines(context, finding, brief=False)]
    shown = {value for finding in findings for _, value in finding.evidence}
    if ids := labelled(pair for pair in story.ids if pair[1] not in shown):
        lines += heading("To look up outside the cluster") + ids
    return lines


def findings_of(context: ViewContext, story: Explanation) -> list[Finding]:
    """Of every object along the chain."""
    found: dict[Finding, None] = {}
    for node, objects in story.rows:
        found.update(
            dict.fromkeys(context.auditor.about(node, *objects) if objects else context.auditor.concerning(node))
        )
    return sorted(found, key=lambda each: -each.severity)


def _verdict(context: ViewContext, story: Explanation, *, with_notes: bool) -> Cell:
    auditor, now = context.auditor, context.auditor.as_of(context.now)
    if not auditor.settled:
        return Span("The rules are still being run.", Tone.DIM)
    if now < context.now:
        return Span(f"No fault was known at {clock_time(now)}; the data is from then.", Tone.WARN)
    ignored = (each for node, names in story.rows for each in auditor.ignored.get(node, ()) if _bears_on(each, names))
    if finding := next((each for each in ignored if each.severity > Severity.INFO), None):
        return Span(f"The rule {finding.rule} reports this, but the configuration ignores it.", Tone.WARN)
    if story.healthy:
        rest = "what follows is only for information" if with_notes else "nothing is wrong here"
        return Span(f"It is healthy: {rest}.", Tone.GOOD)
    if due := _next_warning(context, story, now):
        when = f"in about {duration(due[0] - now)}" if due[0] - now >= 1 else "at any moment"
        stuck = f"If nothing changes, it counts as stuck {when} ({due[1]})."
        return Span(f"Too early to tell: this is still within its grace period. {stuck}", Tone.WARN)
    if story.healthy is None:
        return Span("No fault was found, but not all that bears on this is known.", Tone.WARN)
    return Span("Not all is well, but no rule finds the cause in a node or a volume.", Tone.WARN)


def _next_warning(context: ViewContext, story: Explanation, now: float) -> tuple[float, str] | None:
    """When, and by which rule."""
    rows = [row for row in dict.fromkeys(story.rows) if row[0] != NO_NODE][-_ROWS_FORESEEN:]
    firsts = (
        next(((at, each.rule) for at, each in context.auditor.foresee(node, now) if _bears_on(each, names)), None)
        for node, names in rows
    )
    return min(filter(None, firsts), default=None)


def _bears_on(finding: Finding, objects: tuple[ObjectRef, ...]) -> bool:
    return not objects or finding.explains(*objects)
