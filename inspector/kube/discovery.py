"""What the server is, and which versions of a resource it serves."""

import threading
import weakref
from collections.abc import Sequence

import msgspec

from inspector.kube.connection import Connection
from inspector.kube.errors import ApiError
from inspector.kube.replies import decode_reply


class _Resource(msgspec.Struct):
    name: str


class _ResourceList(msgspec.Struct):
    resources: list[_Resource] | None = None


class _Version(msgspec.Struct, rename="camel"):
    git_version: str


class _GroupVersion:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.resources: frozenset[str] | None = None


_lock = threading.Lock()
_known: weakref.WeakKeyDictionary[Connection, dict[str, _GroupVersion]] = weakref.WeakKeyDictionary()


def server_version(connection: Connection) -> str:
    """Such as "v1.34.3"."""
    return decode_reply(connection.get("/version"), _Version).git_version


def served_version(connection: Connection, group: str, resource: str, versions: Sequence[str]) -> str | None:
    """The first of `versions` that has the resource. Each group version is asked for once; failures are not cached."""
    for version in versions:
        try:
            if resource in _resources(connection, f"/apis/{group}/{version}" if group else f"/api/{version}"):
                return version
        except ApiError as error:
            if error.status != 403:
                raise
            return version  # discovery is closed to this user, but the resource may not be
    return None


def forget(connection: Connection) -> None:
    """Ask again next time, as after an upgrade or a 404 from a server that was still starting."""
    with _lock:
        _known.pop(connection, None)


def _resources(connection: Connection, path: str) -> frozenset[str]:
    with _lock:
        entry = _known.setdefault(connection, {}).setdefault(path, _GroupVersion())
    # A failing server must not make each waiting thread sit through the others' timeouts.
    locked = entry.lock.acquire(timeout=1)
    try:
        if entry.resources is None:
            try:
                listed = decode_reply(connection.get(path), _ResourceList).resources or []
            except ApiError as error:
                if error.status != 404:
                    raise
                listed = []
            entry.resources = frozenset(resource.name for resource in listed)
        return entry.resources
    finally:
        if locked:
            entry.lock.release()
