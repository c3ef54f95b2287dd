"""What changed for a pod: where it runs, its restarts, and its status as kubectl prints it."""

from collections.abc import Iterator

from inspector.analysis.diff.difference import Difference, Effect
from inspector.analysis.pods.status import in_trouble, summarize
from inspector.model.pod import Pod

_STARTING = ("", "Pending", "ContainerCreating", "PodInitializing", "SchedulingGated")


def pod_differences(old: Pod | None, new: Pod | None, came_from: str = "") -> Iterator[Difference]:
    """`came_from` is the node of an earlier pod of that name, for a caller that saw it go."""
    if new is None:
        if old is not None:
            yield _of(old, "gone", "gone")
        return
    node = new.spec.node_name
    came_from = (old and old.spec.node_name) or came_from
    if node and came_from and node != came_from:
        yield pod_moved(came_from, new)
    elif old is None:
        status = _status(new)
        yield _of(new, "added", f"added, {status}", _arrival(new), after=status)
    elif old.metadata.uid != new.metadata.uid and old.metadata.uid and new.metadata.uid:
        yield _of(new, "recreated", f"re-created, {_status(new)}", _arrival(new), old.metadata.uid, new.metadata.uid)
    elif node != old.spec.node_name:
        yield _of(new, "scheduled", f"scheduled, {_status(new)}", _arrival(new), after=node)
    elif old.status != new.status or old.deleting != new.deleting:
        yield from _progress(old, new)


def pod_moved(came_from: str, new: Pod, replaced: str = "") -> Difference:
    node = new.spec.node_name
    message = f"moved from {came_from}{f' in place of {replaced}' * bool(replaced)}, {_status(new)}"
    return Difference("pod-moved", f"pod/{new.key}", node, message, _arrival(new), came_from, node, came_from, new.key)


def pod_restarted(pod: Pod, before: int, after: int) -> Difference:
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    ends = [(each.name, end) for each in statuses if (end := each.last_state.terminated)]
    message = "restarted" + f" {after - before:,} times" * (after - before > 1)
    if ends:
        name, end = max(ends, key=lambda pair: pair[1].finished_at.timestamp() if pair[1].finished_at else 0)
        message += f": {name} ended with {end.reason or 'an error'}, exit code {end.exit_code}"
    return _of(pod, "restarted", f"{message} ({after:,} in all)", Effect.WORSE, str(before), str(after))


def _progress(old: Pod, new: Pod) -> Iterator[Difference]:
    before, after = _restarts(old), _restarts(new)
    if after > before:
        yield pod_restarted(new, before, after)
    was, now = _status(old), _status(new)
    if was == now:
        return
    if new.deleting:
        effect = Effect.NEUTRAL
    elif not in_trouble(new):
        effect = Effect.BETTER if in_trouble(old) and not _is_starting(was) else Effect.NEUTRAL
    else:
        effect = Effect.NEUTRAL if _is_starting(was) and _is_starting(now) else Effect.WORSE
        if _is_starting(was) and now.startswith("Running"):
            effect = Effect.NEUTRAL
    yield _of(new, "status", f"{was} → {now}", effect, was, now)


def _restarts(pod: Pod) -> int:
    """Of all containers. kubectl's figure drops when the init containers are done."""
    return sum(each.restart_count for each in pod.status.init_container_statuses + pod.status.container_statuses)


def _status(pod: Pod) -> str:
    status = summarize(pod).status or "Pending"
    return "Running, not ready" if status == "Running" and not pod.ready else status


def _is_starting(status: str) -> bool:
    return status in _STARTING or (status.startswith("Init:") and status[5:6].isdigit())


def _arrival(pod: Pod) -> Effect:
    return Effect.WORSE if in_trouble(pod) and not _is_starting(_status(pod)) else Effect.NEUTRAL


def _of(
    pod: Pod, change: str, message: str, effect: Effect = Effect.NEUTRAL, before: str = "", after: str = ""
) -> Difference:
    return Difference(
        f"pod-{change}", f"pod/{pod.key}", pod.spec.node_name, message, effect, before, after, row=pod.key
    )
