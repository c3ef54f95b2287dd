"""A node's pods in the order in which its kubelet would evict them, as in `pkg/kubelet/eviction/helpers.go`."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspector.analysis.kubelet.usage import fresh_report, holder_of_layers, pod_stats, pod_usage
from inspector.analysis.pods.allocation import counted_pods, pod_limits, pod_requests, release_of
from inspector.analysis.pods.priorities import is_critical
from inspector.analysis.pressure.headroom import Headroom, memory_limit
from inspector.analysis.pressure.resource import Resource
from inspector.model.kinds import PODS
from inspector.model.kubelet import FsStats, KubeletReport, PodStats
from inspector.model.pod import Pod, Terminated
from inspector.model.units import epoch
from inspector.store.store import Store

_REQUEST_NAMES = {Resource.MEMORY: "memory", Resource.DISK: "ephemeral-storage"}


@dataclass(frozen=True, slots=True)
class PodUse:
    """A pod, with what it uses of one resource."""

    pod: Pod
    used: int | None  # None if it is not measured
    request: int  # 0 for inodes and process IDs, which cannot be requested
    limit: int | None

    @property
    def excess(self) -> int | None:
        """Its use less its request."""
        return None if self.used is None else self.used - self.request

    @property
    def last_termination(self) -> Terminated | None:
        """The latest end of any of its containers."""
        states = (state for each in self.pod.status.container_statuses for state in (each.state, each.last_state))
        ends = [state.terminated for state in states if state.terminated]
        return max(ends, key=lambda each: epoch(each.finished_at) or 0.0, default=None)

    @property
    def spared(self) -> bool:
        """Whether the kubelet never evicts the pod, as it is static or critical."""
        return self.pod.is_mirror or is_critical(self.pod)


@dataclass(frozen=True)
class EvictionOrder:
    """Who goes first when one resource is short."""

    resource: Resource
    filesystem: str  # for disk and inodes: the one that is nearest its threshold
    source: str  # kubelet or metrics-server; empty if nothing is measured
    ranked: list[PodUse]  # the first to go comes first
    unranked: list[PodUse]  # their place cannot be told without their use; the lowest priority first
    spared: list[PodUse]
    complete: bool = False  # all of the node's pods are known

    @property
    def consumers(self) -> list[PodUse]:
        return [*self.ranked, *self.unranked, *self.spared]

    @property
    def is_fully_measured(self) -> bool:
        """Whether the pods' figures add up to all that pods use."""
        running = (each for each in self.consumers if each.pod.status.phase == "Running")
        return self.complete and not self.unranked and all(each.used is not None for each in running)

    @property
    def culprits(self) -> list[PodUse]:
        """The pods that use more than they request, the worst first. They need not be the first to go."""
        over = (each for each in self.consumers if (each.excess or 0) > 0)
        return sorted(over, key=lambda each: (-(each.excess or 0), each.pod.key))


def eviction_order(
    store: Store, node: str, resource: Resource, now: float, signals: Sequence[Headroom] = ()
) -> EvictionOrder:
    """Rank by the kubelet's own figures, or for memory by metrics-server's. `signals` choose the filesystem."""
    report = fresh_report(store, node, now)
    if report is not None and report.summary is None:
        report = None
    filesystem = _tightest_filesystem(signals, resource)
    ranked, unranked, spared = [], [], []
    for pod in sorted(counted_pods(store, node), key=lambda pod: pod.key):
        consumer = _consumer(store, pod, resource, _used(store, pod, resource, now, report, filesystem))
        if consumer.spared:
            spared.append(consumer)
        elif consumer.used is not None or report is not None:
            ranked.append(consumer)
        else:
            unranked.append(consumer)
    source = ""
    if report is not None:
        source = "kubelet"
    elif any(each.used is not None for each in ranked + spared):
        source = "metrics-server"
    return EvictionOrder(
        resource,
        filesystem,
        source,
        sorted(ranked, key=lambda each: _rank(each, resource)),
        sorted(unranked, key=lambda each: (each.pod.spec.priority, each.request)),
        sorted(spared, key=lambda each: -(each.excess or 0)),
        store.coverage(PODS).covers_node(node),
    )


def _rank(consumer: PodUse, resource: Resource) -> tuple[int, ...]:
    """The kubelet's comparison. A pod of which it has no figures goes first, and the QoS class plays no part."""
    measured, excess, priority = consumer.used is not None, consumer.excess or 0, consumer.pod.spec.priority
    if resource is Resource.PIDS:
        return priority, measured, -excess
    return measured, excess <= 0, priority, -excess


def _consumer(store: Store, pod: Pod, resource: Resource, used: int | None) -> PodUse:
    name = _REQUEST_NAMES.get(resource)
    if name is None:
        return PodUse(pod, used, 0, None)
    limit = memory_limit(pod) if resource is Resource.MEMORY else pod_limits(pod).get(name)
    return PodUse(pod, used, pod_requests(pod, release_of(store, pod.spec.node_name)).get(name, 0), limit)


def _used(
    store: Store, pod: Pod, resource: Resource, now: float, report: KubeletReport | None, filesystem: str
) -> int | None:
    if report is None:
        sample = pod_usage(store, pod, now) if resource is Resource.MEMORY else None
        return sample.memory if sample else None
    stats = pod_stats(store, pod)
    if stats is None:
        return None
    if resource is Resource.MEMORY:
        return stats.memory.working_set_bytes or 0
    if resource is Resource.PIDS:
        return stats.process_stats.process_count or 0
    return _used_on_disk(stats, resource, filesystem or "nodefs", holder_of_layers(report))


def _used_on_disk(stats: PodStats, resource: Resource, filesystem: str, layers_are_on: str) -> int:
    """Logs and local volumes lie on nodefs. The containers' writable layers may lie elsewhere."""

    def figure(of: FsStats | None) -> int:
        return (of and (of.used_bytes if resource is Resource.DISK else of.inodes_used)) or 0

    layers = sum(figure(each.rootfs) for each in stats.containers)
    used = layers if filesystem == layers_are_on else 0
    if filesystem == "nodefs":
        used += max(0, figure(stats.ephemeral_storage) - layers)
    return used


def _tightest_filesystem(signals: Sequence[Headroom], resource: Resource) -> str:
    own = [each for each in signals if each.resource is resource]
    if not own or resource not in (Resource.DISK, Resource.INODES):
        return ""
    tightest = min(own, key=lambda each: (each.fill.free if each.margin is None else each.margin) / each.fill.capacity)
    return tightest.signal.partition(".")[0]
