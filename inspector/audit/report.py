"""One audit's result: the findings that were asked for, and the rules that could not be checked."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from inspector.audit.auditor import Auditor
from inspector.audit.finding import Finding, Severity, worst_first
from inspector.audit.rule import Rule
from inspector.config.settings import Ignore
from inspector.files.baseline import KnownFinding
from inspector.model.coverage import Coverage, State
from inspector.model.kinds import KINDS, MANAGER_KINDS, ON_DEMAND_KINDS, AnyKind
from inspector.model.meta import NO_NODE
from inspector.model.units import counted
from inspector.store.store import Store


class ShortfallCause(StrEnum):
    """Why an audit cannot vouch for what it was asked about."""

    WITHHELD = "withheld"  # the cluster refuses all or part of a core kind
    DAMAGED = "damaged"
    STALE = "stale"
    NOTHING_CHECKED = "nothing-checked"
    RULE_FAILED = "rule-failed"
    UNCHECKED = "unchecked"  # only with --strict


@dataclass(frozen=True)
class Shortfall:
    """One reason why an audit is incomplete. An audit with a shortfall never passes."""

    cause: ShortfallCause
    message: str


@dataclass(frozen=True)
class RuleCoverage:
    """Which rules were checked in full, and why not the others."""

    checked: list[str]
    unchecked: dict[str, str]  # the reason, by rule; such a rule may have been checked in part
    failed: dict[str, str]  # those that crashed
    gaps: list[str]  # the data that is missing, each reason once


@dataclass(frozen=True)
class Report:
    """The result of one audit."""

    now: float
    rules: list[str]  # those requested
    findings: list[Finding]  # the worst first
    unchecked: dict[str, str]  # the reason, by rule; such a rule may have been checked in part
    gaps: list[str]  # all those reasons, each once
    ignores: Counter[Ignore]  # the configuration's entries that hide findings, and how many
    shortfalls: list[Shortfall]
    coverage: dict[AnyKind, Coverage]  # of the kinds that the rules need
    baseline: dict[tuple[str, str, str], Severity] = field(default_factory=dict)  # by rule, node and object

    @property
    def ignored(self) -> int:
        return self.ignores.total()

    def against(self, baseline: Iterable[KnownFinding]) -> "Report":
        """The same result, in which only a finding that is new or worse can fail."""
        worst: dict[tuple[str, str, str], Severity] = {}
        for each in baseline:
            key, severity = (each.rule, each.node or NO_NODE, each.object), Severity[each.severity.upper()]
            worst[key] = max(severity, worst.get(key, severity))
        return replace(self, baseline=worst)

    def in_baseline(self, finding: Finding) -> bool:
        return finding.severity <= self.baseline.get((finding.rule, finding.node, str(finding.object)), 0)

    @property
    def new_findings(self) -> list[Finding]:
        return [each for each in self.findings if not self.in_baseline(each)]

    def fails(self, finding: Finding, fail_on: Severity | None) -> bool:
        return fail_on is not None and finding.severity >= fail_on and not self.in_baseline(finding)

    def strict(self) -> "Report":
        """The same result, in which any unchecked rule is a shortfall."""
        if not self.unchecked:
            return self
        shortfall = Shortfall(ShortfallCause.UNCHECKED, f"{counted(len(self.unchecked), 'rule')} went unchecked")
        return replace(self, shortfalls=[*self.shortfalls, shortfall])

    def exit_status(self, fail_on: Severity | None) -> int:
        """1 for new findings at or above `fail_on`, 3 for an incomplete audit, and else 0."""
        if any(each.cause in (ShortfallCause.WITHHELD, ShortfallCause.UNCHECKED) for each in self.shortfalls):
            return 3
        if any(self.fails(each, fail_on) for each in self.findings):
            return 1
        return 3 if self.shortfalls else 0


def build_report(
    store: Store,
    auditor: Auditor,
    now: float,
    *,
    has_node: Callable[[str], bool] = lambda _: True,
    namespace: str | None = None,
    asked: Collection[AnyKind] = (),
) -> Report:
    """The auditor's findings as a result. A rule that needs an on-demand kind counts only if that was `asked` for."""
    rules = rule_coverage(store, auditor, [name for name in store.nodes if has_node(name)], asked)
    shortfalls = [Shortfall(ShortfallCause.RULE_FAILED, f"rule {rule}: {how}") for rule, how in rules.failed.items()]
    requested = _requested(auditor, asked)
    # A rule for an API that the cluster does not serve has looked at nothing either.
    if rules.unchecked and all(rule.id in rules.unchecked or _lacks_api(store, rule) for rule in requested):
        shortfalls.append(
            Shortfall(ShortfallCause.NOTHING_CHECKED, f"no rule could be checked in full ({'; '.join(rules.gaps)})")
        )
    ignored = [each for found in auditor.ignored.values() for each in found if each.is_selected(has_node, namespace)]
    findings = [each for each in auditor.findings() if each.is_selected(has_node, namespace)]
    needed = {kind for rule in requested for kind in rule.needs}
    return Report(
        auditor.as_of(now),
        [rule.id for rule in requested],
        sorted(findings, key=lambda each: worst_first(each)[:2]),
        rules.unchecked,
        rules.gaps + [f"{rule_id}: {how}" for rule_id, how in rules.failed.items()],
        Counter(ignore for each in ignored if (ignore := auditor.ignore_of(each))),
        shortfalls,
        {kind: store.coverage(kind) for kind in KINDS if kind in needed},
    )


