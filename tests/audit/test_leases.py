"""A stalled control plane, a stopped scheduler, and clocks that only look like silence."""

import pytest

from inspector.analysis.nodes.heartbeat import LeaseState, node_heartbeat
from inspector.audit.finding import Severity
from inspector.model.changes import Health, Put
from inspector.model.coverage import Coverage, State
from inspector.model.kinds import LEASES
from inspector.views.gaps import gaps
from tests.audit.harness import World, machine, running
from tests.lab import objects as o

NODES = "abc"


def api_server(**more):
    labels = {"apiserver.kubernetes.io/identity": "kube-apiserver"}
    return o.lease("apiserver-x", "kube-system", duration=3600, labels=labels, **more)


def leader(name, **more):
    return o.lease(name, "kube-system", duration=15, **more)


def released(name, ago):
    return o.lease(name, "kube-system", renewed=ago, duration=1, spec={"holderIdentity": ""})


def states(world):
    return {node_heartbeat(world.store, name, world.now).state for name in NODES}


@pytest.mark.parametrize("witness", [api_server, lambda **more: leader("kube-controller-manager", **more)])
def test_when_no_lease_is_renewed_only_the_control_plane_is_blamed(witness):
    world = World([machine(name, renewed=300) for name in NODES], witness(renewed=305), leader("x", renewed=301))
    assert world.rules == ["control-plane-stalled"] and states(world) == {LeaseState.UNKNOWN}
    assert "the control plane has stalled" in gaps(world.store, [LEASES], world.now)[0]


def test_a_node_that_was_silent_before_the_stall_stays_so():
    world = World(machine("a", renewed=900), machine("b", renewed=300), api_server(renewed=300))
    assert [(each.rule, each.node) for each in world.auditor.findings()] == [
        ("control-plane-stalled", ""),
        ("lease-stale", "a"),
    ]


def test_nodes_that_all_fall_silent_under_a_working_server_are_blamed():
    world = World([machine(name, renewed=45) for name in NODES], api_server())
    assert world.rules == ["lease-stale"] * 3


def test_no_node_is_late_as_a_stall_begins_or_ends():
    world = World([machine(name, renewed=9) for name in NODES], api_server())
    for _ in range(60):
        assert set(world.wait(1, silent=NODES).rules) <= {"control-plane-stalled"}
    assert world.rules == ["control-plane-stalled"]
    for expected in ([], [], [], ["lease-stale"]):
        world.put(api_server(spec={"renewTime": world.time()}))
        assert world.rules == expected
        world.wait(10, silent="a")


def test_without_the_control_planes_leases_nodes_that_stay_ready_are_the_witness():
    world = World([machine(name, renewed=300) for name in NODES])
    coverage = Coverage(State.PARTIAL, namespaces=frozenset({"kube-node-lease"}), cached=True)
    world.store.apply(Health(LEASES, coverage, world.now))
    assert world.settle().rules == []
    world.store.apply(Put(LEASES, list(world.store.leases.values()), world.now, listed=True, confirmed=True))
    assert world.settle().rules == ["control-plane-stalled"]


@pytest.mark.parametrize("name", ["kube-scheduler", "kube-controller-manager"])
def test_a_control_plane_lease_that_was_given_up_is_critical_after_a_minute(name):
    world = World(machine("a"), released(name, 20), released("some-operator", 900))
    assert world.rules == []
    assert world.wait(50).one("leader-lease-expired").severity is Severity.CRITICAL
    assert "has had no holder for 70s" in world.says("leader-lease-expired")
    assert world.put(leader(name, spec={"renewTime": world.time()})).rules == []


def test_a_vacant_lease_follows_its_holders_pod():
    lease = o.lease("operator", "default", renewed=300, duration=15, holder="op-1_uuid")
    world, pod = World(machine("a"), lease), running("op-1", "a")
    assert world.one("leader-lease-expired").severity is Severity.INFO
    assert world.put(pod).one("leader-lease-expired").severity is Severity.WARNING
    assert world.remove(pod).one("leader-lease-expired").severity is Severity.INFO


def test_the_servers_own_time_shows_a_clock_in_one_reading():
    slow = World(machine("a"), o.lease("a", renewed=305, written=0))
    assert slow.rules == ["clock-skew"] and "5m behind" in slow.says("clock-skew")
    dead_and_fast = World(machine("a")[0], o.lease("a", renewed=-600, written=45))
    assert dead_and_fast.rules == ["clock-skew", "lease-stale"]


def test_in_a_file_a_working_controller_shows_that_an_old_lease_is_a_slow_clock():
    world = World(machine("a", renewed=305), machine("b"), leader("kube-controller-manager"), assumed=True)
    assert world.rules == ["clock-skew"] and "seems to be about 5m behind" in world.says("clock-skew")
