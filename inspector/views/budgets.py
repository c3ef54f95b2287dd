"""Each PodDisruptionBudget: what it says to an eviction now, and where its ready pods are."""

from collections.abc import Iterable, Sequence
from typing import Any

from inspector.analysis.pods.budget_wording import budget_reason, budget_remedy
from inspector.analysis.pods.budgets import BudgetVerdict
from inspector.analysis.workloads.budgets import BudgetSummary, budget_summaries
from inspector.analysis.workloads.health import Spread
from inspector.model.kinds import BUDGETS, NODES, PODS, AnyKind
from inspector.model.workload import BudgetStatus
from inspector.views.base import Column, Link, View, ViewContext
from inspector.views.cells import NONE, UNKNOWN, Cell, Span, Tone, natural, some
from inspector.views.spread import link_to_a_pod, nodes_cell, spread_lines, spread_record, zones_cell


def _status(row: BudgetSummary) -> BudgetStatus | None:
    """The budget's status, or None until its controller has processed its present spec."""
    status = row.budget.status
    return status if status.observed_generation >= max(1, row.budget.metadata.generation) else None


def _spread(row: BudgetSummary) -> Spread | None:
    return None if row.check is None else row.spread


def _terms(row: BudgetSummary, _: ViewContext) -> Cell:
    spec = row.budget.spec
    if spec.max_unavailable is not None:
        return f"max {spec.max_unavailable} down"
    return NONE if spec.min_available is None else f"min {spec.min_available} up"


def _figure(title: str, field: str, priority: int) -> Column[BudgetSummary]:
    def value(row: BudgetSummary, _: ViewContext) -> int | None:
        return getattr(_status(row), field, None)

    def cell(row: BudgetSummary, context: ViewContext) -> Cell:
        return UNKNOWN if value(row, context) is None else str(value(row, context))

    return Column(title, cell, sort=value, priority=priority, right=True)


def _verdict(row: BudgetSummary, _: ViewContext) -> Cell:
    check = row.check
    if check is None:
        return UNKNOWN
    if check.verdict is BudgetVerdict.FREE:
        return Span(check.verdict, Tone.DIM)
    if check.permanent:
        return Span(check.verdict, Tone.BAD)
    return Span(check.verdict, Tone.WARN if check.refuses else Tone.PLAIN)


class Budgets(View[BudgetSummary]):
    """The table behind `get budgets`."""

    name = "budgets"
    kinds = (BUDGETS, PODS, NODES)
    sums_up = True
    rows_are_subjects = True
    columns = (
        Column("NAMESPACE", lambda row, _: row.budget.metadata.namespace, priority=1, width=20),
        Column("NAME", lambda row, _: row.budget.name, priority=0, width=32),
        Column("TERMS", _terms, priority=3, fields=("minAvailable", "maxUnavailable")),
        _figure("HEALTHY", "current_healthy", 2),
        _figure("NEEDED", "desired_healthy", 4),
        _figure("ALLOWED", "disruptions_allowed", 0),
        Column("VERDICT", _verdict, priority=0),
        Column("NODES", lambda row, _: nodes_cell(_spread(row)), sort=lambda row, _: len(row.spread.nodes), right=True),
        Column("ZONES", lambda row, _: zones_cell(_spread(row)), width=24),
        Column("WORKLOADS", lambda row, _: some([each.name for each in row.workloads]) or NONE, priority=6),
        Column("MESSAGE", lambda row, _: (row.check and budget_reason(row.check)) or NONE, wide=True, width=80),
    )
    fields = (
        *("namespace", "name", "minAvailable", "maxUnavailable", "healthy", "needed", "allowed"),
        *("verdict", "message", "workloads", "nodes", "zones"),
    )

    def rows(self, context: ViewContext, node: str) -> Sequence[BudgetSummary]:
        return budget_summaries(context.store)

    def summed_nodes(self, row: BudgetSummary) -> Iterable[str]:
        return (pod.spec.node_name for pod in row.pods)

    def key(self, row: BudgetSummary) -> str:
        return row.budget.key

    def record(self, row: BudgetSummary, context: ViewContext) -> dict[str, Any]:
        budget, status, check = row.budget, _status(row), row.check
        return {
            "namespace": budget.metadata.namespace,
            "name": budget.name,
            "minAvailable": budget.spec.min_available,
            "maxUnavailable": budget.spec.max_unavailable,
            "healthy": status and status.current_healthy,
            "needed": status and status.desired_healthy,
            "allowed": status and status.disruptions_allowed,
            "verdict": check and check.verdict.value,
            "message": (check and budget_reason(check)) or None,
            "workloads": check and [str(each) for each in row.workloads],
            **spread_record(_spread(row)),
        }

    def words(self, row: BudgetSummary) -> str:
        return " ".join((row.budget.key, row.check.verdict if row.check else "", *map(str, row.workloads)))

    def order(self, row: BudgetSummary) -> Any:
        return not (row.check and row.check.permanent), not self.faulty(row), natural(row.budget.key)

    def faulty(self, row: BudgetSummary) -> bool:
        return row.check is not None and row.check.refuses

    def namespace(self, row: BudgetSummary) -> str:
        return row.budget.metadata.namespace

    def subject(self, row: BudgetSummary) -> tuple[AnyKind, str]:
        return BUDGETS, row.budget.key

    def link(self, row: BudgetSummary, context: ViewContext) -> Link | None:
        return link_to_a_pod(row.pods)

    def detail(self, row: BudgetSummary, context: ViewContext) -> list[Cell]:
        if row.check is None or not row.check.refuses:
            return spread_lines(_spread(row)) if row.pods or row.check is None else ["It selects no pod."]
        remedy: Cell = [Span("Do: ", Tone.HEADING), Span(budget_remedy(row.check))]
        return [f"For one of its pods, {budget_reason(row.check)}.", remedy]

    def nothing(self, context: ViewContext) -> str:
        return "No PodDisruptionBudgets."


VIEW = Budgets()
