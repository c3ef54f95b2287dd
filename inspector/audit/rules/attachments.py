"""Attaches and detaches that fail, hang or have lost their footing."""

from collections.abc import Iterator

from inspector.analysis.pods.status import is_creating
from inspector.analysis.volumes.mentions import VOLUME_KINDS
from inspector.analysis.volumes.states import VolumeState, volumes_on
from inspector.analysis.wording import listed, pod_names, quoted
from inspector.audit.causes.drivers import (
    lacks_csinode,
    mount_failures,
    peers_have_csinodes,
    reported_drivers,
)
from inspector.audit.causes.holdings import Holding, Trouble, holdings, stale_attachments
from inspector.audit.causes.node import is_dead, is_new
from inspector.audit.causes.pods import earliest_start, misplaced_pods
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.phrases import RETRIED, absent, check_first, for_age, sentences, undated
from inspector.audit.rule import Scope, rule
from inspector.model.kinds import ATTACHMENTS, LEASES, NODES, PODS, PVS, WARNINGS
from inspector.model.pod import Pod

_USES = (*VOLUME_KINDS, LEASES)
_AWAITED = (VolumeState.UNBOUND, VolumeState.BLOCKED, VolumeState.ATTACHING)
_ONLY_THEN = "Only once it shows the disk as free, remove the VolumeAttachment's finalizer; that detaches nothing."
_TWO_CAUSES = (
    "Two causes look alike here and need opposite remedies, so first look the volume up in the storage backend. If it "
    "is still attached, leave the finalizer, and cordon and repair or replace the node. If it is already detached, "
    "only the VolumeAttachment's finalizer is left to remove."
)


@rule("attach-failed", needs=(ATTACHMENTS,), uses=_USES, scope=Scope.NAME)
def attach_failed(context: RuleContext) -> Iterator[Finding]:
    """The driver reports an error when it attaches a volume.

    Information at first, as attaches are retried, and a warning once the attachment is `error-seconds` old.
    """
    for holding in holdings(context, Trouble.ATTACH_FAILED):
        if _is_about_registration(context, holding) or _is_misplaced(context, holding):
            continue
        since = holding.created_at
        holders = listed([other.node for other in holding.others if other.present])
        yield holding.finding(
            context,
            Severity.INFO if context.recent(since, context.thresholds.error_seconds) else Severity.WARNING,
            sentences(
                for_age(
                    f"Volume {holding.name} has failed to attach to {context.name}", since, f": {quoted(holding.error)}"
                ),
                _needed_by(holding),
                holders and f"It also has an attachment on {holders}.",
                _oldest_failure(context, holding),
            ),
            "Look the volume and the machine up in the storage backend, and read the log of the driver's controller.",
            since=since,
            outlook=RETRIED,
        )


@rule("detach-failed", needs=(ATTACHMENTS,), uses=_USES, scope=Scope.NAME)
def detach_failed(context: RuleContext) -> Iterator[Finding]:
    """The driver reports an error when it detaches a volume.

    A warning `error-seconds` after the attachment's deletion; critical on a dead node. A disk that is already detached
    and one that cannot be detached look the same from the cluster, so no command is offered.
    """
    for holding in holdings(context, Trouble.DETACH_FAILED):
        since = holding.deleted_at
        system = context.found.status.node_info.operating_system if context.found else ""
        severity = Severity.INFO if context.recent(since, context.thresholds.error_seconds) else Severity.WARNING
        yield holding.finding(
            context,
            Severity.CRITICAL if context.once(is_dead) else severity,
            sentences(
                for_age(
                    f"Volume {holding.name} has failed to detach from {context.name}",
                    since,
                    f": {quoted(holding.error)}",
                ),
                "The node runs Windows." * (system == "windows"),
                holding.waiting,
                _oldest_failure(context, holding),
            ),
            _TWO_CAUSES,
            since=since,
            outlook=RETRIED,
            evidence=(("Operating system", system),),
        )


