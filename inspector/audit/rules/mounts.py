"""Mounts that fail."""

import re
from collections.abc import Iterator

from inspector.analysis.errors.known import error_of_event
from inspector.analysis.pods.blockers import BlockerKind
from inspector.analysis.volumes.claims import pod_volumes
from inspector.analysis.volumes.facts import VOLUME_KINDS
from inspector.analysis.volumes.waits import unknown_driver
from inspector.analysis.wording import pod_names, pod_objects, quoted
from inspector.audit.context import RuleContext
from inspector.audit.drivers import mount_failures
from inspector.audit.finding import Finding, Severity
from inspector.audit.grace import VOLUME_RULES, blockers_of, earliest_start, is_blocker_reported
from inspector.audit.phrases import RETRIED, for_age
from inspector.audit.remedies import following
from inspector.audit.rule import rule
from inspector.model.event import Event
from inspector.model.kinds import DAEMON_SETS, NODES, PODS, WARNINGS
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef


@rule("mount-failing", needs=(NODES, PODS, WARNINGS), uses=(*VOLUME_KINDS, DAEMON_SETS), defers_to=VOLUME_RULES)
def mount_failing(context: RuleContext) -> Iterator[Finding]:
    """The kubelet keeps failing to mount a volume for a pod that has not started.

    The error is read from the pod's warning events, and is reported after `pod-settle-seconds`. It is not reported if a
    finding on the attachment or the driver explains it. Pods with the same error share one finding. A pod that lost its
    containers in a reboot counts as not started.
    """
    groups: dict[str, list[tuple[Pod, Event]]] = {}
    for pod, event in context.once(mount_failures):
        if not unknown_driver(event) and not _waits_for_a_volume(context, pod):
            groups.setdefault(re.sub(r'for volume "[^"]*"|\[[^]]*\]', "", event.message), []).append((pod, event))
    for group in groups.values():
        pods, event = [pod for pod, _ in group], group[0][1]
        message = event.message
        since = earliest_start(pods)
        volumes = [each for pod in pods for each in pod_volumes(context.store, pod) if each.claim]
        volumes = [each for each in volumes if f'"{each.pv}"' in message] or volumes
        finding = context.finding(
            Severity.WARNING,
            for_age(f"A mount for {pod_names(pods)} on {context.name} has been failing", since, f": {quoted(message)}"),
            "Read the kubelet's log and, for a CSI volume, that of the driver's node plugin. For a disk, check in the "
            "storage backend that this machine really has it.",
            about=ObjectRef("pod", pods[0].key),
            related=pod_objects(pods[1:]) + tuple(ObjectRef("pvc", each.claim) for each in volumes),
            since=since,
            outlook=RETRIED,
            evidence=tuple(
                (f"Volume handle of {each.pv}", each.backing.handle) for each in volumes[:3] if each.backing
            ),
        )
        yield following(finding, error_of_event(event))


def _waits_for_a_volume(context: RuleContext, pod: Pod) -> bool:
    """Whether the mount cannot work yet: a volume is not attached, or another finding says what is in the way."""
    if context.reported(ObjectRef("pod", pod.key)):
        return True
    return any(
        (each.kind is BlockerKind.VOLUME_NOT_ATTACHED and each.certain) or is_blocker_reported(context, each)
        for each in blockers_of(context, pod)
    )
