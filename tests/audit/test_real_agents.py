"""Agents and pod ranges, held against the real DaemonSet controller and the real allocator of ranges."""

import json

import pytest

from tests.audit.agent_objects import agent
from tests.lab import objects as o
from tests.lab import wait_for

pytestmark = pytest.mark.slow
TWO_RANGES = ["--allocate-node-cidrs", "--cluster-cidr=10.244.0.0/23", "--controllers=nodeipam"]


def test_a_stalled_rollout_and_a_node_for_which_no_range_is_left(make_lab, cli, tmp_path):
    lab = make_lab(controller_flags=TWO_RANGES, scheduler=True)
    config = tmp_path / "config.toml"
    config.write_text("[thresholds]\nnode-start-seconds = 0\npod-settle-seconds = 0\n")

    def warnings():
        result = cli("audit", "-o", "json", "--kubeconfig", lab.kubeconfig, "--config", config)
        return [each for each in json.loads(result.stdout)["findings"] if each["severity"] != "info"]

    def pods(generation, count):
        found = lab.list("pods", "kube-system", labelSelector=f"pod-template-generation={generation}")
        return len(found) == count and all(each["spec"].get("nodeName") for each in found) and found

    def report(pod, state):
        status = agent("kube-flannel", pod["spec"]["nodeName"], state)["status"]
        lab.patch_status("pods", pod["metadata"]["name"], status, "kube-system")

    def roll(image):
        container = {"name": "app", "image": image}
        lab.patch(
            "daemonsets", "kube-flannel", {"spec": {"template": {"spec": {"containers": [container]}}}}, "kube-system"
        )

    for name in "ab":
        lab.add_node(name)
        wait_for(lambda name=name: lab.get("nodes", name)["spec"].get("podCIDR"))
    lab.create(o.daemonset("kube-flannel", "kube-system"))
    wait_for(lambda: (found := pods(1, 2)) and all(each["status"]["phase"] == "Running" for each in found))
    assert warnings() == []

    for name in "ab":
        lab.standins.kubelet(name, False)
    roll("flannel:broken")
    old = wait_for(lambda: [each for each in pods(1, 2) or () if each["metadata"].get("deletionTimestamp")])
    lab.delete("pods", old[0]["metadata"]["name"], "kube-system", grace=0)
    report(wait_for(lambda: pods(2, 1))[0], "CrashLoopBackOff")
    (finding,) = warnings()
    assert finding["rule"] == "node-agent-failing" and "bad rollout" in finding["message"]

    lab.add_node("c", kubelet=False)
    report(next(each for each in wait_for(lambda: pods(2, 2)) if each["spec"]["nodeName"] == "c"), "CrashLoopBackOff")
    wait_for(lambda: any(each["reason"] == "CIDRNotAvailable" for each in lab.list("events", "default")))
    (finding,) = [each for each in warnings() if each["node"] == "c"]
    assert finding["rule"] == "node-address-conflict" and "CIDRNotAvailable" in finding["message"]
    assert finding["remedy"].startswith("Widen")
