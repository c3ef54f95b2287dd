"""A pod's STATUS, READY and RESTARTS, as the API server computes them for kubectl."""

from dataclasses import dataclass
from datetime import datetime

from inspector.model.meta import find_condition, is_true
from inspector.model.pod import ContainerState, ContainerStatus, Pod, Terminated
from inspector.model.units import epoch

NOT_YET_CREATED = ("", "ContainerCreating", "PodInitializing")
LOST_REASONS = ("Unknown", "ContainerStatusUnknown")  # how a container ends when its machine restarts
NEVER_RAN_REASONS = ("StartError", "ContainerCannotRun")  # how one ends that the runtime could not start


@dataclass(frozen=True, slots=True)
class PodSummary:
    """The columns that kubectl prints for a pod."""

    status: str
    ready: int
    containers: int
    restarts: int
    last_restart: datetime | None


def summarize(pod: Pod) -> PodSummary:
    """A pod's STATUS, READY and RESTARTS. Each step overrides the one before, as in the API server."""
    status = pod.status
    sidecars = {container.name for container in pod.spec.init_containers if container.is_sidecar}
    text = status.reason or status.phase
    scheduled = find_condition(status.conditions, "PodScheduled")
    if scheduled is not None and scheduled.reason == "SchedulingGated":
        text = "SchedulingGated"

    ready = 0
    visited: list[ContainerStatus] = []
    stopped_at = None
    for index, container in enumerate(status.init_container_statuses):
        visited.append(container)
        if container.state.terminated is not None and container.state.terminated.exit_code == 0:
            continue
        if container.name in sidecars and container.started:
            ready += container.ready
            continue
        text = stopped_at = _init_status(container, index, len(pod.spec.init_containers))
        break

    if stopped_at is None or is_true(status.conditions, "Initialized"):
        visited = [container for container in visited if container.name in sidecars] + list(status.container_statuses)
        reasons = [_reason(container) for container in status.container_statuses]
        running = sum(
            not reason and container.ready and container.state.running is not None
            for reason, container in zip(reasons, status.container_statuses, strict=True)
        )
        ready += running
        text = next(filter(None, reasons), text)
        if text == "Completed":
            text = _beside_completed(pod, running)

    if pod.deleting and status.reason == "NodeLost":
        text = "Unknown"
    elif pod.deleting and not pod.finished:
        text = "Terminating"

    restarted = (container.last_state.terminated for container in visited)
    return PodSummary(
        text,
        ready,
        len(pod.spec.containers) + len(sidecars),
        sum(container.restart_count for container in visited),
        max((state.finished_at for state in restarted if state and state.finished_at), default=None),
    )


def is_serving(pod: Pod) -> bool:
    """Whether the pod counts as a ready replica. A pod that is being deleted does not."""
    return pod.ready and not pod.deleting and not pod.finished


def in_trouble(pod: Pod) -> bool:
    """Whether the pod is neither running and ready, nor finished well."""
    return pod.status.phase != "Succeeded" and (pod.deleting or not pod.ready)


def is_stuck(pod: Pod) -> bool:
    """Whether the pod crashes again and again, or cannot get a node, an image or a container."""
    if pod.deleting or pod.finished or pod.ready:
        return False
    scheduled = find_condition(pod.status.conditions, "PodScheduled")
    if scheduled is not None and scheduled.reason == "Unschedulable":
        return True
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    return any(each.state.waiting and each.state.waiting.reason not in NOT_YET_CREATED for each in statuses)


def scheduler_refusal(pod: Pod) -> str | None:
    """What the scheduler said when it last found no node for the pod. None if it has not said so."""
    condition = find_condition(pod.status.conditions, "PodScheduled")
    refused = condition is not None and condition.status == "False" and condition.reason != "SchedulingGated"
    return condition.message if condition and refused else None


def scheduled_at(pod: Pod) -> datetime | None:
    """When the pod was bound to its node, or else when it was created."""
    scheduled = find_condition(pod.status.conditions, "PodScheduled")
    if scheduled is not None and scheduled.status == "True" and scheduled.last_transition_time:
        return scheduled.last_transition_time
    return pod.metadata.creation_timestamp or pod.status.start_time


def is_creating(pod: Pod) -> bool:
    """Whether the kubelet has yet to create a first container, since the pod came or the machine restarted."""
    status = pod.status
    states = [each.state for each in status.container_statuses]
    init_states = [each.state for each in status.init_container_statuses]
    if pod.deleting or pod.finished:
        return False
    if status.phase in ("Pending", ""):
        return all(map(_is_not_yet_created, init_states + states))
    unfinished = [each for each in init_states if not each.terminated or each.terminated.exit_code]
    return bool(states) and all(
        _is_not_yet_created(each) or (each.terminated and each.terminated.reason in LOST_REASONS)
        for each in unfinished + states
    )


def starting_since(pod: Pod) -> float | None:
    """When the pod began to start. After a reboot of its machine it stays in phase Running, and starts again."""
    ready = find_condition(pod.status.conditions, "Ready")
    if pod.status.phase == "Running" and is_creating(pod):
        return epoch(ready.last_transition_time) if ready else None
    return epoch(scheduled_at(pod))


def unready_since(pod: Pod) -> float | None:
    """When a pod that is not ready stopped being so, or else when it got its node."""
    ready = find_condition(pod.status.conditions, "Ready")
    return epoch((ready and ready.last_transition_time) or scheduled_at(pod))


def deleted_at(pod: Pod) -> float | None:
    """When its deletion was asked for. The deletion timestamp is the end of the grace period."""
    deadline = epoch(pod.metadata.deletion_timestamp)
    return deadline and deadline - min(pod.metadata.deletion_grace_period_seconds or 0, 10**8)


def ended_at(pod: Pod) -> float | None:
    """When a terminated pod became so. One that was evicted or refused may have no container that tells."""
    states = (each.state for each in pod.status.container_statuses)
    times = [epoch(state.terminated.finished_at) for state in states if state.terminated]
    if not pod.finished:
        times.append(deleted_at(pod))
    elif not any(times):
        times = [epoch(each.last_transition_time) for each in pod.status.conditions]
    return max(filter(None, times), default=None)


def _beside_completed(pod: Pod, running: int) -> str:
    """The status of a pod whose first container has ended well. Servers through 1.34 hide another one's failure."""
    if running and pod.ready:
        return "Running"
    for container in pod.status.container_statuses:
        if container.state.terminated is not None and container.state.terminated.exit_code:
            return _exit_reason(container.state.terminated)
    return "NotReady" if running else "Completed"


def _is_not_yet_created(state: ContainerState) -> bool:
    return state.waiting is not None and state.waiting.reason in NOT_YET_CREATED


def _init_status(container: ContainerStatus, index: int, count: int) -> str:
    state = container.state
    if state.terminated is not None:
        return f"Init:{_exit_reason(state.terminated)}"
    if state.waiting is not None and state.waiting.reason not in ("", "PodInitializing"):
        return f"Init:{state.waiting.reason}"
    return f"Init:{index}/{count}"


def _reason(container: ContainerStatus) -> str:
    state = container.state
    if state.waiting is not None and state.waiting.reason:
        return state.waiting.reason
    return "" if state.terminated is None else _exit_reason(state.terminated)


def _exit_reason(state: Terminated) -> str:
    return state.reason or (f"Signal:{state.signal}" if state.signal else f"ExitCode:{state.exit_code}")
