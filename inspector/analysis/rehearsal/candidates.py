"""The nodes that a replacement is meant for, whatever runs on them, and the one that comes nearest to taking it."""

from collections.abc import Container
from heapq import nlargest

from msgspec import msgpack

from inspector.analysis.pods.allocation import allocatable
from inspector.analysis.scheduling import node_filters
from inspector.analysis.scheduling.binding import pod_claims, volume_ties
from inspector.analysis.scheduling.fit import NodeFit, PodFilters
from inspector.analysis.scheduling.folding import fold
from inspector.analysis.scheduling.node_affinity import admits
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.placer import nodes_worth_trying
from inspector.model.pod import Pod

_FIXED_FILTERS = (node_filters.cordon_filter, node_filters.taints_filter, node_filters.node_affinity_filter)
# The nearest miss is looked for among this many nodes.
_SAMPLE = 6


class Candidates:
    """Answers for the nodes that stay. It is good while their labels and taints do not change."""

    def __init__(self, overlay: Overlay, staying: Container[str]) -> None:
        self._overlay, self.staying = overlay, staying
        self._by_shape: dict[bytes, list[str]] = {}
        self._roomiest: dict[tuple[int, str], list[str]] = {}

    def of(self, pod: Pod) -> list[str]:
        """The nodes that the pod's selectors, tolerations and bound volumes admit."""
        overlay, spec = self._overlay, pod.spec
        ties = [each.affinity for each in volume_ties(overlay.store, pod_claims(overlay, pod))]
        shape = msgpack.encode((spec.tolerations, spec.node_selector, spec.affinity.node_affinity, ties))
        if shape not in self._by_shape:
            filters = PodFilters(overlay, pod, _FIXED_FILTERS)
            nodes = (overlay.nodes[name] for name in nodes_worth_trying(overlay, pod) if name in self.staying)
            self._by_shape[shape] = [
                node.name for node in nodes if not filters.refusal(node) and all(admits(tie, node) for tie in ties)
            ]
        return self._by_shape[shape]

    def nearest_miss(self, pod: Pod) -> NodeFit | None:
        """For a pod that no node takes. Ask only once all placements are made, as the free room is remembered."""
        overlay, names = self._overlay, self.of(pod)
        if names:
            resources = [name for name, amount in overlay.requests(pod).items() if amount] or ["pods"]
            sample = [name for resource in resources for name in self._with_most_free(names, resource)]
        else:
            sample = [name for name in nodes_worth_trying(overlay, pod) if name in self.staying][:_SAMPLE]
            sample = sample or self._of_each_pool()
        filters = PodFilters(overlay, pod)
        groups = fold(filters.check(overlay.nodes[name]) for name in dict.fromkeys(sample))
        return groups[0].nodes[0] if groups else None

    def _with_most_free(self, names: list[str], resource: str) -> list[str]:
        overlay = self._overlay

        def free(name: str) -> int:
            return (allocatable(overlay.nodes[name], resource) or 0) - overlay.allocation(name).of(resource)

        if (id(names), resource) not in self._roomiest:
            self._roomiest[id(names), resource] = nlargest(_SAMPLE // 2, names, key=free)
        return self._roomiest[id(names), resource]

    def _of_each_pool(self) -> list[str]:
        nodes = [node for node in self._overlay.nodes.values() if node.name in self.staying]
        return list({(node.pool, len(node.spec.taints)): node.name for node in nodes}.values())[: 4 * _SAMPLE]
