"""How far a node is from each eviction threshold, and how much memory it has promised."""

from collections.abc import Iterator
from dataclasses import dataclass

from inspector.analysis.kubelet.usage import (
    Fill,
    bytes_fill,
    eviction_floor,
    filesystems,
    fresh_report,
    inodes_fill,
    node_usage,
    threshold_amount,
)
from inspector.analysis.nodes.hardware import reserved
from inspector.analysis.pods.allocation import allocatable, counted_pods, pod_limits
from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.pressure.resource import Resource
from inspector.model.kinds import PODS
from inspector.model.kubelet import KubeletReport, MemoryStats, NodeStats
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.quantity import amount
from inspector.store.store import Store

# The kubelet, the runtime and the system need more than this on any machine that runs a real load.
_LEAST_RESERVE = 256 << 20
MEMORY_OF_ALL_PODS = "allocatableMemory.available"


@dataclass(frozen=True, slots=True)
class Headroom:
    """One of the kubelet's eviction signals, as last measured."""

    signal: str  # such as memory.available or imagefs.inodesFree
    resource: Resource
    fill: Fill
    hard: int | None  # the kubelet evicts at once when less is free; 0 for no threshold, None if it is not known
    soft: int | None  # it evicts after a grace period

    @property
    def margin(self) -> int | None:
        """What can still be used before the first threshold. Negative once that is passed."""
        return None if self.hard is None else self.fill.free - max(self.hard, self.soft or 0)

    @property
    def is_passed(self) -> bool:
        """Whether less is free than a threshold that is known."""
        return self.margin is not None and self.margin < 0


@dataclass(frozen=True, slots=True)
class MemoryPromises:
    """What a node's pods may take of its memory, and what is kept from them."""

    allocatable: int | None
    reserved: int | None  # capacity less allocatable, which includes the hard eviction threshold
    limits: int  # of the pods that have one
    unlimited: tuple[Pod, ...]  # the node's own agents last
    complete: bool  # all of the node's pods are known

    @property
    def reserves_too_little(self) -> bool:
        return self.reserved is not None and self.reserved < _LEAST_RESERVE

    @property
    def overcommitted(self) -> bool:
        return bool(self.allocatable) and self.limits > (self.allocatable or 0)


def headrooms(store: Store, node: Node, now: float) -> list[Headroom]:
    """Every signal that is measured. Without the kubelet's own figures, metrics-server still tells the memory."""
    report = fresh_report(store, node.name, now)
    if report is not None and report.summary is not None:
        return list(_from_kubelet(report, report.summary.node))
    usage, capacity = node_usage(store, node.name, now), amount("memory", node.status.capacity.get("memory"))
    if usage is None or usage.memory is None or not capacity:
        return []
    return [Headroom("memory.available", Resource.MEMORY, Fill(capacity, max(0, capacity - usage.memory)), None, None)]


def memory_promises(store: Store, node: Node) -> MemoryPromises:
    """The node's reservation, and its pods' memory limits."""
    limits = [(pod, memory_limit(pod)) for pod in sorted(counted_pods(store, node.name), key=lambda pod: pod.key)]
    return MemoryPromises(
        allocatable(node, "memory"),
        reserved(node, "memory"),
        sum(limit or 0 for _, limit in limits),
        tuple(sorted((pod for pod, limit in limits if limit is None), key=belongs_to_node)),
        store.coverage(PODS).covers_node(node.name),
    )


def memory_limit(pod: Pod) -> int | None:
    """The most memory that a pod can take. None if any of its lasting containers has no limit."""
    lasting = [*pod.spec.containers, *(each for each in pod.spec.init_containers if each.is_sidecar)]
    of_pod = pod.spec.resources is not None and "memory" in (pod.spec.resources.limits or {})
    if of_pod or all("memory" in (each.resources.limits or {}) for each in lasting):
        return pod_limits(pod).get("memory") or None
    return None


def _from_kubelet(report: KubeletReport, stats: NodeStats) -> Iterator[Headroom]:
    if fill := _memory_fill(stats.memory):
        yield _headroom(report, "memory.available", Resource.MEMORY, fill)
    for container in stats.system_containers:
        if container.name == "pods" and (fill := _memory_fill(container.memory)):
            # The kubelet holds all pods together to the threshold of memory.available.
            yield _headroom(report, MEMORY_OF_ALL_PODS, Resource.MEMORY, fill, "memory.available")
    for filesystem in filesystems(report):
        for suffix, resource, fill in (
            ("available", Resource.DISK, bytes_fill(filesystem.stats)),
            ("inodesFree", Resource.INODES, inodes_fill(filesystem.stats)),
        ):
            if fill:
                signal = f"{filesystem.name}.{suffix}"
                hard = (eviction_floor(report, filesystem, suffix, fill.capacity) or 0) if report.config else None
                yield Headroom(signal, resource, fill, hard, _headroom(report, signal, resource, fill).soft)
    if stats.rlimit.maxpid and stats.rlimit.curproc is not None:
        fill = Fill(stats.rlimit.maxpid, max(0, stats.rlimit.maxpid - stats.rlimit.curproc))
        yield _headroom(report, "pid.available", Resource.PIDS, fill)


def _memory_fill(stats: MemoryStats) -> Fill | None:
    if stats.available_bytes is None or not stats.working_set_bytes:
        return None
    capacity = stats.available_bytes + stats.working_set_bytes
    return Fill(capacity, stats.available_bytes) if capacity > 0 else None


def _headroom(report: KubeletReport, signal: str, resource: Resource, fill: Fill, setting: str = "") -> Headroom:
    if report.config is None:
        return Headroom(signal, resource, fill, None, None)
    hard, soft = (
        threshold_amount(thresholds.get(setting or signal, "0"), fill.capacity) or 0
        for thresholds in (report.config.eviction_hard, report.config.eviction_soft)
    )
    return Headroom(signal, resource, fill, hard, soft)
