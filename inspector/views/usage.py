"""Usage in the tables of nodes, pods and volumes. Cells read the store when drawn, so a refresh makes no rows."""

from collections.abc import Callable
from typing import Any, TypeVar

from inspector.analysis.kubelet.usage import (
    Fill,
    bytes_fill,
    inodes_fill,
    is_fresh,
    node_usage,
    pod_usage,
    report_of,
    volume_faults,
    volume_stats,
)
from inspector.analysis.pods.allocation import allocatable, percent, pod_limits, release_of
from inspector.analysis.volumes.expansion import Expansion, ExpansionStep, expansion_of
from inspector.analysis.volumes.states import NodeVolume
from inspector.model.coverage import State
from inspector.model.kinds import KUBELET_REPORTS, NODE_METRICS, POD_METRICS, AnyKind
from inspector.model.kubelet import VolumeStats
from inspector.model.pod import Pod
from inspector.model.units import age, resource_amount, size
from inspector.store.store import Store
from inspector.store.usage_history import Sample
from inspector.views.base import Column, ViewContext, Want
from inspector.views.cells import NONE, UNKNOWN, Cell, Span, Tone, bar, fullness_tone, spans, sparkline
from inspector.views.gaps import gaps
from inspector.views.pages.layout import aligned

R = TypeVar("R")

USAGE_FIELDS = ("cpuUsageMillis", "memoryUsageBytes")
VOLUME_FIELDS = (
    "capacityBytes",
    "usedBytes",
    "availableBytes",
    "inodes",
    "inodesUsed",
    "abnormal",
    "expansion",
    "usedPercent",
    "inodesUsedPercent",
)
_TITLES = {"cpu": "CPU USE", "memory": "MEM USE"}


def usage_wants(metrics: AnyKind | None, node: str | None) -> list[Want]:
    """A kubelet is asked only when its node is named."""
    wants: list[Want] = [(metrics, None)] if metrics else []
    return [*wants, (KUBELET_REPORTS, node)] if node else wants


def fallback_wants(store: Store, node: str | None) -> list[Want]:
    """The selected node's kubelet, once it is clear that metrics-server will not tell its usage."""
    metrics = store.coverage(NODE_METRICS)
    return usage_wants(None, node) if metrics.reason and metrics.state is not State.COMPLETE else []


def usage_record(sample: Sample | None) -> dict[str, Any]:
    return dict(zip(USAGE_FIELDS, (used_of(sample, "cpu"), used_of(sample, "memory")), strict=True))


def node_column(resource: str, name_of: Callable[[R], str]) -> Column[R]:
    def figures(row: R, context: ViewContext) -> tuple[int | None, int | None]:
        name = name_of(row)
        node = context.store.nodes.get(name)
        return used_of(node_usage(context.store, name, context.now), resource), allocatable(
            node, resource
        ) if node else None

    def cell(row: R, context: ViewContext) -> Cell:
        value = percent(*figures(row, context))
        return UNKNOWN if value is None else Span(f"{value}%", fullness_tone(value))

    def share(row: R, context: ViewContext) -> float | None:
        used, available = figures(row, context)
        return used / available if used is not None and available else None

    needs = (NODE_METRICS, KUBELET_REPORTS)
    priority = 2 if resource == "memory" else 4  # a node dies of the memory in use, not of what is requested
    fields = (f"{resource}UsagePercent",)
    return Column(
        _TITLES[resource], cell, sort=share, descending=True, right=True, priority=priority, needs=needs, fields=fields
    )


def pod_column(resource: str, pod_of: Callable[[R], Pod]) -> Column[R]:
    def used(row: R, context: ViewContext) -> int | None:
        return used_of(pod_usage(context.store, pod_of(row), context.now), resource)

    def cell(row: R, context: ViewContext) -> Cell:
        pod, value = pod_of(row), used(row, context)
        if value is None:
            return NONE if pod.finished else UNKNOWN
        tone = fullness_tone(
            percent(value, pod_limits(pod, release_of(context.store, pod.spec.node_name)).get(resource))
        )
        return Span(("" if tone is Tone.PLAIN else "! ") + resource_amount(resource, value), tone)

    needs = (POD_METRICS, KUBELET_REPORTS)
    fields = ("cpuUsageMillis", "cpuLimitMillis") if resource == "cpu" else ("memoryUsageBytes", "memoryLimitBytes")
    return Column(
        _TITLES[resource], cell, sort=used, descending=True, right=True, priority=4, needs=needs, fields=fields
    )


def node_usage_lines(context: ViewContext, name: str) -> list[Cell]:
    """Use against allocatable with its history, or one quiet line that says why there is none."""
    store = context.store
    sample, node = node_usage(store, name, context.now), store.nodes.get(name)
    if sample is None:
        return [Span(f"  {why_no_usage(context)}", Tone.DIM)]
    history = store.usage.of_node(name, sample)
    rows: list[list[Cell]] = []
    for resource in _TITLES:
        used, available = used_of(sample, resource), allocatable(node, resource) if node else None
        gauge = UNKNOWN if used is None else bar(used, available)
        rows.append([resource, resource_amount(resource, used), gauge, trend(history, resource, available)])
    rows[0].append(Span(f"from {sample.source}, {age(sample.at, context.now)} ago", Tone.DIM))
    return aligned(rows)


