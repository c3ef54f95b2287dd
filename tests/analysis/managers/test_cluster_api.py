"""When Cluster API gives up a Machine, and what its drain waits for."""

import pytest

from inspector.model import kinds
from inspector.model.changes import Health
from inspector.model.coverage import COMPLETE
from tests.analysis.managers.scenes import HOUR, budget, life, live, pod
from tests.audit.harness import World, deleted
from tests.lab import managers as m
from tests.lab import objects as o

DRAIN = "cluster.x-k8s.io/drain"
OLDER = {"apiVersion": "cluster.x-k8s.io/v1beta1", "spec": {"nodeStartupTimeout": "1h30m0s"}}
TOO_MANY = o.condition("RemediationAllowed", False, "TooManyUnhealthy")


def joining(*items, machine=None, **more):
    """A Machine that was made an hour ago, and has no Node."""
    new = m.machine("new", phase="Provisioned", age=HOUR, **machine or {})
    return World(live(m.machine_node("a")), new, *items, **more)


@pytest.mark.parametrize(
    ("checks", "machine", "minutes", "words"),
    [
        ([m.health_check()], {}, -50, "MachineHealthCheck default/workers counts it as unhealthy from"),
        ([m.health_check(seconds=2 * HOUR)], {}, 60, "default/workers"),
        ([o.merge(m.health_check(), OLDER)], {}, 30, "default/workers"),
        ([m.health_check("a", seconds=0), m.health_check("b", seconds=9000), m.health_check("c")], {}, -50, "/c "),
        ([m.health_check(pool="other"), m.health_check("x", cluster="other")], {}, None, "No MachineHealthCheck"),
        ([m.health_check(seconds=0)], {}, None, "timeout of 0"),
        ([m.health_check(conditions=[TOO_MANY])], {}, None, "too many of its Machines"),
        ([m.health_check()], {"annotations": {"cluster.x-k8s.io/skip-remediation": ""}}, None, "waits for ever"),
    ],
)
def test_when_a_machine_is_given_up(checks, machine, minutes, words):
    world = joining(checks, machine=machine)
    at = life(world, "new").joining.given_up_at
    assert (at and round((at - world.now) / 60)) == minutes
    assert words in world.says("node-not-joining") and "Karpenter" not in world.says("node-not-joining")


def test_the_wait_starts_again_when_the_machine_is_there():
    world = joining(m.health_check(), machine={"conditions": [o.condition("InfrastructureReady", True, ago=240)]})
    assert round((life(world, "new").joining.given_up_at - world.now) / 60) == 6


def test_the_finding_follows_the_checks_as_they_are_read():
    world = joining(without=[kinds.MACHINE_HEALTH_CHECKS])
    assert "were not read" in world.says("node-not-joining")
    world.store.apply(Health(kinds.MACHINE_HEALTH_CHECKS, COMPLETE, world.now))
    assert "No MachineHealthCheck" in world.settle().says("node-not-joining")
    assert "default/workers" in world.put(m.health_check()).says("node-not-joining")


def held(*items, node=None, **machine):
    world = World(live(m.machine_node("a", **node or {})), deleted(m.machine("m", "a", **machine), HOUR), *items)
    deletion = life(world).deletion
    return str(deletion.step), [str(each.kind) for each in deletion.obstacles]


def labelled(value):
    return o.merge(pod("db"), {"metadata": {"labels": {DRAIN: value}}})


def test_what_the_drain_skips_and_waits_for():
    assert held(pod("db"), budget("db")) == ("drain", ["pod-disruption-budget"])
    assert held(labelled("wait-completed"), budget("db")) == ("drain", ["wait-completed"])
    assert held(labelled("Skip"), budget("db")) == ("terminate", [])
    no_drain = {"machine.cluster.x-k8s.io/exclude-node-draining": ""}
    assert held(pod("db"), budget("db"), annotations=no_drain) == ("terminate", [])


def test_pods_that_cannot_end_do_not_hold_an_unreachable_node():
    going = deleted(pod("db"), 600)
    assert held(going) == ("drain", ["terminating"])
    assert held(going, node={"status": {"conditions": o.node_conditions("Unknown")}}) == ("terminate", [])