@rule("attach-stuck", needs=(ATTACHMENTS,), uses=_USES, scope=Scope.NAME)
def attach_stuck(context: RuleContext) -> Iterator[Finding]:
    """A volume that a pod needs is not attached after `volume-seconds`, and nothing reports an error.

    Says which step is missing: the VolumeAttachment, the driver's answer, or the entry in the node's status. Where
    the start is unknown, it is information. The time that we saw it wait for another node does not count.
    """
    came_free_at = _came_free_at(context)
    for holding in holdings(context, Trouble.ATTACHING):
        facts, attachment = holding.facts, holding.facts.attachment
        since = holding.created_at or came_free_at.get(facts.id) or earliest_start(facts.wanting_pods)
        if context.recent(since, context.thresholds.volume_seconds):
            continue
        if _lacks_driver(context, holding) or _is_misplaced(context, holding):
            continue
        if attachment is not None and not attachment.status.attached:
            step = "The driver has not answered its VolumeAttachment."
            remedy = f"Check that the controller pod of {attachment.spec.attacher} runs, and read its attacher's log."
        elif facts.wanting_pods and all(map(_has_started, facts.wanting_pods)):
            continue
        else:
            step = "The controller has not reported it attached in the node's status."
            if attachment is not None:
                step = "The driver calls it attached, but the controller has not put it in the node's status."
            remedy = "Move the pod to another node. If that fails too, check or restart the controller manager."
        waits = for_age(f"Volume {holding.name} has been waiting", since, f" to attach to {context.name}.")
        message = sentences(waits, step, _needed_by(holding), _oldest_failure(context, holding))
        yield holding.finding(context, Severity.WARNING if since else Severity.INFO, message, remedy, since=since)


@rule("detach-stuck", needs=(ATTACHMENTS,), uses=_USES, scope=Scope.NAME)
def detach_stuck(context: RuleContext) -> Iterator[Finding]:
    """A volume is not detached after `volume-seconds`, and nothing reports an error.

    Either its VolumeAttachment is being deleted, or no pod needs it and the controller has not begun. The latter
    counts from when the last pod left or, failing that, from the kubelet's last status post. Until one of these is old
    enough, a detach with an unknown start is information.
    """
    for holding in holdings(context, Trouble.DETACHING):
        start, known = (holding.deleted_at, True) if holding.deleted_at else holding.unwanted_since(context)
        stuck = context.lasted(start, context.thresholds.volume_seconds)
        if known and not stuck:
            continue
        if holding.deleted_at:
            message = for_age(
                f"Volume {holding.name} has been detaching from {context.name}",
                start,
                ", with no answer from the driver.",
            )
            remedy = f"Check that the driver's controller pod runs, and read its attacher's log. {_TWO_CAUSES}"
        else:
            message = (
                f"Volume {holding.name} is attached to {context.name}, where no pod needs it and it is not in use, "
                "but no detach has begun."
            )
            remedy = check_first(context, PODS, "no pod there uses it") + "If it lasts, check the controller manager."
        severity = Severity.CRITICAL if context.once(is_dead) else Severity.WARNING
        yield holding.finding(
            context,
            severity if stuck else Severity.INFO,
            sentences(message, holding.waiting, "" if stuck else undated(context)),
            remedy,
            since=start if known else None,
        )


@rule("attachment-orphaned", needs=(NODES, ATTACHMENTS), uses=_USES, scope=Scope.NAME)
def attachment_orphaned(context: RuleContext) -> Iterator[Finding]:
    """A VolumeAttachment names a node that no longer exists.

    Critical if a pod waits for the volume. A detach that is under way without an error gets `volume-seconds`.
    """
    for holding in holdings(context, Trouble.ORPHANED):
        since = holding.deleted_at or context.memory.departed.get(context.name)
        grace = context.thresholds.error_seconds if holding.error else context.thresholds.volume_seconds
        if context.recent(since, grace):
            continue
        attached = [other.node for other in holding.others if other.attachment] + [context.name]
        gone = sum(context.store.is_gone(NODES, node) for node in attached)
        pv = holding.facts.pv
        remedy = f"Look the volume up in the storage backend. {_ONLY_THEN}"
        if not holding.deleted_at:
            remedy = (
                "A machine can outlive its Node, so confirm that it is off. If the attachment then stays, delete it in "
                "the ordinary way, which has the driver detach the volume."
            )
        yield holding.finding(
            context,
            Severity.CRITICAL if holding.waiters else Severity.WARNING,
            sentences(
                f"Volume {holding.name} is held by node {context.name}, which "
                f"{absent(context, NODES, 'no longer exists')}.",
                holding.waiting,
                f"The volume has {len(attached)} attachments, {gone} of them on such nodes." * (len(attached) > 1),
                f"Its PV {absent(context, PVS, 'is gone')} too." * bool(pv and context.store.is_gone(PVS, pv)),
                holding.error and f"The driver says: {quoted(holding.error)}",
            ),
            check_first(context, NODES, "the node is gone") + remedy,
            since=since,
            clears=False if holding.deleted_at else None,
            outlook=""
            if holding.deleted_at
            else "With default settings the controller starts a detach within six minutes of a node's deletion.",
        )


