"""Whether a node is dead, alive, new or steady, and what its taints will do."""

from collections.abc import Sequence

from inspector.analysis.nodes.countdowns import evictions
from inspector.analysis.nodes.heartbeat import Heartbeat, Pulse, node_heartbeat
from inspector.analysis.nodes.status import ready_changed_at
from inspector.analysis.nodes.taint_meanings import CLOUD_SHUTDOWN
from inspector.audit.finding import Countdown
from inspector.audit.look import Look
from inspector.model.node import OUT_OF_SERVICE, TAINT_PREFIX
from inspector.model.pod import Pod
from inspector.model.units import counted, epoch

# How late a controller may be before its countdown is called overdue.
SLACK_SECONDS = 60


def heartbeat(look: Look) -> Heartbeat:
    return node_heartbeat(look.store, look.name, look.now)


def is_dead(look: Look) -> bool:
    """Not Ready, and not by the word of a kubelet that still speaks."""
    if look.found is None or look.ready:
        return False
    if look.found.unreachable or look.once(heartbeat).pulse is Pulse.SILENT:
        return True
    declared_off = any(taint.key in (CLOUD_SHUTDOWN, OUT_OF_SERVICE) for taint in look.found.spec.taints)
    return declared_off and not is_renewing(look)


def is_renewing(look: Look) -> bool:
    """A Lease from a clock that runs ahead looks fresh long after its node has died."""
    beat = look.once(heartbeat)
    if beat.pulse is Pulse.FRESH and look.node.unreachable and (beat.last or 0) <= (ready_changed_at(look.node) or 0):
        look.again(1)  # a controller with a short grace period gives up while the last renewal is still fresh
        return False
    renewed = epoch(beat.lease.spec.renew_time) if beat.lease else None
    return beat.pulse is Pulse.FRESH and (beat.skew is not None or (renewed or 0) <= look.now + beat.interval)


def is_new(look: Look) -> bool:
    return look.recent(look.node.metadata.creation_timestamp, look.thresholds.node_start_seconds)


def is_steady(look: Look) -> bool:
    """Ready for long enough that its kubelet has caught up."""
    return look.ready and not look.recent(ready_changed_at(look.node), look.thresholds.pod_settle_seconds)


def eviction_forecast(look: Look, pods: Sequence[Pod]) -> tuple[str, tuple[Countdown, ...]]:
    """What the node's taints will do to these pods."""
    if all(pod.deleting for pod in pods):
        return "", ()
    due, taints = evictions(look.node, pods), look.node.spec.taints
    if not due and not any(each.effect == "NoExecute" and each.key.startswith(TAINT_PREFIX) for each in taints):
        return "No eviction is under way: the node has no NoExecute taint, which is held back when many nodes fail.", ()
    times = [at for at, _ in due if at is not None]
    if not times:
        return ("Its taints evict pods, but when they were added is unknown." if due else ""), ()
    first = min(times)
    if look.lasted(first, SLACK_SECONDS):
        return "Eviction is overdue: check the controller manager.", ()
    count = sum(at - first <= SLACK_SECONDS for at in times)
    return "", (Countdown(f"{counted(count, 'pod')} will be evicted", first),)
