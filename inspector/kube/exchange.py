"""One request and its reply on the wire: sending, reading, aborting, and naming what went wrong."""

import contextlib
import http.client
import socket
import ssl
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import urllib3

from inspector.kube.errors import TransportError, TransportFault

_PIECE_BYTES = 256 << 10
_NETWORK_ERRORS = (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError)

_sending = threading.local()
_ownership = threading.Lock()


class _ReportsItsSocket:
    """Mixed into urllib3's connections, which otherwise cannot be interrupted until the reply's headers are in."""

    exchange: "Exchange | None" = None
    sock: Any
    used_socket: Any = None

    def request(self, *arguments: Any, **keywords: Any) -> None:
        connection: Any = super()
        if self.sock is None:
            connection.connect()
        _sending.exchange.attach(self)
        connection.request(*arguments, **keywords)


def report_sockets(pool_manager: urllib3.PoolManager) -> None:
    """Make the manager's connections usable by an Exchange."""
    classes: dict[str, Any] = pool_manager.pool_classes_by_scheme
    tracked: dict[str, Any] = {}
    for scheme, pool in classes.items():
        connection = type(pool.ConnectionCls.__name__, (_ReportsItsSocket, pool.ConnectionCls), {})
        tracked[scheme] = type(pool.__name__, (pool,), {"ConnectionCls": connection})
    pool_manager.pool_classes_by_scheme = tracked


class Exchange:
    """One request and its reply. One thread uses it, except for `abort`. It can be sent again after `release`."""

    def __init__(self, server: str, proxy: str) -> None:
        self.aborted = False
        self.reused_socket = False
        self._server = server
        self._proxy = proxy
        self._sent = False
        self._silence = 0.0
        self._connection: _ReportsItsSocket | None = None
        self._response: urllib3.BaseHTTPResponse | None = None

    def send(
        self,
        pool: urllib3.PoolManager,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        timeout: tuple[float, float],
    ) -> urllib3.BaseHTTPResponse:
        """Return once the headers are in. `timeout` is for connecting, and then for each silence."""
        self._sent = self.reused_socket = False
        connecting, silence = timeout
        self._raise_if_aborted()
        _sending.exchange = self
        try:
            response = pool.urlopen(
                method,
                url,
                headers=headers,
                body=body,
                timeout=urllib3.Timeout(connect=connecting, read=silence),
                retries=False,  # a write must not be sent twice
                redirect=False,  # it would lead around the gate
                preload_content=False,
            )
        except _NETWORK_ERRORS as error:
            self._silence = silence if self._sent else connecting
            raise self._explain(error) from None
        self._silence, self._response = silence, response
        return response

    def attach(self, connection: _ReportsItsSocket) -> None:
        with _ownership:
            self._raise_if_aborted()
            self.reused_socket = connection.used_socket is connection.sock
            connection.exchange, connection.used_socket = self, connection.sock
            self._connection, self._sent = connection, True

    def chunks(self, *, promptly: bool) -> Iterator[bytes]:
        """The decoded body: whatever has arrived if `promptly`, or else big pieces, which cost less."""
        response = self._response
        assert response is not None
        # `read` would wait for that many compressed bytes, which can be megabytes of objects.
        read = response.read1 if promptly or "Content-Encoding" in response.headers else response.read
        try:
            while data := read(_PIECE_BYTES, decode_content=True):
                self._raise_if_aborted()
                yield data
        except _NETWORK_ERRORS as error:
            raise self._explain(error) from None
        self._raise_if_aborted()

    def abort(self) -> None:
        """Unblock the thread that is waiting, which then gets a TransportError."""
        with _ownership:
            self.aborted = True
            connection = self._connection
            if connection and connection.exchange is self:  # else it is back in the pool, serving another
                raw = getattr(connection.used_socket, "socket", connection.used_socket)  # TLS inside TLS
                with contextlib.suppress(OSError):
                    # Not SSLSocket.shutdown, which drops the TLS state under the reader.
                    socket.socket.shutdown(raw, socket.SHUT_RDWR)

    def release(self) -> None:
        with _ownership:
            self._connection = None
        response, self._response = self._response, None
        if response is not None:
            response.close()  # closes the socket only if the body is unread
            response.release_conn()

    def _raise_if_aborted(self) -> None:
        if self.aborted:
            raise TransportError("the request was cancelled", "cancelled", outcome_unknown=self._sent)

    def _explain(self, error: BaseException) -> TransportError:
        self._raise_if_aborted()
        fault, message = self._diagnose(list(_chain(error)))
        return TransportError(message, fault, outcome_unknown=self._sent)

    def _diagnose(self, causes: list[BaseException]) -> tuple[TransportFault, str]:
        def find(kind: type[BaseException]) -> Any:
            return next((cause for cause in causes if isinstance(cause, kind)), None)

        server = self._server
        if invalid := find(ssl.SSLCertVerificationError):
            return "tls", f"the certificate of {server} is not trusted: {invalid.verify_message or invalid}"
        if (tls := find(ssl.SSLError)) and not isinstance(tls, ssl.SSLEOFError | ssl.SSLZeroReturnError):
            reason = (getattr(tls, "reason", None) or "handshake failed").lower().replace("_", " ")
            return "tls", f"TLS with {server} failed: {reason}"
        if self._sent:
            if find(TimeoutError):
                return "timeout", f"{server} timed out: it sent nothing for {self._silence:g}s"
            if self._response is None:
                return "cut", f"{server} closed the connection without answering"
            return "cut", f"the reply from {server} was cut off"
        system = next((cause for cause in reversed(causes) if isinstance(cause, OSError)), None)
        reason = (system.strerror or str(system)) if system else "the connection failed"
        if self._proxy:
            return "proxy", f"cannot reach {server} through the proxy {self._proxy}: {reason}"
        if find(ConnectionRefusedError):
            return "refused", f"cannot reach {server}: connection refused"
        if find(TimeoutError):
            return "timeout", f"cannot reach {server}: timed out after {self._silence:g}s"
        if find(socket.gaierror):
            return "unreachable", f"cannot reach {server}: its name does not resolve"
        if tls or find(ConnectionError):
            return "cut", f"{server} closed the connection without answering"
        return "unreachable", f"cannot reach {server}: {reason}"


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The error and its causes, down to the one that the socket raised."""
    while error is not None and not isinstance(error, TransportError):
        yield error
        wrapped = next((argument for argument in error.args if isinstance(argument, BaseException)), None)
        if isinstance(error, OSError) and error.errno is not None:
            return  # any context beyond this is an error that our caller was handling
        error = error.__cause__ or wrapped or error.__context__
