"""Proves that a watch is current, since the arrival of bytes does not.

There are two witnesses. The server ends each watch on time, so an end that comes late shows a slow wire. And now and
then a consistent read gives the storage's revision, a checkpoint: a change from before it that arrives long after it
was held up somewhere. The same read shows whether the storage answers at all.
"""

import logging
import math
import random
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from inspector.kube.errors import TransportError
from inspector.model.coverage import Coverage, StaleCause, State
from inspector.model.errors import InspectorError
from inspector.model.kinds import EVENTS
from inspector.sources.cluster import failures
from inspector.sources.cluster.endpoint import ApiEndpoint, Revisions
from inspector.sources.cluster.listing import CACHED, CONSISTENT
from inspector.sources.cluster.timings import Timings

log = logging.getLogger(__name__)

_CHECKPOINTS = 40
_LATE = "changes arrive late: the network, the API server or this machine is too slow"
_CACHE_LAGS = "the API server's cache lags behind its storage"


class Checkpoint(NamedTuple):
    """Every change up to this revision had been made by this time."""

    revision: int
    at: float


class Currency:
    """Up to when one watch is proved to be current. The caller holds the informer's lock."""

    def __init__(self, timings: Timings, now: Callable[[], float]) -> None:
        self._timings, self._now = timings, now
        self.revision = 0  # that the watch has reached
        self._proved_at = now()
        self._checkpoints: deque[Checkpoint] = deque(maxlen=_CHECKPOINTS)  # not reached yet, the oldest first
        self._known_change: Checkpoint | None = None  # of an object that a consistent read showed, and the watch not
        self._nothing_missing_at = now()  # the last list or checkpoint that showed no such change
        self._end_due = math.inf  # of the open watch
        self._late_at: float | None = None  # the last evidence of lateness, until there is proof of the opposite
        self._cache_lags_since: float | None = None
        self._stall: tuple[str, float] | None = None  # the error, and since when

    def qualify(self, coverage: Coverage) -> Coverage:
        """The coverage that the connection gives, made stale if it is not proved."""
        if self._stall and coverage.has_data:
            reason, since = self._stall
            since = min(since, coverage.since or since)
            return replace(coverage, state=State.STALE, cause=StaleCause.STALLED, reason=reason, since=since)
        if coverage.live and (lag := self._lag()):
            return replace(coverage, state=State.STALE, cause=StaleCause.BEHIND, reason=lag[0], since=lag[1])
        return coverage

    def listed(self, revision: int) -> None:
        self._checkpoints.clear()
        self._known_change = self._late_at = self._cache_lags_since = None
        self.revision = revision
        self._proved_at = self._nothing_missing_at = self._now()

    def reconnected(self) -> None:
        """Give a watch that resumes after an outage the usual time to prove itself."""
        self._late_at, self._proved_at = None, self._now()

    def watch_opened(self, seconds: float) -> None:
        self._end_due = self._now() + seconds

    def reached(self, revision: int, *, changed: int) -> None:
        """Note what the watch delivered. `changed` is the revision of its last change, or 0 for a mere bookmark."""
        now, allowed = self._now(), self._timings.lag
        self.revision = revision
        made_by = next((each.at for each in self._checkpoints if changed <= each.revision), now)
        while self._checkpoints and self._checkpoints[0].revision <= revision:
            passed = self._checkpoints.popleft()
            self._prove(passed.at, in_time=now - passed.at <= allowed)
        if changed and now - made_by > allowed:
            self._late_at, self._proved_at = now, min(self._proved_at, made_by)
        if self._known_change and self._known_change.revision <= revision:
            self._known_change = None

    def watch_ended(self, opened_at: float, *, drained: bool) -> None:
        """`drained` says that the server ended the watch with nothing more to send."""
        now, due, self._end_due = self._now(), self._end_due, math.inf
        if now > due + self._timings.lag:
            self._late_at = now
        if drained and (self._late_at is None or self._late_at < opened_at):
            self._prove(min(now, due), in_time=True)

    def checkpoint(self, read: Revisions, asked_at: float) -> None:
        """Note a consistent read."""
        self._stall, now = None, self._now()
        while self._checkpoints and self._checkpoints[-1].revision > read.storage:
            self._checkpoints.pop()  # etcd was restored from a backup
        if read.storage <= self.revision:
            self._prove(asked_at, in_time=True)
        else:
            self._checkpoints.append(Checkpoint(read.storage, now))
        if read.newest_object <= self.revision and self._known_change is None:
            self._nothing_missing_at = asked_at
        elif self._known_change is None:
            self._known_change = Checkpoint(read.newest_object, now)

    def set_cache_lag(self, since: float | None) -> None:
        self._cache_lags_since = since

    def set_stall(self, reason: str, since: float) -> None:
        """With an empty reason, the storage is no longer known to be stalled."""
        if not reason:
            self._stall = None
        elif self._stall is None:
            self._stall = (reason, since)

    def _prove(self, at: float, *, in_time: bool) -> None:
        self._proved_at = max(self._proved_at, at)
        if in_time:
            self._late_at = None

    def _lag(self) -> tuple[str, float] | None:
        """Why the watch is behind, and up to when it was current."""
        now, timings = self._now(), self._timings
        if self._late_at is not None or now > self._end_due + timings.lag or now > self._proved_at + timings.unproved:
            return _LATE, self._proved_at
        if self._known_change and now > self._known_change.at + timings.lag:
            return "changes that the storage has do not arrive", min(self._nothing_missing_at, self._proved_at)
        if self._cache_lags_since is not None:
            return _CACHE_LAGS, self._cache_lags_since
        return None


