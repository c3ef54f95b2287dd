"""How many of a NodePool's nodes Karpenter may disrupt now."""

import math
from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.managers.machines import record_of
from inspector.analysis.nodes.signs import is_being_removed
from inspector.model.kinds import NODES
from inspector.model.managers import KARPENTER_POOL, NodeClaim, NodePool, PoolBudget
from inspector.model.meta import is_true
from inspector.model.node import Node
from inspector.model.units import from_epoch, parse_duration
from inspector.store.derived import Grouping
from inspector.store.store import Store

INITIALIZED = "karpenter.sh/initialized"
_SHORTHANDS = {
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@hourly": "0 * * * *",
}
# Windows that still overlap after this many are taken never to end.
_WINDOWS_FOLLOWED = 200


class Disruption(StrEnum):
    """Karpenter's reasons for removing a node of its own accord, as a budget names them."""

    EMPTY = "Empty"
    UNDERUTILIZED = "Underutilized"
    DRIFTED = "Drifted"


@dataclass(frozen=True, slots=True)
class Allowance:
    """The tightest budget that is active for one reason."""

    nodes: int
    used: int  # by nodes that are not Ready or are being deleted
    until: float | None  # the end of its window, if it has one

    @property
    def left(self) -> int:
        return max(0, self.nodes - self.used)


def _counting_pool(node: Node) -> list[str]:
    labels = node.metadata.labels
    return [labels.get(KARPENTER_POOL, "")] if labels.get(INITIALIZED) == "true" else []


_INITIALIZED = Grouping(NODES, _counting_pool)
_OUT_OF_USE = Grouping(NODES, lambda node: _counting_pool(node) if is_being_removed(node) or not node.ready else [])


def allowance(store: Store, pool: NodePool, reason: Disruption, now: float) -> Allowance | None:
    """How many of the pool's nodes may be disrupted for this reason. None if no active budget limits that."""
    out = _OUT_OF_USE.of(store)[pool.name].values()
    ending = sum(_is_terminating(store, node) for node in out)
    total, used = len(_INITIALIZED.of(store)[pool.name]) - ending, len(out) - ending
    found = []
    for budget in (PoolBudget(),) if pool.spec.disruption.budgets is None else pool.spec.disruption.budgets:
        if not budget.reasons or reason in budget.reasons:
            try:
                until = _active_until(budget, now)
                if until is not None:
                    found.append(Allowance(_nodes(budget, total), used, None if until == math.inf else until))
            except ValueError:  # Karpenter allows nothing under a budget that it cannot read
                found.append(Allowance(0, used, None))
    return min(found, key=lambda each: (each.nodes, -(each.until or math.inf)), default=None)


def _is_terminating(store: Store, node: Node) -> bool:
    """Such a node counts neither toward the pool's size nor against its budget."""
    claim = record_of(store, node)
    return isinstance(claim, NodeClaim) and is_true(claim.status.conditions, "InstanceTerminating")


def _nodes(budget: PoolBudget, total: int) -> int:
    if budget.nodes.endswith("%"):
        return math.ceil(int(budget.nodes[:-1]) * total / 100)
    return int(budget.nodes)


def _active_until(budget: PoolBudget, now: float) -> float | None:
    """None if the budget is not active. It is for `duration` after each time of its schedule, in UTC."""
    if not budget.schedule:
        return math.inf
    from cronsim import CronSim, CronSimError

    seconds = parse_duration(budget.duration) or 0
    schedule = _SHORTHANDS.get(budget.schedule, budget.schedule).replace("?", "*")
    try:
        starts = CronSim(schedule, from_epoch(now - seconds))
    except CronSimError as error:
        raise ValueError(str(error)) from None
    end = None
    for count, start in enumerate(starts):
        if start.timestamp() > (end or now):
            break
        if count == _WINDOWS_FOLLOWED:
            return math.inf
        end = start.timestamp() + seconds
    return end
