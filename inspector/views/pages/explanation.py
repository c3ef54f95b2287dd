"""Findings and chains of causes, as lines of a page."""

from inspector.analysis.explain import Explanation, explain
from inspector.audit.finding import Finding, Severity
from inspector.model.kinds import AnyKind
from inspector.model.units import clock_time
from inspector.views.base import Scene
from inspector.views.cells import SEVERITY_MARKS, Cell, Span, Tone
from inspector.views.pages.layout import heading, labelled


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
        lines.append(_verdict(scene, story))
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


def _verdict(scene: Scene, story: Explanation) -> Cell:
    if not scene.auditor.settled:
        return Span("The rules have not been run yet.", Tone.DIM)
    if scene.auditor.as_of(scene.now) < scene.now:
        return Span(
            f"No fault was known at {clock_time(scene.auditor.as_of(scene.now))}; the data is from then.", Tone.WARN
        )
    if story.healthy is None:
        return Span("No fault was found, but not all that bears on this is known.", Tone.WARN)
    if story.healthy:
        return Span("It is healthy: nothing is wrong here.", Tone.GOOD)
    return Span("No rule finds a lasting fault in its node or its volumes.", Tone.DIM)
