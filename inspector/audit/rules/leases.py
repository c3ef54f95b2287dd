"""Heartbeats, clocks and leaders."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from inspector.analysis.nodes.countdowns import node_monitor_grace
from inspector.analysis.nodes.heartbeat import Pulse, lease_heartbeat, lease_purpose, owner_is_current
from inspector.analysis.nodes.signs import is_virtual, minor_version
from inspector.audit.context import RuleContext
from inspector.audit.finding import Countdown, Finding, Severity
from inspector.audit.grace import SLACK_SECONDS, is_new, node_liveness
from inspector.audit.phrases import absent, check_first, for_age, machine, sentences
from inspector.audit.rule import Scope, rule
from inspector.audit.tally import Tally
from inspector.model.kinds import LEASES, NODES, PODS
from inspector.model.meta import NO_NODE
from inspector.model.node import node_lease_key
from inspector.model.refs import CLUSTER, ObjectRef
from inspector.model.units import duration, epoch
from inspector.store.store import Store

_CONTROL_PLANE = {
    "kube-system/kube-controller-manager": "No node is marked NotReady, no pod is replaced and no volume moves.",
    "kube-system/kube-scheduler": "No pod is scheduled.",
}
_FIRST_WITH_LEASES = 14
_ABANDONED_SECONDS = 86400
_STEP_BACK_SHOWN_SECONDS = 600
_SAMPLE = 50


def _collected_early(context: RuleContext) -> bool:
    """In a dump that took minutes to make, every Lease is old by the end."""
    store = context.store
    if not store.coverage(LEASES).assumed or len(store.leases) < 3:
        return False
    return all(
        lease_heartbeat(store, key, context.now).pulse is not Pulse.FRESH for key in islice(store.leases, _SAMPLE)
    )


@rule("lease-stale", needs=(NODES, LEASES))
def lease_stale(context: RuleContext) -> Iterator[Finding]:
    """A node still counts as Ready, but its Lease is not being renewed.

    Information when two renewals are missing, and a warning once the Lease has run out. Silence counts only while our
    own watch is alive. Until a renewal has been seen to arrive, as in a file, a slow clock looks the same, and the
    finding says so. `lastHeartbeatTime` is never taken for silence: it is minutes old on a healthy node.
    """
    beat = context.once(node_liveness).heartbeat
    if (
        not context.ready
        or beat.pulse not in (Pulse.LATE, Pulse.SILENT)
        or beat.last is None
        or is_virtual(context.node)
    ):
        return
    early = _collected_early(context)
    ready = context.node.condition("Ready")
    heard_at = max(beat.last, epoch(ready.last_heartbeat_time if ready else None) or 0.0)
    due = heard_at + node_monitor_grace(context.server_version)
    overdue = context.lasted(due, SLACK_SECONDS / 2)
    yield context.finding(
        Severity.WARNING if beat.pulse is Pulse.SILENT and not early else Severity.INFO,
        sentences(
            for_age(f"{context.name} is still Ready, but its Lease has not been renewed", beat.last),
            "All Leases in this file are old, so they may just have been collected first." * early,
            "Or else its clock is that far behind: one reading cannot tell." * (beat.skew is None and not early),
        ),
        "Check the machine, its kubelet and its clock." + " Check that the controller manager runs." * overdue,
        about=ObjectRef("lease", node_lease_key(context.name)),
        since=beat.last,
        outlook="If it were silent, a working controller would have marked it NotReady by now." * overdue,
        countdowns=() if overdue or early else (Countdown("it is marked NotReady", due),),
        evidence=machine(context),
    )


@rule("lease-missing", needs=(NODES, LEASES))
def lease_missing(context: RuleContext) -> Iterator[Finding]:
    """A Ready node that is neither new nor virtual has no Lease."""
    if (
        not context.ready
        or context.once(node_liveness).heartbeat.pulse is not Pulse.MISSING
        or is_virtual(context.node)
        or is_new(context)
    ):
        return
    if (minor_version(context.node.status.node_info.kubelet_version) or _FIRST_WITH_LEASES) >= _FIRST_WITH_LEASES:
        yield context.finding(
            Severity.WARNING,
            f"The Lease of {context.name} {absent(context, LEASES, 'does not exist')}. Without one, "
            f"only its rare status "
            "updates show that it is alive, and it can be marked NotReady between them.",
            check_first(context, LEASES, "it is missing")
            + "Read the kubelet's log, and check that it may write Leases in kube-node-lease.",
            outlook="A working kubelet creates it again within ten seconds.",
        )


@rule("lease-owner", needs=(NODES, LEASES))
def lease_owner(context: RuleContext) -> Iterator[Finding]:
    """A node's Lease belongs to an earlier Node of the same name.

    Information on a new node, where the garbage collector and the kubelet usually put it right.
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
    """Of the node's clock, in whole tens of seconds. One reading can show only a clock that is ahead."""
    renewals = store.heartbeats.renewals.get(node_lease_key(node))
    if renewals is None or renewals.renew_time is None:
        return 0.0
    return 10.0 * int(max(renewals.offsets, default=max(0.0, renewals.renew_time - renewals.seen_at)) / 10)