class StorageProbe:
    """Makes the consistent reads for one watch. Each is of one name or one short page, whatever the cluster's size."""

    def __init__(self, endpoint: ApiEndpoint, currency: Currency, lock: threading.RLock, timings: Timings) -> None:
        self._endpoint, self._currency, self._lock, self._timings = endpoint, currency, lock, timings
        self._now = endpoint.connection.now
        self._revision_before = 0
        self._cache_failed_at: float | None = None

    def run(self, stopped: threading.Event, has_data: Callable[[], bool]) -> None:
        """One thread's whole work."""
        interval = self._timings.checkpoint
        pause = interval * random.uniform(0.3, 1)
        while not stopped.wait(pause):
            pause = interval * random.uniform(0.9, 1)
            if has_data():
                pause += min(self.check(), self._timings.retry_after_limit)

    def check(self) -> float:
        """Make one checkpoint, or find out why that fails. Returns how long the server asks to be left alone."""
        began, reason = self._now(), ""
        for _ in range(2):  # one failed read may be an election in etcd
            try:
                self._read_checkpoint()
            except InspectorError as error:
                log.info("consistent read of %s: %s", self._endpoint.kind, error)
                if failures.is_overload(error):
                    return failures.retry_after(error)
                if not failures.may_be_storage(error) or not self._cache_answers():
                    reason = ""
                    break
                cause = "no answer in time" if isinstance(error, TransportError) else str(error)
                reason = f"the API server answers, but cannot read its storage: {cause}"
            else:
                return 0
        with self._lock:
            self._currency.set_stall(reason, began)
        return 0

    def cache_withheld_changes(self) -> bool:
        """Whether the list just read came from a cache that lacks a change, and does not get it within seconds."""
        try:
            read = self._endpoint.read_revisions(CONSISTENT, self._timings.storage_answer, sample=True)
        except InspectorError as error:
            log.info("consistent read of %s: %s", self._endpoint.kind, error)
            return failures.is_version_lost(error)  # of a stalled storage, the Leases' checkpoint tells
        return read.newest_object > self._currency.revision and not self._cache_reaches(read.newest_object)

    def _read_checkpoint(self) -> None:
        currency, timings = self._currency, self._timings
        # A cache that stands still sends no late changes, so the objects of a quiet kind are compared as well.
        quiet, self._revision_before = currency.revision == self._revision_before, currency.revision
        asked_at, started = self._now(), time.monotonic()
        read = self._endpoint.read_revisions(CONSISTENT, timings.storage_answer, sample=quiet)
        waited_for_cache = time.monotonic() - started >= timings.cache_wait
        with self._lock:
            currency.checkpoint(read, asked_at)
        # From 1.31 a consistent read waits three seconds for the cache, and then asks etcd. Only then is the cache
        # asked, because with an older etcd that of a quiet kind never learns the revision.
        lags = waited_for_cache and quiet and not self._cache_reaches(read.storage)
        with self._lock:
            currency.set_cache_lag(self._cache_failed_at if lags else None)
        self._cache_failed_at = (self._cache_failed_at or asked_at) if lags else None

    def _cache_reaches(self, revision: int) -> bool:
        try:
            self._endpoint.read_revisions(str(revision), self._timings.storage_answer)
        except InspectorError as error:
            return not failures.is_version_lost(error)
        return True

    def _cache_answers(self) -> bool:
        """Whether the server itself answers, which tells a stalled storage from a broken network."""
        if self._endpoint.kind.resource == EVENTS.resource:
            return False  # they have no cache
        try:
            self._endpoint.read_revisions(CACHED, self._timings.storage_answer)
        except InspectorError as error:
            return failures.is_cache_warming(error)
        return True
