import json
import re

import pytest
from click.testing import CliRunner

from inspector.cli.main import root
from inspector.model.kinds import PODS
from tests.audit.harness import World
from tests.audit.reports import cases
from tests.audit.reports.scene import APPS, DAY, Scene, ended
from tests.lab import objects as o


@pytest.mark.parametrize("name", cases.CASES)
def test_a_public_report_gets_its_right_answer(name, tmp_path):
    case, dump = cases.CASES[name], tmp_path / "dump.json"
    dump.write_text(json.dumps(case.build().dump()))
    output = " ".join(CliRunner().invoke(root, [*case.command.split(), "--from", str(dump)]).output.split())
    assert [each for each in case.says if not re.search(each, output)] == [], (case.link, output)
    assert [each for each in case.never if re.search(each, output)] == [], (case.link, output)


def world(scene):
    return World(list(scene.items.values()))


def test_the_scene_is_healthy():
    assert world(Scene()).rules == []


@pytest.mark.parametrize("days", [20, 362, 368])
def test_a_node_that_fails_at_another_age_has_no_expired_certificate(days):
    s = Scene()
    s.node("n1", 1, age=days * DAY)
    s.silence("n1", 600)
    assert world(s).one("node-unreachable").cause == ""


@pytest.mark.parametrize(
    ("agent", "age", "node_age"),
    [("cilium", 3000, DAY), ("cilium", 100, DAY), ("cilium", 700, 710), ("log-agent", 700, DAY)],
    ids=["long before", "afterwards", "with the node", "no part of the network"],
)
def test_a_new_agent_that_cannot_have_cut_the_node_off_is_not_blamed(agent, age, node_age):
    s = Scene()
    s.node("n1", 1, age=node_age)
    s.agents("kube-proxy", ["n1"], age=node_age)
    s.agents(agent, ["n1"], age=age)
    s.silence("n1", 620)
    assert world(s).one("node-unreachable").cause == ""


@pytest.mark.parametrize(
    "other",
    [
        {"status": {"nodeInfo": {"machineID": "f" * 32}}},
        {"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.99"}]}},
        {"spec": {"providerID": "aws:///zone-a/i-0b2"}},
    ],
    ids=["a reused address", "a clone", "another instance"],
)
def test_another_machine_is_no_renamed_one(other):
    s = cases.renamed_machine()
    s.patch("Node", "n1-renamed", **other)
    assert world(s).one("node-unreachable").cause == ""


def test_reboots_that_follow_each_other_are_one_machine():
    s = Scene()
    for boot, ago in (("0d5e", 900), ("b3a9", 300)):
        s.event("n1", "Rebooted", f"Node n1 has been rebooted, boot id: {boot}", count=3, ago=ago, first=ago + 20)
    assert "has rebooted 2 times" in world(s).says("node-unstable")


def restarted_proxy(restarts=40, age=DAY, ready_for=DAY, **ending):
    s = Scene()
    s.agents("kube-proxy", ["n1"], age=age)
    s.condition("n1", "Ready", True, "KubeletReady", ago=ready_for)
    status = s.items["Pod", "kube-proxy-n1"]["status"]["containerStatuses"][0]
    status |= {"restartCount": restarts, "lastState": ended(**{"ago": 900} | ending)}
    return world(s)


def test_an_agent_that_keeps_crashing_is_reported_between_its_crashes_for_an_hour():
    cluster = restarted_proxy()
    assert "keeps restarting kube-system/kube-proxy-n1 (40 restarts)" in cluster.says("node-agent-failing")
    assert cluster.wait(2800).alarms == []


@pytest.mark.parametrize(
    "how",
    [{"restarts": 3}, {"age": 400 * DAY}, {"reason": "Unknown", "code": 255}, {"ready_for": 930}],
    ids=["seldom", "over a long life", "with its machine", "as its node came back"],
)
def test_an_agent_that_restarted_for_a_harmless_reason_is_not_reported(how):
    assert restarted_proxy(**how).alarms == []


def test_a_sound_memory_limit_is_not_blamed_for_a_sandbox_that_dies():
    s = cases.memory_limit_in_millibytes()
    s.items["Pod", "notebook-new-n1"]["spec"]["containers"][0]["resources"] = {"limits": {"memory": "3500Mi"}}
    assert world(s).one("pods-not-starting").error.id == "runtime-init-died"


def test_a_workload_that_starts_nowhere_is_no_incident_of_nodes():
    s = Scene()
    for name in s.names:
        s.stuck(name, "container init was OOM-killed (memory limit too low?)", apps=["tiny"])
    assert set(world(s).alarms) == {"pods-not-starting"}


def test_an_evicted_pod_that_wrote_much_is_not_called_innocent():
    s = cases.disk_filled_by_a_local_volume()
    status = s.items["Pod", f"{APPS[0]}-n1"]["status"]
    status["message"] = status["message"].replace("68Ki", "41943040Ki")
    assert "something else" not in world(s).says("node-pressure")


def test_a_cloud_controller_with_a_ready_pod_is_not_blamed():
    s = cases.cloud_controller_crashing()
    s.pod("oci-cloud-controller-manager", "n2", namespace="kube-system")
    assert {each.cause for each in world(s).auditor.findings() if each.rule == "startup-taint-stuck"} == {""}


def test_a_missing_claim_of_no_template_is_not_made_by_deleting_the_pod():
    s = Scene()
    s.pending("db", "db-1", "not found", claims=["shared"], owner=o.workload("StatefulSet", "db", "shop"))
    assert "Create the claim" in world(s).told(PODS, "shop/db-1")


def test_a_driver_that_a_taint_keeps_off_is_reported_once_where_volumes_are_known():
    cluster = world(cases.inline_driver_lacks_a_toleration())
    assert cluster.alarms == ["csi-driver-missing"]
    assert "toleration" in cluster.one("csi-driver-missing").remedy


def test_a_daemon_set_that_lacks_a_slot_does_not_ask_for_more_nodes():
    s = Scene()
    s.patch("Node", "n1", status={"allocatable": {"pods": "4"}})
    s.pending("logs", "logs-n1", "0/4 nodes are available: 1 Too many pods.", owner=o.daemonset("logs", "shop"))
    assert "node-full" not in world(s).alarms
