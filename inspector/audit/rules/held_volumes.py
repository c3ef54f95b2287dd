"""Volumes that a node will not let go of."""

from collections.abc import Iterator

from inspector.analysis.nodes.countdowns import FORCED_DETACH_SECONDS, evicted_pods
from inspector.analysis.nodes.status import ready_changed_at
from inspector.analysis.nodes.taint_meanings import CLOUD_SHUTDOWN
from inspector.analysis.pods.owners import rollout_between
from inspector.analysis.volumes.diagnosis import VolumeDiagnosis, VolumeProblem, release_of
from inspector.analysis.volumes.facts import VOLUME_KINDS
from inspector.analysis.wording import agree, capitalized, pod_names
from inspector.audit.context import RuleContext
from inspector.audit.finding import Countdown, Finding, Severity
from inspector.audit.grace import SLACK_SECONDS, earliest_start, eviction_forecast, node_liveness
from inspector.audit.phrases import check_first, for_age, sentences, undated
from inspector.audit.rule import rule
from inspector.audit.volumes import diagnoses, unwanted_since, volume_finding, who_waits
from inspector.model.kinds import LEASES, NODES, PODS, PVCS, PVS
from inspector.model.node import OUT_OF_SERVICE, Node, Taint
from inspector.model.pod import Pod

_USES = (*VOLUME_KINDS, LEASES)
_DANGER = "A forced detach can corrupt the volume if the machine is still running."
_MAY_BE_MOUNTED = "Leave the attachment alone: it may be mounted."
# The default termination grace period, and time to unmount.
_HANDOVER_SECONDS = 45


