"""What keeps Karpenter from removing a node, by the rules of its disruption and termination controllers."""

from collections.abc import Iterable, Iterator, Sequence

from inspector.analysis.managers.obstacles import BudgetsOf, Obstacle, ObstacleKind, budget_obstacles, pod_obstacle
from inspector.analysis.managers.pool_budgets import INITIALIZED, Disruption
from inspector.analysis.nodes.taint_meanings import KARPENTER_DISRUPTION
from inspector.analysis.pods.budgets import BudgetCheck, BudgetVerdict, check_eviction, matching_budgets
from inspector.analysis.pods.daemon_sets import daemon_set_of
from inspector.analysis.scheduling.taints import tolerates
from inspector.model.managers import NodeClaim, NodePool
from inspector.model.meta import Condition, find_condition, is_true
from inspector.model.node import Node, Taint
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import epoch, parse_duration

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
_DISRUPTED = Taint(KARPENTER_DISRUPTION[0], effect="NoSchedule")


def drift_of(claim: NodeClaim | None) -> Condition | None:
    """The claim's Drifted condition, if it holds."""
    drifted = find_condition(claim.status.conditions, "Drifted") if claim else None
    return drifted if drifted and drifted.status == "True" else None


def expires_at(claim: NodeClaim) -> float | None:
    """When Karpenter begins to drain the node, whatever the pool's budgets say."""
    created, lifetime = epoch(claim.metadata.creation_timestamp), parse_duration(claim.spec.expire_after)
    return created + lifetime if created and lifetime else None


def needs_a_place(pod: Pod) -> bool:
    """Whether Karpenter must find room for the pod elsewhere. A node without such pods is empty."""
    owner = pod.metadata.controller
    if pod.finished or pod.is_mirror or daemon_set_of(pod):
        return False
    return not pod.deleting or (owner is not None and owner.kind == "StatefulSet")


def is_drained(pod: Pod, node: Node) -> bool:
    """Whether Karpenter's drain concerns the pod. It neither evicts nor waits for one that tolerates its taint."""
    taint = next((each for each in node.spec.taints if each.key in KARPENTER_DISRUPTION), _DISRUPTED)
    return not (pod.finished or pod.is_mirror or any(tolerates(each, taint) for each in pod.spec.tolerations))


def protection(pod: Pod, now: float) -> Obstacle | None:
    """A pod's do-not-disrupt annotation, while it holds. It is "true", or a duration from the pod's start."""
    value = pod.metadata.annotations.do_not_disrupt
    if not value or pod.finished or pod.deleting:
        return None
    if value == "true":
        return pod_obstacle(ObstacleKind.DO_NOT_DISRUPT, pod)
    seconds, started = None if value[-1].isdigit() else parse_duration(value), epoch(pod.status.start_time)
    if not seconds or (started and started + seconds <= now):
        return None
    return pod_obstacle(ObstacleKind.DO_NOT_DISRUPT, pod, until=started and started + seconds)


def disruption_of(claim: NodeClaim | None, pods: Iterable[Pod]) -> Disruption:
    """The reason for which Karpenter would consider the node."""
    if drift_of(claim):
        return Disruption.DRIFTED
    return Disruption.UNDERUTILIZED if any(map(needs_a_place, pods)) else Disruption.EMPTY


def own_obstacles(
    node: Node, claim: NodeClaim | None, pods: Sequence[Pod], budgets_of: BudgetsOf, now: float
) -> Iterator[Obstacle]:
    """What the node and its pods put in the way."""
    ref = ObjectRef("node", node.name)
    initialized = find_condition(claim.status.conditions, "Initialized") if claim else None
    if initialized and initialized.status != "True" and node.metadata.labels.get(INITIALIZED) != "true":
        yield Obstacle(ObstacleKind.NOT_INITIALIZED, ref)
    if node.metadata.annotations.get(DO_NOT_DISRUPT) == "true":
        yield Obstacle(ObstacleKind.NODE_ANNOTATION, ref, detail=DO_NOT_DISRUPT)
    if claim and drift_of(claim) and claim.spec.termination_grace_period:
        return  # the drain then begins all the same, and ends by force
    yield from filter(None, (protection(pod, now) for pod in pods))
    # Karpenter skips the budget of a protected pod, but that would be next once the annotation is gone.
    evicted = (pod for pod in pods if not pod.deleting and is_drained(pod, node))
    yield from budget_obstacles((pod, _check_before_disruption(budgets_of, pod)) for pod in evicted)


def policy_obstacles(pool: NodePool, claim: NodeClaim | None, pods: Sequence[Pod], now: float) -> Iterator[Obstacle]:
    """What the pool's consolidation settings put in the way. Drift does not wait for them."""
    if drift_of(claim):
        return
    ref, settings = ObjectRef("nodepool", pool.name), pool.spec.disruption
    if pool.spec.replicas is not None:
        yield Obstacle(ObstacleKind.POOL_MINIMUM, ref, detail="replicas", figures=(pool.spec.replicas,))
        return
    if settings.consolidate_after == "Never":
        yield Obstacle(ObstacleKind.CONSOLIDATION_OFF, ref)
    elif claim and not is_true(claim.status.conditions, "Consolidatable"):
        initialized = find_condition(claim.status.conditions, "Initialized")
        born = initialized.last_transition_time if initialized else None
        quiet_since = epoch(claim.status.last_pod_event_time or born)
        until = quiet_since and quiet_since + (parse_duration(settings.consolidate_after) or 0)
        if until and until > now:
            yield Obstacle(ObstacleKind.RECENT_PODS, ref, detail=settings.consolidate_after, until=until)
    if settings.consolidation_policy == "WhenEmpty" and (workloads := tuple(filter(needs_a_place, pods))):
        yield Obstacle(ObstacleKind.NOT_EMPTY, ref, workloads)


def _check_before_disruption(budgets_of: BudgetsOf, pod: Pod) -> BudgetCheck:
    """Karpenter goes by a budget's count alone, so it is stricter with an unready pod than the API server is."""
    matching = tuple(matching_budgets(budgets_of(pod), pod))
    spent = [each for each in matching if each.status.disruptions_allowed <= 0]
    if len(matching) == 1 and matching[0].spec.unhealthy_pod_eviction_policy == "AlwaysAllow" and not pod.ready:
        spent = []
    if not spent and len(matching) < 2:
        return BudgetCheck(BudgetVerdict.FREE)
    check = check_eviction(matching, pod)
    return check if check.refuses or not spent else BudgetCheck(BudgetVerdict.UNHEALTHY, tuple(spent))
