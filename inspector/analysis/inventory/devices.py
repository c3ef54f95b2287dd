"""A node's DRA pools and devices with the claims that hold them, and its extended resources."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from inspector.analysis.pods.allocation import counted_pods, pod_requests
from inspector.model.dra import Device, PoolId, ResourceClaim, ResourceSlice
from inspector.model.kinds import PODS, RESOURCE_CLAIMS, RESOURCE_SLICES
from inspector.model.meta import NO_NODE
from inspector.model.quantity import amount, in_units, nanos
from inspector.store.derived import Derived, grouped
from inspector.store.index import Index
from inspector.store.store import Store


@dataclass(frozen=True, slots=True)
class Pool:
    id: PoolId
    slices: list[ResourceSlice]  # of the highest generation, as the scheduler ignores the rest

    @property
    def expected(self) -> int:
        """How many slices the driver says that there are."""
        return max((each.spec.pool.resource_slice_count or len(self.slices) for each in self.slices), default=0)

    @property
    def complete(self) -> bool:
        return len(self.slices) == self.expected

    @property
    def duplicates(self) -> list[str]:
        counts = Counter(name for each in self.slices for name in each.device_names())
        return sorted(name for name, count in counts.items() if count > 1)


@dataclass(frozen=True, slots=True)
class NodeDevice:
    node: str
    pool: Pool
    device: Device
    slice: ResourceSlice | None  # None for a device that a claim holds and no slice lists
    claims: list[ResourceClaim]
    state: str  # free, allocated, missing, tainted or unknown

    @property
    def pods(self) -> list[str]:
        return sorted({key for claim in self.claims for key in claim.pod_keys()})

    @property
    def consumed(self) -> dict[str, int]:
        """Of the capacity of a device that claims share."""
        total: Counter[str] = Counter()
        for claim in self.claims:
            for held in claim.held_devices():
                if (held.pool_id, held.device) == (self.pool.id, self.device.name):
                    total.update({name: nanos(text) or 0 for name, text in held.consumed_capacity.items()})
        return {name: in_units("", value) for name, value in total.items()}


@dataclass(frozen=True, slots=True)
class ExtendedResource:
    node: str
    name: str
    capacity: int | None
    allocatable: int | None
    requests: dict[str, int] | None  # by pod

    @property
    def requested(self) -> int | None:
        return None if self.requests is None else sum(self.requests.values())

    @property
    def unhealthy(self) -> int:
        return 0 if self.capacity is None or self.allocatable is None else max(0, self.capacity - self.allocatable)


def _claim_groups(claim: ResourceClaim) -> set[str]:
    held = claim.held_devices()
    pods = claim.pod_keys() if held else []
    groups = {group for each in held for group in (f"pool {each.pool_id}", f"device {each.pool_id} {each.device}")}
    return groups | {f"pod {key}" for key in pods}


def _pod_nodes(store: Store, claims: Iterable[ResourceClaim]) -> set[str]:
    return {pod.spec.node_name for claim in claims for key in claim.pod_keys() if (pod := store.pods.get(key))}


def _nodes_of_claim(store: Store, claim: ResourceClaim) -> set[str]:
    nodes = _pod_nodes(store, [claim])
    for held in claim.held_devices():
        sharers = _CLAIMS.of(store)[f"device {held.pool_id} {held.device}"].values()
        nodes |= _pod_nodes(store, sharers) | {node for each in sharers for node in each.nodes()}
        nodes.update(*(each.nodes() for each in _SLICES.of(store)[str(held.pool_id)].values()))
    return nodes


def _nodes_of_pool(store: Store, changed: ResourceSlice) -> set[str]:
    claims = _CLAIMS.of(store)[f"pool {changed.pool}"].values()
    slices = _SLICES.of(store)[str(changed.pool)].values()
    return _pod_nodes(store, claims).union(*(each.nodes() for each in (*claims, *slices)))


_SLICES: Derived[ResourceSlice, Index[ResourceSlice]] = grouped(
    RESOURCE_SLICES, lambda each: [str(each.pool)], _nodes_of_pool
)
_CLAIMS: Derived[ResourceClaim, Index[ResourceClaim]] = grouped(RESOURCE_CLAIMS, _claim_groups, _nodes_of_claim)


def pool_of(store: Store, pool: PoolId) -> Pool:
    slices = _SLICES.of(store)[str(pool)].values()
    newest = max((each.spec.pool.generation for each in slices), default=0)
    return Pool(pool, sorted((each for each in slices if each.spec.pool.generation == newest), key=lambda s: s.key))


def node_pools(store: Store, node: str) -> list[Pool]:
    """With NO_NODE, those that several nodes can reach."""
    return [pool_of(store, pool) for pool in sorted({each.pool for each in store.on_node(RESOURCE_SLICES, node)})]


def node_claims(store: Store, node: str) -> list[ResourceClaim]:
    """The claims that are tied to the node, or reserved for one of its pods."""
    by_group = _CLAIMS.of(store)
    if not store.all(RESOURCE_CLAIMS):
        return []
    claims = {each.key: each for each in store.on_node(RESOURCE_CLAIMS, node)}
    for pod in store.on_node(PODS, node) if node != NO_NODE else ():
        claims.update((key, each) for key, each in by_group[f"pod {pod.key}"].items() if each.nodes() == (NO_NODE,))
    return list(claims.values())


def node_devices(store: Store, node: str) -> list[NodeDevice]:
    """The node's own devices, and those of the cluster that its claims hold."""
    held: dict[PoolId, set[str]] = {each.pool: set() for each in store.on_node(RESOURCE_SLICES, node)}
    for claim in node_claims(store, node):
        for result in claim.held_devices():
            held.setdefault(result.pool_id, set()).add(result.device)
    found = []
    for pool_id, names in held.items():
        pool = pool_of(store, pool_id)
        listed: dict[str, tuple[Device, ResourceSlice | None]] = {
            device.name: (device, each)
            for each in pool.slices
            if node in each.nodes() or not names.isdisjoint(each.device_names())
            for device in each.devices()
            if device.node == node or device.name in names
        }
        listed |= {name: (Device(name, node, {}, {}), None) for name in names - listed.keys()}
        for device, published in listed.values():
            if device.node not in (node, NO_NODE):
                continue
            claims = sorted(_CLAIMS.of(store)[f"device {pool_id} {device.name}"].values(), key=lambda each: each.key)
            state = _state(store, node, device, published is not None, bool(claims))
            found.append(NodeDevice(node, pool, device, published, claims, state))
    return found


