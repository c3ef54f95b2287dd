"""The chain of causes, and the Findings table."""

import re

from inspector.config.settings import Ignore, Settings
from inspector.model import kinds
from inspector.model.changes import Health
from inspector.model.coverage import Coverage, State
from inspector.views.base import Link
from inspector.views.cells import plain
from inspector.views.findings import VIEW
from inspector.views.pages.explanation import explanation
from tests.audit.harness import World, dead, deleted, machine, running, waiting
from tests.lab import objects as o

ATTACHMENT = o.attachment("pv-1", "a", handle="vol-0abc")["metadata"]["name"]


def volume():
    return o.bound_volume("pv-1", claim="data", handle="vol-0abc"), o.attachment("pv-1", "a", handle="vol-0abc")


def healthy():
    return machine("a", holds=["vol-0abc"]), volume(), running("db", "a", "data")


def stranded():
    old, new = deleted(running("old", "a", "data"), 200), waiting("new", "b", "data")
    return dead("a", holds=["vol-0abc"]), machine("b"), volume(), old, new


def told(world, kind, key):
    return "\n".join(map(plain, explanation(world.scene, kind, key)))


def test_the_chain_leads_from_the_pod_to_the_pod_that_keeps_its_volume():
    text = told(World(stranded()), kinds.PODS, "default/new")
    chain = [
        "default/new is ContainerCreating on b",
        "claim default/data",
        "PV pv-1",
        "attached to a",
        "terminating pod default/old",
        "unreachable",
        "fence a",
        "cloud://a",
        "vol-0abc",
    ]
    places = [text.index(words) for words in chain]
    assert places == sorted(places)


def test_every_link_of_the_chain_leads_to_the_same_cause():
    world = World(stranded())
    for start in [
        (kinds.PVCS, "default/data"),
        (kinds.PVS, "pv-1"),
        (kinds.ATTACHMENTS, ATTACHMENT),
        (kinds.NODES, "a"),
        (kinds.NODES, "b"),
    ]:
        assert "Terminating pod default/old keeps it there" in told(world, *start)
        assert "healthy" not in told(world, *start)


def test_a_healthy_object_is_called_so():
    world = World(healthy())
    for start in [
        (kinds.PODS, "default/db"),
        (kinds.PVCS, "default/data"),
        (kinds.PVS, "pv-1"),
        (kinds.ATTACHMENTS, ATTACHMENT),
        (kinds.NODES, "a"),
    ]:
        assert "It is healthy" in told(world, *start)


def test_what_is_unknown_stale_or_unready_is_not_called_healthy():
    assert "not all that bears on this is known" in told(
        World(healthy(), without=[kinds.PVS]), kinds.PODS, "default/db"
    )
    assert "healthy" not in told(
        World(machine("a"), o.pod("db", "a", waiting="CrashLoopBackOff")), kinds.PODS, "default/db"
    )
    assert "the claim is Pending" in told(World(o.pvc("data"), o.pod("db", claims=["data"])), kinds.PODS, "default/db")
    world = World(healthy())
    world.store.apply(Health(kinds.PODS, Coverage(State.STALE, "refused", world.now), world.now))
    assert "the data is from then" in told(world.wait(60), kinds.PODS, "default/db")


def test_enter_on_a_finding_leads_to_its_object():
    world = World(stranded(), deleted(running("web", "b"), 900))
    links = {row.finding.rule: VIEW.link(row, world.scene) for node in "ab" for row in VIEW.rows(world.scene, node)}
    assert links == {
        "node-unreachable": Link("a"),
        "volume-stranded": Link("a", "volumes", o.unique_name("vol-0abc")),
        "pod-stuck-terminating": Link("b", "pods", "default/web"),
    }


def blocked(ago, old=None):
    return healthy(), old or [], machine("b"), waiting("new", "b", "data", ago=ago)


def test_a_volume_within_its_grace_period_is_told_when_it_would_count_as_stuck():
    world = World(blocked(0))
    for start in [(kinds.PODS, "default/new"), (kinds.PVCS, "default/data"), (kinds.NODES, "b")]:
        last = re.search(r"within its grace period.* in about (\d+)s \(multi-attach\)", told(world, *start))
        assert 0 < int(last[1]) <= 20
    assert world.alarms == []
    assert "grace period" not in told(world.wait(30), kinds.PODS, "default/new")


def test_a_handover_counts_as_stuck_only_after_the_old_pods_deadline():
    world = World(blocked(0, deleted(running("db", "a", "data"), -1170)))
    assert "in about 20m (multi-attach)" in told(world, kinds.PODS, "default/new")


def test_trouble_that_no_rule_will_report_is_not_given_a_grace_period():
    text = told(World(machine("a"), o.pod("db", "a", waiting="CrashLoopBackOff")), kinds.PODS, "default/db")
    assert "grace period" not in text
    assert "Not all is well" in text


def test_an_ignored_finding_is_not_passed_off_as_no_fault():
    world = World(blocked(600), settings=Settings(ignore=(Ignore("multi-attach", "*"),)))
    assert "multi-attach reports this, but the configuration ignores it" in told(world, kinds.PODS, "default/new")


def test_the_holder_is_named_however_many_nodes_wait():
    waiters = [(machine(name), waiting(name, name, "data")) for name in "0123456"]
    assert "attached to a, where pod default/db keeps it" in told(World(healthy(), waiters), kinds.PODS, "default/0")
