"""The Warning events of a pod."""

from collections.abc import Collection

from inspector.analysis.errors.known import error_of_event
from inspector.analysis.pods.status import starting_since
from inspector.model.event import Event
from inspector.model.kinds import WARNINGS
from inspector.model.meta import find_condition
from inspector.model.pod import Pod
from inspector.model.units import epoch
from inspector.store.store import Store

MOUNT_REASONS = ("FailedMount", "FailedMapVolume")
# A warning too, though nothing fails: the mount is done, and the kubelet is applying fsGroup.
CHANGING_OWNERS = "VolumePermissionChangeInProgress"
SANDBOX_REASONS = ("FailedCreatePodSandBox", "NetworkNotReady")
# As long as the API server keeps an event. The kubelet repeats a warning far sooner while it applies.
APPLIES_SECONDS = 3600


def warnings_of(store: Store, pod: Pod) -> list[Event]:
    """The pod's Warning events, the oldest first."""
    own = (event for event in store.events_about(WARNINGS, "Pod", pod.key) if is_about(event, pod))
    return sorted(own, key=lambda event: (epoch(event.last_seen) or 0.0, event.key))


def current_warning(
    store: Store, pod: Pod, now: float, settle_seconds: float, reasons: Collection[str] = ()
) -> Event | None:
    """The pod's newest warning that still applies, with one of these reasons if any are given.

    One from the pod's first `settle_seconds` that never came again does not apply. One that names a cause comes
    before a newer one that is a mere symptom, such as a timeout.
    """
    settled_at = (starting_since(pod) or 0.0) + settle_seconds
    current = []
    for event in warnings_of(store, pod):
        seen = epoch(event.last_seen)
        applies = seen is None or (seen >= settled_at and seen + APPLIES_SECONDS > now)
        if applies and (event.reason in reasons or not reasons) and not is_overcome(event, pod):
            current.append(event)
    return max(reversed(current), key=lambda each: not _is_symptom(each), default=None)


def is_about(event: Event, pod: Pod) -> bool:
    """Whether the event is about this pod, and not an earlier one of its name. A static pod goes by its hash."""
    meta = pod.metadata
    if meta.uid and event.involved_object.uid:
        return event.involved_object.uid in (meta.uid, meta.annotations.config_hash)
    # Without a UID, only the place and the time tell. A mirror pod can be younger than its static pod.
    if event.nodes() not in ((), pod.nodes()):
        return False
    seen, created = epoch(event.last_seen), epoch(meta.creation_timestamp)
    return pod.is_mirror or seen is None or created is None or seen >= created


def is_timeout(event: Event) -> bool:
    """Whether the event is a mere timeout, which follows from an error beside it or from a wait for an attach."""
    return "timed out waiting" in event.message


def is_overcome(event: Event, pod: Pod) -> bool:
    """Whether a mount or sandbox warning is over. Mounts come first, so a later sandbox shows that both worked."""
    sandbox = find_condition(pod.status.conditions, "PodReadyToStartContainers")
    made_at = sandbox.last_transition_time if sandbox and sandbox.status == "True" else None
    before = made_at is not None and event.last_seen is not None and event.last_seen <= made_at
    return before and event.reason in (*MOUNT_REASONS, *SANDBOX_REASONS, CHANGING_OWNERS)


def _is_symptom(event: Event) -> bool:
    error = error_of_event(event)
    return error.vague if error else is_timeout(event)
