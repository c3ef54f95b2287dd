"""What an object's JSON becomes: the few fields in use, or the whole of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, TypeVar

import msgspec

from inspector.model.decode import UndecodableObjectError, decode_object, parse_raw
from inspector.model.json_text import at_any_depth
from inspector.model.kinds import AnyKind
from inspector.model.meta import KubeObject, Meta, key_of

T = TypeVar("T")

# What msgspec raises for text that is not JSON, or not the JSON asked for.
UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class RawJsonObject(KubeObject, frozen=True):
    """An object as the server sent it. `json` always has its apiVersion and kind."""

    json: bytes


@dataclass(frozen=True)
class UndecodableObject:
    """An object that cannot be understood. The key is empty if even that is unreadable."""

    key: str
    message: str


@dataclass
class Batch:
    """Some of a list's objects."""

    objects: list[KubeObject]
    undecodable: list[UndecodableObject] = field(default_factory=list)


class WatchEvent(msgspec.Struct, Generic[T], gc=False):
    """One line of a watch."""

    type: str
    object: T


class _Identity(msgspec.Struct, rename="camel"):
    name: str = ""
    namespace: str = ""
    resource_version: str = ""


class Head(msgspec.Struct):
    """As much of an object as following it takes."""

    metadata: _Identity = msgspec.field(default_factory=_Identity)
    kind: str = ""

    @property
    def key(self) -> str:
        return key_of(self.metadata.namespace, self.metadata.name)


@cache
def decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape)


def read_head(raw: msgspec.Raw) -> Head:
    try:
        head: Head = at_any_depth(decoder(Head).decode, bytes(raw))
    except UNDECODABLE:
        return Head()
    return head


class Codec(ABC):
    """Turns the JSON of one kind's objects into what a reader keeps of them."""

    def __init__(self, kind: AnyKind) -> None:
        self.kind = kind

    @abstractmethod
    def one(self, raw: msgspec.Raw, version: str) -> KubeObject | UndecodableObject: ...

    def array(self, text: bytes, version: str) -> Batch:
        """Raises msgspec.DecodeError unless the text is one JSON array."""
        batch = Batch([])
        for raw in at_any_depth(decoder(list[msgspec.Raw]).decode, text):
            found = self.one(raw, version)
            if isinstance(found, UndecodableObject):
                batch.undecodable.append(found)
            else:
                batch.objects.append(found)
        return batch

    def plain_events(self, lines: bytes) -> list[WatchEvent[KubeObject]] | None:
        """Lines of a watch in one call, or None if they must be read one by one."""
        return None


class StructCodec(Codec):
    """Decodes straight into the kind's struct. Only text that fails is read object by object."""

    def __init__(self, kind: AnyKind) -> None:
        super().__init__(kind)
        struct: Any = kind.struct
        self._array, self._event = list[struct], WatchEvent[struct]

    def one(self, raw: msgspec.Raw, version: str) -> KubeObject | UndecodableObject:
        try:
            return decode_object(self.kind, parse_raw(bytes(raw)))
        except UndecodableObjectError as error:
            return UndecodableObject(read_head(raw).key, str(error))
        except UNDECODABLE as error:
            key = read_head(raw).key
            return UndecodableObject(key, f"{self.kind.kind} {key}: {error}")

    def array(self, text: bytes, version: str) -> Batch:
        try:
            objects = decoder(self._array).decode(text)
        except UNDECODABLE:
            return super().array(text, version)
        return Batch(objects) if all(found.metadata.name for found in objects) else super().array(text, version)

    def plain_events(self, lines: bytes) -> list[WatchEvent[KubeObject]] | None:
        try:
            events = decoder(self._event).decode_lines(lines)
        except UNDECODABLE:
            return None
        # Bookmarks and errors have no name.
        return events if all(event.object.metadata.name for event in events) else None


class RawCodec(Codec):
    """Keeps each object's JSON, for snapshots and recordings."""

    def one(self, raw: msgspec.Raw, version: str) -> KubeObject | UndecodableObject:
        head = read_head(raw)
        meta = head.metadata
        if not meta.name:
            return UndecodableObject("", f"a {self.kind.kind} has no name")
        text = bytes(raw)
        if not head.kind:  # items of a list leave out their type
            text = f'{{"kind":"{self.kind.kind}","apiVersion":"{self.kind.api_version(version)}",'.encode() + text[1:]
        return RawJsonObject(Meta(meta.name, meta.namespace, resource_version=meta.resource_version), text)