@rule("volume-stranded", needs=(NODES,), uses=_USES)
def volume_stranded(context: RuleContext) -> Iterator[Finding]:
    """A dead node still holds a volume, so no other node can use it.

    This is critical, whether or not another node waits for the volume. Nothing detaches it while a pod on the dead node
    wants it, and a terminating pod still does if it was last seen running. Once no pod wants it, the controller forces
    the detach after six minutes.

    The finding counts those minutes down if the pod was seen to leave, or if the claim has an `Unused` condition.
    Volumes that several nodes may share are not reported.
    """
    for volume in diagnoses(context, VolumeProblem.STRANDED):
        node, pods = context.node, volume.facts.wanting_pods
        since = ready_changed_at(context.node)
        taints = {taint.key: taint for taint in node.spec.taints}
        countdowns: tuple[Countdown, ...] = ()
        clears: bool | None = None
        action = "fence"
        remedy = f"Confirm outside the cluster that {context.name} is powered off, then fence it."
        if CLOUD_SHUTDOWN in taints:
            remedy = f"The cloud reports {context.name} as shut down. Confirm that it stays off, then fence it."
        if fence := taints.get(OUT_OF_SERVICE):
            action = ""
            clears, outlook, remedy = _after_fence(context, fence, pods)
        elif pods and _eviction_frees(node, pods):
            clears, countdowns = True, eviction_forecast(context, pods)[1]
            frees = "No container runs, so eviction frees it, and a detach is forced at most six minutes after that."
            outlook = sentences(frees, _DANGER)
        elif pods:
            clears, countdowns = False, eviction_forecast(context, pods)[1]
            outlook = "This will not clear by itself: no kubelet is there to confirm that a pod has stopped."
        elif volume.facts.desired is None:
            outlook = "Whether a pod still keeps it there is not known."
        elif volume.facts.in_use:
            clears, outlook, countdowns = _forced_detach(context, volume)
        else:
            clears, outlook = True, "No pod needs it there and it is not mounted, so the controller should detach it."
        if context.once(node_liveness).renewing:
            action, remedy = "", f"Do not fence {context.name}: its Lease is being renewed, so the machine is running."
        state = "terminating " if all(pod.deleting for pod in pods) else ""
        keeps = f"{state}{pod_names(pods)} {agree(len(pods), 'keeps', 'keep')} it there." if pods else ""
        # Not "down": the machine may well be running.
        down = "unreachable" if node.unreachable else "NotReady"
        held = for_age(f"Volume {volume.name} is held by {context.name}, which has been {down}", since)
        yield volume_finding(
            context,
            volume,
            Severity.CRITICAL,
            sentences(held, capitalized(keeps), who_waits(volume)),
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
    """A pod waits for a single-node volume that another, live node holds.

    If the pod that holds the volume is not being deleted, this is a warning after `error-seconds`. A rolling update
    that waits for itself is the usual cause. If that pod is being deleted, the handover is normal, and is at most
    information until the pod is `pod-settle-seconds` past its deletion deadline. The finding never offers a detach, as
    the volume may be mounted.
    """
    for volume in diagnoses(context, VolumeProblem.CONTENDED):
        waited = not context.recent(earliest_start(volume.waiters), context.thresholds.error_seconds)
        if staying := [pod for pod in volume.facts.wanting_pods if not pod.deleting]:
            yield _kept_by_rival(context, volume, staying, waited)
        elif waited and volume.facts.wanting_pods:
            yield _kept_by_terminating_pods(context, volume)
        elif waited:
            yield _kept_by_unknown_pod(context, volume)
    for volume in diagnoses(context, VolumeProblem.UNMOUNTING):
        since, known = unwanted_since(context, volume)
        slow = known and volume.waiters and volume.facts.present and context.lasted(since, _HANDOVER_SECONDS)
        if slow and not context.lasted(since, context.thresholds.volume_seconds):
            held = (
                f"Volume {volume.name} is held by {context.name}, where no pod needs it any more but the kubelet has "
                "not reported it unmounted."
            )
            yield volume_finding(
                context,
                volume,
                Severity.WARNING,
                sentences(held, who_waits(volume)),
                f"If it lasts, read the kubelet's log on {context.name}. {_MAY_BE_MOUNTED}",
                since=since,
                outlook="It moves once the kubelet reports the unmount.",
            )


@rule("unmount-stuck", needs=(NODES, PODS, PVS, PVCS), uses=_USES)
def unmount_stuck(context: RuleContext) -> Iterator[Finding]:
    """A live kubelet lists a volume as in use, although no pod on its node needs it.

    This is a warning after `volume-seconds`. The time counts from when the last pod was seen to leave, or else from the
    claim's `Unused` condition (Kubernetes 1.37). Failing both, it counts from when that pod ended, its claim was
    deleted, or a pod on another node asked for the volume. If none of these is known, the finding is information until
    it has been watched for that long.
    """
    for volume in diagnoses(context, VolumeProblem.UNMOUNTING):
        start, known = unwanted_since(context, volume)
        stuck = context.lasted(start, context.thresholds.volume_seconds) or bool(volume.waiters and not known)
        if known and not stuck:
            continue
        countdowns: tuple[Countdown, ...] = ()
        clears: bool | None = False if stuck else None
        if not volume.facts.present:
            outlook = "It is already detached, so a mount that is left there is stale."
        elif context.ready:
            outlook = (
                "The node is Ready, so this will not time out. The controller's timer runs all the same: should the "
                "node stop being Ready, the detach can be forced at once, which can corrupt a mounted volume."
            )
        else:
            clears, outlook, countdowns = _forced_detach(context, volume)
        yield volume_finding(
            context,
            volume,
            Severity.WARNING if stuck else Severity.INFO,
            sentences(
                f"The kubelet on {context.name} reports volume {volume.name} in use, but no pod there needs it.",
                who_waits(volume),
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


def _kept_by_rival(context: RuleContext, volume: VolumeDiagnosis, pods: list[Pod], waited: bool) -> Finding:
    running = all(pod.status.phase == "Running" for pod in pods)
    keepers = f"running {pod_names(pods)}" if running else pod_names(pods)
    cause, remedy = _rivalry(pods[0], volume.waiters[0])
    severity = Severity.WARNING if waited else Severity.INFO
    return _contention(context, volume, severity, keepers, cause, remedy, clears=False)


def _kept_by_terminating_pods(context: RuleContext, volume: VolumeDiagnosis) -> Finding:
    pods = volume.facts.wanting_pods
    keepers, cause = f"terminating {pod_names(pods)}", "It moves once that has stopped and the volume is unmounted."
    if all(context.lasted(pod.metadata.deletion_timestamp, context.thresholds.pod_settle_seconds) for pod in pods):
        remedy = f"Find out why the kubelet on {context.name} cannot stop the pod."
        return _contention(context, volume, Severity.WARNING, keepers, cause, remedy, clears=None)
    return _contention(context, volume, Severity.INFO, keepers, cause, "Wait.", clears=True)


def _contention(
    context: RuleContext,
    volume: VolumeDiagnosis,
    severity: Severity,
    keepers: str,
    cause: str,
    remedy: str,
    *,
    clears: bool | None,
) -> Finding:
    held = f"Volume {volume.name} fits one node at a time, and is held by {keepers} on {context.name}."
    return volume_finding(
        context,
        volume,
        severity,
        sentences(held, who_waits(volume), cause),
        f"{remedy} Leave the attachment alone: {context.name} may be writing to the volume.",
        since=earliest_start(volume.waiters),
        clears=clears,
    )


def _kept_by_unknown_pod(context: RuleContext, volume: VolumeDiagnosis) -> Finding:
    since = earliest_start(volume.waiters)
    held = f"Volume {volume.name} fits one node at a time, and is held by {context.name}; for which pod is not known."
    return volume_finding(
        context,
        volume,
        Severity.INFO if context.recent(since, _HANDOVER_SECONDS) else Severity.WARNING,
        sentences(held, who_waits(volume)),
        f"Look for the pod that uses it on {context.name}. {_MAY_BE_MOUNTED}",
        since=since,
    )


def _eviction_frees(node: Node, pods: list[Pod]) -> bool:
    """Whether eviction alone frees the volume, as a deleting pod with no running container counts as terminated."""
    # A file may have cut a running pod's statuses.
    idle = all(pod.idle and (pod.status.container_statuses or pod.status.phase == "Pending") for pod in pods)
    return idle and len(evicted_pods(node, pods)) == len(pods)


def _after_fence(context: RuleContext, fence: Taint, pods: list[Pod]) -> tuple[bool, str, str]:
    """Whether it clears, the outlook and the remedy. Even on a fenced node, a volume stays while a pod wants it."""
    evicted = {pod.key for pod in evicted_pods(context.node, pods)}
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


def _forced_detach(context: RuleContext, volume: VolumeDiagnosis) -> tuple[bool | None, str, tuple[Countdown, ...]]:
    """Whether it clears, the outlook and the countdown, for an unwanted volume in use on a node that is not Ready."""
    release = release_of(context.store, volume)
    if release.latest is None:
        timer = (
            "With default controller settings the detach is forced six minutes after the last pod left; when that "
            "was is unknown."
        )
        return True, sentences(timer, _DANGER), ()
    due = max(release.latest + FORCED_DETACH_SECONDS, ready_changed_at(context.node) or 0.0)
    if context.lasted(due, SLACK_SECONDS):
        return None, "The forced detach is overdue: it may be switched off, or the controller has restarted.", ()
    return True, _DANGER, (Countdown("the detach is forced", due, latest=release.seen is None),)


def _rivalry(holder: Pod, waiter: Pod) -> tuple[str, str]:
    """Why two pods want the same claim, and the remedy."""
    one, other = holder.metadata.controller, waiter.metadata.controller
    if one and other and one.kind == other.kind == "ReplicaSet":
        if one.name == other.name:
            remedy = "Run one replica, or give each its own claim with a StatefulSet."
            return "Storage is fine; two replicas share one claim.", remedy
        if deployment := rollout_between(holder, waiter):
            remedy = f"Set strategy.type: Recreate on Deployment {deployment}, which stops the old pod first."
            return "Storage is fine; the rollout is waiting on itself.", remedy
    remedy = "Stop one of the pods, or run both on one node. For a Deployment, use strategy.type: Recreate."
    return "Storage is fine; both want the same claim.", remedy
