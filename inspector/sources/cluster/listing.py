"""One list of one endpoint, through as many attempts as it takes: in one piece if possible, else in pages."""

import time
from collections.abc import Iterator

from inspector.background.keys_first import give_way
from inspector.kube.connection import Query
from inspector.kube.errors import ApiError, TransportError
from inspector.model.errors import ClusterError, InspectorError
from inspector.model.kinds import EVENTS
from inspector.model.pod import Pod
from inspector.model.sharing import Sharing
from inspector.sources.cluster import failures
from inspector.sources.cluster.codecs import Batch, Codec
from inspector.sources.cluster.endpoint import ApiEndpoint
from inspector.sources.cluster.list_decoder import BadListError, CutListError, ListDecoder
from inspector.sources.cluster.pacing import ReaderSignals

# How fresh a list must be; any other value is a resource version that it must have reached.
CACHED = "0"
CONSISTENT = ""

_PAGE = 500
_FEWEST_IN_A_BATCH = 60
# A request that dies unanswered after this many seconds was probably too big for a gateway's time limit.
_LONG_WAIT = 10


class Listing:
    """A list in progress, which remembers what the next attempt should ask for."""

    def __init__(self, endpoint: ApiEndpoint, codec: Codec, freshness: str) -> None:
        self.endpoint = endpoint
        self.keys: set[str] = set()  # of this pass through the list; a key is added before its object is given out
        self.pages = 0
        self.began = False  # the server has started to answer at least once
        self.resource_version = ""
        self._codec = codec
        self._sharing = Sharing()
        self._freshness = freshness
        # Servers keep no cache of events, and there may be too many to read from etcd at once.
        self._paged = endpoint.kind.resource == EVENTS.resource
        self._token = ""
        self._turned_away = False  # by a 429
        self._started = time.monotonic()

    @property
    def age(self) -> float:
        """How old this pass is: all its pages show the moment of the first."""
        return time.monotonic() - self._started if self._token else 0

    @property
    def from_cache(self) -> bool:
        """Whether the answer may have been of any age."""
        return self._freshness == CACHED and not self._paged

    def attempt(self, silence: float) -> Iterator[Batch]:
        """Read to the end. After a failure, the next attempt goes on from the last full page, or starts anew."""
        while True:
            if not self._token:
                self.keys, self._started = set(), time.monotonic()
            try:
                yield from self._request(silence)
            except ApiError as error:
                if not failures.is_version_lost(error) or not (self._token or self._freshness):
                    raise
                # Pages that outlast a token once would do so again.
                self._freshness, self._token, self._paged = CONSISTENT, "", False
                continue
            if not self._token:
                return

    def with_quick_retries(self, signals: ReaderSignals) -> Iterator[Batch]:
        """Read to the end for a command, which retries only briefly."""
        timings, patience, pages = signals.timings, None, 0
        silence = timings.one_shot_silence
        while True:
            started = time.monotonic()
            try:
                yield from self.attempt(silence)
            except InspectorError as error:
                if patience is None or self.pages > pages:
                    patience, pages = failures.QuickRetries(timings), self.pages
                delay = patience.delay(error)
                if failures.is_timeout(error) and self._paged and signals.answered_at > started and not self.pages:
                    delay, silence = 0, silence / 2  # the server lives, and only this list is too much for it
                if delay is None or signals.stopped.wait(delay):
                    raise
            else:
                signals.answered_at = time.monotonic()
                return

    def _query(self) -> Query:
        if self._paged:
            return {"limit": _PAGE, "continue": self._token or None}
        if self._freshness in (CACHED, CONSISTENT):
            return {"resourceVersion": self._freshness or None}
        return {"resourceVersion": self._freshness, "resourceVersionMatch": "NotOlderThan"}

    def _shared_and_joined(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Pods share their parts while fresh in the CPU's cache. Small batches are joined, as each wakes a thread."""
        joined = Batch([])
        for batch in batches:
            for found in batch.objects:
                if isinstance(found, Pod):
                    self._sharing.share(found)
            joined.objects += batch.objects
            joined.undecodable += batch.undecodable
            if len(joined.objects) >= _FEWEST_IN_A_BATCH:
                yield joined
                joined = Batch([])
            give_way()
        yield joined

    def _request(self, silence: float) -> Iterator[Batch]:
        decoder = ListDecoder(lambda text: self._codec.array(text, self.endpoint.version))
        started, began = time.monotonic(), False
        try:
            with self.endpoint.open(self._query(), silence=silence, gzip=True) as stream:
                self.began = began = True
                for batch in self._shared_and_joined(decoder.batches(stream)):
                    self.keys.update([found.key for found in batch.objects], [each.key for each in batch.undecodable])
                    yield batch
        except TransportError:
            self._paged |= began or time.monotonic() - started >= min(_LONG_WAIT, silence)
            raise
        except CutListError as error:
            self._paged = True
            raise TransportError(f"the list of {self.endpoint.kind.resource} is incomplete: {error}") from None
        except BadListError as error:
            raise ClusterError(str(error)) from None
        except ApiError as error:
            self._paged |= error.status == 504 and not failures.is_version_lost(error)
            if failures.is_overload(error):
                # Pages come from etcd and cost more in all, so a server that is merely busy gets a second chance.
                self._paged |= self._turned_away or failures.is_cache_warming(error)
                self._turned_away = True
            raise
        self.pages += 1
        self.resource_version, self._token = decoder.metadata.resource_version, decoder.metadata.token
        self._paged |= bool(self._token)
