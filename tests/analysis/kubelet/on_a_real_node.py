"""The product against a real kubelet. test_real_node.py runs this file inside the namespaces.

With LAB_CAPTURE set, the answers are also saved to captured.json, from where the ordinary tests replay them.
"""

import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from inspector.analysis.volumes.mount_paths import mount_paths
from inspector.analysis.volumes.states import volumes_on
from inspector.model.errors import UnavailableError
from inspector.model.kubelet import PATHS
from inspector.model.logs import ContainerLog, NodeLog
from inspector.queries.logs.reader import LogReader
from inspector.views.pages.kubelet_page import kubelet_page
from inspector.views.pages.volume_page import volume_page
from tests.analysis.kubelet.harness import CAPTURED, findings, items, loaded, text_of
from tests.lab import objects, wait_for
from tests.lab.node import csi_driver, real_node
from tests.lab.node.real_node import NODE, pod

HEADER_SECRET, ENV_SECRET = "header-canary", "env-canary"
URL = "http://127.0.0.1:8099/pods"


class Manifests(BaseHTTPRequestHandler):
    def do_GET(self):
        allowed = self.headers["X-Token"] == HEADER_SECRET
        pods = {"apiVersion": "v1", "kind": "PodList", "items": [pod("from-url"), pod("from-url", "sleep 999")]}
        self.send_response(200 if allowed else 401)
        self.end_headers()
        self.wfile.write(json.dumps(pods).encode())

    def log_message(self, *_):
        pass


def write_manifests(folder):
    rich = pod(
        "rich", volumes=[{"name": "etc", "hostPath": {"path": "/etc"}}], priorityClassName="system-node-critical"
    )
    rich["spec"]["containers"][0] |= {
        "env": [{"name": "PASSWORD", "value": ENV_SECRET}, {"name": "EMPTY", "value": ""}],
        "resources": {"requests": {"cpu": 0.1}, "limits": {"memory": "0.25Gi"}},
        "ports": [{"containerPort": 8123}],
        "volumeMounts": [{"name": "etc", "mountPath": "/host", "readOnly": False}],
        "livenessProbe": {"exec": {"command": ["echo"]}, "initialDelaySeconds": 10},
    }
    number = pod("number")
    number["spec"]["containers"][0]["env"] = [{"name": "PORT", "value": 80}]
    files = {
        "rich.yaml": yaml.dump(rich),
        "etcd.yaml": yaml.dump(pod("etcd", "sleep 1001")),
        "etcd.yaml.bak": yaml.dump(pod("etcd", "sleep 1002")),
        ".hidden.yaml": yaml.dump(pod("hidden")),
        "two.yaml": yaml.dump_all([pod("first"), pod("second")], explicit_start=True),
        "lost.json": json.dumps(pod("lost", namespace="nowhere")),
        "broken.yaml": "kind: [Pod\n",
        "number.yaml": yaml.dump(number),
        "list.yaml": yaml.dump({"apiVersion": "v1", "kind": "PodList", "items": [pod("listed")]}),
        "secret.yaml": yaml.dump(pod("secret", volumes=[{"name": "s", "secret": {"secretName": "s"}}])),
    }
    for name, content in files.items():
        (folder / name).write_text(content)
    (folder / "deeper").mkdir()
    (folder / "deeper/deep.yaml").write_text(yaml.dump(pod("deep")))


