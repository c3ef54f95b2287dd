"""What rules ask about a node's manager. Each answer records what it rests on beyond the node."""

from collections.abc import Iterator

from inspector.analysis.managers import machines
from inspector.analysis.managers.autoscaler_status import AutoscalerStatus
from inspector.analysis.managers.health_checks import CHECKS_BY_CLUSTER, checks_are_known
from inspector.analysis.managers.machines import MachineRecord, has_joined, record_of, records_without_node
from inspector.analysis.managers.ownership import (
    AUTOSCALER_SILENT_SECONDS,
    Management,
    Manager,
    autoscaler_status,
    group_name_of,
    is_karpenters,
)
from inspector.audit.context import RuleContext
from inspector.audit.tally import Tally
from inspector.model.kinds import AUTOSCALER_STATUS, MACHINE_HEALTH_CHECKS
from inspector.model.managers import Machine
from inspector.model.meta import NO_NODE
from inspector.store.store import Store

_CHECKS_KNOWN = Tally(
    (MACHINE_HEALTH_CHECKS,),
    lambda store, node: [("", True)] if node == NO_NODE and checks_are_known(store) else [],
    bool,
)


def machine_record(context: RuleContext) -> MachineRecord | None:
    """The NodeClaim or Machine of the node, or the one that stands under this name without a Node."""
    store, node = context.store, context.found
    if not any(store.all(kind) for kind in machines.MACHINE_KINDS):
        if node is not None and is_karpenters(node):
            context.members(machines.CLAIMS_BY_PROVIDER_ID, node.spec.provider_id)
        return None
    if node is not None:
        record = record_of(store, node)
        if record is None or not has_joined(record):
            context.members(machines.CLAIMS_BY_PROVIDER_ID, node.spec.provider_id)
            context.members(machines.MACHINES_BY_PROVIDER_ID, node.spec.provider_id)
        return record
    for each in machines.indexed_under(store, context.name):
        context.members(machines.NODES_BY_PROVIDER_ID, each.provider_id)
        if isinstance(each, Machine):
            context.members(machines.NODES_BY_CLUSTER)
            context.members(machines.JOINED_MACHINES, each.cluster)
            context.members(CHECKS_BY_CLUSTER, each.cluster)
            context.shared(_CHECKS_KNOWN)
    return next(iter(records_without_node(store, context.name)), None)


def believed_status(context: RuleContext) -> AutoscalerStatus | None:
    """The autoscaler's status, unless it has stopped writing it. Only a rule about the cluster may ask."""
    status = autoscaler_status(context.store)
    return None if status and context.lasted(status.time, AUTOSCALER_SILENT_SECONDS) else status


def _group_entries(store: Store, node: str) -> Iterator[tuple[str, tuple[tuple[str, ...], float | None]]]:
    """The names of the autoscaler's groups. Its time is rounded up, so that not every write has all nodes audited."""
    if node == NO_NODE and (status := autoscaler_status(store)):
        hour = status.time and (status.time // 3600 + 1) * 3600
        yield "", (tuple(each.name for each in status.groups), hour)


_GROUPS = Tally((AUTOSCALER_STATUS,), _group_entries, lambda counts: next(iter(counts), ((), None)))


def certain_management(context: RuleContext) -> Management | None:
    """The node's manager if that is certain: Karpenter, or the cluster autoscaler where its group can be told."""
    node = context.node
    if is_karpenters(node):
        return Management(Manager.KARPENTER, node.pool, context.once(machine_record))
    names, written_by = context.shared(_GROUPS)
    group = group_name_of(names, node) if names else ""
    if not group or context.lasted(written_by, AUTOSCALER_SILENT_SECONDS):
        return None
    return Management(Manager.AUTOSCALER, group)