def rule_coverage(store: Store, auditor: Auditor, nodes: list[str], asked: Collection[AnyKind] = ()) -> RuleCoverage:
    """Which rules could be checked on these nodes. With no nodes, on the whole cluster."""
    rules = _requested(auditor, asked)
    gaps = {
        kind: _gap(store.coverage(kind), nodes) for kind in {kind for rule in rules for kind in _required(store, rule)}
    }
    reasons = {rule.id: auditor.failures.get(rule.id) or _reason(store, rule, gaps) for rule in rules}
    unchecked = {rule_id: reason for rule_id, reason in reasons.items() if reason}
    lacking = sorted(
        {kind for rule in rules if rule.id in unchecked for kind in _required(store, rule)}, key=KINDS.index
    )
    checked = [rule.id for rule in rules if rule.id not in unchecked]
    return RuleCoverage(checked, unchecked, dict(auditor.failures), _grouped(lacking, gaps))


def _requested(auditor: Auditor, asked: Collection[AnyKind]) -> list[Rule]:
    return [rule for rule in auditor.rules if all(kind in asked for kind in rule.needs if kind in ON_DEMAND_KINDS)]


def _required(store: Store, rule: Rule) -> tuple[AnyKind, ...]:
    """The kinds that it needs, and the managers' kinds that it uses and that may be there, but cannot be read."""
    return (*rule.needs, *(kind for kind in rule.uses if kind in MANAGER_KINDS and not store.coverage(kind).absent))


def _lacks_api(store: Store, rule: Rule) -> bool:
    return any(store.coverage(kind).state is State.NOT_SERVED for kind in rule.needs)


def _reason(store: Store, rule: Rule, gaps: dict[AnyKind, str]) -> str:
    if _lacks_api(store, rule):
        return ""  # there is nothing to check
    return "; ".join(_grouped(_required(store, rule), gaps))


def _grouped(kinds: Collection[AnyKind], gaps: dict[AnyKind, str]) -> list[str]:
    by_gap: dict[str, list[str]] = {}
    for kind in kinds:
        if gaps[kind]:
            by_gap.setdefault(gaps[kind], []).append(str(kind))
    return [f"{', '.join(names)}: {gap}" for gap, names in by_gap.items()]


def _gap(coverage: Coverage, nodes: list[str]) -> str:
    for_these = coverage.nodes is not None and bool(nodes) and all(map(coverage.covers_node, nodes))
    if coverage.state is State.COMPLETE or (coverage.state is State.PARTIAL and for_these):
        return ""
    state = "only partly known" if coverage.state is State.PARTIAL else coverage.state.replace("-", " ")
    return f"{state} ({coverage.reason})" if coverage.reason else state
