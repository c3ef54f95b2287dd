"""The filters that need only the node and its own pods: cordon, name, taints, labels, host ports and resources."""

from collections.abc import Iterable, Iterator, Sequence

from inspector.analysis.pods.allocation import allocatable, counted_pods
from inspector.analysis.scheduling.labels import equalities
from inspector.analysis.scheduling.node_affinity import may_run_on, unmet
from inspector.analysis.scheduling.overlay import CORDON_TAINT, Overlay
from inspector.analysis.scheduling.reasons import (
    Cordoned,
    EmptyAffinity,
    Filter,
    Gated,
    Insufficient,
    LabelMismatch,
    OtherNodeNamed,
    Plugin,
    PortTaken,
    Reason,
    Unknown,
    Untolerated,
    on_every_node,
)
from inspector.analysis.scheduling.taints import barring_taints, tolerates
from inspector.model.kinds import PODS
from inspector.model.node import Node, Taint
from inspector.model.pod import ContainerPort, Pod
from inspector.model.selectors import meets
from inspector.store.store import Store, per_node

_SIDECAR_PORTS_FROM = 34
_ANY_ADDRESS = ("", "0.0.0.0")
_FIRST_RESOURCES = ("cpu", "memory", "ephemeral-storage")
_NO_ALLOCATABLE = Unknown(Plugin.RESOURCES, what="the node does not say what it can allocate")

# By port and protocol: each use's address, its pod's key, and whether it is a sidecar's.
_HostPorts = dict[tuple[int, str], list[tuple[str, str, bool]]]


def gates_filter(_: Overlay, pod: Pod) -> Filter | None:
    gates = tuple(gate.name for gate in pod.spec.scheduling_gates)
    return on_every_node(Gated(gates)) if gates else None


def cordon_filter(_: Overlay, pod: Pod) -> Filter | None:
    if any(tolerates(each, CORDON_TAINT) for each in pod.spec.tolerations):
        return None
    return lambda node: (Cordoned(),) if node.spec.unschedulable else ()


def node_name_filter(_: Overlay, pod: Pod) -> Filter | None:
    named = pod.spec.node_name
    if not named:
        return None
    return lambda node: () if node.name == named else (OtherNodeNamed(named),)


def taints_filter(_: Overlay, pod: Pod) -> Filter:
    def check(node: Node) -> Sequence[Reason]:
        if not node.spec.taints:
            return ()
        barring = barring_taints(pod.spec.tolerations, node)
        return [Untolerated(Taint(each.key, each.value, each.effect)) for each in barring]

    return check


def node_affinity_filter(_: Overlay, pod: Pod) -> Filter | None:
    required = pod.spec.affinity.node_affinity.required
    if required is None and not pod.spec.node_selector:
        return None
    selector = equalities(pod.spec.node_selector)
    terms = []
    if required is not None:
        terms = [term for term in required.node_selector_terms if term.match_expressions or term.match_fields]
        if not terms:
            return on_every_node(EmptyAffinity())

    def check(node: Node) -> Sequence[Reason]:
        if may_run_on(pod.spec, node):
            return ()
        labels = node.metadata.labels
        failing = [each for each in selector if not meets(each, labels)]
        if terms:
            nearest = min([unmet(term, node) for term in terms], key=len)
            failing += nearest
        return [LabelMismatch(each, labels.get(each.key)) for each in dict.fromkeys(failing)]

    return check


def ports_filter(overlay: Overlay, pod: Pod) -> Filter | None:
    def counts(of_sidecar: bool) -> bool:
        return not of_sidecar or overlay.minor >= _SIDECAR_PORTS_FROM

    wanted = [port for port, of_sidecar in host_ports(pod) if counts(of_sidecar)]
    if not wanted:
        return None

    def check(node: Node) -> Sequence[Reason]:
        name = node.name
        in_use = _ports_of(overlay.pods_on(name)) if overlay.is_changed(name) else _ports_in_use(overlay.store, name)
        found: dict[tuple[int, str], Reason] = {}
        for port in wanted:
            number = port.host_port, port.protocol or "TCP"
            for address, holder, of_sidecar in in_use.get(number, ()):
                overlap = address == port.host_ip or address in _ANY_ADDRESS or port.host_ip in _ANY_ADDRESS
                if overlap and counts(of_sidecar):
                    found[number] = PortTaken(holder, *number)
        return list(found.values())

    return check


def host_ports(pod: Pod) -> Iterator[tuple[ContainerPort, bool]]:
    """The pod's ports that take a host port, each with whether it is a sidecar's."""
    for container in pod.spec.containers:
        for port in container.ports:
            if port.host_port > 0:
                yield port, False
    for container in pod.spec.init_containers:
        if container.is_sidecar:
            yield from ((port, True) for port in container.ports if port.host_port > 0)


def _ports_of(pods: Iterable[Pod]) -> _HostPorts:
    found: _HostPorts = {}
    for pod in pods:
        for port, of_sidecar in host_ports(pod):
            found.setdefault((port.host_port, port.protocol or "TCP"), []).append((port.host_ip, pod.key, of_sidecar))
    return found


@per_node(PODS)
def _ports_in_use(store: Store, node: str) -> _HostPorts:
    return _ports_of(counted_pods(store, node))


def resources_filter(overlay: Overlay, pod: Pod) -> Filter:
    requests = overlay.requests(pod)
    order = [*_FIRST_RESOURCES, *sorted(requests.keys() - _FIRST_RESOURCES)]
    needs = [("pods", 1)] + [(name, requests[name]) for name in order if requests.get(name, 0) > 0]

    def check(node: Node) -> Sequence[Reason | Unknown]:
        if not (node.status.allocatable or node.status.capacity):
            return (_NO_ALLOCATABLE,)
        taken = overlay.allocation(node.metadata.name)
        found: list[Reason | Unknown] = []
        for resource, needed in needs:
            total = allocatable(node, resource)
            if total is None and resource in ("pods", "cpu", "memory"):  # every kubelet reports these
                found.append(_NO_ALLOCATABLE)
                continue
            free = (total or 0) - (taken.pods if resource == "pods" else taken.requests.get(resource, 0))
            if needed > free:
                found.append(Insufficient(resource, needed, max(free, 0), total or 0))
        return found

    return check
