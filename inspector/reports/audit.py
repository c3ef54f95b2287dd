"""An audit's result as text, a document, Markdown or JUnit XML."""

import time
from collections import Counter
from typing import Any
from xml.etree import ElementTree

import msgspec

from inspector.audit.finding import Finding, Severity
from inspector.audit.folding import folded
from inspector.audit.report import Report, Shortfall
from inspector.audit.rule import all_rules
from inspector.kube.scrub import scrub
from inspector.model.errors import InspectorError
from inspector.model.text import visible
from inspector.model.units import counted, rfc3339, some_of
from inspector.reports.coverage import coverage_record
from inspector.reports.formats import as_document
from inspector.reports.markdown import markdown_code, markdown_text
from inspector.views.cells import natural
from inspector.views.findings import finding_record

FORMAT_VERSION = 1
_FOLDED_NAMED = 12


def render(report: Report, form: str, fail_on: Severity | None) -> str:
    """The report in one of `audit`'s output forms."""
    match form:
        case "text":
            return as_text(report)
        case "markdown":
            return as_markdown(report)
        case "junit":
            return as_junit(report, fail_on)
        case "prometheus":
            from inspector.reports.metrics import as_metrics

            return as_metrics(report, time.time())
    return as_document(as_record(report), form)


def render_failure(error: InspectorError, form: str) -> str:
    """The output of an audit that could not run. It is empty but in the forms that a machine watches."""
    if form == "prometheus":
        from inspector.reports.metrics import failure_as_metrics

        return failure_as_metrics(time.time())
    return _failure_as_junit(error) if form == "junit" else ""


def rule_list(form: str) -> str:
    """Every rule's ID with what it looks for, as a document or as text."""
    rules = sorted(all_rules().values(), key=lambda rule: rule.id)
    if form in ("json", "yaml"):
        records = [
            {"rule": each.id, "summary": each.summary, "needs": [kind.name for kind in each.needs]} for each in rules
        ]
        return as_document({"rules": records}, form)
    width = max(len(rule.id) for rule in rules)
    return "".join(f"{rule.id:<{width}}  {rule.summary}\n" for rule in rules)


def incomplete(shortfall: Shortfall) -> str:
    """A shortfall as a sentence."""
    return f"This audit is incomplete: {shortfall.message.rstrip('.')}."


def summary(report: Report) -> str:
    """The last line of a report: how many findings there are, and how many rules were checked."""
    counts = Counter(each.severity for each in report.new_findings)
    parts = [
        counted(counts[severity], "warning") if severity is Severity.WARNING else f"{counts[severity]:,} {severity}"
        for severity in reversed(Severity)
        if counts[severity]
    ]
    found = ", ".join(parts)
    known = len(report.findings) - counts.total()
    if not found and report.shortfalls:
        found = "No verdict, as the audit is incomplete"
    elif not found:
        found = "No new findings" if known else "No findings"
    if known:
        found += f"; {counted(known, 'is', 'are')} in the baseline"
    ignored = f"; {report.ignored:,} ignored" if report.ignored else ""
    in_part = len(report.unchecked.keys() & {each.rule for each in report.findings})
    partly = f", and {in_part} in part" if in_part else ""
    return (
        f"{found}{ignored}. Checked {len(report.rules) - len(report.unchecked)} of "
        f"{counted(len(report.rules), 'rule')}{partly}."
    )


def as_record(report: Report) -> dict[str, Any]:
    """The report in JSON and YAML. These fields are public."""
    return {
        "version": FORMAT_VERSION,
        "time": rfc3339(report.now),
        "findings": [
            finding_record(each, report.now) | {"inBaseline": report.in_baseline(each)} for each in report.findings
        ],
        "unchecked": [{"rule": rule, "reason": reason} for rule, reason in report.unchecked.items()],
        "ignored": report.ignored,
        "ignores": [
            msgspec.to_builtins(ignore) | {"reason": ignore.reason or None, "findings": count}
            for ignore, count in report.ignores.items()
        ],
        "coverage": coverage_record(report.coverage),
        "incomplete": [{"cause": str(each.cause), "message": each.message} for each in report.shortfalls],
    }


def as_text(report: Report) -> str:
    lines = []
    for finding, members in folded(report.new_findings):
        lines.append(f"{str(finding.severity).upper()}  {_title(finding)}")
        lines += [f"  {line}" for line in _body(finding, report.now)]
        if members:
            lines += [f"  {_folding_note(members)}", *(f"    {line}" for line in _body(members[0], report.now))]
        lines.append("")
    if aside := _set_aside(report):
        lines += [*aside, ""]
    if report.unchecked:
        lines += [f"Unchecked: {', '.join(report.unchecked)}", *(f"  {gap}" for gap in report.gaps), ""]
    lines.append(summary(report))
    return "".join(f"{visible(line)}\n" for line in lines)


