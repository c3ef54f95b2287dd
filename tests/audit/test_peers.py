import random
from ipaddress import ip_network
from itertools import combinations

import pytest

from inspector.analysis.nodes.addresses import Claim, conflicts
from inspector.audit.finding import Severity
from inspector.model import kinds
from tests.audit.agent_objects import agent, crashing, machines, not_ready, without_sandbox
from tests.audit.harness import DAY, World, machine
from tests.lab import objects as o

CONFLICT, UNLIKE = "node-address-conflict", "node-unlike-peers"
NO_SUBNET = "loadFlannelSubnetEnv failed: open /run/flannel/subnet.env: no such file or directory"


def at(name, *addresses, **more):
    return machine(name, status={"addresses": [{"type": "InternalIP", "address": each} for each in addresses]}, **more)


def ranged(name, *cidrs, **more):
    return machine(name, spec={"podCIDRs": list(cidrs)}, **more)


def test_nodes_with_one_address_share_one_finding_that_each_shows():
    world = World(at("a", "10.0.2.15"), at("b", "10.0.2.15"), at("c", "10.0.2.16"))
    assert world.alarms == [CONFLICT]
    assert "2 nodes (a and b) report the same InternalIP, 10.0.2.15" in world.says(CONFLICT)
    assert "--node-ip" in world.told(kinds.NODES, "b") and "--node-ip" not in world.told(kinds.NODES, "c")
    assert world.put(at("b", "10.0.2.17")).rules == []


def test_two_spellings_of_an_ipv6_address_are_one():
    assert World(at("a", "10.0.0.1", "fd00::1"), at("b", "10.0.0.2", "fd00:0::1")).alarms == [CONFLICT]


@pytest.mark.parametrize("other", ["10.244.1.0/24", "10.244.1.128/25", "10.244.0.0/23"])
def test_pod_ranges_overlap(other):
    world = World(ranged("a", "10.244.1.0/24"), ranged("b", other), ranged("c", "10.244.2.0/24"))
    assert world.alarms == [CONFLICT] and world.one(CONFLICT).other_nodes == ("a", "b")


def test_the_nodes_in_conflict_are_those_that_the_standard_library_finds():
    chance = random.Random(1)
    for _ in range(50):
        cidrs = [f"10.0.{chance.randrange(64)}.0/{chance.randrange(21, 26)}" for _ in range(8)]
        claims = [Claim(f"n{i}", cidr, for_pods=True) for i, cidr in enumerate(cidrs)]
        pairs = combinations([(each.node, ip_network(each.text, strict=False)) for each in claims], 2)
        expected = {name for (a, one), (b, other) in pairs if one.overlaps(other) for name in (a, b)}
        assert {name for each in conflicts(claims) for name in each.nodes} == expected


def test_an_address_that_a_dead_node_had_and_one_in_a_pod_range_are_information():
    gone = at("old", "10.0.0.1")
    gone[0]["status"]["conditions"] = o.node_conditions("Unknown", ago=900)
    assert World(gone, at("new", "10.0.0.1")).one(CONFLICT).severity is Severity.INFO
    assert World(ranged("a", "192.168.1.0/24"), at("b", "192.168.1.7")).one(CONFLICT).severity is Severity.INFO


def test_one_machine_under_two_names_is_information():
    def named(name, boot):
        status = {"addresses": [{"type": "InternalIP", "address": "10.0.0.1"}], "nodeInfo": {"bootID": boot}}
        return machine(name, spec={"providerID": "cloud://1"}, status=status)

    world = World(named("a", "1"), named("a.internal", "1"))
    assert world.alarms == [] and "one machine" in world.says(CONFLICT)
    assert world.put(named("a.internal", "2")).alarms == [CONFLICT]


@pytest.mark.parametrize(
    "items",
    [
        lambda: (at("a", "10.0.0.1"), at("b", "10.0.0.1", age=30)),
        lambda: (at("a", "10.0.0.1", "172.17.0.1"), at("b", "10.0.0.2", "172.17.0.1")),
        lambda: (at("a", "***HIDDEN***"), at("b", "***HIDDEN***")),
        lambda: [at(name, "10.0.0.1", labels={"type": "virtual-kubelet"}) for name in "ab"],
        machines,
        lambda: (ranged("a", "10.244.0.0/24", "fd00::/64"), ranged("b", "10.244.1.0/24", "fd00:0:0:1::/64")),
        lambda: (ranged("a", "10.244.0.0/24"), machine("b")),
        lambda: (ranged("a", "10.244.0.0/24"), machine("b", age=30), crashing("kube-flannel", "b", ago=30)),
    ],
    ids=["just joined", "bridge", "hidden", "virtual", "no ranges", "dual stack", "range unused", "range to come"],
)
def test_healthy_addresses_are_silent(items):
    assert World(items()).rules == []


