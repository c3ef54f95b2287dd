"""The events of a node, its pods and its volumes, with repeats folded."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from inspector.analysis.pods.warnings import is_about
from inspector.analysis.volumes.facts import volume_facts
from inspector.model.coverage import State
from inspector.model.event import Event
from inspector.model.kinds import EVENTS, PODS, WARNINGS, Kind
from inspector.model.meta import key_of
from inspector.model.refs import ObjectRef
from inspector.model.units import epoch
from inspector.store.store import Store

_SHORT_KINDS = {"PersistentVolumeClaim": "pvc", "PersistentVolume": "pv"}


@dataclass(frozen=True, slots=True)
class FoldedEvent:
    """An event on one node, together with its repeats."""

    node: str
    latest: Event
    count: int
    first_seen: datetime | None


def subject_key(event: Event) -> str:
    about = event.involved_object
    return about.name if about.kind in ("Node", "PersistentVolume") else key_of(about.namespace, about.name)


def subject_of_event(event: Event) -> ObjectRef:
    """The object that an event is about."""
    kind = event.involved_object.kind
    return ObjectRef(_SHORT_KINDS.get(kind, kind.lower()), subject_key(event))


def reporter(event: Event) -> str:
    return event.source.component or event.reporting_component


def identity(event: Event) -> tuple[str, ...]:
    """Events that agree in this are repeats of one another."""
    return event.involved_object.kind, subject_key(event), event.type, event.reason, reporter(event), event.message


def node_events(store: Store, node: str) -> list[FoldedEvent]:
    """The events of a node, its pods and its volumes. A snapshot from a lost server may hold only the warnings."""
    only_warnings = store.coverage(WARNINGS).state is State.STALE and not store.coverage(EVENTS).has_data
    kind = WARNINGS if only_warnings else EVENTS
    repeats: dict[tuple[str, ...], dict[str, Event]] = {}
    for event in _concerning(store, kind, node):
        repeats.setdefault(identity(event), {})[event.key] = event
    return [
        FoldedEvent(
            node,
            max(events.values(), key=lambda each: (epoch(each.last_seen) or 0, each.key)),
            sum(each.occurrences for each in events.values()),
            min((each.first_seen for each in events.values() if each.first_seen), default=None),
        )
        for events in repeats.values()
    ]


def _concerning(store: Store, kind: Kind[Event], node: str) -> Iterator[Event]:
    own = store.on_node(kind, node)  # the node's, and what its kubelet reported, also of pods that are gone
    yield from own
    # What controllers said of those pods names no node, but has the same UID.
    reported = {(subject_key(each), each.involved_object.uid) for each in own if each.involved_object.uid}
    for key in {key for key, _ in reported}:
        for event in store.events_about(kind, "Pod", key):
            if (key, event.involved_object.uid) in reported and not event.nodes():
                yield event
    claims: set[str] = set()
    for pod in store.on_node(PODS, node):
        claims.update(pod.claim_keys())
        yield from (event for event in store.events_about(kind, "Pod", pod.key) if is_about(event, pod))
    volumes = volume_facts(store, node).values()
    for claim in claims.union(each.claim for each in volumes if each.claim):
        yield from store.events_about(kind, "PersistentVolumeClaim", claim)
    for volume in volumes:
        if volume.pv:
            yield from store.events_about(kind, "PersistentVolume", volume.pv)
