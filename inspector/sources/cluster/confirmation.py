"""Confirms by consistent reads what only a cache has said: that an object is absent, or that a Lease is old."""

import logging
import threading
from collections.abc import Collection

from inspector.background.threads import spawn
from inspector.kube.connection import Connection
from inspector.model.errors import InspectorError
from inspector.model.kinds import LEASES
from inspector.model.meta import KubeObject, split_key
from inspector.sources.cluster import failures, reads
from inspector.sources.cluster.codecs import StructCodec, UndecodableObject
from inspector.sources.cluster.endpoint import ApiEndpoint, RequestScope
from inspector.sources.cluster.informer import Informer
from inspector.sources.cluster.pacing import Backoff, ReaderSignals

log = logging.getLogger(__name__)

# From this many keys, as when a node pool dies or is deleted, one list replaces a request for each. Leases are small.
_MANY = 20
_MANY_LEASES = 5


class Confirmer:
    """Reads one kind's doubtful objects on a thread that lives while there is work."""

    def __init__(self, connection: Connection, signals: ReaderSignals, informer: Informer) -> None:
        self._connection, self._signals, self._informer = connection, signals, informer
        self._many = _MANY_LEASES if informer.kind is LEASES else _MANY
        self._lock = threading.Lock()
        self._keys: dict[str, None] = {}  # in order of arrival
        self._working = False

    def confirm(self, keys: Collection[str]) -> None:
        with self._lock:
            self._keys.update(dict.fromkeys(keys))
            if not self._working:
                self._working = True
                spawn(f"confirming {self._informer.kind}", self._work)

    def _work(self) -> None:
        timings, informer = self._signals.timings, self._informer
        backoff, delay = Backoff(timings.backoff), timings.confirm_interval
        while not self._signals.stopped.wait(delay):
            with self._lock:
                if not self._keys:
                    self._working = False
                    return
                keys = list(self._keys) if len(self._keys) >= self._many else [next(iter(self._keys))]
            again: Collection[str] = keys
            try:
                informer.begin_check(keys)
                asked_at = self._connection.now()
                again = informer.end_check(self._read(keys), asked_at)
                backoff.failures = 0
                delay = timings.confirm_list_interval if len(keys) > 1 else timings.confirm_interval
            except InspectorError as error:
                log.info("confirming %s: %s", informer.kind, error)
                delay = failures.retry_after(error) + backoff.next(timings.backoff_limit)
            with self._lock:
                for key in keys:
                    del self._keys[key]
                # At the back, so that one failing key holds up no other.
                self._keys.update(dict.fromkeys(again))

    def _read(self, keys: list[str]) -> dict[str, KubeObject | UndecodableObject]:
        kind = self._informer.kind
        codec = StructCodec(kind)
        if len(keys) == 1:
            one = reads.get_one(self._connection, self._signals, codec, keys[0])
            return {} if one is None else {keys[0]: one}
        scopes = {RequestScope(split_key(key)[0] or None) for key in keys}
        if len(scopes) > 1 and self._informer.coverage.whole:
            scopes = {RequestScope()}
        found: dict[str, KubeObject | UndecodableObject] = {}
        for scope in scopes:
            found |= reads.list_all(ApiEndpoint(self._connection, kind, scope), self._signals, codec)
        return found
