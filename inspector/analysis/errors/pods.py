"""The error behind a pod that is held up, from its status and its warnings."""

from typing import NamedTuple

from inspector.analysis.errors.known import KnownError, Operation, error_of_event, known_error, step_of_event
from inspector.analysis.pods.status import NEVER_RAN_REASONS
from inspector.analysis.pods.warnings import warnings_of
from inspector.model.pod import ContainerStatus, Pod
from inspector.store.store import Store

_WAITING_STEPS = {
    "ErrImagePull": Operation.PULL,
    "ImagePullBackOff": Operation.PULL,
    "ErrImageNeverPull": Operation.PULL,
    "InvalidImageName": Operation.PULL,
    "ImageInspectError": Operation.PULL,
    "RegistryUnavailable": Operation.PULL,
    "CreateContainerError": Operation.CONTAINER,
    "CreateContainerConfigError": Operation.CONTAINER,
    "RunContainerError": Operation.CONTAINER,
}


class ContainerError(NamedTuple):
    """Why the kubelet cannot pull, create or start a container."""

    container: str
    step: Operation
    message: str
    known: KnownError | None


def container_error(store: Store, pod: Pod) -> ContainerError | None:
    """The error of the pod's first container that cannot be started. One that starts and crashes has none."""
    for status in pod.status.init_container_statuses + pod.status.container_statuses:
        if step := _failing_step(status):
            return _error_at(store, pod, status, step)
    return None


def _failing_step(status: ContainerStatus) -> Operation | None:
    waiting = status.state.waiting
    if waiting is not None and waiting.reason in _WAITING_STEPS:
        return _WAITING_STEPS[waiting.reason]
    # Between attempts, a container that cannot be started waits in CrashLoopBackOff.
    ended = status.last_state.terminated if waiting else status.state.terminated
    return Operation.CONTAINER if ended is not None and ended.reason in NEVER_RAN_REASONS else None


def _error_at(store: Store, pod: Pod, status: ContainerStatus, step: Operation) -> ContainerError:
    """During a back-off the status says only that, and the cause is in an earlier event."""
    said = status.state.waiting.message if status.state.waiting else ""
    if known := known_error(said, step):
        return ContainerError(status.name, step, said, known)
    if not said or said.lower().startswith("back-off"):
        containers = pod.spec.init_containers + pod.spec.containers
        image = next((each.image for each in containers if each.name == status.name), "")
        for event in reversed(warnings_of(store, pod)):
            is_of_another_image = step is Operation.PULL and len(containers) > 1 and image not in event.message
            if step_of_event(event) is step and not is_of_another_image:
                return ContainerError(status.name, step, event.message, error_of_event(event))
    return ContainerError(status.name, step, said, None)
