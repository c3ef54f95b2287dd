"""Whether a node is dead, alive, new or steady, and what its taints will do."""

from collections.abc import Sequence

from inspector.analysis.nodes.countdowns import evictions
from inspector.analysis.nodes.heartbeat import Heartbeat, Pulse, node_heartbeat
from inspector.analysis.nodes.status import ready_changed_at
from inspector.analysis.nodes.taint_meanings import CLOUD_SHUTDOWN
from inspector.audit.context import RuleContext
from inspector.audit.finding import Countdown
from inspector.model.node import OUT_OF_SERVICE, TAINT_PREFIX
from inspector.model.pod import Pod
from inspector.model.units import counted, epoch

# How late a controller may be before its countdown is called overdue.
SLACK_SECONDS = 60


def heartbeat(context: RuleContext) -> Heartbeat:
    return node_heartbeat(context.store, context.name, context.now)


def is_dead(context: RuleContext) -> bool:
    """Not Ready, and not by the word of a kubelet that still speaks."""
    if context.found is None or context.ready:
        return False
    if context.found.unreachable or context.once(heartbeat).pulse is Pulse.SILENT:
        return True
    declared_off = any(taint.key in (CLOUD_SHUTDOWN, OUT_OF_SERVICE) for taint in context.found.spec.taints)
    return declared_off and not is_renewing(context)


def is_renewing(context: RuleContext) -> bool:
    """A Lease from a clock that runs ahead looks fresh long after its node has died."""
    beat = context.once(heartbeat)
    if (
        beat.pulse is Pulse.FRESH
        and context.node.unreachable
        and (beat.last or 0) <= (ready_changed_at(context.node) or 0)
    ):
        context.again(1)  # a controller with a short grace period gives up while the last renewal is still fresh
        return False
    renewed = epoch(beat.lease.spec.renew_time) if beat.lease else None
    return beat.pulse is Pulse.FRESH and (beat.skew is not None or (renewed or 0) <= context.now + beat.interval)


def is_new(context: RuleContext) -> bool:
    return context.recent(context.node.metadata.creation_timestamp, context.thresholds.node_start_seconds)


def is_steady(context: RuleContext) -> bool:
    """Ready for long enough that its kubelet has caught up."""
    return context.ready and not context.recent(ready_changed_at(context.node), context.thresholds.pod_settle_seconds)


def eviction_forecast(context: RuleContext, pods: Sequence[Pod]) -> tuple[str, tuple[Countdown, ...]]:
    """What the node's taints will do to these pods."""
    if all(pod.deleting for pod in pods):
        return "", ()
    due, taints = evictions(context.node, pods), context.node.spec.taints
    if not due and not any(each.effect == "NoExecute" and each.key.startswith(TAINT_PREFIX) for each in taints):
        return "No eviction is under way: the node has no NoExecute taint, which is held back when many nodes fail.", ()
    times = [at for at, _ in due if at is not None]
    if not times:
        return ("Its taints evict pods, but when they were added is unknown." if due else ""), ()
    first = min(times)
    if context.lasted(first, SLACK_SECONDS):
        return "Eviction is overdue: check the controller manager.", ()
    count = sum(at - first <= SLACK_SECONDS for at in times)
    return "", (Countdown(f"{counted(count, 'pod')} will be evicted", first),)
