"""A node's DRA pools and devices with the claims that hold them, and its extended resources."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.pods.allocation import counted_pods, pod_requests
from inspector.model.coverage import State
from inspector.model.dra import AllocatedDevice, CounterUse, Device, DeviceTaint, PoolId, ResourceClaim, ResourceSlice
from inspector.model.kinds import DEVICE_TAINT_RULES, PODS, RESOURCE_CLAIMS, RESOURCE_SLICES
from inspector.model.meta import NO_NODE, key_of
from inspector.model.pod import Pod
from inspector.model.quantity import amount, in_units, nanos
from inspector.store.derived import Grouping
from inspector.store.store import Store

# It publishes what it finds on the host, so a virtual interface drops out of the slice once it has moved into a pod.
_DRANET = "dra.net"


class DeviceState(StrEnum):
    """What can be done with a DRA device. These values are public."""

    FREE = "free"
    ALLOCATED = "allocated"
    UNHEALTHY = "unhealthy"  # allocated, and its pod's kubelet reports it so
    MISSING = "missing"  # allocated, and no slice lists it
    TAINTED = "tainted"
    EXHAUSTED = "exhausted"  # other partitions of the same hardware have used up what it needs
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class DevicePool:
    """The slices that one driver publishes under one pool name."""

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
    """A DRA device as one node sees it."""

    node: str
    pool: DevicePool
    device: Device
    slice: ResourceSlice | None  # None for a device that a claim holds and no slice lists
    claims: list[ResourceClaim]
    pods: list[str]
    taints: tuple[DeviceTaint, ...]  # its slice's, and those of DeviceTaintRules
    state: DeviceState

    @property
    def consumed(self) -> dict[str, int]:
        """How much of each capacity the claims that share the device have taken."""
        total: Counter[str] = Counter()
        for claim in self.claims:
            for held in claim.held_devices():
                if (held.pool_id, held.device) == (self.pool.id, self.device.name):
                    total.update({name: nanos(text) or 0 for name, text in held.consumed_capacity.items()})
        return {name: in_units("", value) for name, value in total.items()}


@dataclass(frozen=True, slots=True)
class ExtendedResource:
    """What a device plugin offers on a node, such as nvidia.com/gpu."""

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


@dataclass(frozen=True, slots=True)
class UnhealthyDevice:
    """A device that a kubelet reports as unhealthy in the status of the pod that holds it."""

    pod: Pod
    resource: str  # an extended resource, or claim:NAME
    device: str  # the driver's ID for it
    message: str


def _claim_groups(claim: ResourceClaim) -> set[str]:
    held = claim.held_devices()
    pods = claim.pod_keys() if held else []
    groups = {group for each in held for group in (f"pool {each.pool_id}", f"device {each.pool_id} {each.device}")}
    return groups | {f"pod {key}" for key in pods}


def _claims_named_by(pod: Pod) -> set[str]:
    named = pod.spec.resource_claims + pod.status.resource_claim_statuses
    return {key_of(pod.metadata.namespace, each.resource_claim_name) for each in named if each.resource_claim_name}


def _pod_nodes(store: Store, claims: Iterable[ResourceClaim]) -> set[str]:
    return {pod.spec.node_name for claim in claims for key in claim_pods(store, claim) if (pod := store.pods.get(key))}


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


_SLICES: Grouping[ResourceSlice] = Grouping(RESOURCE_SLICES, lambda each: [str(each.pool)], _nodes_of_pool)
_CLAIMS: Grouping[ResourceClaim] = Grouping(RESOURCE_CLAIMS, _claim_groups, _nodes_of_claim)
_PODS_BY_CLAIM: Grouping[Pod] = Grouping(PODS, _claims_named_by)


def claim_pods(store: Store, claim: ResourceClaim) -> list[str]:
    """The keys of the pods that use a claim: those it is reserved for, by name or through their PodGroup."""
    if not claim.reserved_for_group:
        return claim.pod_keys()
    members = (pod.key for pod in _PODS_BY_CLAIM.of(store)[claim.key].values() if not pod.finished)
    return sorted({*claim.pod_keys(), *members})


def pool_of(store: Store, pool: PoolId) -> DevicePool:
    slices = _SLICES.of(store)[str(pool)].values()
    newest = max((each.spec.pool.generation for each in slices), default=0)
    return DevicePool(
        pool, sorted((each for each in slices if each.spec.pool.generation == newest), key=lambda s: s.key)
    )


def node_pools(store: Store, node: str) -> list[DevicePool]:
    """The pools with a slice on the node. With NO_NODE, those that several nodes can reach."""
    return [pool_of(store, pool) for pool in sorted({each.pool for each in store.on_node(RESOURCE_SLICES, node)})]


def node_claims(store: Store, node: str) -> list[ResourceClaim]:
    """The claims that are tied to the node, or reserved for one of its pods."""
    by_group = _CLAIMS.of(store)
    if not store.all(RESOURCE_CLAIMS):
        return []
    claims = {each.key: each for each in store.on_node(RESOURCE_CLAIMS, node)}
    if node == NO_NODE:
        return list(claims.values())
    for pod in store.on_node(PODS, node):
        named = filter(None, map(store.all(RESOURCE_CLAIMS).get, _claims_named_by(pod)))
        used = [*by_group[f"pod {pod.key}"].values(), *(each for each in named if each.reserved_for_group)]
        claims.update((each.key, each) for each in used if each.nodes() == (NO_NODE,))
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
        used = _counters_used(store, pool)
        for device, published in listed.values():
            if device.node in (node, NO_NODE):
                found.append(_node_device(store, node, pool, device, published, used))
    return found


def lost_devices(store: Store, claim: ResourceClaim) -> list[AllocatedDevice]:
    """The devices that a claim holds and that their driver no longer publishes, although it should."""
    lost = []
    for held in claim.held_devices():
        slices = pool_of(store, held.pool_id).slices
        if any(held.device in each.device_names() for each in slices):
            continue
        if not (slices and _is_interface(claim, held) and claim.status.reserved_for):
            lost.append(held)
    return lost


def unhealthy_devices(pod: Pod) -> list[UnhealthyDevice]:
    """The pod's devices that its kubelet reports as unhealthy, each once."""
    found = {
        health.resource_id: UnhealthyDevice(pod, resource.name, health.resource_id, health.message)
        for container in pod.status.init_container_statuses + pod.status.container_statuses
        for resource in container.allocated_resources_status
        for health in resource.resources
        if health.health == "Unhealthy"
    }
    return [] if pod.finished else list(found.values())


