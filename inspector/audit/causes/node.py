"""Whether a node is dead, alive, new or steady, and what its taints will do."""

from collections.abc import Sequence

from inspector.analysis.nodes.countdowns import evictions
from inspector.analysis.nodes.heartbeat import Heartbeat, node_heartbeat
from inspector.analysis.nodes.liveness import Liveness, liveness
from inspector.analysis.nodes.status import ready_changed_at
from inspector.audit.context import RuleContext
from inspector.audit.finding import Countdown
from inspector.model.node import TAINT_PREFIX
from inspector.model.pod import Pod
from inspector.model.units import counted

# How late a controller may be before its countdown is called overdue.
SLACK_SECONDS = 60


def heartbeat(context: RuleContext) -> Heartbeat:
    return node_heartbeat(context.store, context.name, context.now)


def node_liveness(context: RuleContext) -> Liveness:
    verdict = liveness(context.store, context.name, context.now)
    if verdict.provisional:
        context.again(1)
    return verdict


def is_dead(context: RuleContext) -> bool:
    return node_liveness(context).dead


def is_renewing(context: RuleContext) -> bool:
    return node_liveness(context).renewing


def is_new(context: RuleContext) -> bool:
    return context.recent(context.node.metadata.creation_timestamp, context.thresholds.node_start_seconds)


def is_steady(context: RuleContext) -> bool:
    """Ready for long enough that its kubelet has caught up."""
    return context.ready and not context.recent(ready_changed_at(context.node), context.thresholds.pod_settle_seconds)


def eviction_forecast(context: RuleContext, pods: Sequence[Pod]) -> tuple[str, tuple[Countdown, ...]]:
    """What the node's taints will do to these pods."""
    if all(pod.deleting for pod in pods):
        return "", ()
    due, taints = evictions(context.store, context.node, pods), context.node.spec.taints
    if not due:
        if any(each.effect == "NoExecute" and each.key.startswith(TAINT_PREFIX) for each in taints):
            return "", ()
        return "No eviction is under way: the node has no NoExecute taint, which is held back when many nodes fail.", ()
    first = min((each.at for each in due if each.at is not None), default=None)
    if first is None:
        return "Its taints evict pods, but when they were added is unknown.", ()
    if context.lasted(min(each.overdue_at for each in due if each.overdue_at is not None), SLACK_SECONDS):
        return "Eviction is overdue: check the controller manager.", ()
    soon = [each for each in due if each.at is not None and each.at - first <= SLACK_SECONDS]
    latest = not all(each.exact for each in soon)
    return "", (Countdown(f"{counted(len(soon), 'pod')} will be evicted", first, latest),)
