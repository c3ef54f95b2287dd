"""The lab does what the other tests rely on."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.lab import ApiError, objects, wait_for


def test_the_server_accepts_every_builder(api_lab, api_scope):
    namespace, node, volume = (
        api_scope.namespace,
        api_scope.node(zone="a", taints=["a=b:NoSchedule"]),
        api_scope.volume(),
    )
    daemons = objects.daemonset("agent", namespace)
    pod = objects.pod("agent-1", node, namespace, owner=daemons, claims=[volume], cpu="1", restarts=2, deleting=True)
    made = api_scope.create(
        daemons,
        pod,
        objects.event(pod, "Unhealthy"),
        objects.attachment(volume, node, detach_error="busy"),
        objects.pod("done", node, namespace, phase="Succeeded"),
        objects.pod("looping", node, namespace, waiting="CrashLoopBackOff"),
        objects.pod("unplaced", None, namespace),
        objects.pvc("unbound", namespace),
        objects.csinode(node),
        objects.csidriver(api_scope.driver),
        objects.pdb("budget", namespace, selector={"app": "a"}, min_available=1, allowed=0),
        [objects.workload(kind, "web", namespace) for kind in ("Deployment", "ReplicaSet", "StatefulSet")],
    )
    assert made[1]["metadata"]["ownerReferences"][0]["uid"] == made[0]["metadata"]["uid"]
    assert made[2]["involvedObject"]["uid"] == made[1]["metadata"]["uid"]
    assert made[3]["metadata"]["deletionTimestamp"] and made[3]["status"]["detachError"]["message"] == "busy"
    assert {row["Name"]: row["Status"] for row in api_lab.table("pods", namespace)} == {
        "agent-1": "Terminating",
        "done": "Completed",
        "looping": "CrashLoopBackOff",
        "unplaced": "Pending",
    }
    claim = api_lab.get("pvc", volume, namespace)
    assert api_lab.get("pv", volume)["spec"]["claimRef"]["uid"] == claim["metadata"]["uid"]
    assert api_lab.kubectl("get", "nodes", "-l", api_scope.selector, "-o", "name") == f"node/{node}\n"


@pytest.mark.parametrize("kind", ["user", "certificate_user", "service_account"])
def test_a_user_has_only_its_rules_and_is_audited(api_lab, kind):
    user = getattr(api_lab, kind)(objects.rule("list", "nodes"))
    client = api_lab.client(user)
    client.request("GET", "/api/v1/nodes")
    with pytest.raises(ApiError, match="403"):
        client.request("GET", "/api/v1/pods")
    assert [entry["objectRef"]["resource"] for entry in api_lab.audit(user, agent="lab")] == ["nodes", "pods"]


def test_a_node_user_is_known_to_the_node_authorizer(api_lab, api_scope):
    node = api_scope.node()
    assert node in api_lab.kubectl("get", "node", node, user=api_lab.node_user(node))


@pytest.mark.slow
def test_a_volume_is_attached_used_and_released(lab, scope):
    node, volume = scope.node(), scope.volume()
    name = objects.attachment_name(volume, node, scope.driver)

    def status():
        return (lab.get("volumeattachments", name) or {}).get("status", {})

    lab.standins.attacher("fail-attach", volume=volume)
    scope.pod("db", node, claims=[volume], phase=None)
    wait_for(lambda: "attachError" in status())
    assert lab.volume_counts()[f"kubernetes.io/csi:{scope.driver}"] == 1
    assert lab.get("pods", "db", scope.namespace)["status"]["phase"] == "Pending"

    lab.standins.attacher("fail-detach", volume=volume)
    wait_for(lambda: lab.get("pods", "db", scope.namespace)["status"]["phase"] == "Running")
    assert lab.get("nodes", node)["status"]["volumesInUse"] == [objects.unique_name(volume, scope.driver)]

    lab.delete("pods", "db", scope.namespace)
    wait_for(lambda: "detachError" in status())
    assert lab.get("pods", "db", scope.namespace) is None

    lab.standins.attacher("attach", volume=volume)
    wait_for(lambda: not status())


@pytest.mark.slow
def test_a_node_dies_and_comes_back(lab, scope):
    node = scope.node()
    scope.pod("web", node)

    def ready(kind, name):
        conditions = lab.get(kind, name, scope.namespace)["status"]["conditions"]
        return next(each["status"] for each in conditions if each["type"] == "Ready")

    lab.kill_node(node)
    assert ready("nodes", node) == "Unknown"
    wait_for(lambda: ready("pods", "web") == "False")
    lab.revive_node(node)
    wait_for(lambda: ready("nodes", node) == ready("pods", "web") == "True")


OWNER = """
import signal, sys
from tests.lab.processes import Processes
processes = Processes()
processes.start("sleeper", [sys.executable, "-c", "import signal; signal.pause()"])
print(processes.running["sleeper"].pid, processes.folder, flush=True)
signal.pause()
"""


def test_nothing_outlives_a_killed_owner(pytestconfig):
    with subprocess.Popen([sys.executable, "-c", OWNER], cwd=pytestconfig.rootpath, stdout=subprocess.PIPE) as owner:
        pid, folder = owner.stdout.readline().decode().strip().split(maxsplit=1)
        owner.kill()

    def ended():
        try:
            return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(ended)
    wait_for(lambda: not Path(folder).exists())
