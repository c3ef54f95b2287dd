"""The work for one node, or one pod, must not grow with the cluster. Calls are counted, never time."""

import pytest

from inspector.audit.auditor import Auditor
from inspector.config.settings import Settings
from inspector.model import kinds
from tests.audit.harness import World, dead, machine, running, waiting
from tests.audit.history_objects import logged, of, stuck
from tests.audit.volume_objects import measured, unschedulable
from tests.calls import calls_in
from tests.lab import objects as o

SHARED = o.bound_volume("data", modes=["ReadWriteMany"])


def sharing(name):
    return machine(name, holds=["data"]), o.attachment("data", name), running(name, name, "data"), SHARED


def sharing_when_dead(name):
    return dead(name, holds=["data"]), *sharing(name)[1:]


def contending(name):
    holder = (machine("a", holds=["data"]), o.attachment("data", "a"), running("db", "a", "data"))
    return machine(name), waiting(name, name, "data"), o.bound_volume("data"), holder


def awaiting(name):
    return sharing(name), machine(f"new-{name}", in_use=["data"]), waiting(f"new-{name}", f"new-{name}", "data")


def filling(name):
    return machine(name), measured(name, 95)


def guarded(name):
    budget = o.pdb(name, selector={"app": name}, min_available=1, allowed=0)
    return machine(name, unschedulable=True), running(name, name, labels={"app": name}), budget


def tied_to_a_dead_node(name):
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [name]}]}
    volume = o.bound_volume(
        name, source={"local": {}}, spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    )
    return dead(name), volume, o.merge(unschedulable(name), {"metadata": {"name": name}})


def starved(name):
    return (
        dead(name, zone="x"),
        machine(f"well-{name}"),
        running(name, name, **of("web")),
        logged(name, "SystemOOM", ago=650),
    )


def crashing(name):
    pods = [
        (stuck(f"{app}-{name}", name, **of(app)), running(f"{app}{name}", f"well-{name}", **of(app))) for app in "abc"
    ]
    return machine(name), machine(f"well-{name}"), pods


def calls(items, without):
    """Of Python functions, in a first audit."""
    world = World(without=without)
    world.auditor.choose(["node-flapping"])
    world.load(items, without=without)
    return calls_in(lambda: Auditor(world.store, Settings()).finish(world.now))


@pytest.mark.parametrize(
    ("per_node", "without"),
    [
        (sharing, []),
        (sharing, [kinds.PVS]),
        (sharing, [kinds.PVCS]),
        (sharing_when_dead, []),
        (sharing_when_dead, [kinds.PVS]),
        (contending, []),
        (contending, [kinds.PVS]),
        (awaiting, [kinds.PVS, kinds.PVCS]),
        (filling, []),
        (starved, []),
        (crashing, []),
        (guarded, []),
        (tied_to_a_dead_node, []),
    ],
)
def test_four_times_the_nodes_is_four_times_the_work(per_node, without):
    few, many = (calls([per_node(f"n{i}") for i in range(count)], without) for count in (25, 100))
    assert many < 4.4 * few
