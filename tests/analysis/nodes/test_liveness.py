"""The one verdict on a node, and where its named tests differ."""

import pytest

from inspector.analysis.nodes.liveness import NodeState, liveness
from inspector.model import kinds
from tests.audit.harness import World, dead, machine, running
from tests.lab import objects

FENCE = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
SHUTDOWN = "node.cloudprovider.kubernetes.io/shutdown:NoSchedule"
TESTS = ("ready", "down", "dead", "unresponsive", "running", "fenceable")


def verdict(world):
    found = liveness(world.store, "a", world.now)
    return found.state, {name for name in TESTS if getattr(found, name)}


@pytest.mark.parametrize(
    ("options", "state", "holds"),
    [
        ({}, NodeState.READY, "ready running"),
        ({"renewed": 90}, NodeState.LEASE_EXPIRED, "ready unresponsive"),
        ({"ready": False}, NodeState.NOT_READY, "down running"),
        ({"ready": False, "renewed": 30}, NodeState.NOT_READY, "down"),
        ({"ready": False, "taints": [SHUTDOWN]}, NodeState.NOT_READY, "down running"),
        ({"ready": False, "renewed": 90}, NodeState.SILENT, "down dead unresponsive fenceable"),
        (
            {"ready": False, "renewed": 30, "taints": [SHUTDOWN]},
            NodeState.DECLARED_OFF,
            "down dead unresponsive fenceable",
        ),
        ({"ready": False, "renewed": 30, "taints": [FENCE]}, NodeState.DECLARED_OFF, "down dead unresponsive"),
        ({"ready": "Unknown", "renewed": 900}, NodeState.UNREACHABLE, "down dead unresponsive fenceable"),
        ({"ready": "Unknown"}, NodeState.UNREACHABLE, "down dead unresponsive running"),
    ],
)
def test_conditions_leases_and_taints_give_one_state(options, state, holds):
    renewed = options.get("renewed", 0)
    node = machine("a", **options)[0]
    assert verdict(World(node, objects.lease("a", renewed=renewed, written=renewed))) == (state, set(holds.split()))


@pytest.mark.parametrize("written", [None, 3])
def test_a_slow_clock_is_not_silence(written):
    lease = objects.lease("a", renewed=300, written=written)
    assert verdict(World(machine("a")[0], lease))[0] is NodeState.READY
    assert verdict(World(machine("a", ready=False)[0], lease))[0] is NodeState.NOT_READY


def test_a_node_is_gone_only_with_proof():
    assert verdict(World(running("web", "a"))) == (NodeState.GONE, {"down"})
    assert verdict(World(running("web", "a"), without=[kinds.NODES])) == (NodeState.UNKNOWN, set())


def test_a_lease_from_a_clock_that_runs_ahead_is_no_sign_of_life():
    node, _, csi_node = dead("a")
    assert "running" not in verdict(World(node, machine("a", renewed=-3000)[1], csi_node))[1]
