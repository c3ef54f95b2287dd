"""Which manager a node has, and in which of its pools it is."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from inspector.analysis.managers.autoscaler_status import AutoscalerStatus, NodeGroup, parse_status
from inspector.analysis.managers.machines import MachineRecord, cluster_of, record_of
from inspector.analysis.nodes.signs import is_virtual
from inspector.analysis.nodes.status import is_control_plane
from inspector.analysis.nodes.taint_meanings import AUTOSCALER_CANDIDATE, AUTOSCALER_DELETION, KARPENTER_DISRUPTION
from inspector.model.kinds import AUTOSCALER_STATUS, LEASES, NODE_POOLS, NODES, PODS
from inspector.model.managers import KARPENTER_POOL, Machine, NodeClaim, NodePool
from inspector.model.meta import NO_NODE
from inspector.model.node import Node
from inspector.model.units import epoch
from inspector.store.derived import Derived, Grouping
from inspector.store.store import Store

# The autoscaler writes its status and renews its Lease every few seconds. Both are left behind when it is removed.
AUTOSCALER_SILENT_SECONDS = 600
KARPENTER_FINALIZER = "karpenter.sh/termination"
_AUTOSCALER = "cluster-autoscaler"
_AUTOSCALER_PODS = Grouping(PODS, lambda pod: [""] if _AUTOSCALER in pod.metadata.name and not pod.finished else [])
# How clouds name a group after the pool that its nodes are labelled with: EKS, eksctl, kOps and Cluster API.
_POOL_IN_GROUP = re.compile(
    r"eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|eksctl-.+?-nodegroup-(.+)-NodeGroup-\w+|([^./]+)\..+"
    r"|Machine\w+/[^/]+/(.+)"
)


class Manager(StrEnum):
    """The controller that decides when a node goes."""

    KARPENTER = "karpenter"
    AUTOSCALER = "cluster-autoscaler"
    CLUSTER_API = "cluster-api"


@dataclass(frozen=True, slots=True)
class Management:
    """A node's manager, with as many of that manager's objects as are known."""

    manager: Manager
    pool: str
    record: MachineRecord | None = None
    node_pool: NodePool | None = None
    group: NodeGroup | None = None


def autoscaler_status(store: Store) -> AutoscalerStatus | None:
    """What the cluster autoscaler last wrote, however long ago."""
    found = next(iter(store.all(AUTOSCALER_STATUS).values()), None)
    return parse_status(found.data.status) if found else None


def current_status(store: Store, now: float) -> AutoscalerStatus | None:
    """The status, unless the autoscaler has stopped writing it."""
    status = autoscaler_status(store)
    return None if status and status.time and now - status.time >= AUTOSCALER_SILENT_SECONDS else status


def is_karpenters(node: Node) -> bool:
    return (
        KARPENTER_POOL in node.metadata.labels
        or KARPENTER_FINALIZER in node.metadata.finalizers
        or any(taint.key in KARPENTER_DISRUPTION for taint in node.spec.taints)
    )


def management_of(store: Store, node: Node, now: float) -> Management | None:
    """The node's manager and pool, if any. A node whose group cannot be told is taken to be the autoscaler's."""
    record = record_of(store, node)
    if isinstance(record, NodeClaim) or is_karpenters(node):
        claim = record if isinstance(record, NodeClaim) else None
        pool = node.metadata.labels.get(KARPENTER_POOL) or (claim.pool if claim else "")
        return Management(Manager.KARPENTER, pool, claim, store.all(NODE_POOLS).get(pool))
    pool = node.pool or (record.pool if record else _machine_set_stem(node))
    status = current_status(store, now)
    if status and (group := group_of(status.groups, node)):
        return Management(Manager.AUTOSCALER, pool or group.short_name, record, group=group)
    if _may_be_autoscaled(store, node, status, now):
        return Management(Manager.AUTOSCALER, pool, record)
    return Management(Manager.CLUSTER_API, pool, record) if isinstance(record, Machine) or cluster_of(node) else None


def group_of(groups: tuple[NodeGroup, ...], node: Node) -> NodeGroup | None:
    """The autoscaler's status names no node, so this goes by how clouds name their groups and machines."""
    name = group_name_of(tuple(each.name for each in groups), node)
    return next((each for each in groups if each.name == name), None) if name else None


def group_name_of(names: tuple[str, ...], node: Node) -> str:
    by_stem, by_pool = _names_by_clue(names)
    # GKE, AKS and others begin a machine's name with its group's. AKS puts six characters straight after it.
    stem = node.name.rpartition("-")[0]
    return by_stem.get(stem) or by_stem.get(node.name[:-6]) or by_pool.get(node.pool or _machine_set_stem(node), "")


@lru_cache(maxsize=2)
def _names_by_clue(names: Iterable[str]) -> tuple[dict[str, str], dict[str, str]]:
    by_stem, by_pool = {}, {}
    for name in names:
        short = name.rpartition("/")[2]
        by_stem[short.removesuffix("-grp")] = by_pool[short] = name
        if found := _POOL_IN_GROUP.fullmatch(name):
            by_pool[next(filter(None, found.groups()))] = name
    return by_stem, by_pool


def _machine_set_stem(node: Node) -> str:
    """The MachineDeployment, going by the name of the MachineSet that the node names."""
    annotations = node.metadata.annotations
    owner = annotations.get("cluster.x-k8s.io/owner-name", "")
    return owner.rpartition("-")[0] if annotations.get("cluster.x-k8s.io/owner-kind") == "MachineSet" else owner


def _may_be_autoscaled(store: Store, node: Node, status: AutoscalerStatus | None, now: float) -> bool:
    if any(taint.key in (AUTOSCALER_CANDIDATE, AUTOSCALER_DELETION) for taint in node.spec.taints):
        return True
    if is_virtual(node) or is_control_plane(node):
        return False
    if status is None or not status.groups:
        return status is not None or _autoscaler_runs(store, now)
    # It may be in a group that has nodes, if that group's name fits none.
    names = tuple(each.name for each in status.groups)
    return any(each.registered != 0 and not members_of(store, names, each.name) for each in status.groups)


def members_of(store: Store, names: tuple[str, ...], group: str) -> list[Node]:
    """The nodes of one of the autoscaler's groups, given the names of all."""
    return _members(store, names).get(group, [])


def _members(store: Store, names: tuple[str, ...]) -> dict[str, list[Node]]:
    kept = _KEPT_MEMBERS.of(store)
    if names not in kept:
        kept.clear()
        found = kept[names] = {}
        for node in store.nodes.values():
            found.setdefault(group_name_of(names, node), []).append(node)
    return kept[names]


_KEPT_MEMBERS: Derived[Node, dict[tuple[str, ...], dict[str, list[Node]]]] = Derived(
    NODES, dict, lambda kept, _old, _new: kept.clear()
)


def _autoscaler_runs(store: Store, now: float) -> bool:
    """Without a status: it may write none, or write it in another namespace."""
    for lease in store.on_node(LEASES, NO_NODE):
        if lease.name == _AUTOSCALER:
            return now - (epoch(lease.spec.renew_time) or 0) < AUTOSCALER_SILENT_SECONDS
    # Looking through all pods is the last resort, for when neither its status nor its Lease could be read.
    unread = not store.coverage(AUTOSCALER_STATUS).whole and not store.on_node(LEASES, NO_NODE)
    return unread and bool(_AUTOSCALER_PODS.of(store)[""])