def _state(store: Store, node: str, device: Device, published: bool, held: bool) -> str:
    if held:
        return "missing" if not published and store.coverage(RESOURCE_SLICES).covers_node(node) else "allocated"
    if not store.coverage(RESOURCE_CLAIMS).covers_node(node):
        return "unknown"
    return "tainted" if any(taint.effect in ("NoSchedule", "NoExecute") for taint in device.taints) else "free"


def is_extended(resource: str) -> bool:
    domain, slash, _ = resource.partition("/")
    return bool(slash) and not f".{domain}".endswith(".kubernetes.io")


def extended_resources(store: Store, name: str) -> list[ExtendedResource]:
    node = store.nodes.get(name)
    if node is None:
        return []
    capacity, allocatable = node.status.capacity, node.status.allocatable or node.status.capacity
    resources = sorted(filter(is_extended, capacity.keys() | allocatable.keys()))
    known = store.coverage(PODS).covers_node(name)
    requests = {pod.key: pod_requests(pod) for pod in counted_pods(store, name)} if resources else {}
    return [
        ExtendedResource(
            name,
            resource,
            amount(resource, capacity.get(resource)),
            amount(resource, allocatable.get(resource)),
            {key: asked[resource] for key, asked in requests.items() if asked.get(resource)} if known else None,
        )
        for resource in resources
    ]
