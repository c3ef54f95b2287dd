"""A container's log, and a node's own."""

from collections.abc import Iterator

from inspector.kube.connection import Connection, Query
from inspector.kube.errors import ApiError
from inspector.model.errors import InspectorError, UnavailableError
from inspector.model.kinds import PODS
from inspector.model.logs import ContainerLog, LogRequest, NodeLog
from inspector.sources.cluster import failures
from inspector.sources.cluster.kubelet import proxy_path, refuses_proxy

# A quiet container and a dead connection look alike. After this long the reader asks again from its last line.
_FOLLOW_SILENCE = 120
_SILENCE = 30
_NO_QUERY = "this kubelet offers no log query: it needs enableSystemLogQuery and the feature gate NodeLogQuery"


class ClusterLog:
    """Raises UnavailableError where asking again would not help."""

    def __init__(self, connection: Connection, request: LogRequest) -> None:
        self._request = request
        follow = isinstance(request, ContainerLog) and request.follow
        self._stream = connection.stream(*_address(request), read_timeout=_FOLLOW_SILENCE if follow else _SILENCE)

    def __iter__(self) -> Iterator[bytes]:
        try:
            with self._stream as stream:
                for index, piece in enumerate(stream):
                    if index == 0 and isinstance(self._request, NodeLog) and _is_file_listing(piece):
                        raise UnavailableError(_NO_QUERY)
                    yield piece
        except InspectorError as error:
            if reason := self._lasting(error):
                raise UnavailableError(reason) from None
            if not (failures.is_timeout(error) and self._is_followed):
                raise

    def abort(self) -> None:
        self._stream.abort()

    @property
    def _is_followed(self) -> bool:
        return isinstance(self._request, ContainerLog) and self._request.follow

    def _lasting(self, error: InspectorError) -> str:
        if not isinstance(error, ApiError):
            return ""
        if isinstance(self._request, NodeLog):
            if refuses_proxy(error):
                return "no right to get nodes/proxy"
            return _NO_QUERY if error.status == 405 else ""
        if refuses_proxy(error):
            return f"no right to get pods/log in namespace {self._request.namespace}"
        return error.message if error.status == 404 else ""


def _address(request: LogRequest) -> tuple[str, Query]:
    if isinstance(request, NodeLog):
        # The kubelet refuses every option for a file, whose name it takes from a query that holds a slash.
        tail = None if "/" in request.query else request.tail
        return proxy_path(request.node, "logs/"), {"query": request.query, "tailLines": tail}
    return f"{PODS.path(namespace=request.namespace, name=request.pod)}/log", {
        "container": request.container,
        "timestamps": True,
        "follow": request.follow or None,
        "previous": request.previous or None,
        "sinceTime": request.since or None,
        "tailLines": None if request.since else request.tail,
    }


def _is_file_listing(start: bytes) -> bool:
    """Without the feature, the kubelet ignores the query and lists /var/log."""
    return start.lstrip().lower().startswith((b"<pre>", b"<!doctype html>"))
