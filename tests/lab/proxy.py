"""A proxy on loopback between the product and the lab's API server, which records requests and injects faults."""

import contextlib
import http.client
import http.server
import json
import re
import selectors
import socket
import socketserver
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

HOP_HEADERS = {"connection", "content-length", "host", "keep-alive", "transfer-encoding"}
WRITE_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
COLLECTION = re.compile(r"/(api/[^/]+|apis/[^/]+/[^/]+)(/namespaces/[^/]+)?/[^/]+")


@dataclass
class Request:
    method: str
    target: str  # Path and query, without the prefix.
    headers: dict  # Names in lower case.
    body: bytes
    time: float = field(default_factory=time.monotonic)
    status: int | None = None
    open: bool = True

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def verb(self):
        if self.method != "GET":
            return WRITE_VERBS.get(self.method, self.method.lower())
        if self.query.get("watch", "").lower() in ("1", "true"):
            return "watch"
        return "list" if COLLECTION.fullmatch(self.path) else "get"

    def matches(self, path=None, verb=None, when=None):
        """`path` is a regular expression to find in the path, `verb` one or more words, `when` a predicate."""
        return bool(
            (path is None or re.search(path, self.path))
            and (verb is None or self.verb in verb.split())
            and (when is None or when(self))
        )


@dataclass(eq=False)
class Fault:
    act: Callable
    where: dict
    times: int | None
    skip: int
    hits: int = 0
    lifted: threading.Event = field(default_factory=threading.Event)

    def lift(self):
        self.lifted.set()


