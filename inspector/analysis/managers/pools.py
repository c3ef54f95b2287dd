"""The nodes by pool: size, limits, capacity and use."""

from collections import Counter
from dataclasses import dataclass, field

from inspector.analysis.kubelet.usage import node_usage
from inspector.analysis.managers.growth import StalledPool, amounts, group_stalls, node_pool_stalls
from inspector.analysis.managers.joining import joining_without_node
from inspector.analysis.managers.karpenter import drift_of
from inspector.analysis.managers.machines import MachineRecord, has_joined
from inspector.analysis.managers.ownership import Management, Manager, current_status, management_of
from inspector.analysis.managers.statements import said_by_autoscaler, said_of_node_pool
from inspector.analysis.nodes.hardware import SPOT, capacity_type, gpu_resources
from inspector.analysis.pods.allocation import allocatable, allocation
from inspector.model.event import Event
from inspector.model.kinds import MACHINES, NODE_CLAIMS, NODE_POOLS
from inspector.model.managers import NodeClaim
from inspector.model.meta import find_condition
from inspector.model.node import Node
from inspector.store.store import Store

RESOURCES = ("cpu", "memory", "gpu")


@dataclass(slots=True)
class PoolResource:
    """One resource of a pool. A sum is None if any node's part of it is not known."""

    allocatable: int = 0
    requested: int | None = 0
    used: int | None = 0
    idle: int | None = 0  # what no pod has requested, on the nodes that are Ready

    def add(self, available: int, requested: int | None, used: int | None, *, ready: bool) -> None:
        self.allocatable += available
        if ready:
            self.idle = None if self.idle is None or requested is None else self.idle + max(0, available - requested)
        self.requested = None if self.requested is None or requested is None else self.requested + requested
        self.used = None if self.used is None or used is None else self.used + used


@dataclass(slots=True)
class Pool:
    """A NodePool, one or more of the autoscaler's groups, or the nodes that share a pool's label."""

    name: str  # empty for the nodes that are in no pool
    manager: Manager | None
    nodes: list[Node] = field(default_factory=list)
    joining: int = 0
    minimum: int | None = None
    maximum: int | None = None
    limits: dict[str, int] = field(default_factory=dict)  # Karpenter's, by resource
    stalls: list[StalledPool] = field(default_factory=list)
    said: list[Event] = field(default_factory=list)  # by its manager, lately
    spot: int | None = None  # None if no node has a label for its capacity type
    drifted: int | None = None  # None if its manager has no such notion, or its records are not known
    versions: Counter[str] = field(default_factory=Counter)
    capacity: dict[str, PoolResource] = field(default_factory=lambda: {each: PoolResource() for each in RESOURCES})

    @property
    def key(self) -> str:
        return f"{self.manager or ''}/{self.name}"

    @property
    def ready(self) -> int:
        return sum(node.ready for node in self.nodes)


class _Pools(dict[tuple[Manager | None, str], Pool]):
    def __missing__(self, key: tuple[Manager | None, str]) -> Pool:
        self[key] = Pool(key[1], key[0])
        return self[key]


def all_pools(store: Store, now: float) -> list[Pool]:
    """Every pool with its nodes, including those that have no node now."""
    pools, homes = _Pools(), {}
    for node in store.nodes.values():
        management = management_of(store, node, now)
        pool = pools[(management.manager, management.pool) if management else (None, node.pool)]
        _add_node(store, pool, node, management, now)
        if management and management.group:
            homes[management.group.name] = pool
    for node_pool in store.all(NODE_POOLS).values():
        pool = pools[Manager.KARPENTER, node_pool.name]
        pool.limits, pool.stalls = amounts(node_pool.spec.limits), list(node_pool_stalls(node_pool))
        pool.minimum, pool.said = node_pool.spec.replicas, said_of_node_pool(store, node_pool.name, now)
        pool.maximum = pool.limits.pop("nodes", node_pool.spec.replicas)
    status = current_status(store, now)
    # A pool that spans zones has a group in each.
    for group in status.groups if status else ():
        pool = homes.get(group.name) or pools[Manager.AUTOSCALER, group.short_name]
        pool.minimum = (pool.minimum or 0) + (group.minimum or 0)
        pool.maximum = None if group.maximum is None else (pool.maximum or 0) + group.maximum
        pool.joining += max(0, (group.target or 0) - (group.registered or 0))
        pool.stalls += group_stalls(group)
        pool.said += said_by_autoscaler(store, group.name, now)
    _add_joining(store, pools)
    return list(pools.values())


def _add_node(store: Store, pool: Pool, node: Node, management: Management | None, now: float) -> None:
    pool.nodes.append(node)
    pool.versions[node.status.node_info.kubelet_version] += 1
    if kind := capacity_type(node.metadata.labels):
        pool.spot = (pool.spot or 0) + (kind == SPOT)
    if management and management.record and (outdated := _is_outdated(management.record)) is not None:
        pool.drifted = (pool.drifted or 0) + outdated
    requests, usage = allocation(store, node.name), node_usage(store, node.name, now)
    # A node that is down uses nothing, and has no metrics either.
    idle = None if node.ready else 0
    used = {"cpu": usage.cpu if usage else idle, "memory": usage.memory if usage else idle, "gpu": None}
    for resource in RESOURCES:
        names = gpu_resources(node) if resource == "gpu" else [resource]
        requested = sum(map(requests.of, names)) if requests else None
        available = sum(allocatable(node, name) or 0 for name in names)
        pool.capacity[resource].add(available, requested, used[resource], ready=node.ready)


def _is_outdated(record: MachineRecord) -> bool | None:
    """Whether the machine differs from its template. None for a Machine that does not say."""
    if isinstance(record, NodeClaim):
        return drift_of(record) is not None
    up_to_date = find_condition(record.conditions, "UpToDate")
    return None if up_to_date is None else up_to_date.status == "False"


def _add_joining(store: Store, pools: _Pools) -> None:
    records: list[MachineRecord] = [*store.all(NODE_CLAIMS).values(), *store.all(MACHINES).values()]
    for record in records:
        if has_joined(record) or not joining_without_node(store, record.name):
            continue
        if isinstance(record, NodeClaim):
            pools[Manager.KARPENTER, record.pool].joining += 1
        elif (Manager.AUTOSCALER, record.pool) not in pools:  # the autoscaler's status has counted it
            pools[Manager.CLUSTER_API, record.pool].joining += 1
