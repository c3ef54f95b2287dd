"""Writes to a live cluster, through the gate."""

import time
from pathlib import Path
from typing import Any, cast

from inspector.kube import reviews
from inspector.kube.child_kubeconfig import write_child_kubeconfig
from inspector.kube.connection import Connection
from inspector.kube.errors import ApiError
from inspector.kube.replies import decode_reply
from inspector.kube.shell import connection_flags
from inspector.model.errors import ClusterError
from inspector.model.kinds import NODES, PODS, Kind
from inspector.model.meta import Model
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.sources.base import Source
from inspector.sources.cluster import reads
from inspector.sources.cluster.codecs import StructCodec
from inspector.sources.cluster.endpoint import ApiEndpoint, RequestScope
from inspector.sources.cluster.listing import CONSISTENT
from inspector.sources.cluster.pacing import ReaderSignals
from inspector.sources.cluster.timings import Timings
from inspector.sources.writer import ManagedFields, Place, T, Writer, eviction_body

_THROTTLED_READS = 5
# Up to this many objects, reading them all from etcd costs less than waiting for a quiet cache.
_FEW_OBJECTS = 2_000


class _ReplyMeta(Model, frozen=True):
    resource_version: str = ""
    remaining_item_count: int = 0
    managed_fields: tuple[ManagedFields, ...] = ()


class _Reply(Model, frozen=True):
    metadata: _ReplyMeta = _ReplyMeta()


class ClusterWriter(Writer):
    """Makes an action's reads and writes on a cluster. Its reads are consistent."""

    def __init__(self, source: Source, connection: Connection) -> None:
        self._source, self._connection = source, connection
        self._signals = ReaderSignals(Timings())
        target = self._connection.target
        self.place = Place(target.context, target.server, connection_flags(self._connection.options, target))

    def now(self) -> float:
        return self._source.now()

    def identity(self) -> str:
        target = self._connection.target
        return self._source.identify().user or target.user_entry.as_user or target.user

    def get(self, kind: Kind[T], key: str) -> T | None:
        for _ in range(_THROTTLED_READS):
            try:
                return self._get_once(kind, key)
            except ApiError as error:
                if error.status != 429:
                    raise
                time.sleep(min(error.retry_after or 0.2, 2.0))
        return self._get_once(kind, key)

    def _get_once(self, kind: Kind[T], key: str) -> T | None:
        found = reads.get_one(self._connection, self._signals, StructCodec(kind), key)
        return None if found is None else cast(T, reads.understood(found))

    def get_all(self, kind: Kind[T], *, node: str | None = None, namespace: str | None = None) -> list[T]:
        """Every object as of now, or an error: an action must not be planned on a part."""
        endpoint = ApiEndpoint(self._connection, kind, RequestScope(namespace, node))
        freshness = self._current_version(kind, namespace) if node or kind is PODS else CONSISTENT
        found = reads.list_all(endpoint, self._signals, StructCodec(kind), freshness)
        return [cast(T, reads.understood(one)) for one in found.values()]

    def _current_version(self, kind: Kind[T], namespace: str | None) -> str:
        """The version that the server's cache must have reached to answer as etcd would.

        The cache has an index by node and etcd has none, so a server that asks etcd for one node's pods decodes every
        pod. If the cache does not get there within its three seconds, the list is read from etcd after all.
        """
        try:
            with ApiEndpoint(self._connection, kind, RequestScope(namespace)).open({"limit": 1}, silence=10) as stream:
                head = decode_reply(b"".join(stream), _Reply).metadata
        except ClusterError:
            return CONSISTENT  # the list itself retries, and names the cause
        return head.resource_version if head.remaining_item_count > _FEW_OBJECTS else CONSISTENT

    def kubeconfig(self, folder: Path) -> str:
        return write_child_kubeconfig(self._connection.options, self._connection.target, folder)

    def managed_fields(self, node: str) -> tuple[ManagedFields, ...]:
        return decode_reply(self._connection.get(NODES.path(name=node)), _Reply).metadata.managed_fields

    def may_patch_nodes(self) -> bool | None:
        return reviews.can_i(self._connection, "patch", "", "nodes")

    def may_evict(self, namespace: str) -> bool | None:
        return reviews.can_i(self._connection, "create", "", "pods", "eviction", namespace)

    def patch_node(self, name: str, patch: dict[str, Any], manager: str, *, dry_run: bool = False) -> Node:
        query = {"fieldManager": manager, "dryRun": "All" if dry_run else None}
        path, content_type = NODES.path(name=name), "application/merge-patch+json"
        return decode_reply(self._connection.send("PATCH", path, patch, content_type=content_type, query=query), Node)

    def evict(self, pod: Pod, grace_period: int | None, *, dry_run: bool = False) -> None:
        body = eviction_body(pod, grace_period)
        if dry_run:
            body["deleteOptions"]["dryRun"] = ["All"]
        path = PODS.path(namespace=pod.metadata.namespace, name=pod.name) + "/eviction"
        self._connection.send("POST", path, body, query={"dryRun": "All" if dry_run else None})
