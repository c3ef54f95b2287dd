"""Reads that block their caller and bypass the store: one object, a fresh list, or whole objects for a snapshot."""

from collections.abc import Iterator

import msgspec

from inspector.kube.connection import Connection
from inspector.kube.errors import ApiError
from inspector.model.coverage import COMPLETE, LOADING, State
from inspector.model.errors import ClusterError, InspectorError
from inspector.model.kinds import LEASES, NODES, PVS
from inspector.model.meta import KubeObject, split_key
from inspector.sources.cluster.codecs import Codec, RawCodec, RawJsonObject, UndecodableObject
from inspector.sources.cluster.coverage import combine
from inspector.sources.cluster.endpoint import ApiEndpoint, RequestScope, fallback_namespaces, served_version
from inspector.sources.cluster.listing import CACHED, CONSISTENT, Listing
from inspector.sources.cluster.pacing import ReaderSignals


def get_one(
    connection: Connection, signals: ReaderSignals, codec: Codec, key: str
) -> KubeObject | UndecodableObject | None:
    """None only if the server says that this very object does not exist."""
    kind, (namespace, name) = codec.kind, split_key(key)
    if not name or (kind.namespaced and not (namespace or kind.only_namespace)):
        return None
    version = served_version(connection, kind)
    try:
        body = connection.get(kind.path(version, namespace, name), timeout=signals.timings.one_shot_silence)
    except ApiError as error:
        if error.status == 404 and f'"{name}"' in error.message:
            return None
        if error.status not in (403, 404):
            raise
        # The right to list is enough to see one object, and only a list shows whether a vague 404 was about it.
        return list_all(ApiEndpoint(connection, kind, RequestScope(namespace or None), name), signals, codec).get(key)
    return codec.one(msgspec.Raw(body.strip()), version)


def list_all(
    endpoint: ApiEndpoint, signals: ReaderSignals, codec: Codec, freshness: str = CONSISTENT
) -> dict[str, KubeObject | UndecodableObject]:
    listing = Listing(endpoint, codec, freshness)
    found: dict[str, KubeObject | UndecodableObject] = {}
    for batch in listing.with_quick_retries(signals):
        found.update((one.key, one) for one in batch.objects)
        found.update((each.key, each) for each in batch.undecodable)
    return {key: one for key, one in found.items() if key in listing.keys}  # not those of a pass that was cut


def understood(found: KubeObject | UndecodableObject) -> KubeObject:
    if isinstance(found, UndecodableObject):
        raise ClusterError(f"cannot understand {found.message}")
    return found


class RawList:
    """Iterate once for each object's JSON, with apiVersion and kind. The attributes are final after that.

    A kind that is forbidden or not served gives no objects, and says so in `coverage`; other failures raise. If a list
    is cut off, pages supply the objects that had not arrived, so those given before may be a little older.
    """

    def __init__(
        self, connection: Connection, signals: ReaderSignals, codec: RawCodec, node: str | None, namespace: str
    ) -> None:
        self.coverage = LOADING
        self.resource_version = ""
        self._connection, self._signals, self._codec, self._kind = connection, signals, codec, codec.kind
        self._node, self._namespace = node, namespace

    def __iter__(self) -> Iterator[bytes]:
        yield from self._read(None)
        wide, by_namespace = self.coverage, {}
        if wide.state is State.FORBIDDEN:
            for namespace in fallback_namespaces(self._kind, self._namespace):
                yield from self._read(namespace)
                by_namespace[namespace] = self.coverage
        self.coverage = combine(wide, by_namespace, self._node)

    def _read(self, namespace: str | None) -> Iterator[bytes]:
        endpoint = ApiEndpoint(self._connection, self._kind, RequestScope(namespace, self._node))
        # A file cannot be asked whether a Node or PV is really absent or a Lease really old, so no cache may answer.
        exact = self._kind in (NODES, PVS, LEASES) or not self._kind.watchable
        listing = Listing(endpoint, self._codec, CONSISTENT if exact else CACHED)
        given: set[str] = set()
        try:
            for batch in listing.with_quick_retries(self._signals):
                for found in batch.objects:
                    if isinstance(found, RawJsonObject) and found.key not in given:
                        given.add(found.key)
                        yield found.json
        except InspectorError as error:
            refusal = endpoint.refusal(error)
            if refusal is None or given:
                raise
            self.coverage = refusal
        else:
            self.coverage, self.resource_version = COMPLETE, listing.resource_version
