"""Asks the server whether objects that a cached list lacks are really gone."""

import logging
import threading
from collections.abc import Collection

from inspector.background.threads import spawn
from inspector.kube.connection import Connection
from inspector.model.errors import InspectorError
from inspector.model.meta import KubeObject
from inspector.sources.cluster import failures, reads
from inspector.sources.cluster.codecs import StructCodec, UndecodableObject
from inspector.sources.cluster.endpoint import Endpoint, Scope
from inspector.sources.cluster.feed import Informer
from inspector.sources.cluster.pacing import Backoff, ReaderSignals

log = logging.getLogger(__name__)

# From this many doubts, as after a node pool was deleted, one list is asked for in place of a request for each.
_MANY = 20


class AbsenceChecker:
    """One thread, which lives while there is work."""

    def __init__(self, connection: Connection, pulse: ReaderSignals) -> None:
        self._connection, self._pulse = connection, pulse
        self._lock = threading.Lock()
        self._doubts: dict[Informer, dict[str, None]] = {}  # in order of arrival
        self._working = False

    def check(self, feed: Informer, key: str) -> None:
        with self._lock:
            self._doubts.setdefault(feed, {})[key] = None
            if not self._working:
                self._working = True
                spawn("absence", self._work)

    def _work(self) -> None:
        timings = self._pulse.timings
        backoff, delay = Backoff(timings.backoff), timings.confirm_interval
        while not self._pulse.stopped.wait(delay):
            with self._lock:
                if not self._doubts:
                    self._working = False
                    return
                feed, doubts = next(iter(self._doubts.items()))
                keys = list(doubts) if len(doubts) >= _MANY else [next(iter(doubts))]
            again: Collection[str] = keys
            try:
                feed.begin_check(keys)
                again = feed.end_check(self._read(feed, keys))
                backoff.failures, delay = 0, timings.confirm_interval
            except InspectorError as error:
                log.info("checking that %s are gone: %s", feed.kind, error)
                delay = failures.retry_after(error) + backoff.next(timings.backoff_limit)
            with self._lock:
                # What is left goes to the back, so that one failing key holds up no other.
                done = set(keys)
                if left := [*(key for key in self._doubts.pop(feed) if key not in done), *again]:
                    self._doubts[feed] = dict.fromkeys(left)

    def _read(self, feed: Informer, keys: list[str]) -> dict[str, KubeObject | UndecodableObject]:
        codec = StructCodec(feed.kind)
        if len(keys) > 1:
            return reads.list_all(Endpoint(self._connection, feed.kind, Scope()), self._pulse, codec)
        found = reads.get_one(self._connection, self._pulse, codec, keys[0])
        return {} if found is None else {keys[0]: found}
