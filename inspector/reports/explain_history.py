"""The parts of an explanation that look back, and that say who is to blame: as lines and as a record."""

from typing import Any

from inspector.analysis.history.blame import Blame
from inspector.analysis.history.happenings import Happening
from inspector.analysis.history.wording import with_details
from inspector.analysis.pressure.eviction_order import EvictionOrder, PodUse
from inspector.analysis.pressure.picture import Pressure
from inspector.analysis.wording import capitalized
from inspector.audit.explanation import Explanation
from inspector.model.units import age, rfc3339
from inspector.views.cells import Cell, Span, Tone
from inspector.views.pages.layout import aligned, heading
from inspector.views.pages.pressure import pressure_lines

_ENTRIES_SHOWN, _PODS_SHOWN = 10, 8


def history_lines(explanation: Explanation) -> list[Cell]:
    """What happened on the node, the oldest first. Of entries that are alike, the last stands for all."""
    alike: dict[object, list[Happening]] = {}
    for each in explanation.history:
        alike.setdefault((each.sort, each.reason, each.resource), []).append(each)
    groups = sorted(alike.values(), key=lambda group: group[-1].at)
    rows: list[list[Cell]] = []
    for *earlier, last in groups[-_ENTRIES_SHOWN:]:
        more = f" There {'was 1' if len(earlier) == 1 else f'were {len(earlier):,}'} more like it." if earlier else ""
        rows.append([Span(f"{age(last.at, explanation.now)} ago", Tone.DIM), capitalized(with_details(last)) + more])
    if not rows:
        return []
    lines = heading("What happened on the node")
    if len(groups) > _ENTRIES_SHOWN:
        lines.append(Span("  There are earlier entries, which -o json lists.", Tone.DIM))
    return lines + aligned(rows)


def blame_lines(explanation: Explanation) -> list[Cell]:
    """Whether a failing pod's like fail on other nodes too."""
    return [] if explanation.blame is None else [*heading("Node or workload"), f"  {blame_text(explanation.blame)}"]


def eviction_lines(explanation: Explanation) -> list[Cell]:
    """The room that is left on a node that is or was short of something, and who goes first."""
    return [] if explanation.pressure is None else pressure_lines(explanation.pressure, explanation.now, _PODS_SHOWN)


def blame_text(blame: Blame) -> str:
    spread = blame.spread
    nodes = spread.failing + spread.well
    text = f"Pods of {blame.workload} fail on {spread.failing:,} of the {nodes:,} nodes that run this revision"
    if spread.blames_workload:
        return f"{text}, so look at the workload and what it depends on, and not at the node."
    if spread.clears_workload:
        return f"{text}, so look at what is particular to this pod or its node."
    return f"{text}, which does not tell."


def history_record(explanation: Explanation) -> dict[str, Any]:
    """These parts in JSON and YAML. The fields are public."""
    blame, pressure = explanation.blame, explanation.pressure
    return {
        "history": [_happening_record(each) for each in explanation.history],
        "spread": blame and _blame_record(blame),
        "pressure": pressure and _pressure_record(pressure),
    }


def _blame_record(blame: Blame) -> dict[str, Any]:
    return {"workload": str(blame.workload), "failingNodes": blame.spread.failing, "wellNodes": blame.spread.well}


def _happening_record(happening: Happening) -> dict[str, Any]:
    return {
        "time": rfc3339(happening.at),
        "kind": str(happening.sort),
        "object": str(happening.object),
        "reason": happening.reason,
        "count": happening.count,
        "message": capitalized(with_details(happening)),
    }


def _pressure_record(pressure: Pressure) -> dict[str, Any]:
    promises = pressure.promises
    return {
        "signals": [
            {
                "signal": each.signal,
                "capacity": each.fill.capacity,
                "free": each.fill.free,
                "hard": each.hard,
                "soft": each.soft,
            }
            for each in pressure.signals
        ],
        "memoryAllocatable": promises.allocatable,
        "memoryReserved": promises.reserved,
        "memoryLimits": promises.limits if promises.complete else None,
        "podsWithoutMemoryLimit": [pod.key for pod in promises.unlimited],
        "orders": [_order_record(each) for each in pressure.orders],
    }


def _order_record(order: EvictionOrder) -> dict[str, Any]:
    return {
        "resource": str(order.resource),
        "filesystem": order.filesystem or None,
        "source": order.source or None,
        "pods": [
            _consumer_record(each, at + 1 if at < len(order.ranked) else None)
            for at, each in enumerate(order.consumers)
        ],
    }


def _consumer_record(consumer: PodUse, rank: int | None) -> dict[str, Any]:
    last = None
    if ended := consumer.last_termination:
        last = {"reason": ended.reason, "exitCode": ended.exit_code, "time": rfc3339(ended.finished_at)}
    return {
        "pod": consumer.pod.key,
        "rank": rank,
        "spared": consumer.spared,
        "used": consumer.used,
        "request": consumer.request,
        "limit": consumer.limit,
        "priority": consumer.pod.spec.priority,
        "lastTermination": last,
    }
