"""One watch request, and how its bytes become runs of objects that were put or deleted."""

import random
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import msgspec

from inspector.kube.connection import Query
from inspector.kube.errors import ApiError, TransportError
from inspector.model.errors import ClusterError
from inspector.model.json_text import at_any_depth
from inspector.model.meta import KubeObject, Meta
from inspector.sources.cluster import failures
from inspector.sources.cluster.codecs import UNDECODABLE, Codec, UndecodableObject, WatchEvent, decoder, read_head
from inspector.sources.cluster.endpoint import ApiEndpoint
from inspector.sources.cluster.timings import Timings

_RAW_EVENT = WatchEvent[msgspec.Raw]
_CHANGES = ("ADDED", "MODIFIED", "DELETED")
# The server sends its last bookmark about two seconds before it ends a watch.
_LAST_BOOKMARK_SECONDS = 4


@dataclass
class ObjectRun:
    """Objects in a row that were all put, or all deleted."""

    deleted: bool
    objects: list[KubeObject]


@dataclass
class WatchEvents:
    """What one piece of a watch held."""

    runs: list[ObjectRun] = field(default_factory=list)
    undecodable: list[UndecodableObject] = field(default_factory=list)
    resource_version: str = ""  # where to resume; empty if nothing was read
    last_change: str = ""  # the version of the last event that was no bookmark
    bookmarked: bool = False
    # What ended the watch after these events: the server's Status, or text that is no event.
    status: dict[str, Any] | None = None
    garbled: bool = False

    def add(self, type_: str, found: KubeObject) -> None:
        deleted = type_ == "DELETED"
        if not self.runs or self.runs[-1].deleted != deleted:
            self.runs.append(ObjectRun(deleted, []))
        self.runs[-1].objects.append(found)
        self.resource_version = self.last_change = found.metadata.resource_version


class WatchDecoder:
    """Reads one JSON event a line, from pieces that may end anywhere."""

    def __init__(self, codec: Codec, version: str) -> None:
        self._codec = codec
        self._version = version
        self._partial = bytearray()

    @property
    def mid_event(self) -> bool:
        return bool(self._partial.strip())

    def feed(self, chunk: bytes) -> WatchEvents:
        events = WatchEvents()
        end = chunk.rfind(b"\n") + 1
        if not end:
            self._partial += chunk
            return events
        lines, self._partial = b"".join((self._partial, chunk[:end])), bytearray(chunk[end:])
        plain = self._codec.plain_events(lines)
        if plain is not None and all(event.type in _CHANGES for event in plain):
            for event in plain:
                events.add(event.type, event.object)
            return events
        for line in lines.split(b"\n"):
            if line.strip() and events.status is None and not events.garbled:
                self._read_line(line, events)
        return events

    def _read_line(self, line: bytes, events: WatchEvents) -> None:
        try:
            event = at_any_depth(decoder(_RAW_EVENT).decode, line)
            if event.type == "ERROR":
                events.status = decoder(dict[str, Any]).decode(event.object)
                return
        except UNDECODABLE:
            events.garbled = True
            return
        meta = read_head(event.object).metadata
        events.bookmarked |= event.type == "BOOKMARK"
        if event.type in _CHANGES:
            found = self._codec.one(event.object, self._version)
            if not isinstance(found, UndecodableObject):
                events.add(event.type, found)
            elif event.type == "DELETED" and found.key:
                events.add(event.type, KubeObject(Meta(meta.name, meta.namespace, "", meta.resource_version)))
            else:
                events.undecodable.append(found)
        events.resource_version = meta.resource_version or events.resource_version


class Watch:
    """One watch request, which the server ends after `seconds`."""

    def __init__(self, endpoint: ApiEndpoint, codec: Codec, version: str, timings: Timings) -> None:
        self._endpoint, self._codec, self._version, self._timings = endpoint, codec, version, timings
        self.seconds = random.randint(*timings.watch)
        self.lasted = 0.0  # from the server's answer to the end
        self.resumable = True  # a new watch from the last version would not end in the same way
        self.drained = False  # it ended cleanly, and the server had nothing more to send
        self._sent_at = time.monotonic()
        self._opened_at: float | None = None

    @property
    def unanswered(self) -> bool:
        """Whether the answer is so late that the socket must be dead."""
        return self._opened_at is None and time.monotonic() > self._sent_at + self._timings.watch_answer

    @contextmanager
    def open(self) -> Iterator[Iterator[WatchEvents]]:
        """Entering waits for the server's answer. Iterating gives the events, and raises what ended them."""
        query: Query = {
            "watch": True,
            "resourceVersion": self._version or None,
            "allowWatchBookmarks": True,
            "timeoutSeconds": self.seconds,
        }
        try:
            with self._endpoint.open(query, silence=self.seconds + self._timings.watch_slack) as stream:
                self._opened_at = time.monotonic()
                yield self._read(stream)
        except TransportError:
            if self.unanswered:
                waited = self._timings.watch_answer
                raise TransportError(f"the server did not answer in {waited:g}s", "timeout") from None
            raise
        finally:
            if self._opened_at is not None:
                self.lasted = time.monotonic() - self._opened_at

    def _read(self, stream: Iterable[bytes]) -> Iterator[WatchEvents]:
        decoder = WatchDecoder(self._codec, self._endpoint.version)
        idle_since, bookmarked_at = time.monotonic(), None
        for chunk in stream:
            events = decoder.feed(chunk)
            yield events
            if events.status is not None:
                error = ApiError.from_status(events.status)
                self.resumable = failures.is_overload(error)
                raise error
            if events.garbled:
                self.resumable = False
                raise ClusterError("the watch sent something that is not an event")
            idle_since = time.monotonic()
            if events.bookmarked:
                bookmarked_at = idle_since
        if decoder.mid_event:
            raise TransportError("the watch was cut off")
        now = time.monotonic()
        just_bookmarked = bookmarked_at is not None and now - bookmarked_at <= _LAST_BOOKMARK_SECONDS
        self.drained = just_bookmarked or now - idle_since >= self._timings.settle
