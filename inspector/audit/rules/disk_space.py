"""Filesystems that fill up, and expansions that do not finish."""

from collections.abc import Iterator

from inspector.analysis.kubelet.usage import Fill, bytes_fill, eviction_floor, filesystems, inodes_fill, report_of
from inspector.analysis.volumes.expansion import Expansion, Step, expansion_of
from inspector.analysis.volumes.mentions import mentions
from inspector.audit.finding import AGE, Finding, Severity
from inspector.audit.look import Look
from inspector.audit.rule import Scope, rule
from inspector.model.kinds import KUBELET_REPORTS, NODES, PODS, PVCS
from inspector.model.kubelet import FsStats, VolumeStats
from inspector.model.meta import NO_NODE, key_of
from inspector.model.storage import PersistentVolumeClaim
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


@rule("expansion-failed", needs=(PVCS, PODS), scope=(Scope.NAME, Scope.CLUSTER))
def expansion_failed(look: Look) -> Iterator[Finding]:
    """The expansion of a claim fails.

    The claim has had the condition `ControllerResizeError` or `NodeResizeError` for `error-seconds`, or its
    `allocatedResourceStatuses` says that the expansion is infeasible.
    """
    for claim, expansion in look.once(_expansions):
        if expansion.infeasible or (
            expansion.error and look.lasted(expansion.since or 0, look.thresholds.error_seconds)
        ):
            cause = f": {expansion.error.rstrip('.')}" if expansion.error else ""
            lower = " If the size cannot be had, lower the request to one above the present size."
            yield look.finding(
                Severity.WARNING,
                f"{_subject(claim, expansion)} fails on the {expansion.step}{cause}.",
                f"Read the log of {_worker(expansion)}." + lower * (expansion.step is Step.CONTROLLER),
                about=f"pvc/{claim.key}",
                since=expansion.since,
                clears=False if expansion.infeasible else None,
                outlook="" if expansion.infeasible else "It is retried.",
            )


@rule("expansion-stuck", needs=(PVCS, PODS, NODES))
def expansion_stuck(look: Look) -> Iterator[Finding]:
    """The expansion of a claim that a running pod uses does not finish.

    It has stood at one step for `expansion-seconds` without an error. A claim that no pod has mounted waits for one by
    design, and is left out. A step for which the claim has no time counts from when it was first seen.
    """
    for claim, expansion in look.once(_expansions) if look.ready else ():
        users = [
            pod for each in mentions(look.store, look.name).values() if each.claim == claim.key for pod in each.pods
        ]
        if expansion.failed or not any(pod.status.phase == "Running" and not pod.deleting for pod in users):
            continue
        since = expansion.since or look.first_seen((claim.key, expansion.step, expansion.wanted))
        if look.lasted(since, look.thresholds.expansion_seconds):
            waits_for = "a resizer to take it up" if expansion.step is Step.REQUESTED else f"the {expansion.step}"
            yield look.finding(
                Severity.WARNING,
                f"{_subject(claim, expansion)} has waited {AGE} for {waits_for}.",
                f"Read the log of {_worker(expansion)}. Some drivers expand only a volume that no pod uses.",
                about=f"pvc/{claim.key}",
                since=since,
            )


def _expansions(look: Look) -> list[tuple[PersistentVolumeClaim, Expansion]]:
    store = look.store
    if look.name == NO_NODE:
        look.follow(PVCS)
        marked = [
            each for each in store.claims.values() if each.status.conditions or each.status.allocated_resource_statuses
        ]
        if marked:
            look.follow(PODS)
        claims = [claim for claim in marked if not store.links.nodes_of_claim(claim.key) - {NO_NODE}]
    else:
        keys = dict.fromkeys(each.claim for each in mentions(store, look.name).values())
        claims = [store.claims[key] for key in keys if key in store.claims]
    return [(claim, expansion) for claim in claims if (expansion := expansion_of(claim))]


def _subject(claim: PersistentVolumeClaim, expansion: Expansion) -> str:
    return f"The expansion of {claim.key} from {size(expansion.size)} to {size(expansion.wanted)}"


def _worker(expansion: Expansion) -> str:
    return "the driver's node plugin" if expansion.step is Step.NODE else "the driver's csi-resizer"


def _fills(stats: FsStats) -> list[tuple[str, Fill]]:
    """By the name of the eviction signal."""
    pairs = (("available", bytes_fill(stats)), ("inodesFree", inodes_fill(stats)))
    return [(signal, fill) for signal, fill in pairs if fill]


def _amount(signal: str, count: int) -> str:
    return size(count) if signal == "available" else f"{count:,}"


def _describe(signal: str, fill: Fill) -> str:
    state = f"is {fill.percent}% full" if signal == "available" else f"has used {fill.percent}% of its inodes"
    return f"{state}, with {_amount(signal, fill.free)} of {_amount(signal, fill.capacity)} free"
