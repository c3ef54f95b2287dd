"""Which taints a pod tolerates, and what the others do to it."""

from collections.abc import Collection, Iterable, Iterator

from inspector.model.node import Node, Taint
from inspector.model.placement import Toleration
from inspector.model.selectors import compares


def tolerates(toleration: Toleration, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    if toleration.operator in ("Gt", "Lt"):
        return compares(taint.value, toleration.operator, toleration.value)
    if toleration.operator in ("", "Equal"):
        return toleration.value == taint.value
    return toleration.operator == "Exists"


def barring_taints(tolerations: Collection[Toleration], node: Node) -> Iterator[Taint]:
    """The node's taints that keep the scheduler from placing a pod with these tolerations."""
    for taint in node.spec.taints:
        if taint.effect != "PreferNoSchedule" and not any(tolerates(each, taint) for each in tolerations):
            yield taint


def seconds_until_evicted(tolerations: Iterable[Toleration], taints: Iterable[Taint]) -> int | None:
    """How long the taint eviction controller lets a pod stay, or None for ever.

    For each NoExecute taint only the first matching toleration counts, and the shortest of those wins.
    """
    tolerations = tuple(tolerations)
    waits = []
    for taint in taints:
        if taint.effect != "NoExecute":
            continue
        used = next((toleration for toleration in tolerations if tolerates(toleration, taint)), None)
        if used is None:
            return 0
        if used.toleration_seconds is not None:
            waits.append(max(0, used.toleration_seconds))
    return min(waits, default=None)
