"""Turns the bytes of a watch, one JSON event a line, into runs of objects that were put or deleted."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from inspector.model.json_text import at_any_depth
from inspector.model.meta import KubeObject, Meta
from inspector.sources.cluster.codecs import UNDECODABLE, Codec, UndecodableObject, WatchEvent, decoder, read_head

_RAW_EVENT = WatchEvent[msgspec.Raw]
_CHANGES = ("ADDED", "MODIFIED", "DELETED")


@dataclass
class Run:
    deleted: bool
    objects: list[KubeObject]


@dataclass
class Events:
    runs: list[Run] = field(default_factory=list)
    odd: list[UndecodableObject] = field(default_factory=list)
    resource_version: str = ""  # where to resume; empty if nothing was read
    # What ended the watch after these events: the server's Status, or text that is no event.
    status: dict[str, Any] | None = None
    garbled: bool = False

    def add(self, type_: str, found: KubeObject) -> None:
        deleted = type_ == "DELETED"
        if not self.runs or self.runs[-1].deleted != deleted:
            self.runs.append(Run(deleted, []))
        self.runs[-1].objects.append(found)
        self.resource_version = found.metadata.resource_version


class WatchDecoder:
    def __init__(self, codec: Codec, version: str) -> None:
        self._codec = codec
        self._version = version
        self._partial = bytearray()

    @property
    def mid_event(self) -> bool:
        return bool(self._partial.strip())

    def feed(self, chunk: bytes) -> Events:
        events = Events()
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

    def _read_line(self, line: bytes, events: Events) -> None:
        try:
            event = at_any_depth(decoder(_RAW_EVENT).decode, line)
            if event.type == "ERROR":
                events.status = decoder(dict[str, Any]).decode(event.object)
                return
        except UNDECODABLE:
            events.garbled = True
            return
        meta = read_head(event.object).metadata
        if event.type in _CHANGES:
            found = self._codec.one(event.object, self._version)
            if not isinstance(found, UndecodableObject):
                events.add(event.type, found)
            elif event.type == "DELETED" and found.key:
                events.add(event.type, KubeObject(Meta(meta.name, meta.namespace, "", meta.resource_version)))
            else:
                events.odd.append(found)
        events.resource_version = meta.resource_version or events.resource_version