def _is_interface(claim: ResourceClaim, held: AllocatedDevice) -> bool:
    """Whether it is a network interface, which leaves the host while its pod runs."""
    reported = (each for each in claim.status.devices if (each.pool_id, each.device) == (held.pool_id, held.device))
    return held.driver == _DRANET or any(each.network_data for each in reported)


def _holders(store: Store, pool: DevicePool, device: str) -> list[ResourceClaim]:
    return sorted(_CLAIMS.of(store)[f"device {pool.id} {device}"].values(), key=lambda each: each.key)


def _node_device(
    store: Store, node: str, pool: DevicePool, device: Device, published: ResourceSlice | None, used: "_Counters"
) -> NodeDevice:
    claims = _holders(store, pool, device.name)
    pods = sorted({key for claim in claims for key in claim_pods(store, claim)})
    rules = [(rule.spec.taint, rule.selects(pool.id, device.name)) for rule in store.all(DEVICE_TAINT_RULES).values()]
    taints = (*device.taints, *(taint for taint, selected in rules if selected))
    if claims:
        state = _held_state(store, node, pool.id, device.name, claims, pods)
    elif not store.coverage(RESOURCE_CLAIMS).covers_node(node):
        state = DeviceState.UNKNOWN
    elif any(map(_keeps_off, taints)):
        state = DeviceState.TAINTED
    elif published is not None and _is_exhausted(pool, published, device, used):
        state = DeviceState.EXHAUSTED
    elif any(selected is None and _keeps_off(taint) for taint, selected in rules) or _rules_are_withheld(store):
        state = DeviceState.UNKNOWN
    else:
        state = DeviceState.FREE
    return NodeDevice(node, pool, device, published, claims, pods, taints, state)


def _held_state(
    store: Store, node: str, pool: PoolId, device: str, claims: list[ResourceClaim], pods: list[str]
) -> DeviceState:
    lost = {(each.pool_id, each.device) for claim in claims for each in lost_devices(store, claim)}
    if (pool, device) in lost and store.coverage(RESOURCE_SLICES).covers_node(node):
        return DeviceState.MISSING
    reports = (report for key in pods if (pod := store.pods.get(key)) for report in unhealthy_devices(pod))
    if any(report.device == f"{pool}/{device}" for report in reports):
        return DeviceState.UNHEALTHY
    return DeviceState.ALLOCATED


def _keeps_off(taint: DeviceTaint) -> bool:
    return taint.effect in ("NoSchedule", "NoExecute")


def _rules_are_withheld(store: Store) -> bool:
    return store.coverage(DEVICE_TAINT_RULES).state is State.FORBIDDEN


# Amounts by the slice that defines a counter set, the set's name and the counter's name.
_Counters = Counter[tuple[str, str, str]]


def _counter_set(pool: DevicePool, published: ResourceSlice, use: CounterUse) -> tuple[str, dict[str, int]]:
    """The slice that defines a counter set, and its amounts. Before 1.35 that is the device's own slice."""
    for each in (published, *pool.slices):
        for defined in each.spec.shared_counters:
            if defined.name == use.counter_set:
                return each.key, {name: nanos(str(total.value)) or 0 for name, total in defined.counters.items()}
    return "", {}


def _counters_used(store: Store, pool: DevicePool) -> _Counters:
    used: _Counters = Counter()
    if not any(each.spec.shared_counters for each in pool.slices):
        return used
    for published in pool.slices:
        for device in published.devices():
            if not _holders(store, pool, device.name):
                continue
            for use in device.consumes:
                owner, _ = _counter_set(pool, published, use)
                for name, taken in use.counters.items():
                    used[owner, use.counter_set, name] += nanos(str(taken.value)) or 0
    return used


def _is_exhausted(pool: DevicePool, published: ResourceSlice, device: Device, used: _Counters) -> bool:
    for use in device.consumes:
        owner, totals = _counter_set(pool, published, use)
        for name, needed in use.counters.items():
            if used[owner, use.counter_set, name] + (nanos(str(needed.value)) or 0) > totals.get(name, 0):
                return True
    return False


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
