"""Where the objects of one kind, in one namespace or on one node, are asked for."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from inspector.kube import discovery
from inspector.kube.connection import Connection, Query, Stream
from inspector.kube.errors import ApiError, TransportError
from inspector.kube.replies import decode_reply
from inspector.model.coverage import Coverage, State
from inspector.model.errors import InspectorError
from inspector.model.kinds import LEASES, AnyKind
from inspector.model.node import NODE_LEASE_NAMESPACE
from inspector.sources.cluster import failures
from inspector.sources.cluster.codecs import Head, read_head

# The server reads a list of one name as it would one object, and still gives its revision.
_NO_SUCH_NAME = "kube-node-inspector-checkpoint"
_SAMPLE = 100
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json"


class Revisions(NamedTuple):
    """What a small list showed. A version that is not a number counts as 0."""

    storage: int  # of the list
    newest_object: int


class _Page(Head):
    items: list[Head] | None = None


def revision_of(resource_version: str) -> int:
    """A version as a number, or 0. Kubernetes promises from 1.35 that they compare so; with etcd they always have."""
    return int(resource_version) if resource_version.isdecimal() else 0


@dataclass(frozen=True)
class RequestScope:
    """The namespace or node to which a request is limited."""

    namespace: str | None = None
    node: str | None = None


def fallback_namespaces(kind: AnyKind, namespace: str) -> list[str]:
    """The namespaces to try when a kind may not be listed across the cluster."""
    if not kind.namespaced or kind.only_namespace:
        return []
    return sorted({namespace, NODE_LEASE_NAMESPACE}) if kind is LEASES else [namespace]


def served_version(connection: Connection, kind: AnyKind) -> str:
    """The version to ask for. Metrics need no discovery, as `Endpoint.open` tries their versions in turn."""
    # Without the right to list it, a custom resource that the cluster lacks would seem forbidden.
    if not kind.watchable or (len(kind.versions) == 1 and not kind.is_add_on):
        return kind.versions[0]
    version = discovery.served_version(connection, kind.group, kind.resource, kind.versions)
    if version is None:
        raise ApiError(404, "NotFound", _not_served(kind))
    return version


def _not_served(kind: AnyKind) -> str:
    return f"the server does not serve {_resource_name(kind)}"


def _resource_name(kind: AnyKind) -> str:
    return f"{kind.resource}.{kind.group}" if kind.group else kind.resource


class ApiEndpoint:
    """One kind in one scope. It has at most one stream open, which any thread may interrupt."""

    def __init__(self, connection: Connection, kind: AnyKind, scope: RequestScope, name: str = "") -> None:
        self.connection = connection
        self.kind = kind
        self.scope = scope
        self.version = ""  # known once a request is open
        fields = [kind.only, ("spec.nodeName", scope.node), ("metadata.name", name or None)]
        self._selector = ",".join(f"{pair[0]}={_escape(pair[1])}" for pair in fields if pair and pair[1] is not None)
        self._stream: Stream | None = None
        self._closed = False

    @contextmanager
    def open(self, query: Query, *, silence: float, gzip: bool = False) -> Iterator[Stream]:
        kind = self.kind
        versions = (served_version(self.connection, kind),) if kind.watchable else kind.versions
        with ExitStack() as stack:
            for version in versions:
                try:
                    stream = stack.enter_context(self._request(version, query, silence, gzip))
                    break
                except ApiError as error:
                    if version == versions[-1] or not failures.is_not_served(error, kind):
                        raise
            yield stream

    def _request(self, version: str, query: Query, silence: float, gzip: bool) -> Stream:
        self.version = version
        path = self.kind.path(version, self.scope.namespace or "")
        label = "=".join(self.kind.only_label or ())
        query = {"fieldSelector": self._selector or None, "labelSelector": label or None, **query}
        self._stream = self.connection.stream(path, query, read_timeout=silence, gzip=gzip)
        if self._closed:
            raise TransportError("the request was cancelled", "cancelled")
        return self._stream

    def try_list(self, silence: float) -> None:
        """Ask for one object, to raise as a list would."""
        with self.open({"limit": 1}, silence=silence) as stream:
            b"".join(stream)

    def was_restored(self, resource_version: str, silence: float) -> bool:
        """Whether the server has gone back in time, as when etcd is restored. A watch would just wait in silence."""
        # A selector could make the server read every object to find one, but a role may allow only that one name.
        query: Query = {"limit": 1, "fieldSelector": (self.kind.only_namespace and self._selector) or None}
        with self.open({**query, "labelSelector": None}, silence=silence) as stream:
            current = read_head(msgspec.Raw(b"".join(stream))).metadata.resource_version
        return current.isdecimal() and resource_version.isdecimal() and int(current) < int(resource_version)

    def read_revisions(self, freshness: str, seconds: float, *, sample: bool = False) -> Revisions:
        """Make a list whose cost is bounded. With `sample` it holds the first objects, unless that needs a search."""
        kind, namespace = self.kind, self.scope.namespace or ""
        query: dict[str, str | int | None] = {"resourceVersion": freshness or None}
        if revision_of(freshness):
            query["resourceVersionMatch"] = "NotOlderThan"
        if kind.only and kind.only[0] == "metadata.name":
            query |= {"limit": 1, "fieldSelector": self._selector}  # a role may allow only this name
        elif sample and not self._selector and not kind.only_label:
            query["limit"] = _SAMPLE
        else:
            query |= {"limit": 1, "fieldSelector": f"metadata.name={_NO_SUCH_NAME}"}
            namespace = namespace or kind.only_namespace or "default"
        path = kind.path(served_version(self.connection, kind), namespace)
        page = decode_reply(self.connection.get(path, query, accept=_METADATA_ONLY, timeout=seconds), _Page)
        newest = max((revision_of(each.metadata.resource_version) for each in page.items or ()), default=0)
        return Revisions(revision_of(page.metadata.resource_version), newest)

    def interrupt(self) -> None:
        if stream := self._stream:
            stream.abort()

    def close(self) -> None:
        self._closed = True
        self.interrupt()

    def refusal(self, error: InspectorError) -> Coverage | None:
        """The coverage that follows from a failed list, if trying again soon would not help."""
        if failures.is_forbidden(error):
            return Coverage(State.FORBIDDEN, self.missing_right("list"), self.connection.now())
        if failures.is_not_served(error, self.kind):
            return Coverage(State.NOT_SERVED, _not_served(self.kind), self.connection.now())
        return None

    def missing_right(self, verb: str) -> str:
        namespace = self.scope.namespace or self.kind.only_namespace
        place = ""
        if self.kind.namespaced:
            place = f" in namespace {namespace}" if namespace else " in all namespaces"
        return f"no right to {verb} {_resource_name(self.kind)}{place}"


def _escape(value: str) -> str:
    return value.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
