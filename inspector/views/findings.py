"""One row for each finding."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from inspector.analysis.volumes.states import volumes_on
from inspector.analysis.wording import listed
from inspector.audit.finding import Finding, Severity, worst_first
from inspector.audit.report import rule_coverage
from inspector.model import kinds
from inspector.model.kinds import CORE_KINDS, AnyKind
from inspector.model.refs import ObjectRef
from inspector.model.units import age, counted, rfc3339
from inspector.store.dirty import Output
from inspector.views.base import Column, Link, View, ViewContext
from inspector.views.cells import NONE, SEVERITY_MARKS, Cell, Span

_KINDS: dict[str, AnyKind] = {
    "node": kinds.NODES,
    "pod": kinds.PODS,
    "pvc": kinds.PVCS,
    "pv": kinds.PVS,
    "volumeattachment": kinds.ATTACHMENTS,
    "csinode": kinds.CSI_NODES,
    "lease": kinds.LEASES,
    "pdb": kinds.BUDGETS,
    "resourceclaim": kinds.RESOURCE_CLAIMS,
    "resourceslice": kinds.RESOURCE_SLICES,
}
_TABS = {"csinode": "volumes", "lease": "lease", "resourceclaim": "devices", "resourceslice": "devices"}


class FindingRow(NamedTuple):
    """A finding, with what tells it from its like."""

    finding: Finding
    ordinal: int  # among the node's findings of the same rule and object


def finding_record(finding: Finding, now: float) -> dict[str, Any]:
    """A finding in JSON. These fields are public."""
    return {
        "rule": finding.rule,
        "severity": str(finding.severity),
        "node": finding.node or None,
        "object": str(finding.object),
        "message": f"{finding.text(now)} {finding.forecast(now)}".strip(),
        "cause": finding.cause or None,
        "remedy": finding.remedy,
        "command": finding.command or None,
        "since": rfc3339(finding.since),
        "clearsByItself": finding.clears,
        "countdowns": [
            {"event": each.event, "at": rfc3339(each.at), "atTheLatest": each.latest} for each in finding.countdowns
        ],
        "evidence": {label: value for label, value in finding.evidence if value},
        "related": [str(each) for each in finding.related],
        "otherNodes": [node for node in finding.other_nodes if node],
    }


def _severity(row: FindingRow, _: ViewContext) -> Cell:
    mark = SEVERITY_MARKS[row.finding.severity]
    return Span(f"{mark.text} {row.finding.severity}", mark.tone)


def _shown_object(finding: Finding) -> ObjectRef:
    """The object to name in a finding's row. A claim's name says more than its PV's."""
    if finding.object.kind == "pv":
        return next((each for each in finding.related if each.kind == "pvc"), finding.object)
    return finding.object


def object_label(finding: Finding) -> str:
    """The OBJECT column. It leaves out the node's name, which has a column of its own."""
    shown = _shown_object(finding)
    return shown.kind if finding.node and shown.name == finding.node else str(shown)


def _node(row: FindingRow, _: ViewContext) -> Cell:
    finding = row.finding
    return counted(len(finding.other_nodes), "node") if finding.is_incident else finding.node or NONE


def _message(row: FindingRow, context: ViewContext) -> Cell:
    return row.finding.text_without_subject(context.auditor.as_of(context.now))


def _for(row: FindingRow, context: ViewContext) -> Cell:
    return NONE if row.finding.since is None else age(row.finding.since, context.auditor.as_of(context.now))


def _clears(row: FindingRow, _: ViewContext) -> Cell:
    return {True: "yes", False: "no", None: "maybe"}[row.finding.clears]


