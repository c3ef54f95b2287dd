"""One row a pool: its manager, size and limits, its capacity and use, and how many of its nodes could go."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from inspector.analysis.managers.arrival_wording import stall_text
from inspector.analysis.managers.growth import StallCause
from inspector.analysis.managers.obstacle_wording import statement_text
from inspector.analysis.managers.ownership import Manager
from inspector.analysis.managers.pools import Pool, all_pools
from inspector.analysis.managers.statements import pool_event_kinds
from inspector.analysis.managers.surplus import Surplus, surplus_of
from inspector.analysis.pods.allocation import percent
from inspector.analysis.scheduling.fit import SCHEDULING_KINDS
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.wording import listed
from inspector.model.coverage import State
from inspector.model.kinds import (
    AUTOSCALER_EVENTS,
    AUTOSCALER_STATUS,
    BUDGETS,
    LEASES,
    MACHINES,
    NODE_CLAIMS,
    NODE_METRICS,
    NODE_POOL_EVENTS,
    NODE_POOLS,
    NODES,
    PODS,
    AnyKind,
)
from inspector.model.units import resource_amount
from inspector.store.store import Store
from inspector.views.base import Column, View, ViewContext, Want
from inspector.views.cells import NONE, UNKNOWN, UNNAMED, Cell, Span, Tone, bar, missing, natural, some

# The placements that the search for spare nodes may try in all: for a command, and between two keys in the app.
_PATIENT_MOVES, _QUICK_MOVES = 10_000, 600
_TITLES = {"cpu": "CPU", "memory": "MEM", "gpu": "GPU"}
_UNITS = {"cpu": "Millis", "memory": "Bytes", "gpu": ""}


@dataclass(frozen=True, slots=True)
class PoolRow:
    """A pool, with the nodes that it could do without. `surplus` is None if that cannot be told."""

    pool: Pool
    surplus: Surplus | None


def _size(row: PoolRow, context: ViewContext) -> Cell:
    pool = row.pool
    text = f"{'' if context.store.coverage(NODES).whole else '≥'}{pool.ready}/{len(pool.nodes)}"
    size = [Span(text, Tone.PLAIN if pool.ready == len(pool.nodes) else Tone.WARN)]
    return [*size, Span(f" +{pool.joining}", Tone.ACCENT)] if pool.joining else size


def _limits(row: PoolRow, _: ViewContext) -> Cell:
    pool = row.pool
    parts = [f"{name.rpartition('/')[2]}={resource_amount(name, value)}" for name, value in sorted(pool.limits.items())]
    if pool.maximum is not None:
        parts.insert(0, f"{pool.minimum or 0}-{pool.maximum}")
    return ",".join(parts) or NONE


def _growth(row: PoolRow) -> list[str]:
    return list(dict.fromkeys(str(each.cause) for each in row.pool.stalls))


def _versions(row: PoolRow) -> list[str]:
    return [version for version, _ in row.pool.versions.most_common() if version]


def _spot(row: PoolRow) -> int | None:
    return percent(row.pool.spot, len(row.pool.nodes))


def _requests(resource: str) -> Column[PoolRow]:
    def cell(row: PoolRow, context: ViewContext) -> Cell:
        each = row.pool.capacity[resource]
        if not each.allocatable:
            return NONE
        if each.requested is None:
            return missing(context.store, PODS)
        return f"{each.requested}/{each.allocatable}" if resource == "gpu" else bar(each.requested, each.allocatable)

    def share(row: PoolRow, _: ViewContext) -> int | None:
        return percent(row.pool.capacity[resource].requested, row.pool.capacity[resource].allocatable)

    unit = _UNITS[resource]
    fields = (f"{resource}RequestPercent", f"{resource}Request{unit}", f"{resource}Allocatable{unit}")
    return Column(f"{_TITLES[resource]} REQ", cell, sort=share, descending=True, priority=2, fields=fields)


def _use(resource: str) -> Column[PoolRow]:
    def share(row: PoolRow, _: ViewContext) -> int | None:
        return percent(row.pool.capacity[resource].used, row.pool.capacity[resource].allocatable)

    def cell(row: PoolRow, context: ViewContext) -> Cell:
        value = share(row, context)
        if value is not None:
            return f"{value}%"
        return UNKNOWN if row.pool.nodes else NONE

    title, fields = f"{_TITLES[resource]} USE", (f"{resource}UsagePercent",)
    return Column(
        title, cell, sort=share, descending=True, right=True, priority=4, needs=(NODE_METRICS,), fields=fields
    )


def _idle(resource: str) -> Column[PoolRow]:
    def idle(row: PoolRow, _: ViewContext) -> int | None:
        return row.pool.capacity[resource].idle

    def cell(row: PoolRow, context: ViewContext) -> Cell:
        value = idle(row, context)
        if not row.pool.capacity[resource].allocatable:
            return NONE
        return f"{value / 1000:.1f}" if resource == "cpu" and value is not None else resource_amount(resource, value)

    title, fields = f"{_TITLES[resource]} IDLE", (f"{resource}Idle{_UNITS[resource]}",)
    return Column(title, cell, sort=idle, descending=True, right=True, priority=6, fields=fields)


def _could_go(row: PoolRow, context: ViewContext) -> Cell:
    if row.surplus is None:
        return missing(context.store, NODES, PODS, BUDGETS)
    return f"{'' if row.surplus.complete else '≥'}{len(row.surplus.nodes)}"


def _figures(pool: Pool) -> dict[str, int | None]:
    found: dict[str, int | None] = {}
    for resource, unit in _UNITS.items():
        each = pool.capacity[resource]
        found[f"{resource}Allocatable{unit}"] = each.allocatable
        found[f"{resource}Request{unit}"] = each.requested
        found[f"{resource}RequestPercent"] = percent(each.requested, each.allocatable)
        found[f"{resource}Idle{unit}"] = each.idle
        if resource != "gpu":  # no API has the use of GPUs
            found[f"{resource}Usage{unit}"] = each.used
            found[f"{resource}UsagePercent"] = percent(each.used, each.allocatable)
    return found


class Pools(View[PoolRow]):
    """The table of pools."""

    name = "pools"
    kinds = (*SCHEDULING_KINDS, LEASES, BUDGETS, NODE_CLAIMS, NODE_POOLS, MACHINES, AUTOSCALER_STATUS)
    follows = (NODE_METRICS, NODE_POOL_EVENTS, AUTOSCALER_EVENTS)
    sums_up = True
    columns = (
        Column("NAME", lambda row, _: row.pool.name or UNNAMED, priority=0),
        Column("MANAGER", lambda row, _: str(row.pool.manager or "") or NONE, priority=3),
        Column(
            "NODES",
            _size,
            sort=lambda row, _: len(row.pool.nodes),
            descending=True,
            priority=0,
            fields=("nodes", "ready", "joining"),
        ),
        Column("LIMITS", _limits, priority=5, width=24, fields=("maxNodes", "minNodes", "limits")),
        Column("GROWTH", lambda row, _: Span(some(_growth(row)), Tone.WARN) if _growth(row) else NONE, priority=1),
        Column(
            "SPOT",
            lambda row, _: NONE if _spot(row) is None else f"{_spot(row)}%",
            sort=lambda row, _: _spot(row),
            descending=True,
            right=True,
            priority=7,
            fields=("spotPercent",),
        ),
        Column("VERSIONS", lambda row, _: some(_versions(row)) or NONE, priority=8, width=24),
        Column(
            "DRIFTED",
            lambda row, _: NONE if row.pool.drifted is None else str(row.pool.drifted),
            sort=lambda row, _: row.pool.drifted,
            descending=True,
            right=True,
            priority=5,
        ),
        *(make(resource) for resource in ("cpu", "memory") for make in (_requests, _use, _idle)),
        _requests("gpu"),
        _idle("gpu"),
        Column(
            "COULD GO",
            _could_go,
            sort=lambda row, _: row.surplus and len(row.surplus.nodes),
            descending=True,
            right=True,
            priority=1,
            fields=("couldGo", "couldGoComplete"),
        ),
    )
    fields = (
        "name",
        "manager",
        "nodes",
        "ready",
        "joining",
        "minNodes",
        "maxNodes",
        "limits",
        "growth",
        "spotPercent",
        "versions",
        "drifted",
        *_figures(Pool("", None)),
        "couldGo",
        "couldGoComplete",
        "couldGoNodes",
        "managerSays",
    )

    def wants(self, node: str | None) -> list[Want]:
        return [(kind, None) for kind in (*self.kinds, NODE_METRICS)]

    def later_kinds(self, store: Store) -> list[AnyKind]:
        return pool_event_kinds(store)

    def rows(self, context: ViewContext, node: str) -> Sequence[PoolRow]:
        store, now = context.store, context.now
        if not store.coverage(NODES).has_data:
            return []
        pools, overlay = all_pools(store, now), Overlay(store)
        if any(store.coverage(kind).state is State.LOADING for kind in self.kinds):
            return [PoolRow(pool, None) for pool in pools]
        all_moves = _PATIENT_MOVES if context.patient else _QUICK_MOVES
        moves = all_moves // max(1, sum(1 for pool in pools if pool.nodes))
        return [PoolRow(pool, surplus_of(overlay, pool, now, moves)) for pool in pools]

    def summed_nodes(self, row: PoolRow) -> Iterable[str]:
        return (node.name for node in row.pool.nodes)

    def key(self, row: PoolRow) -> str:
        return row.pool.key

    def record(self, row: PoolRow, context: ViewContext) -> dict[str, Any]:
        pool, surplus = row.pool, row.surplus
        return {
            "name": pool.name or None,
            "manager": pool.manager and str(pool.manager),
            "nodes": len(pool.nodes),
            "ready": pool.ready,
            "joining": pool.joining,
            "minNodes": pool.minimum,
            "maxNodes": pool.maximum,
            "limits": {name: resource_amount(name, value) for name, value in sorted(pool.limits.items())},
            "growth": _growth(row),
            "spotPercent": _spot(row),
            "versions": _versions(row),
            "drifted": pool.drifted,
            **_figures(pool),
            "couldGo": surplus and len(surplus.nodes),
            "couldGoComplete": surplus and surplus.complete,
            "couldGoNodes": surplus and list(surplus.nodes),
            "managerSays": [each.message for each in pool.said],
        }

    def words(self, row: PoolRow) -> str:
        return " ".join([row.pool.name, row.pool.manager or "", *_growth(row), *_versions(row)])

    def order(self, row: PoolRow) -> Any:
        return not self.faulty(row), not row.pool.name, natural(row.pool.name)

    def faulty(self, row: PoolRow) -> bool:
        return any(each.cause is not StallCause.AT_LIMIT for each in row.pool.stalls)

    def subject(self, row: PoolRow) -> tuple[AnyKind, str] | None:
        if row.pool.manager is Manager.AUTOSCALER:
            return AUTOSCALER_STATUS, f"{AUTOSCALER_STATUS.only_namespace}/{AUTOSCALER_STATUS.only_name}"
        return (NODE_POOLS, row.pool.name) if row.pool.manager is Manager.KARPENTER else None

    def detail(self, row: PoolRow, context: ViewContext) -> list[Cell]:
        lines: list[Cell] = [Span(stall_text(each), Tone.WARN) for each in row.pool.stalls]
        lines += [statement_text(each, context.now) for each in row.pool.said]
        if row.surplus and row.surplus.nodes:
            lines.append(f"Every pod finds a place without {listed(row.surplus.nodes, 6)}.")
        return lines

    def nothing(self, context: ViewContext) -> str:
        return "No nodes or pools."


VIEW = Pools()
