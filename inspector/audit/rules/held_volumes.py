"""Volumes that a node will not let go of."""

from collections.abc import Iterator

from inspector.analysis.nodes.countdowns import FORCED_DETACH_SECONDS, evictions
from inspector.analysis.nodes.status import ready_changed_at
from inspector.analysis.nodes.taint_meanings import CLOUD_SHUTDOWN
from inspector.analysis.volumes.mentions import VOLUME_KINDS
from inspector.analysis.volumes.states import undesired_since
from inspector.analysis.wording import agree, capitalized, pod_names
from inspector.audit.causes.holdings import Holding, Trouble, holdings
from inspector.audit.causes.node import SLACK_SECONDS, eviction_forecast, is_renewing
from inspector.audit.causes.pods import earliest_start
from inspector.audit.context import RuleContext
from inspector.audit.finding import Countdown, Finding, Severity
from inspector.audit.phrases import check_first, for_age, sentences, undated
from inspector.audit.rule import rule
from inspector.model.kinds import LEASES, NODES, PODS, PVCS, PVS
from inspector.model.node import OUT_OF_SERVICE, Node, Taint
from inspector.model.pod import Pod

_USES = (*VOLUME_KINDS, LEASES)
_DANGER = "A forced detach can corrupt the volume if the machine is still running."
# The default termination grace period, and time to unmount.
_HANDOVER_SECONDS = 45


@rule("volume-stranded", needs=(NODES,), uses=_USES)
def volume_stranded(context: RuleContext) -> Iterator[Finding]:
    """A dead node holds a volume, whether or not another node waits for it.

    Critical. While a pod there still wants the volume, even a terminating one that was last seen running, nothing
    detaches it. Once no pod does, the controller forces the detach after six minutes; the start of that timer is
    known only if we saw it. Volumes that several nodes may share are left out.
    """
    for holding in holdings(context, Trouble.STRANDED):
        node, pods = context.node, holding.facts.wanting_pods
        since = ready_changed_at(context.node)
        taints = {taint.key: taint for taint in node.spec.taints}
        countdowns: tuple[Countdown, ...] = ()
        clears: bool | None = None
        action = "fence"
        remedy = f"Confirm outside the cluster that {context.name} is powered off, then fence it."
        if CLOUD_SHUTDOWN in taints:
            remedy = f"The cloud reports {context.name} as shut down. Confirm that it stays off, then fence it."
        if fence := taints.get(OUT_OF_SERVICE):
            action, (clears, outlook, remedy) = "", _after_fence(context, fence, pods)
        elif pods and _eviction_frees(node, pods):
            clears, countdowns = True, eviction_forecast(context, pods)[1]
            frees = "No container runs, so eviction frees it, and a detach is forced at most six minutes after that."
            outlook = sentences(frees, _DANGER)
        elif pods:
            clears, countdowns = False, eviction_forecast(context, pods)[1]
            outlook = "This will not clear by itself: no kubelet is there to confirm that a pod has stopped."
        elif holding.facts.desired is None:
            outlook = "Whether a pod still keeps it there is not known."
        elif holding.facts.in_use:
            clears, outlook, countdowns = _forced_detach(context, holding)
        else:
            clears, outlook = True, "No pod needs it there and it is not mounted, so the controller should detach it."
        if is_renewing(context):
            action, remedy = "", f"Do not fence {context.name}: its Lease is being renewed, so the machine is running."
        state = "terminating " if all(pod.deleting for pod in pods) else ""
        keeps = f"{state}{pod_names(pods)} {agree(len(pods), 'keeps', 'keep')} it there." if pods else ""
        # Not "down": the machine may well be running.
        down = "unreachable" if node.unreachable else "NotReady"
        held = for_age(f"Volume {holding.name} is held by {context.name}, which has been {down}", since)
        yield holding.finding(
            context,
            Severity.CRITICAL,
            sentences(held, capitalized(keeps), holding.waiting),
            remedy,
            since=since,
            clears=clears,
            outlook=outlook,
            countdowns=countdowns,
            action=action,
            command=context.commands.inspector(action, context.name) if action else "",
        )


