"""DRA devices by driver and pool, and extended resources beside them."""

import json
from collections.abc import Sequence
from typing import Any

from inspector.analysis.inventory.devices import (
    DeviceState,
    ExtendedResource,
    NodeDevice,
    extended_resources,
    node_devices,
    node_pools,
)
from inspector.audit.finding import Finding
from inspector.model.kinds import DEVICE_TAINT_RULES, NODES, PODS, RESOURCE_CLAIMS, RESOURCE_SLICES, AnyKind
from inspector.model.meta import NO_NODE
from inspector.model.refs import ObjectRef
from inspector.model.units import counted
from inspector.store.dirty import Output
from inspector.views.base import Column, Link, View, ViewContext
from inspector.views.cells import NONE, UNKNOWN, Cell, Span, Tone, missing, natural, some

Row = NodeDevice | ExtendedResource
_TONES = {
    DeviceState.MISSING: Tone.BAD,
    DeviceState.UNHEALTHY: Tone.BAD,
    DeviceState.TAINTED: Tone.WARN,
    DeviceState.FREE: Tone.GOOD,
    DeviceState.UNKNOWN: Tone.DIM,
}


def _name(row: Row) -> str:
    return row.device.name if isinstance(row, NodeDevice) else row.name


def _pods(row: Row) -> list[str]:
    return row.pods if isinstance(row, NodeDevice) else sorted(row.requests or ())


def _claims(row: Row) -> list[str]:
    return [claim.key for claim in row.claims] if isinstance(row, NodeDevice) else []


def _nobody(row: Row) -> Span:
    unknown = row.state is DeviceState.UNKNOWN if isinstance(row, NodeDevice) else row.requests is None
    return UNKNOWN if unknown else NONE


def _state(row: Row, context: ViewContext) -> Cell:
    if isinstance(row, NodeDevice):
        tone = _TONES.get(row.state, Tone.PLAIN)
        return Span(f"✗ {row.state}" if tone is Tone.BAD else str(row.state), tone)
    used = missing(context.store, PODS).text if row.requested is None else row.requested
    text = Span(f"{used}/{'?' if row.allocatable is None else row.allocatable} used")
    return [text, Span(f", {row.unhealthy} unhealthy", Tone.WARN)] if row.unhealthy else text


