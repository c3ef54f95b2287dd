"""The nodes that a replacement is meant for, whatever runs on them, and the one that comes nearest to taking it."""

from collections.abc import Container
from heapq import nlargest

from msgspec import json

from inspector.analysis.pods.allocation import allocatable
from inspector.analysis.rehearsal.fates import Miss
from inspector.analysis.scheduling.binding import pod_claims, volume_ties
from inspector.analysis.scheduling.fit import PodFilters
from inspector.analysis.scheduling.folding import fold
from inspector.analysis.scheduling.node_affinity import admits, may_run_on
from inspector.analysis.scheduling.node_filters import cordon_filter, taints_filter
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.placer import nodes_worth_trying
from inspector.model.meta import NodeSelector
from inspector.model.pod import Pod

# The nearest miss is looked for among this many nodes for each resource: those that have most of it free.
_SAMPLE = 3


class Candidates:
    """Answers for the nodes that stay. It is good while their labels and taints do not change."""

    def __init__(self, overlay: Overlay, staying: Container[str]) -> None:
        self._overlay, self.staying = overlay, staying
        self._by_shape: dict[bytes, tuple[list[str], list[str]]] = {}
        self._roomiest: dict[tuple[int, str], list[str]] = {}

    def of(self, pod: Pod) -> list[str]:
        """The nodes that the pod's selectors and bound volumes admit, and whose taints it tolerates."""
        return self._admitted(pod)[0]

    def miss(self, pod: Pod) -> Miss:
        """For a pod that no node takes. Ask only once all placements are made, as the free room is remembered."""
        overlay, (names, barred) = self._overlay, self._admitted(pod)
        resources = [name for name, amount in overlay.requests(pod).items() if amount] or ["pods"]
        sample = [name for resource in resources for name in self._with_most_free(names or barred, resource)]
        filters = PodFilters(overlay, pod)
        groups = fold(filters.check(overlay.nodes[name]) for name in dict.fromkeys(sample))
        return Miss(groups[0].nearest if groups else None, len(names), self._ties(pod))

    def _ties(self, pod: Pod) -> tuple[NodeSelector, ...]:
        overlay = self._overlay
        return tuple(dict.fromkeys(each.affinity for each in volume_ties(overlay.store, pod_claims(overlay, pod))))

    def _admitted(self, pod: Pod) -> tuple[list[str], list[str]]:
        """Those that are open to the pod, and those from which a taint or cordon bars it."""
        overlay, spec, ties = self._overlay, pod.spec, self._ties(pod)
        shape = json.encode((spec.tolerations, spec.node_selector, spec.affinity.node_affinity, ties))
        if shape not in self._by_shape:
            filters = PodFilters(overlay, pod, (cordon_filter, taints_filter))
            open_to_it, barred = self._by_shape[shape] = [], []
            for name in nodes_worth_trying(overlay, pod):
                node = overlay.nodes[name]
                if name in self.staying and may_run_on(spec, node) and all(admits(tie, node) for tie in ties):
                    (barred if filters.refusal(node) else open_to_it).append(name)
        return self._by_shape[shape]

    def _with_most_free(self, names: list[str], resource: str) -> list[str]:
        overlay = self._overlay

        def free(name: str) -> int:
            return (allocatable(overlay.nodes[name], resource) or 0) - overlay.allocation(name).of(resource)

        if (id(names), resource) not in self._roomiest:
            self._roomiest[id(names), resource] = nlargest(_SAMPLE, names, key=free)
        return self._roomiest[id(names), resource]
