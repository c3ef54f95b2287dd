"""Findings and chains of causes, as lines of a page."""

from inspector.analysis.explain import Explanation, explain
from inspector.audit.finding import Finding, Severity
from inspector.model.kinds import AnyKind
from inspector.model.meta import NO_NODE
from inspector.model.units import clock_time, duration
from inspector.views.base import Scene
from inspector.views.cells import SEVERITY_MARKS, Cell, Span, Tone
from inspector.views.pages.layout import heading, labelled

# A shared claim has a row on each of its nodes. The volumes in trouble come after those.
_ROWS_FORESEEN = 12


def finding_lines(scene: Scene, finding: Finding, *, brief: bool) -> list[Cell]:
    """The lines are not wrapped. In brief there are two: what is wrong, then what will happen and what to do."""
    now = scene.auditor.as_of(scene.now)
    first: Cell = [SEVERITY_MARKS[finding.severity], Span(f" {finding.text(now)}")]
    forecast = finding.forecast(now)
    if brief:
        return [first, f"  {forecast} {finding.remedy}" if forecast else f"  {finding.remedy}"]
    lines = [first, *([f"  {forecast}"] if forecast else []), [Span("  Do: ", Tone.HEADING), Span(finding.remedy)]]
    if finding.command:
        lines.append(Span(f"  $ {finding.command}", Tone.ACCENT))
    return lines + labelled(finding.evidence)


def explanation(scene: Scene, kind: AnyKind, key: str, node: str = "") -> list[Cell]:
    """For a Node, pod, claim, PV or VolumeAttachment. With `node`, a volume is seen from that node."""
    story = explain(scene.store, kind, key, node, scene.auditor.as_of(scene.now))
    findings = findings_of(scene, story)
    lines: list[Cell] = [Span(story.title, Tone.HEADING), *story.sentences]
    if not any(each.severity > Severity.INFO for each in findings):
        lines.append(_verdict(scene, story, with_notes=bool(findings)))
    for finding in findings:
        lines += ["", *finding_lines(scene, finding, brief=False)]
    shown = {value for finding in findings for _, value in finding.evidence}
    if ids := labelled(pair for pair in story.ids if pair[1] not in shown):
        lines += heading("To look up outside the cluster") + ids
    return lines


def findings_of(scene: Scene, story: Explanation) -> list[Finding]:
    """Of every object along the chain."""
    found: dict[Finding, None] = {}
    for node, objects in story.rows:
        found.update(dict.fromkeys(scene.auditor.about(node, *objects) if objects else scene.auditor.concerning(node)))
    return sorted(found, key=lambda each: -each.severity)


def _verdict(scene: Scene, story: Explanation, *, with_notes: bool) -> Cell:
    auditor, now = scene.auditor, scene.auditor.as_of(scene.now)
    if not auditor.settled:
        return Span("The rules are still being run.", Tone.DIM)
    if now < scene.now:
        return Span(f"No fault was known at {clock_time(now)}; the data is from then.", Tone.WARN)
    ignored = (each for node, names in story.rows for each in auditor.ignored.get(node, ()) if _bears_on(each, names))
    if finding := next((each for each in ignored if each.severity > Severity.INFO), None):
        return Span(f"The rule {finding.rule} reports this, but the configuration ignores it.", Tone.WARN)
    if story.healthy:
        rest = "what follows is only for information" if with_notes else "nothing is wrong here"
        return Span(f"It is healthy: {rest}.", Tone.GOOD)
    if due := _next_warning(scene, story, now):
        when = f"in about {duration(due[0] - now)}" if due[0] - now >= 1 else "at any moment"
        stuck = f"If nothing changes, it counts as stuck {when} ({due[1]})."
        return Span(f"Too early to tell: this is still within its grace period. {stuck}", Tone.WARN)
    if story.healthy is None:
        return Span("No fault was found, but not all that bears on this is known.", Tone.WARN)
    return Span("Not all is well, but no rule finds the cause in a node or a volume.", Tone.WARN)


def _next_warning(scene: Scene, story: Explanation, now: float) -> tuple[float, str] | None:
    """When, and by which rule."""
    rows = [row for row in dict.fromkeys(story.rows) if row[0] != NO_NODE][-_ROWS_FORESEEN:]
    firsts = (
        next(((at, each.rule) for at, each in scene.auditor.foresee(node, now) if _bears_on(each, names)), None)
        for node, names in rows
    )
    return min(filter(None, firsts), default=None)


def _bears_on(finding: Finding, objects: tuple[str, ...]) -> bool:
    return not objects or finding.explains(*objects)