class Proxy:
    """Faults take `path`, `verb` and `when` (see Request.matches), `times` (default: until lifted) and `skip`."""

    def __init__(self, lab, user=None, *, prefix=""):
        user = user or lab.admin
        self.lab, self.prefix = lab, prefix
        self.port = lab.processes.port()
        self.server = f"https://127.0.0.1:{self.port}{prefix}"
        self.kubeconfig = lab.kubeconfig_for(user, server=self.server)
        self.serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.serving.load_cert_chain(lab.certificate, lab.key)
        self.upstream = ssl.create_default_context(cafile=lab.ca)
        if user.certificate:
            self.upstream.load_cert_chain(user.certificate, user.key)
        self.connections = set()
        self._requests, self._faults, self._hindrances = [], [], []
        self._lock = threading.Lock()
        self._listener = None
        self.accept()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.refuse()
        self.lift()

    def requests(self, path=None, verb=None, when=None):
        """The requests so far, oldest first."""
        return [request for request in list(self._requests) if request.matches(path, verb, when)]

    # Faults for requests to come

    def reply(self, status, *, retry_after=None, html=False, message=None, body=None, headers=None, **where):
        """Answer in the server's place: with a Status object, a gateway's HTML page, or `body`."""
        headers = {"Content-Type": "text/html" if html else "application/json", **(headers or {})}
        if retry_after is not None:
            headers["Retry-After"] = str(retry_after)
        if body is None:
            page = f"<html><body><h1>{status} {message or http.HTTPStatus(status).phrase}</h1></body></html>"
            body = page if html else json.dumps(_status(status, message))
        body = body.encode() if isinstance(body, str) else body
        return self._add(lambda connection, _: connection.answer(status, headers, body), **where)

    def expire(self, **where):
        """Answer a watch with HTTP 200 and a 410 ERROR event."""
        return self.reply(200, body=_expired_event(), **{"verb": "watch", **where})

    def cut(self, after=None, **where):
        """Break the connection after that many bytes of the body. Default: half of it, or of a watch's first event."""
        return self._add(lambda connection, _: connection.forward(partly=True, after=after), **where)

    def silence(self, after=None, **where):
        """Send nothing, or the headers and `after` bytes, and hold the connection until lifted. Then break it."""

        def act(connection, fault):
            if after is not None:
                connection.forward(partly=True, after=after)
            fault.lifted.wait()
            connection.close_connection = True

        return self._add(act, **where)

    def drop_reply(self, **where):
        """Let the server act on the request, then break the connection."""
        return self._add(lambda connection, _: connection.forward(drop=True), **where)

    def delay(self, seconds=None, **where):
        """Forward late: after that time, or when lifted."""
        return self._add(lambda connection, fault: (fault.lifted.wait(seconds), connection.forward()), **where)

    def lift(self):
        """Lift every fault."""
        for fault in self._faults + self._hindrances:
            fault.lift()

    # Faults for every event of a watch, whether it is open or to come

    def throttle(self, bytes_per_second, path=None):
        """Each watch passes at that rate, so its events and its end come late."""

        def passes(line, fault):
            fault.lifted.wait(len(line) / bytes_per_second)
            return True

        return self._hinder(passes, path)

    def lag(self, seconds, path=None):
        """As a watch cache that is behind: watches end on time, and bring only what is that old."""
        first_seen = {}

        def passes(line, _):
            return time.monotonic() - first_seen.setdefault(line, time.monotonic()) >= seconds

        return self._hinder(passes, path)

    def _hinder(self, passes, path):
        self._hindrances.append(Fault(passes, {"path": path}, None, 0))
        return self._hindrances[-1]

    def passes(self, request, line):
        """Waits as long as the event is held up. False if it is withheld."""
        active = [fault for fault in self._hindrances if not fault.lifted.is_set() and request.matches(**fault.where)]
        return all(fault.act(line, fault) for fault in active)

    # Faults for what is open now. The last three return how many requests they hit.

    def refuse(self):
        """Stop listening, and break every connection."""
        if listener := self._listener:
            self._listener = None
            listener.shutdown()
            listener.server_close()
        for connection in list(self.connections):
            connection.abort()

    def accept(self):
        if not self._listener:
            self._listener = _Listener(("127.0.0.1", self.port), _Connection)
            self._listener.proxy = self
            threading.Thread(target=self._listener.serve_forever, args=(0.05,), daemon=True).start()

    def break_watches(self, path=None):
        return len([watch.abort() for watch in self._watches(path)])

    def end_watches(self, path=None, *, expired=False):
        """End them cleanly, as at the server's timeout, or with a 410 ERROR event."""
        return len([watch.end(_expired_event() if expired else b"") for watch in self._watches(path)])

    def mute_watches(self, path=None):
        """They stay open and deliver nothing more, as when a firewall forgets them."""
        return len([watch.muted.set() for watch in self._watches(path)])

    def _watches(self, path):
        streaming = [connection for connection in list(self.connections) if connection.streaming]
        return [connection for connection in streaming if connection.current.matches(path, "watch")]

    def _add(self, act, times=None, skip=0, **where):
        Request("GET", "/", {}, b"").matches(**{**where, "when": None})  # A misspelt option fails here.
        self._faults.append(Fault(act, where, times, skip))
        return self._faults[-1]

    def admit(self, request):
        """Record the request, and return the oldest fault that claims it."""
        with self._lock:
            self._requests.append(request)
            for fault in self._faults:
                if fault.lifted.is_set() or fault.hits == fault.times or not request.matches(**fault.where):
                    continue
                if fault.skip:
                    fault.skip -= 1
                    continue
                fault.hits += 1
                return fault
        return None


class _Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def finish_request(self, request, address):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Connections break here all the time, on purpose.
        with (
            contextlib.suppress(OSError, http.client.HTTPException),
            self.proxy.serving.wrap_socket(request, server_side=True) as secured,
        ):
            super().finish_request(secured, address)


