"""Keeps the store equal to one endpoint: list, watch, resume, list again, and say at each step how well that goes."""

import logging
import math
import random
import threading
import time
from dataclasses import replace
from typing import Protocol

from inspector.kube import discovery
from inspector.kube.connection import Query
from inspector.kube.errors import ApiError, TransportError
from inspector.model.coverage import LOADING, Coverage, State
from inspector.model.errors import ClusterError, InspectorError
from inspector.model.kinds import LEASES, NODES
from inspector.sources.cluster import failures
from inspector.sources.cluster.codecs import Batch, Codec
from inspector.sources.cluster.endpoint import Endpoint
from inspector.sources.cluster.listing import CACHED, CONSISTENT, Listing
from inspector.sources.cluster.pacing import Backoff, ReaderSignals
from inspector.sources.cluster.standing import CoverageTracker
from inspector.sources.cluster.watch_decoder import Events, WatchDecoder

log = logging.getLogger(__name__)

_SUSPENDED = "this machine was asleep, or the program was paused"


class Sink(Protocol):
    lock: threading.RLock

    def listed(self, reflector: "Reflector", batch: Batch) -> None: ...
    def replaced(self, reflector: "Reflector", listing: Listing) -> None: ...
    def watched(self, reflector: "Reflector", events: Events) -> None: ...
    def coverage_changed(self, reflector: "Reflector") -> None: ...


