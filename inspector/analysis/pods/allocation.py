"""Requests and limits, summed as the scheduler sums them. CPU is in millicores, the rest in whole units."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from inspector.analysis.nodes.signs import minor_version
from inspector.model.kinds import NODES, PODS
from inspector.model.meta import find_condition
from inspector.model.node import Node
from inspector.model.pod import Container, ContainerStatus, Pod, PodStatus, Resources
from inspector.model.quantity import amount, in_units, nanos
from inspector.store.store import Store, per_node

Amounts = dict[str, int]
Quantities = Mapping[str, str] | None
# Gives a spec's requests or limits, and then the figures that a status reports as in force, which differ in a resize.
_Figures = Callable[[Resources, ContainerStatus | PodStatus | None], list[Quantities]]

# From this release a pod in a resize counts by its largest sum. Before, each container counted by its largest figure.
_SUMS_FIRST_FROM = 37
_NO_RESOURCES = Resources()
_MOST_SUMS = 20_000
_sums: dict[object, tuple[object, Amounts]] = {}


@dataclass(frozen=True, slots=True)
class Allocation:
    """What a node's pods take of it."""

    pods: int
    requests: Amounts
    complete: bool  # if not, some of its pods may be unknown, and the figures are lower bounds

    def of(self, resource: str) -> int:
        """The request for a resource, or the count for "pods"."""
        return self.pods if resource == "pods" else self.requests.get(resource, 0)


def allocation(store: Store, node: str) -> Allocation | None:
    """The count and the requests of a node's pods. None while they are not all known."""
    known = known_allocation(store, node)
    return known if known is not None and known.complete else None


@per_node(PODS, NODES)
def known_allocation(store: Store, node: str) -> Allocation | None:
    """The count and the requests of those of a node's pods that are known. None while they load, or if none is."""
    coverage = store.coverage(PODS)
    complete = coverage.covers_node(node)
    pods = counted_pods(store, node) if complete or coverage.has_data else []
    if not complete and not pods:
        return None
    release = release_of(store, node)
    return Allocation(len(pods), _total(pod_requests(pod, release) for pod in pods), complete)


@per_node(PODS, NODES)
def requests_by_pod(store: Store, node: str) -> dict[str, Amounts]:
    """The requests of each known pod of a node, by the pod's key."""
    release = release_of(store, node)
    return {pod.key: pod_requests(pod, release) for pod in counted_pods(store, node)}


@per_node(PODS, NODES)
def node_limits(store: Store, node: str) -> Amounts | None:
    """The limits of a node's pods. None while they are not all known."""
    if not store.coverage(PODS).covers_node(node):
        return None
    release = release_of(store, node)
    return _total(pod_limits(pod, release) for pod in counted_pods(store, node))


def counted_pods(store: Store, node: str) -> list[Pod]:
    """The pods that hold resources on a node. Terminating pods still do; finished ones do not."""
    return [pod for pod in store.on_node(PODS, node) if not pod.finished]


def release_of(store: Store, node: str) -> int | None:
    """The minor version of a node's kubelet, which its scheduler has at least."""
    found = store.nodes.get(node)
    return minor_version(found.status.node_info.kubelet_version) if found else None


def allocatable(node: Node, resource: str) -> int | None:
    return amount(resource, (node.status.allocatable or node.status.capacity).get(resource))


def percent(used: int | None, available: int | None) -> int | None:
    """A percentage, truncated as kubectl does."""
    return None if used is None or not available else int(used / available * 100)


def pod_requests(pod: Pod, release: int | None = None) -> Amounts:
    """What the scheduler of this minor version reserves for a pod."""
    return _once_for_replicas(_sum_requests, pod, release)


def pod_limits(pod: Pod, release: int | None = None) -> Amounts:
    """A pod's limits, summed like its requests."""
    return _once_for_replicas(_sum_limits, pod, release)


def _once_for_replicas(work_out: Callable[[Pod, int | None], Amounts], pod: Pod, release: int | None) -> Amounts:
    """Replicas share their containers, which is how one finds the sum of another. It counts if all figures agree."""
    key, figures = (work_out, release, id(pod.spec.containers)), _all_figures(pod)
    known = _sums.get(key)
    if known is None or known[0] != figures:
        if len(_sums) >= _MOST_SUMS:
            _sums.clear()
        known = _sums[key] = figures, work_out(pod, release)
    return known[1].copy()


def _all_figures(pod: Pod) -> tuple[object, ...]:
    """Everything that the functions below read of a pod."""
    spec, status = pod.spec, pod.status
    reported = [
        (each.name, each.resources, each.allocated_resources)
        for each in status.container_statuses + status.init_container_statuses
        if each.resources
    ]
    return (
        (spec.containers, spec.init_containers, spec.resources, spec.overhead),
        (reported, status.resources, status.allocated_resources, status.node_allocatable_resource_claim_statuses),
        _resize_is_infeasible(pod),
    )


