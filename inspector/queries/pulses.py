"""Notices when a Lease's verdict changes, which time alone can bring about."""

import math
from collections.abc import Iterable

from inspector.analysis.nodes.heartbeat import Heartbeat, Pulse, lease_heartbeat
from inspector.model.kinds import LEASES
from inspector.store.store import Store
from inspector.views.leases import seconds_off

_LEASES_PER_SWEEP = 1000
_SKEW_STEP_SECONDS = 10
_UNREMARKABLE = (Pulse.FRESH, 0)


class PulseWatch:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._remarkable: dict[str, tuple[Pulse, int]] = {}
        self._round: list[str] = []

    def sweep(self, now: float) -> None:
        """Look at the next share of the Leases."""
        if not self._round:
            self._round = list({*self._store.leases, *self._remarkable})
        share, self._round = self._round[-_LEASES_PER_SWEEP:], self._round[:-_LEASES_PER_SWEEP]
        self._check(share, now)

    def renewed(self, keys: Iterable[str], now: float) -> None:
        """A node that comes back shows at once, without waiting for its turn."""
        if self._remarkable:
            self._check([key for key in keys if key in self._remarkable], now)

    def _check(self, keys: Iterable[str], now: float) -> None:
        for key in keys:
            heartbeat = lease_heartbeat(self._store, key, now)
            if heartbeat.lease is None:
                self._remarkable.pop(key, None)
                continue
            verdict = (heartbeat.pulse, _skew_step(heartbeat))
            if verdict == self._remarkable.get(key, _UNREMARKABLE):
                continue
            if verdict == _UNREMARKABLE:
                del self._remarkable[key]
            else:
                self._remarkable[key] = verdict
            self._store.touch(LEASES, heartbeat.lease.nodes())


def _skew_step(heartbeat: Heartbeat) -> int:
    """0 only while the clock is shown as in step, so that a table that is sorted by it hears when that ends."""
    steps = math.ceil(seconds_off(heartbeat) / _SKEW_STEP_SECONDS)
    return steps if (heartbeat.skew or 0) > 0 else -steps
