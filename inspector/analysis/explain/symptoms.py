"""What has gone wrong with an object lately, whether or not a rule explains it: warnings, restarts and terminations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from inspector.analysis.errors.known import KnownError, error_of_event
from inspector.analysis.inventory.events import identity, subject_of_event
from inspector.analysis.pods.status import ended_at, summarize
from inspector.analysis.pods.warnings import warnings_of
from inspector.model.event import Event
from inspector.model.kinds import ATTACHMENTS, PODS, WARNINGS
from inspector.model.pod import Pod, Terminated
from inspector.model.refs import ObjectRef
from inspector.model.units import epoch
from inspector.store.store import Store

# How far back the restarts and terminations of a node's pods count. A pod's own count for as long as it exists.
NODE_WINDOW_SECONDS = 86400


@dataclass(frozen=True, slots=True)
class WarningEvent:
    """A Warning event, with its repeats folded."""

    object: ObjectRef
    reason: str
    message: str
    count: int
    at: float | None  # the last time
    error: KnownError | None


@dataclass(frozen=True, slots=True)
class Restart:
    """A container that has been restarted, with how it last ended."""

    object: ObjectRef  # its pod
    container: str
    count: int
    reason: str  # such as OOMKilled; empty if the status has lost it
    exit_code: int | None
    at: float | None


@dataclass(frozen=True, slots=True)
class Termination:
    """A pod that has failed, as by an eviction, or a container that has ended badly and stays so."""

    object: ObjectRef  # the pod
    container: str  # empty for the whole pod
    reason: str
    message: str
    exit_code: int | None
    at: float | None


@dataclass(frozen=True, slots=True)
class Symptoms:
    """An object's warnings, restarts and terminations, each the newest first."""

    warnings: list[WarningEvent]
    restarts: list[Restart]
    terminations: list[Termination]
    pods: int  # how many were looked at
    warnings_known: bool  # the events that could be about it were all read

    def __bool__(self) -> bool:
        return bool(self.warnings or self.restarts or self.terminations)


def symptoms_of(store: Store, subject: ObjectRef, now: float) -> Symptoms:
    """The symptoms of a pod, of a node and its pods, or of a volume and the pods that use it."""
    pods, events = _pods_and_events(store, subject)
    restarts = [each for pod in pods for each in _restarts(pod)]
    terminations = [each for pod in pods for each in _terminations(pod)]
    if subject.kind != "pod":
        start = now - NODE_WINDOW_SECONDS
        restarts = [each for each in restarts if (each.at or now) >= start]
        terminations = [each for each in terminations if (each.at or now) >= start]
    coverage = store.coverage(WARNINGS)
    return Symptoms(
        sorted(_folded(events), key=lambda each: (-(each.at or 0), each.object, each.reason)),
        sorted(restarts, key=lambda each: (-(each.at or 0), each.object)),
        sorted(terminations, key=lambda each: (-(each.at or 0), each.object)),
        len(pods),
        coverage.covers_namespace(subject.namespace) if subject.namespace else coverage.whole,
    )


def _pods_and_events(store: Store, subject: ObjectRef) -> tuple[list[Pod], list[Event]]:
    claims: set[str] = set()
    pvs: set[str] = set()
    pods: list[Pod] = []
    events: list[Event] = []
    match subject.kind:
        case "pod" if subject.key in store.pods:
            pods = [store.pods[subject.key]]
            claims.update(pods[0].claim_keys())
        case "node":
            pods = list(store.on_node(PODS, subject.key))
            events += store.on_node(WARNINGS, subject.key)  # also what its kubelet said of pods that are gone
        case "pvc":
            claims.add(subject.key)
            pods = list(store.links.pods_by_claim[subject.key].values())
        case "pv":
            pvs.add(subject.key)
        case "volumeattachment" if attachment := store.all(ATTACHMENTS).get(subject.key):
            pvs.add(attachment.spec.source.persistent_volume_name)
    pvs.update(store.claims[key].spec.volume_name for key in claims if key in store.claims)
    events += (event for pod in pods for event in warnings_of(store, pod))
    events += (event for key in claims for event in store.events_about(WARNINGS, "PersistentVolumeClaim", key))
    events += (event for name in pvs for event in store.events_about(WARNINGS, "PersistentVolume", name))
    return pods, events


def _folded(events: Iterable[Event]) -> Iterator[WarningEvent]:
    repeats: dict[tuple[str, ...], dict[str, Event]] = {}
    for event in events:
        repeats.setdefault(identity(event), {})[event.key] = event
    for alike in repeats.values():
        last = max(alike.values(), key=lambda each: epoch(each.last_seen) or 0.0)
        about = subject_of_event(last)
        count = sum(each.occurrences for each in alike.values())
        yield WarningEvent(about, last.reason, last.message, count, epoch(last.last_seen), error_of_event(last))


def _restarts(pod: Pod) -> Iterator[Restart]:
    for status in pod.status.init_container_statuses + pod.status.container_statuses:
        if not status.restart_count:
            continue
        restart = Restart(ObjectRef("pod", pod.key), status.name, status.restart_count, "", None, None)
        if last := status.last_state.terminated:
            restart = replace(restart, reason=last.reason, exit_code=last.exit_code, at=epoch(last.finished_at))
        yield restart


def _terminations(pod: Pod) -> Iterator[Termination]:
    ref, status = ObjectRef("pod", pod.key), pod.status
    failed: list[tuple[str, Terminated]] = [
        (each.name, each.state.terminated)
        for each in status.init_container_statuses + status.container_statuses
        if each.state.terminated is not None and each.state.terminated.exit_code
    ]
    if status.phase == "Failed" and (status.reason or not failed):
        yield Termination(ref, "", status.reason or summarize(pod).status, status.message, None, ended_at(pod))
    elif status.phase != "Succeeded":  # a sidecar is killed when its pod has done its work
        for name, state in failed:
            yield Termination(ref, name, state.reason, "", state.exit_code, epoch(state.finished_at))