@rule("multi-attach", needs=(NODES, PODS, PVS, PVCS), uses=_USES)
def multi_attach(context: RuleContext) -> Iterator[Finding]:
    """A live node holds a single-node volume that a pod on another node waits for.

    A warning after `error-seconds` if a pod that nobody is deleting holds it, as in a rolling update that waits on
    itself. An ordinary handover is at most information until the old pod is `pod-settle-seconds` past its deletion
    deadline. Never offers a detach.
    """
    limits = context.thresholds
    for holding in holdings(context, Trouble.CONTENDED):
        pods, since = holding.facts.wanting_pods, earliest_start(holding.waiters)
        staying = [pod for pod in pods if not pod.deleting]
        waited = not context.recent(since, limits.error_seconds)
        if not pods:
            if waited:
                message = (
                    f"Volume {holding.name} fits one node at a time, and is held by {context.name}; for which pod is "
                    "not known."
                )
                severity = Severity.INFO if context.recent(since, _HANDOVER_SECONDS) else Severity.WARNING
                remedy = (
                    f"Look for the pod that uses it on {context.name}. Leave the attachment alone: it may be mounted."
                )
                yield holding.finding(context, severity, sentences(message, holding.waiting), remedy, since=since)
            continue
        if staying:
            stuck, state = waited, "running " * all(pod.status.phase == "Running" for pod in staying)
            cause, remedy = _rivalry(staying[0], holding.waiters[0])
        elif waited:
            stuck = all(context.lasted(pod.metadata.deletion_timestamp, limits.pod_settle_seconds) for pod in pods)
            state, cause = "terminating ", "It moves once that has stopped and the volume is unmounted."
            remedy = f"Find out why the kubelet on {context.name} cannot stop the pod." if stuck else "Wait."
        else:
            continue
        held = (
            f"Volume {holding.name} fits one node at a time, and is held by {state}{pod_names(staying or pods)} on "
            f"{context.name}."
        )
        yield holding.finding(
            context,
            Severity.WARNING if stuck else Severity.INFO,
            sentences(held, holding.waiting, cause),
            f"{remedy} Leave the attachment alone: {context.name} may be writing to the volume.",
            since=since,
            clears=False if staying else None if stuck else True,
        )
    for holding in holdings(context, Trouble.UNMOUNTING):
        since, known = holding.unwanted_since(context)
        slow = known and holding.waiters and holding.facts.present and context.lasted(since, _HANDOVER_SECONDS)
        if slow and not context.lasted(since, limits.volume_seconds):
            held = (
                f"Volume {holding.name} is held by {context.name}, where no pod needs it any more but the kubelet has "
                "not reported it unmounted."
            )
            remedy = (
                f"If it lasts, read the kubelet's log on {context.name}. Leave the attachment alone: it may be mounted."
            )
            outlook = "It moves once the kubelet reports the unmount."
            yield holding.finding(
                context, Severity.WARNING, sentences(held, holding.waiting), remedy, since=since, outlook=outlook
            )


