"""Notices when a Lease's verdict changes, which time alone can bring about, and has old Leases confirmed."""

import math
from collections.abc import Callable, Collection, Iterable

from inspector.analysis.currency import Stall, storage_stall
from inspector.analysis.nodes.heartbeat import Heartbeat, LeaseState, fresh_until, lease_heartbeat
from inspector.model.kinds import LEASES
from inspector.model.meta import NO_NODE
from inspector.model.node import Lease
from inspector.store.store import Store

_LEASES_PER_SWEEP = 1000
_SKEW_STEP_SECONDS = 10
_ASK_AGAIN_SECONDS = 5.0

# What rules and tables must hear of: the state, the clock's step, whether silence is proven, and a vacancy.
_Verdict = tuple[LeaseState, int, bool, bool]
_UNREMARKABLE: _Verdict = (LeaseState.FRESH, 0, False, False)


class LeaseVerdicts:
    """Touches the nodes whose Leases' verdicts change. `confirm` is given the Leases that need a consistent read."""

    def __init__(self, store: Store, confirm: Callable[[Collection[str]], None] = lambda _: None) -> None:
        self._store, self._confirm = store, confirm
        self._remarkable: dict[str, _Verdict] = {}
        # The unremarkable Leases as they were seen. Unless they change, they need no look before that time.
        self._fresh_until: dict[str, tuple[Lease, float]] = {}
        self._round: list[str] = []
        self._asked_at: dict[str, float] = {}  # of the Leases that wait for their confirmation
        self._stall: Stall | None = None

    def sweep(self, now: float) -> None:
        """Check the next share of the Leases whose verdicts may have changed."""
        if not self._round:
            leases, seen = self._store.leases, self._fresh_until
            self._fresh_until = {key: was for key, was in seen.items() if now < was[1] and leases.get(key) is was[0]}
            self._round = list({*leases, *self._remarkable, *self._asked_at}.difference(self._fresh_until))
        share, self._round = self._round[-_LEASES_PER_SWEEP:], self._round[:-_LEASES_PER_SWEEP]
        self._check(share, now)

    def sweep_all(self, now: float) -> bool:
        """Check every Lease. True while some wait for their confirmation."""
        self._check({*self._store.leases, *self._asked_at}, now)
        return bool(self._asked_at)

    def arrived(self, keys: Iterable[str], now: float) -> None:
        """Show at once a node that comes back or was confirmed, without waiting for its turn."""
        if noted := [key for key in keys if key in self._remarkable or key in self._asked_at]:
            self._check(noted, now)

    def _check(self, keys: Iterable[str], now: float) -> None:
        store, doubtful = self._store, []
        stall = storage_stall(store, now)
        if stall != self._stall:
            self._stall = stall
            self._fresh_until.clear()
            store.touch(LEASES, [NO_NODE])
        witness = stall.to_confirm if stall else ""
        if witness:
            doubtful.append(witness)
        for key in keys:
            heartbeat = lease_heartbeat(store, key, now)
            if heartbeat.unconfirmed:
                doubtful.append(key)
            elif key != witness:
                self._asked_at.pop(key, None)
            self._note(key, heartbeat)
        if due := [key for key in doubtful if now - self._asked_at.get(key, -math.inf) > _ASK_AGAIN_SECONDS]:
            self._asked_at.update(dict.fromkeys(due, now))
            self._confirm(due)

    def _note(self, key: str, heartbeat: Heartbeat) -> None:
        self._fresh_until.pop(key, None)
        if heartbeat.lease is None:
            self._remarkable.pop(key, None)
            return
        proven_silent = heartbeat.state is LeaseState.SILENT and heartbeat.proven
        verdict = (heartbeat.state, _skew_step(heartbeat), proven_silent, heartbeat.vacant)
        if verdict == _UNREMARKABLE and self._stall is None:
            self._fresh_until[key] = heartbeat.lease, fresh_until(heartbeat.lease, heartbeat.last or 0.0)
        if verdict == self._remarkable.get(key, _UNREMARKABLE):
            return
        if verdict == _UNREMARKABLE:
            del self._remarkable[key]
        else:
            self._remarkable[key] = verdict
        self._store.touch(LEASES, heartbeat.lease.nodes())


def _skew_step(heartbeat: Heartbeat) -> int:
    """The skew in steps. It is 0 only while the clock is shown as in step, so a table sorted by it hears of the end."""
    steps = math.ceil(heartbeat.seconds_off / _SKEW_STEP_SECONDS)
    return steps if (heartbeat.skew or 0) > 0 else -steps
