"""One API server, one identity. Every request of the program goes through `Connection._open`, and so the gate."""

import json
import logging
import platform
import re
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Self
from urllib.parse import quote, urlencode

import urllib3

from inspector import __version__
from inspector.kube import gate, kubeconfig, tls
from inspector.kube.clock import ServerClock
from inspector.kube.credentials import Credential
from inspector.kube.errors import ApiError, ReadOnlyError, TransportError
from inspector.kube.exchange import Exchange, report_sockets
from inspector.kube.kubeconfig import Target
from inspector.kube.options import ConnectionOptions
from inspector.kube.plugin import PluginRunner, PluginWait, TerminalHook
from inspector.kube.proxy import choose_proxy, without_login
from inspector.kube.renewal import Renewal
from inspector.model.errors import InputError

log = logging.getLogger(__name__)

Query = Mapping[str, str | int | bool | None]

USER_AGENT = f"kube-node-inspector/{__version__} ({platform.system().lower()}/{platform.machine()})"
_CONNECT_TIMEOUT = 10.0
_DEFAULT_TIMEOUT = 30.0
_ERROR_BODY_LIMIT = 64 << 10
# Another machine answers these, by its own clock.
_RELAYED = re.compile(r"/api/v1/nodes/[^/]+/proxy/|/apis/metrics\.")


def connect(options: ConnectionOptions) -> "Connection":
    """Read the kubeconfig. Nothing is sent and no plugin is run."""
    return Connection(options, kubeconfig.resolve(options))


class Stream:
    """A reply that is read as it arrives. Entering sends the request; iterating gives the decoded bytes."""

    def __init__(
        self, exchange: Exchange, start: Callable[[], None], finish: Callable[[], None], *, promptly: bool
    ) -> None:
        self._exchange = exchange
        self._start = start
        self._finish = finish
        self._promptly = promptly

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self._finish()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._finish()

    def __iter__(self) -> Iterator[bytes]:
        return self._exchange.chunks(promptly=self._promptly)

    def abort(self) -> None:
        """From any thread, also before entering. The reader gets a TransportError whose fault is "cancelled"."""
        self._exchange.abort()


