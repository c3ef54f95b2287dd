"""How full a volume is, and how far its expansion has come. Cells read the store when drawn."""

from collections.abc import Callable
from typing import Any

from inspector.analysis.kubelet.usage import (
    Fill,
    bytes_fill,
    inodes_fill,
    is_fresh,
    report_of,
    volume_faults,
    volume_stats,
)
from inspector.analysis.volumes.expansion import Expansion, ExpansionStep, expansion_of
from inspector.analysis.volumes.states import NodeVolume
from inspector.model.kinds import KUBELET_REPORTS
from inspector.model.kubelet import VolumeStats
from inspector.model.units import age, size
from inspector.views.base import Column, ViewContext
from inspector.views.cells import NONE, UNKNOWN, Cell, Span, Tone, bar, spans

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


def _fresh_stats(row: NodeVolume, context: ViewContext) -> VolumeStats | None:
    report = report_of(context.store, row.facts.node)
    return volume_stats(context.store, row.facts) if report and is_fresh(report, context.now) else None


def _expansion(row: NodeVolume, context: ViewContext) -> Expansion | None:
    claim = context.store.claims.get(row.facts.claim)
    return expansion_of(claim) if claim else None


def volume_record(row: NodeVolume, context: ViewContext) -> dict[str, Any]:
    stats, expansion = _fresh_stats(row, context), _expansion(row, context)
    faults = volume_faults(context.store, row.facts, stats)
    record: dict[str, Any] = dict.fromkeys(VOLUME_FIELDS)
    if stats and (space := bytes_fill(stats)):
        record |= {
            "capacityBytes": stats.capacity_bytes,
            "usedBytes": stats.used_bytes,
            "availableBytes": stats.available_bytes,
            "usedPercent": space.percent,
        }
    if stats and (inodes := inodes_fill(stats)):
        record |= {"inodes": stats.inodes, "inodesUsed": stats.inodes_used, "inodesUsedPercent": inodes.percent}
    if faults is not None:
        record["abnormal"] = bool(faults)
    if expansion:
        record["expansion"] = "failed" if expansion.failed else str(expansion.step)
    return record


def volume_columns() -> tuple[Column[NodeVolume], ...]:
    return (
        _fill_column("USED", "usedPercent", bytes_fill, wide=False),
        _fill_column("INODES", "inodesUsedPercent", inodes_fill, wide=True),
    )


def expansion_line(row: NodeVolume, context: ViewContext) -> list[Cell]:
    expansion = _expansion(row, context)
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
        stats = _fresh_stats(row, context)
        fill = measure(stats) if stats else None
        return fill.percent if fill else None

    def cell(row: NodeVolume, context: ViewContext) -> Cell:
        value = share(row, context)
        return (UNKNOWN if row.facts.wanting_pods else NONE) if value is None else spans(bar(value, 100))

    return Column(
        title, cell, sort=share, descending=True, priority=4, wide=wide, needs=(KUBELET_REPORTS,), fields=(field,)
    )
