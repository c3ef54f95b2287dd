"""How a workload stands now: its health, and the node or zone that it cannot do without."""

from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.pods.owners import workload_of
from inspector.analysis.workloads.health import Spread, Workload, all_workloads, spread_of, wanted_replicas, workload
from inspector.model.kinds import NODES, PODS
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.store.derived import Derived
from inspector.store.store import Store


class WorkloadHealth(StrEnum):
    """How the ready pods compare with those wanted, the worst first. The values are public."""

    DOWN = "down"
    NO_MAJORITY = "no-majority"
    DEGRADED = "degraded"
    UNKNOWN = "unknown"  # not all pods of its namespace are known
    HEALTHY = "healthy"
    IDLE = "idle"  # it wants no pods


class Risk(StrEnum):
    """What the loss of one node or zone would take, the worst first. The values are public."""

    ONE_NODE = "one-node"  # every ready replica
    MAJORITY_ON_NODE = "majority-on-node"
    ONE_ZONE = "one-zone"
    MAJORITY_IN_ZONE = "majority-in-zone"


@dataclass(frozen=True, slots=True)
class WorkloadSummary:
    """One workload's health and spread."""

    workload: Workload
    health: WorkloadHealth
    spread: Spread
    risk: Risk | None = None
    risk_at: str = ""  # the node or zone


def _forget_workload(kept: dict[ObjectRef, WorkloadSummary], old: Pod | None, new: Pod | None) -> None:
    if kept:
        for pod in filter(None, (old, new)):
            kept.pop(workload_of(pod), None)


def _count_change(changes: list[int], old: Node | None, new: Node | None) -> None:
    if old is None or new is None or old.zone != new.zone:
        changes[0] += 1


# A table asks for all workloads again and again, so each is kept until one of its pods changes.
_KEPT: Derived[Pod, dict[ObjectRef, WorkloadSummary]] = Derived(PODS, dict, _forget_workload)
_ZONE_CHANGES: Derived[Node, list[int]] = Derived(NODES, lambda: [0], _count_change)


def workload_summaries(store: Store) -> list[WorkloadSummary]:
    """The summary of every workload, in no order."""
    kept, changes, coverage = _KEPT.of(store), _ZONE_CHANGES.of(store), store.coverage(PODS)
    if changes[0]:
        changes[0] = 0
        kept.clear()
    several_zones = len({node.zone for node in store.nodes.values()} - {""}) > 1
    found = []
    for ref in all_workloads(store):
        known, one = coverage.covers_namespace(ref.namespace), kept.get(ref)
        if (
            one is None
            or one.workload.wanted != wanted_replicas(store, ref)
            or known != (one.health is not WorkloadHealth.UNKNOWN)
        ):
            one = kept[ref] = _standing(store, workload(store, ref), known, several_zones)
        found.append(one)
    return found


def _standing(store: Store, of: Workload, known: bool, several_zones: bool) -> WorkloadSummary:
    spread = spread_of(store, of.pods)
    if not known:
        return WorkloadSummary(of, WorkloadHealth.UNKNOWN, spread)
    return WorkloadSummary(of, _health(of), spread, *_risk(of, spread, several_zones))


def _health(of: Workload) -> WorkloadHealth:
    if of.size == 0:
        return WorkloadHealth.IDLE
    if of.ready == 0:
        return WorkloadHealth.DOWN
    if of.ready < (of.majority or 0):
        return WorkloadHealth.NO_MAJORITY
    return WorkloadHealth.DEGRADED if of.ready < of.size else WorkloadHealth.HEALTHY


def _risk(of: Workload, spread: Spread, several_zones: bool) -> tuple[Risk | None, str]:
    if of.ref.kind in ("daemonset", "job"):
        return None, ""
    levels = [(spread.nodes, Risk.ONE_NODE, Risk.MAJORITY_ON_NODE)]
    if several_zones:
        levels.append((spread.zones, Risk.ONE_ZONE, Risk.MAJORITY_IN_ZONE))
    for counts, takes_all, takes_majority in levels:
        for name, count in counts.most_common(1):
            if count == of.ready:
                return takes_all, name
            if of.ready - count < (of.majority or 0) <= of.ready:
                return takes_majority, name
    return None, ""
