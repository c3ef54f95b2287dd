"""DRA drivers' pools, and the claims that were allocated from them."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

from inspector.analysis.inventory.devices import claim_pods, lost_devices, node_pools, pool_of
from inspector.analysis.nodes.status import ready_changed_at
from inspector.analysis.wording import listed
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.rule import Scope, rule
from inspector.audit.tally import RoughCount, Tally
from inspector.model.kinds import NODES, PODS, RESOURCE_CLAIMS, RESOURCE_SLICES
from inspector.model.meta import NO_NODE, key_of
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import counted, epoch
from inspector.store.store import Store

# No object says which pod is a DRA plugin, so its DaemonSet is told by the names that drivers give it.
_PLUGIN_NAME = re.compile(r"(^|-)dra(net)?(-|$)|kubelet-?plugin|resource-driver")


def _has_lasted(
    context: RuleContext, what: Hashable, broken: bool, times: Iterable[float | None], grace: float
) -> bool:
    """Whether something has been broken for longer than its grace period.

    Slices are wiped and rewritten without a trace, so what we saw break counts from then, not by objects' times.
    """
    if context.recent(context.began(what, broken), context.thresholds.dra_settle_seconds) or not broken:
        return False
    return context.lasted(max(filter(None, times), default=0.0), grace)


def _can_judge(context: RuleContext) -> bool:
    known = context.store.coverage(RESOURCE_SLICES).covers_node(context.name)
    return known and (context.ready or context.name == NO_NODE)


def _drivers(store: Store, node: str) -> frozenset[str]:
    return frozenset(each.pool.driver for each in store.on_node(RESOURCE_SLICES, node))


def _peer_groups(store: Store, name: str) -> dict[str, Pod | None]:
    """Each group of nodes that should have the same drivers, with this node's plugin pod where that defines it."""
    node = store.nodes.get(name)
    if node is None or not node.ready:
        return {}
    groups: dict[str, Pod | None] = {}
    for pod in store.on_node(PODS, name):
        owner = pod.metadata.controller
        if owner and owner.kind == "DaemonSet" and _PLUGIN_NAME.search(owner.name) and not pod.terminated:
            groups[key_of(pod.metadata.namespace, owner.name)] = pod
    if node.instance_type and node.pool:
        groups[f"{node.instance_type} {node.pool}"] = None
    return groups


def _usual(published: Counter[frozenset[str]]) -> dict[str, RoughCount]:
    """The drivers that at least half of the group has, and on how many nodes."""
    counts: Counter[str] = Counter()
    for drivers, nodes in published.items():
        counts.update(dict.fromkeys(drivers, nodes))
    return {driver: RoughCount(nodes) for driver, nodes in sorted(counts.items()) if 2 * nodes >= published.total()}


def _publishers(store: Store, node: str) -> list[tuple[str, frozenset[str]]]:
    return [(group, _drivers(store, node)) for group in _peer_groups(store, node)]


_ANY_SLICE = Tally((RESOURCE_SLICES,), lambda store, node: [("", 1) for _ in store.on_node(RESOURCE_SLICES, node)], any)
_USUAL_DRIVERS = Tally((NODES, PODS, RESOURCE_SLICES), _publishers, _usual)


@rule("dra-pool-missing", needs=(NODES, RESOURCE_SLICES), uses=(PODS,))
def pool_missing(context: RuleContext) -> Iterator[Finding]:
    """A Ready node publishes no ResourceSlice for a DRA driver, while similar nodes do.

    A kubelet deletes its node's slices when it starts, and some plugins never publish them again. The node is compared
    with those that run the same DRA plugin, which is known by its DaemonSet's name, and with those of the same pool and
    instance type. At least half of such a group must publish for the driver, and at least two nodes if the group is a
    pool.
    """
    if not context.shared(_ANY_SLICE) or not _can_judge(context):
        return
    drivers, told = _drivers(context.store, context.name), set[str]()
    for group, plugin in _peer_groups(context.store, context.name).items():
        for driver, peers in context.shared(_USUAL_DRIVERS, group).items():
            started = (ready_changed_at(context.node), epoch(plugin.metadata.creation_timestamp) if plugin else None)
            grace = context.thresholds.node_start_seconds
            if driver in told or not _has_lasted(context, driver, driver not in drivers, started, grace):
                continue
            if plugin is not None or peers > 1:
                told.add(driver)
                yield _missing(context, driver, plugin, peers)


