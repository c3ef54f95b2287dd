"""Usage in the tables of nodes and pods. Cells read the store when drawn, so a refresh makes no rows."""

from collections.abc import Callable
from typing import Any, TypeVar

from inspector.analysis.kubelet.usage import (
    node_usage,
    pod_usage,
)
from inspector.analysis.pods.allocation import Amounts, allocatable, percent, pod_limits, release_of
from inspector.model.coverage import State
from inspector.model.kinds import KUBELET_REPORTS, NODE_METRICS, POD_METRICS, AnyKind
from inspector.model.pod import Pod
from inspector.model.units import age, resource_amount
from inspector.store.store import Store
from inspector.store.usage_history import Sample
from inspector.views.base import Column, ViewContext, Want
from inspector.views.cells import NONE, UNKNOWN, Cell, Span, Tone, bar, fullness_tone, sparkline
from inspector.views.gaps import gaps
from inspector.views.pages.layout import aligned

R = TypeVar("R")

USAGE_FIELDS = ("cpuUsageMillis", "memoryUsageBytes")
_TITLES = {"cpu": "CPU USE", "memory": "MEM USE"}


def usage_wants(metrics: AnyKind | None, node: str | None) -> list[Want]:
    """What the usage columns are made from. A kubelet is asked only when its node is named."""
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
        available = allocatable(node, resource) if node else None
        return used_of(node_usage(context.store, name, context.now), resource), available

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
        tone = fullness_tone(percent(value, _limits(context.store, pod).get(resource)))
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
    history, limits = context.store.usage.of_pod(pod.key, sample), _limits(context.store, pod)
    line: list[Span] = []
    for resource in _TITLES:
        limit = f" of {resource_amount(resource, limits[resource])}" if limits.get(resource) else ""
        text = f"{resource} {resource_amount(resource, used_of(sample, resource))}{limit} "
        line += [Span(text, Tone.DIM), trend(history, resource, limits.get(resource)), Span("  ")]
    return [line[:-1]]


def _limits(store: Store, pod: Pod) -> Amounts:
    return pod_limits(pod, release_of(store, pod.spec.node_name))


def trend(history: list[Sample], resource: str, top: int | None) -> Span:
    """A sparkline, scaled to the limit where there is one, so that a full bar means trouble."""
    values: list[float] = [value for each in history if (value := used_of(each, resource)) is not None]
    return Span(sparkline(values, top or max(values)) if len(values) > 1 else "", Tone.ACCENT)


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
