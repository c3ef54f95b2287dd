"""Which containers' logs to read."""

from collections.abc import Iterable

from inspector.analysis.pods.status import in_trouble
from inspector.model.logs import ContainerLog
from inspector.model.pod import Pod

STREAM_LIMIT = 60
_TAIL_ALONE, _TAIL_MERGED = 2000, 100


def container_names(pod: Pod) -> list[str]:
    """The one to show first leads: an init container that holds the pod up, else the one that kubectl would choose."""
    spec, status = pod.spec, pod.status
    names = [each.name for each in spec.containers + spec.init_containers]
    names += [each.name for each in status.ephemeral_container_statuses]
    holding_up = [
        each.name
        for each in status.init_container_statuses
        if status.phase in ("Pending", "Failed")
        and not each.ready
        and not (each.state.terminated and each.state.terminated.exit_code == 0)
    ]
    first = [name for name in (*holding_up[:1], pod.metadata.annotations.default_container) if name in names]
    return list(dict.fromkeys((*first, *names)))


def one_container(pod: Pod, container: str, *, previous: bool) -> ContainerLog:
    return _request(pod, container, previous, _TAIL_ALONE)


def all_containers(pods: Iterable[Pod], *, previous: bool) -> list[ContainerLog]:
    """Only STREAM_LIMIT are read, so the order matters: troubled pods first, finished init containers last."""
    ordered = sorted(pods, key=lambda pod: (pod.finished, not in_trouble(pod), pod.key))
    pairs = [(pod, name) for pod in ordered for name in container_names(pod) if not previous or _restarted(pod, name)]
    pairs.sort(key=lambda pair: _has_done_its_part(*pair))
    return [_request(pod, name, previous, _TAIL_MERGED) for pod, name in pairs]


def _request(pod: Pod, container: str, previous: bool, tail: int) -> ContainerLog:
    follow = not (previous or pod.finished or _has_done_its_part(pod, container))
    return ContainerLog(pod.spec.node_name, pod.metadata.namespace, pod.name, container, previous, follow, tail)


def _restarted(pod: Pod, container: str) -> bool:
    statuses = pod.status.container_statuses + pod.status.init_container_statuses
    return any(each.name == container and each.last_state.terminated for each in statuses)


def _has_done_its_part(pod: Pod, container: str) -> bool:
    sidecar = any(each.name == container and each.is_sidecar for each in pod.spec.init_containers)
    return not sidecar and any(
        each.name == container and each.state.terminated and each.state.terminated.exit_code == 0
        for each in pod.status.init_container_statuses
    )
