"""Nodes that their manager would remove, and may not."""

from collections.abc import Iterator
from functools import partial

from inspector.analysis.managers import autoscaler, karpenter
from inspector.analysis.managers.departure import own_obstacles
from inspector.analysis.managers.obstacle_wording import MANAGER_NAMES, obstacle_remedy, obstacle_sentences
from inspector.analysis.managers.obstacles import Obstacle, ObstacleKind
from inspector.analysis.managers.ownership import Management, Manager
from inspector.analysis.nodes.signs import is_being_removed
from inspector.analysis.pods.allocation import allocation
from inspector.analysis.pods.budgets import refusing_since
from inspector.audit.budgets import budgets_near
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.grace import live_pods
from inspector.audit.managers import certain_management
from inspector.audit.phrases import sentences
from inspector.audit.rule import rule
from inspector.model.kinds import AUTOSCALER_STATUS, BUDGETS, NODE_CLAIMS, NODES, PODS
from inspector.model.managers import NodeClaim


@rule("scale-down-blocked", needs=(NODES, PODS), uses=(BUDGETS, NODE_CLAIMS, AUTOSCALER_STATUS))
def scale_down_blocked(context: RuleContext) -> Iterator[Finding]:
    """An annotation, a pod or a disruption budget keeps an autoscaler from removing a node that it has no use for.

    This is information. Karpenter has no use for a node that is empty or has drifted, and the cluster autoscaler for
    one that is less than half requested. An obstacle is not reported if it ends by itself, or is younger than
    `node-removal-seconds`. The rule looks only at the node itself, while `explain` also shows the obstacles that depend
    on its pool and on other nodes.
    """
    node, grace = context.node, context.thresholds.node_removal_seconds
    management = certain_management(context)
    if management is None or not context.ready or is_being_removed(node):
        return
    unwanted = _why_unwanted(context, management)
    if not unwanted or context.recent(node.metadata.creation_timestamp, grace):
        return
    obstacles = own_obstacles(context.store, node, management, partial(budgets_near, context), context.now)
    lasting = [each for each in obstacles if _has_lasted(context, each, grace)]
    if lasting:
        yield context.finding(
            Severity.INFO,
            sentences(
                f"{node.name} {unwanted}, but {MANAGER_NAMES[management.manager]} cannot remove it.",
                *obstacle_sentences(lasting),
            ),
            " ".join(dict.fromkeys(map(obstacle_remedy, lasting))),
            command=context.commands.inspector("explain", f"node/{node.name}"),
        )


def _why_unwanted(context: RuleContext, management: Management) -> str:
    requested = allocation(context.store, context.name)
    if requested is None:
        return ""
    if management.manager is Manager.AUTOSCALER:
        return "" if autoscaler.utilization_obstacle(context.node, requested) else "is less than half requested"
    drift = karpenter.drift_of(management.record) if isinstance(management.record, NodeClaim) else None
    if drift is not None:
        late = context.lasted(drift.last_transition_time, context.thresholds.node_removal_seconds)
        return f"has drifted ({drift.reason})" if late else ""
    return "" if any(map(karpenter.needs_a_place, context.once(live_pods))) else "is empty"


def _has_lasted(context: RuleContext, obstacle: Obstacle, grace: float) -> bool:
    if obstacle.passes or obstacle.kind is ObstacleKind.NOT_INITIALIZED:  # node-not-joining reports that
        return False
    if obstacle.budget and context.recent(refusing_since(obstacle.budget.budgets[0]), grace):
        return False
    return not obstacle.pods or not all(context.recent(pod.metadata.creation_timestamp, grace) for pod in obstacle.pods)
