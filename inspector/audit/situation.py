"""What several rules need to agree on, so that one cause gives one finding."""

from collections.abc import Iterable, Sequence

from inspector.analysis.nodes.countdowns import evictions
from inspector.analysis.nodes.heartbeat import Heartbeat, Pulse, node_heartbeat
from inspector.analysis.nodes.status import is_unreachable
from inspector.analysis.nodes.taint_meanings import CLOUD_SHUTDOWN
from inspector.analysis.pods.status import scheduled_at
from inspector.audit.finding import AGE, Countdown
from inspector.audit.look import Look
from inspector.model.event import Event
from inspector.model.kinds import PODS, WARNINGS, AnyKind
from inspector.model.node import OUT_OF_SERVICE
from inspector.model.pod import Pod
from inspector.model.units import counted, epoch

# As long as the API server keeps an event. The kubelet repeats a warning far sooner while it applies.
_EVENT_WINDOW_SECONDS = 3600
# How late a controller may be before its countdown is called overdue.
SLACK_SECONDS = 60


def heartbeat(look: Look) -> Heartbeat:
    return node_heartbeat(look.store, look.name, look.now)


def is_dead(look: Look) -> bool:
    """Not Ready, and not by the word of a kubelet that still speaks."""
    if look.found is None or look.ready:
        return False
    if is_unreachable(look.found) or look.once(heartbeat).pulse is Pulse.SILENT:
        return True
    return any(taint.key in (CLOUD_SHUTDOWN, OUT_OF_SERVICE) for taint in look.found.spec.taints) and not is_renewing(
        look
    )


def is_renewing(look: Look) -> bool:
    """A Lease from a clock that runs ahead looks fresh long after its node has died."""
    beat = look.once(heartbeat)
    if beat.pulse is Pulse.FRESH and is_unreachable(look.node) and (beat.last or 0) <= (ready_changed_at(look) or 0):
        look.again(1)  # a controller with a short grace period gives up while the last renewal is still fresh
        return False
    renewed = epoch(beat.lease.spec.renew_time) if beat.lease else None
    return beat.pulse is Pulse.FRESH and (beat.skew is not None or (renewed or 0) <= look.now + beat.interval)


def is_new(look: Look) -> bool:
    return look.recent(look.node.metadata.creation_timestamp, look.thresholds.node_start_seconds)


def ready_changed_at(look: Look) -> float | None:
    ready = look.node.condition("Ready")
    return epoch(ready.last_transition_time) if ready else None


def is_steady(look: Look) -> bool:
    """Ready for long enough that its kubelet has caught up."""
    return look.ready and not look.recent(ready_changed_at(look), look.thresholds.pod_settle_seconds)


def live_pods(look: Look) -> list[Pod]:
    return sorted((pod for pod in look.store.on_node(PODS, look.name) if not pod.finished), key=lambda pod: pod.key)


def unsettled_pods(look: Look) -> list[Pod]:
    """All but those that are ready and staying: nearly always none, which keeps a healthy node cheap."""
    found = []
    for pod in look.store.on_node(PODS, look.name):
        if pod.metadata.deletion_timestamp is None:
            for condition in pod.status.conditions:
                if condition.type == "Ready" and condition.status == "True":
                    break
            else:
                found.append(pod)
        else:
            found.append(pod)
    return sorted(found, key=lambda pod: pod.key)


def is_creating(pod: Pod) -> bool:
    """The kubelet has not got as far as a first container."""
    status = pod.status
    return (
        status.phase in ("Pending", "")
        and not pod.deleting
        and all(
            each.state.waiting is not None and each.state.waiting.reason in ("", "ContainerCreating", "PodInitializing")
            for each in status.init_container_statuses + status.container_statuses
        )
    )


def creating_pods(look: Look) -> list[Pod]:
    """Those that have been at it for longer than a start usually takes."""
    pods = filter(is_creating, look.once(unsettled_pods))
    return [pod for pod in pods if not look.recent(scheduled_at(pod), look.thresholds.pod_settle_seconds)]


def earliest_scheduled(pods: Iterable[Pod]) -> float | None:
    return epoch(min(filter(None, map(scheduled_at, pods)), default=None))


def current_warning(look: Look, pod: Pod, *reasons: str) -> Event | None:
    """The newest warning that still applies. One from a pod's first seconds that never came again does not.

    Without `reasons`, of any reason.
    """
    start = (epoch(scheduled_at(pod)) or 0.0) + look.thresholds.error_seconds
    current = [
        event
        for event in warnings_of(look, pod)
        if (event.reason in reasons or not reasons)
        and (epoch(event.last_seen) or start) >= start
        and not look.lasted(event.last_seen, _EVENT_WINDOW_SECONDS)
    ]
    # A timeout only follows from the error beside it.
    return max(reversed(current), key=lambda each: "timed out waiting" not in each.message, default=None)


def warnings_of(look: Look, pod: Pod) -> list[Event]:
    """The oldest first. Not those of an earlier pod of its name."""
    events, uid = look.store.events_about(WARNINGS, "Pod", pod.key), pod.metadata.uid
    own = (event for event in events if not uid or event.involved_object.uid in ("", uid))
    return sorted(own, key=lambda event: (epoch(event.last_seen) or 0.0, event.key))


def eviction_forecast(look: Look, pods: Sequence[Pod]) -> tuple[str, tuple[Countdown, ...]]:
    """What the node's taints will do to these pods."""
    if all(pod.deleting for pod in pods):
        return "", ()
    if not any(taint.effect == "NoExecute" for taint in look.node.spec.taints):
        return "No eviction is under way: the node has no NoExecute taint, which is held back when many nodes fail.", ()
    due = evictions(look.node, pods)
    times = [at for at, _ in due if at is not None]
    if not times:
        return ("Its taints evict pods, but when they were added is unknown." if due else ""), ()
    first = min(times)
    if look.lasted(first, SLACK_SECONDS):
        return "Eviction is overdue: check the controller manager.", ()
    count = sum(at - first <= SLACK_SECONDS for at in times)
    return "", (Countdown(f"{counted(count, 'pod')} will be evicted", first),)


def for_age(since: object) -> str:
    return "" if since is None else f" for {AGE}"


def absent(look: Look, kind: AnyKind, otherwise: str) -> str:
    return "is not in this file" if look.store.coverage(kind).assumed else otherwise


def check_first(look: Look, kind: AnyKind, what: str) -> str:
    """The start of a remedy that rests on something being absent from a file."""
    return f"Check in the cluster that {what}, as this file may be incomplete. " * look.store.coverage(kind).assumed


def machine(look: Look) -> tuple[tuple[str, str], ...]:
    return (("Provider ID", look.found.spec.provider_id),) if look.found else ()


def sentences(*parts: str) -> str:
    return " ".join(part for part in parts if part)