def pod_usage_line(context: ViewContext, pod: Pod) -> list[Cell]:
    sample = pod_usage(context.store, pod, context.now)
    if sample is None:
        return []
    history, limits = (
        context.store.usage.of_pod(pod.key, sample),
        pod_limits(pod, release_of(context.store, pod.spec.node_name)),
    )
    line: list[Span] = []
    for resource in _TITLES:
        limit = f" of {resource_amount(resource, limits[resource])}" if limits.get(resource) else ""
        text = f"{resource} {resource_amount(resource, used_of(sample, resource))}{limit} "
        line += [Span(text, Tone.DIM), trend(history, resource, limits.get(resource)), Span("  ")]
    return [line[:-1]]


def trend(history: list[Sample], resource: str, top: int | None) -> Span:
    """Scaled to the limit where there is one, so that a full bar means trouble."""
    values: list[float] = [value for each in history if (value := used_of(each, resource)) is not None]
    return Span(sparkline(values, top or max(values)) if len(values) > 1 else "", Tone.ACCENT)


def fresh_volume_stats(row: NodeVolume, context: ViewContext) -> VolumeStats | None:
    report = report_of(context.store, row.facts.node)
    return volume_stats(context.store, row.facts) if report and is_fresh(report, context.now) else None


def volume_expansion(row: NodeVolume, context: ViewContext) -> Expansion | None:
    claim = context.store.claims.get(row.facts.claim)
    return expansion_of(claim) if claim else None


def volume_record(row: NodeVolume, context: ViewContext) -> dict[str, Any]:
    stats, expansion = fresh_volume_stats(row, context), volume_expansion(row, context)
    space = (stats.capacity_bytes, stats.used_bytes, stats.available_bytes) if stats and bytes_fill(stats) else None
    inodes = (stats.inodes, stats.inodes_used) if stats and inodes_fill(stats) else None
    faults = volume_faults(context.store, row.facts, stats)
    abnormal = None if faults is None else bool(faults)
    step = expansion and ("failed" if expansion.failed else str(expansion.step))
    shares = [fill.percent if stats and (fill := measure(stats)) else None for measure in (bytes_fill, inodes_fill)]
    values = (*(space or (None,) * 3), *(inodes or (None,) * 2), abnormal, step, *shares)
    return dict(zip(VOLUME_FIELDS, values, strict=True))


def volume_columns() -> tuple[Column[NodeVolume], ...]:
    return (
        _fill_column("USED", "usedPercent", bytes_fill, wide=False),
        _fill_column("INODES", "inodesUsedPercent", inodes_fill, wide=True),
    )


def expansion_line(row: NodeVolume, context: ViewContext) -> list[Cell]:
    expansion = volume_expansion(row, context)
    if expansion is None:
        return []
    since = f" for {age(expansion.since, context.now)}" if expansion.since else ""
    if expansion.failed:
        verb = "was refused for good" if expansion.infeasible else "is failing"
        state = f"{verb} on the {expansion.step}{since}" + (expansion.error and f": {expansion.error}")
    elif expansion.step is ExpansionStep.REQUESTED:
        state = "has not been taken up by a resizer"
    else:
        state = f"has been waiting for the {expansion.step}{since}"
    text = f"Expansion from {size(expansion.size)} to {size(expansion.wanted)} {state}"
    return [Span(text, Tone.BAD if expansion.failed else Tone.WARN)]


def fill_cells(fill: Fill | None, word: Callable[[int], str]) -> list[Cell]:
    if fill is None:
        return [Span("not reported", Tone.DIM)]
    return [bar(fill.taken, fill.capacity), f"{word(fill.free)} free of {word(fill.capacity)}"]


def _fill_column(
    title: str, field: str, measure: Callable[[VolumeStats], Fill | None], *, wide: bool
) -> Column[NodeVolume]:
    def share(row: NodeVolume, context: ViewContext) -> int | None:
        stats = fresh_volume_stats(row, context)
        fill = measure(stats) if stats else None
        return fill.percent if fill else None

    def cell(row: NodeVolume, context: ViewContext) -> Cell:
        value = share(row, context)
        return (UNKNOWN if row.facts.wanting_pods else NONE) if value is None else spans(bar(value, 100))

    return Column(
        title, cell, sort=share, descending=True, priority=4, wide=wide, needs=(KUBELET_REPORTS,), fields=(field,)
    )


def used_of(sample: Sample | None, resource: str) -> int | None:
    if sample is None:
        return None
    return sample.cpu if resource == "cpu" else sample.memory


def why_no_usage(context: ViewContext) -> str:
    """Why a node's use is not shown."""
    store = context.store
    metrics = store.coverage(NODE_METRICS)
    if metrics.state is State.LOADING and not metrics.reason:
        return "Loading…"
    if metrics.state is State.NOT_SERVED:
        return "Not known: this cluster has no metrics API, and the kubelet has given no summary."
    if metrics.state is State.COMPLETE:
        return "Not known: metrics-server has nothing recent of this node."
    return f"Not known: {gaps(store, [NODE_METRICS], context.now)[0]}."