class Connection:
    """The connection to one cluster, safe to use from many threads.

    Requests raise ApiError, TransportError, CredentialError or ReadOnlyError.
    """

    def __init__(self, options: ConnectionOptions, target: Target) -> None:
        self.options = options
        self.target = target
        self._proxy = choose_proxy(target)
        self._plugins = PluginRunner(options.request_timeout)
        self._renewal = Renewal(options, target, self._plugins)
        self._clock = ServerClock()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._exchanges: set[Exchange] = set()
        self._read_only, self._mode_fixed = True, False
        self._pool_lock = threading.Lock()
        self._pool: urllib3.PoolManager | None = None
        self._pool_made_from: object = None
        if target.cluster_entry.insecure_skip_tls_verify:
            warnings.filterwarnings("ignore", category=urllib3.exceptions.InsecureRequestWarning)
        log.info("context %s: %s as %s, proxy %s", target.context, target.server, target.user, self.proxy or "none")

    @property
    def proxy(self) -> str:
        """The proxy in use, without its password, or ""."""
        return self._proxy and without_login(self._proxy)

    @property
    def read_only(self) -> bool:
        return self._read_only

    def allow_writes(self) -> None:
        """Works once, before the first request, and never after `forbid_writes`."""
        with self._lock:
            if self._mode_fixed:
                raise ReadOnlyError("read-only mode cannot be switched off")
            self._read_only, self._mode_fixed = False, True

    def forbid_writes(self) -> None:
        with self._lock:
            self._read_only, self._mode_fixed = True, True

    def authenticate(self) -> None:
        """Obtain credentials now, while a plugin can still have the terminal."""
        credentials = self._renewal.credentials
        self._pool_for(credentials.target, credentials.current())

    @property
    def terminal(self) -> TerminalHook | None:
        """Set by the app: a context in which a plugin may use the terminal. It is entered on a request's thread."""
        return self._plugins.terminal

    @terminal.setter
    def terminal(self, hook: TerminalHook | None) -> None:
        self._plugins.terminal = hook

    @property
    def plugin_wait(self) -> PluginWait | None:
        return self._plugins.waiting

    def cancel_plugin(self) -> None:
        self._plugins.cancel()

    @property
    def clock_offset(self) -> float:
        """The server's clock minus ours, in seconds; 0 while the two agree as far as replies can tell."""
        return self._clock.offset

    @property
    def clock_known(self) -> bool:
        """Whether any reply has carried a Date."""
        return self._clock.known

    def now(self) -> float:
        """The server's clock, in seconds since the epoch."""
        return time.time() + self._clock.offset

    def watch_files(self, on_notice: Callable[[str], None]) -> None:
        """Renew credentials when their files change. `on_notice` is called on another thread."""
        self._renewal.watch(on_notice, self._closed)

    def get(
        self, path: str, query: Query | None = None, *, accept: str | None = None, timeout: float | None = None
    ) -> bytes:
        headers = {"Accept-Encoding": "gzip"} | ({"Accept": accept} if accept else {})
        return self._fetch("GET", path, query, headers, None, timeout)

    def send(
        self,
        method: str,
        path: str,
        body: object,
        *,
        content_type: str = "application/json",
        query: Query | None = None,
    ) -> bytes:
        """Send `body`, a JSON value or its bytes. A write is never repeated: see the errors' `outcome_unknown`."""
        encoded = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self._fetch(method, path, query, {"Content-Type": content_type}, encoded, None)

    def stream(self, path: str, query: Query | None = None, *, read_timeout: float, gzip: bool = False) -> Stream:
        """`read_timeout` is the longest silence. Watches and followed logs arrive promptly, the rest in big pieces."""
        parameters = _parameters(query)
        endless = any(parameters.get(name) in ("true", "1") for name in ("watch", "follow"))
        silence = read_timeout if endless else min(read_timeout, self.options.request_timeout or read_timeout)
        headers = {"Accept-Encoding": "gzip"} if gzip else {}
        exchange = Exchange(self.target.server, self.proxy)
        return Stream(
            exchange,
            lambda: self._open(exchange, "GET", path, parameters, headers, None, silence),
            lambda: self._finish(exchange),
            promptly=endless,
        )

    def close(self) -> None:
        """Abort everything under way, and refuse further requests. Never blocks."""
        with self._lock:
            self._closed.set()
            exchanges = list(self._exchanges)
        for exchange in exchanges:
            exchange.abort()
        self._plugins.cancel()
        if self._pool is not None:
            self._pool.clear()

    def _fetch(
        self,
        method: str,
        path: str,
        query: Query | None,
        headers: dict[str, str],
        body: bytes | None,
        timeout: float | None,
    ) -> bytes:
        limit = min(filter(None, (timeout, self.options.request_timeout)), default=_DEFAULT_TIMEOUT)
        exchange = Exchange(self.target.server, self.proxy)
        try:
            self._open(exchange, method, path, _parameters(query), headers, body, limit)
            deadline, pieces = time.monotonic() + limit, []
            for piece in exchange.chunks(promptly=True):
                pieces.append(piece)
                if time.monotonic() > deadline:
                    raise TransportError(f"{self.target.server} timed out: the reply took over {limit:g}s", "timeout")
            return b"".join(pieces)
        finally:
            self._finish(exchange)

    def _open(
        self,
        exchange: Exchange,
        method: str,
        path: str,
        query: dict[str, str],
        headers: dict[str, str],
        body: bytes | None,
        silence: float,
    ) -> None:
        """Send a request, and return when a successful reply has begun."""
        with self._lock:
            self._mode_fixed = True
            gate.check(method, path, query, read_only=self._read_only)
            if self._closed.is_set():
                raise TransportError("the connection is closed", "cancelled", outcome_unknown=False)
            self._exchanges.add(exchange)
        url = self.target.server + path + (f"?{urlencode(query)}" if query else "")
        timeout = (min(_CONNECT_TIMEOUT, silence, self.options.request_timeout or silence), silence)
        may_repeat = method == "GET" or gate.is_review(method, path)
        while True:
            credentials = self._renewal.credentials
            credential = credentials.current()
            pool = self._pool_for(credentials.target, credential)
            gate.check(method, path, query, read_only=self._read_only)  # a login can outlast the right to write
            sent = time.time()
            try:
                all_headers = _headers(credentials.target, credential, headers)
                response = exchange.send(pool, method, url, all_headers, body, timeout)
            except TransportError as error:
                log.info("%s %s: %s", method, path, error)
                if may_repeat and error.fault == "cut" and exchange.reused_socket:
                    continue  # the server had dropped this idle socket; each try uses one up
                raise
            log.debug("%s %s: %s", method, url, response.status)
            failure = self._failure_of(exchange, response, path, sent)
            if failure is None:
                return
            log.info("%s %s: %s", method, path, failure)
            exchange.release()
            if failure.status != 401:
                raise failure
            credentials.rejected(credential)
            self._renewal.check()
            if not may_repeat or self._renewal.credentials.current() == credential:
                raise failure
            may_repeat = False

    def _failure_of(
        self, exchange: Exchange, response: urllib3.BaseHTTPResponse, path: str, sent: float
    ) -> ApiError | None:
        """The error that a reply stands for, or None if it is a success."""
        relayed = _RELAYED.match(path)
        is_page = not relayed and response.headers.get("Content-Type", "").startswith("text/html")
        if response.status < 300 and not is_page:
            if not relayed:
                self._clock.observe(response.headers.get("Date", ""), sent, time.time())
            return None
        if 300 <= response.status < 400:
            place = response.headers.get("Location", "").partition("?")[0][:200]
            return ApiError(response.status, "Redirect", f"the server redirects to {place}, which is not followed")
        body = b""
        try:
            for piece in exchange.chunks(promptly=True):
                body += piece
                if len(body) > _ERROR_BODY_LIMIT:
                    break
        except TransportError as error:
            log.info("the error's body is incomplete: %s", error)
        if response.status < 300:  # a captive portal, or a login page
            return ApiError.from_web_page(502, body.decode(errors="replace"))
        return ApiError.from_reply(response.status, body, response.headers.get("Retry-After"))

    def _finish(self, exchange: Exchange) -> None:
        exchange.release()
        with self._lock:
            self._exchanges.discard(exchange)

    def _pool_for(self, target: Target, credential: Credential) -> urllib3.PoolManager:
        """Open sockets keep the certificate that they were made with, so a new one needs a new pool."""
        from inspector.kube.client import make_pool  # slow, and commands on files or the demo never get here

        material = (target.authority, credential.certificate, credential.key)
        with self._pool_lock:
            if self._pool is None or material != self._pool_made_from:
                insecure = self.target.cluster_entry.insecure_skip_tls_verify
                context = tls.make_context(*material, insecure=insecure) if target.server.startswith("https") else None
                pool = make_pool(self.target, self._proxy, context)
                report_sockets(pool)
                self._pool, self._pool_made_from = pool, material
            return self._pool


def _parameters(query: Query | None) -> dict[str, str]:
    items = (query or {}).items()
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in items
        if value is not None
    }


def _headers(target: Target, credential: Credential, given: dict[str, str]) -> urllib3.HTTPHeaderDict:
    headers = urllib3.HTTPHeaderDict({"User-Agent": USER_AGENT, "Accept": "application/json, */*", **given})
    if target.cluster_entry.disable_compression:
        headers.discard("Accept-Encoding")
    if credential.authorization:
        headers["Authorization"] = credential.authorization
    user = target.user_entry
    impersonation = [("User", user.as_user), ("Uid", user.as_uid), *(("Group", group) for group in user.as_groups)]
    for key, values in user.as_user_extra.items():
        impersonation += [(f"Extra-{quote(key, safe='')}", value) for value in values]
    for name, value in impersonation:
        if not value.isprintable():
            raise InputError("a name to impersonate holds a control character")
        if value:
            headers.add(f"Impersonate-{name}", value.encode().decode("latin-1"))  # so that UTF-8 is sent
    return headers