class Reflector:
    """`run` is one thread's whole work. `tick` and `retire` come from others."""

    def __init__(self, endpoint: Endpoint, codec: Codec, sink: Sink, pulse: ReaderSignals, *, follow: bool) -> None:
        self.endpoint = endpoint
        self.standing = CoverageTracker(sink.lock, lambda: sink.coverage_changed(self))
        self.listing: Listing | None = None  # while a list is unfinished
        self.first_failure: InspectorError | None = None
        self._kind, self._now, self._timings = endpoint.kind, endpoint.connection.now, pulse.timings
        self._codec, self._sink, self._pulse, self._follow = codec, sink, pulse, follow
        # Even after a consistent list, this kind's watch may lag behind that of a kind that names its objects.
        self._complete = Coverage(State.COMPLETE, cached=self._kind.watchable)
        self._backoff = Backoff(self._timings.backoff)
        self._alarm, self._retirement = threading.Event(), threading.Event()
        self._version = CACHED  # the newest resource version that the store has seen
        self._must_list = True
        self._just_listed = False  # no watch has worked since the list
        self._alive_at = 0.0  # on the server's clock: the last list, or sign of life from a watch
        self._refused_at: float | None = None
        self._watching = False
        self._answer_due = math.inf  # monotonic
        self._suspensions = 0

    @property
    def coverage(self) -> Coverage:
        """Of its own scope, so never partial."""
        return self.standing.coverage

    @property
    def retired(self) -> bool:
        return self._retirement.is_set()

    def retire(self) -> None:
        self._retirement.set()
        self._alarm.set()
        self.endpoint.close()

    def tick(self, suspensions: int) -> None:
        if (self._watching and suspensions != self._suspensions) or time.monotonic() > self._answer_due:
            self.endpoint.interrupt()
        else:
            self.standing.tick()

    def run(self) -> None:
        while not self.retired:
            self._alarm.clear()
            self._suspensions = self._pulse.suspensions()
            try:
                self._step()
            except InspectorError as error:
                self._recover(error)
            except Exception as error:  # a bug of ours must not leave old data marked as live
                log.exception("reading %s", self._kind)
                self._start_over()
                self._recover(ClusterError(f"internal error while reading {self._kind}: {type(error).__name__}"))
            if not self._follow:
                return

    def _step(self) -> None:
        if self._must_list or self._leases_are_old():
            self._list()
        elif self._was_restored():
            self._version = CONSISTENT
            self._list()
        if self._follow and self._kind.watchable:
            self._watch()
        elif self._follow:
            self._start_over()
            self._rest(self._timings.metrics_refresh)

    def _was_restored(self) -> bool:
        after_outage = self._backoff.failures > 1 and not self.coverage.live
        return after_outage and self.endpoint.is_behind(self._version, self._timings.list_silence)

    def _leases_are_old(self) -> bool:
        """Old renewals, replayed by a watch or given by a cache, would make live nodes look dead."""
        behind = self._now() - self._alive_at > self._timings.lease_backlog
        return self._kind is LEASES and self.coverage.state is State.STALE and behind

    def _list(self) -> None:
        self._must_list = True
        if self.listing is None or (self._kind is LEASES and self.listing.age > self._timings.lease_backlog):
            exact = not self._kind.watchable or (self._kind is LEASES and self._version != CACHED)
            self.listing = Listing(self.endpoint, self._codec, CONSISTENT if exact else self._version)
        listing, pages = self.listing, self.listing.pages
        if self.coverage.state in (State.FORBIDDEN, State.NOT_SERVED):
            # Watches of single namespaces must end before the list begins, or they would be ahead of it.
            self.endpoint.probe(self._timings.list_silence)
            self.standing.report(LOADING)
        self.standing.expect(self._timings.slow_answer, self._now())
        try:
            patiently = self._timings.list_silence
            for batch in listing.attempt(patiently) if self._follow else listing.with_quick_retries(self._pulse):
                if self._kind is LEASES and self._follow:
                    self._require_awake()
                self.standing.call_off()
                self._sink.listed(self, batch)
        except InspectorError:
            if listing.pages > pages:
                self._backoff.failures = 0
            raise
        finally:
            if self._kind is NODES:
                self._pulse.nodes_tried.set()
        with self._sink.lock:
            self._version, self._alive_at = listing.resource_version, self._now()
            self._must_list, self._just_listed = False, True
            self.listing = self._refused_at = self.first_failure = None
            self._sink.replaced(self, listing)
            if not self._kind.watchable:
                self._backoff.failures = 0
                self.standing.report(replace(self._complete, polled=self._follow, since=self._alive_at))
            elif not self.coverage.has_data:
                self._came_back()

    def _watch(self) -> None:
        timings = self._timings
        seconds, first_version = random.randint(*timings.watch), self._version
        query: Query = {
            "watch": True,
            "resourceVersion": self._version or None,
            "allowWatchBookmarks": True,
            "timeoutSeconds": seconds,
        }
        self.standing.doubt(timings.handover, self._now())
        self._watching, self._answer_due, opened = True, time.monotonic() + timings.watch_answer, None
        try:
            with self.endpoint.open(query, silence=seconds + timings.watch_slack) as stream:
                self._answer_due = math.inf
                if self._leases_are_old():
                    return
                opened, decoder = time.monotonic(), WatchDecoder(self._codec, self.endpoint.version)
                self.standing.trust(timings.settle, self._came_back)
                for chunk in stream:
                    self._take(decoder.feed(chunk))
        except TransportError:
            if time.monotonic() > self._answer_due:
                raise TransportError(f"the server did not answer in {timings.watch_answer:g}s", "timeout") from None
            raise
        finally:
            self._watching, self._answer_due = False, math.inf
            lasted = time.monotonic() - opened if opened else 0
            self.standing.call_off()
            if lasted >= timings.settle:
                self._just_listed, self._refused_at = False, None
            if lasted >= timings.steady:
                self._backoff.failures = 0
        if decoder.mid_event:
            raise TransportError("the watch was cut off")
        if lasted < timings.settle:
            if self._version == first_version:
                raise TransportError("the server ended the watch at once")
            self._just_listed = False  # a busy server drops watches often, and this one did its work
            if not self.coverage.live:
                self._came_back()
        # A server that ends a watch early may have dropped us for being slow, which proves nothing.
        if lasted >= seconds * 0.9:
            self._take(Events(resource_version=self._version))

    def _take(self, events: Events) -> None:
        self._require_awake()
        if events.resource_version:
            self._sink.watched(self, events)
            self._version, self._alive_at = events.resource_version, self._now()
        if events.status is not None:
            error = ApiError.from_status(events.status)
            self._must_list = not failures.is_overload(error)  # the same watch would end the same way
            raise error
        if events.garbled:
            self._must_list = True
            raise ClusterError("the watch sent something that is not an event")

    def _recover(self, error: InspectorError) -> None:
        if self.retired:
            return
        log.info("%s: %s", self._kind, error)
        refusal, was_listing = self.endpoint.refusal(error), self.listing is not None
        must_list = refusal is not None or failures.is_version_lost(error)
        if must_list:
            self._start_over()
        if refusal and refusal.state is State.NOT_SERVED:
            discovery.forget(self.endpoint.connection)
        if not was_listing and self._just_listed and failures.is_forbidden(error):
            self._poll()
        elif not was_listing and not self._just_listed and must_list:
            self.standing.doubt(self._timings.handover, self._now())  # routine: list again at once
        elif was_listing and refusal and self._believes_refusal():
            self._refuse(refusal)
        elif self._follow:
            self._back_off(error)
        else:
            self.standing.report(Coverage(State.NOT_COLLECTED, reason=str(error)))

    def _poll(self) -> None:
        reason = self.endpoint.missing_right("watch")
        self.standing.report(replace(self._complete, polled=True, since=self._alive_at, reason=reason))
        self._backoff.failures = 0
        self._rest(self._timings.unwatched_refresh)

    def _believes_refusal(self) -> bool:
        self._refused_at = self._refused_at or time.monotonic()
        return not self.coverage.has_data or time.monotonic() - self._refused_at >= self._timings.refusal_grace

    def _refuse(self, refusal: Coverage) -> None:
        self.first_failure, self._backoff.failures, self._version = None, 0, CONSISTENT
        if self.coverage.state is not refusal.state:
            self.standing.report(refusal)
        if self._follow:
            forbidden = refusal.state is State.FORBIDDEN
            self._rest(self._timings.forbidden_recheck if forbidden else self._timings.not_served_recheck)

    def _back_off(self, error: InspectorError) -> None:
        timings = self._timings
        began = self.listing is not None and self.listing.began
        lasts = self._backoff.failures >= 2 or not failures.may_pass(error)
        if self.coverage.state is State.LOADING and lasts and not began and failures.cannot_connect(error):
            self.first_failure = error
        if self.coverage.has_data and self._pulse.suspensions() != self._suspensions:
            self._backoff.failures = 0
            self.standing.lose(_SUSPENDED, self._alive_at)
        else:
            silent = self.coverage.has_data and failures.is_timeout(error)
            self.standing.lose(str(error), self._alive_at if silent else self._now())
        scouting = self._kind is NODES and isinstance(error, TransportError)
        delay = self._backoff.next(timings.scout_limit if scouting else timings.backoff_limit)
        self._retirement.wait(min(failures.retry_after(error), timings.retry_after_limit))
        if not self._kind.watchable:
            self._rest(max(delay, timings.metrics_refresh))
        elif failures.is_overload(error):
            self._retirement.wait(delay)
        elif self._pulse.sleep(self._alarm, delay):
            self._retirement.wait(random.uniform(0, timings.backoff))

    def _came_back(self) -> None:
        if self._backoff.failures:
            self._pulse.wake_all()
        self.standing.report(self._complete)

    def _start_over(self) -> None:
        self._must_list, self.listing = True, None

    def _rest(self, seconds: float) -> None:
        self._retirement.wait(seconds * random.uniform(0.9, 1.1))

    def _require_awake(self) -> None:
        """What waited in the socket through a sleep would pass for news."""
        if self._pulse.suspensions() != self._suspensions:
            raise TransportError(_SUSPENDED)
