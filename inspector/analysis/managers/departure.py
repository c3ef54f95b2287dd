"""Whether a node's manager can remove it, and everything that is in the way. All answers about that read this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from inspector.analysis.managers import autoscaler, karpenter
from inspector.analysis.managers.deletion import Deletion, deletion_of
from inspector.analysis.managers.obstacles import NEEDS, BudgetsOf, Obstacle, ObstacleKind
from inspector.analysis.managers.ownership import Management, Manager, current_status, management_of
from inspector.analysis.managers.pool_budgets import Disruption, allowance
from inspector.analysis.managers.statements import standing_refusal
from inspector.analysis.nodes.signs import is_being_removed, minor_version
from inspector.analysis.pods.allocation import allocation, counted_pods, release_of
from inspector.analysis.rehearsal.fates import Fate, Mode, Scenario
from inspector.analysis.rehearsal.placing import StayingNodes
from inspector.analysis.rehearsal.rehearse import move_pods
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.placer import Placer, replacement
from inspector.analysis.workloads.budgets import possible_budgets
from inspector.model.event import Event
from inspector.model.kinds import AUTOSCALER_STATUS, BUDGETS, NODE_CLAIMS, NODE_POOLS, NODES, PODS, AnyKind
from inspector.model.managers import NodeClaim
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.store.store import Store

_HOLD_A_DRAIN = (ObstacleKind.POD_BUDGET, ObstacleKind.DO_NOT_DISRUPT)


class Leaving(StrEnum):
    """Whether a node can leave, in one word. The values are public."""

    REMOVABLE = "removable"  # nothing is in the way
    WAITING = "waiting"  # only what passes by itself is
    NEEDED = "needed"  # it is too busy, its pods have no other place, or its pool is at its minimum
    HELD = "held"  # a mark, a pod or a budget forbids it
    UNDER_WAY = "leaving"
    ON_REQUEST = "on-request"  # its manager removes nodes only when it is told to
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Departure:
    """A managed node's prospects of being removed."""

    management: Management
    obstacles: list[Obstacle] = field(default_factory=list)
    disruption: Disruption | None = None  # the reason for which Karpenter would remove it
    deletion: Deletion | None = None
    chosen: bool = False  # it carries its manager's taint for removal
    places_checked: bool = False  # its pods were tried on the other nodes, or need no place
    unplaced: tuple[Pod, ...] = ()  # those for which that gave no certain answer
    unread: tuple[AnyKind, ...] = ()  # the kinds that could hold more obstacles, and are not known
    refusal: Event | None = None  # Karpenter's own recent word that the node stays

    @property
    def claim(self) -> NodeClaim | None:
        record = self.management.record
        return record if isinstance(record, NodeClaim) else None

    @property
    def holds(self) -> list[Obstacle]:
        """The obstacles that last until someone changes something, and do not mean that the node is of use."""
        return [each for each in self.obstacles if each.kind not in NEEDS and not each.passes]

    @property
    def state(self) -> Leaving:
        if self.deletion or self.chosen:
            return Leaving.UNDER_WAY
        if self.management.manager is Manager.CLUSTER_API:
            return Leaving.ON_REQUEST
        if self.holds:
            return Leaving.HELD
        if any(each.kind in NEEDS for each in self.obstacles):
            return Leaving.NEEDED
        if self.obstacles:
            return Leaving.WAITING
        in_no_known_group = self.management.manager is Manager.AUTOSCALER and self.management.group is None
        doubtful = self.unread or self.unplaced or self.refusal or not self.places_checked or in_no_known_group
        return Leaving.UNKNOWN if doubtful else Leaving.REMOVABLE

    @property
    def may_go_in_time(self) -> bool:
        """Whether all that is in the way passes by itself."""
        return all(each.passes for each in self.obstacles)


def departure_of(store: Store, node: Node, now: float, overlay: Overlay | None = None) -> Departure | None:
    """Whether the node can be removed. None if it has no manager.

    With an overlay, which is left as it was, the node's pods are also tried on other nodes.
    """
    management = management_of(store, node, now)
    if management is None:
        return None
    found = Departure(management)
    budgets_of = partial(possible_budgets, store)
    if deletion := deletion_of(store, node, management.record, budgets_of, now):
        return replace(found, obstacles=deletion.obstacles, deletion=deletion)
    if management.manager is Manager.CLUSTER_API:
        return found
    pods = sorted(counted_pods(store, node.name), key=lambda pod: pod.key)
    by_karpenter = management.manager is Manager.KARPENTER
    disruption = karpenter.disruption_of(found.claim, pods) if by_karpenter else None
    found = replace(
        found,
        obstacles=own_obstacles(store, node, management, budgets_of, now),
        disruption=disruption,
        refusal=standing_refusal(store, node, management, disruption, now),
        chosen=is_being_removed(node),
        unread=_unread(store, node, (NODE_CLAIMS, NODE_POOLS) if by_karpenter else (AUTOSCALER_STATUS,)),
    )
    if found.chosen:  # what led to the choice no longer counts
        return replace(found, obstacles=[each for each in found.obstacles if each.kind in _HOLD_A_DRAIN])
    found.obstacles.extend(_pool_obstacles(store, node, found, pods, now))
    needs_a_place = karpenter.needs_a_place if by_karpenter else autoscaler.needs_a_place
    # Karpenter replaces a drifted node with a new one, whether or not there is room.
    if not any(map(needs_a_place, pods)) or found.disruption is Disruption.DRIFTED:
        return replace(found, places_checked=True)
    if overlay is None or not store.coverage(PODS).whole:
        return found
    _, homeless, undecided = find_places(overlay, node.name, needs_a_place)
    if homeless:
        found.obstacles.append(Obstacle(ObstacleKind.NO_PLACE, ObjectRef("pod", homeless[0].key), tuple(homeless)))
    return replace(found, places_checked=True, unplaced=tuple(undecided))


