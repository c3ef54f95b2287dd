"""The cells, fields and link that say where a workload's or a budget's ready pods are."""

from collections import Counter
from collections.abc import Iterable

from inspector.analysis.wording import listed
from inspector.analysis.workloads.health import Spread
from inspector.model.pod import Pod
from inspector.views.base import Link
from inspector.views.cells import NONE, UNKNOWN, Cell, Span, Tone


def nodes_cell(spread: Spread | None) -> Cell:
    return UNKNOWN if spread is None else f"{len(spread.nodes):,}"


def zones_cell(spread: Spread | None) -> Cell:
    """Such as "1a:2 1b:1" for eu-west-1a and eu-west-1b. The record has the whole names."""
    if spread is None:
        return UNKNOWN
    short = {zone.rpartition("-")[2]: count for zone, count in spread.zones.items()}
    counts = short if len(short) == len(spread.zones) else spread.zones
    return " ".join(f"{zone}:{count}" for zone, count in sorted(counts.items())) or NONE


def spread_record(spread: Spread | None) -> dict[str, dict[str, int] | None]:
    if spread is None:
        return {"nodes": None, "zones": None}
    return {"nodes": _by_name(spread.nodes), "zones": _by_name(spread.zones)}


def spread_lines(spread: Spread | None) -> list[Cell]:
    if spread is None or not spread.nodes:
        return []
    names = [name if count == 1 else f"{name} ({count})" for name, count in spread.nodes.most_common()]
    return [Span(f"Ready on {listed(names, 4)}.", Tone.DIM)]


def link_to_a_pod(pods: Iterable[Pod]) -> Link | None:
    """To a pod that is not ready, or else to any."""
    pod = min(pods, key=lambda pod: (pod.ready, not pod.spec.node_name, pod.key), default=None)
    return Link(pod.spec.node_name, "pods", pod.key) if pod else None


def _by_name(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items()))
