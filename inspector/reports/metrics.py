"""An audit's result in Prometheus' text format, for a textfile collector or a Pushgateway."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from inspector.audit.finding import Severity
from inspector.audit.report import Report, ShortfallCause
from inspector.model.text import visible

NOT_RUN = "not-run"


def as_metrics(report: Report, run_at: float) -> str:
    """The findings, and how far the audit could look."""
    registry = _with_the_run(run_at, {each.cause for each in report.shortfalls})
    by_severity = Counter(each.severity for each in report.findings)
    # A blind audit has no count, for zero would say that it looked.
    severities = by_severity if report.shortfalls else Severity
    counts = {(str(each),): by_severity[each] for each in severities}
    _add(registry, "findings", "Findings of each severity.", ["severity"], counts)
    findings = Counter((each.rule, str(each.severity), each.node, str(each.object)) for each in report.findings)
    _add(registry, "finding", "Findings of a rule on an object.", ["rule", "severity", "node", "object"], findings)
    _add(registry, "ignored_findings", "Findings that the configuration ignores.", [], {(): report.ignored})
    checked = {(rule,): rule not in report.unchecked for rule in report.rules}
    _add(registry, "rule_checked", "1 if a rule had all of its data.", ["rule"], checked)
    states = {(kind.name, str(coverage.state)): 1 for kind, coverage in report.coverage.items()}
    _add(registry, "coverage", "How well each kind is known.", ["kind", "state"], states)
    _add(registry, "data_timestamp_seconds", "The moment that the findings hold for.", [], {(): report.now})
    return generate_latest(registry).decode()


def failure_as_metrics(run_at: float) -> str:
    """The metrics of an audit that could not run."""
    return generate_latest(_with_the_run(run_at, {NOT_RUN})).decode()


def _with_the_run(run_at: float, causes: Collection[str]) -> CollectorRegistry:
    registry = CollectorRegistry()
    _add(registry, "audit_timestamp_seconds", "When the audit ran.", [], {(): run_at})
    _add(registry, "audit_complete", "1 if the audit could vouch for its result.", [], {(): not causes})
    each_cause = {(str(cause),): cause in causes for cause in (*ShortfallCause, NOT_RUN)}
    _add(registry, "audit_incomplete", "1 for each reason why it could not.", ["cause"], each_cause)
    return registry


def _add(
    registry: CollectorRegistry, name: str, meaning: str, labels: Iterable[str], values: Mapping[Any, float]
) -> None:
    gauge = Gauge(name, meaning, labels, namespace="kube_node_inspector", registry=registry)
    for label_values, value in values.items():
        (gauge.labels(*map(visible, label_values)) if label_values else gauge).set(value)