def test_a_missing_range_is_the_one_finding_for_the_plugin_and_its_pods():
    bare = machine("b")
    world = World(
        ranged("a", "10.244.0.0/24"), bare, crashing("kube-flannel", "b"), without_sandbox("web", "b", NO_SUBNET)
    )
    assert world.alarms == [CONFLICT]
    assert "b has no podCIDR, while 1 other node has one. That is why pod" in world.says(CONFLICT)
    assert "--allocate-node-cidrs" in world.says(CONFLICT)
    world.put(o.event(bare[0], "CIDRNotAvailable", "Node b status is now: CIDRNotAvailable", type="Normal"))
    assert world.one(CONFLICT).remedy.startswith("Widen") and "CIDRNotAvailable" in world.says(CONFLICT)
    assert world.put(ranged("b", "10.244.1.0/24")).alarms == ["node-agent-failing"]


def test_a_missing_range_is_not_blamed_for_a_plugin_that_uses_none():
    assert World(ranged("a", "10.244.0.0/24"), machine("b"), crashing("aws-node", "b")).rules == ["node-agent-failing"]
    bare = machine("b")
    refused = o.event(bare[0], "CIDRNotAvailable", type="Normal")
    world = World(ranged("a", "10.244.0.0/24"), bare, agent("calico-node", "b"), refused)
    assert (world.rules, world.alarms) == ([CONFLICT], [])


def test_a_cluster_without_ranges_is_blamed_only_for_a_plugin_that_needs_them():
    for plugin, blamed in (("kube-flannel", True), ("calico-node", False)):
        assert (
            "No node has a podCIDR" in World(not_ready("a"), crashing(plugin, "a")).says("node-not-ready")
        ) is blamed


def pooled(name, kernel="6.1.140", *, pool="main", allocatable="15Gi", since=30 * DAY, ready=True, capacity=None):
    status = {
        "nodeInfo": {"kernelVersion": kernel},
        "capacity": capacity or {},
        "allocatable": {"memory": allocatable},
        "conditions": o.node_conditions(ready, ago=since),
    }
    return machine(name, labels={"agentpool": pool}, status=status, age=60 * DAY)


def test_a_node_that_was_left_behind_is_information():
    world = World([pooled(name) for name in "abc"], pooled("d", "5.15.0", allocatable="16284Mi"))
    assert (world.rules, world.alarms) == ([UNLIKE], [])
    assert "d runs kernel 5.15.0, where 3 peers have 6.1.140. It reserves 100Mi of memory" in world.says(UNLIKE)


def test_a_sick_node_is_compared_even_during_a_rollout():
    world = World([pooled(name) for name in "ab"], pooled("c", "6.1.150", since=600, ready=False))
    assert "kernel 6.1.150" in world.says(UNLIKE) and "may explain" in world.says(UNLIKE)


@pytest.mark.parametrize(
    "odd",
    [
        lambda: pooled("d", "6.1.150", since=600),
        lambda: (pooled("d", "5.15.0"), pooled("e", since=600)),
        lambda: pooled("d", "5.15.0", pool="gpu"),
        lambda: (pooled("d", "5.15.0"), pooled("e", "5.15.0")),
        lambda: pooled("d", allocatable="60Gi", capacity={"memory": "64Gi"}),
        lambda: pooled("d", allocatable="11Gi", capacity={"hugepages-2Mi": "4Gi"}),
        lambda: pooled("d", allocatable="15300Mi"),
    ],
    ids=["first of a rollout", "last of a rollout", "own pool", "two kinds", "larger", "huge pages", "nearly alike"],
)
def test_healthy_differences_are_silent(odd):
    assert World([pooled(name) for name in "abc"], odd()).rules == []


def test_kubelets_that_share_a_machines_loopback_address_are_in_no_conflict():
    assert World(at("a", "127.0.0.1", "::1"), at("b", "127.0.0.1", "::1")).rules == []
