"""Attaches and detaches that fail or hang, and attachments whose node, PV or machine is gone."""

from collections.abc import Iterator

from inspector.analysis.nodes.countdowns import FORCED_DETACH_SECONDS
from inspector.analysis.pods.status import is_creating
from inspector.analysis.volumes.diagnosis import VolumeDiagnosis, VolumeProblem, diagnose, release_of, stale_attachments
from inspector.analysis.volumes.facts import VOLUME_KINDS
from inspector.analysis.volumes.states import VolumeState, volumes_on
from inspector.analysis.wording import listed, pod_names, quoted
from inspector.audit.context import RuleContext
from inspector.audit.drivers import (
    lacks_csinode,
    mount_failures,
    peers_have_csinodes,
    reported_drivers,
)
from inspector.audit.finding import Countdown, Finding, Severity
from inspector.audit.grace import SLACK_SECONDS, earliest_start, is_new, misplaced_pods, node_liveness
from inspector.audit.phrases import RETRIED, absent, check_first, for_age, sentences, undated
from inspector.audit.rule import Scope, rule
from inspector.audit.volumes import diagnoses, unwanted_since, volume_finding, who_waits
from inspector.model.kinds import ATTACHMENTS, LEASES, NODES, PODS, PVS, WARNINGS
from inspector.model.pod import Pod

