import random

import pytest

from inspector.analysis.nodes.agents import Role, role_of
from inspector.model import kinds
from inspector.model.refs import ObjectRef
from tests.audit.agent_objects import agent, crashing, daemon_set, machines, not_ready, without_sandbox
from tests.audit.harness import World, dead, deleted, machine, running
from tests.audit.test_incremental import from_scratch
from tests.lab import objects as o

RULE = "node-agent-failing"
IPAMD = "add cmd: Error received from AddNetwork gRPC call: dial tcp 127.0.0.1:50051: connect: connection refused"


def findings(world, rule):
    return [each for each in world.auditor.findings() if each.rule == rule]


@pytest.mark.parametrize(
    ("role", "names"),
    [
        (Role.NETWORK, "aws-node calico-node rke2-canal cilium kube-flannel-ds-amd64 weave-net ovnkube-node anetd"),
        (Role.PROXY, "kube-proxy kube-proxy-windows"),
        (Role.DNS, "node-local-dns nodelocaldns"),
        (Role.DEVICES, "nvidia-device-plugin-daemonset intel-gpu-plugin"),
        (
            Role.OTHER,
            "aws-node-termination-handler cilium-envoy cilium-node-init fluent-bit kube-rbac-proxy etcd-backup",
        ),
    ],
)
def test_an_agent_is_known_by_its_name(role, names):
    assert {role_of(f"kube-system/{name}") for name in names.split()} == {role}


def test_a_plugin_that_crashes_everywhere_is_the_cause_and_no_node_is_cordoned():
    world = World([(not_ready(name), crashing("calico-node", name)) for name in "abc"])
    for finding in findings(world, "node-not-ready") + findings(world, RULE):
        assert "calico-node" in finding.cause and "all of its 3 nodes" in finding.cause
        assert "roll it back" in finding.remedy and "ordon" not in finding.remedy and not finding.action
        assert finding.command.endswith(f"logs -n kube-system calico-node-{finding.node} -c app --previous")
    assert "calico-node-a is crashing" in world.told(kinds.NODES, "a").splitlines()[1]


def test_one_bad_node_has_one_finding_with_the_pods_that_wait():
    healthy = [agent("aws-node", name) for name in "bc"]
    world = World(machines(), crashing("aws-node", "a"), healthy, without_sandbox("web", "a", IPAMD))
    assert world.alarms == [RULE]
    says = world.says(RULE)
    assert "works on 2 other nodes" in says and "default/web gets no sandbox" in says and "roll" not in says.lower()
    assert world.one(RULE).action == "cordon"
    assert world.explanation(kinds.PODS, "default/web").findings == [world.one(RULE)]


def test_a_pods_own_sandbox_error_is_not_put_down_to_the_plugin():
    own = without_sandbox("web", "a", "cannot find a network-attachment-definition (storage) in namespace (default)")
    assert World(machines(), crashing("cilium", "a"), own).alarms == [RULE, "pods-not-starting"]


@pytest.mark.parametrize(
    ("revisions", "verdict", "remedy"),
    [((2, 1, 1), "bad rollout", "back (kubectl rollout undo)"), ((1, 2, 2), "old revision", "Delete the pod")],
)
def test_a_rollout_that_stops_at_its_first_node_is_not_that_nodes_fault(revisions, verdict, remedy):
    pods = [agent("kube-proxy", name, revision=each) for name, each in zip("bc", revisions[1:], strict=True)]
    world = World(machines(), pods, crashing("kube-proxy", "a", revision=revisions[0]))
    assert verdict in world.says(RULE) and remedy in world.says(RULE) and not world.one(RULE).action


def test_the_verdict_follows_the_other_nodes():
    world = World(machines(), crashing("logs", "a", revision=2), [agent("logs", each, revision=1) for each in "bc"])
    assert "works on 2 other nodes, so the cause is likely on this one" in world.put(
        agent("logs", "b", revision=2)
    ).says(RULE)


