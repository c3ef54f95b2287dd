"""Samples of CPU and memory use, and the last few of them for sparklines."""

from collections import deque
from typing import NamedTuple

from inspector.model.kubelet import KubeletReport, NodeStats, PodStats
from inspector.model.meta import KubeObject
from inspector.model.quantity import in_units, nanos
from inspector.model.recent import Recent
from inspector.model.units import epoch
from inspector.model.usage import NodeMetrics, PodMetrics

SAMPLES = 20
_PODS = 1000


class Sample(NamedTuple):
    """One reading of CPU and memory use."""

    at: float | None
    cpu: int | None  # millicores
    memory: int | None  # the working set, in bytes
    source: str


def sample_of(found: NodeMetrics | PodMetrics | NodeStats | PodStats) -> Sample:
    if isinstance(found, NodeStats | PodStats):
        cpu = found.cpu.usage_nano_cores
        millis = None if cpu is None else in_units("cpu", cpu)
        return Sample(epoch(found.cpu.time), millis, found.memory.working_set_bytes, "kubelet")
    parts = [found.usage] if isinstance(found, NodeMetrics) else [each.usage for each in found.containers]
    return Sample(epoch(found.timestamp), _total("cpu", parts), _total("memory", parts), "metrics-server")


def _total(resource: str, parts: list[dict[str, str]]) -> int | None:
    values = [nanos(part.get(resource, "")) for part in parts]
    return in_units(resource, sum(filter(None, values))) if values and None not in values else None


class UsageHistory:
    """Recent samples of every node, and of the pods that were last shown. Each source has its own series."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[str, str], deque[Sample]] = {}
        self._pods: Recent[tuple[str, str], deque[Sample]] = Recent(_PODS)

    def of_node(self, node: str, latest: Sample) -> list[Sample]:
        return list(_add(self._node_series(node, latest.source), latest))

    def of_pod(self, key: str, latest: Sample) -> list[Sample]:
        """A pod's samples, which are kept from the first time that they are asked for."""
        return list(_add(self._pod_series(key, latest.source), latest))

    def observe(self, old: KubeObject | None, new: KubeObject | None) -> None:
        if isinstance(new, PodMetrics):
            if (series := self._pods.get((new.key, "metrics-server"))) is not None:
                _add(series, sample_of(new))
        elif isinstance(new, NodeMetrics):
            _add(self._node_series(new.name, "metrics-server"), sample_of(new))
        elif isinstance(new, KubeletReport) and new.summary:
            _add(self._node_series(new.name, "kubelet"), sample_of(new.summary.node))
            for pod in new.summary.pods:
                _add(self._pod_series(pod.key, "kubelet"), sample_of(pod))
        elif new is None and isinstance(old, NodeMetrics | KubeletReport):
            self._nodes.pop((old.name, "metrics-server" if isinstance(old, NodeMetrics) else "kubelet"), None)

    def _node_series(self, node: str, source: str) -> deque[Sample]:
        return self._nodes.setdefault((node, source), deque(maxlen=SAMPLES))

    def _pod_series(self, key: str, source: str) -> deque[Sample]:
        series = self._pods.get((key, source)) or deque(maxlen=SAMPLES)
        self._pods.remember((key, source), series)
        return series


def _add(series: deque[Sample], sample: Sample) -> deque[Sample]:
    if series and (sample.at or 0) < (series[-1].at or 0):
        series.clear()  # a replay went back in time
    if not series or series[-1].at != sample.at:
        series.append(sample)
    return series
