"""Keeps the store equal to one endpoint: list, watch, resume, list again, and say at each step how well that goes."""

import logging
import random
import threading
import time
from dataclasses import replace
from enum import Enum, auto
from typing import Protocol

from inspector.background.threads import spawn
from inspector.kube import discovery
from inspector.kube.errors import TransportError
from inspector.model.coverage import LOADING, Coverage, State
from inspector.model.errors import ClusterError, InspectorError
from inspector.model.kinds import ATTACHMENTS, LEASES, NODES, PODS
from inspector.sources.cluster import failures
from inspector.sources.cluster.codecs import Batch, Codec
from inspector.sources.cluster.coverage import CoverageTracker
from inspector.sources.cluster.currency import Currency, StorageProbe
from inspector.sources.cluster.endpoint import ApiEndpoint, revision_of
from inspector.sources.cluster.listing import CACHED, CONSISTENT, Listing
from inspector.sources.cluster.pacing import Backoff, ReaderSignals
from inspector.sources.cluster.watch import Watch, WatchEvents

log = logging.getLogger(__name__)

_SUSPENDED = "this machine was asleep, or the program was paused"
# A command has no watch that would show a lagging cache, so it holds its lists of these against the storage.
_CHECKED_BY_COMMANDS = (NODES, PODS, ATTACHMENTS)


class Phase(Enum):
    """What a reflector is doing. Each phase is one method of Reflector, which returns the next.

    LISTING     → FIRST_WATCH, POLLING (the kind has no watch), REFUSED, LISTING (it failed), DONE (for a command)
    FIRST_WATCH → RESUMING, LISTING (the watch cannot be resumed), POLLING (no right to watch)
    WATCHING    → RESUMING, LISTING (the watch cannot be resumed)
    RESUMING    → WATCHING, LISTING (etcd was restored, or the Leases are too old), RESUMING (it failed)
    POLLING     → LISTING
    REFUSED     → LISTING
    """

    LISTING = auto()  # reading every object, in as many attempts as it takes
    FIRST_WATCH = auto()  # the watch after a list: if that is refused, listing again at once would not help
    WATCHING = auto()  # a later watch, from the last version that was seen
    RESUMING = auto()  # between watches: deciding whether the last version can still be used
    POLLING = auto()  # waiting to list again what cannot be watched
    REFUSED = auto()  # waiting to try again what is forbidden or not served
    DONE = auto()


class Sink(Protocol):
    """Where a reflector delivers what it reads."""

    lock: threading.RLock

    def listed(self, reflector: "Reflector", batch: Batch) -> None: ...
    def replaced(self, reflector: "Reflector", listing: Listing) -> None: ...
    def watched(self, reflector: "Reflector", events: WatchEvents) -> None: ...
    def coverage_changed(self, reflector: "Reflector") -> None: ...


