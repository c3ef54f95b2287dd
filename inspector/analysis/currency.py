"""Whether what the store holds is current, and whether the control plane's storage works."""

from dataclasses import dataclass
from enum import Enum, auto

from inspector.model.coverage import StaleCause, State
from inspector.model.kinds import CORE_KINDS, LEASES, AnyKind
from inspector.model.node import CONTROLLER_MANAGER_LEASE
from inspector.model.units import age, clock_time
from inspector.store.heartbeats import PAUSE_SECONDS
from inspector.store.store import Store

# Two renewals of an API server's own Lease are missing.
_CONTROL_PLANE_SECONDS = 20.0
# A controller that could write would have marked the node NotReady by now.
_READY_NODE_SECONDS = 70.0
_FEWEST_LEASES = 3


class StallEvidence(Enum):
    """What shows that the storage has stalled."""

    FAILED_READ = auto()  # the API server answers from its cache, but a consistent read fails
    CONTROL_PLANE_LEASE = auto()  # no Lease is renewed, not even the control plane's own
    READY_NODES = auto()  # no Lease is renewed, and yet the nodes stay Ready


@dataclass(frozen=True, slots=True)
class Stall:
    """A sign that the API server cannot read or write its storage."""

    witness: StallEvidence
    since: float
    # Until it is certain, it only keeps nodes from being blamed.
    certain: bool = True
    reason: str = ""  # of the failed read
    to_confirm: str = ""  # the Lease whose consistent read would make it certain, or disprove it


@dataclass(frozen=True, slots=True)
class Delay:
    """The worst reason why the data is not live, for a header or a status line."""

    cause: StaleCause
    since: float
    kinds: tuple[AnyKind, ...]
    reason: str

    def headline(self, now: float) -> str:
        if self.cause is StaleCause.STALLED:
            return f"control plane stalled for {age(self.since, now)}"
        if self.cause is StaleCause.BEHIND:
            names = ", ".join(kind.name for kind in self.kinds) if len(self.kinds) <= 2 else "data"
            return f"{names} behind by about {age(self.since, now)}"
        return f"stale since {clock_time(self.since)} ({age(self.since, now)}), reconnecting"


def delay(store: Store, now: float) -> Delay | None:
    """Why the data is not live. None if no core kind is stale and the storage is not known to have stalled."""
    stall = storage_stall(store, now)
    if stall and stall.certain:
        reason = stall.reason or "no Lease is being renewed, so the API server seems unable to write"
        return Delay(StaleCause.STALLED, stall.since, CORE_KINDS, reason)
    stale = {kind: coverage for kind in CORE_KINDS if (coverage := store.coverage(kind)).state is State.STALE}
    for cause in (StaleCause.DISCONNECTED, StaleCause.BEHIND):
        if alike := {kind: coverage for kind, coverage in stale.items() if coverage.cause is cause}:
            oldest = min(alike.values(), key=lambda coverage: coverage.since or now)
            return Delay(cause, oldest.since or now, tuple(alike), oldest.reason)
    return None


def storage_stall(store: Store, now: float) -> Stall | None:
    """The sign of a stalled storage, if there is one. Its cost does not grow with the cluster."""
    if store.stalled_kinds:
        coverage = min(map(store.coverage, store.stalled_kinds), key=lambda each: (each.since or now, each.reason))
        since = coverage.since or now
        if store.heartbeats.api_servers:  # they renew their Leases until the storage stalls
            since = min(since, store.heartbeats.newest[0] or since)
        return Stall(StallEvidence.FAILED_READ, since, reason=coverage.reason)
    return _stalled_writes(store, now)


def _stalled_writes(store: Store, now: float) -> Stall | None:
    """When etcd is out of space, reads work and every renewal fails."""
    heartbeats = store.heartbeats
    since, newest_key = heartbeats.newest
    paused_for = min(now, heartbeats.alive_at(now) or since) - since
    if paused_for <= PAUSE_SECONDS:
        return None
    coverage = store.coverage(LEASES)
    if coverage.assumed or newest_key not in store.leases:
        return None  # such a file's Leases may just have been collected first
    if heartbeats.api_servers:
        witness, key = StallEvidence.CONTROL_PLANE_LEASE, max(heartbeats.api_servers, key=lambda k: _last(store, k))
    elif len(store.leases) < _FEWEST_LEASES:
        return None
    elif 0 <= since - _last(store, CONTROLLER_MANAGER_LEASE) <= PAUSE_SECONDS:
        witness, key = StallEvidence.CONTROL_PLANE_LEASE, CONTROLLER_MANAGER_LEASE
    elif coverage.cached and not coverage.covers_namespace("kube-system") and _is_ready(store, newest_key):
        witness, key = StallEvidence.READY_NODES, newest_key
    else:
        return None
    needed = _READY_NODE_SECONDS if witness is StallEvidence.READY_NODES else _CONTROL_PLANE_SECONDS
    if paused_for <= needed:
        return Stall(witness, since, certain=False)
    if coverage.cached and heartbeats.renewals[key].confirmed_at - since <= needed:
        return Stall(witness, since, certain=False, to_confirm=key)
    return Stall(witness, since)


def _last(store: Store, key: str) -> float:
    renewals = store.heartbeats.renewals.get(key)
    return renewals.last if renewals else 0.0


def _is_ready(store: Store, lease_key: str) -> bool:
    node = store.nodes.get(store.leases[lease_key].nodes()[0])
    return node is not None and node.ready