def _sum_requests(pod: Pod, release: int | None) -> Amounts:
    total = _containers(pod, _requests, release, _claimed(pod)) | _pod_level(pod, _requests)
    for resource, value in _largest([pod.spec.overhead]).items():
        total[resource] = total.get(resource, 0) + value
    return {resource: in_units(resource, value) for resource, value in total.items()}


def _sum_limits(pod: Pod, release: int | None) -> Amounts:
    total = _containers(pod, _limits, release, {}) | _pod_level(pod, _limits)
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


def _containers(pod: Pod, figures: _Figures, release: int | None, claimed: Amounts) -> Amounts:
    """What the containers need together with what is `claimed` for them, in billionths."""
    statuses = {each.name: each for each in pod.status.container_statuses + pod.status.init_container_statuses}
    # Where the version is not known, figures in the pod's own status show a recent one.
    sums_first = pod.status.resources is not None if release is None else release >= _SUMS_FIRST_FROM
    if sums_first:
        return _largest_sum(pod, figures, statuses, claimed)

    def largest_figure(container: Container, lasting: bool) -> Amounts:
        return _in_force(pod, figures(container.resources, statuses.get(container.name) if lasting else None))

    total = _sum_over_containers(pod, largest_figure)
    return _total([total, claimed]) if claimed else total


def _largest_sum(pod: Pod, figures: _Figures, statuses: dict[str, ContainerStatus], claimed: Amounts) -> Amounts:
    """The largest of the sums of what is asked for, what is in force, and what is allocated."""
    infeasible = _resize_is_infeasible(pod)
    containers = pod.spec.containers + pod.spec.init_containers
    by_name = {each.name: figures(each.resources, statuses.get(each.name)) for each in containers}

    def sum_of(index: int) -> Amounts:
        def figure(container: Container, _lasting: bool) -> Amounts:
            own = by_name[container.name]
            # A figure that is not reported falls back on the next, and then on the spec if that can be granted.
            known: list[Quantities] = [each for each in own[index:] if each is not None] if index else own
            return _largest(known[:1] or [None if infeasible else own[0]])

        total = _sum_over_containers(pod, figure)
        return _total([total, claimed]) if claimed else total

    of_pod = figures(_NO_RESOURCES, pod.status)[1:]
    if of_pod and None not in of_pod:
        reported = [_largest(of_pod)]
    elif not infeasible and all(each.count(each[0]) == len(each) for each in by_name.values()):
        return sum_of(0)  # no resize is under way, as for nearly every pod
    else:
        reported = [sum_of(1), sum_of(2)]
    return _greatest(reported if infeasible else [sum_of(0), *reported])


def _sum_over_containers(pod: Pod, needs: Callable[[Container, bool], Amounts]) -> Amounts:
    """Containers and sidecars, or an init container's peak if that is more. `needs` is told whether one lasts."""
    total = _total(needs(container, True) for container in pod.spec.containers)
    if not pod.spec.init_containers:
        return total
    sidecars: Amounts = {}
    peaks = []
    for container in pod.spec.init_containers:
        with_it = _total([sidecars, needs(container, container.is_sidecar)])
        if container.is_sidecar:
            sidecars = with_it
        else:
            peaks.append(with_it)
    return _greatest([_total([total, sidecars]), *peaks])


def _pod_level(pod: Pod, figures: _Figures) -> Amounts:
    """The resources that the pod sets for itself, which replace its containers' sums."""
    if pod.spec.resources is None:
        return {}
    named = figures(pod.spec.resources, None)[0] or {}
    return {
        resource: value
        for resource, value in _in_force(pod, figures(pod.spec.resources, pod.status)).items()
        if resource in named and (resource in ("cpu", "memory") or resource.startswith("hugepages-"))
    }


def _claimed(pod: Pod) -> Amounts:
    """The node's own resources that the pod holds through DRA claims."""
    parts: list[Amounts] = []
    for claim in pod.status.node_allocatable_resource_claim_statuses:
        parts.append(_largest([claim.resources]))
        for each in claim.mapping + claim.overhead:
            once = sum(nanos(text) or 0 for text in (each.quantity, each.per_pod) if text)
            per_container = nanos(each.per_container or "0") or 0
            parts.append({each.name: once + per_container * len(claim.containers)})
    return _total(parts)


def _in_force(pod: Pod, figures: list[Quantities]) -> Amounts:
    """The largest figure counts while a resize is under way, but not a spec that cannot be granted."""
    asked, *reported = figures
    if reported.count(asked) == len(reported):
        return _largest([asked])
    return _largest(reported if _resize_is_infeasible(pod) else figures)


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


def _greatest(parts: Iterable[Amounts]) -> Amounts:
    greatest: Amounts = {}
    for part in parts:
        for resource, value in part.items():
            greatest[resource] = max(greatest.get(resource, 0), value)
    return greatest


def _total(parts: Iterable[Amounts]) -> Amounts:
    total: Amounts = {}
    for part in parts:
        for resource, value in part.items():
            total[resource] = total.get(resource, 0) + value
    return total