@rule("unmount-stuck", needs=(NODES, PODS, PVS, PVCS), uses=_USES)
def unmount_stuck(context: RuleContext) -> Iterator[Finding]:
    """A live kubelet lists a volume as in use, although no pod there needs it.

    A warning after `volume-seconds`. No object records when the last pod left, so this counts from when we saw it go,
    or else from when it ended, its claim was deleted, or a pod elsewhere asked for the volume. With none of these, it
    is information until we have watched it for that long.
    """
    for holding in holdings(context, Trouble.UNMOUNTING):
        start, known = holding.unwanted_since(context)
        stuck = context.lasted(start, context.thresholds.volume_seconds) or bool(holding.waiters and not known)
        if known and not stuck:
            continue
        countdowns: tuple[Countdown, ...] = ()
        clears: bool | None = False if stuck else None
        if not holding.facts.present:
            outlook = "It is already detached, so a mount that is left there is stale."
        elif context.ready:
            outlook = (
                "The node is Ready, so this will not time out. The controller's timer runs all the same: should the "
                "node stop being Ready, the detach can be forced at once, which can corrupt a mounted volume."
            )
        else:
            clears, outlook, countdowns = _forced_detach(context, holding)
        yield holding.finding(
            context,
            Severity.WARNING if stuck else Severity.INFO,
            sentences(
                f"The kubelet on {context.name} reports volume {holding.name} in use, but no pod there needs it.",
                holding.waiting,
                "" if stuck else undated(context),
            ),
            check_first(context, PODS, "no pod there uses it")
            + "Read the kubelet's log for the failing unmount, and end what keeps the mount busy before you restart "
            "the kubelet. Do not delete the attachment or edit the node's status.",
            since=start if known else None,
            clears=clears,
            outlook=outlook,
            countdowns=countdowns,
        )


def _eviction_frees(node: Node, pods: list[Pod]) -> bool:
    """A deleting pod with no running container counts as terminated. A file may have cut a running pod's statuses."""
    idle = all(pod.idle and (pod.status.container_statuses or pod.status.phase == "Pending") for pod in pods)
    return idle and len(evictions(node, pods)) == len(pods)


def _after_fence(context: RuleContext, fence: Taint, pods: list[Pod]) -> tuple[bool, str, str]:
    """Whether it clears, the outlook and the remedy. Even on a fenced node, a volume stays while a pod wants it."""
    evicted = {pod.key for _, pod in evictions(context.node, pods)}
    if staying := [pod for pod in pods if not pod.deleting and pod.key not in evicted]:
        remedy = "Evict or delete the pod. On a fenced node the deletion then finishes by itself."
        return False, f"The node is fenced, but no taint evicts {pod_names(staying)}, so the volume stays.", remedy
    # kubectl gives a taint no time.
    clears = not context.lasted(
        fence.time_added or context.first_seen(OUT_OF_SERVICE), context.thresholds.volume_seconds
    )
    return (
        clears,
        f"The node is fenced, so the detach {'is being' if clears else 'should have been'} forced.",
        "If it stays, check that the taint's effect is NoExecute, that no pod here tolerates it, and that the "
        "controller manager runs.",
    )


def _forced_detach(context: RuleContext, holding: Holding) -> tuple[bool | None, str, tuple[Countdown, ...]]:
    """For a volume that is in use and not desired, on a node that is not Ready."""
    start = undesired_since(context.store, holding.facts)
    if start is None:
        timer = (
            "With default controller settings the detach is forced six minutes after the last pod left; when that "
            "was is unknown."
        )
        return True, sentences(timer, _DANGER), ()
    due = max(start + FORCED_DETACH_SECONDS, ready_changed_at(context.node) or 0.0)
    if context.lasted(due, SLACK_SECONDS):
        return None, "The forced detach is overdue: it may be switched off, or the controller has restarted.", ()
    return True, _DANGER, (Countdown("the detach is forced", due),)


def _rivalry(holder: Pod, waiter: Pod) -> tuple[str, str]:
    """The cause and the remedy."""
    one, other = holder.metadata.controller, waiter.metadata.controller
    if one and other and one.kind == other.kind == "ReplicaSet":
        deployment = one.name.rpartition("-")[0]
        if one.name == other.name:
            remedy = "Run one replica, or give each its own claim with a StatefulSet."
            return "Storage is fine; two replicas share one claim.", remedy
        if deployment and deployment == other.name.rpartition("-")[0]:
            remedy = f"Set strategy.type: Recreate on Deployment {deployment}, which stops the old pod first."
            return "Storage is fine; the rollout is waiting on itself.", remedy
    remedy = "Stop one of the pods, or run both on one node. For a Deployment, use strategy.type: Recreate."
    return "Storage is fine; both want the same claim.", remedy
