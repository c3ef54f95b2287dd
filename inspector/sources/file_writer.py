"""A file or recording in a cluster's place, so that a drain can be planned from it. It refuses every write."""

import threading
from typing import Any

from inspector.model.commands import UNKNOWN_CONTEXT
from inspector.model.coverage import State
from inspector.model.decode import UndecodableObjectError, decode_object
from inspector.model.errors import ClusterError, RefusedError
from inspector.model.kinds import LEASES, NODES, PODS, Kind
from inspector.model.meta import split_key
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.sources.base import RawObject, Source
from inspector.sources.writer import Place, T, Writer

_NO_WRITES = "read-only: this is a file, not a cluster"


class FileWriter(Writer):
    """Answers a plan's reads from a file. What it does not cover fails, so that the plan calls it unknown."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._lock = threading.Lock()  # a plan reads on several threads
        self.place = Place("", source.origin.server or "(not known)", UNKNOWN_CONTEXT)

    def now(self) -> float:
        """In a recording's gap, when the gap began: a plan is dated, and a Lease is aged, by what was last heard."""
        with self._lock:
            stated = [self._source.stated_coverage(kind) for kind in (NODES, PODS, LEASES)]
        return min([self._source.now(), *(each.since for each in stated if each.state is State.STALE and each.since)])

    def identity(self) -> str:
        return ""

    def get(self, kind: Kind[T], key: str) -> T | None:
        with self._lock:
            if raw := self._source.fetch(kind, key):
                return self._decoded(kind, raw)
            if self._source.stated_coverage(kind).covers_namespace(split_key(key)[0]):
                return None
        raise self._lacks(f"{kind.kind} {key}")

    def get_all(self, kind: Kind[T], *, node: str | None = None, namespace: str | None = None) -> list[T]:
        with self._lock:
            coverage = self._source.stated_coverage(kind)
            if not (coverage.covers_node(node) if node else coverage.covers_namespace(namespace or "")):
                raise self._lacks(f"all {kind.name}" + (f" of {node or namespace}" if node or namespace else ""))
            found = [self._decoded(kind, raw) for raw in self._source.fetch_all(kind, node)]
        return [each for each in found if namespace in (None, each.metadata.namespace)]

    def only_namespaces(self, kind: Kind[T]) -> list[str]:
        with self._lock:
            coverage = self._source.stated_coverage(kind)
        return [each for each in sorted(coverage.namespaces or ()) if coverage.covers_namespace(each)]

    def may_patch_nodes(self) -> bool | None:
        return False

    def may_evict(self, namespace: str) -> bool | None:
        return False

    def patch_node(self, name: str, patch: dict[str, Any], manager: str, *, dry_run: bool = False) -> Node:
        raise RefusedError(_NO_WRITES)

    def evict(self, pod: Pod, grace_period: int | None, *, dry_run: bool = False) -> None:
        raise RefusedError(_NO_WRITES)

    def _decoded(self, kind: Kind[T], raw: RawObject) -> T:
        try:
            return decode_object(kind, raw)
        except UndecodableObjectError as error:
            raise ClusterError(f"{self._source.origin.name}: {error}") from None

    def _lacks(self, what: str) -> ClusterError:
        return ClusterError(f"{self._source.origin.name} does not hold {what}")
