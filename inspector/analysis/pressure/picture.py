"""All that is known of the pressure on one node."""

from collections.abc import Collection
from dataclasses import dataclass

from inspector.analysis.history.happenings import Happening, Sort
from inspector.analysis.nodes.status import pressures
from inspector.analysis.pressure.eviction_order import EvictionOrder, eviction_order
from inspector.analysis.pressure.headroom import Headroom, MemoryPromises, headrooms, memory_promises
from inspector.analysis.pressure.resource import BY_CONDITION, Resource
from inspector.model.node import Node
from inspector.store.store import Store

_SHORTAGES = (Sort.OUT_OF_MEMORY, Sort.STARVED, Sort.PRESSURE, Sort.EVICTED)


@dataclass(frozen=True)
class Pressure:
    """A node's eviction signals and promises, and the order of eviction for some resources."""

    signals: list[Headroom]
    promises: MemoryPromises
    orders: list[EvictionOrder]


def pressure_on(store: Store, node: Node, resources: Collection[Resource], now: float) -> Pressure:
    signals = headrooms(store, node, now)
    passed = [each.resource for each in signals if each.is_passed]
    orders = [eviction_order(store, node.name, each, now, signals) for each in dict.fromkeys([*passed, *resources])]
    return Pressure(signals, memory_promises(store, node), orders)


def short_resources(node: Node, history: Collection[Happening]) -> list[Resource]:
    """What the node is short of now, and then what it has been short of."""
    now = [BY_CONDITION[each.type] for each in pressures(node) if each.type in BY_CONDITION]
    earlier = [each.resource for each in history if each.sort in _SHORTAGES and each.resource]
    return list(dict.fromkeys(now + earlier))
