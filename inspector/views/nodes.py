"""One row a node, also for a deleted one that pods or attachments still name, and for a machine that has none yet."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from inspector.analysis.kubelet.usage import node_usage
from inspector.analysis.managers.machines import MACHINE_KINDS
from inspector.analysis.nodes.hardware import SPOT, capacity_type, gpu_resources
from inspector.analysis.nodes.heartbeat import node_heartbeat
from inspector.analysis.nodes.status import internal_ip, node_roles, pressures
from inspector.analysis.pods.allocation import node_limits, percent
from inspector.analysis.volumes.slots import SLOT_KINDS
from inspector.audit.finding import Finding
from inspector.model.coverage import State
from inspector.model.kinds import (
    ATTACHMENTS,
    CORE_KINDS,
    CSI_NODES,
    MACHINE_HEALTH_CHECKS,
    MACHINES,
    NODE_CLAIMS,
    NODE_METRICS,
    NODES,
    PODS,
    PVCS,
    PVS,
    STORAGE_CLASSES,
    AnyKind,
)
from inspector.model.managers import NodeClaim
from inspector.model.node import Node, NodeCondition
from inspector.model.units import age, epoch, rfc3339
from inspector.store.derived import Grouping
from inspector.store.dirty import Output
from inspector.store.store import Store
from inspector.views import usage
from inspector.views.base import Column, View, ViewContext, Want
from inspector.views.cells import (
    NONE,
    UNKNOWN,
    Cell,
    Span,
    Tone,
    bar,
    marked,
    missing,
    natural,
    ratio,
    some,
)
from inspector.views.drivers import slots_cell
from inspector.views.leases import lease_cell
from inspector.views.node_row import CORDONED, TROUBLED, WELL, NodeRow, joining_row, node_row


def status_cell(row: NodeRow, context: ViewContext) -> Cell:
    if row.joining:
        return Span(row.status or "", Tone.WARN if row.trouble == TROUBLED else Tone.ACCENT)
    if row.node is None:
        if row.status and context.store.coverage(NODES).assumed:
            return Span("Gone (not in this file)", Tone.BAD)
        return Span(row.status, Tone.BAD) if row.status else UNKNOWN
    ready, comma, cordoned = (row.status or "").partition(",")
    return [Span(ready, Tone.GOOD if row.liveness.ready else Tone.BAD), Span(comma + cordoned, Tone.WARN)]


def _short_status(row: NodeRow, context: ViewContext) -> Cell:
    """SchedulingDisabled would take the room of a whole column."""
    if row.joining:
        return Span("Joining", Tone.WARN if row.trouble == TROUBLED else Tone.ACCENT)
    if row.node is None or not row.node.spec.unschedulable:
        return status_cell(row, context)
    if row.liveness.ready:
        return Span("Cordoned", Tone.WARN)
    return [Span((row.status or "").partition(",")[0], Tone.BAD), Span(",Cordoned", Tone.WARN)]


def _pressure(row: NodeRow, _: ViewContext) -> Cell:
    names = [each.type.removesuffix("Pressure").removesuffix("Unavailable") for each in _pressures(row)]
    if names:
        return Span(",".join(names).lower(), Tone.WARN)
    return UNKNOWN if row.node is None or row.liveness.dead else NONE


def _pressures(row: NodeRow) -> list[NodeCondition]:
    return pressures(row.node) if row.node else []


def _requests(resource: str) -> Column[NodeRow]:
    def cell(row: NodeRow, context: ViewContext) -> Cell:
        used = row.at_least(resource)
        if used is None:
            return missing(context.store, PODS)
        return bar(used, row.available(resource), at_least=not row.complete)

    title = "CPU REQ" if resource == "cpu" else "MEM REQ"
    unit = "Millis" if resource == "cpu" else "Bytes"
    fields = (f"{resource}RequestPercent", f"{resource}Request{unit}AtLeast", f"{resource}Allocatable{unit}")
    return Column(title, cell, sort=lambda row, _: row.shares[resource], descending=True, priority=2, fields=fields)


def _pods(row: NodeRow, context: ViewContext) -> Cell:
    used = row.at_least("pods")
    if used is None:
        return missing(context.store, PODS)
    return ratio(used, row.available("pods"), at_least=not row.complete)


def _volumes(row: NodeRow, context: ViewContext) -> Cell:
    slots = row.slots
    if slots is None:
        known = context.store.coverage(CSI_NODES).covers_node(row.name)
        count = NONE if known else missing(context.store, CSI_NODES)
    elif slots.by_scheduler is None and not slots.undercounted:
        count = missing(context.store, *SLOT_KINDS)
    elif slots.limit is None and not slots.undercounted:
        count = Span(str(slots.by_scheduler))
    else:
        count = slots_cell(slots, context)
    if not row.faulty_volumes:
        return count
    faults = Span(f"✗ {row.faulty_volumes}", Tone.BAD)
    return faults if count is NONE else [count, Span(" "), faults]


def _volumes_are_known(context: ViewContext, name: str) -> bool:
    return all(context.store.coverage(kind).covers_node(name) for kind in (NODES, PODS, ATTACHMENTS, PVS, PVCS))


def _roles(row: NodeRow, _: ViewContext) -> Cell:
    return (",".join(node_roles(row.node)) or "<none>") if row.node else UNKNOWN


def _taints(row: NodeRow, _: ViewContext) -> Cell:
    if row.node is None:
        return UNKNOWN
    return some(list(dict.fromkeys(taint.key.rpartition("/")[2] for taint in row.node.spec.taints))) or NONE


def _fact(title: str, read: Callable[[Node], str], **options: Any) -> Column[NodeRow]:
    def value(row: NodeRow) -> str | None:
        return (read(row.node) or None) if row.node else None

    return Column(title, lambda row, _: (value(row) or NONE) if row.node else UNKNOWN, value=value, **options)


def _created(row: NodeRow, _: ViewContext) -> float | None:
    if row.joining:
        return row.joining.since
    return epoch(row.node.metadata.creation_timestamp) if row.node else None


def _pool(row: NodeRow) -> str | None:
    return (row.node.pool if row.node else row.joining and row.joining.record.pool) or None


def _capacity(row: NodeRow) -> str | None:
    return capacity_type(row.labels) or None


def _gpus(row: NodeRow, context: ViewContext) -> Cell:
    requested, available = row.gpus
    if not available:
        return UNKNOWN if available is None else NONE
    return missing(context.store, PODS) if requested is None else f"{requested}/{available}"


def _limit(row: NodeRow, context: ViewContext, resource: str) -> int | None:
    limits = node_limits(context.store, row.name) if row.node else None
    return None if limits is None else limits.get(resource, 0)


def _limits(resource: str) -> Column[NodeRow]:
    def share(row: NodeRow, context: ViewContext) -> int | None:
        return percent(_limit(row, context, resource), row.available(resource))

    def cell(row: NodeRow, context: ViewContext) -> Cell:
        value = share(row, context)
        return missing(context.store, PODS) if value is None else f"{value}%"

    title, fields = "CPU LIM" if resource == "cpu" else "MEM LIM", (f"{resource}LimitPercent",)
    return Column(title, cell, sort=share, descending=True, right=True, wide=True, fields=fields)


def _if_any_node(has: Callable[[Node], object]) -> Callable[[Store], bool]:
    matching = Grouping(NODES, lambda node: [""] if has(node) else [])
    return lambda store: bool(matching.of(store)[""])


class Nodes(View[NodeRow]):
    """The table of nodes."""

    name = "nodes"
    kinds = (*CORE_KINDS, STORAGE_CLASSES)
    follows = (Output.FINDINGS, *MACHINE_KINDS)
    rows_are_subjects = True
    columns = (
        Column("NAME", lambda row, _: marked(row.name, row.worst), sort=lambda row, _: natural(row.name), priority=0),
        Column("STATUS", status_cell, sort=lambda row, _: row.status, priority=0, width=27, narrow_cell=_short_status),
        Column(
            "LEASE",
            lambda row, context: lease_cell(context, node_heartbeat(context.store, row.name, context.now)),
            sort=lambda row, _: row.lease_rank,
            priority=1,
            fields=("leaseAgeSeconds", "heartbeat"),
        ),
        _requests("cpu"),
        usage.node_column("cpu", attrgetter("name")),
        _requests("memory"),
        usage.node_column("memory", attrgetter("name")),
        Column(
            "PODS",
            _pods,
            sort=lambda row, _: row.at_least("pods"),
            descending=True,
            priority=3,
            fields=("pods", "podsAtLeast", "podsAllocatable"),
        ),
        Column(
            "VOLUMES",
            _volumes,
            sort=lambda row, _: row.shares["slots"],
            descending=True,
            priority=2,
            fields=("attachSlotsUsed", "attachSlotsLimit", "attachSlotsAttached", "faultyVolumes"),
        ),
        Column(
            "GPUS",
            _gpus,
            sort=lambda row, _: percent(*row.gpus),
            descending=True,
            priority=5,
            when=_if_any_node(gpu_resources),
            fields=("gpusRequested", "gpusAllocatable"),
        ),
        Column("PRESSURE", _pressure, descending=True, priority=4),
        _fact("ZONE", lambda node: node.zone, priority=5, width=20),
        Column(
            "CAPACITY",
            lambda row, _: _capacity(row) or (NONE if row.labels else UNKNOWN),
            priority=7,
            when=_if_any_node(lambda node: capacity_type(node.metadata.labels) == SPOT),
            fields=("capacityType",),
            value=_capacity,
        ),
        Column("ROLES", _roles, priority=9, width=20),
        _fact("VERSION", lambda node: node.status.node_info.kubelet_version, priority=8, width=20),
        Column("TAINTS", _taints, descending=True, priority=6, width=18),
        Column(
            "AGE",
            lambda row, context: age(_created(row, context), context.now),
            sort=_created,
            priority=7,
            fields=("created",),
        ),
        _limits("cpu"),
        _limits("memory"),
        Column("POOL", lambda row, _: _pool(row) or (NONE if row.node else UNKNOWN), wide=True, value=_pool),
        _fact("TYPE", lambda node: node.instance_type, wide=True, fields=("instanceType",)),
        _fact("INTERNAL-IP", internal_ip, wide=True),
        _fact("RUNTIME", lambda node: node.status.node_info.container_runtime_version, wide=True),
        _fact("KERNEL", lambda node: node.status.node_info.kernel_version, wide=True),
    )
    fields = (
        "name",
        "status",
        "roles",
        "pressure",
        "unschedulable",
        "heartbeat",
        "leaseAgeSeconds",
        "pods",
        "podsAllocatable",
        "cpuRequestMillis",
        "cpuAllocatableMillis",
        "memoryRequestBytes",
        "memoryAllocatableBytes",
        *usage.USAGE_FIELDS,
        "attachSlotsUsed",
        "attachSlotsLimit",
        "zone",
        "version",
        "taints",
        "providerID",
        "created",
        "labels",
        "liveness",
        "podsAtLeast",
        "cpuRequestMillisAtLeast",
        "memoryRequestBytesAtLeast",
        "cpuRequestPercent",
        "memoryRequestPercent",
        "cpuUsagePercent",
        "memoryUsagePercent",
        "attachSlotsAttached",
        "faultyVolumes",
        "pool",
        "instanceType",
        "internalIP",
        "runtime",
        "kernel",
        "osImage",
        "capacityType",
        "gpusRequested",
        "gpusAllocatable",
        "cpuLimitMillis",
        "memoryLimitBytes",
        "cpuLimitPercent",
        "memoryLimitPercent",
        "joiningStep",
        "givenUpAt",
    )

    def wants(self, node: str | None) -> list[Want]:
        return [*super().wants(node), *((kind, None) for kind in MACHINE_KINDS)]

    def later_kinds(self, store: Store) -> list[AnyKind]:
        return [MACHINE_HEALTH_CHECKS] if store.all(MACHINES) else []

    def usage_wants(self, node: str | None) -> list[Want]:
        return usage.usage_wants(NODE_METRICS, node)

    def rows(self, context: ViewContext, node: str) -> Sequence[NodeRow]:
        store = context.store
        unheard_of = node not in store.nodes and store.coverage(NODES).state is State.LOADING
        if store.mentions_node(node):
            return [] if unheard_of else [node_row(context, node)]
        return [row] if (row := joining_row(context, node)) else []

    def key(self, row: NodeRow) -> str:
        return row.name

    def record(self, row: NodeRow, context: ViewContext) -> dict[str, Any]:
        node, heartbeat = row.node, node_heartbeat(context.store, row.name, context.now)
        sample, info = node_usage(context.store, row.name, context.now), node.status.node_info if node else None
        cpu_limit, memory_limit = _limit(row, context, "cpu"), _limit(row, context, "memory")
        return {
            "name": row.name,
            "status": row.status,
            "roles": node and node_roles(node),
            "pressure": None if node is None or row.liveness.dead else [each.type for each in pressures(node)],
            "unschedulable": node and node.spec.unschedulable,
            "heartbeat": str(heartbeat.state),
            "leaseAgeSeconds": None if heartbeat.age is None else round(heartbeat.age, 1),
            "pods": row.requested("pods"),
            "podsAllocatable": row.available("pods"),
            "cpuRequestMillis": row.requested("cpu"),
            "cpuAllocatableMillis": row.available("cpu"),
            "memoryRequestBytes": row.requested("memory"),
            "memoryAllocatableBytes": row.available("memory"),
            **usage.usage_record(sample),
            "attachSlotsUsed": row.slots and row.slots.by_scheduler,
            "attachSlotsLimit": row.slots and row.slots.driver.limit,
            "zone": (node and node.zone) or None,
            "version": (node and node.status.node_info.kubelet_version) or None,
            "taints": node and [str(taint) for taint in node.spec.taints],
            "providerID": (node.spec.provider_id if node else row.joining and row.joining.record.provider_id) or None,
            "created": rfc3339(_created(row, context)),
            "labels": node and dict(sorted(node.metadata.labels.items())),
            "liveness": "joining" if row.joining else str(row.liveness.state),
            "podsAtLeast": row.at_least("pods"),
            "cpuRequestMillisAtLeast": row.at_least("cpu"),
            "memoryRequestBytesAtLeast": row.at_least("memory"),
            "cpuRequestPercent": percent(row.requested("cpu"), row.available("cpu")),
            "memoryRequestPercent": percent(row.requested("memory"), row.available("memory")),
            "cpuUsagePercent": percent(usage.used_of(sample, "cpu"), row.available("cpu")),
            "memoryUsagePercent": percent(usage.used_of(sample, "memory"), row.available("memory")),
            "attachSlotsAttached": row.slots and row.slots.attached,
            "faultyVolumes": row.faulty_volumes if _volumes_are_known(context, row.name) else None,
            "pool": _pool(row),
            "instanceType": (node and node.instance_type) or None,
            "internalIP": (node and internal_ip(node)) or None,
            "runtime": (info and info.container_runtime_version) or None,
            "kernel": (info and info.kernel_version) or None,
            "osImage": (info and info.os_image) or None,
            "capacityType": _capacity(row),
            "gpusRequested": row.gpus[0],
            "gpusAllocatable": row.gpus[1],
            "cpuLimitMillis": cpu_limit,
            "memoryLimitBytes": memory_limit,
            "cpuLimitPercent": percent(cpu_limit, row.available("cpu")),
            "memoryLimitPercent": percent(memory_limit, row.available("memory")),
            "joiningStep": row.joining and str(row.joining.step),
            "givenUpAt": row.joining and rfc3339(row.joining.given_up_at),
        }

    def words(self, row: NodeRow) -> str:
        node = row.node
        if node is None:
            return " ".join(filter(None, (row.name, row.status, _pool(row), _capacity(row))))
        info = node.status.node_info
        facts = [node.zone, node.pool, node.instance_type, info.kubelet_version, info.kernel_version, internal_ip(node)]
        facts += [*node_roles(node), *map(str, node.spec.taints), *(each.type for each in pressures(node))]
        facts.append(_capacity(row) or "")
        if node.spec.unschedulable:
            facts.append("cordoned")
        return " ".join([row.name, row.status or "", *facts])

    def order(self, row: NodeRow) -> Any:
        return row.trouble, -(row.worst or 0) if row.trouble < CORDONED else 0

    def faulty(self, row: NodeRow) -> bool:
        return row.trouble < WELL

    def subject(self, row: NodeRow) -> tuple[AnyKind, str]:
        if row.joining:
            record = row.joining.record
            return NODE_CLAIMS if isinstance(record, NodeClaim) else MACHINES, record.key
        return NODES, row.name

    def findings(self, row: NodeRow, context: ViewContext) -> Sequence[Finding]:
        return context.auditor.concerning(row.name)


VIEW = Nodes()