@pytest.mark.parametrize(
    "items",
    [
        lambda: (machines(), agent("cilium", "a", "unready", ago=40, revision=2), agent("cilium", "b", revision=1)),
        lambda: (machines(), agent("cilium", "a", "ContainerCreating", ago=40, revision=2)),
        lambda: (machines(), crashing("cilium", "a", ago=20, said="back-off 10s restarting failed container")),
        lambda: (machine("a", age=100), crashing("aws-node", "a", ago=100)),
        lambda: (machines(), o.pod("web", "a", waiting="CrashLoopBackOff")),
        lambda: (machines(), daemon_set("kube-proxy", nodeSelector={"none": "such"}), running("web", "a")),
        lambda: (machines(), daemon_set("kube-proxy"), agent("kube-proxy", "b"), running("web", "a")),
        lambda: (machines("a"), daemon_set("aws-node"), agent("cilium", "a"), running("web", "a")),
    ],
    ids=["rollout", "pull", "one crash", "new node", "workload", "replaced", "between two pods", "other plugin"],
)
def test_healthy_look_alikes_are_silent(items):
    assert World(items()).rules == []


def test_agents_that_only_follow_their_node_are_not_reported():
    assert World(dead("a"), crashing("cilium", "a")).alarms == ["node-unreachable"]
    assert World(not_ready("a", "container runtime is down"), crashing("logs", "a")).alarms == ["node-not-ready"]
    follower = crashing("logs", "a", host_network=False)
    assert World(not_ready("a"), follower, crashing("cilium", "a")).one(RULE).object.name == "cilium-a"


def test_a_long_back_off_counts_though_each_start_makes_the_pod_ready():
    world = World(machines(), crashing("logs", "a", ago=5, said="back-off 5m0s restarting failed container=app"))
    assert (world.alarms, world.one(RULE).since) == ([RULE], None)


def test_an_agent_that_is_not_ready_is_reported_in_time_with_its_probe():
    pod = agent("calico-node", "a", "unready", ago=250)
    world = World(machines(), pod, o.event(pod, "Unhealthy", "Readiness probe failed: BIRD is not ready"))
    assert world.rules == []
    assert "BIRD is not ready" in world.wait(60).says(RULE)


def test_the_remedy_follows_how_the_agent_fails():
    assert "raise its request" in World(machines(), crashing("logs", "a", ended="OOMKilled")).says(RULE)
    pull = agent("logs", "a", "ErrImagePull", said="429 Too Many Requests")
    world = World(machines(), pull)
    assert world.alarms == [RULE] and "through a mirror" in world.says(RULE) and not world.one(RULE).command


def test_kube_proxy_comes_before_the_plugin_that_needs_it():
    world = World(not_ready("a"), crashing("aws-node", "a"), crashing("kube-proxy", "a"))
    assert world.one("node-not-ready").remedy.startswith("Start with pod kube-system/kube-proxy-a.")


def test_a_plugin_with_an_unknown_name_is_only_suspected():
    assert "if that is the network plugin" in World(not_ready("a"), crashing("fabric", "a")).says("node-not-ready")
    beside_a_known_one = World(not_ready("a"), crashing("fabric", "a"), agent("cilium", "a"))
    assert "fabric" not in beside_a_known_one.says("node-not-ready")


def test_a_missing_plugin_is_traced_to_its_daemon_set():
    tainted = not_ready("a", taints=["gpu=true:NoSchedule"]), machine("b"), agent("calico-node", "b")
    world = World(tainted, daemon_set("calico-node"))
    for rule in (RULE, "node-not-ready"):
        assert "does not tolerate the taint gpu=true:NoSchedule" in world.says(rule)
    world.put(daemon_set("calico-node", nodeSelector={"net": "calico"}))
    assert "does not select this node" in world.says(RULE)
    assert "has pods on other nodes, but none on a" in World(tainted, without=[kinds.DAEMON_SETS]).says(
        "node-not-ready"
    )


def test_a_missing_kube_proxy_is_reported_once_it_lasts():
    world = World(machines("ab"), daemon_set("kube-proxy"), agent("kube-proxy", "b"), running("web", "a"))
    assert "a has no pod of its Service proxy" in world.wait(70).says(RULE)
    assert world.put(agent("kube-proxy", "a")).rules == []


