"""Limits, registration, plugins and topology."""

from inspector.model import kinds
from tests.audit.harness import World, machine, running, waiting
from tests.audit.volume_objects import PLUGIN, SOCKET, ZONE, unschedulable, zonal
from tests.lab import objects as o

DATA = o.bound_volume("data")
REGISTRAR = {"containers": [o.container("node-driver-registrar")]}


def loaded(count, *more):
    names = [f"v{i}" for i in range(count)]
    volumes = [(o.bound_volume(name), o.attachment(name, "a"), running(name, "a", name)) for name in names]
    return World(machine("a", holds=names), volumes, more)


def test_the_limit_is_near_or_too_high():
    assert loaded(20).rules == []
    assert loaded(23).alarms == ["attach-limit"]
    world = loaded(24, DATA, o.attachment("data", "a", attach_error="still attaching"), waiting("db", "a", "data"))
    assert "25 of its 25" in world.says("attach-limit")
    assert "real limit may be lower" in world.says("attach-limit")


def test_a_limit_is_held_against_nodes_of_the_same_type():
    def fleet(limit, kind="m5"):
        limits = [("a", 25, "m5"), ("b", 25, "m5"), ("c", 26, "m5"), ("d", 25, "m5"), ("odd", limit, kind)]
        return World(
            machine(n, drivers={o.DRIVER: count}, labels={"node.kubernetes.io/instance-type": t})
            for n, count, t in limits
        )

    assert fleet(12).one("attach-limit").node == "odd"
    assert "no attach limit on odd, where most m5 nodes report 25" in fleet(None).says("attach-limit")
    assert fleet(12, "t3").rules == []
    assert World(machine(name, drivers={"efs.csi.aws.com": None}) for name in "abc").rules == []


def test_the_limit_in_the_nodes_own_status_is_not_used():
    status = {"allocatable": {"attachable-volumes-aws-ebs": "1"}, "capacity": {"attachable-volumes-aws-ebs": "39"}}
    assert (
        World(
            machine("a", holds=["data"], status=status), DATA, o.attachment("data", "a"), running("db", "a", "data")
        ).rules
        == []
    )


def test_a_driver_that_is_not_registered_here_is_the_one_cause():
    error = o.attachment("data", "a", attach_error=f"CSINode a does not contain driver {o.DRIVER}")
    plugin = o.pod("agent-x", "a", owner=PLUGIN, waiting="CrashLoopBackOff")
    world = World(
        machine("a", drivers={}), machine("b"), machine("c"), DATA, error, waiting("db", "a", "data"), PLUGIN, plugin
    )
    assert world.rules == ["csi-driver-missing"]
    assert "on 2 other nodes but not on a. Its plugin pod default/agent-x is CrashLoopBackOff" in world.says(
        "csi-driver-missing"
    )


def test_a_driver_that_nobody_needs_or_that_is_still_starting_is_not_missing():
    assert World(machine("a", drivers={}), machine("b"), running("web", "a")).rules == []
    assert World(machine("a", drivers={}, age=90), DATA, waiting("db", "a", "data", ago=80)).rules == []


def test_a_csinode_of_an_earlier_node_and_then_none():
    node, lease, csinode = machine("a")
    csinode["metadata"]["ownerReferences"][0]["uid"] = "earlier"
    world = World(node, lease, csinode, machine("b"))
    assert world.alarms == ["csinode-owner"]
    assert world.remove(csinode).alarms == ["csinode-missing"]
    assert World(node, lease, without=[kinds.CSI_NODES]).rules == []
    assert World(machine("a", age=20)[:2], machine("b")).rules == []


def test_a_plugin_is_kept_off_although_the_csinode_lists_its_driver():
    tainted = machine("a", taints=["dedicated=gpu:NoSchedule"])
    world = World(tainted, PLUGIN)
    assert "does not tolerate the taint dedicated=gpu:NoSchedule" in world.says("csi-plugin-down")
    assert world.put(o.pod("agent-x", "a", owner=PLUGIN)).rules == []
    assert (
        World(tainted, PLUGIN)
        .put(o.daemonset("agent", pod_spec=SOCKET | {"tolerations": [{"operator": "Exists"}]}))
        .rules
        == []
    )


def test_the_kubelet_says_that_it_does_not_know_the_driver():
    pod = waiting("db", "a", "data")
    event = o.event(pod, "FailedMount", f"driver name {o.DRIVER} not found in the list of registered CSI drivers")
    world = World(
        machine("a", holds=["data"]), DATA, o.attachment("data", "a"), pod, event, without=[kinds.DAEMON_SETS]
    )
    assert world.rules == ["csi-plugin-down"]
    assert "although the CSINode lists it" in world.says("csi-plugin-down")


def test_a_plugin_pod_that_crashes_is_down_but_one_that_restarts_or_is_hidden_is_not():
    assert World(machine("a"), o.pod("x", "a", spec=REGISTRAR, waiting="CrashLoopBackOff")).alarms == [
        "csi-plugin-down"
    ]
    assert World(machine("a"), PLUGIN, waiting("agent-x", "a", ago=20, owner=PLUGIN)).rules == []
    assert World(machine("a", taints=["dedicated=gpu:NoSchedule"]), o.daemonset("logs")).rules == []


def test_volumes_in_different_zones_fit_no_node():
    rest = (machine("a", zone="a"), machine("b", zone="b"), zonal("one", "a"), zonal("two", "b"))
    world = World(rest, unschedulable("one", "two"))
    assert f"volume one needs {ZONE}=a; volume two needs {ZONE}=b" in world.says("volume-topology")
    assert "node a can take it" in World(rest, unschedulable("one")).says("pod-unschedulable").lower()
    assert World(rest, unschedulable("one", "two", ago=10)).rules == []


def test_a_zone_without_a_node_gets_one():
    world = World(machine("a", zone="a"), zonal("data", "b"), unschedulable("data"))
    assert world.alarms == ["volume-topology"]
    assert "cordoned or not Ready: b" in world.put(machine("b", zone="b", unschedulable=True)).says("volume-topology")
    assert world.put(machine("b", zone="b")).rules == ["pod-unschedulable"]  # until the scheduler binds it


def test_a_pod_is_bound_where_its_volume_cannot_be():
    pod = (zonal("data", "b"), waiting("db", "a", "data", ago=100))
    assert f"this node has {ZONE}=a" in World(machine("a", zone="a"), pod).says("volume-topology")
    assert f"lacks the label {ZONE}" in World(machine("a"), pod).says("volume-topology")


def test_without_daemonsets_the_plugin_pods_of_peers_tell():
    peer = (machine("b"), o.pod("plugin-b", "b", spec=REGISTRAR))
    world = World(machine("a", taints=["dedicated=gpu:NoSchedule"]), peer, without=[kinds.DAEMON_SETS])
    assert "does not tolerate the taint dedicated=gpu:NoSchedule" in world.says("csi-plugin-down")
    assert World(machine("a"), peer, without=[kinds.DAEMON_SETS]).rules == []
    stuck = (machine("a", holds=["data"]), DATA, o.attachment("data", "a"), waiting("db", "a", "data"))
    assert World(stuck, peer, without=[kinds.DAEMON_SETS]).rules == ["csi-plugin-down"]


def test_a_daemonset_for_another_platform_says_nothing_of_a_hidden_plugin():
    windows = o.daemonset("agent-windows", pod_spec=SOCKET, node_selector={"kubernetes.io/os": "windows"})
    assert World(machine("a", taints=["dedicated=gpu:NoSchedule"]), windows).rules == []