def own_obstacles(
    store: Store, node: Node, management: Management, budgets_of: BudgetsOf, now: float
) -> list[Obstacle]:
    """What the node and its pods put in the way. Nothing of other nodes is read."""
    pods = sorted(counted_pods(store, node.name), key=lambda pod: pod.key)
    if management.manager is Manager.KARPENTER:
        claim = management.record if isinstance(management.record, NodeClaim) else None
        return list(karpenter.own_obstacles(node, claim, pods, budgets_of, now))
    release = minor_version(store.server_version) or release_of(store, node.name)
    return list(autoscaler.own_obstacles(node, pods, budgets_of, release, now))


class Places(NamedTuple):
    """Where a node's pods could go."""

    found: list[tuple[Pod, str]]  # each with its new node
    homeless: list[Pod]
    undecided: list[Pod]


def find_places(overlay: Overlay, node: str, needs_a_place: Callable[[Pod], bool]) -> Places:
    """Rehearses a drain of the node for those of its pods that need a place. The overlay is left as it was."""
    wanted, places = {pod.key for pod in overlay.pods_on(node) if needs_a_place(pod)}, Places([], [], [])
    if not wanted:
        return places
    with overlay.trial():
        fates = move_pods(overlay, Scenario(Mode.DRAIN, (node,)))
        for fate in fates:
            if fate.pod.key in wanted and not (fate.to or fate.miss or fate.unknowns):
                _place_all_the_same(overlay, node, fate)
    # No manager counts on preemption to make room, except of pods that need no place.
    preempting = {each.preempted_by for each in fates if needs_a_place(each.pod)}
    for fate in (each for each in fates if each.pod.key in wanted):
        if fate.unknowns and fate.miss is None and fate.pod.key not in preempting:
            places.undecided.append(fate.pod)
        elif fate.to and fate.pod.key not in preempting:
            places.found.append((fate.pod, fate.to))
        else:
            places.homeless.append(fate.pod)
    return places


def _place_all_the_same(overlay: Overlay, node: str, fate: Fate) -> None:
    """A rehearsal does not place a pod that nothing would make again, but the managers want room for that too."""
    found = Placer(overlay, among=StayingNodes(overlay, [node])).place(replacement(overlay, fate.pod))
    if found is not None:
        fate.to, fate.unknowns = found.node, tuple(found.unknowns)


def _pool_obstacles(store: Store, node: Node, found: Departure, pods: Sequence[Pod], now: float) -> list[Obstacle]:
    management, obstacles = found.management, []
    if found.disruption is None:
        if (requested := allocation(store, node.name)) and (busy := autoscaler.utilization_obstacle(node, requested)):
            obstacles.append(busy)
        if status := current_status(store, now):
            obstacles += autoscaler.group_obstacles(status, management.group, now)
        return obstacles
    ref, pool = ObjectRef("nodepool", management.pool), management.node_pool
    if pool is None:
        coverage = store.coverage(NODE_POOLS)
        return [Obstacle(ObstacleKind.POOL_MISSING, ref)] if coverage.whole and not coverage.assumed else []
    obstacles += karpenter.policy_obstacles(pool, found.claim, pods, now)
    allowed = allowance(store, pool, found.disruption, now)
    if allowed is not None and not allowed.left:
        figures = (allowed.nodes, allowed.used)
        obstacles.append(Obstacle(ObstacleKind.POOL_BUDGET, ref, (), found.disruption, figures, allowed.until))
    return obstacles


def _unread(store: Store, node: Node, managers_kinds: tuple[AnyKind, ...]) -> tuple[AnyKind, ...]:
    unread = [kind for kind in (PODS, BUDGETS, *managers_kinds) if not store.coverage(kind).covers_node(node.name)]
    if not store.coverage(NODES).whole:  # a pool's size and budget rest on all its nodes
        unread.append(NODES)
    pools, name = store.coverage(NODE_POOLS), node.pool
    if NODE_POOLS in managers_kinds and pools.assumed and name not in store.all(NODE_POOLS):
        unread.append(NODE_POOLS)
    return tuple(dict.fromkeys(unread))
