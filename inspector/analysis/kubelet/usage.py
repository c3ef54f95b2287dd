"""What nodes, pods and volumes really use: from metrics-server, or else from the kubelet's summary."""

from dataclasses import dataclass
from typing import NamedTuple

from inspector.analysis.volumes.facts import VolumeFacts
from inspector.model.backing import backing_of_inline
from inspector.model.kinds import KUBELET_REPORTS, NODE_METRICS, POD_METRICS
from inspector.model.kubelet import FsStats, KubeletReport, PodStats, VolumeStats
from inspector.model.pod import Pod
from inspector.model.quantity import amount
from inspector.model.units import epoch
from inspector.store.store import Store, per_node
from inspector.store.usage_history import Sample, sample_of

# An older answer is not shown as the present.
FRESH_SECONDS = 180


class Fill(NamedTuple):
    """How full something is. Blocks reserved for root count as taken, since a container cannot write to them."""

    capacity: int
    free: int

    @property
    def taken(self) -> int:
        return self.capacity - self.free

    @property
    def percent(self) -> int:
        return 100 * self.taken // self.capacity


@dataclass(frozen=True, slots=True)
class Filesystem:
    """One of a node's filesystems, and how full it is."""

    name: str  # as in eviction signals: nodefs, imagefs or containerfs
    stats: FsStats


def report_of(store: Store, node: str) -> KubeletReport | None:
    return store.all(KUBELET_REPORTS).get(node)


def is_fresh(report: KubeletReport, now: float) -> bool:
    return _is_recent(epoch(report.asked_at), now)


def fresh_report(store: Store, node: str, now: float) -> KubeletReport | None:
    """The kubelet's answers, unless they are too old to stand for the present."""
    report = report_of(store, node)
    return report if report and is_fresh(report, now) else None


def node_usage(store: Store, node: str, now: float) -> Sample | None:
    metrics = store.all(NODE_METRICS).get(node)
    if metrics and _is_recent(epoch(metrics.timestamp), now):
        return sample_of(metrics)
    report = fresh_report(store, node, now)
    return sample_of(report.summary.node) if report and report.summary else None


def pod_usage(store: Store, pod: Pod, now: float) -> Sample | None:
    if pod.finished:
        return None
    metrics = store.all(POD_METRICS).get(pod.key)
    measured_at = epoch(metrics.timestamp) if metrics else None
    # metrics-server goes by name alone, so for a while it gives a new pod the figures of the one that it replaced.
    if metrics and _is_recent(measured_at, now) and (measured_at or 0) >= (epoch(pod.metadata.creation_timestamp) or 0):
        return sample_of(metrics)
    stats = pod_stats(store, pod) if fresh_report(store, pod.spec.node_name, now) else None
    return sample_of(stats) if stats else None


def volume_stats(store: Store, facts: VolumeFacts) -> VolumeStats | None:
    """A volume's figures in its node's report. The kubelet measures only what is mounted, if the driver can."""
    if facts.node not in store.all(KUBELET_REPORTS):
        return None
    for pod in facts.pods:
        stats = pod_stats(store, pod)
        names = volume_names(pod, facts)
        for volume in stats.volume if stats else ():
            if volume.name in names:
                return volume
    return None


def volume_faults(store: Store, facts: VolumeFacts, stats: VolumeStats | None) -> list[str] | None:
    """What the driver finds wrong with a volume, or None if it does not say.

    From 1.37 that is in the status of the claim and the pods. Before, it is a flag in the kubelet's `stats`.
    """
    claim = store.claims.get(facts.claim)
    reports = [claim.status.health_status] if claim and claim.status.health_status else []
    for pod in facts.pods:
        reports += [each for each in pod.status.volume_health if each.name in volume_names(pod, facts)]
    faults = {f"{each.status} ({each.reason})" for report in reports for each in report.health_conditions}
    flag = stats.volume_health_stats if stats else None
    if flag and flag.abnormal:
        faults.add("abnormal")
    return sorted(faults) if reports or flag else None


