"""Asks kubelets through the API server's node proxy, and reduces their answers to reports."""

import queue
import re
import threading
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from inspector.background.threads import spawn
from inspector.kube.connection import Connection, Stream
from inspector.kube.errors import ApiError, TransportError
from inspector.kube.scrub import scrub
from inspector.model.errors import ClusterError, InspectorError
from inspector.model.kinds import NODES
from inspector.model.kubelet import (
    CONFIG_PATH,
    HEALTH_PATH,
    PATHS,
    PODS_PATH,
    KubeletConfig,
    KubeletPod,
    KubeletReport,
    Summary,
)
from inspector.model.meta import Meta
from inspector.model.urls import public_url
from inspector.sources.cluster import failures, reads
from inspector.sources.cluster.codecs import StructCodec
from inspector.sources.cluster.endpoint import ApiEndpoint, RequestScope
from inspector.sources.cluster.pacing import ReaderSignals

CONCURRENCY = 8
_ANSWER_SECONDS = 10
_ANSWER_BYTES = 64 << 20


class ProxyForbiddenError(ClusterError):
    """The API server does not let us ask any kubelet."""

    def __init__(self) -> None:
        super().__init__("no right to get nodes/proxy")


class _Configz(msgspec.Struct):
    kubeletconfig: KubeletConfig


class _PodList(msgspec.Struct):
    items: tuple[KubeletPod, ...] | None


def proxy_path(node: str, path: str) -> str:
    return f"/api/v1/nodes/{quote(node, safe='')}/proxy/{path}"


def reduce_answer(path: str, body: bytes) -> dict[str, Any]:
    """The report's field for one path's answer."""
    if path == HEALTH_PATH:
        return {"health": body[:600].decode(errors="replace").strip()}
    try:
        if path == CONFIG_PATH:
            config = msgspec.json.decode(body, type=_Configz).kubeletconfig
            url = public_url(config.static_pod_url)
            headers: dict[str, tuple[str, ...]] = dict.fromkeys(config.static_pod_url_header, ())
            return {"config": replace(config, static_pod_url=url, static_pod_url_header=headers)}
        if path == PODS_PATH:
            return {"pods": msgspec.json.decode(body, type=_PodList).items or ()}
        return {"summary": msgspec.json.decode(body, type=Summary)}
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise ClusterError(scrub(f"the answer is not a kubelet's: {error}")) from None


class KubeletInquiry:
    """The questions to one kubelet. Any thread may cancel them."""

    def __init__(self, connection: Connection, node: str) -> None:
        self.node = node
        self.cancelled = threading.Event()
        self._connection = connection
        self._stream: Stream | None = None

    def cancel(self) -> None:
        self.cancelled.set()
        if stream := self._stream:
            stream.abort()

    def report(self) -> KubeletReport:
        """Raises only ProxyForbiddenError. Other failures are part of the report."""
        asked_at = datetime.fromtimestamp(int(self._connection.now()), UTC)
        answers: dict[str, Any] = {}
        errors: dict[str, str] = {}
        for index, path in enumerate(PATHS):
            try:
                answers |= reduce_answer(path, self._get(path))
            except InspectorError as error:
                if failures.is_forbidden_to_us(error):
                    raise ProxyForbiddenError from None
                if path == HEALTH_PATH and (failing := re.findall(r"\[-\](\S+) failed", str(error))):
                    answers["health"] = f"failing: {', '.join(failing)}"
                elif path == HEALTH_PATH and _is_out_of_reach(error):
                    errors |= dict.fromkeys(PATHS[index:], _explain(error))
                    break
                else:
                    errors[path] = _explain(error)
        return KubeletReport(Meta(self.node), asked_at, errors=errors, **answers)

    def _get(self, path: str) -> bytes:
        self._stream = self._connection.stream(proxy_path(self.node, path), read_timeout=_ANSWER_SECONDS, gzip=True)
        if self.cancelled.is_set():
            raise TransportError("the request was cancelled", "cancelled")
        body, deadline = bytearray(), time.monotonic() + 3 * _ANSWER_SECONDS
        with self._stream as stream:
            for piece in stream:
                body += piece
                if len(body) > _ANSWER_BYTES or time.monotonic() > deadline:
                    raise ClusterError("the answer does not end")
        return bytes(body)


def _is_out_of_reach(error: InspectorError) -> bool:
    """The other paths would fail in the same way, and perhaps as slowly."""
    return not isinstance(error, ApiError) or error.status != 403


def _explain(error: InspectorError) -> str:
    return "no answer in time" if failures.is_timeout(error) else str(error)


def all_reports(connection: Connection, signals: ReaderSignals) -> Iterator[KubeletReport]:
    """The report of every node, in the order of arrival. A few kubelets are asked at a time."""
    names = reads.list_all(ApiEndpoint(connection, NODES, RequestScope()), signals, StructCodec(NODES))
    return _reports(connection, signals, names)


def _reports(connection: Connection, signals: ReaderSignals, names: Iterable[str]) -> Iterator[KubeletReport]:
    waiting: queue.SimpleQueue[str] = queue.SimpleQueue()
    results: queue.SimpleQueue[KubeletReport | Exception | None] = queue.SimpleQueue()
    done = threading.Event()
    for name in names:
        waiting.put(name)

    def work() -> None:
        try:
            while not done.is_set() and not signals.stopped.is_set():
                results.put(KubeletInquiry(connection, waiting.get_nowait()).report())
        except queue.Empty:
            pass
        except Exception as error:
            results.put(error)
        finally:
            results.put(None)

    for _ in range(CONCURRENCY):
        spawn("kubelets", work)
    try:
        for _ in range(CONCURRENCY):
            while (result := results.get()) is not None:
                if isinstance(result, Exception):
                    raise result
                yield result
    finally:
        done.set()
