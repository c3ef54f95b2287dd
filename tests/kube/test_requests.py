import gzip
import json
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from inspector import __version__
from inspector.kube import discovery, reviews
from inspector.kube.clock import ServerClock
from inspector.kube.errors import ApiError, TransportError
from inspector.model.errors import ClusterError
from tests.lab import objects
from tests.lab.waiting import wait_for

NODES = "/api/v1/nodes"


def read_all(stream):
    with stream:
        return b"".join(stream)


def test_list_watch_and_patch_on_the_real_server(api_lab, api_scope, open_connection):
    connection = open_connection(api_lab.server, api_lab.ca, {"token": api_lab.admin.token})
    connection.allow_writes()
    name = api_scope.name("node")
    api_scope.create(objects.merge(objects.node(name), {"metadata": {"annotations": {"big": "x" * 200_000}}}))
    query = {"labelSelector": api_scope.selector}

    listed = json.loads(read_all(connection.stream(NODES, query, read_timeout=60, gzip=True)))
    assert listed["items"] == json.loads(connection.get(NODES, query))["items"] != []

    since = {"watch": True, "resourceVersion": listed["metadata"]["resourceVersion"]}
    with connection.stream(NODES, query | since, read_timeout=60) as watch:
        patch = [{"op": "add", "path": "/spec/unschedulable", "value": True}]
        connection.send("PATCH", f"{NODES}/{name}", patch, content_type="application/json-patch+json")
        line, chunks = b"", iter(watch)
        while not line.endswith(b"\n"):
            line += next(chunks)
    assert json.loads(line)["object"]["spec"]["unschedulable"] is True

    with pytest.raises(ApiError) as caught:
        body = b'{"metadata": {"labels": {"a": "no spaces"}}}'
        connection.send("PATCH", f"{NODES}/{name}", body, content_type="application/merge-patch+json")
    error = caught.value
    assert (error.status, error.reason, error.causes[0].field) == (422, "Invalid", "metadata.labels")
    assert not error.outcome_unknown


def test_discovery_and_reviews_on_the_real_server(api_lab, open_connection):
    user = api_lab.user(objects.rule("list", "pods"), namespace="default")
    connection = open_connection(api_lab.server, api_lab.ca, {"token": user.token})
    assert discovery.served_version(connection, "policy", "poddisruptionbudgets", ["v9", "v1"]) == "v1"
    assert discovery.served_version(connection, "", "gadgets", ["v1"]) is None
    assert reviews.who_am_i(connection).username == user.name
    assert reviews.can_i(connection, "list", "", "pods", namespace="default") is True
    assert reviews.can_i(connection, "list", "", "pods") is False
    assert reviews.can_user(connection, "someone", ["system:masters"], "list", "", "pods") is None

    admin = open_connection(api_lab.server, api_lab.ca, {"token": api_lab.admin.token})
    assert reviews.can_user(admin, "system:node:a", ["system:nodes"], "get", "", "nodes", name="a") is True
    assert reviews.can_user(admin, "system:node:a", [], "get", "", "nodes", name="a") is False


def test_discovery_caches_answers_but_not_failures(scripted):
    statuses = [503, 200]
    server, connection = scripted(lambda r: r.reply(statuses.pop(0), b'{"resources": [{"name": "pods"}]}'))
    with pytest.raises(ApiError):
        discovery.served_version(connection, "", "pods", ["v1"])
    assert [discovery.served_version(connection, "", name, ["v1"]) for name in ("pods", "x")] == ["v1", None]
    assert len(server.seen) == 2
    assert server.seen[0][2]["User-Agent"].startswith(f"kube-node-inspector/{__version__} ")


PAGE = b"<html><head><title>502 Bad Gateway</title></head><body>" + b"padding " * 5000