_USES = (*VOLUME_KINDS, LEASES)
_AWAITED = (VolumeState.UNBOUND, VolumeState.BLOCKED, VolumeState.ATTACHING)
_ONLY_THEN = "Only once it shows the disk as free, remove the VolumeAttachment's finalizer; that detaches nothing."
_STOP_THE_POD = "It may still be mounted: stop the pod that uses it first, or a detach can corrupt it."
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
    for volume in diagnoses(context, VolumeProblem.ATTACH_FAILED):
        if _is_about_registration(context, volume) or _is_misplaced(context, volume):
            continue
        since = volume.attach_started_at
        attached_on = listed([other.node for other in volume.others if other.present])
        yield volume_finding(
            context,
            volume,
            Severity.INFO if context.recent(since, context.thresholds.error_seconds) else Severity.WARNING,
            sentences(
                for_age(
                    f"Volume {volume.name} has failed to attach to {context.name}", since, f": {quoted(volume.error)}"
                ),
                _needed_by(volume),
                f"It also has an attachment on {attached_on}." if attached_on else "",
                _oldest_failure(context, volume),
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
    for volume in diagnoses(context, VolumeProblem.DETACH_FAILED):
        since = volume.detach_started_at
        system = context.found.status.node_info.operating_system if context.found else ""
        severity = Severity.INFO if context.recent(since, context.thresholds.error_seconds) else Severity.WARNING
        yield volume_finding(
            context,
            volume,
            Severity.CRITICAL if context.once(node_liveness).dead else severity,
            sentences(
                for_age(
                    f"Volume {volume.name} has failed to detach from {context.name}",
                    since,
                    f": {quoted(volume.error)}",
                ),
                "The node runs Windows." if system == "windows" else "",
                who_waits(volume),
                _oldest_failure(context, volume),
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
    for volume in diagnoses(context, VolumeProblem.ATTACHING):
        facts, attachment = volume.facts, volume.facts.attachment
        since = volume.attach_started_at or came_free_at.get(facts.id) or earliest_start(facts.wanting_pods)
        if context.recent(since, context.thresholds.volume_seconds):
            continue
        if _lacks_driver(context, volume) or _is_misplaced(context, volume):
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
        if facts.attached:
            waits = for_age(f"Volume {volume.name} is listed as attached to {context.name}, but unconfirmed", since)
        else:
            waits = for_age(f"Volume {volume.name} has been waiting", since, f" to attach to {context.name}.")
        message = sentences(waits, step, _needed_by(volume), _oldest_failure(context, volume))
        yield volume_finding(
            context, volume, Severity.WARNING if since else Severity.INFO, message, remedy, since=since
        )


@rule("detach-stuck", needs=(ATTACHMENTS,), uses=_USES, scope=Scope.NAME)
def detach_stuck(context: RuleContext) -> Iterator[Finding]:
    """A volume is not detached after `volume-seconds`, and nothing reports an error.

    Either its VolumeAttachment is being deleted, or no pod needs it and the controller has not begun. The latter
    counts from when the last pod left or, failing that, from the kubelet's last status post. Until one of these is old
    enough, a detach with an unknown start is information.
    """
    for volume in diagnoses(context, VolumeProblem.DETACHING):
        if volume.detach_started_at:
            start, known = volume.detach_started_at, True
        else:
            start, known = unwanted_since(context, volume)
        stuck = context.lasted(start, context.thresholds.volume_seconds)
        if known and not stuck:
            continue
        if volume.detach_started_at:
            message = for_age(
                f"Volume {volume.name} has been detaching from {context.name}",
                start,
                ", with no answer from the driver.",
            )
            remedy = f"Check that the driver's controller pod runs, and read its attacher's log. {_TWO_CAUSES}"
        else:
            message = (
                f"Volume {volume.name} is attached to {context.name}, where no pod needs it and it is not in use, "
                "but no detach has begun."
            )
            remedy = check_first(context, PODS, "no pod there uses it") + "If it lasts, check the controller manager."
        severity = Severity.CRITICAL if context.once(node_liveness).dead else Severity.WARNING
        yield volume_finding(
            context,
            volume,
            severity if stuck else Severity.INFO,
            sentences(
                message,
                f"The attach before it had failed: {quoted(volume.error)}" if volume.error else "",
                who_waits(volume),
                "" if stuck else undated(context),
            ),
            remedy,
            since=start if known else None,
        )


@rule("attachment-orphaned", needs=(NODES, ATTACHMENTS), uses=_USES, scope=Scope.NAME)
def attachment_orphaned(context: RuleContext) -> Iterator[Finding]:
    """A VolumeAttachment names a node that no longer exists.

    Critical if a pod waits for the volume. A detach that is under way without an error gets `volume-seconds`.
    """
    for volume in diagnoses(context, VolumeProblem.ORPHANED):
        since = volume.detach_started_at or context.memory.departed.get(context.name)
        grace = context.thresholds.error_seconds if volume.error else context.thresholds.volume_seconds
        if context.recent(since, grace):
            continue
        pv_gone = bool(volume.facts.pv) and context.store.is_gone(PVS, volume.facts.pv)
        outlook, countdowns = _detach_from_deleted_node(context, volume)
        if volume.facts.detach_started:
            remedy = f"Look the volume up in the storage backend. {_ONLY_THEN}"
        else:
            remedy = (
                "A machine can outlive its Node, so confirm that it is off. Only if the attachment is still there ten "
                "minutes after the node's pods have gone, delete it in the ordinary way, which has the driver detach "
                "the volume."
            )
        yield volume_finding(
            context,
            volume,
            Severity.CRITICAL if volume.waiters else Severity.WARNING,
            sentences(
                f"Volume {volume.name} is held by node {context.name}, which "
                f"{absent(context, NODES, 'no longer exists')}.",
                who_waits(volume),
                _other_attachments(context, volume),
                f"Its PV {absent(context, PVS, 'is gone')} too." if pv_gone else "",
                _driver_says(volume),
            ),
            check_first(context, NODES, "the node is gone") + remedy,
            since=since,
            clears=False if volume.detach_started_at else None,
            outlook=outlook,
            countdowns=countdowns,
        )


@rule("attachment-pv-missing", needs=(PVS, ATTACHMENTS), uses=_USES, scope=Scope.NAME)
def attachment_pv_missing(context: RuleContext) -> Iterator[Finding]:
    """A VolumeAttachment names a PersistentVolume that no longer exists.

    The attacher needs the PV to detach, so this never clears, and it can hold up the node's deletion.
    """
    for volume in diagnoses(context, VolumeProblem.PV_MISSING):
        if context.recent(volume.detach_started_at or volume.attach_started_at, context.thresholds.error_seconds):
            continue
        deleting = context.found is not None and context.found.metadata.deletion_timestamp is not None
        mounted = volume.facts.in_use or volume.facts.wanting_pods
        yield volume_finding(
            context,
            volume,
            Severity.WARNING,
            sentences(
                f"An attachment on {context.name} is for PV {volume.facts.pv}, which "
                f"{absent(context, PVS, 'is gone')}.",
                "Without its PV it cannot detach.",
                "It may be blocking this node's deletion." if deleting else "",
                _driver_says(volume),
            ),
            check_first(context, PVS, "the PV is gone")
            + sentences(
                _STOP_THE_POD if mounted else "",
                f"Detach the disk in the storage backend if need be. {_ONLY_THEN}",
                "Leave the node's finalizer alone." if deleting else "",
            ),
            since=volume.detach_started_at,
            clears=False,
        )


@rule("attachment-stale", needs=(NODES, ATTACHMENTS), uses=(*_USES, WARNINGS))
def attachment_stale(context: RuleContext) -> Iterator[Finding]:
    """An attachment was made to an earlier machine of this node's name.

    Its node ID differs from the one in the CSINode, or it is older than the Node.
    """
    for stale in stale_attachments(context.store, context.name):
        if context.once(node_liveness).dead:
            return
        volume, facts = diagnose(context.store, stale.volume, dead=False), stale.facts
        if stale.old_node_id:
            sign = f"it was attached to machine {stale.old_node_id}, and the node is now {stale.new_node_id}"
        else:
            sign = "its attachment is older than the Node"
        event = next((event for pod, event in context.once(mount_failures) if pod in facts.pods), None)
        yield volume_finding(
            context,
            volume,
            Severity.WARNING,
            sentences(
                f"Volume {volume.name} counts as attached to {context.name}, but {sign}.",
                "If the machine was replaced, the disk is not there and mounts fail.",
                f"The kubelet says: {quoted(event.message)}" if event else "",
            ),
            "Check in the storage backend which machine has the disk. Only if it is not this one, delete the "
            "VolumeAttachment in the ordinary way, so that it is attached again: detaching a mounted volume "
            "can corrupt it.",
            clears=False,
        )


def _detach_from_deleted_node(context: RuleContext, volume: VolumeDiagnosis) -> tuple[str, tuple[Countdown, ...]]:
    """The outlook and its countdown. The controller's six minutes begin only once the node's pods have been removed."""
    if volume.facts.detach_started:
        return "", ()
    if pods := volume.facts.wanting_pods:
        return (
            f"The garbage collector removes {pod_names(pods)} about a minute after the node's deletion. With default "
            "settings the controller starts a detach within six minutes of that."
        ), ()
    released = release_of(context.store, volume).latest
    departed = context.memory.departed.get(context.name)
    if released is None or departed is None:
        return (
            "With default settings the controller starts a detach within six minutes of the removal of the node's "
            "pods, which makes about seven minutes from the node's deletion."
        ), ()
    due = max(released + FORCED_DETACH_SECONDS, departed)
    if context.lasted(due, SLACK_SECONDS):
        return "The detach is overdue: forced detaches may be switched off, or the controller has restarted.", ()
    return "", (Countdown("the detach starts", due, latest=True),)


def _other_attachments(context: RuleContext, volume: VolumeDiagnosis) -> str:
    nodes = [other.node for other in volume.others if other.attachment]
    if not nodes:
        return ""
    gone = 1 + sum(context.store.is_gone(NODES, node) for node in nodes)
    return f"The volume has {len(nodes) + 1} attachments, {gone} of them on such nodes."


def _driver_says(volume: VolumeDiagnosis) -> str:
    return f"The driver says: {quoted(volume.error)}" if volume.error else ""


def _has_started(pod: Pod) -> bool:
    return pod.status.phase == "Running" and not is_creating(pod)


def _needed_by(volume: VolumeDiagnosis) -> str:
    pods = volume.facts.wanting_pods
    return f"It is needed by {pod_names(pods)}." if pods else ""


def _lacks_driver(context: RuleContext, volume: VolumeDiagnosis) -> bool:
    return volume.facts.driver in reported_drivers(context)


def _is_misplaced(context: RuleContext, volume: VolumeDiagnosis) -> bool:
    """Whether the volume is tied to other nodes, which `volume-topology` reports."""
    return any(pv == volume.facts.pv for _, pv, _ in context.once(misplaced_pods)) and not is_new(context)


def _is_about_registration(context: RuleContext, volume: VolumeDiagnosis) -> bool:
    """Whether the attach error only repeats `csi-driver-missing` or `csinode-missing`."""
    if "csinode" not in volume.error.lower() and "NodeID" not in volume.error:
        return False
    return _lacks_driver(context, volume) or (lacks_csinode(context) and peers_have_csinodes(context))


def _came_free_at(context: RuleContext) -> dict[str, float | None]:
    """When we saw that nothing stood in the way of each volume's attach any more, by the volume's ID."""
    free = {each.facts.id for each in diagnoses(context, VolumeProblem.ATTACHING)}
    awaited = (each.facts for each in volumes_on(context.store, context.name) if each.state in _AWAITED)
    return {each.id: context.began(each.claim or each.id, each.id in free) for each in awaited}


def _oldest_failure(context: RuleContext, volume: VolumeDiagnosis) -> str:
    """A sentence on the node's oldest failure, since some drivers back off for the whole node after one."""
    failing = diagnoses(context, VolumeProblem.DETACH_FAILED) + diagnoses(context, VolumeProblem.ATTACH_FAILED)
    oldest = min(failing, key=lambda each: each.detach_started_at or each.attach_started_at or 0.0, default=None)
    if oldest is not None and oldest is not volume:
        return f"The oldest failure here, of {oldest.name}, may be holding it up."
    return "It is the oldest failure on this node, and may be holding up the rest." if len(failing) > 1 else ""
