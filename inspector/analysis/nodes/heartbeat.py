"""Whether a Lease is being renewed. An old Lease counts as late or silent only once that is confirmed."""

from enum import StrEnum
from typing import NamedTuple

from inspector.analysis.currency import storage_stall
from inspector.model.kinds import LEASES
from inspector.model.node import CONTROLLER_MANAGER_LEASE, NODE_LEASE_NAMESPACE, SCHEDULER_LEASE, Lease, node_lease_key
from inspector.store.store import Store

NODE_LEASE_SECONDS = 40
# Ages tick on for this long after the watch's last sign of life. A verdict never does.
TICK_SECONDS = 12.0
# How long after a leader's Lease has run out another candidate should have taken it.
TAKEOVER_SECONDS = 60.0
_API_SERVER_RENEWAL_SECONDS = 10.0
_LATE_AFTER_INTERVALS = 2.5
# A working controller marks a silent node NotReady well within this time.
_NOTICED_SECONDS = 120.0
# The server's clock is known from Date headers, to about a second.
_SKEW_NOISE_SECONDS = 3


class LeaseState(StrEnum):
    """The verdict on a Lease."""

    FRESH = "fresh"
    LATE = "late"  # two renewals are missing
    SILENT = "silent"  # for longer than the Lease lasts
    RELEASED = "released"  # it has no holder, or was never renewed
    MISSING = "missing"
    UNKNOWN = "unknown"  # Leases are not known, or this one is old and that may not be its holder's fault


class Heartbeat(NamedTuple):
    """A Lease's verdict, with the figures behind it. Times are on the server's clock."""

    state: LeaseState
    lease: Lease | None = None
    age: float | None = None  # to show
    last: float | None = None  # the last renewal
    silence: float = 0.0  # it ends at the last moment at which renewals are known to have reached us
    skew: float | None = None  # the holder's clock minus the server's
    watched_still: float = 0.0  # for how long renewTime has stood still while we watched without a break
    interval: float = NODE_LEASE_SECONDS / 4
    # A slow clock cannot explain the Lease's age: the skew is known, or we saw the Lease stand still.
    proven: bool = False
    # The Lease looks worse than `state` says, but only a cache has shown it. A consistent read would decide.
    unconfirmed: bool = False
    # The control plane has stalled, or only just recovered, so the Lease's age says nothing of its holder.
    excused: bool = False
    # Nobody has taken over a leader's Lease that ran out or was released.
    vacant: bool = False
    # The Lease is old, yet a working controller keeps the node Ready. `skew` is inferred from that.
    slow_clock: bool = False

    @property
    def seconds_off(self) -> int:
        """How wrong the holder's clock is known to be, or 0 for one that is in step."""
        off = abs(self.skew or 0)
        return 0 if off < _SKEW_NOISE_SECONDS else round(off)


def node_heartbeat(store: Store, node: str, now: float) -> Heartbeat:
    """The verdict on a node's Lease."""
    key = node_lease_key(node)
    if key in store.leases:
        return lease_heartbeat(store, key, now)
    coverage = store.coverage(LEASES)
    known = coverage.covers_namespace(NODE_LEASE_NAMESPACE) or coverage.covers_node(node)
    return Heartbeat(LeaseState.MISSING if known else LeaseState.UNKNOWN)


def lease_heartbeat(store: Store, key: str, now: float) -> Heartbeat:
    """The verdict on any Lease."""
    lease = store.leases.get(key)
    if lease is None:
        return Heartbeat(LeaseState.MISSING)
    if lease.spec.renew_time is None:
        return Heartbeat(LeaseState.RELEASED, lease)
    beat = _measure(store, key, lease, now)
    if beat.state is LeaseState.FRESH and LEASES not in store.stalled_kinds:
        return beat
    if beat.state is LeaseState.RELEASED and key not in (CONTROLLER_MANAGER_LEASE, SCHEDULER_LEASE):
        return beat._replace(vacant=False)  # other holders give their Leases up for good
    last = beat.last or 0.0
    if _is_excused(store, beat, now):
        return beat._replace(state=LeaseState.UNKNOWN, vacant=False, excused=True)
    if store.coverage(LEASES).cached:
        confirmed_for = store.heartbeats.renewals[key].confirmed_at - last
        state, vacant = _judge(lease, min(confirmed_for, beat.silence))
        if (state, vacant) != (beat.state, beat.vacant):
            state = LeaseState.UNKNOWN if state is LeaseState.FRESH else state
            return beat._replace(state=state, vacant=vacant, unconfirmed=True)
    if not beat.proven and beat.silence > _NOTICED_SECONDS and _controller_vouches(store, lease, now):
        return beat._replace(state=LeaseState.UNKNOWN, skew=-beat.silence, slow_clock=True)
    return beat


