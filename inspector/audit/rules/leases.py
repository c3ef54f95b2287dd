"""Heartbeats, clocks, leaders, and the storage that they are all written to."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from inspector.analysis.currency import StallEvidence, storage_stall
from inspector.analysis.nodes.countdowns import node_monitor_grace
from inspector.analysis.nodes.heartbeat import Heartbeat, LeaseState, lease_heartbeat, owner_is_current
from inspector.analysis.nodes.signs import is_virtual, minor_version
from inspector.audit.context import RuleContext
from inspector.audit.finding import Countdown, Finding, Severity
from inspector.audit.grace import SLACK_SECONDS, is_new, node_liveness
from inspector.audit.phrases import absent, check_first, for_age, machine, sentences
from inspector.audit.rule import Scope, rule
from inspector.audit.tally import Tally
from inspector.model.kinds import LEASES, NODES, PODS
from inspector.model.meta import NO_NODE
from inspector.model.node import CONTROLLER_MANAGER_LEASE, SCHEDULER_LEASE, Lease, node_lease_key
from inspector.model.refs import CLUSTER, ObjectRef
from inspector.model.units import clock_time, duration, epoch
from inspector.store.store import Store

_CONTROL_PLANE = {
    CONTROLLER_MANAGER_LEASE: "No node is marked NotReady, no pod is replaced and no volume moves.",
    SCHEDULER_LEASE: "No pod is scheduled.",
}
_FIRST_WITH_LEASES = 14
_ABANDONED_SECONDS = 86400
_STEP_BACK_SHOWN_SECONDS = 600
_SAMPLE = 50


@rule("control-plane-stalled", needs=(NODES,), uses=(LEASES,), scope=Scope.CLUSTER)
def control_plane_stalled(context: RuleContext) -> Iterator[Finding]:
    """The API server answers, but cannot read or write its storage.

    Either consistent reads fail while the server still answers from its cache, or no Lease at all is renewed, as when
    etcd is out of space. While this lasts, no node is newly reported as late or silent, because no node can renew its
    Lease.
    """
    stall = storage_stall(context.store, context.now)
    if stall is None or not stall.certain:
        return
    since = clock_time(stall.since)
    remedy = "Check etcd: its members, its quorum, its disk, and its alarms (NOSPACE stops all writes)."
    if stall.witness is StallEvidence.FAILED_READ:
        message = f"The API server answers from its cache, but has been unable to read its storage since {since}."
    elif stall.witness is StallEvidence.CONTROL_PLANE_LEASE:
        message = f"No Lease has been renewed since {since}, not even the control plane's own, so writes are failing."
        remedy += " If etcd is healthy, look for an admission webhook that refuses Leases."
    else:
        message = f"No Lease has been renewed since {since}, yet the nodes stay Ready, so writes seem to be failing."
    yield context.finding(
        Severity.CRITICAL,
        f"{message} Nothing is known of the nodes after that.",
        f"{remedy} Do not restart or fence nodes for this.",
        about=CLUSTER,
        outlook="Running pods keep running. Nothing is scheduled, evicted or attached until the storage works again.",
        evidence=(("Error", stall.reason),) if stall.reason else (),
    )


def _collected_early(context: RuleContext) -> bool:
    """Whether every Lease in a file is old, as in a dump that took minutes to make."""
    store = context.store
    if not store.coverage(LEASES).assumed or len(store.leases) < 3:
        return False
    return all(
        lease_heartbeat(store, key, context.now).state is not LeaseState.FRESH for key in islice(store.leases, _SAMPLE)
    )


@rule("lease-stale", needs=(NODES, LEASES))
def lease_stale(context: RuleContext) -> Iterator[Finding]:
    """A node still counts as Ready, but its Lease is not being renewed.

    This is information when two renewals are missing, and a warning once the Lease has run out. On a live cluster, the
    Lease is first read again past the API server's cache. In a file, a node whose clock is slow may look the same, and
    the finding then says so. The Node's `lastHeartbeatTime` is never taken as a sign of silence, as it is minutes old
    on a healthy node too.
    """
    beat = context.once(node_liveness).heartbeat
    if not context.ready or beat.state not in (LeaseState.LATE, LeaseState.SILENT) or is_virtual(context.node):
        return
    ready = context.node.condition("Ready")
    heard_at = max(beat.last or 0.0, epoch(ready.last_heartbeat_time if ready else None) or 0.0)
    due = heard_at + node_monitor_grace(context.server_version)
    severity = Severity.WARNING if beat.state is LeaseState.SILENT else Severity.INFO
    remedy, caveat, outlook = "Check the machine, its kubelet and its clock.", "", ""
    countdowns = [Countdown("it is marked NotReady", due)]
    if context.lasted(due, SLACK_SECONDS / 2):
        remedy += " Check that the controller manager runs."
        outlook, countdowns = "If it were silent, a working controller would have marked it NotReady by now.", []
    if _collected_early(context):
        severity, countdowns = Severity.INFO, []
        caveat = "All Leases in this file are old, so they may just have been collected first."
    elif not beat.proven:
        caveat = "Or else its clock is that far behind: one reading cannot tell."
    yield context.finding(
        severity,
        sentences(for_age(f"{context.name} is still Ready, but its Lease has not been renewed", beat.last), caveat),
        remedy,
        about=ObjectRef("lease", node_lease_key(context.name)),
        since=beat.last,
        outlook=outlook,
        countdowns=tuple(countdowns),
        evidence=machine(context),
    )


@rule("lease-missing", needs=(NODES, LEASES))
def lease_missing(context: RuleContext) -> Iterator[Finding]:
    """A Ready node has no Lease.

    New and virtual nodes are not checked.
    """
    if (
        not context.ready
        or context.once(node_liveness).heartbeat.state is not LeaseState.MISSING
        or is_virtual(context.node)
        or is_new(context)
    ):
        return
    if (minor_version(context.node.status.node_info.kubelet_version) or _FIRST_WITH_LEASES) >= _FIRST_WITH_LEASES:
        yield context.finding(
            Severity.WARNING,
            f"The Lease of {context.name} {absent(context, LEASES, 'does not exist')}. Without one, "
            "only its rare status updates show that it is alive, and it can be marked NotReady between them.",
            check_first(context, LEASES, "it is missing")
            + "Read the kubelet's log, and check that it may write Leases in kube-node-lease.",
            outlook="A working kubelet creates it again within ten seconds.",
        )


@rule("lease-owner", needs=(NODES, LEASES))
def lease_owner(context: RuleContext) -> Iterator[Finding]:
    """A node's Lease belongs to an earlier Node of the same name.

    On a new node this is only information, as the garbage collector and the kubelet usually put it right.
    """
    lease = context.store.leases.get(node_lease_key(context.name))
    if lease is not None and context.node.metadata.uid and owner_is_current(context.store, lease) is False:
        yield context.finding(
            Severity.INFO if is_new(context) else Severity.WARNING,
            f"The Lease of {context.name} belongs to an earlier node of this name, so the garbage collector may "
            "delete it.",
            "Make sure that only one machine uses this name. If the owner stays wrong, restart the kubelet.",
            about=ObjectRef("lease", lease.key),
            since=epoch(context.node.metadata.creation_timestamp),
            evidence=machine(context),
        )


def _offset(store: Store, node: str) -> float:
    """How far the node's clock is ahead, in whole tens of seconds. A bare renewTime cannot show that it is behind."""
    renewals = store.heartbeats.renewals.get(node_lease_key(node))
    if renewals is None or renewals.renew_time is None:
        return 0.0
    return 10.0 * int(max(renewals.offsets, default=max(0.0, renewals.renew_time - renewals.seen_at)) / 10)


