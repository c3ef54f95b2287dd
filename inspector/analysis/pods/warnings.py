"""The Warning events of a pod."""

from inspector.model.event import Event
from inspector.model.kinds import WARNINGS
from inspector.model.pod import Pod
from inspector.model.units import epoch
from inspector.store.store import Store


def warnings_of(store: Store, pod: Pod) -> list[Event]:
    """The oldest first."""
    own = (event for event in store.events_about(WARNINGS, "Pod", pod.key) if is_about(event, pod))
    return sorted(own, key=lambda event: (epoch(event.last_seen) or 0.0, event.key))


def is_about(event: Event, pod: Pod) -> bool:
    """A StatefulSet's pod keeps its name when it is made anew, and the kubelet knows a static pod by its hash."""
    meta = pod.metadata
    return not meta.uid or event.involved_object.uid in ("", meta.uid, meta.annotations.config_hash)