def fresh_until(lease: Lease, last_renewal: float) -> float:
    """The first moment at which time alone can make a Lease late or silent."""
    lasts, interval = _timing(lease)
    return last_renewal + min(lasts, _LATE_AFTER_INTERVALS * interval)


def lease_purpose(lease: Lease) -> str:
    """What a Lease is for: "node", "apiserver" or "leader"."""
    if lease.metadata.namespace == NODE_LEASE_NAMESPACE:
        return "node"
    return "apiserver" if lease.is_api_server else "leader"


def owner_is_current(store: Store, lease: Lease) -> bool | None:
    """Whether a node's Lease is owned by the Node that now has the name; None if it has no owner or no such Node."""
    node = store.nodes.get(lease.name)
    owner = next((owner for owner in lease.metadata.owner_references if owner.kind == "Node"), None)
    return None if node is None or owner is None else owner.uid == node.metadata.uid


def _measure(store: Store, key: str, lease: Lease, now: float) -> Heartbeat:
    """The verdict if the Lease is taken at face value."""
    heartbeats = store.heartbeats
    renewals = heartbeats.renewals[key]
    last, skew, live_since = renewals.last, renewals.skew, heartbeats.live_since
    # A renewal that arrives in a backlog does not prove that the later ones have arrived too.
    alive_at = heartbeats.alive_at(now)
    horizon = min(now, renewals.seen_at if alive_at is None else alive_at)
    silence = max(0.0, horizon - last)
    shown_until, watched_still = horizon, 0.0
    if live_since is not None:
        shown_until = min(now, horizon + TICK_SECONDS)
        watched_still = max(0.0, horizon - max(renewals.seen_at, live_since))
    lasts, interval = _timing(lease)
    state, vacant = _judge(lease, silence)
    age, proven = max(0.0, shown_until - last), skew is not None or watched_still > lasts
    return Heartbeat(state, lease, age, last, silence, skew, watched_still, interval, proven, vacant=vacant)


def _judge(lease: Lease, silence: float) -> tuple[LeaseState, bool]:
    """The state after this long without a renewal, and whether a leader's place is vacant by then."""
    lasts, interval = _timing(lease)
    is_leader = lease_purpose(lease) == "leader" and bool(lease.spec.lease_duration_seconds)
    vacant = is_leader and silence >= lasts + TAKEOVER_SECONDS
    if not lease.spec.holder_identity and lease.metadata.namespace != NODE_LEASE_NAMESPACE:
        return LeaseState.RELEASED, vacant
    if silence > lasts:
        return LeaseState.SILENT, vacant
    return (LeaseState.LATE if silence > _LATE_AFTER_INTERVALS * interval else LeaseState.FRESH), False


def _is_excused(store: Store, beat: Heartbeat, now: float) -> bool:
    """Whether the Lease was fresh when the storage stalled, and its holder has had no fair chance to renew it since."""
    last, patience = beat.last or 0.0, _LATE_AFTER_INTERVALS * beat.interval
    if stall := storage_stall(store, now):
        # A failed read may date a stall late: the last renewal of any Lease is nearer to its start.
        return min(stall.since, store.heartbeats.newest[0]) - last <= patience
    start, end = store.heartbeats.last_pause
    return start - last <= patience and last + beat.silence - end <= patience


def _controller_vouches(store: Store, lease: Lease, now: float) -> bool:
    """Whether the node controller, which times renewals by their arrival, runs and keeps this node Ready."""
    node = store.nodes.get(lease.nodes()[0])
    return bool(node and node.ready) and lease_heartbeat(store, CONTROLLER_MANAGER_LEASE, now).state is LeaseState.FRESH


def _timing(lease: Lease) -> tuple[float, float]:
    """How long a Lease may go unrenewed, and how often a renewal is due."""
    lasts = float(lease.spec.lease_duration_seconds or NODE_LEASE_SECONDS)
    if lease.metadata.namespace == NODE_LEASE_NAMESPACE:
        return lasts, lasts / 4
    if lease.is_api_server:
        # It lasts an hour, so dead servers linger.
        return 6 * _API_SERVER_RENEWAL_SECONDS, _API_SERVER_RENEWAL_SECONDS
    return lasts, lasts / 2.5  # holders choose their own interval, so a leader is never merely late
