"""The demo's API server: whole objects in memory."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec

from inspector.model.decode import decode_object
from inspector.model.kinds import KINDS, AnyKind, Kind
from inspector.model.meta import KubeObject
from inspector.sources.base import RawObject

T = TypeVar("T", bound=KubeObject)


class DemoCluster:
    """The demo's objects, safe on any thread. Hold `lock` to read and write in one step."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.on_change: Callable[[AnyKind, str], None] = lambda kind, key: None
        self._version = 1_000_000
        self._raw: dict[AnyKind, dict[str, RawObject]] = {kind: {} for kind in KINDS if kind.part_of is None}
        self._structs: dict[AnyKind, dict[str, Any]] = {kind: {} for kind in self._raw}

    def get(self, kind: AnyKind, key: str) -> RawObject | None:
        """A copy, which the caller may change."""
        with self.lock:
            whole = self._raw[kind.part_of or kind].get(key)
        return None if whole is None else _copy(whole)

    def list(self, kind: AnyKind, node: str | None = None) -> list[RawObject]:
        """Copies, in the order of their keys."""
        with self.lock:
            structs = self._structs[kind.part_of or kind]
            raws = sorted(self._raw[kind.part_of or kind].items())
            chosen = [whole for key, whole in raws if node is None or node in structs[key].nodes()]
        return [_copy(whole) for whole in chosen if kind.includes(whole)]

    def structs(self, kind: Kind[T]) -> Mapping[str, T]:
        """The decoded objects as of now, by key. Far cheaper than `list`."""
        with self.lock:
            return dict(self._structs[kind])

    def struct(self, kind: Kind[T], key: str) -> T | None:
        with self.lock:
            return self._structs[kind].get(key)

    def put(self, kind: AnyKind, whole: RawObject) -> str:
        """Create or replace, under a new resource version, and give the key. `whole` must not be changed afterwards."""
        with self.lock:
            self._version += 1
            metadata = {**whole["metadata"], "resourceVersion": str(self._version)}
            whole = {"apiVersion": kind.api_version(), "kind": kind.kind, **whole, "metadata": metadata}
            struct = decode_object(kind, whole)
            key = struct.key
            self._raw[kind][key], self._structs[kind][key] = whole, struct
            self.on_change(kind, key)
            return key

    def patch(self, kind: AnyKind, key: str, patch: RawObject) -> None:
        """A JSON merge patch. One that changes nothing keeps the resource version. KeyError if there is no object."""
        with self.lock:
            old = self._raw[kind][key]
            if (new := _merged(old, patch)) != old:
                self.put(kind, new)

    def delete(self, kind: AnyKind, key: str) -> None:
        """At once. `pods.terminate` deletes a pod gracefully."""
        with self.lock:
            if self._raw[kind].pop(key, None) is not None:
                del self._structs[kind][key]
                self.on_change(kind, key)


def _copy(whole: RawObject) -> RawObject:
    return msgspec.json.decode(msgspec.json.encode(whole), type=dict)


def _merged(old: Any, patch: RawObject) -> RawObject:
    new = dict(old) if isinstance(old, dict) else {}
    for name, value in patch.items():
        if value is None:
            new.pop(name, None)
        else:
            new[name] = _merged(new.get(name), value) if isinstance(value, dict) else value
    return new
