"""Each workload's health, and its spread over nodes and zones."""

from collections.abc import Iterable, Sequence
from typing import Any

from inspector.analysis.workloads.health import WORKLOAD_KINDS, Spread, replicas_among
from inspector.analysis.workloads.standing import Health, Risk, Standing, standings
from inspector.model.kinds import NODES, PODS, AnyKind
from inspector.views.base import Column, Link, View, ViewContext
from inspector.views.cells import NONE, UNKNOWN, Cell, Span, Tone, natural
from inspector.views.spread import nodes_cell, spread_lines, spread_record, zones_cell

_HEALTH_TONES = {Health.DOWN: Tone.BAD, Health.NO_MAJORITY: Tone.BAD, Health.DEGRADED: Tone.WARN, Health.IDLE: Tone.DIM}
_RISKS = {
    Risk.ONE_NODE: "All its ready replicas are on node {}.",
    Risk.MAJORITY_ON_NODE: "Without node {} it has no majority.",
    Risk.ONE_ZONE: "All its ready replicas are in zone {}.",
    Risk.MAJORITY_IN_ZONE: "Without zone {} it has no majority.",
}
_RANKS = {each: rank for rank, each in enumerate((*Health, *Risk, None))}


def _spread(row: Standing) -> Spread | None:
    return None if row.health is Health.UNKNOWN else row.spread


def _ready(row: Standing, _: ViewContext) -> Cell:
    of = row.workload
    if row.health is Health.UNKNOWN:
        return f"≥{of.ready}/{'?' if of.wanted is None else of.wanted}"
    return f"{of.ready}/{of.size}"


def _risk(row: Standing, _: ViewContext) -> Cell:
    if row.risk is None:
        return UNKNOWN if row.health is Health.UNKNOWN else NONE
    # That a single replica is on a single node is no surprise.
    return Span(row.risk, Tone.WARN if row.workload.size > 1 else Tone.DIM)


class Workloads(View[Standing]):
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

    def rows(self, context: ViewContext, node: str) -> Sequence[Standing]:
        return standings(context.store)

    def summed_nodes(self, row: Standing) -> Iterable[str]:
        return (pod.spec.node_name for pod in row.workload.pods)

    def key(self, row: Standing) -> str:
        return str(row.workload.ref)

    def record(self, row: Standing, context: ViewContext) -> dict[str, Any]:
        of, known = row.workload, row.health is not Health.UNKNOWN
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

    def words(self, row: Standing) -> str:
        return f"{row.workload.ref} {row.health} {row.risk or ''} {row.risk_at}"

    def order(self, row: Standing) -> Any:
        return _RANKS[row.health], _RANKS[row.risk if row.workload.size > 1 else None], natural(row.workload.ref.key)

    def faulty(self, row: Standing) -> bool:
        return row.health in (Health.DOWN, Health.NO_MAJORITY, Health.DEGRADED)

    def namespace(self, row: Standing) -> str:
        return row.workload.ref.namespace

    def subject(self, row: Standing) -> tuple[AnyKind, str] | None:
        ref = row.workload.ref
        kind = PODS if ref.kind == "pod" else WORKLOAD_KINDS.get(ref.kind)
        return (kind, ref.key) if kind else None

    def names(self, row: Standing, context: ViewContext) -> list[str]:
        return [f"{row.workload.ref.kind}/{row.workload.ref.name}"]

    def link(self, row: Standing, context: ViewContext) -> Link | None:
        """To a pod that is not ready, or else to any."""
        pod = min(row.workload.pods, key=lambda pod: (pod.ready, not pod.spec.node_name, pod.key), default=None)
        return Link(pod.spec.node_name, "pods", pod.key) if pod else None

    def detail(self, row: Standing, context: ViewContext) -> list[Cell]:
        risk: list[Cell] = [_RISKS[row.risk].format(row.risk_at)] if row.risk else []
        return [*risk, *spread_lines(_spread(row))]


VIEW = Workloads()