def _offset_entries(store: Store, node: str) -> Iterator[tuple[str, float]]:
    if node_lease_key(node) in store.leases:
        yield "", _offset(store, node)


def _common_offset(counts: Counter[float]) -> float:
    """The offset that nearly all nodes share, or 0."""
    for offset in sorted(counts, key=lambda each: (-counts[each], each))[:1]:
        agreeing = sum(counts[offset + step] for step in (-10.0, 0.0, 10.0))
        if agreeing >= 3 and agreeing >= 0.8 * counts.total():
            return offset
    return 0.0


_COMMON_OFFSET = Tally((LEASES,), _offset_entries, _common_offset)


@rule("clock-skew", needs=(LEASES,), uses=(NODES,), scope=(Scope.NAME, Scope.CLUSTER))
def clock_skew(context: RuleContext) -> Iterator[Finding]:
    """A node's clock differs from the API server's by `clock-skew-seconds` or more, or has stepped back.

    The time that the kubelet writes into its Lease is compared with the server's own time for that write, or else with
    the time at which the renewal arrived. In a file, a slow clock shows only if the controller keeps the node Ready
    despite its old Lease. If nearly all nodes are off by the same amount, there is one finding, which blames the clock
    that they are compared with.
    """
    limit = context.thresholds.clock_skew_seconds
    if context.name == NO_NODE:
        if abs(common := context.shared(_COMMON_OFFSET)) >= limit:
            message = f"The clocks of nearly all nodes are {_how_far(common)}"
            message += ", so suspect the API server's clock or the local one."
            yield context.finding(Severity.WARNING, message, "Check time synchronisation there first.", about=CLUSTER)
        return
    renewals = context.store.heartbeats.renewals.get(node_lease_key(context.name))
    if renewals is None or context.found is None:
        return
    beat, offset, said = context.once(node_liveness).heartbeat, _offset(context.store, context.name), []
    if beat.slow_clock and beat.seconds_off >= limit:
        offset = -10.0 * (beat.seconds_off // 10)
        said.append(f"The clock of {context.name} seems to be {_how_far(offset)}.")
        said.append("Its Lease is that old, yet a working controller keeps it Ready.")
    elif abs(offset) >= limit:
        common = context.shared(_COMMON_OFFSET)
        if abs(common) < limit or abs(offset - common) > 10:
            said.append(f"The clock of {context.name} is {_how_far(offset)}, going by its Lease.")
    if context.recent(renewals.stepped_back_at, _STEP_BACK_SHOWN_SECONDS):
        said.append(f"The clock of {context.name} stepped back, which can make the controller take it for dead.")
    if said:
        yield context.finding(
            Severity.WARNING,
            sentences(*said),
            "Fix time synchronisation on the node.",
            about=ObjectRef("lease", node_lease_key(context.name)),
            clears=False if abs(offset) >= limit else None,
            evidence=machine(context),
        )


def _how_far(offset: float) -> str:
    return f"about {duration(abs(offset))} {'ahead' if offset > 0 else 'behind'}"


@rule("leader-lease-expired", needs=(LEASES,), scope=Scope.CLUSTER)
def leader_lease_expired(context: RuleContext) -> Iterator[Finding]:
    """A controller's leader Lease ran out more than a minute ago, and nobody has taken it over.

    This is critical for the controller manager and the scheduler, even if they gave the Lease up when they were
    stopped. For any other controller it is a warning while the holder's pod still exists. Without that pod, the
    controller may have been uninstalled, so the finding is information for a day and then ends.
    """
    for lease in context.store.on_node(LEASES, NO_NODE):
        beat = lease_heartbeat(context.store, lease.key, context.now)
        abandoned = beat.vacant and lease.key not in _CONTROL_PLANE and context.lasted(beat.last, _ABANDONED_SECONDS)
        if beat.vacant and not abandoned and not _collected_early(context):
            yield _vacancy(context, lease, beat)


def _vacancy(context: RuleContext, lease: Lease, beat: Heartbeat) -> Finding:
    holder = lease.spec.holder_identity
    if holder:
        ending = f", and nobody has taken over from {holder}."
        opening = for_age(f"Leader Lease {lease.key} has not been renewed", beat.last, ending)
    else:
        ending = ": its holder was stopped, and nobody has taken over."
        opening = for_age(f"Leader Lease {lease.key} has had no holder", beat.last, ending)
    remedy = "Check that controller's pods, their logs and their clock."
    if lease.key in _CONTROL_PLANE:
        severity, effect = Severity.CRITICAL, _CONTROL_PLANE[lease.key]
    elif _holder_exists(context, lease):
        severity, effect = Severity.WARNING, "Its controller is doing nothing."
    else:
        severity, effect = Severity.INFO, "Its controller is down, or was uninstalled."
        remedy = "Nothing, if it was uninstalled."
    about = ObjectRef("lease", lease.key)
    return context.finding(severity, sentences(opening, effect), remedy, about=about, since=beat.last)


def _holder_exists(context: RuleContext, lease: Lease) -> bool:
    """Whether the pod is there after which the holder is named, as HOSTNAME_UUID."""
    pod = context.lookup(PODS, f"{lease.metadata.namespace}/{lease.spec.holder_identity.partition('_')[0]}")
    return pod is not None and not pod.finished