def as_markdown(report: Report) -> str:
    lines = [f"# Node audit, {rfc3339(report.now)}", "", summary(report), ""]
    for shortfall in report.shortfalls:
        lines += [f"**{markdown_text(incomplete(shortfall))}**", ""]
    for finding, members in folded(report.new_findings):
        lines += [f"## {str(finding.severity).capitalize()}: {markdown_text(_title(finding))}", ""]
        lines += [f"- **What:** {markdown_text(finding.text(report.now))}"]
        if forecast := finding.forecast(report.now):
            lines.append(f"- **Outlook:** {markdown_text(forecast)}")
        lines.append(f"- **Do:** {markdown_text(finding.remedy)}")
        if members:
            first = f"{_folding_note(members)} {members[0].text(report.now)} {members[0].remedy}"
            lines.append(f"- **Nodes:** {markdown_text(first)}")
        copies = (("Command", finding.command), *finding.evidence)
        lines += [*(f"- {markdown_text(label)}: {markdown_code(value)}" for label, value in copies if value), ""]
    if aside := _set_aside(report):
        lines += ["## Set aside", "", *(f"- {markdown_text(line)}" for line in aside), ""]
    if report.unchecked:
        lines += ["## Unchecked", ""]
        lines += [f"- {', '.join(rules)}: {markdown_text(reason)}" for reason, rules in _by_reason(report).items()]
        lines.append("")
    return "\n".join(lines)


def as_junit(report: Report, fail_on: Severity | None) -> str:
    """A test case for each shortfall, for each finding, and for each rule that found nothing or went unchecked."""
    suite = ElementTree.Element("testsuite", name="kube-node-inspector", timestamp=(rfc3339(report.now) or "")[:-1])
    for shortfall in report.shortfalls:
        _add_error(suite, shortfall.cause, incomplete(shortfall))
    for finding in report.findings:
        case = ElementTree.SubElement(suite, "testcase", classname=finding.rule, name=_xml(_title(finding)))
        if report.fails(finding, fail_on):
            message = _xml(finding.text(report.now))
            detail = ElementTree.SubElement(case, "failure", type=str(finding.severity), message=message)
        else:
            detail = ElementTree.SubElement(case, "system-out")
        detail.text = "\n".join(map(_xml, _body(finding, report.now)))
    with_findings = {each.rule for each in report.findings}
    for rule in report.rules:
        if rule in report.unchecked or rule not in with_findings:
            case = ElementTree.SubElement(suite, "testcase", classname=rule, name=rule)
            if rule in report.unchecked:
                ElementTree.SubElement(case, "skipped", message=_xml(report.unchecked[rule]))
    return _junit_document(suite)


def _failure_as_junit(error: InspectorError) -> str:
    """The JUnit report of an audit that could not run."""
    suite = ElementTree.Element("testsuite", name="kube-node-inspector")
    _add_error(suite, "not-run", scrub(str(error)))
    return _junit_document(suite)


def _add_error(suite: ElementTree.Element, cause: str, message: str) -> None:
    case = ElementTree.SubElement(suite, "testcase", classname="audit", name=str(cause))
    ElementTree.SubElement(case, "error", type=str(cause), message=_xml(message)).text = _xml(message)


def _junit_document(suite: ElementTree.Element) -> str:
    totals = {
        "tests": str(len(suite)),
        "failures": str(len(suite.findall("*/failure"))),
        "errors": str(len(suite.findall("*/error"))),
    }
    suite.attrib |= {**totals, "skipped": str(len(suite.findall("*/skipped")))}
    root = ElementTree.Element("testsuites", totals)
    root.append(suite)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "us-ascii")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document.decode()}\n'


def _title(finding: Finding) -> str:
    elsewhere = finding.node and finding.object.name != finding.node
    return f"{finding.rule}  {finding.object}" + (f" on {finding.node}" if elsewhere else "")


def _folding_note(members: list[Finding]) -> str:
    nodes = some_of(sorted((each.node for each in members), key=natural), _FOLDED_NAMED)
    if len(members) == 1:
        return f"The finding of {nodes}:"
    return f"It stands for the findings of {nodes}, which -o json lists. One of them:"


def _body(finding: Finding, now: float) -> list[str]:
    lines = [
        finding.text(now),
        finding.forecast(now),
        f"Do: {finding.remedy}",
        f"$ {finding.command}" if finding.command else "",
    ]
    return [line for line in lines if line] + [f"{label}: {value}" for label, value in finding.evidence if value]


def _set_aside(report: Report) -> list[str]:
    """A line for each finding of the baseline, and for each entry of the configuration that hides some."""
    lines = [
        f"In the baseline: {each.severity}  {_title(each)}" for each in report.findings if report.in_baseline(each)
    ]
    for ignore, count in report.ignores.items():
        nodes = "" if ignore.node == "*" else f" on {ignore.node}"
        until = f", until {ignore.expires}" if ignore.expires else ""
        lines.append(f"Ignored: {counted(count, 'finding')} of {ignore.rule}{nodes}{until}. {ignore.reason}".rstrip())
    return lines


def _by_reason(report: Report) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for rule, reason in report.unchecked.items():
        grouped.setdefault(reason, []).append(rule)
    return grouped


def _xml(text: str) -> str:
    """XML has no way to write these two."""
    return visible(text).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")
