"""The CSI drivers that are registered on each node, and their attach slots."""

from collections.abc import Sequence
from typing import Any

from inspector.analysis.volumes.claims import attach_required
from inspector.analysis.volumes.slots import SLOT_KINDS, DriverSlots, driver_slots
from inspector.model.kinds import ATTACHMENTS, CSI_DRIVERS, CSI_NODES, NODES, PODS, PVCS, PVS, STORAGE_CLASSES, AnyKind
from inspector.views.base import Column, Link, View, ViewContext
from inspector.views.cells import NONE, Cell, Span, missing, ratio, yes_no


def slots_cell(row: DriverSlots, context: ViewContext) -> Span:
    """The scheduler's count and the limit, such as "3/25", and what is attached where that is more."""
    limit = "∞" if row.limit is None else row.limit
    if row.by_scheduler is None:
        unknown = missing(context.store, *SLOT_KINDS)
        count = unknown if row.limit is None else Span(f"{unknown.text}/{limit}", unknown.tone)
    elif row.limit is None:
        count = Span(f"{row.by_scheduler}/{limit}")
    else:
        count = ratio(row.by_scheduler, row.limit)
    if not row.undercounted:
        return count
    tone = count.tone if row.limit is None else ratio(row.taken, row.limit).tone
    return Span(f"{count.text} ({row.attached} attached)", tone)


def topology(row: DriverSlots, context: ViewContext) -> dict[str, str | None]:
    """The node's label for each of the driver's topology keys."""
    node = context.store.nodes.get(row.node)
    return {key: node.metadata.labels.get(key) if node else None for key in row.driver.topology_keys or ()}


def topology_cell(row: DriverSlots, context: ViewContext) -> Cell:
    return ",".join(f"{key}={'?' if value is None else value}" for key, value in topology(row, context).items()) or NONE


def _attaches(row: DriverSlots, context: ViewContext) -> bool | None:
    return attach_required(context.store, row.driver.name)


class Drivers(View[DriverSlots]):
    """The table behind `get drivers`."""

    name = "drivers"
    kinds = (CSI_NODES, NODES, PODS, PVS, PVCS, ATTACHMENTS, CSI_DRIVERS, STORAGE_CLASSES)
    columns = (
        Column("NODE", lambda row, _: row.node, priority=0, names_node=True),
        Column("DRIVER", lambda row, _: row.driver.name, priority=0),
        Column(
            "SLOTS",
            slots_cell,
            sort=lambda row, _: row.by_scheduler,
            descending=True,
            priority=0,
            fields=("used", "limit", "attached"),
        ),
        Column(
            "ATTACHES", lambda row, context: yes_no(_attaches(row, context)), priority=3, fields=("attachRequired",)
        ),
        Column("NODE ID", lambda row, _: row.driver.node_id, priority=1),
        Column("TOPOLOGY", topology_cell, priority=5, width=60),
    )
    fields = ("node", "driver", "nodeID", "topology", "limit", "used", "attachRequired", "attached")
    loads_by_node = True

    def rows(self, context: ViewContext, node: str) -> Sequence[DriverSlots]:
        return driver_slots(context.store, node)

    def key(self, row: DriverSlots) -> str:
        return row.driver.name

    def record(self, row: DriverSlots, context: ViewContext) -> dict[str, Any]:
        return {
            "node": row.node,
            "driver": row.driver.name,
            "nodeID": row.driver.node_id,
            "topology": topology(row, context),
            "limit": row.driver.limit,
            "used": row.by_scheduler,
            "attachRequired": _attaches(row, context),
            "attached": row.attached,
        }

    def words(self, row: DriverSlots) -> str:
        return f"{row.node} {row.driver.name} {row.driver.node_id}"

    def order(self, row: DriverSlots) -> Any:
        return not self.faulty(row)

    def faulty(self, row: DriverSlots) -> bool:
        return row.full

    def subject(self, row: DriverSlots) -> tuple[AnyKind, str]:
        return CSI_NODES, row.node

    def link(self, row: DriverSlots, context: ViewContext) -> Link:
        return Link(row.node, "volumes")

    def nothing(self, context: ViewContext) -> str:
        return "No CSI driver is registered."


VIEW = Drivers()
