"""What changed for a pod: where it runs, its restarts, and its status as kubectl prints it."""

from collections.abc import Iterator
from dataclasses import replace

from inspector.analysis.diff.difference import Difference, Effect, Subject
from inspector.analysis.pods.status import in_trouble, summarize
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef

_STARTING = ("", "Pending", "ContainerCreating", "PodInitializing", "SchedulingGated")


def pod_differences(old: Pod | None, new: Pod | None, came_from: str = "") -> Iterator[Difference]:
    """The differences between two forms of a pod. None stands for a pod that does not exist.

    `came_from` is the node of an earlier pod of that name, for a caller that saw it go.
    """
    if new is None:
        if old is not None:
            yield _difference(old, "gone", "gone")
        return
    node = new.spec.node_name
    came_from = (old and old.spec.node_name) or came_from
    if node and came_from and node != came_from:
        yield pod_moved(came_from, new)
    elif old is None:
        status = _status(new)
        yield _difference(new, "added", f"added, {status}", _arrival(new), after=status)
    elif old.metadata.uid != new.metadata.uid and old.metadata.uid and new.metadata.uid:
        yield _difference(
            new, "recreated", f"re-created, {_status(new)}", _arrival(new), old.metadata.uid, new.metadata.uid
        )
    elif node != old.spec.node_name:
        yield _difference(new, "scheduled", f"scheduled, {_status(new)}", _arrival(new), after=node)
    elif old.status != new.status or old.deleting != new.deleting:
        yield from _progress(old, new)


def pod_moved(came_from: str, new: Pod, replaced: str = "") -> Difference:
    """A pod that is now on another node. `replaced` names the pod that it stands in for, if that had another name."""
    origin = f"{came_from} in place of {replaced}" if replaced else came_from
    message = f"moved from {origin}, {_status(new)}"
    moved = _difference(new, "moved", message, _arrival(new), came_from, new.spec.node_name)
    return replace(moved, from_node=came_from)


def pod_deleting(pod: Pod) -> Difference:
    """A pod whose deletion has been asked for."""
    status = summarize(pod).status
    return _difference(pod, "status", status, after=status)


def pod_restarted(pod: Pod, before: int, after: int) -> Difference:
    """A pod whose count of restarts has risen, with how the last container ended."""
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    ends = [(each.name, end) for each in statuses if (end := each.last_state.terminated)]
    message = f"restarted {after - before:,} times" if after - before > 1 else "restarted"
    if ends:
        name, end = max(ends, key=lambda pair: pair[1].finished_at.timestamp() if pair[1].finished_at else 0)
        message += f": {name} ended with {end.reason or 'an error'}, exit code {end.exit_code}"
    return _difference(pod, "restarted", f"{message} ({after:,} in all)", Effect.WORSE, str(before), str(after))


def _progress(old: Pod, new: Pod) -> Iterator[Difference]:
    before, after = _restarts(old), _restarts(new)
    if after > before:
        yield pod_restarted(new, before, after)
    was, now = _status(old), _status(new)
    if was != now:
        yield _difference(new, "status", f"{was} → {now}", _effect_of_progress(old, new), was, now)


def _effect_of_progress(old: Pod, new: Pod) -> Effect:
    if new.deleting:
        return Effect.NEUTRAL
    if not in_trouble(new):
        return Effect.BETTER if in_trouble(old) and not _is_starting(old) else Effect.NEUTRAL
    still_coming_up = _is_starting(old) and (_is_starting(new) or summarize(new).status == "Running")
    return Effect.NEUTRAL if still_coming_up else Effect.WORSE


def _restarts(pod: Pod) -> int:
    """The restarts of all containers. kubectl's figure drops when the init containers are done."""
    return sum(each.restart_count for each in pod.status.init_container_statuses + pod.status.container_statuses)


def _status(pod: Pod) -> str:
    status = summarize(pod).status or "Pending"
    return "Running, not ready" if status == "Running" and not pod.ready else status


def _is_starting(pod: Pod) -> bool:
    """Whether kubectl's status for the pod is that of an ordinary start, such as Init:1/2."""
    status = summarize(pod).status
    return status in _STARTING or (status.startswith("Init:") and status[5:6].isdigit())


def _arrival(pod: Pod) -> Effect:
    return Effect.WORSE if in_trouble(pod) and not _is_starting(pod) else Effect.NEUTRAL


def _difference(
    pod: Pod, event: str, message: str, effect: Effect = Effect.NEUTRAL, before: str = "", after: str = ""
) -> Difference:
    about = ObjectRef("pod", pod.key)
    return Difference(Subject.POD, event, about, pod.spec.node_name, message, effect, before, after, row=pod.key)