class Reflector:
    """Lists and watches one endpoint. `run` is one thread's whole work; `tick` and `retire` come from others."""

    def __init__(
        self, endpoint: ApiEndpoint, codec: Codec, sink: Sink, signals: ReaderSignals, *, follow: bool
    ) -> None:
        self.endpoint = endpoint
        self.phase = Phase.LISTING
        self.coverage = LOADING  # of its own scope, so never partial
        self.listing: Listing | None = None  # while a list is unfinished
        self.first_failure: InspectorError | None = None
        self._kind, self._now, self._timings = endpoint.kind, endpoint.connection.now, signals.timings
        self._codec, self._sink, self._signals, self._follow = codec, sink, signals, follow
        self._tracker = CoverageTracker(sink.lock, self._publish)
        self._currency = Currency(self._timings, self._now)
        self._probe = StorageProbe(endpoint, self._currency, sink.lock, self._timings)
        # Even after a consistent list, this kind's watch may lag behind that of a kind that names its objects.
        self._complete = Coverage(State.COMPLETE, cached=self._kind.watchable)
        self._backoff = Backoff(self._timings.backoff)
        self._alarm, self._retirement = threading.Event(), threading.Event()
        self._watch: Watch | None = None  # while one is open
        self._version = CACHED  # the newest resource version that the store has seen
        self._alive_at = 0.0  # on the server's clock: the last list, or sign of life from a watch
        self._refused_at: float | None = None  # monotonic: the first refusal in a row
        self._suspensions = 0  # as counted when the phase began

    @property
    def retired(self) -> bool:
        return self._retirement.is_set()

    def retire(self) -> None:
        self._retirement.set()
        self._alarm.set()
        self.endpoint.close()

    def tick(self, suspensions: int) -> None:
        """Do what is due while the reflector's own thread is blocked."""
        watch = self._watch
        if watch and (suspensions != self._suspensions or watch.unanswered):
            self.endpoint.interrupt()
        else:
            self._tracker.tick()
            self._publish()

    def run(self) -> None:
        if self._follow and self._kind.watchable:
            spawn(f"proof of {self._kind}", lambda: self._probe.run(self._retirement, lambda: self.coverage.has_data))
        steps = {
            Phase.LISTING: self._list,
            Phase.FIRST_WATCH: self._watch_once,
            Phase.WATCHING: self._watch_once,
            Phase.RESUMING: self._resume,
            Phase.POLLING: self._wait_to_poll,
            Phase.REFUSED: self._wait_out_refusal,
        }
        while self.phase is not Phase.DONE and not self.retired:
            self._alarm.clear()
            self._suspensions = self._signals.suspensions()
            try:
                self.phase = steps[self.phase]()
            except Exception as error:  # a bug of ours must not leave old data marked as live
                log.exception("reading %s", self._kind)
                self.listing = None
                bug = ClusterError(f"internal error while reading {self._kind}: {type(error).__name__}")
                self.phase = self._retry(bug, Phase.LISTING)

    def _list(self) -> Phase:
        try:
            listing = self._read_list()
        except InspectorError as error:
            return self._after_failed_list(error)
        finally:
            if self._kind is NODES:
                self._signals.nodes_tried.set()
        with self._sink.lock:
            self._version, self._alive_at = listing.resource_version, self._now()
            self.listing = self._refused_at = self.first_failure = None
            self._currency.listed(revision_of(self._version))
            self._sink.replaced(self, listing)
            if not self._kind.watchable:
                self._backoff.failures = 0
                self._tracker.report(replace(self._complete, polled=self._follow, since=self._alive_at))
            elif self._follow and not self._tracker.coverage.has_data:
                self._recover()
        if self._follow:
            return Phase.FIRST_WATCH if self._kind.watchable else Phase.POLLING
        if self._kind is LEASES:
            self._probe.check()  # the cache answers as if all were well when the storage behind it has stalled
        elif self._came_from_a_lagging_cache(listing):
            self._version = CONSISTENT
            return Phase.LISTING
        if self._kind.watchable:
            self._recover()
        return Phase.DONE

    def _came_from_a_lagging_cache(self, listing: Listing) -> bool:
        can_be_sampled = self._kind in _CHECKED_BY_COMMANDS and not self.endpoint.scope.node
        return can_be_sampled and listing.from_cache and self._probe.cache_withheld_changes()

    def _read_list(self) -> Listing:
        timings, is_leases = self._timings, self._kind is LEASES
        if self.listing is None or (is_leases and self.listing.age > timings.lease_backlog):
            exact = not self._kind.watchable or (is_leases and self._version != CACHED)
            self.listing = Listing(self.endpoint, self._codec, CONSISTENT if exact else self._version)
        listing, pages = self.listing, self.listing.pages
        if self.coverage.state in (State.FORBIDDEN, State.NOT_SERVED):
            # Watches of single namespaces must end before the list begins, or they would be ahead of it.
            self.endpoint.try_list(timings.list_silence)
            self._tracker.report(LOADING)
        self._tracker.await_first_list(timings.slow_answer, self._now())
        batches = listing.attempt(timings.list_silence) if self._follow else listing.with_quick_retries(self._signals)
        try:
            for batch in batches:
                if is_leases and self._follow:
                    self._require_awake()
                self._tracker.cancel()
                self._sink.listed(self, batch)
        except InspectorError:
            if listing.pages > pages:
                self._backoff.failures = 0
            raise
        return listing

    def _after_failed_list(self, error: InspectorError) -> Phase:
        refusal = self.endpoint.refusal(error)
        if self._needs_new_list(error):
            self.listing = None
        if refusal is None or not self._believes_refusal():
            return self._retry(error, Phase.LISTING)
        self.first_failure, self._backoff.failures, self._version = None, 0, CONSISTENT
        if self.coverage.state is not refusal.state:
            self._tracker.report(refusal)
        return Phase.REFUSED if self._follow else Phase.DONE

    def _watch_once(self) -> Phase:
        timings = self._timings
        watch = self._watch = Watch(self.endpoint, self._codec, self._version, timings)
        self._tracker.await_watch(timings.handover, self._now())
        try:
            self._read_watch(watch)
        except InspectorError as error:
            never_worked = self.phase is Phase.FIRST_WATCH and watch.lasted < timings.settle
            return self._after_failed_watch(error, never_worked=never_worked, resumable=watch.resumable)
        return Phase.RESUMING

    def _read_watch(self, watch: Watch) -> None:
        timings, first_version, opened_at = self._timings, self._version, self._now()
        try:
            with watch.open() as batches:
                if self._leases_are_old():
                    return
                with self._sink.lock:
                    self._currency.watch_opened(watch.seconds)
                self._tracker.watch_opened(timings.settle, self._recover)
                for events in batches:
                    self._deliver(events)
        finally:
            self._watch = None
            self._tracker.cancel()
            with self._sink.lock:
                self._currency.watch_ended(opened_at, drained=watch.drained)
            if watch.lasted >= timings.settle:
                self._refused_at = None
            if watch.lasted >= timings.steady:
                self._backoff.failures = 0
        if watch.lasted < timings.settle:
            if self._version == first_version:
                raise TransportError("the server ended the watch at once")
            if not self._tracker.coverage.live:
                self._recover()  # a busy server drops watches often, and this one did its work
        # A server that ends a watch early may have dropped us for being slow, which is no sign of life.
        if watch.lasted >= watch.seconds * 0.9:
            self._deliver(WatchEvents(resource_version=self._version))

    def _deliver(self, events: WatchEvents) -> None:
        self._require_awake()
        if not events.resource_version:
            return
        with self._sink.lock:
            self._currency.reached(revision_of(events.resource_version), changed=revision_of(events.last_change))
            self._publish()
            self._sink.watched(self, events)
        self._version, self._alive_at = events.resource_version, self._now()

    def _after_failed_watch(self, error: InspectorError, *, never_worked: bool, resumable: bool) -> Phase:
        if never_worked and failures.is_forbidden(error):
            self._backoff.failures = 0
            reason = self.endpoint.missing_right("watch")
            self._tracker.report(replace(self._complete, polled=True, since=self._alive_at, reason=reason))
            return Phase.POLLING
        if not self._needs_new_list(error):
            return self._retry(error, Phase.RESUMING if resumable else Phase.LISTING)
        if never_worked:
            return self._retry(error, Phase.LISTING)
        self._tracker.await_watch(self._timings.handover, self._now())  # routine: list again at once
        return Phase.LISTING

    def _resume(self) -> Phase:
        if self._leases_are_old():
            return Phase.LISTING
        after_outage = self._backoff.failures > 1 and not self._tracker.coverage.live
        try:
            if after_outage and self.endpoint.was_restored(self._version, self._timings.list_silence):
                self._version = CONSISTENT
                return Phase.LISTING
        except InspectorError as error:
            return self._after_failed_watch(error, never_worked=False, resumable=True)
        return Phase.WATCHING

    def _wait_to_poll(self) -> Phase:
        self._rest(self._timings.unwatched_refresh if self._kind.watchable else self._timings.metrics_refresh)
        return Phase.LISTING

    def _wait_out_refusal(self) -> Phase:
        forbidden = self.coverage.state is State.FORBIDDEN
        self._rest(self._timings.forbidden_recheck if forbidden else self._timings.not_served_recheck)
        return Phase.LISTING

    def _retry(self, error: InspectorError, phase: Phase) -> Phase:
        """Report a failure and wait out its backoff. A command has had its retries, and gives up."""
        if self.retired:
            return Phase.DONE
        log.info("%s: %s", self._kind, error)
        if not self._follow:
            self._tracker.report(Coverage(State.NOT_COLLECTED, reason=str(error)))
            return Phase.DONE
        self._report_failure(error)
        timings = self._timings
        scouting = self._kind is NODES and isinstance(error, TransportError)
        delay = self._backoff.next(timings.scout_limit if scouting else timings.backoff_limit)
        self._retirement.wait(min(failures.retry_after(error), timings.retry_after_limit))
        if not self._kind.watchable:
            self._rest(max(delay, timings.metrics_refresh))
        elif failures.is_overload(error):
            self._retirement.wait(delay)
        elif self._signals.sleep(self._alarm, delay):
            self._retirement.wait(random.uniform(0, timings.backoff))
        return phase

    def _report_failure(self, error: InspectorError) -> None:
        began = self.listing is not None and self.listing.began
        lasts = self._backoff.failures >= 2 or not failures.may_pass(error)
        if self.coverage.state is State.LOADING and lasts and not began and failures.cannot_connect(error):
            self.first_failure = error
        if self.coverage.has_data and self._signals.suspensions() != self._suspensions:
            self._backoff.failures = 0
            self._tracker.report_failure(_SUSPENDED, self._alive_at)
        else:
            silent = self.coverage.has_data and failures.is_timeout(error)
            since = self._alive_at if silent else self._now()
            self._tracker.report_failure(str(error), min(since, self.coverage.since or since))

    def _recover(self) -> None:
        if self._backoff.failures:
            self._signals.wake_all()
        with self._sink.lock:
            self._currency.reconnected()
            self._tracker.report(self._complete)

    def _publish(self) -> None:
        with self._sink.lock:
            coverage = self._currency.qualify(self._tracker.coverage)
            if coverage != self.coverage:
                self.coverage = coverage
                self._sink.coverage_changed(self)

    def _needs_new_list(self, error: InspectorError) -> bool:
        if failures.is_not_served(error, self._kind):
            discovery.forget(self.endpoint.connection)
        return self.endpoint.refusal(error) is not None or failures.is_version_lost(error)

    def _believes_refusal(self) -> bool:
        self._refused_at = self._refused_at or time.monotonic()
        return not self.coverage.has_data or time.monotonic() - self._refused_at >= self._timings.refusal_grace

    def _leases_are_old(self) -> bool:
        """Whether an outage was too long to catch up with: a replay of old renewals would look like silence."""
        too_long = self._now() - self._alive_at > self._timings.lease_backlog
        return self._kind is LEASES and self._tracker.coverage.state is State.STALE and too_long

    def _rest(self, seconds: float) -> None:
        self._retirement.wait(seconds * random.uniform(0.9, 1.1))

    def _require_awake(self) -> None:
        """Raise after a sleep, because what waited in the socket meanwhile would pass for news."""
        if self._signals.suspensions() != self._suspensions:
            raise TransportError(_SUSPENDED)
