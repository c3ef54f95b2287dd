"""A node's row: the figures that its cells, its record and its place in a table or on the map are made from."""

from dataclasses import dataclass, field

from inspector.analysis.managers.joining import Joining, joining_without_node
from inspector.analysis.nodes.hardware import gpu_resources
from inspector.analysis.nodes.liveness import Liveness, NodeState, liveness
from inspector.analysis.nodes.status import node_status, pressures
from inspector.analysis.pods.allocation import Allocation, allocatable, known_allocation
from inspector.analysis.volumes.facts import VOLUME_KINDS
from inspector.analysis.volumes.slots import DriverSlots, driver_slots, tightest
from inspector.analysis.volumes.states import FAULTY, volumes_on
from inspector.audit.finding import Severity
from inspector.model.coverage import State
from inspector.model.node import Node
from inspector.views.base import ViewContext
from inspector.views.leases import lease_rank

# Where a node ranks in the table and on the map, the worst first.
DOWN, CRITICAL, TROUBLED, CORDONED, WELL = range(5)


@dataclass(slots=True)
class NodeRow:
    """A node, with the figures that its cells and its rank are made from."""

    name: str
    node: Node | None
    status: str | None  # None for a node of which only the name is known
    allocation: Allocation | None
    slots: DriverSlots | None
    faulty_volumes: int
    liveness: Liveness
    lease_rank: float | None
    worst: Severity | None
    trouble: int = WELL
    joining: Joining | None = None
    shares: dict[str, float | None] = field(init=False)  # of "cpu", "memory" and "slots"; ready, as a sort reads all

    def __post_init__(self) -> None:
        self.shares = {each: _share(self.at_least(each), self.available(each)) for each in ("cpu", "memory")}
        self.shares["slots"] = _share(self.slots.by_scheduler, self.slots.driver.limit) if self.slots else None

    @property
    def complete(self) -> bool:
        """All of its pods are known."""
        return self.allocation is not None and self.allocation.complete

    def at_least(self, resource: str) -> int | None:
        """What those of its pods that are known request."""
        return None if self.allocation is None else self.allocation.of(resource)

    def requested(self, resource: str) -> int | None:
        return self.at_least(resource) if self.complete else None

    def available(self, resource: str) -> int | None:
        return allocatable(self.node, resource) if self.node else None

    @property
    def labels(self) -> dict[str, str]:
        """The Node's, or until there is one, those of its NodeClaim or Machine."""
        found = self.node or (self.joining and self.joining.record)
        return found.metadata.labels if found else {}

    @property
    def gpus(self) -> tuple[int | None, int | None]:
        """The GPUs that its pods request, and those that it has."""
        if self.node is None:
            return None, None
        names = gpu_resources(self.node)
        requested = sum(self.at_least(name) or 0 for name in names) if self.complete else None
        return requested, sum(self.available(name) or 0 for name in names)


def _share(used: int | None, available: int | None) -> float | None:
    return None if used is None or not available else used / available


def node_row(context: ViewContext, name: str) -> NodeRow:
    store = context.store
    node = store.nodes.get(name)
    # Until the lists have ended, every batch would have the volumes worked out again for nothing.
    loading = any(store.coverage(kind).state is State.LOADING for kind in VOLUME_KINDS)
    findings = context.auditor.on_node(name)
    verdict = liveness(store, name, context.now)
    status = node_status(node) if node else None
    row = NodeRow(
        name,
        node,
        "Gone" if verdict.state is NodeState.GONE else status,
        known_allocation(store, name),
        tightest(driver_slots(store, name)),
        0 if loading else sum(volume.state in FAULTY for volume in volumes_on(store, name)),
        verdict,
        lease_rank(verdict.heartbeat),
        findings[0].severity if findings else None,
    )
    row.trouble = _trouble(row)
    return row


def joining_row(context: ViewContext, name: str) -> NodeRow | None:
    joining = joining_without_node(context.store, name)
    if joining is None:
        return None
    findings, verdict = context.auditor.on_node(name), liveness(context.store, name, context.now)
    worst = findings[0].severity if findings else None
    trouble = TROUBLED if worst or joining.failed else CORDONED
    return NodeRow(name, None, f"Joining ({joining.step})", None, None, 0, verdict, None, worst, trouble, joining)


def _trouble(row: NodeRow) -> int:
    node = row.node
    if row.liveness.down:
        return DOWN
    if row.worst is Severity.CRITICAL or row.liveness.unresponsive:
        return CRITICAL
    if row.worst is Severity.WARNING or row.faulty_volumes or (node and pressures(node)):
        return TROUBLED
    return CORDONED if node and node.spec.unschedulable else WELL
