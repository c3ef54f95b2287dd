"""The CSI drivers that are registered on each node, and their attach slots."""

from collections.abc import Sequence
from typing import Any

from inspector.analysis.volumes.slots import SLOT_KINDS, DriverSlots, driver_slots
from inspector.model.kinds import ATTACHMENTS, CSI_DRIVERS, CSI_NODES, NODES, PODS, PVCS, PVS, STORAGE_CLASSES, AnyKind
from inspector.views.base import Column, Link, View, ViewContext
from inspector.views.cells import NONE, Cell, Span, missing, ratio, yes_no


def slots_cell(row: DriverSlots, context: ViewContext) -> Span:
    limit = row.driver.limit
    if row.used is None:
        unknown = missing(context.store, *SLOT_KINDS)
        return unknown if limit is None else Span(f"{unknown.text}/{limit}", unknown.tone)
    return Span(f"{row.used}/∞") if limit is None else ratio(row.used, limit)


def topology(row: DriverSlots, context: ViewContext) -> dict[str, str | None]:
    node = context.store.nodes.get(row.node)
    return {key: node.metadata.labels.get(key) if node else None for key in row.driver.topology_keys or ()}


def topology_cell(row: DriverSlots, context: ViewContext) -> Cell:
    return ",".join(f"{key}={'?' if value is None else value}" for key, value in topology(row, context).items()) or NONE


def _attaches(row: DriverSlots, context: ViewContext) -> bool | None:
    if driver := context.store.csi_drivers.get(row.driver.name):
        return driver.spec.attach_required
    return True if context.store.coverage(CSI_DRIVERS).whole else None


class Drivers(View[DriverSlots]):
    name = "drivers"
    kinds = (CSI_NODES, NODES, PODS, PVS, PVCS, ATTACHMENTS, CSI_DRIVERS, STORAGE_CLASSES)
    columns = (
        Column("NODE", lambda row, _: row.node, priority=0, names_node=True),
        Column("DRIVER", lambda row, _: row.driver.name, priority=0),
        Column("SLOTS", slots_cell, sort=lambda row, _: row.used, descending=True, priority=0),
        Column("ATTACHES", lambda row, context: yes_no(_attaches(row, context)), priority=3),
        Column("NODE ID", lambda row, _: row.driver.node_id, priority=1),
        Column("TOPOLOGY", topology_cell, priority=5, width=60),
    )
    fields = ("node", "driver", "nodeID", "topology", "limit", "used", "attachRequired")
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
            "used": row.used,
            "attachRequired": _attaches(row, context),
        }

    def words(self, row: DriverSlots) -> str:
        return f"{row.node} {row.driver.name} {row.driver.node_id}"

    def order(self, row: DriverSlots) -> Any:
        return not self.faulty(row)

    def faulty(self, row: DriverSlots) -> bool:
        return row.used is not None and row.driver.limit is not None and row.used >= row.driver.limit

    def subject(self, row: DriverSlots) -> tuple[AnyKind, str]:
        return CSI_NODES, row.node

    def link(self, row: DriverSlots, context: ViewContext) -> Link:
        return Link(row.node, "volumes")

    def nothing(self) -> str:
        return "No CSI driver is registered."


VIEW = Drivers()
