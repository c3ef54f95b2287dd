"""What keeps a new node from coming for a pending pod."""

from collections.abc import Iterable
from dataclasses import dataclass

from inspector.analysis.managers.autoscaler_status import AutoscalerStatus
from inspector.analysis.managers.certificates import kubelets_kept_out
from inspector.analysis.managers.growth import StallCause, StalledPool, group_stalls, node_pool_stalls
from inspector.analysis.managers.ownership import members_of
from inspector.analysis.pods.allocation import pod_requests
from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.pods.warnings import is_about
from inspector.analysis.scheduling.labels import equalities
from inspector.analysis.scheduling.node_affinity import may_run_on
from inspector.analysis.scheduling.taints import tolerates
from inspector.analysis.scheduling.verdict import PendingCause, SchedulingVerdict
from inspector.model.event import Event
from inspector.model.kinds import (
    AUTOSCALER_STATUS,
    CLIENT_CERTIFICATE_REQUESTS,
    NODE_POOLS,
    SCALE_UP_REFUSALS,
    WARNINGS,
    AnyKind,
)
from inspector.model.managers import KARPENTER_POOL, NodePool
from inspector.model.meta import Requirement
from inspector.model.node import TAINT_PREFIX, Node, Taint
from inspector.model.pod import Pod
from inspector.model.refs import CLUSTER, ObjectRef
from inspector.model.selectors import meets
from inspector.model.units import epoch
from inspector.store.store import Store

PROSPECT_KINDS: tuple[AnyKind, ...] = (NODE_POOLS, AUTOSCALER_STATUS, CLIENT_CERTIFICATE_REQUESTS)
# The nodes of one group are made alike, so a few of them show its labels and taints.
_MEMBERS_ASKED = 20
_NO_NODE_HELPS = (PendingCause.GATED, PendingCause.CLAIM_UNBOUND, PendingCause.CLAIM_IN_USE)
# Parts of the labels that Kubernetes or a cloud gives a node, whatever its pool says.
_WELL_KNOWN = ("kubernetes.io/", "karpenter.", "k8s.aws/", "amazonaws.com/", "azure.com/", ".csi.")


@dataclass(frozen=True, slots=True)
class Prospect:
    """The pools whose nodes a pod's selectors and tolerations may admit. Whether it would fit on one is not checked."""

    stalls: tuple[StalledPool, ...]
    open_pools: tuple[ObjectRef, ...]  # those that can still grow
    refusal: Event | None  # in which an autoscaler last said why it brings no node
    kept_out: tuple[str, ...]  # machines that wait for a certificate to join, in whichever pool

    @property
    def has_failed(self) -> bool:
        """Whether a node that was promised will not come. A limit may have been reached by that very node."""
        return (
            bool(self.stalls) and not self.open_pools and all(x.cause is not StallCause.AT_LIMIT for x in self.stalls)
        )


def prospect_of(store: Store, status: AutoscalerStatus | None, verdict: SchedulingVerdict) -> Prospect | None:
    """What keeps a new node from coming for a pod. None if nothing is known to, or a new node would not help."""
    pod = verdict.pod
    if verdict.fits is not False or verdict.cause in _NO_NODE_HELPS or belongs_to_node(pod):
        return None
    pools = [
        (ObjectRef("nodepool", name), list(node_pool_stalls(pool, pod_requests(pod))))
        for name, pool in sorted(store.all(NODE_POOLS).items())
        if _may_suit(pool, pod)
    ]
    if status is not None:
        names = tuple(group.name for group in status.groups)
        halted = [] if status.cluster.healthy else [StalledPool(CLUSTER, StallCause.UNHEALTHY)]
        for group in status.groups:
            members = members_of(store, names, group.name)[:_MEMBERS_ASKED]
            # Of a group without nodes, nothing in the API shows the labels and taints.
            if not members or any(_suits(node, pod) for node in members):
                pools.append((ObjectRef("nodegroup", group.short_name), halted or list(group_stalls(group))))
    stalls, refusal = tuple(dict.fromkeys(each for _, own in pools for each in own)), _refusal(store, pod)
    open_pools, kept_out = tuple(ref for ref, own in pools if not own), kubelets_kept_out(store)
    return Prospect(stalls, open_pools, refusal, kept_out) if stalls or refusal or kept_out else None


def _refusal(store: Store, pod: Pod) -> Event | None:
    """Karpenter's has the same reason as the scheduler's, so only its source tells them apart."""
    warnings = store.events_about(WARNINGS, "Pod", pod.key)
    events = [
        *store.events_about(SCALE_UP_REFUSALS, "Pod", pod.key),
        *(each for each in warnings if "karpenter" in (each.source.component, each.reporting_component)),
    ]
    own = (each for each in events if is_about(each, pod))
    return max(own, key=lambda each: (epoch(each.last_seen) or 0, each.name), default=None)


def _tolerated(taints: Iterable[Taint], pod: Pod) -> bool:
    barring = (each for each in taints if each.effect != "PreferNoSchedule")
    return all(any(tolerates(each, taint) for each in pod.spec.tolerations) for taint in barring)


def _suits(node: Node, pod: Pod) -> bool:
    lasting = (each for each in node.spec.taints if not each.key.startswith(TAINT_PREFIX))
    return may_run_on(pod.spec, node) and _tolerated(lasting, pod)


def _may_suit(pool: NodePool, pod: Pod) -> bool:
    template = pool.spec.template
    labels = template.metadata.labels | {KARPENTER_POOL: pool.name}
    offered = [*template.spec.requirements, *equalities(labels)]
    selected = equalities(pod.spec.node_selector)
    required = pod.spec.affinity.node_affinity.required
    terms = [term.match_expressions for term in required.node_selector_terms] if required else [()]
    return _tolerated(template.spec.taints, pod) and any(
        all(_can_meet(wanted, offered) for wanted in (*selected, *term)) for term in terms
    )


def _can_meet(wanted: Requirement, offered: list[Requirement]) -> bool:
    own = [each for each in offered if each.key == wanted.key and each.operator not in ("Gte", "Lte")]
    values = next((each.values for each in (*own, wanted) if each.operator == "In"), None)
    if not own:
        return meets(wanted, {}) or any(domain in wanted.key for domain in _WELL_KNOWN)
    return values is None or any(all(meets(each, {wanted.key: value}) for each in (*own, wanted)) for value in values)
