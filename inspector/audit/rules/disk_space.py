"""Filesystems that fill up."""

from collections.abc import Iterator

from inspector.analysis.kubelet.usage import Fill, bytes_fill, eviction_floor, filesystems, inodes_fill, report_of
from inspector.audit.finding import Finding, Severity
from inspector.audit.look import Look
from inspector.audit.rule import rule
from inspector.model.kinds import KUBELET_REPORTS
from inspector.model.kubelet import FsStats, VolumeStats
from inspector.model.meta import key_of
from inspector.model.units import size

_CRITICAL_PERCENT = 97


@rule("volume-nearly-full", needs=(KUBELET_REPORTS,))
def volume_nearly_full(look: Look) -> Iterator[Finding]:
    """A claim's volume is running out of bytes or inodes.

    The kubelet reports it at least `disk-full-percent` full. From 97% the finding is critical.
    """
    report = report_of(look.store, look.name)
    mounted: dict[str, tuple[VolumeStats, list[str]]] = {}
    for pod in report.summary.pods if report and report.summary else ():
        for volume in pod.volume:
            if claim := volume.pvc_ref:
                mounted.setdefault(key_of(claim.namespace, claim.name), (volume, []))[1].append(f"pod/{pod.key}")
    for key, (stats, pods) in mounted.items():
        signal, fill = max(_fills(stats), key=lambda pair: pair[1].percent, default=("", None))
        if fill and fill.percent >= look.thresholds.disk_full_percent:
            yield look.finding(
                Severity.CRITICAL if fill.percent >= _CRITICAL_PERCENT else Severity.WARNING,
                f"The volume of {key} {_describe(signal, fill)}.",
                "Delete data, or raise the claim's storage request if its class allows expansion.",
                about=f"pvc/{key}",
                related=tuple(pods),
                outlook="Writes fail when it is full.",
            )


@rule("node-filesystem-nearly-full", needs=(KUBELET_REPORTS,))
def node_filesystem_nearly_full(look: Look) -> Iterator[Finding]:
    """A node's own filesystem is running out of bytes or inodes.

    The kubelet reports `nodefs`, `imagefs` or `containerfs` at least `disk-full-percent` full. The finding is critical
    from 97%, and whenever less is free than the kubelet's hard eviction threshold.
    """
    report = report_of(look.store, look.name)
    if report is None:
        return
    found = []
    for filesystem in filesystems(report):
        for signal, fill in _fills(filesystem.stats):
            floor = eviction_floor(report, filesystem, signal, fill.capacity) or 0
            if fill.percent >= look.thresholds.disk_full_percent or fill.free < floor:
                limit = f", and the kubelet evicts below {_amount(signal, floor)}" if floor else ""
                grave = fill.percent >= _CRITICAL_PERCENT or fill.free < floor
                found.append((grave, f"{filesystem.name} {_describe(signal, fill)}{limit}"))
    if found:
        yield look.finding(
            Severity.CRITICAL if any(grave for grave, _ in found) else Severity.WARNING,
            f"On {look.name}, {'; '.join(text for _, text in found)}.",
            "Find what fills it (container logs, emptyDir volumes, images) and free that, or grow the disk.",
            outlook="The kubelet removes unused images by itself, and after that evicts pods.",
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
