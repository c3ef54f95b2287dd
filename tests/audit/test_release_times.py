"""When a volume's last pod left, which dates a stuck unmount and the controller's forced detach."""

import pytest

from inspector.model import kinds
from inspector.model.changes import Health
from inspector.model.coverage import Coverage, State
from tests.analysis.scenes import records
from tests.audit.harness import DAY, World, dead, machine, running, waiting
from tests.lab import objects as o


def unused(ago, status=True):
    pv, claim = o.bound_volume("data")
    return pv, o.merge(claim, {"status": {"conditions": [o.condition("Unused", status, ago=ago)]}})


def attachment(age=DAY):
    return o.attachment("data", "a", age=age)


@pytest.mark.parametrize(("in_use", "rule"), [(["data"], "unmount-stuck"), ([], "detach-stuck")])
def test_the_claims_unused_condition_dates_the_wait(in_use, rule):
    node = machine("a", holds=["data"], in_use=in_use)
    world = World(node, unused(7200), attachment())
    assert world.alarms == [rule]
    assert world.now - world.one(rule).since == pytest.approx(7200, abs=60)
    assert records(world.store, "volumes")[0]["since"] == world.time(world.one(rule).since - world.now)
    assert "No object dates this" not in world.says(rule)
    assert World(node, unused(5), attachment()).rules == []


@pytest.mark.parametrize(("status", "attached_for"), [(False, DAY), (True, 60)], ids=["in use", "attached since"])
def test_a_condition_that_says_nothing_of_this_attachment_dates_nothing(status, attached_for):
    world = World(machine("a", holds=["data"]), unused(7200, status), attachment(attached_for))
    assert (world.rules, world.alarms, world.one("unmount-stuck").since) == (["unmount-stuck"], [], None)


def test_it_also_dates_the_forced_detach():
    world = World(dead("a", holds=["data"]), unused(100), attachment())
    (countdown,) = world.one("volume-stranded").countdowns
    assert (countdown.at - world.now, countdown.latest) == (pytest.approx(260, abs=60), True)
    assert "overdue" in World(dead("a", holds=["data"]), unused(900), attachment()).says("volume-stranded")


def test_after_a_nodes_deletion_the_six_minutes_begin_when_its_pod_is_collected():
    node, pod = machine("a", holds=["data"]), running("db", "a", "data")
    world = World(node, o.bound_volume("data"), attachment(), pod)
    world.remove(node).wait(200)
    assert world.one("attachment-orphaned").countdowns == ()
    assert "removes pod default/db about a minute after" in world.says("attachment-orphaned")
    world.remove(pod)
    assert [each.at - world.now for each in world.one("attachment-orphaned").countdowns] == [pytest.approx(360)]
    assert "overdue" not in world.wait(400).says("attachment-orphaned")
    assert "overdue" in world.wait(30).says("attachment-orphaned")


def test_a_file_promises_no_detach_within_six_minutes_of_the_deletion():
    said = World(machine("b"), o.bound_volume("data"), attachment()).says("attachment-orphaned")
    assert "about seven minutes from the node's deletion" in said
    assert "ten minutes after the node's pods have gone" in said


@pytest.mark.parametrize(("namespace", "rules"), [("default", ["unmount-stuck"]), ("shop", [])])
def test_the_pods_of_the_claims_namespace_are_enough_to_know_that_none_wants_it(namespace, rules):
    world = World(machine("a", holds=["data"]), unused(7200), attachment())
    world.store.apply(Health(kinds.PODS, Coverage(State.PARTIAL, namespaces=frozenset({namespace})), world.now))
    assert world.settle().rules == rules


@pytest.mark.parametrize("opening", ["Multi-Attach error", "Waiting for detach"])
@pytest.mark.parametrize(
    "detail",
    [
        "Volume is already used by pod(s) db-old",
        "Volume is already used by 1 pod(s) in different namespaces",
        "Volume is already exclusively attached to one node, waiting on detach before it can be attached to another",
    ],
)
def test_both_wordings_of_the_controllers_refusal_get_the_same_remedy(opening, detail):
    pod = waiting("db", "a", "data", ago=1800)
    event = o.event(pod, "FailedAttachVolume", f'{opening} for volume "pv-data" {detail}', ago=1790)
    world = World(machine("a"), pod, event, without=[kinds.PVS, kinds.PVCS, kinds.ATTACHMENTS])
    assert "which node has the volume attached" in world.one("pods-not-starting").remedy
