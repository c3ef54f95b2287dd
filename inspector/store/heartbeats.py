"""When each Lease was renewed, and until when our own watch is known to have been alive."""

from collections import deque
from dataclasses import dataclass, field

from inspector.model.changes import Put
from inspector.model.node import CLOCK_NOISE_SECONDS, Lease
from inspector.model.units import epoch

HISTORY = 30
# After a gap this long, or an outage, the watch first delivers a backlog, whose arrival times mean nothing.
GAP_SECONDS = 30.0
CATCH_UP_SECONDS = 2.0
# An API server renews its own Lease every ten seconds, so this long without any renewal is a pause of the storage.
PAUSE_SECONDS = 15.0


@dataclass(slots=True)
class Renewals:
    """What has been seen of one Lease. Times are on the server's clock, except `renew_time`."""

    uid: str
    renew_time: float | None
    seen_at: float  # when this renewTime was first seen
    arrivals: deque[float] = field(default_factory=lambda: deque(maxlen=HISTORY))
    offsets: tuple[float, ...] = ()  # the holder's clock minus the server's, for the last few heartbeats
    witnessed: bool = False  # the current renewTime arrived as a heartbeat
    stepped_back_at: float | None = None
    confirmed_at: float = 0.0  # when a consistent read last showed the Lease

    @property
    def skew(self) -> float | None:
        """The holder's clock minus the server's. A late delivery makes a clock look slow, never fast."""
        return max(self.offsets, default=None)

    @property
    def last(self) -> float:
        """When the Lease was last renewed, or 0 if never."""
        if self.renew_time is None:
            return 0.0
        return self.seen_at if self.witnessed else min(self.renew_time - (self.skew or 0.0), self.seen_at)

    @property
    def from_the_future(self) -> bool:
        """Whether a fast clock hides when it was renewed."""
        return self.skew is None and (self.renew_time or 0.0) > self.seen_at + CLOCK_NOISE_SECONDS


class Heartbeats:
    """The renewals of every Lease, and the state of the watch that brings them."""

    def __init__(self) -> None:
        self.renewals: dict[str, Renewals] = {}
        self.api_servers: set[str] = set()  # the keys of their identity Leases
        self.newest: tuple[float, str] = (0.0, "")  # the last renewal of any Lease, and its key
        self.last_pause: tuple[float, float] = (0.0, 0.0)  # from when to when the storage last took no renewals
        self.live_since: float | None = None
        self._alive_at: float | None = None
        self._alive_before_gap: float | None = None
        self._catching_up_until = 0.0

    def alive_at(self, now: float) -> float | None:
        """The last moment at which renewals were reaching us."""
        return self._alive_before_gap if now < self._catching_up_until else self._alive_at

    def watch_lost(self) -> None:
        self.live_since = None

    def listed(self, at: float) -> None:
        """Note the end of a list, which has no backlog."""
        self._alive_at, self._catching_up_until = at, 0.0
        self.live_since = self.live_since or at

    def watch_alive(self, at: float) -> None:
        if self._alive_at is not None and (self.live_since is None or at - self._alive_at > GAP_SECONDS):
            self._alive_before_gap = self.alive_at(at)
            self._catching_up_until = at + CATCH_UP_SECONDS
        self.live_since = self.live_since or at
        self._alive_at = at

    def observe(self, key: str, lease: Lease, change: Put) -> None:
        """Note one Lease of a Put."""
        renew_time = epoch(lease.spec.renew_time)
        known = self.renewals.get(key)
        if known is None or known.uid != lease.metadata.uid:
            known = self.renewals[key] = Renewals(lease.metadata.uid, renew_time, change.at)
            if lease.is_api_server:
                self.api_servers.add(key)
            self._note_time(key, known, lease, change)
        elif renew_time != known.renew_time:
            self._note_arrival(known, renew_time, change)
            self._note_time(key, known, lease, change)
        if change.confirmed:
            known.confirmed_at = change.at

    def forget(self, key: str) -> None:
        self.renewals.pop(key, None)
        self.api_servers.discard(key)

    def _note_arrival(self, known: Renewals, renew_time: float | None, change: Put) -> None:
        at, previous = change.at, known.renew_time
        waited = at - known.seen_at
        known.renew_time, known.seen_at, known.witnessed = renew_time, at, False
        # A backlog lasts for as long as renewals arrive faster than they were made, whatever the holders' clocks say.
        if at < self._catching_up_until and previous and renew_time and renew_time - previous > 2 * waited + 1:
            self._catching_up_until = at + CATCH_UP_SECONDS
        if renew_time is None or change.listed or at < self._catching_up_until:
            return
        if previous is not None and renew_time < previous:
            known.stepped_back_at, known.offsets = at, (renew_time - at,)
            return
        known.witnessed = True
        known.arrivals.append(at)
        known.offsets = (*known.offsets[-2:], renew_time - at)

    def _note_time(self, key: str, known: Renewals, lease: Lease, change: Put) -> None:
        # The server's own time of the write shows the holder's clock in one reading, however late that arrives.
        if (offset := lease.clock_offset) is not None:
            known.offsets = (offset,)
        last, before = known.last, self.newest[0]
        # An API server's clock is the one that we go by, so it is never fast.
        if last > before and (key in self.api_servers or not known.from_the_future):
            if before and last - before > PAUSE_SECONDS and not change.listed and self.api_servers:
                self.last_pause = (before, change.at)
            self.newest = (last, key)