def _offset_entries(store: Store, node: str) -> Iterator[tuple[str, float]]:
    if node_lease_key(node) in store.leases:
        yield "", _offset(store, node)


def _common_offset(counts: Counter[float]) -> float:
    """What nearly all nodes agree on, or 0."""
    for offset in sorted(counts, key=lambda each: (-counts[each], each))[:1]:
        agreeing = sum(counts[offset + step] for step in (-10.0, 0.0, 10.0))
        if agreeing >= 3 and agreeing >= 0.8 * counts.total():
            return offset
    return 0.0


_COMMON_OFFSET = Tally((LEASES,), _offset_entries, _common_offset)


@rule("clock-skew", needs=(LEASES,), uses=(NODES,), scope=(Scope.NAME, Scope.CLUSTER))
def clock_skew(context: RuleContext) -> Iterator[Finding]:
    """A node's clock is `clock-skew-seconds` or more from the API server's, or has stepped back.

    Measured from when its renewals arrive, so one reading shows only a clock that is ahead. If nearly all nodes have
    the same offset, there is one finding, about the clock that they are compared with.
    """
    limit = context.thresholds.clock_skew_seconds
    offset = context.shared(_COMMON_OFFSET) if context.name == NO_NODE else _offset(context.store, context.name)
    renewals = context.store.heartbeats.renewals.get(node_lease_key(context.name))
    stepped = renewals is not None and context.recent(renewals.stepped_back_at, _STEP_BACK_SHOWN_SECONDS)
    if abs(offset) < limit and not stepped:
        return
    how = f"about {duration(abs(offset))} {'ahead' if offset > 0 else 'behind'}"
    if context.name == NO_NODE:
        message = f"The clocks of nearly all nodes are {how}, so suspect the API server's clock or the local one."
        yield context.finding(Severity.WARNING, message, "Check time synchronisation there first.", about=CLUSTER)
    elif context.found and (
        stepped or abs(common := context.shared(_COMMON_OFFSET)) < limit or abs(offset - common) > 10
    ):
        yield context.finding(
            Severity.WARNING,
            sentences(
                f"The clock of {context.name} is {how}, going by its Lease." * (abs(offset) >= limit),
                f"The clock of {context.name} stepped back, which can make the controller take it for dead." * stepped,
            ),
            "Fix time synchronisation on the node.",
            about=ObjectRef("lease", node_lease_key(context.name)),
            clears=False if abs(offset) >= limit else None,
            evidence=machine(context),
        )


@rule("leader-lease-expired", needs=(LEASES,), scope=Scope.CLUSTER)
def leader_lease_expired(context: RuleContext) -> Iterator[Finding]:
    """A controller's leader Lease ran out more than a minute ago, and nobody has taken it over.

    Critical for the controller manager and the scheduler. Another is a warning while its holder's pod still exists.
    Otherwise it may be abandoned: information for a day, and then not reported.
    """
    store = context.store
    for lease in store.on_node(LEASES, NO_NODE):
        beat = lease_heartbeat(store, lease.key, context.now)
        lasts, effect = lease.spec.lease_duration_seconds, _CONTROL_PLANE.get(lease.key, "")
        if beat.pulse is not Pulse.SILENT or lease_purpose(lease) != "leader" or not lasts:
            continue
        if beat.silence < lasts + SLACK_SECONDS:
            context.again(5)
            continue
        if (not effect and context.lasted(beat.last, _ABANDONED_SECONDS)) or _collected_early(context):
            continue
        context.follow(PODS)
        holder = lease.spec.holder_identity
        pod = store.pods.get(f"{lease.metadata.namespace}/{holder.partition('_')[0]}")
        held = pod is not None and not pod.finished
        yield context.finding(
            Severity.CRITICAL if effect else Severity.WARNING if held else Severity.INFO,
            sentences(
                for_age(
                    f"Leader Lease {lease.key} has not been renewed",
                    beat.last,
                    f", and nobody has taken over from {holder}.",
                ),
                effect
                or ("Its controller is doing nothing." if held else "Its controller is down, or was uninstalled."),
            ),
            "Check that controller's pods, their logs and their clock."
            if effect or held
            else "Nothing, if it was uninstalled.",
            about=ObjectRef("lease", lease.key),
            since=beat.last,
        )
