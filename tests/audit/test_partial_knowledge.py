"""A verdict claims no more than what was read shows."""

import pytest

from inspector.analysis.managers.pools import all_pools
from inspector.analysis.rehearsal.fates import Mode, Scenario
from inspector.analysis.rehearsal.rehearse import rehearse
from inspector.analysis.scheduling.overlay import Overlay
from inspector.model import kinds
from inspector.model.changes import Health
from inspector.model.coverage import Coverage, State
from tests.audit.harness import DAY, World, dead
from tests.lab import managers as m
from tests.lab import objects as o


def test_an_incident_among_some_nodes_does_not_speak_of_the_whole_cluster():
    names = [f"n{index}" for index in range(12)]
    world = World([dead(name) for name in names])
    assert "12 of 12 nodes are" in world.one("nodes-failing-together").message
    world.store.apply(Health(kinds.NODES, Coverage(State.PARTIAL, nodes=frozenset(names)), world.now))
    message = world.settle().one("nodes-failing-together").message
    assert "12 of 12 known nodes are" in message
    assert "No healthy node is known" in message


def test_the_room_left_in_a_pool_is_not_worked_out_from_one_namespace():
    world = World(o.node("a"), o.node("b"))
    scenario = Scenario(Mode.DRAIN, ("a",))
    assert rehearse(Overlay(world.store), scenario).pools
    world.store.apply(Health(kinds.PODS, Coverage(State.PARTIAL, namespaces=frozenset({"default"})), world.now))
    assert not rehearse(Overlay(world.store), scenario).pools


@pytest.mark.parametrize(("status", "drifted"), [(None, None), ("True", 0), ("False", 1)])
def test_a_machine_that_does_not_say_whether_it_is_up_to_date_is_not_counted_as_such(status, drifted):
    conditions = [{"type": "UpToDate", "status": status}] if status else []
    world = World(m.machine_node("workers-1", age=DAY), m.machine("m", "workers-1", conditions=conditions))
    assert [pool.drifted for pool in all_pools(world.store, world.now)] == [drifted]
