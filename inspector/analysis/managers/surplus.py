"""How many of a pool's nodes could go together, with every pod finding a place on the nodes that stay."""

from dataclasses import dataclass

from inspector.analysis.managers import autoscaler, karpenter
from inspector.analysis.managers.departure import Departure, Leaving, departure_of, find_places
from inspector.analysis.managers.ownership import Manager
from inspector.analysis.managers.pools import Pool
from inspector.analysis.nodes.signs import is_being_removed, is_virtual
from inspector.analysis.nodes.status import is_control_plane
from inspector.analysis.pods.allocation import allocatable
from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.placer import Placer, replacement
from inspector.analysis.workloads.budgets import eviction_check
from inspector.model.kinds import BUDGETS, NODES, PODS
from inspector.model.node import Node


@dataclass(frozen=True, slots=True)
class Surplus:
    """Nodes that were shown to be able to go together. A better packing might free more."""

    nodes: tuple[str, ...]
    complete: bool  # if not, the search was cut short


def surplus_of(overlay: Overlay, pool: Pool, now: float, moves: int) -> Surplus | None:
    """The nodes that a pool could do without. None unless all that could hold a node is known.

    The emptiest are tried first, until about `moves` pods have been placed.
    """
    if not all(overlay.store.coverage(kind).whole for kind in (NODES, PODS, BUDGETS)):
        return None
    staying = [node for node in pool.nodes if not is_being_removed(node)]
    candidates = [node for node in staying if node.ready and not is_control_plane(node) and not is_virtual(node)]
    gone: list[str] = []
    # Only the cluster autoscaler gives up pods of low priority.
    needs_a_place = autoscaler.needs_a_place if pool.manager is Manager.AUTOSCALER else karpenter.needs_a_place
    with overlay.trial():
        for node in sorted(candidates, key=lambda node: (_fullness(overlay, node), node.name)):
            if len(staying) - len(gone) <= (pool.minimum or 0):
                break
            if moves <= 0:
                return Surplus(tuple(gone), complete=False)
            moves -= 1
            departure = departure_of(overlay.store, node, now)
            if departure is not None and departure.unread:
                return None
            if not _may_go(overlay, node, departure):
                continue
            moves -= sum(map(needs_a_place, overlay.pods_on(node.name)))
            places = find_places(overlay, node.name, needs_a_place)
            if places.homeless or places.undecided:
                continue
            for pod, to in places.found:
                Placer(overlay).place(replacement(overlay, pod), to)
            overlay.remove_node(node.name)
            gone.append(node.name)
    return Surplus(tuple(gone), complete=True)


def _fullness(overlay: Overlay, node: Node) -> float:
    requested = overlay.allocation(node.name)
    return max(requested.of(each) / (allocatable(node, each) or 1) for each in ("cpu", "memory"))


def _may_go(overlay: Overlay, node: Node, departure: Departure | None) -> bool:
    """By its manager's rules. Without one that removes nodes, by whether a drain would lose no pod and could end."""
    if departure is not None and departure.state is not Leaving.ON_REQUEST:
        return departure.may_go_in_time
    pods = [pod for pod in overlay.pods_on(node.name) if not belongs_to_node(pod)]
    checks = (eviction_check(overlay.store, pod) for pod in pods)
    return all(pod.metadata.controller for pod in pods) and not any(each and each.refuses for each in checks)
