"""What is missing from the data, in words."""

from collections.abc import Iterable, Mapping

from inspector.analysis.currency import storage_stall
from inspector.model.coverage import Coverage, State
from inspector.model.kinds import LEASES, AnyKind
from inspector.model.units import age, rfc3339
from inspector.store.store import Store


def gaps(
    store: Store, kinds: Iterable[AnyKind], now: float, node: str | None = None, *, brief: bool = False
) -> list[str]:
    """One line for each reason why some of these kinds are not complete and live.

    With `brief`, all that are forbidden share a line.
    """
    by_reason: dict[str, list[AnyKind]] = {}
    kinds = list(dict.fromkeys(kinds))
    brief = brief and sum(store.coverage(kind).state is State.FORBIDDEN for kind in kinds) > 2
    for kind in kinds:
        coverage = store.coverage(kind)
        if node is not None and coverage.covers_node(node) and coverage.state in (State.LOADING, State.PARTIAL):
            continue
        if kind.optional and coverage.absent:
            continue
        if reason := "forbidden" if brief and coverage.state is State.FORBIDDEN else describe(coverage, now):
            by_reason.setdefault(reason, []).append(kind)
    if LEASES in kinds and not store.stalled_kinds and (stall := storage_stall(store, now)) and stall.certain:
        by_reason[f"none has been renewed for {age(stall.since, now)}, so the control plane has stalled"] = [LEASES]
    return [
        f"{', '.join(str(kind) for kind in alike if kind.part_of not in alike)}: {reason}"
        for reason, alike in by_reason.items()
    ]


def not_current(coverage: Mapping[AnyKind, Coverage]) -> str:
    """The sentence that opens an answer from stale data, or nothing."""
    stale = [each for each in coverage.values() if each.state is State.STALE]
    times = [each.since for each in stale if each.since is not None]
    if times:
        return f"The data is not current, so this held at {rfc3339(min(times))} and may not hold now."
    return "The data is not current, so this may no longer hold." if stale else ""


def describe(coverage: Coverage, now: float) -> str:
    """What is lacking in a kind's coverage, in a few words. Empty if it is complete and live."""
    because = f" ({coverage.reason})" if coverage.reason else ""
    match coverage.state:
        case State.COMPLETE:
            return f"not watched, listed {age(coverage.since, now)} ago" if coverage.polled else ""
        case State.PARTIAL if coverage.namespaces:
            names = sorted(coverage.namespaces)
            listed = ", ".join(names) if len(names) <= 4 else f"{len(names)} namespaces"
            return f"only those in {listed}{because}"
        case State.PARTIAL if coverage.nodes:
            names = sorted(coverage.nodes)
            listed = ", ".join(names if len(names) <= 4 else [*names[:4], "…"])
            return f"only those of {listed}{because}"
        case State.STALE:
            return f"stale for {age(coverage.since, now)}{because}"
        case State.NOT_SERVED:
            return "not served by this cluster"  # its reason only repeats that, with the resource's name
    return f"{coverage.state.replace('-', ' ')}{because}"
