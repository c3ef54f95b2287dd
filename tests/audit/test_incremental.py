"""The auditor's bookkeeping: what it looks at again, and when."""

import random
from collections import Counter
from copy import deepcopy

import pytest

from inspector.audit.auditor import Auditor
from inspector.audit.context import Memory
from inspector.config.settings import Ignore, Settings
from inspector.config.thresholds import Thresholds
from inspector.model import kinds
from inspector.model.changes import Health, Reset
from inspector.model.coverage import COMPLETE, Coverage, State
from inspector.store.dirty import Output
from tests.audit.harness import World, dead, deleted, machine, running, waiting
from tests.audit.history_objects import failed, logged, of, stuck
from tests.audit.volume_objects import PLUGIN, unschedulable, zonal
from tests.lab import objects as o

NODES, VOLUMES, PODS = "abcde", ("v1", "v2", "v3"), ("p1", "p2", "p3", "p4", "p5")


def anything(rng):
    node, volume, pod, ago = rng.choice(NODES), rng.choice(VOLUMES), rng.choice(PODS), rng.choice([0, 15, 100, 2000])
    some = rng.sample(VOLUMES, rng.randint(0, 2))
    taints = rng.sample(
        ["x=y:NoSchedule", "karpenter.sh/disrupted:NoSchedule", "node.kubernetes.io/out-of-service:NoExecute"],
        rng.choice([0, 0, 1]),
    )
    options = {"holds": some, "in_use": rng.choice([None, [], [volume]]), "zone": rng.choice("xy"), "taints": taints}
    options |= {
        "unschedulable": rng.random() < 0.3,
        "version": rng.choice(["v1.34.0", "v1.29.0"]),
        "pods": rng.choice([1, 9]),
    }
    status = {"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": rng.randint(1, 2)}
    makers = [
        lambda: machine(node, **options)[0],
        lambda: machine(node, **options)[0],
        lambda: dead(node, ago=ago, **options)[0],
        lambda: o.csinode(node, rng.choice([{}, {o.DRIVER: 1}, {o.DRIVER: 25}, {o.DRIVER: 25}])),
        lambda: running(pod, node, *some, labels={"app": "db"}),
        lambda: waiting(pod, node, *some, ago=ago),
        lambda: deleted(running(pod, node, *some), ago),
        lambda: unschedulable(*some),
        lambda: o.attachment(volume, node, attached=rng.random() < 0.7, age=ago),
        lambda: o.attachment(volume, node, age=ago, **{rng.choice(["attach_error", "detach_error"]): "no"}),
        lambda: rng.choice([zonal(volume, rng.choice("xy")), o.bound_volume(volume)]),
        lambda: o.event(o.pod(pod), rng.choice(["FailedMount", "FailedCreatePodSandBox"]), "no", name=pod),
        lambda: o.pdb("keep", selector={"app": "db"}, min_available=1, status=status),
        lambda: PLUGIN,
        lambda: logged(node, rng.choice(["SystemOOM", "KernelOops", "Rebooted"]), ago=ago, name=node),
        lambda: failed(pod, node, rng.choice(["Evicted", "OutOfcpu"]), ago=ago),
        lambda: stuck(pod, node, ago=ago, **of(rng.choice(["cart", "mail"]))),
    ]
    return rng.choice(makers)()


def from_scratch(world):
    """With what only watching can tell, and nothing else."""
    fresh, known = Auditor(world.store, Settings()), world.auditor._memory
    fresh._memory = Memory(first_seen=deepcopy(known.first_seen), outages=dict(known.outages), departed=known.departed)
    fresh.finish(world.now)
    return fresh


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))])
def test_incremental_equals_from_scratch(seed):
    rng, seen = random.Random(seed), set()
    world = World([machine(name) for name in NODES], [o.bound_volume(name) for name in VOLUMES])
    for step in range(250):
        chance = rng.random()
        if chance < 0.1:
            world.wait(rng.choice([3, 30, 70]), silent=rng.sample(NODES, 2))
        else:
            (world.put if chance < 0.85 else world.remove)(anything(rng))
        findings = world.auditor.findings()
        assert findings == from_scratch(world).findings(), step
        assert +world.auditor.counts == Counter(each.severity for each in findings)
        seen.update(world.rules)
    assert len(seen) >= 15


@pytest.mark.parametrize("seed", range(8))
def test_what_is_foreseen_comes_true_and_changes_nothing(seed):
    rng = random.Random(seed)
    world = World([machine(name) for name in NODES], [o.bound_volume(name) for name in VOLUMES])
    world.put([anything(rng) for _ in range(25)])
    remembered = deepcopy(world.auditor._memory.first_seen)
    foreseen = [pair for node in NODES for pair in world.auditor.foresee(node, world.now)]
    assert foreseen and world.auditor._memory.first_seen == remembered
    for at, finding in sorted(foreseen, key=lambda pair: pair[0]):
        world.now = at
        found = world.settle().auditor.on_node(finding.node)
        assert (finding.rule, finding.object, finding.severity) in [(f.rule, f.object, f.severity) for f in found]


