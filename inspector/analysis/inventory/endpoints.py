"""The Services' endpoints on a node, and which Services have no ready endpoint anywhere else."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from inspector.model.endpoints import Endpoint, EndpointSlice
from inspector.model.kinds import ENDPOINT_SLICES
from inspector.model.meta import NO_NODE, split_key
from inspector.store.derived import Grouping
from inspector.store.store import Store


@dataclass(frozen=True, slots=True)
class NodeEndpoint:
    """One endpoint of a Service, on one node."""

    node: str
    slice: EndpointSlice
    endpoint: Endpoint
    last: bool | None  # it is ready, and its Service has no ready endpoint off this node

    @property
    def pod(self) -> str:
        return self.slice.pod_key(self.endpoint)


def _nodes_that_may_be_last(store: Store, changed: EndpointSlice) -> Iterator[str]:
    """A node can be a Service's last only if some slice is ready nowhere else."""
    for sibling in _BY_SERVICE.of(store)[changed.service].values():
        ready = (each.node_name for each in sibling.endpoints or () if each.conditions.ready)
        first = next(ready, None)
        if first is not None and all(node == first for node in ready):
            yield first


_BY_SERVICE: Grouping[EndpointSlice] = Grouping(
    ENDPOINT_SLICES, lambda each: [each.service] if each.service else [], _nodes_that_may_be_last
)


def node_endpoints(store: Store, node: str) -> list[NodeEndpoint]:
    """The endpoints on a node. One that is moving between two slices is listed once, as ready if either says so."""
    found: dict[tuple[str, str], NodeEndpoint] = {}
    for each in sorted(store.on_node(ENDPOINT_SLICES, node), key=lambda each: each.key):
        for endpoint in [endpoint for endpoint in each.endpoints or () if endpoint.node_name == node]:
            ready, key = endpoint.conditions.ready, (each.service or each.key, endpoint.address)
            if key not in found or (ready and not found[key].endpoint.conditions.ready):
                last = ready and node != NO_NODE and bool(each.service) and _is_left_empty(store, each.service, {node})
                found[key] = NodeEndpoint(node, each, endpoint, last)
    return list(found.values())


def services_losing_last_endpoint(
    store: Store, nodes: Collection[str], pods: Collection[str] | None = None
) -> list[str] | None:
    """The keys of the Services that are left with no ready endpoint when these nodes go, or only these pods of theirs.

    None if the nodes' endpoints are not all known.
    """
    if not all(map(store.coverage(ENDPOINT_SLICES).covers_node, nodes)):
        return None
    served = {each.service for node in nodes for each in store.on_node(ENDPOINT_SLICES, node)} - {""}
    return sorted(service for service in served if _is_left_empty(store, service, nodes, pods))


def _is_left_empty(
    store: Store, service: str, nodes: Collection[str], pods: Collection[str] | None = None
) -> bool | None:
    coverage = store.coverage(ENDPOINT_SLICES)
    if not (coverage.covers_namespace(split_key(service)[0]) or all(map(coverage.covers_node, nodes))):
        return None
    loses = False
    for each in _BY_SERVICE.of(store)[service].values():
        for endpoint in each.endpoints or ():
            if endpoint.conditions.ready:
                if endpoint.node_name not in nodes or (pods is not None and each.pod_key(endpoint) not in pods):
                    return False
                loses = True
    return loses
