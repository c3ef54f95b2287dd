"""Attaches and detaches that fail or hang."""

from collections.abc import Iterator

from inspector.analysis.errors.known import Operation, known_error
from inspector.analysis.pods.status import is_creating
from inspector.analysis.volumes.diagnosis import VolumeDiagnosis, VolumeProblem
from inspector.analysis.volumes.facts import VOLUME_KINDS
from inspector.analysis.volumes.states import VolumeState, volumes_on
from inspector.analysis.wording import listed, pod_names, pod_objects, quoted
from inspector.audit.context import RuleContext
from inspector.audit.drivers import (
    peers_have_csinodes,
    unregistered_drivers,
)
from inspector.audit.finding import Finding, Severity
from inspector.audit.grace import earliest_start, node_liveness
from inspector.audit.phrases import RETRIED, check_first, for_age, sentences, undated
from inspector.audit.remedies import following
from inspector.audit.rule import Scope, rule
from inspector.audit.volumes import diagnoses, unwanted_since, volume_finding, who_waits
from inspector.model.kinds import ATTACHMENTS, LEASES, PODS
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef

_USES = (*VOLUME_KINDS, LEASES)
_CAUSES_OF_NO_ATTACH = ("csi-driver-missing", "csinode-missing", "volume-topology")
_AWAITED = (VolumeState.UNBOUND, VolumeState.BLOCKED, VolumeState.ATTACHING)
_TWO_CAUSES = (
    "Two causes look alike here and need opposite remedies, so first look the volume up in the storage backend. If it "
    "is still attached, leave the finalizer, and cordon and repair or replace the node. If it is already detached, "
    "only the VolumeAttachment's finalizer is left to remove."
)


@rule("attach-failed", needs=(ATTACHMENTS,), uses=_USES, scope=Scope.NAME, defers_to=_CAUSES_OF_NO_ATTACH)
def attach_failed(context: RuleContext) -> Iterator[Finding]:
    """The CSI driver reports an error when it attaches a volume.

    Attaches are retried, so this is information at first. It becomes a warning once the VolumeAttachment is
    `error-seconds` old.
    """
    for volume in diagnoses(context, VolumeProblem.ATTACH_FAILED):
        if _is_about_registration(context, volume) or _is_misplaced(context, volume):
            continue
        since = volume.attach_started_at
        attached_on = listed([other.node for other in volume.others if other.present])
        finding = volume_finding(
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
        yield following(finding, known_error(volume.error, Operation.ATTACH))


@rule("detach-failed", needs=(ATTACHMENTS,), uses=_USES, scope=Scope.NAME)
def detach_failed(context: RuleContext) -> Iterator[Finding]:
    """The CSI driver reports an error when it detaches a volume.

    This becomes a warning `error-seconds` after the VolumeAttachment was deleted, and is critical on a dead node. From
    the cluster, a disk that is already detached looks the same as one that cannot be detached, so the finding offers no
    command.
    """
    for volume in diagnoses(context, VolumeProblem.DETACH_FAILED):
        since = volume.detach_started_at
        system = context.found.status.node_info.operating_system if context.found else ""
        severity = Severity.INFO if context.recent(since, context.thresholds.error_seconds) else Severity.WARNING
        finding = volume_finding(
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
        yield following(finding, known_error(volume.error, Operation.DETACH))


@rule("attach-stuck", needs=(ATTACHMENTS,), uses=_USES, scope=Scope.NAME, defers_to=_CAUSES_OF_NO_ATTACH)
def attach_stuck(context: RuleContext) -> Iterator[Finding]:
    """A volume that a pod needs is not attached after `volume-seconds`, and nothing reports an error.

    The finding says which step is missing: the VolumeAttachment, the driver's answer, or the entry in the node's
    status. It is only information if the start of the wait is unknown. Time in which the volume was seen to wait for
    another node to let go of it does not count.
    """
    came_free_at = _came_free_at(context)
    for volume in diagnoses(context, VolumeProblem.ATTACHING):
        facts, attachment = volume.facts, volume.facts.attachment
        since = volume.attach_started_at or came_free_at.get(facts.id) or earliest_start(facts.wanting_pods)
        if context.recent(since, context.thresholds.volume_seconds):
            continue
        if _lacks_driver(context, volume) or _is_misplaced(context, volume):
            continue
        if facts.attach_pending:
            step = "The driver has not answered its VolumeAttachment."
            remedy = f"Check that the controller pod of {facts.driver} runs, and read its attacher's log."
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

    Either the driver has not answered the deletion of the VolumeAttachment, or no pod needs the volume and the
    controller has not begun to detach it. In the second case the wait counts from when the last pod left. If that is
    unknown, it counts from when the kubelet last posted its status, and the finding is information until then.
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


def _has_started(pod: Pod) -> bool:
    return pod.status.phase == "Running" and not is_creating(pod)


def _needed_by(volume: VolumeDiagnosis) -> str:
    pods = volume.facts.wanting_pods
    return f"It is needed by {pod_names(pods)}." if pods else ""


def _lacks_driver(context: RuleContext, volume: VolumeDiagnosis) -> bool:
    """Whether `csi-driver-missing` reports that pods wait for the volume's driver."""
    waiting = context.once(unregistered_drivers).get(volume.facts.driver, [])
    return context.reported(*pod_objects(waiting), by=("csi-driver-missing",))


def _is_misplaced(context: RuleContext, volume: VolumeDiagnosis) -> bool:
    """Whether `volume-topology` reports that the volume is tied to other nodes."""
    return context.reported(ObjectRef("pv", volume.facts.pv), by=("volume-topology",))


def _is_about_registration(context: RuleContext, volume: VolumeDiagnosis) -> bool:
    """Whether the attach error only repeats `csi-driver-missing` or `csinode-missing`."""
    if "csinode" not in volume.error.lower() and "NodeID" not in volume.error:
        return False
    if context.reported(ObjectRef("node", context.name), by=("csinode-missing",)):
        return peers_have_csinodes(context)  # otherwise that finding may be only information
    return _lacks_driver(context, volume)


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
