"""A flight recorder on the real cluster, and the report made from its folder."""

import json
import signal
import subprocess

import pytest

from tests.lab import objects, wait_for
from tests.lab.command import COMMAND


@pytest.fixture
def fly():
    processes = []

    def start(folder, kubeconfig, keep):
        before = set(folder.glob("flight-*"))
        command = [COMMAND, "record", folder, "--keep", keep, "--kubeconfig", kubeconfig]
        processes.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        wait_for(lambda: set(folder.glob("flight-*")) - before, "the first snapshot")
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def timeline(cli, folder):
    return json.loads(cli("get", "timeline", "--from", folder, "-o", "json").stdout)["items"][::-1]


@pytest.mark.slow
def test_it_outlasts_a_kill_a_restarted_server_and_a_revoked_token(make_lab, fly, cli, tmp_path):
    lab, folder, kubeconfig = make_lab(controllers=False), tmp_path / "flight", tmp_path / "kubeconfig"

    def sign_in(name):
        kubeconfig.write_text(
            lab.service_account(objects.rule("get list watch", "*"), name=name).kubeconfig.read_text()
        )

    def add(name):
        lab.create(objects.node(name))
        wait_for(lambda: ("node-added", name) in [(row["change"], row["node"]) for row in timeline(cli, folder)], name)

    sign_in("first")
    recorder = fly(folder, kubeconfig, "3m")
    add("before")
    recorder.kill()
    recorder.wait()
    lab.create(objects.node("unseen"))
    recorder = fly(folder, kubeconfig, "3m")
    lab.delete("serviceaccounts", "first", "default")
    lab.restart_api()
    sign_in("second")
    add("after")
    wait_for(lambda: timeline(cli, folder)[-1]["change"] != "connection-lost" and len(list(folder.iterdir())) > 2)
    recorder.send_signal(signal.SIGTERM)
    assert recorder.wait(60) == 0
    changes = [row["node"] or row["change"] for row in timeline(cli, folder) if not row["inferred"]]
    assert changes[:5] == ["before", "connection-lost", "unseen", "connection-back", "connection-lost"]
    for path in folder.iterdir():
        assert cli("get", "nodes", "--from", path).returncode == 0


@pytest.mark.slow
def test_a_failover_can_be_followed_in_its_report(make_lab, fly, cli, tmp_path):
    lab, folder = make_lab(), tmp_path / "flight"
    admin = ("--kubeconfig", lab.kubeconfig)
    lab.create(objects.namespace("shop"), objects.csidriver(), objects.bound_volume("data", "shop"))
    for number, zone in enumerate("aabbcc", start=1):
        lab.add_node(f"worker-{number}", zone=f"eu-west-1{zone}")
        lab.create(objects.csinode(f"worker-{number}"))
    lab.start_scheduler()
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    lab.create(objects.workload("StatefulSet", "db", "shop", pod_spec={"volumes": [volume]}))
    lab.create(objects.workload("Deployment", "web", "shop", replicas=6))

    def all_run():
        pods = lab.list("pods", "shop")
        ready = [
            {"type": "Ready", "status": "True"}.items() <= each.items() for pod in pods for each in conditions(pod)
        ]
        return len(pods) == sum(ready) == 7

    def conditions(pod):
        return pod["status"].get("conditions", [])

    def db_node():
        return (lab.get("pods", "db-0", "shop") or {"spec": {}})["spec"].get("nodeName")

    def rules():
        return {each["rule"] for each in json.loads(cli("audit", "-o", "json", *admin).stdout)["findings"]}

    wait_for(all_run)
    dead, recorder = db_node(), fly(folder, lab.kubeconfig, "6m")
    lab.kill_node(dead)
    lab.delete("pods", "db-0", "shop")
    wait_for(lambda: "volume-stranded" in rules(), interval=5, timeout=200)
    wait_for(lambda: cli("fence", dead, "--powered-off", dead, "--yes", *admin).returncode == 0, interval=5)
    wait_for(lambda: db_node() not in (None, dead) and all_run(), timeout=200)
    lab.revive_node(dead)
    wait_for(lambda: cli("unfence", dead, "--powered-off", dead, "--yes", *admin).returncode == 0, interval=5)
    wait_for(lambda: not rules(), interval=5)
    recorder.send_signal(signal.SIGTERM)
    assert recorder.wait(60) == 0

    changes = [row["change"] for row in timeline(cli, folder)]
    assert changes.index("finding-raised") < changes.index("volume-moved") and "finding-cleared" in changes
    assert cli("report", tmp_path / "report.md", "--from", folder).returncode == 0
    text = (tmp_path / "report.md").read_text()
    opening, _, rest = text.partition("## Timeline")
    assert all(words in opening for words in ("It is over", dead, "statefulset/shop/db", "deployment/shop/web"))
    story = ["NotReady, unreachable", "volume-stranded", "fence", f"moved from {dead}, attached", "unfence"]
    assert (places := [rest.index(words) for words in story]) == sorted(places)
