"""Filesystems that fill up."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from inspector.analysis.kubelet.usage import Fill, bytes_fill, eviction_floor, filesystems, inodes_fill, report_of
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.rule import rule
from inspector.audit.tally import Tally
from inspector.model.kinds import KUBELET_REPORTS
from inspector.model.kubelet import FsStats, VolumeStats
from inspector.model.meta import key_of
from inspector.model.refs import ObjectRef
from inspector.model.units import size
from inspector.store.store import Store

_CRITICAL_PERCENT = 97


class _Mount(NamedTuple):
    """A claim's volume as one node's kubelet measures it."""

    percent: int
    node: str
    state: str
    pods: tuple[ObjectRef, ...]


def _mounts(store: Store, node: str) -> Iterator[tuple[str, _Mount]]:
    report = report_of(store, node)
    mounted: dict[str, tuple[VolumeStats, list[ObjectRef]]] = {}
    for pod in report.summary.pods if report and report.summary else ():
        for volume in pod.volume:
            if claim := volume.pvc_ref:
                mounted.setdefault(key_of(claim.namespace, claim.name), (volume, []))[1].append(
                    ObjectRef("pod", pod.key)
                )
    for key, (stats, pods) in mounted.items():
        signal, fill = max(_fills(stats), key=lambda pair: pair[1].percent, default=("", None))
        if fill:
            yield key, _Mount(fill.percent, node, _describe(signal, fill), tuple(pods))


def _fullest_first(mounts: Counter[_Mount]) -> list[_Mount]:
    return sorted(mounts, key=lambda each: (-each.percent, each.node))


_MOUNTS = Tally((KUBELET_REPORTS,), _mounts, _fullest_first)


@rule("volume-nearly-full", needs=(KUBELET_REPORTS,))
def volume_nearly_full(context: RuleContext) -> Iterator[Finding]:
    """A claim's volume is running out of bytes or inodes.

    This is a warning once the kubelet reports the volume `disk-full-percent` full, and critical from 97%. If several
    nodes mount the claim, there is one finding, on the node that reports it fullest.
    """
    for key, own in _mounts(context.store, context.name):
        mounts = context.shared(_MOUNTS, key) if own.percent >= context.thresholds.disk_full_percent else []
        if mounts and mounts[0].node == context.name:
            yield context.finding(
                Severity.CRITICAL if own.percent >= _CRITICAL_PERCENT else Severity.WARNING,
                f"The volume of {key} {own.state}.",
                "Delete data, or raise the claim's storage request if its class allows expansion.",
                about=ObjectRef("pvc", key),
                related=tuple(pod for each in mounts for pod in each.pods),
                outlook="Writes fail when it is full.",
                other_nodes=tuple(each.node for each in mounts[1:]),
            )


@rule("node-filesystem-nearly-full", needs=(KUBELET_REPORTS,))
def node_filesystem_nearly_full(context: RuleContext) -> Iterator[Finding]:
    """A node's own filesystem is running out of bytes or inodes.

    This is a warning once the kubelet reports `nodefs`, `imagefs` or `containerfs` as `disk-full-percent` full. It is
    critical from 97%, and whenever less is free than the kubelet's hard eviction threshold.
    """
    report = report_of(context.store, context.name)
    if report is None:
        return
    found = []
    for filesystem in filesystems(report):
        for signal, fill in _fills(filesystem.stats):
            floor = eviction_floor(report, filesystem, signal, fill.capacity) or 0
            if fill.percent >= context.thresholds.disk_full_percent or fill.free < floor:
                limit = f", and the kubelet evicts below {_amount(signal, floor)}" if floor else ""
                grave = fill.percent >= _CRITICAL_PERCENT or fill.free < floor
                found.append((grave, f"{filesystem.name} {_describe(signal, fill)}{limit}"))
    if found:
        yield context.finding(
            Severity.CRITICAL if any(grave for grave, _ in found) else Severity.WARNING,
            f"On {context.name}, {'; '.join(text for _, text in found)}.",
            "Find what fills it (container logs, emptyDir volumes, images) and free that, or grow the disk.",
            outlook="The kubelet removes unused images by itself, and after that evicts pods.",
            whole_node=True,
        )


def _fills(stats: FsStats) -> list[tuple[str, Fill]]:
    """By the name of the eviction signal."""
    pairs = (("available", bytes_fill(stats)), ("inodesFree", inodes_fill(stats)))
    return [(signal, fill) for signal, fill in pairs if fill]


def _amount(signal: str, count: int) -> str:
    return size(count) if signal == "available" else f"{count:,}"


def _describe(signal: str, fill: Fill) -> str:
    state = f"is {fill.percent}% full" if signal == "available" else f"has used {fill.percent}% of its inodes"
    return f"{state}, with {_amount(signal, fill.free)} of {_amount(signal, fill.capacity)} free"