@pytest.fixture
def looks(monkeypatch):
    names, look_at = [], Auditor._audit
    monkeypatch.setattr(Auditor, "_audit", lambda self, name, now: (names.append(name), look_at(self, name, now)))
    return names


def test_only_what_changed_is_looked_at(looks):
    world = World([machine(f"n{i}") for i in range(60)], PLUGIN)
    looks.clear()
    world.wait(60)
    assert looks == []
    world.put(running("web", "n1"), dead("n2")[0], o.csinode("n3", {o.DRIVER: 2}))
    world.put(o.merge(PLUGIN, {"metadata": {"resourceVersion": "2"}}))
    assert sorted(looks) == ["", "n1", "n2", "n3"]


def test_one_more_dead_node_does_not_cost_a_audit_all_the_others(looks):
    world = World(dead(f"n{i}") for i in range(70))
    looks.clear()
    world.put(dead("last", ago=600)[0])
    assert sorted(looks) == ["", "last"]  # the cluster has the incident, which counts the nodes
    assert "more than 50 nodes" in world.auditor.on_node("last")[0].message


def test_work_stops_at_the_deadline():
    world = World(machine(f"n{i}") for i in range(5))
    auditor = Auditor(world.store, Settings())
    assert auditor.step(world.now, 0.0)
    assert not auditor.settled
    while auditor.step(world.now, 0.0):
        pass
    assert auditor.settled


def test_it_settles_although_changes_come_faster_than_it_works():
    world = World(machine(f"n{i}") for i in range(5))
    auditor = Auditor(world.store, Settings())
    for _ in range(30):
        world.store.touch(kinds.PODS, list(world.store.nodes))
        assert auditor.step(world.now, 0.0)
    assert auditor.settled


def test_a_kind_that_arrives_late_unsettles_until_every_node_is_looked_at_again():
    world = World((machine(f"n{i}") for i in range(5)), without=[kinds.WARNINGS])
    assert world.auditor.settled
    world.store.apply(Health(kinds.WARNINGS, COMPLETE, world.now))
    assert not world.auditor.settled
    assert world.auditor.step(world.now, 0.0)
    assert not world.auditor.settled
    world.auditor.finish(world.now)
    assert world.auditor.settled


def test_our_own_outage_runs_no_grace_period_out_and_stops_the_ages():
    slow = (o.bound_volume("data"), o.attachment("data", "a", attached=False, age=5), waiting("db", "a", "data", ago=5))
    world = World(machine("a"), dead("b", ago=630), slow)
    for kind in kinds.CORE_KINDS:
        world.store.apply(Health(kind, Coverage(State.STALE, "refused", world.now), world.now))
    assert world.wait(900).rules == ["node-unreachable"]
    assert "for 10m" in world.says("node-unreachable")
    for kind in kinds.CORE_KINDS:
        world.store.apply(Health(kind, COMPLETE, world.now))
    assert world.settle().rules == ["node-unreachable"]  # what was missed has yet to arrive
    assert world.wait(30, silent=["b"]).rules == ["attach-stuck", "node-unreachable"]


def test_a_replay_that_jumps_forgets_what_it_saw():
    things = (machine("a", holds=["data"]), o.bound_volume("data"), o.attachment("data", "a"))
    world = World(things, dead("b"))
    start = world.now
    assert world.wait(200, silent=["b"]).alarms == ["node-unreachable", "unmount-stuck"]
    world.store.apply(Reset(start))
    world.now = start
    assert world.load(things).alarms == []
    assert world.wait(200).alarms == ["unmount-stuck"]


def test_settings_apply_at_once_and_ignored_findings_are_kept_apart():
    world = World(dead("spot-1"), dead("db-1"), machine("a"), waiting("web", "a", ago=100))
    world.auditor.configure(
        Settings(ignore=(Ignore("node-unreachable", "spot-*"),), thresholds=Thresholds(pod_start_seconds=90))
    )
    assert world.settle().rules == ["node-unreachable", "pods-not-starting"]
    assert list(world.auditor.ignored) == ["spot-1"]


def test_tables_hear_of_both_nodes_of_a_finding():
    old = running("old", "a", "data")
    world = World(
        machine("a", holds=["data"]),
        machine("b"),
        o.bound_volume("data"),
        o.attachment("data", "a"),
        old,
        waiting("new", "b", "data", ago=0),
    )
    dirty = world.store.subscribe([Output.FINDINGS])
    world.store.take(dirty)
    world.wait(40)
    assert world.store.take(dirty) == {"a", "b"}