def test_a_file_without_any_pod_of_the_daemon_set_proves_nothing():
    items = machine("a", taints=["gpu:NoSchedule"]), daemon_set("kube-proxy"), running("web", "a")
    assert (World(items).rules, World(items, assumed=True).rules) == ([RULE], [])


def test_a_device_plugin_explains_the_devices_that_are_gone():
    gpus = {"capacity": {"nvidia.com/gpu": "8"}, "allocatable": {"nvidia.com/gpu": "0"}}
    world = World(machine("a", status=gpus), crashing("nvidia-device-plugin", "a"))
    assert world.alarms == [RULE] and "offers none of its nvidia.com/gpu" in world.says(RULE)


def test_a_control_plane_pod_is_compared_with_those_of_the_other_nodes():
    def static(pod):
        mirror = {"annotations": {"kubernetes.io/config.mirror": "1"}, "ownerReferences": []}
        return o.merge(pod, {"metadata": mirror})

    world = World(machines("ab"), static(crashing("etcd", "a")), static(agent("etcd", "b")))
    assert world.one(RULE).object == ObjectRef("pod", "kube-system/etcd-a")
    assert "works on 1 other node," in world.says(RULE) and "manifest" in world.says(RULE)


def test_a_csi_plugin_keeps_its_own_rule_and_tells_a_rollout():
    pods = crashing("ebs-csi-node", "a", revision=2), agent("ebs-csi-node", "b", revision=1)
    world = World(machines("ab"), pods)
    assert world.alarms == ["csi-plugin-down"]
    assert "bad rollout" in world.says("csi-plugin-down") and "restart it" not in world.says("csi-plugin-down")


def test_a_cluster_without_any_plugin_is_told_to_install_one():
    assert "install one" in World(not_ready("a"), agent("kube-proxy", "a")).one("node-not-ready").remedy
    assert "No node has" not in World(not_ready("a"), running("web", "a")).says("node-not-ready")


def test_a_teardown_that_fails_and_a_startup_taint_are_tied_to_the_plugin():
    pod = deleted(running("web", "a"), 600)
    stuck = pod, o.event(pod, "FailedKillPod", "failed to destroy network for sandbox: unable to connect to Cilium")
    world = World(machine("a", taints=["node.cilium.io/agent-not-ready:NoSchedule"]), stuck, crashing("cilium", "a"))
    for rule in ("pod-stuck-terminating", "startup-taint-stuck"):
        assert "kube-system/cilium-a" in world.one(rule).cause and "logs" in world.one(rule).command


@pytest.mark.parametrize("seed", range(3))
def test_incremental_equals_from_scratch(seed):
    chance, world, seen = random.Random(seed), World(machines()), set()
    for step in range(150):
        node, name = chance.choice("abc"), chance.choice(["kube-flannel", "kube-proxy", "logs"])
        state = chance.choice(["ready", "unready", "CrashLoopBackOff", "ErrImagePull"])
        addresses = [{"type": "InternalIP", "address": f"10.0.0.{chance.randrange(3)}"}]
        ranges = {"podCIDRs": [f"10.1.{chance.randrange(4)}.0/24"] * chance.randrange(2)}
        items = [
            agent(name, node, state, ago=chance.choice([10, 900]), revision=chance.randint(1, 2)),
            agent(name, node, state),
            machine(node, status={"addresses": addresses}, spec=ranges, taints=["x:NoSchedule"] * chance.randrange(2)),
            not_ready(node, spec=ranges),
            daemon_set(name, nodeSelector=chance.choice([{}, {"no": "such"}])),
            without_sandbox(f"web-{node}", node, IPAMD),
        ]
        (world.put if chance.random() < 0.8 else world.remove)(chance.choice(items))
        world.wait(chance.choice([0, 0, 40]))
        assert world.auditor.findings() == from_scratch(world).findings(), step
        seen.update(world.rules)
    assert {RULE, "node-address-conflict"} <= seen
