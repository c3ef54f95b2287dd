"""Which NodeClaim or Machine stands for which Node."""

from collections.abc import Iterable

from inspector.model.kinds import MACHINES, NODE_CLAIMS, NODES, AnyKind
from inspector.model.managers import Machine, NodeClaim
from inspector.model.node import Node
from inspector.model.refs import ObjectRef
from inspector.store.derived import Grouping
from inspector.store.store import Store

MACHINE_KINDS: tuple[AnyKind, ...] = (NODE_CLAIMS, MACHINES)
# A manager's record of one machine.
MachineRecord = NodeClaim | Machine


def cluster_of(node: Node) -> str:
    """NAMESPACE/NAME of the Cluster API cluster that the node says it belongs to, or nothing."""
    annotations = node.metadata.annotations
    name = annotations.get("cluster.x-k8s.io/cluster-name")
    return f"{annotations.get('cluster.x-k8s.io/cluster-namespace', '')}/{name}" if name else ""


def _waiting_names(store: Store, node: Node) -> Iterable[str]:
    """The names under which the node's records are indexed until they name it."""
    return [name for each in _records_by_provider_id(store, node) for name in each.nodes()]


NODES_BY_PROVIDER_ID = Grouping(NODES, lambda node: filter(None, [node.spec.provider_id]), _waiting_names)
# Under the empty name are all nodes that name a cluster.
NODES_BY_CLUSTER = Grouping(NODES, lambda node: [cluster_of(node), ""] if cluster_of(node) else [])
JOINED_MACHINES = Grouping(MACHINES, lambda machine: [machine.cluster] if machine.status.node_ref.name else [])
CLAIMS_BY_PROVIDER_ID = Grouping(NODE_CLAIMS, lambda claim: filter(None, [claim.provider_id]))
MACHINES_BY_PROVIDER_ID = Grouping(MACHINES, lambda machine: filter(None, [machine.provider_id]))


def ref_of(record: MachineRecord) -> ObjectRef:
    return ObjectRef("nodeclaim" if isinstance(record, NodeClaim) else "machine", record.key)


def has_joined(record: MachineRecord) -> bool:
    """Whether the record names a Node, which may since have gone."""
    return bool(record.status.node_name if isinstance(record, NodeClaim) else record.status.node_ref.name)


def record_of(store: Store, node: Node) -> MachineRecord | None:
    """The node's NodeClaim, or else its Machine."""
    for each in indexed_under(store, node.name):
        if has_joined(each) and _may_be(each, node):
            return each
    return next(iter(_records_by_provider_id(store, node)), None)


def records_without_node(store: Store, name: str) -> list[MachineRecord]:
    """The records under this name that are for this cluster, and whose Node has not come or has gone."""
    if name in store.nodes or not store.coverage(NODES).whole:
        return []
    return [
        each
        for each in indexed_under(store, name)
        if not (each.provider_id and NODES_BY_PROVIDER_ID.of(store)[each.provider_id])
        and not (isinstance(each, Machine) and _is_for_another_cluster(store, each))
    ]


def indexed_under(store: Store, name: str) -> list[MachineRecord]:
    return [*store.on_node(NODE_CLAIMS, name), *store.on_node(MACHINES, name)]


def _records_by_provider_id(store: Store, node: Node) -> list[MachineRecord]:
    provider_id = node.spec.provider_id
    claims = CLAIMS_BY_PROVIDER_ID.of(store)[provider_id]
    return [*claims.values(), *MACHINES_BY_PROVIDER_ID.of(store)[provider_id].values()]


def _may_be(record: MachineRecord, node: Node) -> bool:
    """Names repeat: another cluster's node, or an earlier machine with the same address, may have had this one."""
    return record.provider_id == node.spec.provider_id or not (record.provider_id and node.spec.provider_id)


def _is_for_another_cluster(store: Store, machine: Machine) -> bool:
    """A management cluster holds the Machines of other clusters, whose Nodes it never sees."""
    by_cluster = NODES_BY_CLUSTER.of(store)
    if by_cluster[""]:
        return not by_cluster[machine.cluster]
    joined = JOINED_MACHINES.of(store)[machine.cluster].values()
    return bool(joined) and not any(each.status.node_ref.name in store.nodes for each in joined)
