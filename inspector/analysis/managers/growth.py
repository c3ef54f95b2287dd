"""Pools that cannot add a node."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.managers.autoscaler_status import AutoscalerStatus, NodeGroup
from inspector.analysis.wording import reason_and_message
from inspector.model.event import Event
from inspector.model.kinds import NODE_POOLS, WARNINGS
from inspector.model.managers import NodePool, Quantities
from inspector.model.meta import find_condition
from inspector.model.quantity import amount
from inspector.model.refs import CLUSTER, ObjectRef
from inspector.model.units import epoch
from inspector.store.derived import Grouping
from inspector.store.store import Store


class StallCause(StrEnum):
    """Why a pool does not grow. The values are public."""

    AT_LIMIT = "at-limit"
    BACKOFF = "backoff"  # the cluster autoscaler waits after a scale-up that failed
    UNHEALTHY = "unhealthy"  # too many of its nodes are unready or missing for the cluster autoscaler
    NOT_READY = "not-ready"  # Karpenter does not use the NodePool
    NOT_REGISTERING = "not-registering"  # the machines that Karpenter launches for it do not join


@dataclass(frozen=True, slots=True)
class StalledPool:
    """A NodePool or node group that adds no nodes. With CLUSTER as the pool, the autoscaler has halted altogether."""

    pool: ObjectRef
    cause: StallCause
    since: float | None = None
    message: str = ""  # the manager's own words
    resource: str = ""  # the one at its limit
    used: int = 0
    limit: int = 0


def amounts(quantities: Quantities) -> dict[str, int]:
    """A NodePool's limits or resources in the scheduler's units."""
    read = {name: amount(name, str(value)) for name, value in quantities.items()}
    return {name: value for name, value in read.items() if value is not None}


def node_pool_stalls(pool: NodePool, requests: Mapping[str, int] | None = None) -> Iterator[StalledPool]:
    """Why a NodePool adds no nodes. With a pod's `requests`, a limit that leaves too little for that pod counts."""
    ref, used = ObjectRef("nodepool", pool.name), amounts(pool.status.resources)
    for resource, limit in sorted(amounts(pool.spec.limits).items()):
        taken = used.get(resource, 0)
        needed = (requests or {}).get(resource, 0)
        # Any new node takes some of it. But a limit of 0 on GPUs only rules out the machines that have some.
        if not needed and (resource in ("cpu", "memory", "nodes") or limit > 0):
            needed = 1
        if taken + needed > limit:
            yield StalledPool(ref, StallCause.AT_LIMIT, resource=resource, used=taken, limit=limit)
            break
    for type_, cause in (("Ready", StallCause.NOT_READY), ("NodeRegistrationHealthy", StallCause.NOT_REGISTERING)):
        condition = find_condition(pool.status.conditions, type_)
        if condition and condition.status == "False":
            said = reason_and_message(condition)
            yield StalledPool(ref, cause, epoch(condition.last_transition_time), said)


def group_stalls(group: NodeGroup) -> Iterator[StalledPool]:
    ref = ObjectRef("nodegroup", group.short_name)
    if group.in_backoff:
        yield StalledPool(ref, StallCause.BACKOFF, group.scale_up_since, group.error)
    elif not group.healthy:
        yield StalledPool(ref, StallCause.UNHEALTHY)
    # While the last nodes are still coming, the limit has kept nothing out.
    elif group.at_maximum and group.scale_up != "InProgress":
        yield StalledPool(ref, StallCause.AT_LIMIT, resource="nodes", used=group.target or 0, limit=group.maximum or 0)


def all_stalls(store: Store, status: AutoscalerStatus | None) -> list[StalledPool]:
    found = [each for _, pool in sorted(store.all(NODE_POOLS).items()) for each in node_pool_stalls(pool)]
    if status is not None and not status.cluster.healthy:
        found.append(StalledPool(CLUSTER, StallCause.UNHEALTHY))
    return found + [each for group in (status.groups if status else ()) for each in group_stalls(group)]


_REFUSED_LAUNCHES = Grouping(WARNINGS, lambda event: [""] if event.reason == "InsufficientCapacityError" else [])


def refused_launches(store: Store) -> dict[str, list[Event]]:
    """The events of launches for which the cloud had no capacity, by NodePool and the oldest first.

    Karpenter deletes such a claim at once, so only its event is left.
    """
    pools = store.all(NODE_POOLS)
    events = _REFUSED_LAUNCHES.of(store)[""].values() if pools else ()
    found: dict[str, list[Event]] = {}
    for event in sorted(events, key=lambda each: (epoch(each.last_seen) or 0, each.name)):
        pool = event.involved_object.name.rpartition("-")[0]  # a claim is named after its pool
        if pool in pools:
            found.setdefault(pool, []).append(event)
    return found
