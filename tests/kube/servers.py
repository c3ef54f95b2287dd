"""Small loopback servers: proxies in front of the lab, and one that answers from a script."""

import base64
import contextlib
import http.server
import select
import socket
import socketserver
import ssl
import threading

import urllib3


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, handler, tls=None, **settings):
        super().__init__(("127.0.0.1", 0), handler)
        vars(self).update(settings)
        self.tls, self.port, self.seen = tls, self.server_address[1], []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, request, address):
        with (
            contextlib.suppress(OSError),
            self.tls.wrap_socket(request, server_side=True) if self.tls else request as s,
        ):
            super().finish_request(s, address)

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()


def server_tls(lab):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(lab.certificate, lab.key)
    return context


def _splice(client, port):
    with socket.create_connection(("127.0.0.1", port)) as upstream:
        while True:
            for source in select.select([client, upstream], [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                (upstream if source is client else client).sendall(data)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status=200, body=b"{}", **headers):
        self.send_response_only(status)
        for name, value in ({"Content_Type": "application/json", "Content_Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def start_chunks(self, **headers):
        self.reply(body=b"", Content_Length=None, Transfer_Encoding="chunked", **headers)

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def hang(self):
        self.server.stopping.wait()

    def drop(self):
        self.close_connection = True


class Scripted(Handler):
    """Answers every request by calling the server's `script` with this handler."""

    def do_GET(self):
        self.body = b""
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                self.body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        else:
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers, self.body))
        self.server.script(self)

    do_POST = do_PATCH = do_GET


class ConnectProxy(Handler):
    """Tunnels to the server's `upstream` port, whatever is asked for, if given the `login`."""

    def do_CONNECT(self):
        self.close_connection = True
        login = self.server.login
        if login and self.headers.get("Proxy-Authorization") != f"Basic {base64.b64encode(login.encode()).decode()}":
            self.reply(407)
            return
        self.server.seen.append(self.path)
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        _splice(self.connection, self.server.upstream)


class SocksProxy(socketserver.StreamRequestHandler):
    """Accepts host names only, so a client that resolves them itself fails."""

    def handle(self):
        read = self.rfile.read
        read(read(2)[1])
        self.wfile.write(b"\x05\x00")
        if read(4)[3] == 3:
            self.server.seen.append(read(read(1)[0]).decode())
            read(2)
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
            _splice(self.connection, self.server.upstream)


def strip_prefix(lab, prefix):
    """A script that serves the lab under a path, as Rancher does."""

    pool = urllib3.connection_from_url(lab.server, ca_certs=str(lab.ca))

    def script(request):
        if not request.path.startswith(prefix + "/"):
            return request.reply(404)
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        reply = pool.urlopen(request.command, request.path.removeprefix(prefix), request.body or None, headers)
        return request.reply(reply.status, reply.data)

    return script
