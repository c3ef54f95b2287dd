"""Attach slots that are used up although the count does not show it, and limits that change by design."""

import pytest

from inspector.model import kinds
from inspector.model.refs import ObjectRef
from tests.audit.harness import World, machine, running, waiting
from tests.lab import objects as o

REASON = "VolumeAttachmentLimitExceeded"


def refreshing_driver():
    return o.csidriver(spec={"nodeAllocatableUpdatePeriodSeconds": 10})


def rejected(name, ago=60):
    scheduled = o.condition("PodScheduled", True, ago=ago)
    status = {"phase": "Failed", "reason": REASON, "conditions": [scheduled]}
    return o.pod(name, "a", claims=["data"], phase=None, age=ago, status=status)


@pytest.mark.parametrize("without", [[], [kinds.PVS], [kinds.PVCS], [kinds.CSI_DRIVERS], [kinds.ATTACHMENTS]], ids=str)
def test_pods_that_the_kubelet_rejects_are_one_finding(without):
    pods = [rejected(f"db-{i}") for i in range(3)]
    world = World(machine("a"), refreshing_driver(), o.bound_volume("data"), pods, without=without)
    finding = world.one("attach-limit")
    assert world.alarms == ["attach-limit"]
    assert "rejected pods default/db-0, default/db-1 and default/db-2" in finding.message
    assert finding.explains(ObjectRef("pod", "default/db-2"))
    assert "restart" not in finding.remedy


def test_a_rejection_ages_out():
    world = World(machine("a"), o.bound_volume("data"), rejected("db", ago=3500))
    assert "attach-limit" in world.alarms
    assert "attach-limit" not in world.wait(120).rules


def test_the_event_is_enough_once_the_pod_has_been_deleted():
    event = o.event(rejected("db-0"), REASON, "Node has reached its volume attachment limit", host="a", ago=30)
    world = World(machine("a"), machine("b"))
    assert "rejected pod default/db-0" in world.put(event).says("attach-limit")
    assert world.one("attach-limit").node == "a"


@pytest.mark.parametrize("limit", [25, None])
@pytest.mark.parametrize(("code", "reported"), [(8, True), (13, False), (None, False)])
def test_a_driver_that_says_the_machine_is_full_is_believed(limit, code, reported):
    attachment = o.attachment("data", "a", attach_error="no", status={"attachError": {"errorCode": code}})
    world = World(
        machine("a", drivers={o.DRIVER: limit}), o.bound_volume("data"), attachment, waiting("db", "a", "data")
    )
    assert world.alarms == (["attach-failed", "attach-limit"] if reported else ["attach-failed"])


def test_a_limit_that_is_kept_current_may_differ_from_its_peers():
    limits = {"a": 19, "b": 25, "c": 25}
    labels = {"node.kubernetes.io/instance-type": "m5"}
    world = World(machine(name, drivers={o.DRIVER: limit}, labels=labels) for name, limit in limits.items())
    assert world.alarms == ["attach-limit"]
    assert world.put(refreshing_driver()).rules == []


def test_an_unbound_claim_takes_a_slot_of_the_class_in_its_beta_annotation():
    storage_class = o.build("storage.k8s.io/v1", "StorageClass", "old", body={"provisioner": o.DRIVER})
    claim = o.pvc("new", annotations={"volume.beta.kubernetes.io/storage-class": "old"})
    world = World(machine("a", drivers={o.DRIVER: 1}), storage_class, claim, running("db", "a", "new"))
    assert "uses 1 of its 1" in world.says("attach-limit")