@pytest.mark.parametrize(
    ("script", "status", "text"),
    [
        (lambda r: r.reply(502, PAGE, Content_Type="text/html"), 502, 'web page .*"502 Bad Gateway"'),
        (lambda r: r.reply(200, b"<h1>Sign in</h1>", Content_Type="text/html"), 502, 'web page .*"Sign in"'),
        (
            lambda r: r.reply(302, b"", Location="/api/v1/secrets?code=canary-code"),
            302,
            "redirects to /api/v1/secrets,",
        ),
        (lambda r: r.reply(400, f"bad header {r.headers['Authorization']}".encode()), 400, r"Bearer <redacted>"),
        (lambda r: r.reply(500, b'{"kind": "Status", "details": {"causes": 7}, "code": "x"}'), 500, "500"),
    ],
)
def test_odd_answers_become_short_errors(scripted, script, status, text):
    server, connection = scripted(script)
    with pytest.raises(ApiError, match=text) as caught:
        connection.get(NODES)
    assert (caught.value.status, len(server.seen)) == (status, 1)
    assert len(str(caught.value)) < 200
    assert "canary" not in str(caught.value)


def test_throttling_is_left_to_the_caller(scripted):
    server, connection = scripted(lambda r: r.reply(429, b"Too many requests", Retry_After=7))
    with pytest.raises(ApiError) as caught:
        connection.get(NODES)
    assert (caught.value.retry_after, len(server.seen)) == (7, 1)


def test_an_answer_from_some_other_service_is_named(scripted):
    _, connection = scripted(lambda r: r.reply(200, b"hello"))
    with pytest.raises(ClusterError, match="not that of a Kubernetes API server"):
        discovery.server_version(connection)


def cut_chunks(request):
    request.start_chunks()
    request.chunk(b'{"items": [')
    request.drop()


def cut_length(request):
    request.reply(body=b'{"items": [', Content_Length=100)
    request.drop()


def cut_gzip(request):
    body = gzip.compress(b"x" * 1000)
    request.reply(body=body[:-9], Content_Encoding="gzip", Content_Length=len(body))
    request.drop()


@pytest.mark.parametrize("script", [cut_chunks, cut_length, cut_gzip])
@pytest.mark.parametrize("query", [{}, {"watch": "true"}])
def test_a_cut_reply_raises(scripted, script, query):
    _, connection = scripted(script)
    with pytest.raises(TransportError, match="cut off"):
        read_all(connection.stream(NODES, query, read_timeout=60))


def test_a_highly_compressed_list_comes_whole_and_in_bounded_pieces(scripted):
    body = b"x" * (5 << 20)
    _, connection = scripted(lambda r: r.reply(body=gzip.compress(body), Content_Encoding="gzip"))
    with connection.stream(NODES, read_timeout=60, gzip=True) as stream:
        pieces = list(stream)
    assert b"".join(pieces) == body
    assert max(map(len, pieces)) <= 1 << 20


def test_a_write_is_sent_once_and_a_read_survives_a_dropped_idle_socket(scripted):
    server, connection = scripted(lambda r: r.reply() if len(r.server.seen) % 2 else r.drop())
    connection.allow_writes()
    assert connection.get(NODES) == connection.get(NODES) == b"{}"
    with pytest.raises(TransportError, match="without answering") as caught:
        connection.send("PATCH", f"{NODES}/a", {})
    assert caught.value.outcome_unknown
    assert [method for method, *_ in server.seen] == ["GET", "GET", "GET", "PATCH"]


def test_a_refused_write_is_known_not_to_have_arrived(open_connection, pki):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        connection = open_connection(f"https://127.0.0.1:{reserved.getsockname()[1]}", pki.ca, {"token": "a"})
        connection.allow_writes()
        with pytest.raises(TransportError, match="connection refused") as caught:
            connection.send("PATCH", f"{NODES}/a", {})
    assert (caught.value.fault, caught.value.outcome_unknown) == ("refused", False)


def drip(request):
    request.start_chunks()
    while not request.server.stopping.wait(0.02):
        request.chunk(b" ")


@pytest.mark.parametrize("script", [lambda r: r.hang(), lambda r: (r.start_chunks(), r.hang()), drip])
def test_silence_and_endless_replies_time_out(scripted, script):
    _, connection = scripted(script, request_timeout=0.3)
    with pytest.raises(TransportError, match="timed out") as caught:
        connection.get(NODES)
    assert caught.value.fault == "timeout"


