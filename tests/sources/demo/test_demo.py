import queue
import time

import pytest

from inspector.analysis.pods.allocation import allocatable, allocation
from inspector.model import kinds
from inspector.model.changes import Health
from inspector.model.kinds import BUDGETS, EVENTS, LEASES, NODES, PODS, WARNINGS
from inspector.model.node import OUT_OF_SERVICE
from inspector.sources.demo.apps import GPU
from inspector.sources.demo.pods import terminate
from inspector.sources.demo.source import STILL_AT, DemoSource
from inspector.store.store import Store
from tests.analysis.scenes import LOADED, records, store_of
from tests.lab import programs, wait_for


class Demo:
    """A demo on a clock of its own."""

    def __init__(self):
        self.now = STILL_AT
        self.source = DemoSource(follow=False, clock=lambda: self.now)
        self.cluster = self.source.cluster

    def run(self, seconds, step=2):
        for _ in range(seconds // step):
            self.now += step
            self.source.step()

    def store(self):
        return store_of((self.cluster.list(kind) for kind in LOADED), at=self.now)

    def volume(self, claim):
        return {row["node"]: row["state"] for row in records(self.store(), "volumes") if row["claim"] == claim}

    def taint(self, node, key):
        taints = self.cluster.get(NODES, node)["spec"].get("taints", [])
        self.cluster.patch(NODES, node, {"spec": {"taints": [*taints, {"key": key, "effect": "NoExecute"}]}})

    def taints(self, node):
        return [taint.key for taint in self.cluster.struct(NODES, node).spec.taints]

    def allowed(self, budget):
        return self.cluster.struct(BUDGETS, budget).status.disruptions_allowed


class Follower:
    def __init__(self, source, wanted):
        self.store, self._changes = Store(), queue.SimpleQueue()
        source.start(self._changes.put)
        for kind in wanted:
            source.want(kind)
        left = set(wanted)
        while left:
            self.store.apply(change := self._changes.get(timeout=90))
            left -= {change.kind} if isinstance(change, Health) else set()

    def current(self):
        while not self._changes.empty():
            self.store.apply(self._changes.get())
        return self.store


@pytest.fixture
def demo():
    demo = Demo()
    yield demo
    demo.source.stop()


def test_it_is_the_same_each_time(cli):
    first, second = (cli("get", "volumes", "--demo", "-o", "json", env={"PYTHONHASHSEED": seed}) for seed in (1, 2))
    assert (first.returncode, first.stderr, first.stdout) == (0, "", second.stdout)


def test_the_faults_are_ripe_at_the_start(demo):
    store = demo.store()
    stuck = sorted(
        (row["claim"], row["state"])
        for row in records(store, "volumes")
        if (not row["attached"] and row["attachment"]) or row["state"] == "blocked"
    )
    assert stuck == [
        ("data/data-kafka-2", "attach-failed"),
        ("data/data-kafka-2", "orphaned"),
        ("data/data-search-2", "attach-failed"),
        ("monitoring/grafana-data", "blocked"),
        ("shop/media-data", "blocked"),
    ]
    nodes = {row["name"]: row for row in records(store, "nodes")}
    unwell = {name: row["status"] for name, row in nodes.items() if row["status"] != "Ready"}
    assert unwell == {"worker-7": "NotReady", "worker-34": "Gone", "worker-4": "Ready,SchedulingDisabled"}
    renewed = {lease.name: lease.spec.renew_time.timestamp() - demo.now for lease in store.leases.values()}
    assert (renewed.pop("worker-7"), renewed.pop("worker-18") > 200) == (-720, True)
    assert all(-10 <= offset <= 0 for offset in renewed.values())
    assert (nodes["worker-15"]["pressure"], nodes["worker-12"]["attachSlotsUsed"]) == (["DiskPressure"], 24)
    assert (allocatable(store.nodes["gpu-2"], GPU), demo.allowed("payments/ledger")) == (7, 0)
    assert demo.taints("worker-24") == ["ebs.csi.aws.com/agent-not-ready"]
    assert {"Evicted", "FailedAttachVolume", "NodeNotReady"} <= {each["reason"] for each in demo.cluster.list(WARNINGS)}


def test_no_node_holds_more_than_it_has_room_for(demo):
    store = demo.store()
    for name, node in store.nodes.items():
        assert all(used <= allocatable(node, resource) for resource, used in allocation(store, name).requests.items())


def test_the_real_server_accepts_its_objects(demo, api_lab):
    validation = "Strict" if programs.MINOR >= 34 else "Ignore"  # the demo is a 1.34 cluster, with its fields
    for kind in (*LOADED, BUDGETS, kinds.DAEMON_SETS, EVENTS):
        unlike = {
            whole["metadata"]["name"].rpartition("-")[0] or whole["metadata"]["name"]: whole
            for whole in demo.cluster.list(kind)
        }
        for whole in list(unlike.values())[:60]:
            del whole["metadata"]["resourceVersion"]
            if kind.namespaced:
                whole["metadata"]["namespace"] = whole.get("involvedObject", {})["namespace"] = "default"
            path = kind.path(namespace="default")
            assert api_lab.request("POST", path, whole, dryRun="All", fieldValidation=validation)["kind"] == kind.kind


def test_every_kind_is_served_and_followed(demo):
    follower = Follower(demo.source, kinds.KINDS)
    demo.run(130)

    def equal():
        for kind in kinds.KINDS:
            versions = {key: each.metadata.resource_version for key, each in follower.current().all(kind).items()}
            assert sorted(versions.values()) == sorted(
                each["metadata"]["resourceVersion"] for each in demo.source.fetch_all(kind)
            ), kind
        return True

    wait_for(equal)
    assert all(follower.store.all(kind) for kind in (*LOADED, WARNINGS, kinds.NODE_IMAGES, kinds.POD_REFERENCES))


def test_with_follow_heartbeats_arrive_by_themselves():
    source = DemoSource(follow=True)
    follower = Follower(source, [LEASES])
    try:
        wait_for(lambda: follower.current().heartbeats.renewals["kube-system/kube-scheduler"].arrivals)
        assert source.now() == pytest.approx(time.time(), abs=60)
    finally:
        source.stop()


def test_what_is_fetched_is_a_copy_and_only_a_change_makes_a_new_version(demo):
    before = demo.source.fetch(NODES, "worker-1")
    demo.source.fetch(NODES, "worker-1")["metadata"]["labels"].clear()
    demo.cluster.patch(NODES, "worker-1", {"spec": {"unschedulable": None}})
    assert (demo.source.fetch(NODES, "worker-1"), demo.source.fetch(NODES, "worker-34")) == (before, None)
    assert {pod["spec"]["nodeName"] for pod in demo.source.fetch_all(PODS, "worker-1")} == {"worker-1"}


def test_a_pod_leaves_a_cordoned_node_with_its_volume(demo):
    demo.cluster.patch(NODES, "worker-26", {"spec": {"unschedulable": True}})
    terminate(demo.cluster, "monitoring/prometheus-1", demo.now)
    terminate(demo.cluster, "data/search-0", demo.now)
    demo.run(2)
    assert (demo.taints("worker-26"), demo.allowed("data/search")) == (["node.kubernetes.io/unschedulable"], 0)
    demo.run(30)
    pod = demo.cluster.struct(PODS, "monitoring/prometheus-1")
    assert (pod.ready, pod.spec.node_name != "worker-26", demo.allowed("data/search")) == (True, True, 1)
    assert demo.volume("monitoring/data-prometheus-1") == {pod.spec.node_name: "attached"}
    demo.cluster.patch(NODES, "worker-26", {"spec": {"unschedulable": None}})
    demo.run(2)
    assert demo.taints("worker-26") == []


def test_no_execute_leaves_only_the_daemons(demo):
    demo.taint("worker-1", "maintenance")
    demo.run(20)
    assert {pod["metadata"]["ownerReferences"][0]["kind"] for pod in demo.cluster.list(PODS, "worker-1")} == {
        "DaemonSet"
    }


def test_out_of_service_frees_a_dead_nodes_volumes(demo):
    demo.run(20)
    assert demo.volume("shop/data-db-0") == {"worker-7": "attached"}
    demo.taint("worker-7", OUT_OF_SERVICE)
    demo.run(30)
    for claim in ("shop/data-db-0", "shop/media-data"):
        states = demo.volume(claim)
        assert (states.pop("worker-7"), list(states.values())) == ("stale-in-use", ["attached"])
    assert demo.cluster.struct(PODS, "shop/db-0").ready


@pytest.mark.slow
def test_left_alone_another_node_dies_pods_turn_over_and_nothing_piles_up(demo):
    first = set(demo.cluster.structs(PODS))
    demo.run(120, step=4)
    assert not demo.cluster.struct(NODES, "worker-21").ready
    demo.run(7200, step=20)
    assert sorted(demo.volume("shop/sessions-data").values()) == ["attached", "blocked"]
    pods = set(demo.cluster.structs(PODS))
    assert len(pods - first) > 20
    assert len(pods) < len(first) + 30
    assert len(demo.cluster.structs(EVENTS)) <= 400
    assert any(
        "media-" in each["involvedObject"]["name"] and "Multi-Attach" in each["message"]
        for each in demo.cluster.list(WARNINGS)
    )
