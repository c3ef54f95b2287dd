"""Runs the scheduler's default filters for one pod: which nodes can take it, and every reason why the others cannot."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from inspector.analysis.scheduling import node_filters, pod_filters, volume_filters
from inspector.analysis.scheduling.binding import binding_filter
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.reasons import Filter, Plugin, Reason, Unknown
from inspector.model.coverage import State
from inspector.model.kinds import (
    ATTACHMENTS,
    CSI_DRIVERS,
    CSI_NODES,
    NAMESPACES,
    NODES,
    PODS,
    PVCS,
    PVS,
    RESOURCE_CLAIMS,
    STORAGE_CAPACITIES,
    STORAGE_CLASSES,
    AnyKind,
)
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.store.store import Store

# Every kind that a filter may read.
SCHEDULING_KINDS: tuple[AnyKind, ...] = (
    NODES,
    PODS,
    PVS,
    PVCS,
    ATTACHMENTS,
    CSI_NODES,
    CSI_DRIVERS,
    STORAGE_CLASSES,
    STORAGE_CAPACITIES,
    NAMESPACES,
    RESOURCE_CLAIMS,
)

# Makes a pod's filter, or nothing if the pod needs none of that sort.
FilterMaker = Callable[[Overlay, Pod], Filter | None]

DEFAULT_FILTERS: tuple[FilterMaker, ...] = (
    node_filters.gates_filter,
    node_filters.cordon_filter,
    node_filters.node_name_filter,
    node_filters.taints_filter,
    node_filters.node_affinity_filter,
    node_filters.ports_filter,
    node_filters.resources_filter,
    volume_filters.restrictions_filter,
    volume_filters.limits_filter,
    binding_filter,
    volume_filters.zone_filter,
    pod_filters.spread_filter,
    pod_filters.affinity_filter,
    pod_filters.anti_affinity_filter,
    volume_filters.devices_filter,
)


class NodeFit(NamedTuple):
    """One node's answer to one pod."""

    node: str
    fits: bool | None  # None is unknown
    reasons: tuple[Reason, ...] = ()  # in the scheduler's order
    unknowns: tuple[Unknown, ...] = ()


@dataclass(frozen=True)
class Fit:
    """Every node's answer to one pod."""

    pod: Pod
    nodes: list[NodeFit]  # by name
    all_nodes_known: bool

    @cached_property
    def fitting(self) -> list[str]:
        return [each.node for each in self.nodes if each.fits]

    @cached_property
    def fits(self) -> bool | None:
        """Whether any node can take the pod. None is unknown."""
        if self.fitting:
            return True
        if any(each.fits is None for each in self.nodes):
            return None
        if self.all_nodes_known or any(reason.everywhere for each in self.nodes[:1] for reason in each.reasons):
            return False
        return None


def has_other_scheduler(pod: Pod) -> bool:
    return pod.spec.scheduler_name not in ("", "default-scheduler")


def _lacks_placement(store: Store) -> bool:
    """A reduced snapshot is stale, and the first release's kept no placement field. A server sets `schedulerName`."""
    if store.coverage(PODS).state is not State.STALE:
        return False
    any_pod = next(iter(store.pods.values()), None)
    return any_pod is not None and not any_pod.spec.scheduler_name


class PodFilters:
    """The filters for one pod that is on no node. They follow the overlay as nodes and pods come and go."""

    def __init__(self, overlay: Overlay, pod: Pod, makers: Iterable[FilterMaker] = DEFAULT_FILTERS) -> None:
        self._overlay, self._pod = overlay, pod
        self._filters = [made for make in makers if (made := make(overlay, pod))]
        self._last_refusing: Filter = lambda _: ()
        self._foreign = has_other_scheduler(pod)
        unknowns = []
        if self._foreign:
            unknowns.append(Unknown(Plugin.GATES, what=f"it is for another scheduler, {pod.spec.scheduler_name}"))
        if not overlay.store.coverage(PODS).whole:
            unknowns.append(Unknown(Plugin.RESOURCES, PODS))
        if _lacks_placement(overlay.store):
            unknowns.append(Unknown(Plugin.NODE_AFFINITY, what="the snapshot lacks the pods' selectors and affinities"))
        self._unknowns = tuple(unknowns)

    def check(self, node: Node) -> NodeFit:
        """Runs every filter, where the scheduler stops at the first that fails."""
        name = node.metadata.name
        if nominated := self._ahead_of_it(name):
            # They are counted as if they were there, but the pod must not depend on them.
            with self._overlay.trial():
                for other in nominated:
                    self._overlay.put_pod(other, name)
                with_them = self._run(node)
            if with_them.reasons:
                return with_them
        return self._run(node)

    def refusal(self, node: Node) -> Reason | None:
        """A quick look for any one reason against the node. Where there is none, `check` has the answer."""
        if self._foreign:
            return None
        if reason := _first_reason(self._last_refusing(node)):
            return reason
        for each in self._filters:
            if (found := each(node)) and (reason := _first_reason(found)):
                self._last_refusing = each  # the next node is likely to fail for the same reason
                return reason
        return None

    def _run(self, node: Node) -> NodeFit:
        found: list[Reason | Unknown] = []
        for each in self._filters:
            found += each(node)
        name = node.metadata.name
        if not found and not self._unknowns:
            return NodeFit(name, True)
        reasons = tuple([each for each in found if isinstance(each, Reason)])
        unknowns = self._unknowns
        if len(reasons) < len(found):
            unknowns = tuple(dict.fromkeys([*unknowns, *(each for each in found if isinstance(each, Unknown))]))
        # Another scheduler need not run these filters, so their reasons are only a guide.
        return NodeFit(name, False if reasons and not self._foreign else None, reasons, unknowns)

    def _ahead_of_it(self, node: str) -> list[Pod]:
        pod = self._pod
        nominated = self._overlay.nominated_to(node)
        return [each for each in nominated if each.spec.priority >= pod.spec.priority and each.key != pod.key]


def _first_reason(found: Sequence[Reason | Unknown]) -> Reason | None:
    for each in found:
        if isinstance(each, Reason):
            return each
    return None


def fit_pod(
    overlay: Overlay, pod: Pod, nodes: Iterable[str] | None = None, makers: Iterable[FilterMaker] = DEFAULT_FILTERS
) -> Fit:
    """Judges a pod that is on no node against every node, or against those that are named."""
    filters = PodFilters(overlay, pod, makers)
    names = sorted(overlay.nodes if nodes is None else nodes)
    known = nodes is not None or overlay.store.coverage(NODES).whole
    return Fit(pod, [filters.check(overlay.nodes[name]) for name in names], known)
