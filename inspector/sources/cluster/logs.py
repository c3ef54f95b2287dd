"""A container's log, and a node's own."""

from collections.abc import Iterator

from inspector.kube.connection import Connection, Query
from inspector.kube.errors import ApiError
from inspector.model.errors import InspectorError, UnavailableError
from inspector.model.kinds import PODS
from inspector.model.logs import ContainerLog, LogRequest, NodeLog
from inspector.sources.cluster import failures
from inspector.sources.cluster.kubelet import proxy_path

# A quiet container and a dead connection look alike. After this long the reader asks again from its last line.
_FOLLOW_SILENCE = 120
_SILENCE = 30
_IS_A_FILE = b"options present and query resolved to log files"
# The kubelet has sent its 200 by the time it finds these out.
_FAILURES = (b"log not found for", b"error getting log for", b"error: journal output not", b"failed to get logging cmd")
_NO_QUERY = "this kubelet offers no log query: it needs enableSystemLogQuery and the feature gate NodeLogQuery"
_NO_LOGS = "this kubelet serves no logs of its node: enableSystemLogHandler or enableDebuggingHandlers is off"


class ClusterLog:
    """A log from the API server. Reading it raises UnavailableError where asking again would not help."""

    def __init__(self, connection: Connection, request: LogRequest) -> None:
        self._request = request
        silence = _FOLLOW_SILENCE if self._is_followed else _SILENCE
        self._streams = [connection.stream(*each, read_timeout=silence) for each in _addresses(request)]

    def __iter__(self) -> Iterator[bytes]:
        try:
            for stream in self._streams:
                with stream:
                    yield b""  # the server has answered, although the container may be quiet
                    pieces = iter(stream)
                    start = next(pieces, b"")
                    if isinstance(self._request, NodeLog):
                        if _is_file_listing(start):
                            raise UnavailableError(_why_a_listing(self._request))
                        if start.lstrip().startswith(_IS_A_FILE):
                            continue
                        if start.lstrip().startswith(_FAILURES):
                            raise UnavailableError(f"the kubelet says: {start[:300].decode(errors='replace').strip()}")
                    yield start
                    yield from pieces
                    return
        except InspectorError as error:
            if reason := self._lasting(error):
                raise UnavailableError(reason) from None
            if not (failures.is_timeout(error) and self._is_followed):
                raise

    def abort(self) -> None:
        for stream in self._streams:
            stream.abort()

    @property
    def _is_followed(self) -> bool:
        return isinstance(self._request, ContainerLog) and self._request.follow

    def _lasting(self, error: InspectorError) -> str:
        if not isinstance(error, ApiError):
            return ""
        if isinstance(self._request, NodeLog):
            if failures.is_forbidden_to_us(error):
                return "no right to get nodes/proxy"
            if error.status in (400, 406):  # the kubelet refuses the query
                return error.message
            return _NO_LOGS if error.status == 405 else ""
        if failures.is_forbidden_to_us(error):
            return f"no right to get pods/log in namespace {self._request.namespace}"
        return error.message if error.status == 404 else ""


def _addresses(request: LogRequest) -> list[tuple[str, Query]]:
    """The paths and queries for a log, in the order in which they are tried."""
    if isinstance(request, NodeLog):
        # The kubelet takes a query with a slash for a relative path, and a service that the journal lacks for a
        # file's name. It refuses every option for a file.
        path = proxy_path(request.node, "logs/")
        if "/" in request.query:
            return [(path, {"query": "./" + request.query.removeprefix("/var/log/").lstrip("./")})]
        return [(path, {"query": request.query, "tailLines": request.tail}), (path, {"query": request.query})]
    query: Query = {
        "container": request.container,
        "timestamps": True,
        "follow": request.follow or None,
        "previous": request.previous or None,
        "sinceTime": request.since or None,
        "tailLines": None if request.since else request.tail,
    }
    return [(f"{PODS.path(namespace=request.namespace, name=request.pod)}/log", query)]


def _is_file_listing(start: bytes) -> bool:
    """Whether the kubelet listed a folder. Without the log query it lists /var/log, whatever was asked."""
    return start.lstrip().lower().startswith((b"<pre>", b"<!doctype html>"))


def _why_a_listing(request: NodeLog) -> str:
    return f"{request.query} is a folder, or {_NO_QUERY}" if "/" in request.query else _NO_QUERY
