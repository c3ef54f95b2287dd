"""What holds a pod up, and how the rules share it out."""

import pytest

from inspector.analysis.pods.blockers import blockers
from inspector.config.settings import Ignore, Settings
from inspector.config.thresholds import Thresholds
from tests.audit.harness import World, dead, deleted, machine, running, waiting
from tests.lab import objects as o

DATA = o.bound_volume("data")


def new(*claims):
    return waiting("web", "b", *claims)


def held_by_a():
    return machine("a", holds=["data"]), o.attachment("data", "a"), running("old", "a", "data")


def cases():
    finalizers = {"finalizers": ["example.com/hold"]}
    return {
        "": (machine("b"), running("web", "b")),
        "unscheduled pod/default/web": (o.pod("web"),),
        "claim-unbound pvc/default/data, unscheduled pod/default/web": (o.pvc("data"), o.pod("web", claims=["data"])),
        "starting node/b": (machine("b"), new()),
        "node-down node/b, starting node/b": (dead("b"), new()),
        "sandbox node/b": (machine("b"), new(), o.event(new(), "FailedCreatePodSandBox", "no addresses")),
        "warning pod/default/web": (machine("b"), new(), o.event(new(), "FailedMount", "no such ConfigMap")),
        "volume-held pv/data, volume-not-attached pv/data": (machine("b"), DATA, new("data"), held_by_a()),
        "driver-missing csinode/b, volume-not-attached pv/data": (machine("b", drivers={}), DATA, new("data")),
        "container-waiting pod/default/web": (machine("b"), o.pod("web", "b", waiting="CrashLoopBackOff")),
        "not-ready pod/default/web": (machine("b"), o.pod("web", "b", ready=False)),
        "stopping node/b, finalizer pod/default/web": (machine("b"), deleted(running("web", "b", **finalizers), 90)),
        "finalizer pod/default/web": (machine("b"), deleted(running("web", "b", phase="Failed", **finalizers), 90)),
    }


@pytest.mark.parametrize("expected", cases())
def test_each_blocker_names_its_object(expected):
    world = World(cases()[expected])
    found = blockers(world.store, world.store.pods["default/web"], world.now, settle_seconds=20)
    assert ", ".join(f"{each.kind} {each.object}" for each in found) == expected


def test_a_pod_is_left_only_to_a_rule_that_does_report_its_volume():
    contended = World(machine("b"), DATA, new("data"), held_by_a())
    assert contended.rules == ["multi-attach"]
    contended.auditor.choose(["pods-not-starting"])
    assert "which a holds" in contended.settle().says("pods-not-starting")

    unanswered = (machine("b"), DATA, new("data"), o.attachment("data", "b", attached=False, age=600))
    assert World(unanswered).rules == ["attach-stuck"]
    patient = Settings(thresholds=Thresholds(volume_seconds=3600))
    assert World(unanswered, settings=patient).rules == ["pods-not-starting"]


def test_an_ignored_cause_does_not_come_back_as_its_symptom():
    settings = Settings(ignore=(Ignore("multi-attach", "*"),))
    assert World(machine("b"), DATA, new("data"), held_by_a(), settings=settings).rules == []
