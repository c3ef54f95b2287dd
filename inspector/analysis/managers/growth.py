"""Pools that cannot add a node, and which of them a pending pod could have used."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.managers.autoscaler_status import AutoscalerStatus, NodeGroup
from inspector.analysis.managers.ownership import members_of
from inspector.analysis.scheduling.node_affinity import may_run_on
from inspector.analysis.scheduling.taints import tolerates
from inspector.model.kinds import NODE_POOLS
from inspector.model.managers import KARPENTER_POOL, NodePool, Quantities
from inspector.model.meta import Requirement, find_condition
from inspector.model.node import TAINT_PREFIX, Node, Taint
from inspector.model.pod import Pod
from inspector.model.quantity import amount
from inspector.model.refs import CLUSTER, ObjectRef
from inspector.model.selectors import meets
from inspector.model.units import epoch
from inspector.store.store import Store

# Parts of the labels that Kubernetes or a cloud gives a node, whatever its pool says.
_WELL_KNOWN = ("kubernetes.io/", "karpenter.", "k8s.aws/", "amazonaws.com/", "azure.com/", ".csi.")


class StallCause(StrEnum):
    """Why a pool does not grow. The values are public."""

    AT_LIMIT = "at-limit"
    BACKOFF = "backoff"  # the cluster autoscaler waits after a scale-up that failed
    UNHEALTHY = "unhealthy"  # too many of its nodes are unready or missing for the cluster autoscaler
    NOT_READY = "not-ready"  # Karpenter does not use the NodePool
    NOT_REGISTERING = "not-registering"  # the machines that Karpenter launches for it do not join


@dataclass(frozen=True, slots=True)
class Stall:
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


def node_pool_stalls(pool: NodePool, requests: Mapping[str, int] | None = None) -> Iterator[Stall]:
    """With a pod's `requests`, a limit also counts if what is left under it is too little for that pod."""
    ref, used = ObjectRef("nodepool", pool.name), amounts(pool.status.resources)
    for resource, limit in sorted(amounts(pool.spec.limits).items()):
        taken = used.get(resource, 0)
        # A limit of 0 on GPUs only rules out the machines that have some.
        needed = (requests or {}).get(resource, 0) or int(resource in ("cpu", "memory", "nodes") or limit > 0)
        if taken + needed > limit:
            yield Stall(ref, StallCause.AT_LIMIT, resource=resource, used=taken, limit=limit)
            break
    for type_, cause in (("Ready", StallCause.NOT_READY), ("NodeRegistrationHealthy", StallCause.NOT_REGISTERING)):
        condition = find_condition(pool.status.conditions, type_)
        if condition and condition.status == "False":
            said = ": ".join(filter(None, (condition.reason, condition.message)))
            yield Stall(ref, cause, epoch(condition.last_transition_time), said)


def group_stalls(group: NodeGroup) -> Iterator[Stall]:
    ref = ObjectRef("nodegroup", group.short_name)
    if group.in_backoff:
        yield Stall(ref, StallCause.BACKOFF, group.scale_up_since, group.error)
    elif not group.healthy:
        yield Stall(ref, StallCause.UNHEALTHY)
    # While the last nodes are still coming, the limit has kept nothing out.
    elif group.at_maximum and group.scale_up != "InProgress":
        yield Stall(ref, StallCause.AT_LIMIT, resource="nodes", used=group.target or 0, limit=group.maximum or 0)


def all_stalls(store: Store, status: AutoscalerStatus | None) -> list[Stall]:
    found = [each for _, pool in sorted(store.all(NODE_POOLS).items()) for each in node_pool_stalls(pool)]
    if status is not None and not status.cluster.healthy:
        found.append(Stall(CLUSTER, StallCause.UNHEALTHY))
    return found + [each for group in (status.groups if status else ()) for each in group_stalls(group)]


@dataclass(frozen=True, slots=True)
class Prospect:
    """The pools whose nodes a pod's selectors and tolerations may admit."""

    stalls: tuple[Stall, ...]
    open_pools: tuple[ObjectRef, ...]  # those that can still grow


def prospect_of(store: Store, status: AutoscalerStatus | None, pod: Pod, requests: Mapping[str, int]) -> Prospect:
    """What keeps a new node from coming for the pod. Whether it would fit on one is not checked."""
    pools = [
        (ObjectRef("nodepool", name), list(node_pool_stalls(pool, requests)))
        for name, pool in sorted(store.all(NODE_POOLS).items())
        if _may_suit(pool, pod)
    ]
    if status is not None:
        names = tuple(group.name for group in status.groups)
        halted = [] if status.cluster.healthy else [Stall(CLUSTER, StallCause.UNHEALTHY)]
        for group in status.groups:
            members = members_of(store, names, group.name)
            # Of a group without nodes, nothing in the API shows the labels and taints.
            if not members or any(_suits(node, pod) for node in members):
                pools.append((ObjectRef("nodegroup", group.short_name), halted or list(group_stalls(group))))
    stalls = dict.fromkeys(each for _, own in pools for each in own)
    return Prospect(tuple(stalls), tuple(ref for ref, own in pools if not own))


def _tolerated(taints: Iterator[Taint], pod: Pod) -> bool:
    barring = (each for each in taints if each.effect != "PreferNoSchedule")
    return all(any(tolerates(each, taint) for each in pod.spec.tolerations) for taint in barring)


def _suits(node: Node, pod: Pod) -> bool:
    lasting = (each for each in node.spec.taints if not each.key.startswith(TAINT_PREFIX))
    return may_run_on(pod.spec, node) and _tolerated(lasting, pod)


def _may_suit(pool: NodePool, pod: Pod) -> bool:
    template = pool.spec.template
    labels = template.metadata.labels | {KARPENTER_POOL: pool.name}
    offered = [*template.spec.requirements, *(Requirement(key, "In", (value,)) for key, value in labels.items())]
    selected = [Requirement(key, "In", (value,)) for key, value in (pod.spec.node_selector or {}).items()]
    required = pod.spec.affinity.node_affinity.required
    terms = [term.match_expressions for term in required.node_selector_terms] if required else [()]
    return _tolerated(iter(template.spec.taints), pod) and any(
        all(_can_meet(wanted, offered) for wanted in (*selected, *term)) for term in terms
    )


def _can_meet(wanted: Requirement, offered: list[Requirement]) -> bool:
    own = [each for each in offered if each.key == wanted.key and each.operator not in ("Gte", "Lte")]
    values = next((each.values for each in (*own, wanted) if each.operator == "In"), None)
    if not own:
        return meets(wanted, {}) or any(domain in wanted.key for domain in _WELL_KNOWN)
    return values is None or any(all(meets(each, {wanted.key: value}) for each in (*own, wanted)) for value in values)