def _missing(context: RuleContext, driver: str, plugin: Pod | None, peers: RoughCount) -> Finding:
    others = "1 peer does" if peers == 1 else f"{peers} peers do"
    if plugin is None:
        return context.finding(
            Severity.WARNING,
            f"{context.name} publishes no ResourceSlice for {driver}; {others}, of the same pool and instance type.",
            "Check that the driver's plugin pod runs on this node, and restart it if it does.",
            outlook="No claim gets a device here until a slice is published.",
        )
    runs, verb = "is not ready", ["logs"]
    remedy = "Read the plugin's log to see why it is not ready."
    if plugin.ready:
        runs, verb = "runs", ["delete", "pod"]
        remedy = "Restart the plugin's pod, which publishes its slices when it starts."
    return context.finding(
        Severity.WARNING,
        f"The DRA plugin {plugin.key} {runs} on {context.name} and publishes no slice for {driver}; {others}.",
        remedy,
        related=(ObjectRef("pod", plugin.key),),
        command=context.commands.kubectl(*verb, plugin.name, "-n", plugin.metadata.namespace),
        outlook="No claim gets a device here until a slice is published.",
    )


@rule("dra-pool-incomplete", needs=(RESOURCE_SLICES,), uses=(NODES,), scope=(Scope.NODE, Scope.CLUSTER))
def pool_incomplete(context: RuleContext) -> Iterator[Finding]:
    """A DRA pool has more or fewer slices than its driver announced, or names a device twice.

    Only the slices of the pool's highest generation count. A driver writes its slices one by one, so the pool is
    reported only after `dra-settle-seconds`.
    """
    if not _can_judge(context):
        return
    for pool in node_pools(context.store, context.name):
        twice = pool.duplicates
        written = (epoch(each.metadata.creation_timestamp) for each in pool.slices)
        if not _has_lasted(
            context, pool.id, not pool.complete or bool(twice), written, context.thresholds.dra_settle_seconds
        ):
            continue
        slices = [ObjectRef("resourceslice", each.key) for each in pool.slices]
        fault = f"names {listed(twice)} more than once"
        if not pool.complete:
            fault = f"has {counted(len(pool.slices), 'slice')}, but its driver announced {pool.expected}"
        yield context.finding(
            Severity.WARNING,
            f"Pool {pool.id.name} of {pool.id.driver} {fault}. The scheduler may allocate none of its devices.",
            "Read the driver's log for errors in writing ResourceSlices, then restart its pod.",
            about=slices[0],
            related=tuple(slices[1:]),
        )


@rule(
    "dra-claim-without-slice",
    needs=(RESOURCE_SLICES, RESOURCE_CLAIMS),
    uses=(NODES, PODS),
    scope=(Scope.NODE, Scope.CLUSTER),
)
def claim_without_slice(context: RuleContext) -> Iterator[Finding]:
    """A ResourceClaim holds a device that no ResourceSlice lists.

    This happens when the driver has stopped, as an allocation outlives its slice. It is reported after
    `dra-settle-seconds`, and is critical while one of the claim's pods waits to start or to be deleted. Nodes that are
    not Ready are not checked. A network interface that has moved into its pod is not reported.
    """
    store = context.store
    if not _can_judge(context):
        return
    for claim in store.on_node(RESOURCE_CLAIMS, context.name):
        lost = lost_devices(store, claim)
        times = [epoch(claim.status.allocation.allocation_timestamp), epoch(claim.metadata.creation_timestamp)]
        times.append(ready_changed_at(context.found) if context.found else None)
        if not _has_lasted(context, claim.key, bool(lost), times, context.thresholds.dra_settle_seconds):
            continue
        pool = pool_of(store, lost[0].pool_id)
        cause = f"driver {pool.id.driver} has no slice for pool {pool.id.name}"
        if pool.slices:
            cause = f"no slice of driver {pool.id.driver} lists {listed([each.device for each in lost])}"
        pods = [pod for key in claim_pods(store, claim) if (pod := context.lookup(PODS, key))]
        stuck = [pod.key for pod in pods if pod.deleting or pod.status.phase == "Pending"]
        yield context.finding(
            Severity.CRITICAL if stuck else Severity.WARNING,
            f"Claim {claim.key} is allocated{f' on {context.name}' if context.name else ''}, but {cause}."
            + (f" Waiting for it: {listed(stuck)}." if stuck else ""),
            "Restore the driver first: starting a pod with this claim needs it, and so does deleting one.",
            about=ObjectRef("resourceclaim", claim.key),
            related=tuple(ObjectRef("pod", pod.key) for pod in pods),
            other_nodes=tuple(sorted({pod.spec.node_name for pod in pods} - {context.name, NO_NODE})),
        )
