"""What the managers say of a node or a pool in their events. Most of those are of type Normal."""

import re
from collections.abc import Iterable

from inspector.analysis.managers.machines import MachineRecord
from inspector.analysis.managers.ownership import Management, Manager
from inspector.analysis.managers.pool_budgets import Disruption
from inspector.model.event import Event
from inspector.model.kinds import (
    AUTOSCALER_EVENTS,
    AUTOSCALER_STATUS,
    NODE_CLAIM_EVENTS,
    NODE_EVENTS,
    NODE_POOL_EVENTS,
    NODE_POOLS,
    AnyKind,
)
from inspector.model.managers import NodeClaim
from inspector.model.node import Node
from inspector.model.units import epoch
from inspector.store.store import Store

_EXPLAINING = (
    "DisruptionBlocked",
    "Unconsolidatable",
    "ConsolidationCandidate",
    "ConsolidationRejected",
    "DisruptionLaunching",
    "DisruptionWaitingReadiness",
    "DisruptionTerminating",
    "FailedDraining",
    "TerminationGracePeriodExpiring",
    "NodeRepairBlocked",
    "ScaleDown",
    "ScaleDownFailed",
)
_SHOWN_SECONDS = 1800
_MOST_SHOWN = 3
# While its reason holds, Karpenter repeats the first every few minutes, and the second every 15.
_REFUSAL_SECONDS = {"DisruptionBlocked": 600, "Unconsolidatable": 1200}


def pool_event_kinds(store: Store) -> list[AnyKind]:
    """The events about pools that are worth asking for: those of the managers that are there."""
    pairs = ((NODE_POOLS, NODE_POOL_EVENTS), (AUTOSCALER_STATUS, AUTOSCALER_EVENTS))
    return [events for objects, events in pairs if store.all(objects)]


def said_of_node(store: Store, node: Node, management: Management, now: float) -> list[Event]:
    """The last event of each reason on the node and its claim, and then those of its pool that bear on it."""
    own = _last_by_reason(_own_events(store, node, management), now)
    if management.manager is Manager.KARPENTER:
        return own + said_of_node_pool(store, management.pool, now)
    if management.manager is Manager.AUTOSCALER:
        return own + said_by_autoscaler(store, node.name, now)
    return own


def said_of_record(store: Store, record: MachineRecord | None, now: float) -> list[Event]:
    """The recent events of a machine that has no Node, the last of each reason."""
    return _last_by_reason(_claim_events(store, record), now)


def said_of_node_pool(store: Store, name: str, now: float) -> list[Event]:
    """The recent events of a NodePool. Karpenter has one for each reason for disruption that a budget rules out."""
    events = store.events_about(NODE_POOL_EVENTS, "NodePool", name)
    return _recent((each for each in events if each.reason in _EXPLAINING or each.type == "Warning"), now)[:_MOST_SHOWN]


def said_by_autoscaler(store: Store, name: str, now: float) -> list[Event]:
    """Its events on its own status that name this node or group."""
    key = f"{AUTOSCALER_STATUS.only_namespace}/{AUTOSCALER_STATUS.only_name}"
    events = store.events_about(AUTOSCALER_EVENTS, "ConfigMap", key)
    naming = (each for each in events if name in each.message and _names(each.message, name))
    return _last_by_reason(naming, now)[:_MOST_SHOWN]


def standing_refusal(
    store: Store, node: Node, management: Management, disruption: Disruption | None, now: float
) -> Event | None:
    """Karpenter's recent word that it will not remove the node, which may rest on what we cannot see."""
    for each in _last_by_reason(_own_events(store, node, management), now):
        applies = each.reason == "DisruptionBlocked" or (
            each.reason == "Unconsolidatable" and disruption is Disruption.UNDERUTILIZED
        )
        if applies and now - _time(each) < _REFUSAL_SECONDS[each.reason]:
            return each
    return None


def _own_events(store: Store, node: Node, management: Management) -> list[Event]:
    born = epoch(node.metadata.creation_timestamp) or 0  # an earlier node may have had this name
    events = store.events_about(NODE_EVENTS, "Node", node.name)
    own = [each for each in events if each.reason in _EXPLAINING and _time(each) >= born]
    return own + _claim_events(store, management.record)


def _claim_events(store: Store, record: MachineRecord | None) -> list[Event]:
    events = store.events_about(NODE_CLAIM_EVENTS, "NodeClaim", record.name) if isinstance(record, NodeClaim) else ()
    return [each for each in events if each.reason in _EXPLAINING]


def _last_by_reason(events: Iterable[Event], now: float) -> list[Event]:
    last: dict[str, Event] = {}
    for each in _recent(events, now):
        last.setdefault(each.reason, each)
    return list(last.values())


def _recent(events: Iterable[Event], now: float) -> list[Event]:
    """The newest first. Karpenter says most things of both a Node and its claim, and then the Node's comes first."""
    recent = (each for each in events if now - _time(each) < _SHOWN_SECONDS)
    return sorted(recent, key=lambda each: (-_time(each), each.involved_object.kind, each.name))


def _time(event: Event) -> float:
    return epoch(event.last_seen) or 0


def _names(message: str, name: str) -> bool:
    return re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", message) is not None
