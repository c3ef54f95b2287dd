"""What is left of the control plane, and whether its node controller would still evict pods."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from inspector.analysis.nodes.status import API_SERVER_ROLES, node_roles
from inspector.model.kinds import NODES, PODS
from inspector.model.node import Node
from inspector.store.store import Store

# The node controller's defaults: a zone with this share of its nodes down is taken to be cut off, not dead.
_UNHEALTHY_SHARE, _UNHEALTHY_AT_LEAST, _LARGE_ZONE = 0.55, 3, 50
_EXCLUDED = "node.kubernetes.io/exclude-disruption"


@dataclass(frozen=True, slots=True)
class Members:
    """The nodes that have one part in the control plane."""

    total: int
    ready: int
    left: int


@dataclass(frozen=True, slots=True)
class ControlPlane:
    """The members that are left once the nodes are off."""

    nodes: Members
    etcd: Members | None  # None if etcd is not seen on any node

    @property
    def loses_quorum(self) -> bool:
        return self.etcd is not None and self.etcd.left <= self.etcd.total // 2

    @property
    def stops(self) -> bool:
        return self.loses_quorum or self.nodes.left == 0 < self.nodes.total


class Fleet:
    """What does not change from one scenario to the next."""

    def __init__(self, store: Store) -> None:
        self._store = store
        roles = {node.name: set(node_roles(node)) for node in store.nodes.values()}
        self._masters = [store.nodes[name] for name, own in roles.items() if own & API_SERVER_ROLES]
        self._etcd = [
            store.nodes[name]
            for name, own in roles.items()
            if "etcd" in own or (own & API_SERVER_ROLES and _runs_etcd(store, name))
        ]
        self._all_known = store.coverage(NODES).whole
        counted = [node for node in store.nodes.values() if _EXCLUDED not in node.metadata.labels]
        self._zone_sizes = Counter(node.zone for node in counted)
        self._down = Counter(node.zone for node in counted if not node.ready)

    def control_plane(self, leaving: Collection[str]) -> ControlPlane | None:
        """What is left of it. None if none of its nodes goes, as with a managed one, or they cannot be counted."""
        if not self._all_known or not any(node.name in leaving for node in (*self._masters, *self._etcd)):
            return None
        return ControlPlane(_members(self._masters, leaving), _members(self._etcd, leaving) if self._etcd else None)

    def zones_without_evictions(self, lost: Collection[str]) -> list[str]:
        """The zones of the lost nodes in which so many are down that the node controller stops evicting."""
        if not self._all_known:
            return []
        nodes = [node for name in lost if _EXCLUDED not in (node := self._store.nodes[name]).metadata.labels]
        down = self._down + Counter(node.zone for node in nodes if node.ready)
        zones, sizes = sorted({node.zone for node in nodes}), self._zone_sizes
        if down == sizes:
            return zones
        return [
            zone
            for zone in zones
            if max(_UNHEALTHY_AT_LEAST, _UNHEALTHY_SHARE * sizes[zone]) <= down[zone] < sizes[zone] <= _LARGE_ZONE
        ]


def _members(nodes: list[Node], leaving: Collection[str]) -> Members:
    ready = [node for node in nodes if node.ready]
    return Members(len(nodes), len(ready), sum(node.name not in leaving for node in ready))


def _runs_etcd(store: Store, node: str) -> bool:
    return any(
        pod.is_mirror and (pod.metadata.labels.get("component") == "etcd" or pod.name.startswith("etcd-"))
        for pod in store.on_node(PODS, node)
    )