def volume_names(pod: Pod, facts: VolumeFacts) -> list[str]:
    """What the pod's spec calls this volume."""
    if facts.claim:
        return [volume.name for volume in pod.spec.volumes if pod.claim_key(volume) == facts.claim]
    if facts.inline_name:
        return [facts.inline_name]
    namespace = pod.metadata.namespace
    return [each.name for each in pod.spec.volumes if facts.backing == backing_of_inline(each, namespace)]


def bytes_fill(stats: FsStats) -> Fill | None:
    return _fill(stats.capacity_bytes, stats.available_bytes, stats.used_bytes)


def inodes_fill(stats: FsStats) -> Fill | None:
    return _fill(stats.inodes, stats.inodes_free, stats.inodes_used)


def filesystems(report: KubeletReport) -> list[Filesystem]:
    """The node's distinct filesystems. On most nodes, images and containers share the node's own."""
    if report.summary is None:
        return []
    node = report.summary.node
    found: list[Filesystem] = []
    for name, stats in (
        ("nodefs", node.fs),
        ("imagefs", node.runtime.image_fs),
        ("containerfs", node.runtime.container_fs),
    ):
        if stats and stats.capacity_bytes and not any(_is_same(stats, each.stats) for each in found):
            found.append(Filesystem(name, stats))
    return found


def holder_of_layers(report: KubeletReport) -> str:
    """The name of the filesystem on which the containers' writable layers lie."""
    runtime = report.summary.node.runtime if report.summary else None
    stats = runtime and (runtime.container_fs or runtime.image_fs)
    return next((each.name for each in filesystems(report) if stats and _is_same(stats, each.stats)), "nodefs")


def eviction_floor(report: KubeletReport, filesystem: Filesystem, signal: str, capacity: int) -> int | None:
    """The kubelet evicts when less than this is free. `signal` is available or inodesFree."""
    if report.config is None:
        return None
    separate = {each.name for each in filesystems(report)}
    names = {filesystem.name, *({"imagefs"} - separate if filesystem.name == "nodefs" else ())}
    texts = (report.config.eviction_hard.get(f"{name}.{signal}") for name in names)
    return max(filter(None, (threshold_amount(text, capacity) for text in texts if text)), default=None)


def threshold_amount(text: str, capacity: int) -> int | None:
    """An eviction threshold, such as 100Mi or 10%, as an amount."""
    if not text.endswith("%"):
        return amount("storage", text)
    thousandths = amount("cpu", text[:-1])
    # 100% switches a signal off, as 0% does.
    return capacity * thousandths // 100_000 if thousandths and thousandths < 100_000 else None


def _is_same(one: FsStats, other: FsStats) -> bool:
    """They are measured at different moments, so the free space of one filesystem may differ a little."""
    gap = abs((one.available_bytes or 0) - (other.available_bytes or 0))
    return one.capacity_bytes == other.capacity_bytes and 100 * gap <= (one.capacity_bytes or 0)


def _fill(capacity: int | None, free: int | None, used: int | None) -> Fill | None:
    """What a driver does not report arrives as 0."""
    if not capacity or capacity < 0 or not (free or used):
        return None
    if free is None or (not free and 10 * (used or 0) < 9 * capacity):
        free = capacity - (used or 0)
    return Fill(capacity, max(0, min(free, capacity)))


def _is_recent(at: float | None, now: float) -> bool:
    return at is not None and now - at <= FRESH_SECONDS


def pod_stats(store: Store, pod: Pod) -> PodStats | None:
    """The kubelet's figures for a pod. They are found by UID or hash, as it may still measure an earlier namesake."""
    return _stats_by_uid(store, pod.spec.node_name).get(pod.metadata.annotations.config_mirror or pod.metadata.uid)


@per_node(KUBELET_REPORTS)
def _stats_by_uid(store: Store, node: str) -> dict[str, PodStats]:
    report = report_of(store, node)
    return {each.pod_ref.uid: each for each in report.summary.pods} if report and report.summary else {}