@pytest.mark.parametrize("script", [lambda r: r.hang(), lambda r: (r.start_chunks(), r.hang())])
@pytest.mark.parametrize("how", ["abort", "close"])
def test_a_blocked_reader_can_be_released(scripted, script, how):
    server, connection = scripted(script)
    stream = connection.stream(NODES, {"watch": True}, read_timeout=280)
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read_all, stream)
        wait_for(lambda: server.seen)
        stream.abort() if how == "abort" else connection.close()
        assert reading.exception(60).fault == "cancelled"


def test_aborting_a_finished_stream_spares_the_next_user_of_its_socket(scripted):
    proceed = threading.Event()
    server, connection = scripted(lambda r: (len(r.server.seen) == 1 or proceed.wait(60)) and r.reply())
    with connection.stream(NODES, read_timeout=60) as finished, ThreadPoolExecutor() as pool:
        assert list(finished) == [b"{}"]
        second = pool.submit(connection.get, NODES)
        wait_for(lambda: len(server.seen) == 2)
        finished.abort()
        proceed.set()
        assert (second.result(60), len(server.seen)) == (b"{}", 2)


def test_the_clock_follows_the_server_and_not_a_kubelet(scripted):
    _, connection = scripted(lambda r: r.reply(Date=formatdate(time.time() + (-9000 if "proxy" in r.path else 3600))))
    assert connection.clock_offset == 0
    connection.get("/version")
    connection.get(f"{NODES}/a/proxy/healthz")
    assert connection.now() - time.time() == pytest.approx(3600, abs=60)


@pytest.mark.parametrize("offset", [0, 0.3, -41.7])
def test_the_clock_is_steady_despite_rounding_and_slow_replies(offset):
    clock, estimates = ServerClock(), []
    for number in range(200):
        sent = 1_700_000_000 + number * 10.137
        received = sent + (8 if number % 3 == 0 else 0.02)
        clock.observe(formatdate(int(received - 0.01 + offset)), sent, received)
        estimates.append(clock.offset)
    assert estimates[-1] == pytest.approx(offset, abs=0.05)
    assert max(abs(estimate - offset) for estimate in estimates) < 0.6
    assert len(set(estimates)) <= (6 if offset else 1)

    clock.observe("nonsense", sent, received)
    clock.observe(formatdate(int(sent + 500)), sent, sent)
    assert clock.offset == pytest.approx(500, abs=1)


def test_a_command_on_the_demo_does_not_import_the_client():
    script = """
import atexit, sys
from inspector.cli.main import main
atexit.register(lambda: print(sorted({"kubernetes"} & sys.modules.keys()), file=sys.stderr))
main()
"""
    for command in (["audit"], ["get", "nodes"], ["snapshot", "-"], ["drain", "worker-1", "--dry-run"]):
        result = subprocess.run([sys.executable, "-c", script, *command, "--demo"], capture_output=True, text=True)
        assert result.stderr.splitlines()[-1] == "[]", command


def test_only_the_kubeconfigs_authority_is_trusted(scripted):
    _, connection = scripted(lambda request: request.reply())
    connection.get("/version")
    assert len(connection._pool.connection_pool_kw["ssl_context"].get_ca_certs()) == 1


def test_a_namespace_called_proxy_is_no_kubelet(scripted):
    _, connection = scripted(lambda r: r.reply(200, b"<h1>Sign in</h1>", Content_Type="text/html"))
    with pytest.raises(ApiError, match="web page"):
        connection.get("/api/v1/namespaces/proxy/pods")


CRASH_ON_A_THREAD = """
from inspector.background.threads import spawn
from inspector.kube.debug_log import set_up_logging
from inspector.kube.scrub import remember

set_up_logging(None)
remember("canary-token")
spawn("reader", lambda: int("canary-token")).join()
"""


def test_a_crash_on_a_thread_shows_no_credential():
    said = subprocess.run([sys.executable, "-c", CRASH_ON_A_THREAD], capture_output=True, text=True).stderr
    assert ("ValueError" in said, "canary" in said) == (True, False)