class Findings(View[FindingRow]):
    """The table of findings."""

    name = "findings"
    kinds = (*CORE_KINDS, kinds.WARNINGS, kinds.BUDGETS)  # the table names those of them that are missing
    follows = (Output.FINDINGS,)
    columns = (
        Column("SEVERITY", _severity, sort=lambda row, _: row.finding.severity, descending=True, priority=0),
        Column("RULE", lambda row, _: row.finding.rule, priority=0),
        Column("NODE", _node, priority=0, width=28, names_node=True, fields=("node", "otherNodes")),
        Column("OBJECT", lambda row, _: object_label(row.finding), priority=2, width=28),
        Column("FOR", _for, sort=lambda row, _: row.finding.since, priority=1, fields=("since",)),
        Column("CLEARS", _clears, priority=3, fields=("clearsByItself", "countdowns")),
        Column("MESSAGE", _message, priority=4, width=30),
    )
    fields = tuple(finding_record(Finding("", Severity.INFO, "", ObjectRef("", ""), "", ""), 0.0))

    def rows(self, context: ViewContext, node: str) -> Sequence[FindingRow]:
        seen: Counter[tuple[str, ObjectRef]] = Counter()
        rows = []
        for finding in context.auditor.on_node(node):
            rows.append(FindingRow(finding, seen[finding.rule, finding.object]))
            seen[finding.rule, finding.object] += 1
        return rows

    def key(self, row: FindingRow) -> str:
        return f"{row.finding.rule} {row.finding.object} {row.ordinal}"

    def record(self, row: FindingRow, context: ViewContext) -> dict[str, Any]:
        return finding_record(row.finding, context.auditor.as_of(context.now))

    def words(self, row: FindingRow) -> str:
        finding = row.finding
        parts = (finding.severity, finding.rule, finding.node, finding.object, finding.message, *finding.related)
        return " ".join(map(str, (*parts, *(finding.other_nodes if finding.is_incident else ()))))

    def order(self, row: FindingRow) -> Any:
        return worst_first(row.finding)[:2]

    def faulty(self, row: FindingRow) -> bool:
        return row.finding.severity > Severity.INFO

    def folded(self, row: FindingRow, context: ViewContext) -> bool:
        return context.auditor.is_folded(row.finding)

    def namespace(self, row: FindingRow) -> str | None:
        """A finding about a node, or about several namespaces, shows in all of them."""
        names = row.finding.namespaces
        return names.pop() if len(names) == 1 else None

    def subject(self, row: FindingRow) -> tuple[AnyKind, str] | None:
        kind, key = row.finding.object.kind, row.finding.object.key
        if kind in _KINDS:
            return _KINDS[kind], key
        return (kinds.NODES, row.finding.node) if row.finding.node else None

    def link(self, row: FindingRow, context: ViewContext) -> Link | None:
        finding = row.finding
        kind, key = finding.object.kind, finding.object.key
        if not finding.node:
            return None
        if kind == "pod":
            return Link(finding.node, "pods", key)
        for volume in volumes_on(context.store, finding.node):
            if finding.object in volume.facts.refs:
                return Link(finding.node, "volumes", volume.facts.id)
        return Link(finding.node, _TABS.get(kind, "overview"))

    def findings(self, row: FindingRow, context: ViewContext) -> Sequence[Finding]:
        return (row.finding,)

    def nothing(self, context: ViewContext) -> str:
        rules = rule_coverage(context.store, context.auditor, [])
        if rules.failed:
            crashed = f"{counted(len(rules.failed), 'rule')} crashed ({listed(sorted(rules.failed))})"
            return f"{crashed}, so faults may be missing here. The other rules report nothing."
        if not context.auditor.settled:
            return "The rules are still being run."
        if rules.unchecked:
            lacking = f"{counted(len(rules.unchecked), 'rule')} could not be checked ({'; '.join(rules.gaps)})"
            return f"{lacking}, so faults may be missing here. The other rules report nothing."
        ignored = sum(map(len, context.auditor.ignored.values()))
        return f"No findings, apart from {ignored:,} that the configuration ignores." if ignored else "No findings."


VIEW = Findings()
