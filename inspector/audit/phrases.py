"""Parts of findings that many rules word alike."""

from typing import overload

from inspector.analysis.pods.blockers import Blocker, BlockerKind
from inspector.analysis.wording import quoted
from inspector.audit.context import RuleContext
from inspector.audit.finding import Aged
from inspector.model.kinds import AnyKind
from inspector.model.meta import Condition, find_condition
from inspector.model.pod import Pod
from inspector.model.units import duration

RETRIED = "It is retried, and clears only if the cause passes."


def for_age(before: str, since: float | None, after: str = ".") -> str | Aged:
    """A sentence such as "It has been down for 5m.", or without the age if the start is not known."""
    return before + after if since is None else Aged(f"{before} for ", after)


def ending_with_message(condition: Condition) -> str:
    """The end of a sentence about a condition, with its own words if it has any."""
    said = condition.message or condition.reason
    return f": {quoted(said)}" if said else "."


def absent(context: RuleContext, kind: AnyKind, otherwise: str) -> str:
    """How to say that an object is missing. A file may merely lack it."""
    return "is not in this file" if context.store.coverage(kind).assumed else otherwise


def check_first(context: RuleContext, kind: AnyKind, what: str) -> str:
    """The start of a remedy that rests on something being absent from a file."""
    if context.store.coverage(kind).assumed:
        return f"Check in the cluster that {what}, as this file may be incomplete. "
    return ""


def machine(context: RuleContext) -> tuple[tuple[str, str], ...]:
    """The evidence that identifies the node's machine outside the cluster."""
    return (("Provider ID", context.found.spec.provider_id),) if context.found else ()


@overload
def sentences(first: str = "", /, *others: str) -> str: ...
@overload
def sentences(first: Aged, /, *others: str) -> Aged: ...
def sentences(first: str | Aged = "", /, *others: str) -> str | Aged:
    """The sentences that are not empty, joined. Only the first may hold an age."""
    if isinstance(first, Aged):
        return Aged(first.before, " ".join([first.after, *filter(None, others)]))
    return " ".join(filter(None, (first, *others)))


def undated(context: RuleContext) -> str:
    """What to say of an unmount or a detach whose start is not known."""
    return (
        "No object dates this, and for some seconds after a pod ends it is normal. It is stuck if it is still so "
        f"{duration(context.thresholds.volume_seconds)} later."
    )


def blocker_text(pod: Pod, blocker: Blocker) -> str:
    """A sentence on one thing that holds a pod up."""
    name, detail = blocker.object.key, blocker.detail
    said = quoted(blocker.event.message) if blocker.event else ""
    match blocker.kind:
        case BlockerKind.UNSCHEDULED:
            return f"The scheduler says: {quoted(detail)}" if detail else "No scheduler has given it a node."
        case BlockerKind.NODE_DOWN:
            return f"Its node {name} is not Ready, or does not answer."
        case BlockerKind.SANDBOX:
            return f"The sandbox cannot be created: {said}"
        case BlockerKind.CLAIM_UNBOUND:
            return f"It needs claim {name}, but {detail}."
        case BlockerKind.VOLUME_MISPLACED:
            return f"The node affinity of PV {name} rules this node out."
        case BlockerKind.DRIVER_MISSING:
            return f"Driver {detail} is not registered here."
        case BlockerKind.WARNING:
            return f"The last {blocker.event and blocker.event.reason} warning says: {said}"
        case BlockerKind.VOLUME_HELD:
            waiter = "It waits" if blocker.certain else "The kubelet here waits"
            return f"{waiter} for volume {blocker.volumes[0].name}, which {blocker.volumes[0].node} holds."
        case BlockerKind.VOLUME_NOT_ATTACHED:
            state = "not attached" if blocker.certain else "not known to be attached"
            return f"Volume {blocker.volumes[0].name} is {state} here."
        case BlockerKind.STARTING:
            return "The kubelet has not created its containers yet."
        case BlockerKind.CONTAINER_WAITING:
            return _waiting_container(pod, detail)
        case BlockerKind.MARKED_NOT_READY:
            return "Its containers are ready, but the pod is marked not ready."
        case BlockerKind.NOT_READY:
            ready = find_condition(pod.status.conditions, "Ready")
            return f"It is not ready: {quoted(ready.message)}" if ready and ready.message else "It is not ready."
        case BlockerKind.STOPPING:
            return f"The kubelet says: {said}" if said else "The kubelet has not confirmed the end."
        case BlockerKind.UNMOUNTING:
            return f"The kubelet has not unmounted {blocker.volumes[0].name}, which comes first."
        case BlockerKind.FINALIZER:
            return f"Its deletion waits for the finalizer {detail}."


def _waiting_container(pod: Pod, name: str) -> str:
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    waiting = next(each.state.waiting for each in statuses if each.name == name and each.state.waiting)
    text = f"Container {name} is waiting" + (f" ({waiting.reason})" if waiting.reason else "")
    return f"{text}: {quoted(waiting.message)}" if waiting.message else f"{text}."
