"""Each workload's health, and its spread over nodes and zones."""

from collections.abc import Iterable, Sequence
from typing import Any

from inspector.analysis.workloads.health import WORKLOAD_KINDS, Spread, replicas_among
from inspector.analysis.workloads.summaries import Risk, WorkloadHealth, WorkloadSummary, workload_summaries
from inspector.model.kinds import NODES, PODS, AnyKind
from inspector.views.base import Column, Link, View, ViewContext
from inspector.views.cells import NONE, UNKNOWN, Cell, Span, Tone, natural
from inspector.views.spread import link_to_a_pod, nodes_cell, spread_lines, spread_record, zones_cell

_HEALTH_TONES = {
    WorkloadHealth.DOWN: Tone.BAD,
    WorkloadHealth.NO_MAJORITY: Tone.BAD,
    WorkloadHealth.DEGRADED: Tone.WARN,
    WorkloadHealth.IDLE: Tone.DIM,
}
_RISKS = {
    Risk.ONE_NODE: "All its ready replicas are on node {}.",
    Risk.MAJORITY_ON_NODE: "Without node {} it has no majority.",
    Risk.ONE_ZONE: "All its ready replicas are in zone {}.",
    Risk.MAJORITY_IN_ZONE: "Without zone {} it has no majority.",
}
_RANKS = {each: rank for rank, each in enumerate((*WorkloadHealth, *Risk, None))}


def _spread(row: WorkloadSummary) -> Spread | None:
    return None if row.health is WorkloadHealth.UNKNOWN else row.spread


def _ready(row: WorkloadSummary, _: ViewContext) -> Cell:
    of = row.workload
    if row.health is WorkloadHealth.UNKNOWN:
        return f"≥{of.ready}/{'?' if of.wanted is None else of.wanted}"
    return f"{of.ready}/{of.size}"


def _risk(row: WorkloadSummary, _: ViewContext) -> Cell:
    if row.risk is None:
        return UNKNOWN if row.health is WorkloadHealth.UNKNOWN else NONE
    # That a single replica is on a single node is no surprise.
    return Span(row.risk, Tone.WARN if row.workload.size > 1 else Tone.DIM)


class Workloads(View[WorkloadSummary]):
    """The table behind `get workloads`."""

    name = "workloads"
    kinds = (PODS, NODES, *WORKLOAD_KINDS.values())
    sums_up = True
    columns = (
        Column("NAMESPACE", lambda row, _: row.workload.ref.namespace, priority=1, width=20),
        Column("KIND", lambda row, _: row.workload.ref.kind, priority=3, width=14),
        Column("NAME", lambda row, _: row.workload.ref.name, priority=0, width=32),
        Column("READY", _ready, sort=lambda row, _: row.workload.ready, priority=0, fields=("ready", "wanted", "pods")),
        Column("HEALTH", lambda row, _: Span(row.health, _HEALTH_TONES.get(row.health, Tone.PLAIN)), priority=0),
        Column("NODES", lambda row, _: nodes_cell(_spread(row)), sort=lambda row, _: len(row.spread.nodes), right=True),
        Column("ZONES", lambda row, _: zones_cell(_spread(row)), priority=4, width=24),
        Column("RISK", _risk, priority=2),
        Column("RISK AT", lambda row, _: row.risk_at or NONE, priority=6),
    )
    fields = ("namespace", "kind", "name", "wanted", "pods", "ready", "health", "nodes", "zones", "risk", "riskAt")

    def rows(self, context: ViewContext, node: str) -> Sequence[WorkloadSummary]:
        return workload_summaries(context.store)

    def summed_nodes(self, row: WorkloadSummary) -> Iterable[str]:
        return (pod.spec.node_name for pod in row.workload.pods)

    def key(self, row: WorkloadSummary) -> str:
        return str(row.workload.ref)

    def record(self, row: WorkloadSummary, context: ViewContext) -> dict[str, Any]:
        of, known = row.workload, row.health is not WorkloadHealth.UNKNOWN
        return {
            "namespace": of.ref.namespace,
            "kind": of.ref.kind,
            "name": of.ref.name,
            "wanted": of.wanted,
            "pods": replicas_among(of.ref, of.pods) if known else None,
            "ready": of.ready if known else None,
            "health": row.health.value,
            **spread_record(_spread(row)),
            "risk": row.risk and row.risk.value,
            "riskAt": row.risk_at or None,
        }

    def words(self, row: WorkloadSummary) -> str:
        return f"{row.workload.ref} {row.health} {row.risk or ''} {row.risk_at}"

    def order(self, row: WorkloadSummary) -> Any:
        return _RANKS[row.health], _RANKS[row.risk if row.workload.size > 1 else None], natural(row.workload.ref.key)

    def faulty(self, row: WorkloadSummary) -> bool:
        return row.health in (WorkloadHealth.DOWN, WorkloadHealth.NO_MAJORITY, WorkloadHealth.DEGRADED)

    def namespace(self, row: WorkloadSummary) -> str:
        return row.workload.ref.namespace

    def subject(self, row: WorkloadSummary) -> tuple[AnyKind, str] | None:
        ref = row.workload.ref
        kind = PODS if ref.kind == "pod" else WORKLOAD_KINDS.get(ref.kind)
        return (kind, ref.key) if kind else None

    def names(self, row: WorkloadSummary, context: ViewContext) -> list[str]:
        return [f"{row.workload.ref.kind}/{row.workload.ref.name}"]

    def link(self, row: WorkloadSummary, context: ViewContext) -> Link | None:
        return link_to_a_pod(row.workload.pods)

    def detail(self, row: WorkloadSummary, context: ViewContext) -> list[Cell]:
        risk: list[Cell] = [_RISKS[row.risk].format(row.risk_at)] if row.risk else []
        return [*risk, *spread_lines(_spread(row))]


VIEW = Workloads()
