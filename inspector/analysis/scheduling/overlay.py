"""The cluster as the scheduler would see it after some changes. The store is neither copied nor changed."""

from collections import ChainMap
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from inspector.analysis.nodes.signs import minor_version
from inspector.analysis.pods.allocation import (
    Allocation,
    Amounts,
    counted_pods,
    known_allocation,
    pod_requests,
    release_of,
)
from inspector.analysis.scheduling.domains import Topology
from inspector.model.kinds import PODS
from inspector.model.meta import NO_NODE
from inspector.model.node import UNSCHEDULABLE, Node, Taint
from inspector.model.pod import Pod
from inspector.model.storage import CSINode, PersistentVolumeClaim
from inspector.store.store import Store

T = TypeVar("T")
CORDON_TAINT = Taint(UNSCHEDULABLE, effect="NoSchedule")
# Where nothing tells the version, the rules are those of the newest one that was tested.
_NEWEST_MINOR = 34


class Overlay:
    """Nodes and pods that are added or removed, on top of a store. It is good until the store changes.

    Every change costs time in proportion to the pods that it moves, and `trial()` takes changes back.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.nodes: dict[str, Node] = dict(store.nodes)
        self._own_claims: dict[str, PersistentVolumeClaim] = {}
        self.claims: Mapping[str, PersistentVolumeClaim] = ChainMap(self._own_claims, cast(Any, store.claims))
        self.taken_volumes: dict[str, str] = {}  # PV → the claim that a placement bound it to
        self.topology = Topology(store, self.nodes)
        self.changes = 0
        self.easings = 0  # the changes after which a node may take a pod that it had no room or label for
        self._csi_nodes: dict[str, CSINode] = {}
        self._moved: dict[str, Pod | None] = {}  # the pods that differ from the store's, by key
        self._pods: dict[str, dict[str, Pod]] = {}  # of the nodes whose pods were changed
        self._placed_by_claim: dict[str, set[str]] = {}  # may still name pods that were taken back
        self._allocations: dict[str, Allocation] = {}
        self._requests: dict[int, tuple[Pod, Amounts]] = {}
        self._by_label: dict[str, dict[str | None, dict[str, None]]] = {}
        self._memo: dict[Hashable, Any] = {}
        self._undo: list[Callable[[], object]] | None = None

    @cached_property
    def minor(self) -> int:
        """The scheduler's minor version: the server's, or else that of the newest kubelet."""
        kubelets = {node.status.node_info.kubelet_version for node in self.store.nodes.values()}
        newest = max(filter(None, map(minor_version, kubelets)), default=_NEWEST_MINOR)
        return minor_version(self.store.server_version) or newest

    # Reading

    def pod(self, key: str) -> Pod | None:
        return self._moved[key] if key in self._moved else self.store.pods.get(key)

    def pods_on(self, node: str) -> Collection[Pod]:
        """Those that the scheduler counts: terminating ones too, but no finished ones."""
        return self._pods[node].values() if node in self._pods else counted_pods(self.store, node)

    def is_changed(self, node: str) -> bool:
        """Whether its pods may differ from the store's."""
        return node in self._pods

    def is_made_up(self, claim: str) -> bool:
        return claim in self._own_claims

    def allocation(self, node: str) -> Allocation:
        """What the node's pods request. While not all pods are known, it is a lower bound."""
        found = self._allocations.get(node)
        if found is None:
            found = self._allocations[node] = known_allocation(self.store, node) or Allocation(0, {}, complete=False)
        return found

    def requests(self, pod: Pod) -> Amounts:
        if id(pod) not in self._requests:
            # Holding the pod keeps its id from being used again.
            self._requests[id(pod)] = pod, self._work_out_requests(pod)
        return self._requests[id(pod)][1]

    def _work_out_requests(self, pod: Pod) -> Amounts:
        """Replacements have no status, and those of one owner share their containers, so one sum serves them all."""
        spec, status = pod.spec, pod.status
        if spec.node_name or spec.resources or spec.overhead or status.container_statuses:
            return pod_requests(pod, release_of(self.store, spec.node_name))
        return self.once((id(spec.containers), id(spec.init_containers)), partial(pod_requests, pod))

    def csi_node(self, node: str) -> CSINode | None:
        return self._csi_nodes.get(node) or self.store.csi_nodes.get(node)

    def users_of_claim(self, claim: str) -> list[Pod]:
        """The pods on a node that use it."""
        keys = {*self.store.links.pods_by_claim[claim], *self._placed_by_claim.get(claim, ())}
        pods = filter(None, map(self.pod, sorted(keys)))
        return [
            pod for pod in pods if pod.spec.node_name in self.nodes and not pod.finished and claim in pod.claim_keys()
        ]

    def nominated_to(self, node: str) -> list[Pod]:
        """The pending pods for which preemption is making room on the node."""
        if node not in self._nominated:
            return []
        return [pod for pod in self._nominated[node] if self.pod(pod.key) is pod]

    def names_with_label(self, key: str, value: str) -> Collection[str]:
        """Every node with that label, and perhaps some that have since lost it or been removed."""
        if key not in self._by_label:
            by_value = self._by_label[key] = {}
            for node in (*self.store.nodes.values(), *self.nodes.values()):
                by_value.setdefault(node.metadata.labels.get(key), {})[node.name] = None
        return self._by_label[key].get(value, ())

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keeps what a filter works out from the store alone."""
        if key not in self._memo:
            self._memo[key] = make()
        return cast(T, self._memo[key])

    # Changing

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Takes back every change that is made inside it. Trials can be nested."""
        outer = self._undo
        steps = self._undo = []
        try:
            yield
        finally:
            self._undo = None
            for step in reversed(steps):
                step()
            self._undo = outer

    def put_node(self, node: Node, csi_node: CSINode | None = None) -> None:
        """Adds a node, or replaces the one of that name, which keeps its pods."""
        pods = list(self.pods_on(node.name))
        for pod in pods:
            self.remove_pod(pod)
        self._set_node(node.name, node)
        for pod in pods:
            self._set_pod(pod.key, pod)
        if csi_node is not None:
            self._set(self._csi_nodes, node.name, csi_node)

    def cordon(self, name: str) -> None:
        """Cordons a node, and gives it the taint that its controller would."""
        node = self.nodes[name]
        if not node.spec.unschedulable:
            spec = replace(node.spec, unschedulable=True, taints=(*node.spec.taints, CORDON_TAINT))
            self.put_node(replace(node, spec=spec))

    def uncordon(self, name: str) -> None:
        node = self.nodes[name]
        taints = tuple(each for each in node.spec.taints if each.key != UNSCHEDULABLE)
        self.put_node(replace(node, spec=replace(node.spec, unschedulable=False, taints=taints)))

    def remove_node(self, name: str) -> list[Pod]:
        """Deletes the Node and its pods, and returns those. For a node that is dead but listed, put a tainted one."""
        pods = list(self.pods_on(name))
        for pod in pods:
            self.remove_pod(pod)
        self._set_node(name, None)
        return pods

    def remove_pod(self, pod: Pod) -> None:
        self._set_pod(pod.key, None)

    def put_pod(self, pod: Pod, node: str) -> Pod:
        """Puts the pod on the node without any check, in place of any pod with its key. Returns it as it is there."""
        placed = pod
        if pod.spec.node_name != node:
            placed = replace(pod, spec=replace(pod.spec, node_name=node))
            self._requests[id(placed)] = placed, self.requests(pod)
        key = placed.key
        self._set_pod(key, placed)
        for claim in placed.claim_keys():
            self._placed_by_claim.setdefault(claim, set()).add(key)
        return placed

    def put_claim(self, claim: PersistentVolumeClaim) -> None:
        """Adds a claim, or replaces the one with its key."""
        self._set(self._own_claims, claim.key, claim)
        if claim.spec.volume_name:
            self._set(self.taken_volumes, claim.spec.volume_name, claim.key)

    @cached_property
    def _nominated(self) -> dict[str, list[Pod]]:
        found: dict[str, list[Pod]] = {}
        for pod in self.store.on_node(PODS, NO_NODE):
            if pod.status.nominated_node_name and not pod.finished:
                found.setdefault(pod.status.nominated_node_name, []).append(pod)
        return found

    def _note(self, undo: Callable[[], object]) -> None:
        self.changes += 1
        if self._undo is not None:
            self._undo.append(undo)

    def _set(self, mapping: MutableMapping[str, T], key: str, value: T | None) -> None:
        self._note(partial(self._set, mapping, key, mapping.pop(key, None)))
        if value is not None:
            mapping[key] = value

    def _set_node(self, name: str, node: Node | None) -> None:
        old = self.nodes.pop(name, None)
        self._note(partial(self._set_node, name, old))
        self.easings += 1
        if old is not None:
            self.topology.discard_node(old)
        if node is not None:
            self.nodes[name] = node
            self.topology.add_node(node)
            for key, by_value in self._by_label.items():
                by_value.setdefault(node.metadata.labels.get(key), {})[name] = None

    def _set_pod(self, key: str, pod: Pod | None) -> None:
        old = self.pod(key)
        self._note(partial(self._set_pod, key, old))
        if old is not None and old.spec.node_name and not old.finished:
            self.easings += 1
            self._count(key, old, -1)
            self.topology.discard_pod(key, old)
        self._moved[key] = pod
        if pod is not None and pod.spec.node_name and not pod.finished:
            self._count(key, pod, 1)
            self.topology.add_pod(key, pod)

    def _count(self, key: str, pod: Pod, sign: int) -> None:
        node = pod.spec.node_name
        self._allocations[node] = _adjusted(self.allocation(node), self.requests(pod), sign)
        if node not in self._pods:
            self._pods[node] = {each.key: each for each in counted_pods(self.store, node)}
        if sign > 0:
            self._pods[node][key] = pod
        else:
            del self._pods[node][key]


def _adjusted(before: Allocation, requests: Amounts, sign: int) -> Allocation:
    total = dict(before.requests)
    for resource, amount in requests.items():
        total[resource] = total.get(resource, 0) + sign * amount
    return Allocation(before.pods + sign, total, before.complete)