@pytest.fixture(scope="module")
def node():
    server = ThreadingHTTPServer(("127.0.0.1", 8099), Manifests)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    config = {
        "staticPodURL": URL,
        "staticPodURLHeader": {"X-Token": [HEADER_SECRET]},
        "volumeStatsAggPeriod": "2s",
        "fileCheckFrequency": "2s",
        "evictionHard": {"memory.available": "100Mi", "nodefs.inodesFree": "1000"},
        "kubeReserved": {"cpu": "100m"},
        "featureGates": {"CSIVolumeHealth": True},
    }
    with real_node.RealNode(**config) as node:
        write_manifests(node.manifests)
        node.create(objects.bound_volume("data", driver=csi_driver.NAME, size="4Mi"))
        db = pod("db", "dd if=/dev/zero of=/data/fill bs=1k count=3900; sleep 86400")
        db["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
        db["spec"]["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        node.run(db)
        node.run(pod("talker", "i=0; while :; do i=$((i+1)); echo line $i; usleep 200000; done"))
        node.run(pod("crasher", "echo last words; exit 3"))

        def settled():
            running = {each["metadata"]["name"] for each in node.list("pods") if each["status"]["phase"] == "Running"}
            assert running >= {"db", "talker", *(f"{each}-{NODE}" for each in ("rich", "etcd", "first", "from-url"))}
            assert node.get("pods", f"etcd-{NODE}", "default")["spec"]["containers"][0]["command"][2] == "sleep 1002"
            stats = {each["podRef"]["name"]: each for each in node.ask("stats/summary")["pods"]}
            for name in ("db", f"rich-{NODE}"):
                assert "usageNanoCores" in stats.get(name, {}).get("cpu", {})
                assert stats[name]["memory"]["workingSetBytes"]
            return any(volume["usedBytes"] > 3 << 20 for volume in stats.get("db", {}).get("volume", ()))

        wait_for(settled, "the pods and their statistics", timeout=200, interval=1)
        yield node
    server.shutdown()


def lines_of(node, request, enough):
    once = not getattr(request, "follow", False)
    with loaded(node.kubeconfig, []) as session:
        reader, lines = LogReader(session.source, [request], merged=False), []
        wait_for(lambda: lines.extend(reader.take()[0]) or enough(lines) or (reader.problems and once), "log lines")
        reader.stop()
    return [line.text for line in lines]


def test_manifests_are_read_as_the_kubelet_reads_them(node, cli):
    rows = items(cli, "static-pods", "--node", NODE, "--manifests", node.manifests, "--usage", lab=node)
    assert {row["file"]: row["state"] for row in rows} == {
        "rich.yaml": "running",
        "etcd.yaml": "shadowed",
        "etcd.yaml.bak": "shadows",
        "two.yaml": "running",
        "lost.json": "no-mirror",
        **dict.fromkeys(("broken.yaml", "number.yaml", "list.yaml", "secret.yaml"), "invalid"),
        None: "running",
    }
    own = {each["metadata"]["name"]: each["metadata"] for each in node.ask("pods")["items"]}
    accepted = {row["name"]: row["hash"] for row in rows if row["state"] not in ("invalid", "shadowed")}
    assert accepted == {name: meta["uid"] for name, meta in own.items() if name.endswith(NODE)}
    assert next(row["reason"] for row in rows if row["state"] == "shadows") == "wins over etcd.yaml"


def test_a_url_is_read_as_the_kubelet_reads_it(node, cli):
    arguments = ("--node", NODE, "--manifests", URL, "--manifest-header", f"X-Token: {HEADER_SECRET}")
    rows = [row for row in items(cli, "static-pods", *arguments, lab=node) if row["source"] == "http"]
    assert [(row["file"], row["reason"]) for row in rows if row["state"] == "shadows"] == [
        (f"{URL}#1", f"wins over {URL}#2")
    ]


def test_usage_comes_from_the_summary(node, cli):
    pods = {row["name"]: row for row in items(cli, "pods", "--node", NODE, "--usage", lab=node)}
    for name in ("db", f"rich-{NODE}"):
        assert 0 < pods[name]["memoryUsageBytes"] < 100 << 20
        assert pods[name]["cpuUsageMillis"] >= 0
    [row] = items(cli, "nodes", "--node", NODE, "--usage", lab=node)
    assert row["memoryUsageBytes"] == pytest.approx(node.ask("stats/summary")["node"]["memory"]["workingSetBytes"], 0.5)


def test_a_staged_and_published_volume(node, cli):
    [row] = items(cli, "volumes", "--node", NODE, "--usage", lab=node)
    assert (row["state"], row["capacityBytes"], row["usedBytes"]) == ("attached", csi_driver.BYTES, 3900 << 10)
    assert (row["inodes"], row["inodesUsed"], row["abnormal"]) == (csi_driver.INODES, 2, False)
    with loaded(node.kubeconfig, node=NODE) as session:
        [volume] = volumes_on(session.store, NODE)
        paths, page = mount_paths(session.store, volume.facts), text_of(volume_page(session.scene(), volume))
    assert [paths.staging] == list(node.driver.staged.values())
    assert list(paths.publish.values()) == list(node.driver.published.values())
    assert Path(paths.staging, "fill").exists()
    assert "95%" in page


def test_the_kubelet_page(node):
    with loaded(node.kubeconfig, node=NODE) as session:
        page = text_of(kubelet_page(session.scene(), NODE))
    for expected in ("is healthy", "memory.available<100Mi", "cpu=100m", "evicts below 1,000", "headers X-Token"):
        assert expected in page
    assert re.findall(r"! (\S+)", page) == [f"nowhere/lost-{NODE}"]
    assert HEADER_SECRET not in page


def test_findings_are_the_same_in_a_snapshot(node, cli, tmp_path):
    live = findings(cli, "--kubelet", "--kubeconfig", node.kubeconfig)
    assert {("volume-nearly-full", "pvc/default/data"), ("static-pod-no-mirror", f"pod/nowhere/lost-{NODE}")} <= live
    path = tmp_path / "snapshot.yaml"
    assert cli("snapshot", path, "--kubelet", "--kubeconfig", node.kubeconfig).returncode == 0
    assert HEADER_SECRET not in path.read_text()
    assert ENV_SECRET not in path.read_text()
    ours = ("volume-nearly", "static-pod", "node-filesystem")
    saved = findings(cli, "--kubelet", "--from", path)
    assert {each for each in saved if each[0].startswith(ours)} == {each for each in live if each[0].startswith(ours)}


def test_a_followed_log_has_every_line_once(node):
    seen = len(node.kubectl("logs", "talker").splitlines())
    lines = lines_of(node, ContainerLog(NODE, "default", "talker", "app", tail=10_000), lambda x: len(x) > seen + 10)
    assert lines == [f"line {number + 1}" for number in range(len(lines))]


def test_the_previous_log(node):
    # Between restarts, the kubelet may have removed the previous container.
    request = ContainerLog(NODE, "default", "crasher", "app", previous=True, follow=False)
    wait_for(lambda: lines_of(node, request, bool) == ["last words"], interval=1)


def test_a_log_goes_on_after_a_restart(node):
    node.run(pod("restarter", "echo start; sleep 4; echo end; exit 1"))
    lines = lines_of(node, ContainerLog(NODE, "default", "restarter", "app"), lambda lines: len(lines) >= 4)
    assert lines[:4] == ["start", "end", "start", "end"]
    node.delete("pods", "restarter", "default")
    wait_for(lambda: "restarter" not in json.dumps([node.ask("pods"), node.list("pods")]))


def test_the_app_keeps_up_with_a_flood(node, terminal):
    node.run(pod("flood", "while :; do seq 1000; usleep 90000; done"))
    wait_for(lambda: node.get("pods", "flood", "default")["status"]["phase"] == "Running")
    app = terminal("--kubeconfig", node.kubeconfig, "--node", NODE)
    app.wait_for("Conditions")
    app.wait_for(re.compile(r"\d+/110"))
    app.press("l")
    app.wait_for(re.compile(r"20,000 lines · [\d,]+ dropped · following"))
    app.press("/")
    app.type("talker")
    app.wait_for(f"{NODE} default/talker app line")
    app.press("enter", "escape")
    app.wait_for("Conditions")
    node.delete("pods", "flood", "default")
    wait_for(lambda: "flood" not in json.dumps([node.ask("pods"), node.list("pods")]))


def test_capture(node):
    answers = {path: node.ask(path) for path in (*PATHS, "logs/?query=kubelet")}
    kinds = ("nodes", "persistentvolumes", "persistentvolumeclaims", "pods", "volumeattachments", "csidrivers")
    capture = {
        "answers": answers,
        "objects": [each for kind in kinds for each in node.list(kind)],
        "manifests": {each.name: each.read_text() for each in sorted(node.manifests.iterdir()) if each.is_file()},
        "staged": node.driver.staged,
        "published": node.driver.published,
        "log": node.kubectl("logs", "talker", "--timestamps", "--tail=5"),
    }
    assert answers["healthz"] == "ok"
    if os.environ.get("LAB_CAPTURE"):
        for each in capture["objects"] + answers["pods"]["items"]:
            each["metadata"].pop("managedFields", None)
        CAPTURED.write_text(json.dumps(capture, indent=1).replace(str(node.folder), "/lab") + "\n")


def test_the_node_log_and_a_stopped_kubelet(node):
    Path("/var/log/kubelet.log").write_text("from the node\n")
    with loaded(node.kubeconfig, []) as session, pytest.raises(UnavailableError, match="enableSystemLogQuery"):
        list(session.source.logs(NodeLog(NODE)))

    node.processes.stop("kubelet")
    with loaded(node.kubeconfig, node=NODE) as session:
        assert re.search("does not answer: .*connection refused", text_of(kubelet_page(session.scene(), NODE)))

    node.config |= {"enableSystemLogQuery": True, "featureGates": {"NodeLogQuery": True}}
    node.start_kubelet()
    wait_for(lambda: node.kubectl("get", "--raw", f"/api/v1/nodes/{NODE}/proxy/healthz", check=False).stdout == "ok")
    for query in ("kubelet", "/var/log/kubelet.log"):
        assert lines_of(node, NodeLog(NODE, query), bool) == ["from the node"]
