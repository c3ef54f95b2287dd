"""Attachments whose node, PersistentVolume or machine is gone."""

from collections.abc import Iterator

from inspector.analysis.nodes.countdowns import FORCED_DETACH_SECONDS
from inspector.analysis.volumes.diagnosis import VolumeDiagnosis, VolumeProblem, diagnose, release_of, stale_attachments
from inspector.analysis.volumes.facts import VOLUME_KINDS
from inspector.analysis.wording import pod_names, quoted
from inspector.audit.context import RuleContext
from inspector.audit.drivers import (
    mount_failures,
)
from inspector.audit.finding import Countdown, Finding, Severity
from inspector.audit.grace import SLACK_SECONDS, node_liveness
from inspector.audit.phrases import absent, check_first, sentences
from inspector.audit.rule import Scope, rule
from inspector.audit.volumes import diagnoses, volume_finding, who_waits
from inspector.model.kinds import ATTACHMENTS, LEASES, NODES, PVS, WARNINGS

_USES = (*VOLUME_KINDS, LEASES)
_ONLY_THEN = "Only once it shows the disk as free, remove the VolumeAttachment's finalizer; that detaches nothing."
_STOP_THE_POD = "It may still be mounted: stop the pod that uses it first, or a detach can corrupt it."


@rule("attachment-orphaned", needs=(NODES, ATTACHMENTS), uses=_USES, scope=Scope.NAME)
def attachment_orphaned(context: RuleContext) -> Iterator[Finding]:
    """A VolumeAttachment names a node that no longer exists.

    This is critical if a pod waits for the volume, and otherwise a warning. A detach that is under way without an error
    is given `volume-seconds` to finish.
    """
    for volume in diagnoses(context, VolumeProblem.ORPHANED):
        since = volume.detach_started_at or context.memory.departed.get(context.name)
        grace = context.thresholds.error_seconds if volume.error else context.thresholds.volume_seconds
        if context.recent(since, grace):
            continue
        tie = "is held by" if volume.facts.holds else "has an unfinished attach to"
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
                f"Volume {volume.name} {tie} node {context.name}, which {absent(context, NODES, 'no longer exists')}.",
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

    The attacher needs the PersistentVolume to detach the disk, so this never clears by itself. It can also hold up the
    node's deletion.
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
    """A volume was attached to an earlier machine that had this node's name.

    Either the node ID in the VolumeAttachment differs from the one in the CSINode, or the VolumeAttachment is older
    than the Node.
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