class _Connection(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        self.proxy = self.server.proxy
        self.current = self._upstream = None
        self.streaming = False
        self.muted, self._writing = threading.Event(), threading.Lock()
        self.proxy.connections.add(self)
        try:
            if self.server.socket.fileno() != -1:  # Else refuse() ran during the handshake.
                super().handle()
        finally:
            self.proxy.connections.discard(self)

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.current = Request(self.command, self.path.removeprefix(self.proxy.prefix), headers, body)
        fault = self.proxy.admit(self.current)
        try:
            if not self.path.startswith(self.proxy.prefix + "/"):
                self.answer(404, {"Content-Type": "text/plain"}, b"not under the prefix")
            elif fault:
                fault.act(self, fault)
            else:
                self.forward()
        finally:
            self.current.open = False

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def answer(self, status, headers, body):
        self._begin(status, headers.items())
        self._send(body)
        self.wfile.write(b"0\r\n\r\n")

    def forward(self, *, partly=False, after=None, drop=False):
        request = self.current
        upstream = http.client.HTTPSConnection("127.0.0.1", self.proxy.lab.port, context=self.proxy.upstream)
        with contextlib.closing(upstream):
            upstream.putrequest(request.method, request.target, skip_accept_encoding=True)
            for name, value in self.headers.items():
                if name.lower() not in HOP_HEADERS:
                    upstream.putheader(name, value)
            upstream.putheader("Content-Length", len(request.body))
            upstream.endheaders(request.body)
            self._upstream = upstream.sock
            reply = upstream.getresponse()
            self.close_connection |= partly or drop
            if drop:
                request.status = reply.status
                reply.read()
                return
            self._begin(reply.status, [pair for pair in reply.getheaders() if pair[0].lower() not in HOP_HEADERS])
            watch = request.verb == "watch"
            if partly and after is None:
                first = reply.readline() if watch else reply.read()
                self._send(first[: len(first) // 2])
            elif partly:
                while after and (data := reply.read1(after)):
                    self._send(data)
                    after -= len(data)
            else:
                self._stream(reply, whole_lines=watch)

    def _stream(self, reply, whole_lines):
        """Watches pass in whole events, so that end() can add one of its own."""
        self.streaming, pending, withheld = True, b"", False
        if whole_lines:
            threading.Thread(target=self._notice_hangup, args=(self.current,), daemon=True).start()
        try:
            while data := reply.read1(1 << 16):
                pending += data
                size = pending.rfind(b"\n") + 1 if whole_lines else len(pending)
                hindered = whole_lines and self.proxy._hindrances
                for piece in pending[:size].splitlines(keepends=True) if hindered else [pending[:size]]:
                    # What follows a withheld event is withheld too, and comes with a later watch.
                    withheld |= bool(hindered) and not self.proxy.passes(self.current, piece)
                    with self._writing:
                        if self.streaming and not self.muted.is_set() and not withheld:
                            self._send(piece)
                pending = pending[size:]
        finally:
            if self.muted.is_set():
                self.rfile.read(1)  # Not even the end arrives: wait until the client gives up.
                self.close_connection = True
            with self._writing:
                ours, self.streaming = self.streaming and not self.muted.is_set(), False
        if ours:
            self._send(pending)
            self.wfile.write(b"0\r\n\r\n")

    def _notice_hangup(self, request):
        """A client says nothing during a watch, so anything to read means that it has left."""
        with contextlib.suppress(OSError, ValueError), selectors.DefaultSelector() as selector:
            selector.register(self.connection, selectors.EVENT_READ)
            while request.open:
                if selector.select(0.2):
                    if self.streaming and self.current is request:
                        self.abort()
                    return

    def end(self, last):
        with self._writing, contextlib.suppress(OSError):
            if self.streaming:
                self.streaming = False
                self._send(last)
                self.wfile.write(b"0\r\n\r\n")
                self.abort()

    def abort(self):
        for end in filter(None, (self.connection, self._upstream)):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(end, socket.SHUT_RDWR)  # Below TLS, which another thread is using.

    def _begin(self, status, headers):
        self.current.status = status
        self.send_response_only(status)
        for name, value in [*headers, ("Transfer-Encoding", "chunked")]:
            self.send_header(name, value)
        self.end_headers()

    def _send(self, data):
        if data:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


def _status(code, message=None):
    phrase = http.HTTPStatus(code).phrase
    reason = {410: "Expired", 500: "InternalError", 504: "Timeout"}.get(code, phrase.replace(" ", ""))
    fields = {"status": "Failure", "message": message or phrase, "reason": reason, "code": code}
    return {"kind": "Status", "apiVersion": "v1", "metadata": {}, **fields}


def _expired_event():
    return json.dumps({"type": "ERROR", "object": _status(410, "too old resource version")}).encode() + b"\n"
