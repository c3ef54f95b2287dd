"""No command passes on a secret that a message quotes."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.lab import managers, objects
from tests.model.messages import LEAKS, SECRET

MOUNT, HOOK, ATTACH = LEAKS[5][0], LEAKS[2][0], LEAKS[11][0]


def troubled(node, namespace):
    waiting = {"reason": "PostStartHookError", "message": HOOK}
    pod = objects.pod("db", node, namespace, phase="Pending", age=3000, status={"message": HOOK})
    pod["status"]["containerStatuses"] = [objects.container(imageID="", state={"waiting": waiting})]
    condition = {"type": "Ready", "status": "False", "message": ATTACH, "lastTransitionTime": "2020-01-01T00:00:00Z"}
    events = [
        objects.event(pod, "FailedMount", message) | {"metadata": {"name": f"db.{at}", "namespace": namespace}}
        for at, message in enumerate([*(message for message, _ in LEAKS), MOUNT])
    ]
    return [
        objects.node(node, age=3000, status={"conditions": [condition]}),
        pod,
        objects.pv(node),
        objects.attachment(node, node, attach_error=ATTACH, age=3000),
        *events,
    ]


@pytest.mark.parametrize(
    "command", ["snapshot -", "audit", "audit -o json", "audit -o junit", "explain pod/db", "get events -o json"]
)
def test_from_a_dump(cli, tmp_path, command):
    (dump := tmp_path / "dump.json").write_text(json.dumps(objects.as_list(*troubled("a", "default"))))
    result = cli(*command.split(), "--from", dump)
    assert SECRET not in result.stdout + result.stderr
    assert "array.example" in result.stdout or "ERROR 2002" in result.stdout, result.stderr


def test_from_a_cluster(cli, api_lab, api_scope, tmp_path):
    api_scope.create(*troubled(api_scope.name("a"), api_scope.namespace))
    for command in (["record", "-", "--for", "1s"], ["snapshot", "-"], ["audit", "-o", "json"]):
        result = cli(*command, "--kubeconfig", api_lab.kubeconfig)
        assert (SECRET in result.stdout + result.stderr, "array.example" in result.stdout) == (False, True), command


def test_the_log_lacks_the_signature_of_a_manifest_url(cli, tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.wfile.write(b"HTTP/1.0 200 OK\r\nbroken header\r\n\r\n")  # urllib3 warns of it, with the URL

    asked, log = [], tmp_path / "log"
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/pods?x={SECRET}"
        cli("get", "static-pods", "--demo", "--node", "worker-1", "--manifests", url, "--log-file", log)
    assert (asked, SECRET in log.read_text()) == ([f"/pods?x={SECRET}"], False)


@pytest.mark.parametrize("run", ["fail()", "thread = threading.Thread(target=fail); thread.start(); thread.join()"])
def test_the_log_gets_a_crash(tmp_path, run):
    script = f"""
import threading
from inspector.cli.main import main
from inspector.sources.demo.source import DemoSource

def fail():
    raise KeyError("https://example.com/?x={SECRET}")

def crash(self, *arguments, start=DemoSource.start):
    {run}
    start(self, *arguments)

DemoSource.start = crash
main()
"""
    log = tmp_path / "log"
    command = [sys.executable, "-c", script, "get", "nodes", "--demo", "--log-file", log]
    shown = subprocess.run(command, capture_output=True, text=True).stderr
    for text in (shown, log.read_text()):
        assert (text.count("Traceback"), "in fail" in text, SECRET in text) == (1, True, False), text


@pytest.mark.parametrize("command", ["snapshot -", "audit -o json", "explain machine/m"])
def test_from_the_reasons_of_a_machine_a_claim_and_a_node(cli, tmp_path, command):
    said = f"cannot reach https://user:{SECRET}@cloud.example"
    machine = managers.machine("m", phase="Failed", status={"failureReason": said})
    claim = managers.joining_claim("c", age=3000, error=(said, "no"))
    node = managers.machine_node("a", status={"conditions": [objects.condition("Ready", False, said)]})
    (dump := tmp_path / "dump.json").write_text(json.dumps(objects.as_list(machine, claim, node)))
    result = cli(*command.split(), "--from", dump)
    assert (SECRET in result.stdout + result.stderr, "cloud.example" in result.stdout) == (False, True), result.stderr
