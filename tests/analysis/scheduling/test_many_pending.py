"""When very many different pods wait, most are tried on a sample of the nodes."""

import math

import pytest

from inspector.analysis.scheduling import pending
from inspector.analysis.scheduling.advice import details, headline, remedy
from inspector.analysis.scheduling.fit import PodFilters
from inspector.analysis.scheduling.refusals import count_turned_away
from inspector.model.kinds import PODS
from tests.analysis.scenes import store_of
from tests.audit.harness import World, dead, machine, owner
from tests.lab import objects as o

ZONE = "topology.kubernetes.io/zone"


@pytest.fixture(autouse=True)
def only_one_in_full(monkeypatch):
    monkeypatch.setattr(pending, "_SHAPES_IN_FULL", 1)
    monkeypatch.setattr(pending, "_PAIRS_IN_FULL", 0)


def waiting(name, *, refused=True, **more):
    conditions = [o.condition("PodScheduled", False, "Unschedulable", "no node fits")] if refused else []
    return o.pod(name, status={"conditions": conditions}, **more)


def cluster(size):
    """Zone c is down. Each node of the others has 1 of its 4 CPUs free, but for one that has 2."""
    for i in range(size):
        yield dead(f"c{i}", zone="c")
        for zone in "ab":
            cpu = "2" if (zone, i) == ("b", 7) else "3"
            yield machine(f"{zone}{i}", zone=zone), o.pod(f"on-{zone}{i}", f"{zone}{i}", cpu=cpu)
    yield [waiting(f"many-{i}", cpu="3500m", owner=owner("ReplicaSet", "many")) for i in range(3)]


def groups_of(store):
    pods = pending.PendingPods(store)
    pods.step(math.inf)
    return {group.owner.name: group for group in pods.known_groups}


def test_the_nodes_that_are_tried_grow_with_the_cluster_and_not_with_its_square(monkeypatch):
    tried, check = [], PodFilters.check
    monkeypatch.setattr(PodFilters, "check", lambda self, node: tried.append(node) or check(self, node))

    def tries(size):
        tried.clear()
        groups_of(store_of(*o.flatten([cluster(size), (waiting(f"p{i}", cpu=f"{2100 + i}m") for i in range(size))])))
        return len(tried)

    assert tries(80) < 4.4 * tries(20)


def test_a_sample_gives_the_cause_that_all_nodes_do_and_says_what_it_is(monkeypatch):
    in_c = {"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["c"]}]}]}
    items = [
        list(cluster(12)),
        waiting("fits", cpu="2"),
        waiting("fragmented", cpu="3"),
        waiting("too-big", cpu="5"),
        waiting("selector", spec={"nodeSelector": {ZONE: "d"}}),
        waiting("nodes-unavailable", spec={"nodeSelector": {ZONE: "c"}}),
        waiting("claim-unbound", claims=["absent"]),
        waiting("volume-topology", claims=["data"]),
        o.bound_volume("data", spec={"nodeAffinity": {"required": in_c}}),
    ]
    world = World(items)
    sampled = groups_of(world.store)
    monkeypatch.setattr(pending, "_SHAPES_IN_FULL", 100)
    whole = groups_of(world.store)

    assert sampled.pop("many").verdict == whole.pop("many").verdict
    for name, group in sampled.items():
        assert (group.cause, whole[name].cause) == (name, name)
        assert group.verdict.sample is not None
    assert sampled["volume-topology"].verdict.unusable == whole["volume-topology"].verdict.unusable
    assert count_turned_away([sampled["fragmented"]], "a9") == 1

    short = sampled["fragmented"].verdict
    assert headline(short) == "On 3 nodes (b7, a0 and b0) it needs 3 CPU; at most 2 are free."
    assert details(short)[0] == "So many different pods are waiting that this one was tried on only 4 nodes."
    assert remedy(short).startswith("Run fit on the pod")
    assert world.explanation(PODS, "default/fragmented").scheduling.fixes == whole["fragmented"].verdict.fixes != []


def test_a_sample_alone_never_says_that_no_node_takes_a_pod():
    beside = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "cache"}}}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [beside]}}
    items = [
        cluster(12),
        waiting("untried", cpu="3", refused=False),
        o.pod("cache", "a9", labels={"app": "cache"}),
        waiting("companion", spec={"affinity": affinity}),
    ]
    groups = groups_of(World(items).store)
    assert (groups["untried"].verdict.fits, groups["companion"].verdict.fits) == (None, None)
