"""The sweep over the Leases leaves alone those whose verdicts cannot have changed."""

from inspector.model.changes import Put
from inspector.model.kinds import LEASES
from inspector.queries.lease_verdicts import LeaseVerdicts
from tests.audit.harness import World
from tests.calls import calls_in
from tests.lab import objects as o


def swept(count):
    world = World(*(make(f"n{number}") for number in range(count) for make in (o.node, o.lease)))
    verdicts = LeaseVerdicts(world.store)
    verdicts.sweep(world.now)
    return world, verdicts


def test_fresh_leases_cost_no_call():
    def calls(count):
        world, verdicts = swept(count)
        return calls_in(lambda: verdicts.sweep(world.now + 1))

    assert calls(100) == calls(1)


def test_a_lease_is_noticed_as_soon_as_it_is_late():
    world, verdicts = swept(1)
    changed = world.store.subscribe([LEASES])
    world.store.take(changed)
    renewed = world.store.heartbeats.renewals["kube-node-lease/n0"].last
    for silence, nodes in ((24.9, set()), (25.1, {"n0"})):
        world.store.apply(Put(LEASES, (), renewed + silence))
        verdicts.sweep(renewed + silence)
        assert world.store.take(changed) == nodes
