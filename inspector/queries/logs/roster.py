"""Keeps a merged log in step with pods that come and go."""

from collections.abc import Iterable

from inspector.model.logs import ContainerLog
from inspector.model.pod import Pod
from inspector.queries.logs.reader import LogReader
from inspector.queries.logs.targets import STREAM_LIMIT, all_containers


class Roster:
    """The pods whose logs are being merged."""

    def __init__(self, reader: LogReader, pods: Iterable[Pod]) -> None:
        """Pods that have finished by now are never read. One that finishes later is, however short its life."""
        self.left_out = 0  # containers
        self._reader = reader
        self._past = {_identity(pod) for pod in pods if pod.finished}
        self._read: dict[tuple[str, str], list[ContainerLog]] = {}

    @property
    def pod_count(self) -> int:
        return len(self._read)

    def update(self, pods: Iterable[Pod]) -> None:
        present = {_identity(pod): pod for pod in pods}
        for gone in self._read.keys() - present.keys():
            for request in self._read.pop(gone):
                self._reader.drop(request)
        by_key = {pod.key: pod for each, pod in present.items() if each not in self._past and _has_started(pod)}
        reading = {(each.namespace, each.pod, each.container) for requests in self._read.values() for each in requests}
        wanted = all_containers(by_key.values(), previous=False)
        waiting = [each for each in wanted if (each.namespace, each.pod, each.container) not in reading]
        admitted = waiting[: STREAM_LIMIT - len(reading)]
        for request in admitted:
            self._read.setdefault(_identity(by_key[f"{request.namespace}/{request.pod}"]), []).append(request)
        self._reader.add(admitted)
        self.left_out = len(waiting) - len(admitted)


def _identity(pod: Pod) -> tuple[str, str]:
    return pod.key, pod.metadata.uid


def _has_started(pod: Pod) -> bool:
    """Until then the kubelet has only an error to give."""
    statuses = pod.status.container_statuses + pod.status.init_container_statuses
    ran = (each.state.running or each.state.terminated or each.last_state.terminated for each in statuses)
    return pod.status.phase != "Pending" or any(ran)
