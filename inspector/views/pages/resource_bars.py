"""A node's CPU and memory as bars that are split by pod: what is requested, and under it what is used."""

from inspector.analysis.kubelet.usage import node_usage, pod_usage
from inspector.analysis.pods.allocation import allocatable, counted_pods, known_allocation, percent, requests_by_pod
from inspector.model.kinds import PODS
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.units import age, resource_amount
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, Span, Tone, fullness_tone, missing
from inspector.views.pages.layout import label
from inspector.views.usage import trend, used_of, why_no_usage

_WIDTH = 30
_TITLES = {"cpu": "CPU", "memory": "Memory"}
# The largest pods differ in pattern as well as in colour, so that the bar can be read without colours.
_LARGEST = (Span("█", Tone.ACCENT), Span("▓", Tone.PLAIN), Span("▚", Tone.ACCENT))
_REST, _FREE = Span("▒", Tone.DIM), Span("·", Tone.DIM)
_UNDIVIDED = Span("━", Tone.ACCENT)  # while it is not known which pod uses how much
_LONGEST_NAME = 24


def resource_bars(context: ViewContext, node: Node) -> list[Cell]:
    pods = counted_pods(context.store, node.name)
    lines = [line for resource in _TITLES for line in _bars(context, node, pods, resource)]
    if node_usage(context.store, node.name, context.now) is None:
        lines.append([label("Use"), Span(why_no_usage(context), Tone.DIM)])
    return lines


def _bars(context: ViewContext, node: Node, pods: list[Pod], resource: str) -> list[Cell]:
    store, available = context.store, allocatable(node, resource)
    allocated, sample = known_allocation(store, node.name), node_usage(store, node.name, context.now)
    requests = {key: amounts.get(resource, 0) for key, amounts in requests_by_pod(store, node.name).items()}
    measured = ((pod.key, used_of(pod_usage(store, pod, context.now), resource)) for pod in pods)
    uses = {key: used for key, used in measured if used is not None}
    sizes = {pod.key: max(requests.get(pod.key, 0), uses.get(pod.key, 0)) for pod in pods}
    largest = sorted((pod for pod in pods if sizes[pod.key]), key=lambda pod: (-sizes[pod.key], pod.key))
    largest = largest[: len(_LARGEST)]

    requested = [label(_TITLES[resource]), Span("requests ", Tone.DIM)]
    if allocated is None:
        requested.append(missing(store, PODS))
    else:
        total = allocated.of(resource)
        requested += _bar([requests.get(pod.key, 0) for pod in largest], _REST, total, available)
        requested += _figures(resource, total, available, "" if allocated.complete else "≥")
    lines: list[Cell] = [requested]
    if sample is not None and (used := used_of(sample, resource)) is not None:
        use = [label(""), Span("use      ", Tone.DIM)]
        if all(pod.key in uses for pod in largest):
            use += _bar([uses[pod.key] for pod in largest], _REST, used, available)
        else:
            use += _bar([], _UNDIVIDED, used, available)
        history = trend(store.usage.of_node(node.name, sample), resource, available)
        source = Span(f" {sample.source}, {age(sample.at, context.now)} ago", Tone.DIM)
        lines.append([*use, *_figures(resource, used, available, ""), Span(" "), history, source])
    if largest and allocated is not None:
        legend = [label("")]
        for pattern, pod in zip(_LARGEST, largest, strict=False):
            legend += [pattern, Span(f" {_short(pod.metadata.name)}  ", Tone.DIM)]
        lines.append([*legend, _REST, Span(" the rest", Tone.DIM)])
    return lines


def _bar(largest: list[int], rest: Span, total: int, available: int | None) -> list[Span]:
    """One piece for each of the largest pods, one for the rest of the total, and what is free."""
    if not available:
        return []
    scale = max(available, total)
    pieces, reached, drawn = [], 0, 0
    for pattern, amount in [*zip(_LARGEST, largest, strict=False), (rest, total)]:
        reached = min(total, reached + amount)
        end = round(_WIDTH * reached / scale)
        pieces.append(Span(pattern.text * (end - drawn), pattern.tone))
        drawn = end
    return [*pieces, Span(_FREE.text * (_WIDTH - drawn), _FREE.tone)]


def _amount(resource: str, value: int | None) -> str:
    """Many cores are easier to read as 36.5 than as 36460m."""
    if resource == "cpu" and value is not None and value >= 10_000:
        return f"{value / 1000:.1f}".removesuffix(".0")
    return resource_amount(resource, value)


def _figures(resource: str, amount: int, available: int | None, bound: str) -> list[Span]:
    share = percent(amount, available)
    if share is None:
        return [Span(f"{bound}{_amount(resource, amount)} of ?")]
    amounts = f"  {bound}{_amount(resource, amount)} of {_amount(resource, available)}"
    return [Span(f"{bound}{share}%".rjust(5), fullness_tone(share)), Span(amounts)]


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 7]}…{name[-6:]}"
