"""The nodes that a pod is meant for, whatever runs on them, and the few of them that come nearest to taking it."""

from collections.abc import Container
from dataclasses import dataclass
from heapq import nlargest

from msgspec import json

from inspector.analysis.pods.allocation import allocatable
from inspector.analysis.scheduling.binding import pod_claims, volume_affinities
from inspector.analysis.scheduling.fit import NodeFit, PodFilters
from inspector.analysis.scheduling.folding import fold
from inspector.analysis.scheduling.node_affinity import admits, may_run_on
from inspector.analysis.scheduling.node_filters import cordon_filter, taints_filter
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.placer import nodes_worth_trying
from inspector.model.pod import Pod

# The nearest miss is looked for among this many nodes for each resource: those that have most of it free.
_ROOMIEST = 3
_ZONES_SAMPLED = 8


@dataclass(frozen=True, slots=True)
class Sample:
    """A few nodes that are tried in place of all those that a pod is meant for."""

    names: list[str]
    stands_for: frozenset[str]


class _Nodes:
    """Some nodes, with their rankings. Each is worked out when it is first asked for, and then kept."""

    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay
        self.names: list[str] = []
        self._roomiest: dict[str, list[str]] = {}
        self._samples: dict[str, list[str]] = {}

    def roomiest(self, resource: str) -> list[str]:
        """The few that have most of a resource free."""
        if resource not in self._roomiest:
            self._roomiest[resource] = nlargest(_ROOMIEST, self.names, key=lambda name: self._free(name, resource))
        return self._roomiest[resource]

    def sample(self, resource: str) -> list[str]:
        """Of each zone, the node that has most of a resource free, and the one that has most of it in all."""
        if resource not in self._samples:
            by_zone: dict[str, list[str]] = {}
            for name in sorted(self.names):
                by_zone.setdefault(self._overlay.nodes[name].zone, []).append(name)
            found = self._samples[resource] = []
            for names in nlargest(_ZONES_SAMPLED, by_zone.values(), key=len):
                found.append(max(names, key=lambda name: self._free(name, resource)))
                found.append(max(names, key=lambda name: self._total(name, resource)))
        return self._samples[resource]

    def _total(self, name: str, resource: str) -> int:
        return allocatable(self._overlay.nodes[name], resource) or 0

    def _free(self, name: str, resource: str) -> int:
        return self._total(name, resource) - self._overlay.allocation(name).of(resource)


@dataclass(frozen=True, slots=True)
class _Admitted:
    """The nodes that a pod's selectors and bound volumes admit."""

    open: _Nodes
    barred: _Nodes  # by a taint or a cordon
    names: frozenset[str]  # of both


class Candidates:
    """Finds the nodes that a pod is meant for. Its answers hold while no node's labels or taints change."""

    def __init__(self, overlay: Overlay, among: Container[str]) -> None:
        self._overlay, self.among = overlay, among
        self._by_shape: dict[bytes, _Admitted] = {}

    def of(self, pod: Pod) -> list[str]:
        """The nodes that the pod's selectors and bound volumes admit, and whose taints it tolerates."""
        return self._admitted(pod).open.names

    def nearest_miss(self, pod: Pod) -> NodeFit | None:
        """The answer of the node that comes nearest. Ask only once all pods are placed, as free room is remembered."""
        admitted, overlay = self._admitted(pod), self._overlay
        nodes = admitted.open if admitted.open.names else admitted.barred
        names = [name for resource in self._requested(pod) or ["pods"] for name in nodes.roomiest(resource)]
        filters = PodFilters(overlay, pod)
        groups = fold(filters.check(overlay.nodes[name]) for name in dict.fromkeys(names))
        return groups[0].nearest if groups else None

    def sample(self, pod: Pod) -> Sample:
        """The nodes that are likeliest to take the pod, or to show why none does."""
        admitted, overlay = self._admitted(pod), self._overlay
        names = {name for resource in ("pods", *self._requested(pod)) for name in admitted.open.sample(resource)}
        names.update(admitted.barred.sample("pods"))
        chosen = [each.metadata.annotations.selected_node for each in pod_claims(overlay, pod).waiting]
        names.update(admitted.names.intersection([*chosen, pod.status.nominated_node_name]))
        return Sample(sorted(names), admitted.names)

    def _requested(self, pod: Pod) -> list[str]:
        return [name for name, amount in self._overlay.requests(pod).items() if amount]

    def _admitted(self, pod: Pod) -> _Admitted:
        overlay, spec, ties = self._overlay, pod.spec, volume_affinities(self._overlay, pod)
        shape = json.encode((spec.tolerations, spec.node_selector, spec.affinity.node_affinity, ties))
        if shape not in self._by_shape:
            filters = PodFilters(overlay, pod, (cordon_filter, taints_filter))
            open_to_it, barred = _Nodes(overlay), _Nodes(overlay)
            for name in nodes_worth_trying(overlay, pod):
                node = overlay.nodes[name]
                if name in self.among and may_run_on(spec, node) and all(admits(tie, node) for tie in ties):
                    (barred if filters.refusal(node) else open_to_it).names.append(name)
            self._by_shape[shape] = _Admitted(open_to_it, barred, frozenset(open_to_it.names + barred.names))
        return self._by_shape[shape]
