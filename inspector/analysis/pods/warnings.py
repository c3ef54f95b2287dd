"""The Warning events of a pod."""

from inspector.model.event import Event
from inspector.model.kinds import WARNINGS
from inspector.model.meta import find_condition
from inspector.model.pod import Pod
from inspector.model.units import epoch
from inspector.store.store import Store

MOUNT_REASONS = ("FailedMount", "FailedMapVolume")
SANDBOX_REASONS = ("FailedCreatePodSandBox", "NetworkNotReady")


def warnings_of(store: Store, pod: Pod) -> list[Event]:
    """The pod's Warning events, the oldest first."""
    own = (event for event in store.events_about(WARNINGS, "Pod", pod.key) if is_about(event, pod))
    return sorted(own, key=lambda event: (epoch(event.last_seen) or 0.0, event.key))


def is_about(event: Event, pod: Pod) -> bool:
    """Whether the event is about this pod, and not an earlier one of its name. A static pod goes by its hash."""
    meta = pod.metadata
    return not meta.uid or event.involved_object.uid in ("", meta.uid, meta.annotations.config_hash)


def is_timeout(event: Event) -> bool:
    """Whether the event is a mere timeout, which follows from an error beside it or from a wait for an attach."""
    return "timed out waiting" in event.message


def is_overcome(event: Event, pod: Pod) -> bool:
    """Whether a mount or sandbox warning is over. Mounts come first, so a later sandbox shows that both worked."""
    sandbox = find_condition(pod.status.conditions, "PodReadyToStartContainers")
    made_at = sandbox.last_transition_time if sandbox and sandbox.status == "True" else None
    before = made_at is not None and event.last_seen is not None and event.last_seen <= made_at
    return before and event.reason in MOUNT_REASONS + SANDBOX_REASONS
