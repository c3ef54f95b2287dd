"""The room that each pool has left, and the new nodes that would take the pods without a place."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from inspector.analysis.nodes.taint_meanings import AUTOSCALER_CANDIDATE, REMOVALS
from inspector.analysis.pods.allocation import Amounts, allocatable, counted_pods
from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.rehearsal.fates import Fate, Mode
from inspector.analysis.rehearsal.placing import Placing
from inspector.analysis.scheduling.fit import PodFilters
from inspector.analysis.scheduling.folding import is_condition_taint
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.placer import Placer
from inspector.model.kinds import PODS
from inspector.model.node import HOSTNAME, Node, Taint
from inspector.model.pod import Pod

# A pod is offered this many of the new nodes of each sort, the newest first, before another is added.
_OPEN_NODES = 3
# Taints by which a node manager marks a node that it is about to remove.
_LEAVING_TAINTS = (*REMOVALS, AUTOSCALER_CANDIDATE)


@dataclass(slots=True)
class Gap:
    """New nodes of one sort, and the pods that they would take."""

    like: Node  # they have its pool, zone, size and DaemonSet pods
    in_lost_zone: bool  # no node of that zone is left, so new ones may not be had there
    nodes: list[Node] = field(default_factory=list)
    fates: list[Fate] = field(default_factory=list)
    requests: Amounts = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class PoolRoom:
    """A pool after the moves, counting only the nodes that still take pods."""

    pool: str  # empty for nodes without one
    nodes_before: int
    nodes_after: int
    allocatable: Amounts
    free: Amounts


def find_gaps(placing: Placing) -> list[Gap]:
    """Adds copies of existing nodes until the pods without a place fit. A pod that no copy takes is in no gap."""
    overlay = placing.overlay
    homeless = [each for each in placing.missed if each.fate.miss is not None and not each.fate.miss.until_deleted]
    if not homeless:
        return []
    gaps = _sorts_of_node(placing)
    elsewhere, in_lost_zone = ([each for each in gaps if each.in_lost_zone is lost] for lost in (False, True))
    hopeless: set[Hashable] = set()
    with overlay.trial():
        for each in homeless:
            if each.twins in hopeless:
                continue
            place = partial(_place_on_new_node, placing.placer, each.pod)
            gap = place(elsewhere) or place(in_lost_zone)
            if gap is None:
                hopeless.add(each.twins)
            else:
                gap.fates.append(each.fate)
                for resource, amount in overlay.requests(each.pod).items():
                    gap.requests[resource] = gap.requests.get(resource, 0) + amount
    return sorted((each for each in gaps if each.fates), key=lambda each: -len(each.fates))


def pool_room(placing: Placing) -> list[PoolRoom]:
    """The room that is left in each pool that loses a node or takes a pod. It is empty unless all pods are known."""
    overlay, store = placing.overlay, placing.overlay.store
    if not store.coverage(PODS).whole:
        return []
    touched = {
        overlay.nodes[name].pool for name in (*placing.scenario.nodes, *(each.fate.to for each in placing.placed))
    }
    by_pool: dict[str, list[Node]] = {pool: [] for pool in sorted(touched)}
    for node in overlay.nodes.values():
        if node.pool in by_pool:
            by_pool[node.pool].append(node)
    found = []
    for pool, nodes in by_pool.items():
        left = [node for node in nodes if node.name in placing.candidates.among and not node.spec.unschedulable]
        resources = _resources_of(nodes)
        total = {name: sum(allocatable(node, name) or 0 for node in left) for name in resources}
        taken = {name: sum(overlay.allocation(node.name).of(name) for node in left) for name in resources}
        free = {name: max(0, total[name] - taken[name]) for name in resources}
        before = [store.nodes.get(node.name, node) for node in nodes]
        found.append(PoolRoom(pool, sum(e.ready and not e.spec.unschedulable for e in before), len(left), total, free))
    return found


def _resources_of(nodes: Iterable[Node]) -> list[str]:
    """CPU, memory and accelerators."""
    extended = {name for node in nodes for name, value in node.status.allocatable.items() if value != "0"}
    return ["cpu", "memory", *sorted(name for name in extended if "gpu" in name.lower() or name.endswith("/tpu"))]


def _sorts_of_node(placing: Placing) -> list[Gap]:
    """One for each pool, zone and size, in the order of preference: those of the pools that lose nodes come first."""
    store, scenario = placing.overlay.store, placing.scenario
    nodes = [node for node in store.nodes.values() if node.name in placing.overlay.nodes]
    hit = {placing.overlay.nodes[name].pool for name in scenario.nodes}
    dead = _dead_zones(nodes, set(scenario.nodes)) if scenario.mode is not Mode.DRAIN else set()
    sorts: dict[Hashable, Node] = {}
    for node in sorted(nodes, key=lambda node: (not node.ready, node.name)):
        sorts.setdefault((node.pool, node.zone, node.instance_type, _lasting_taints(node)), node)
    gaps = [Gap(node, node.zone in dead) for node in sorts.values()]
    return sorted(gaps, key=lambda gap: (gap.like.pool not in hit, -(allocatable(gap.like, "cpu") or 0)))


def _dead_zones(nodes: list[Node], lost: Collection[str]) -> set[str]:
    """The zones that are lost whole. The loss of a zone's only node says nothing about the zone."""
    losses = Counter(node.zone for node in nodes if node.name in lost and node.zone)
    return {zone for zone, count in losses.items() if count > 1} - {n.zone for n in nodes if n.name not in lost}


def _place_on_new_node(placer: Placer, pod: Pod, gaps: list[Gap]) -> Gap | None:
    if not gaps:
        return None
    overlay = placer.overlay
    filters = PodFilters(overlay, pod)
    for gap in gaps:
        for node in gap.nodes[-_OPEN_NODES:]:
            if not filters.refusal(node):
                placer.place(pod, node.name)
                return gap
    for gap in gaps:
        node = overlay.once((Gap, gap.like.name, len(gap.nodes)), partial(_next_node, gap))
        if filters.refusal(node):  # even without its DaemonSet pods
            continue
        with overlay.trial():
            _add_node(overlay, node, gap.like)
            fits = not filters.refusal(node)
        if fits:
            _add_node(overlay, node, gap.like)
            gap.nodes.append(node)
            placer.place(pod, node.name)
            return gap
    return None


def _next_node(gap: Gap) -> Node:
    like = gap.like
    name = f"{like.name} (new {len(gap.nodes) + 1})"
    # Local storage drivers label a node with its own name.
    own_names = (like.name, like.metadata.labels.get(HOSTNAME))
    labels = {key: name if value in own_names else value for key, value in like.metadata.labels.items()}
    spec = replace(like.spec, unschedulable=False, taints=_lasting_taints(like))
    return replace(like, metadata=replace(like.metadata, name=name, labels=labels), spec=spec)


def _add_node(overlay: Overlay, node: Node, like: Node) -> None:
    overlay.put_node(node, overlay.csi_node(like.name))
    for pod in filter(belongs_to_node, counted_pods(overlay.store, like.name)):
        overlay.put_pod(replace(pod, metadata=replace(pod.metadata, name=f"{pod.name} on {node.name}")), node.name)


def _lasting_taints(node: Node) -> tuple[Taint, ...]:
    return tuple(
        replace(each, time_added=None)
        for each in node.spec.taints
        if not is_condition_taint(each) and each.key not in _LEAVING_TAINTS
    )
