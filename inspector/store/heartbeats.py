"""When each Lease's renewals arrived, and until when our own watch is known to have been alive."""

from collections import deque
from dataclasses import dataclass, field

from inspector.model.node import Lease
from inspector.model.units import epoch

HISTORY = 30
# After a gap this long, or an outage, the watch first delivers a backlog, whose arrival times mean nothing.
GAP_SECONDS = 30.0
CATCH_UP_SECONDS = 2.0


@dataclass(slots=True)
class Renewals:
    uid: str
    renew_time: float | None
    seen_at: float  # when this renewTime was first seen
    arrivals: deque[float] = field(default_factory=lambda: deque(maxlen=HISTORY))
    offsets: tuple[float, ...] = ()  # renewTime minus arrival, for the last few heartbeats
    witnessed: bool = False  # the current renewTime arrived as a heartbeat
    stepped_back_at: float | None = None


class Heartbeats:
    def __init__(self) -> None:
        self.renewals: dict[str, Renewals] = {}
        self.live_since: float | None = None
        self._alive_at: float | None = None
        self._alive_before_gap: float | None = None
        self._catching_up_until = 0.0

    def alive_at(self, now: float) -> float | None:
        """The last moment up to which every renewal is known to have reached us."""
        return self._alive_before_gap if now < self._catching_up_until else self._alive_at

    def watch_lost(self) -> None:
        self.live_since = None

    def listed(self, at: float) -> None:
        """A whole list has no backlog."""
        self._alive_at, self._catching_up_until = at, 0.0
        self.live_since = self.live_since or at

    def watch_alive(self, at: float) -> None:
        if self._alive_at is not None and (self.live_since is None or at - self._alive_at > GAP_SECONDS):
            self._alive_before_gap = self.alive_at(at)
            self._catching_up_until = at + CATCH_UP_SECONDS
        self.live_since = self.live_since or at
        self._alive_at = at

    def observe(self, key: str, lease: Lease, at: float, listed: bool) -> None:
        renew_time = epoch(lease.spec.renew_time)
        known = self.renewals.get(key)
        if known is None or known.uid != lease.metadata.uid:
            self.renewals[key] = Renewals(lease.metadata.uid, renew_time, at)
            return
        if renew_time == known.renew_time:
            return
        previous, waited = known.renew_time, at - known.seen_at
        known.renew_time, known.seen_at, known.witnessed = renew_time, at, False
        # A backlog lasts for as long as renewals arrive faster than they were made, whatever the holders' clocks say.
        if at < self._catching_up_until and previous and renew_time and renew_time - previous > 2 * waited + 1:
            self._catching_up_until = at + CATCH_UP_SECONDS
        if renew_time is None or listed or at < self._catching_up_until:
            return
        if previous is not None and renew_time < previous:
            known.stepped_back_at, known.offsets = at, (renew_time - at,)
            return
        known.witnessed = True
        known.arrivals.append(at)
        known.offsets = (*known.offsets[-2:], renew_time - at)

    def forget(self, key: str) -> None:
        self.renewals.pop(key, None)
