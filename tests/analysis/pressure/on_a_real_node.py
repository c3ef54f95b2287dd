"""Our order of eviction against a kubelet's. ../kubelet/test_real_node.py runs this file inside the namespaces."""

import json
import re
from pathlib import Path

from tests.analysis.kubelet.harness import findings
from tests.lab import objects, wait_for
from tests.lab.node.real_node import NODE, RealNode, pod

MI = 1 << 20
# All pods together get this much, and are evicted when they leave less than the threshold of it.
FOR_PODS, THRESHOLD = 1100, 500
# Name, MiB used, MiB requested and priority class. By use alone, or by priority alone, the order would differ.
LOAD = (("within", 110, 200, None), ("important", 120, 0, "high"), ("slightly", 85, 64, None), ("hog", 70, 16, None))


def holding(name, used, requested, priority_class):
    """dd fills its buffer, and then waits for a reader that never reads."""
    whole = pod(name, f"dd if=/dev/zero bs={used}M count=1 | sleep 86400", priorityClassName=priority_class)
    whole["spec"]["containers"][0]["resources"] = {"requests": {"memory": f"{requested}Mi"}}
    return whole


def test_the_kubelet_evicts_in_the_order_that_we_gave(cli):
    total = int(re.search(r"MemTotal: +(\d+)", Path("/proc/meminfo").read_text())[1]) // 1024
    config = {
        "systemReserved": {"memory": f"{total - FOR_PODS}Mi"},
        "evictionHard": {"memory.available": f"{THRESHOLD}Mi"},
    }
    with RealNode(**config) as node:
        node.request(
            "POST", "/apis/scheduling.k8s.io/v1/priorityclasses", {"metadata": {"name": "high"}, "value": 1000}
        )
        for each in LOAD:
            node.run(holding(*each))

        def measured():
            used = {each["podRef"]["name"]: each.get("memory", {}) for each in node.ask("stats/summary")["pods"]}
            return all(used.get(name, {}).get("workingSetBytes", 0) >= size * MI for name, size, _, _ in LOAD)

        def explained():
            result = cli("explain", f"node/{NODE}", "-o", "json", "--kubeconfig", node.kubeconfig)
            return json.loads(result.stdout)

        def evicted():
            events = [each for each in node.list("events", "default") if each["reason"] == "Evicted"]
            events.sort(key=lambda each: int(each["metadata"]["resourceVersion"]))
            return [f"default/{each['involvedObject']['name']}" for each in events]

        wait_for(measured, "the pods' memory", timeout=240)
        # explain ranks the pods of a node that has been short of memory.
        node.create(objects.event(node.get("nodes", NODE), "EvictionThresholdMet", "Attempting to reclaim memory"))
        pressure = explained()["pressure"]
        (order,) = pressure["orders"]
        ours = [each["pod"] for each in order["pods"] if each["rank"]]
        assert order["source"] == "kubelet"
        assert ours == ["default/hog", "default/slightly", "default/important", "default/within"]
        (signal,) = [each for each in pressure["signals"] if each["signal"] == "allocatableMemory.available"]
        assert signal["hard"] == THRESHOLD * MI < signal["free"]
        assert evicted() == []

        node.run(holding("critical", 580, 0, "system-cluster-critical"))
        wait_for(lambda: len(evicted()) == len(ours), "the evictions", timeout=400)
        assert evicted() == ours

        assert findings(cli, "--kubeconfig", node.kubeconfig) == {("node-pressure", f"node/{NODE}")}
        # A pod's own figure lags behind the evictions that it causes.
        wait_for(lambda: "The most memory goes to default/critical" in explained()["summary"], "the culprit")
        after = explained()
        assert [each["object"] for each in after["history"] if each["kind"] == "evicted"] == [
            f"pod/{each}" for each in ours
        ]
