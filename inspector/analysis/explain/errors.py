"""The known errors that an explanation quotes, whether or not a rule reports them."""

from collections.abc import Iterator
from typing import NamedTuple

from inspector.analysis.errors.known import KnownError, Operation, error_of_event, known_error
from inspector.analysis.errors.pods import container_error
from inspector.analysis.explain.chain import Chain
from inspector.analysis.explain.links import NodePodsLink, PodLink, VolumeLink
from inspector.analysis.explain.symptoms import Symptoms
from inspector.analysis.volumes.states import VolumeState
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.store.store import Store

_VOLUME_STEPS = {VolumeState.ATTACH_FAILED: Operation.ATTACH, VolumeState.DETACH_FAILED: Operation.DETACH}


class SeenError(NamedTuple):
    """A known error of one object."""

    object: ObjectRef
    error: KnownError
    current: bool  # it holds something up now; if not, it is from a warning that may be over


def errors_of(store: Store, chain: Chain, symptoms: Symptoms) -> list[SeenError]:
    """Each object's errors, the current ones first. A mere symptom is left out where the object has a cause."""
    found = [SeenError(about, error, current=True) for about, error in _current(store, chain) if error]
    found += (SeenError(each.object, each.error, current=False) for each in symptoms.warnings if each.error)
    with_cause = {each.object for each in found if not each.error.vague}
    first: dict[tuple[ObjectRef, str], SeenError] = {}
    for each in found:
        if not each.error.vague or (each.current and each.object not in with_cause):
            first.setdefault((each.object, each.error.id), each)
    return list(first.values())


def _current(store: Store, chain: Chain) -> Iterator[tuple[ObjectRef, KnownError | None]]:
    for link in chain.links:
        match link:
            case PodLink() if link.blockers:
                yield from _of_containers(store, link.pod)
                yield from ((link.object, error_of_event(each.event)) for each in link.blockers if each.event)
            case NodePodsLink():
                yield from (each for pod in link.unready for each in _of_containers(store, pod))
            case VolumeLink() if step := _VOLUME_STEPS.get(link.diagnosis.state):
                yield link.object, known_error(link.diagnosis.error, step)


def _of_containers(store: Store, pod: Pod) -> Iterator[tuple[ObjectRef, KnownError | None]]:
    if error := container_error(store, pod):
        yield ObjectRef("pod", pod.key), error.known
