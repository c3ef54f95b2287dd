"""Whether a Lease is being renewed: by when renewals arrive, once we have seen one, and by its own time before."""

from enum import StrEnum
from typing import NamedTuple

from inspector.model.kinds import LEASES
from inspector.model.node import NODE_LEASE_NAMESPACE, Lease, node_lease_key
from inspector.model.units import epoch
from inspector.store.store import Store

NODE_LEASE_SECONDS = 40
# Ages tick on for this long after the watch's last sign of life. A verdict never does.
TICK_SECONDS = 12.0
_IDENTITY_LABEL = "apiserver.kubernetes.io/identity"
_IDENTITY_RENEWAL_SECONDS = 10.0


class Pulse(StrEnum):
    FRESH = "fresh"
    LATE = "late"  # two renewals are missing
    SILENT = "silent"  # for longer than the Lease lasts
    RELEASED = "released"  # it has no holder, or was never renewed
    MISSING = "missing"
    UNKNOWN = "unknown"


class Heartbeat(NamedTuple):
    pulse: Pulse
    lease: Lease | None = None
    age: float | None = None  # to show
    last: float | None = None  # the last renewal, on our clock
    silence: float = 0.0  # proved: it ends at the last moment our watch was known to be alive
    # The holder's clock minus the server's. Until it is known, a slow clock cannot be told from silence.
    skew: float | None = None
    # For how long renewTime has stood still while we watched without a break.
    watched_still: float = 0.0
    interval: float = NODE_LEASE_SECONDS / 4


def node_heartbeat(store: Store, node: str, now: float) -> Heartbeat:
    key = node_lease_key(node)
    if key in store.leases:
        return lease_heartbeat(store, key, now)
    coverage = store.coverage(LEASES)
    known = coverage.covers_namespace(NODE_LEASE_NAMESPACE) or coverage.covers_node(node)
    return Heartbeat(Pulse.MISSING if known else Pulse.UNKNOWN)


def lease_heartbeat(store: Store, key: str, now: float) -> Heartbeat:
    lease = store.leases.get(key)
    if lease is None:
        return Heartbeat(Pulse.MISSING)
    renew_time = epoch(lease.spec.renew_time)
    if renew_time is None:
        return Heartbeat(Pulse.RELEASED, lease)
    heartbeats = store.heartbeats
    renewals = heartbeats.renewals[key]
    # A late delivery makes a clock look slow, never fast.
    skew = max(renewals.offsets, default=None)
    last = renewals.seen_at if renewals.witnessed else min(renew_time - (skew or 0.0), renewals.seen_at)
    # A renewal that arrives in a backlog does not prove that the later ones have arrived too.
    alive_at = heartbeats.alive_at(now)
    horizon = min(now, renewals.seen_at if alive_at is None else alive_at)
    silence = max(0.0, horizon - last)
    live_since = heartbeats.live_since
    shown_until = horizon if live_since is None else min(now, horizon + TICK_SECONDS)
    watched_still = 0.0 if live_since is None else max(0.0, horizon - max(renewals.seen_at, live_since))
    lasts, interval = _timing(lease)
    if not lease.spec.holder_identity and lease.metadata.namespace != NODE_LEASE_NAMESPACE:
        pulse = Pulse.RELEASED
    else:
        pulse = Pulse.SILENT if silence > lasts else Pulse.LATE if silence > 2.5 * interval else Pulse.FRESH
    return Heartbeat(pulse, lease, max(0.0, shown_until - last), last, silence, skew, watched_still, interval)


def lease_purpose(lease: Lease) -> str:
    if lease.metadata.namespace == NODE_LEASE_NAMESPACE:
        return "node"
    return "apiserver" if _IDENTITY_LABEL in lease.metadata.labels else "leader"


def owner_is_current(store: Store, lease: Lease) -> bool | None:
    """Whether a node's Lease is owned by the Node that now has the name; None if it has no owner or no such Node."""
    node = store.nodes.get(lease.name)
    owner = next((owner for owner in lease.metadata.owner_references if owner.kind == "Node"), None)
    return None if node is None or owner is None else owner.uid == node.metadata.uid


def _timing(lease: Lease) -> tuple[float, float]:
    """How long a Lease may go unrenewed, and how often a renewal is due."""
    lasts = float(lease.spec.lease_duration_seconds or NODE_LEASE_SECONDS)
    if lease.metadata.namespace == NODE_LEASE_NAMESPACE:
        return lasts, lasts / 4
    if _IDENTITY_LABEL in lease.metadata.labels:
        return 6 * _IDENTITY_RENEWAL_SECONDS, _IDENTITY_RENEWAL_SECONDS  # it lasts an hour, so dead servers linger
    return lasts, lasts / 2.5  # holders choose their own interval, so a leader is never merely late
