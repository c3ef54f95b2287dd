"""Requests and limits, summed as the scheduler sums them. CPU is in millicores, the rest in whole units."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from inspector.model.kinds import PODS
from inspector.model.meta import find_condition
from inspector.model.node import Node
from inspector.model.pod import Container, ContainerStatus, Pod, PodStatus, Resources
from inspector.model.quantity import amount, in_units, nanos
from inspector.store.store import Store, per_node

Amounts = dict[str, int]
Quantities = Mapping[str, str] | None
# What is asked for in a spec, and what a status says is in force; the largest counts while a resize is under way.
_Candidates = Callable[[Resources, ContainerStatus | PodStatus | None], list[Quantities]]


@dataclass(frozen=True, slots=True)
class Allocation:
    pods: int
    requests: Amounts


@per_node(PODS)
def allocation(store: Store, node: str) -> Allocation | None:
    """None while the node's pods are not all known."""
    if not store.coverage(PODS).covers_node(node):
        return None
    pods = counted_pods(store, node)
    return Allocation(len(pods), _total(map(pod_requests, pods)))


@per_node(PODS)
def node_limits(store: Store, node: str) -> Amounts | None:
    return _total(map(pod_limits, counted_pods(store, node))) if store.coverage(PODS).covers_node(node) else None


def counted_pods(store: Store, node: str) -> list[Pod]:
    """Terminating pods still hold their resources; finished ones do not."""
    return [pod for pod in store.on_node(PODS, node) if not pod.finished]


def allocatable(node: Node, resource: str) -> int | None:
    return amount(resource, (node.status.allocatable or node.status.capacity).get(resource))


def percent(used: int | None, available: int | None) -> int | None:
    """Truncated, as kubectl does."""
    return None if used is None or not available else int(used / available * 100)


def pod_requests(pod: Pod) -> Amounts:
    total = _effective(pod, _requests)
    for resource, value in _largest([pod.spec.overhead]).items():
        total[resource] = total.get(resource, 0) + value
    return {resource: in_units(resource, value) for resource, value in total.items()}


def pod_limits(pod: Pod) -> Amounts:
    total = _effective(pod, _limits)
    for resource, value in _largest([pod.spec.overhead]).items():
        if total.get(resource):  # no limit plus overhead is still no limit
            total[resource] += value
    return {resource: in_units(resource, value) for resource, value in total.items()}


def _requests(spec: Resources, status: ContainerStatus | PodStatus | None) -> list[Quantities]:
    if status is None or status.resources is None:
        return [spec.requests]
    return [spec.requests, status.resources.requests, status.allocated_resources]


def _limits(spec: Resources, status: ContainerStatus | PodStatus | None) -> list[Quantities]:
    if status is None or status.resources is None:
        return [spec.limits]
    return [spec.limits, status.resources.limits]


def _effective(pod: Pod, candidates: _Candidates) -> Amounts:
    """In billionths, without overhead."""
    spec, status = pod.spec, pod.status
    statuses = {each.name: each for each in status.container_statuses + status.init_container_statuses}

    def in_force(resources: Resources, reported: ContainerStatus | PodStatus | None) -> Amounts:
        first, *others = candidates(resources, reported)
        if others.count(first) == len(others):
            return _largest([first])
        return _largest(others if _resize_is_infeasible(pod) else [first, *others])

    def of(container: Container) -> Amounts:
        return in_force(container.resources, statuses.get(container.name))

    total = _total(map(of, spec.containers))
    if spec.init_containers:
        sidecars: Amounts = {}
        peaks = []
        for container in spec.init_containers:
            if container.is_sidecar:
                sidecars = _total([sidecars, of(container)])
            else:
                peaks.append(_total([sidecars, in_force(container.resources, None)]))
        total = _total([total, sidecars])
        for peak in peaks:
            for resource, value in peak.items():
                total[resource] = max(total.get(resource, 0), value)
    if spec.resources is not None:
        named = candidates(spec.resources, None)[0] or {}
        for resource, value in in_force(spec.resources, status).items():
            if resource in named and (resource in ("cpu", "memory") or resource.startswith("hugepages-")):
                total[resource] = value
    return total


def _resize_is_infeasible(pod: Pod) -> bool:
    pending = find_condition(pod.status.conditions, "PodResizePending")
    return pending is not None and pending.reason == "Infeasible"


def _largest(candidates: list[Quantities]) -> Amounts:
    largest: Amounts = {}
    for quantities in candidates:
        if quantities:
            for resource, text in quantities.items():
                value = nanos(text)
                if value is not None and value > largest.get(resource, -1):
                    largest[resource] = value
    return largest


def _total(parts: Iterable[Amounts]) -> Amounts:
    total: Amounts = {}
    for part in parts:
        for resource, value in part.items():
            total[resource] = total.get(resource, 0) + value
    return total
