"""Keeps the store equal to one endpoint: list, watch, resume, list again, and say at each step how well that goes."""

import logging
import random
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from inspector.kube import discovery
from inspector.kube.errors import ApiError, TransportError
from inspector.model.coverage import LOADING, Coverage, State
from inspector.model.errors import ClusterError, InspectorError
from inspector.model.kinds import LEASES, NODES
from inspector.sources.cluster import failures
from inspector.sources.cluster.codecs import Batch, Codec
from inspector.sources.cluster.endpoint import Endpoint
from inspector.sources.cluster.listing import CACHED, CONSISTENT, Listing
from inspector.sources.cluster.pacing import Backoff, Pulse
from inspector.sources.cluster.watch_decoder import Events, WatchDecoder

log = logging.getLogger(__name__)

_SUSPENDED = "this machine was asleep or the program was paused"


class Sink(Protocol):
    lock: threading.RLock

    def listed(self, reflector: "Reflector", batch: Batch) -> None: ...
    def replaced(self, reflector: "Reflector", listing: Listing) -> None: ...
    def watched(self, reflector: "Reflector", events: Events, *, backlog: bool) -> None: ...
    def coverage_changed(self, reflector: "Reflector") -> None: ...


class Reflector:
    """`run` is one thread's whole work. `tick` and `retire` come from others."""

    def __init__(self, endpoint: Endpoint, codec: Codec, sink: Sink, pulse: Pulse, *, follow: bool) -> None:
        self.endpoint = endpoint
        self.coverage = LOADING  # of its own scope, so never partial
        self.listing: Listing | None = None  # while a list is unfinished
        self.first_failure: InspectorError | None = None
        self.retired = False
        self._kind = endpoint.kind
        self._codec, self._sink, self._pulse, self._follow = codec, sink, pulse, follow
        self._timings = pulse.timings
        self._now = endpoint.connection.now
        self._complete = Coverage(State.COMPLETE, cached=self._kind.watchable)
        self._backoff = Backoff(self._timings.backoff)
        self._alarm = threading.Event()
        self._retirement = threading.Event()
        self._version = CACHED  # the newest resource version that the store has seen
        self._must_list = True
        self._just_listed = False  # no watch has worked since the list
        self._alive_at = 0.0  # on the server's clock: the last list, or sign of life from a watch
        self._refused_at: float | None = None
        self._watching = False
        self._suspensions = 0
        self._scheduled: tuple[float, Callable[[], None]] | None = None

    def retire(self) -> None:
        self.retired = True
        self._retirement.set()
        self._alarm.set()
        self.endpoint.close()

    def tick(self, suspensions: int) -> None:
        if self._watching and suspensions != self._suspensions:
            self.endpoint.interrupt()
        scheduled = self._scheduled
        if scheduled and time.monotonic() >= scheduled[0]:
            with self._sink.lock:
                if self._scheduled is scheduled:
                    scheduled[1]()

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
                self._must_list, self.listing = True, None
                self._recover(ClusterError(f"internal error while reading {self._kind}: {type(error).__name__}"))
            if not self._follow:
                return

    def _step(self) -> None:
        if self._must_list:
            self._list()
        if not self._follow:
            return
        if self._kind.watchable:
            self._watch()
        else:
            self._must_list = True
            self._rest(self._timings.metrics_refresh)

    def _list(self) -> None:
        # Old Leases would make live nodes look dead, so after the first list no cache may answer for them.
        exact = not self._kind.watchable or (self._kind is LEASES and self._version != CACHED)
        listing = self.listing = self.listing or Listing(
            self.endpoint, self._codec, CONSISTENT if exact else self._version
        )
        pages = listing.pages
        batches = (
            listing.attempt(self._timings.list_silence) if self._follow else listing.with_quick_retries(self._pulse)
        )
        try:
            for batch in batches:
                self._sink.listed(self, batch)
        finally:
            if listing.pages > pages > 0:
                self._backoff.failures = 0
            if self._kind is NODES:
                self._pulse.nodes_tried.set()
        self._version = listing.resource_version or CONSISTENT
        if self._kind is LEASES and self._follow and self._was_suspended():
            self.listing = None
            raise ClusterError(_SUSPENDED)
        with self._sink.lock:
            self._must_list, self._just_listed, self.listing = False, True, None
            self._alive_at, self._refused_at, self.first_failure = self._now(), None, None
            self._sink.replaced(self, listing)
            if not self._kind.watchable:
                self._backoff.failures = 0
                self._report(replace(self._complete, polled=self._follow, since=self._alive_at))
            elif not self.coverage.has_data:
                self._came_back()

    def _watch(self) -> None:
        seconds = random.randint(*self._timings.watch)
        query = {
            "watch": True,
            "resourceVersion": self._version,
            "allowWatchBookmarks": True,
            "timeoutSeconds": seconds,
        }
        started = time.monotonic()
        self._watching = True
        self._expect_watch()
        try:
            with self.endpoint.open(query, silence=seconds + self._timings.watch_slack) as stream:
                with self._sink.lock:
                    self._scheduled = None
                    if not self.coverage.live:
                        self._schedule(self._timings.settle, self._came_back)
                decoder = WatchDecoder(self._codec, self.endpoint.version)
                for chunk in stream:
                    self._take(decoder.feed(chunk))
        finally:
            self._watching = False
            lasted = time.monotonic() - started
            self._just_listed &= lasted < self._timings.settle * 2
            if lasted >= self._timings.steady:
                self._backoff.failures = 0
        if decoder.mid_event:
            raise TransportError("the watch was cut off")
        if lasted < min(seconds, 1) / 2:
            raise TransportError("the server ended the watch at once")
        # A server that ends a watch early may have dropped us for being slow, which proves nothing.
        if lasted >= seconds * 0.9:
            self._take(Events(), alive=True)

    def _take(self, events: Events, *, alive: bool = False) -> None:
        # What waited in the socket through a sleep would pass for news.
        if self._was_suspended():
            raise TransportError(_SUSPENDED)
        if events.resource_version or alive:
            self._sink.watched(self, events, backlog=not self.coverage.live)
            self._version = events.resource_version or self._version
            self._alive_at, self._just_listed = self._now(), False
        if events.status is not None:
            raise ApiError.from_status(events.status)
        if events.garbled:
            self._must_list = True
            raise ClusterError("the watch sent something that is not an event")

    def _recover(self, error: InspectorError) -> None:
        if self.retired:
            return
        log.info("%s: %s", self._kind, error)
        was_watching = not self._must_list
        refusal = self.endpoint.refusal(error)
        if refusal or failures.is_version_lost(error):
            self._must_list, self.listing = True, None
        if refusal and len(self._kind.versions) > 1 and self.coverage.state is not State.LOADING:
            discovery.forget(self.endpoint.connection)
        if was_watching and failures.is_forbidden(error) and self._just_listed:
            self._poll()
        elif was_watching and self._must_list and not self._just_listed:
            self._expect_watch()  # routine: list again at once
        elif refusal and not was_watching and self._believes_refusal():
            self._refuse(refusal)
        elif self._follow:
            self._back_off(error)
        else:
            self._report(Coverage(State.NOT_COLLECTED, reason=str(error)))

    def _poll(self) -> None:
        reason = self.endpoint.missing_right("watch")
        self._report(replace(self._complete, polled=True, since=self._alive_at, reason=reason))
        self._backoff.failures = 0
        self._rest(self._timings.unwatched_refresh)

    def _believes_refusal(self) -> bool:
        self._refused_at = self._refused_at or time.monotonic()
        return not self.coverage.has_data or time.monotonic() - self._refused_at >= self._timings.refusal_grace

    def _refuse(self, refusal: Coverage) -> None:
        self.first_failure = None
        if self.coverage.state is not refusal.state:
            self._report(refusal)
        if self._follow:
            forbidden = refusal.state is State.FORBIDDEN
            self._rest(self._timings.forbidden_recheck if forbidden else self._timings.not_served_recheck)

    def _back_off(self, error: InspectorError) -> None:
        began = self.listing is not None and self.listing.began
        if self.coverage.state is State.LOADING and not began and failures.cannot_connect(error):
            self.first_failure = error
        if self._was_suspended():
            self._backoff.failures = 0
            self._lose(_SUSPENDED, self._alive_at)
        else:
            self._lose(str(error), self._alive_at if failures.is_timeout(error) else None)
        scouting = self._kind is NODES and isinstance(error, TransportError)
        delay = self._backoff.next(self._timings.scout_limit if scouting else self._timings.backoff_limit)
        self._retirement.wait(min(failures.retry_after(error), self._timings.not_served_recheck))
        if not self._kind.watchable:
            self._rest(max(delay, self._timings.metrics_refresh))
        elif failures.is_overload(error):
            self._retirement.wait(delay)
        elif self._pulse.sleep(self._alarm, delay):
            self._retirement.wait(random.uniform(0, self._timings.backoff))

    def _rest(self, seconds: float) -> None:
        self._retirement.wait(seconds * random.uniform(0.9, 1.1))

    def _was_suspended(self) -> bool:
        return self._pulse.suspensions() != self._suspensions

    def _expect_watch(self) -> None:
        since = self._now()
        with self._sink.lock:
            if self.coverage.live and self._scheduled is None:
                self._schedule(self._timings.handover, lambda: self._lose("waiting for the server", since))

    def _schedule(self, seconds: float, action: Callable[[], None]) -> None:
        """Unless the coverage is reported before then."""
        self._scheduled = (time.monotonic() + seconds, action)

    def _lose(self, reason: str, since: float | None) -> None:
        with self._sink.lock:
            old = self.coverage
            if old.has_data or old.state is State.LOADING:
                state = State.STALE if old.has_data else State.LOADING
                self._report(replace(old, state=state, reason=reason, since=old.since or since or self._now()))

    def _came_back(self) -> None:
        if self._backoff.failures:
            self._pulse.wake_all()
        self._report(self._complete)

    def _report(self, coverage: Coverage) -> None:
        with self._sink.lock:
            self.coverage, self._scheduled = coverage, None
            self._sink.coverage_changed(self)