@rule("attachment-pv-missing", needs=(PVS, ATTACHMENTS), uses=_USES, scope=Scope.NAME)
def attachment_pv_missing(context: RuleContext) -> Iterator[Finding]:
    """A VolumeAttachment names a PersistentVolume that no longer exists.

    The attacher needs the PV to detach, so this never clears, and it can hold up the node's deletion.
    """
    for holding in holdings(context, Trouble.PV_MISSING):
        if context.recent(holding.deleted_at or holding.created_at, context.thresholds.error_seconds):
            continue
        deleting = context.found is not None and context.found.metadata.deletion_timestamp is not None
        mounted = holding.facts.in_use or holding.facts.wanting_pods
        yield holding.finding(
            context,
            Severity.WARNING,
            sentences(
                f"An attachment on {context.name} is for PV {holding.facts.pv}, which "
                f"{absent(context, PVS, 'is gone')}.",
                "Without its PV it cannot detach.",
                "It may be blocking this node's deletion." * deleting,
                holding.error and f"The driver says: {quoted(holding.error)}",
            ),
            check_first(context, PVS, "the PV is gone")
            + "It may still be mounted: stop the pod that uses it first, or a detach can corrupt it. " * bool(mounted)
            + f"Detach the disk in the storage backend if need be. {_ONLY_THEN}"
            + " Leave the node's finalizer alone." * deleting,
            since=holding.deleted_at,
            clears=False,
        )


@rule("attachment-stale", needs=(NODES, ATTACHMENTS), uses=(*_USES, WARNINGS))
def attachment_stale(context: RuleContext) -> Iterator[Finding]:
    """An attachment was made to an earlier machine of this node's name.

    Its node ID differs from the one in the CSINode, or it is older than the Node.
    """
    for facts, sign in context.once(stale_attachments):
        if context.once(is_dead):
            return
        holding = Holding(None, facts, "", [])
        event = next((event for pod, event in context.once(mount_failures) if pod in facts.pods), None)
        yield holding.finding(
            context,
            Severity.WARNING,
            sentences(
                f"Volume {holding.name} counts as attached to {context.name}, but {sign}.",
                "If the machine was replaced, the disk is not there and mounts fail.",
                f"The kubelet says: {quoted(event.message)}" if event else "",
            ),
            "Check in the storage backend which machine has the disk. Only if it is not this one, delete the "
            "VolumeAttachment in the ordinary way, so that it is attached again: detaching a mounted volume "
            "can corrupt it.",
            clears=False,
        )


def _has_started(pod: Pod) -> bool:
    return pod.status.phase == "Running" and not is_creating(pod)


def _needed_by(holding: Holding) -> str:
    pods = holding.facts.wanting_pods
    return f"It is needed by {pod_names(pods)}." if pods else ""


def _lacks_driver(context: RuleContext, holding: Holding) -> bool:
    backing = holding.facts.backing
    return backing is not None and backing.driver in reported_drivers(context)


def _is_misplaced(context: RuleContext, holding: Holding) -> bool:
    """`volume-topology` names the cause."""
    return any(pv == holding.facts.pv for _, pv, _ in context.once(misplaced_pods)) and not is_new(context)


def _is_about_registration(context: RuleContext, holding: Holding) -> bool:
    """The error only repeats `csi-driver-missing` or `csinode-missing`."""
    if "csinode" not in holding.error.lower() and "NodeID" not in holding.error:
        return False
    return _lacks_driver(context, holding) or (lacks_csinode(context) and peers_have_csinodes(context))


def _came_free_at(context: RuleContext) -> dict[str, float | None]:
    """By volume: when we saw that nothing stood in its attach's way any more."""
    free = {each.facts.id for each in holdings(context, Trouble.ATTACHING)}
    awaited = (each.facts for each in volumes_on(context.store, context.name) if each.state in _AWAITED)
    return {each.id: context.began(each.claim or each.id, each.id in free) for each in awaited}


def _oldest_failure(context: RuleContext, holding: Holding) -> str:
    """Some drivers back off for a whole node."""
    failing = holdings(context, Trouble.DETACH_FAILED) + holdings(context, Trouble.ATTACH_FAILED)
    oldest = min(failing, key=lambda each: each.deleted_at or each.created_at or 0.0, default=None)
    if oldest is None or oldest is holding:
        return "It is the oldest failure on this node, and may be holding up the rest." * (len(failing) > 1)
    return f"The oldest failure here, of {oldest.name}, may be holding it up."