def _attributes(row: Row) -> str:
    if not isinstance(row, NodeDevice):
        return ""
    device = row.device
    pairs = [*sorted(device.attributes.items()), *sorted(device.capacity.items())]
    pairs += [("taint", f"{taint.key}:{taint.effect}") for taint in row.taints]
    return ", ".join(f"{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in pairs)


class Devices(View[Row]):
    """A row for each DRA device and each extended resource."""

    name = "devices"
    preface_in_get = True
    kinds = (RESOURCE_SLICES, NODES, RESOURCE_CLAIMS, PODS, DEVICE_TAINT_RULES)
    sources = 2
    follows = (Output.FINDINGS,)
    columns = (
        Column("NODE", lambda row, _: row.node or NONE, priority=0, names_node=True),
        Column(
            "DRIVER",
            lambda row, _: row.pool.id.driver if isinstance(row, NodeDevice) else Span("(extended)", Tone.DIM),
            priority=1,
            width=26,
        ),
        Column("POOL", lambda row, _: row.pool.id.name if isinstance(row, NodeDevice) else NONE, priority=4, width=20),
        Column("NAME", lambda row, _: _name(row), priority=0, width=24),
        Column("STATE", _state, priority=0, fields=("state", "requested", "allocatable", "total")),
        Column(
            "CLAIM",
            lambda row, _: some(_claims(row)) or (NONE if isinstance(row, ExtendedResource) else _nobody(row)),
            priority=3,
            width=24,
            fields=("claims",),
        ),
        Column("POD", lambda row, _: some(_pods(row)) or _nobody(row), priority=2, width=24, fields=("pods",)),
        Column(
            "ATTRIBUTES",
            lambda row, _: _attributes(row) or NONE,
            priority=5,
            width=24,
            fields=("attributes", "capacity", "taints"),
        ),
    )
    fields = (
        "node",
        "type",
        "driver",
        "pool",
        "name",
        "state",
        "claims",
        "pods",
        "attributes",
        "capacity",
        "consumed",
        "poolComplete",
        "total",
        "allocatable",
        "requested",
        "taints",
    )
    loads_by_node = True

    def rows(self, context: ViewContext, node: str) -> Sequence[Row]:
        return [*node_devices(context.store, node), *extended_resources(context.store, node)]

    def key(self, row: Row) -> str:
        return f"{row.pool.id}/{row.device.name}" if isinstance(row, NodeDevice) else row.name

    def record(self, row: Row, context: ViewContext) -> dict[str, Any]:
        record = dict.fromkeys(self.fields) | {"node": row.node or None, "name": _name(row)}
        if isinstance(row, ExtendedResource):
            return record | {
                "type": "extended",
                "pods": None if row.requests is None else _pods(row),
                "total": row.capacity,
                "allocatable": row.allocatable,
                "requested": row.requested,
            }
        known = row.state is not DeviceState.UNKNOWN
        return record | {
            "type": "dra",
            "driver": row.pool.id.driver,
            "pool": row.pool.id.name,
            "state": str(row.state),
            "claims": _claims(row) if known else None,
            "pods": row.pods if known else None,
            "attributes": dict(sorted(row.device.attributes.items())),
            "capacity": dict(sorted(row.device.capacity.items())),
            "consumed": row.consumed if known else None,
            "poolComplete": row.pool.complete if row.pool.slices else None,
            "taints": [f"{taint.key}:{taint.effect}" for taint in row.taints],
        }

    def words(self, row: Row) -> str:
        if isinstance(row, NodeDevice):
            state = str(row.state)
        elif row.unhealthy:
            state = "extended unhealthy"
        else:
            state = "extended"
        return " ".join((row.node, self.key(row), state, _attributes(row), *_claims(row), *_pods(row)))

    def order(self, row: Row) -> Any:
        return not self.faulty(row), natural(row.node), isinstance(row, NodeDevice), natural(self.key(row))

    def faulty(self, row: Row) -> bool:
        if isinstance(row, NodeDevice):
            return _TONES.get(row.state) in (Tone.BAD, Tone.WARN) or not row.pool.complete
        return bool(row.unhealthy)

    def subject(self, row: Row) -> tuple[AnyKind, str]:
        if isinstance(row, ExtendedResource):
            return NODES, row.node
        return (RESOURCE_CLAIMS, row.claims[0].key) if row.slice is None else (RESOURCE_SLICES, row.slice.key)

    def link(self, row: Row, context: ViewContext) -> Link | None:
        pods = [pod for key in _pods(row) if (pod := context.store.pods.get(key))]
        pod = min(pods, key=lambda pod: pod.spec.node_name != row.node, default=None)
        return Link(pod.spec.node_name, "pods", pod.key) if pod else None

    def findings(self, row: Row, context: ViewContext) -> Sequence[Finding]:
        if isinstance(row, ExtendedResource):
            return context.auditor.about(row.node, ObjectRef("device", row.name))
        slices = [ObjectRef("resourceslice", row.slice.key)] if row.slice else []
        claims = [ObjectRef("resourceclaim", key) for key in _claims(row)]
        return context.auditor.about(row.node, ObjectRef("device", self.key(row)), *slices, *claims)

    def detail(self, row: Row, context: ViewContext) -> list[Cell]:
        if isinstance(row, ExtendedResource):
            text = ", ".join(f"{key} holds {count}" for key, count in sorted((row.requests or {}).items()))
        else:
            consumed = [f"{name} consumed={count}" for name, count in sorted(row.consumed.items())]
            text = ", ".join(filter(None, (_attributes(row), *consumed)))
        return [Span(text, Tone.DIM)] if text else []

    def preface(self, context: ViewContext, node: str) -> list[Cell]:
        lines: list[Cell] = [
            Span(f"Pool {pool.id} has {len(pool.slices)} of {counted(pool.expected, 'slice')}.", Tone.WARN)
            for pool in node_pools(context.store, node)
            if not pool.complete
        ]
        if node != NO_NODE and context.store.on_node(RESOURCE_SLICES, NO_NODE):
            lines.append(Span("Devices that several nodes can reach are listed only while held here.", Tone.DIM))
        return lines

    def nothing(self, context: ViewContext) -> str:
        return "No DRA devices and no extended resources."


VIEW = Devices()
