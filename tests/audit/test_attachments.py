"""Volumes that are stuck, each beside the healthy state that looks like it."""

import pytest

from inspector.audit.finding import Severity
from inspector.model import kinds
from inspector.model.changes import Health
from inspector.model.coverage import Coverage, State
from inspector.model.refs import ObjectRef
from tests.audit.harness import World, dead, deleted, machine, owner, running, waiting
from tests.lab import objects as o

DATA = o.bound_volume("data")


def test_a_volume_at_rest_raises_nothing():
    assert World(machine("a", holds=["data"]), DATA, o.attachment("data", "a"), running("db", "a", "data")).rules == []


def test_an_attachment_outlives_its_node_and_a_pod_waits():
    failing = o.attachment(
        "data", "gone", detach_error="node wasn't found", annotations={"csi.alpha.kubernetes.io/node-id": "vm-7"}
    )
    world = World(
        machine("b"),
        DATA,
        deleted(failing, 900),
        waiting("db", "b", "data"),
        o.attachment("data", "b", attached=False, age=10),
    )
    finding = world.one("attachment-orphaned")
    assert world.rules == ["attachment-orphaned"]
    assert (finding.severity, finding.node, finding.other_nodes, finding.command) == (
        Severity.CRITICAL,
        "gone",
        ("b",),
        "",
    )
    assert ("Node ID", "vm-7") in finding.evidence
    for words in ("no longer exists", "default/db on b is waiting", "node wasn't found", "storage backend"):
        assert words in world.says("attachment-orphaned")


def test_attachments_pile_up_on_nodes_that_are_gone():
    world = World(
        machine("a", holds=["data"]), DATA, running("db", "a", "data"), [o.attachment("data", each) for each in "axyz"]
    )
    assert world.rules == ["attachment-orphaned"] * 3
    assert "4 attachments, 3 of them" in world.auditor.on_node("x")[0].message


def test_a_node_that_has_just_been_deleted_gets_time_to_detach():
    node = machine("a", holds=["data"], in_use=[])
    world = World(node, DATA, o.attachment("data", "a")).remove(node)
    assert world.rules == []
    assert world.wait(130).alarms == ["attachment-orphaned"]


def test_absence_needs_proof():
    assert World(DATA, o.attachment("data", "a"), without=[kinds.NODES]).rules == []
    world = World(machine("b"), DATA, o.attachment("data", "a"), assumed=True)
    assert "is not in this file" in world.says("attachment-orphaned")
    assert world.one("attachment-orphaned").remedy.startswith("Check in the cluster")


@pytest.mark.parametrize("error", ["device is in a strange state", "context deadline exceeded"])
def test_a_failing_detach_names_both_causes_and_offers_no_shortcut(error):
    world = World(machine("a"), DATA, deleted(o.attachment("data", "a", detach_error=error), 3 * 3600 + 30))
    finding = world.one("detach-failed")
    assert world.alarms == ["detach-failed"]
    assert (finding.action, finding.command) == ("", "")
    for words in ("for 3h", error, "opposite remedies"):
        assert words in world.says("detach-failed")


def test_a_detach_gets_its_grace_period():
    assert World(machine("a"), DATA, o.attachment("data", "a", detach_error="busy")).alarms == []
    world = World(machine("a"), DATA, o.attachment("data", "a", deleting=True))
    assert world.rules == []
    assert world.wait(130).alarms == ["detach-stuck"]


def test_a_detach_that_never_begins_is_a_warning_only_once_we_know_that_it_lasts():
    world = World(machine("a", holds=["data"], in_use=[]), DATA, o.attachment("data", "a"))
    assert (world.rules, world.alarms) == (["detach-stuck"], [])
    assert world.wait(130).alarms == ["detach-stuck"]


def test_an_attachment_without_its_pv_may_block_the_nodes_deletion():
    node, *rest = machine("a", finalizers=["karpenter.sh/termination"])
    world = World(deleted(node, 3600), rest, o.attachment("lost", "a"))
    assert world.alarms == ["attachment-pv-missing", "node-deletion-stuck"]
    assert "blocking this node's deletion" in world.says("attachment-pv-missing")
    assert "karpenter.sh/termination" in world.says("node-deletion-stuck")
    assert World(machine("a"), o.attachment("lost", "a"), without=[kinds.PVS]).alarms == []
    assert World(deleted(node, 30), rest).rules == []


def test_the_oldest_failure_on_a_node_is_pointed_out():
    old = deleted(o.attachment("old", "a", detach_error="no such disk"), 7200)
    new = o.attachment("data", "a", attach_error="backoff", age=300)
    world = World(machine("a"), DATA, o.bound_volume("old"), old, new, waiting("db", "a", "data"))
    assert world.rules == ["attach-failed", "detach-failed"]
    assert "may be holding up the rest" in world.says("detach-failed")
    assert "default/old, may be holding it up" in world.says("attach-failed")


def test_attach_errors_are_found_in_a_file_of_attachments_alone():
    others = [kind for kind in kinds.KINDS if kind is not kinds.ATTACHMENTS]
    assert World(o.attachment("data", "a", attach_error="no"), without=others).alarms == ["attach-failed"]
    assert World(o.attachment("data", "a", attached=False), without=others).alarms == ["attach-stuck"]
    assert World(o.attachment("data", "a"), without=others).rules == []


def test_an_attach_that_is_seconds_old_is_silent_until_it_has_hung():
    world = World(
        machine("a", in_use=["data"]),
        DATA,
        o.attachment("data", "a", attached=False, age=3),
        waiting("db", "a", "data", ago=3),
    )
    assert world.rules == []
    assert world.wait(400).rules == ["attach-stuck"]


def test_the_kubelet_waits_for_a_volume_that_the_controller_does_not_report():
    world = World(machine("a", in_use=["data"]), DATA, o.attachment("data", "a"), waiting("db", "a", "data"))
    assert world.rules == ["attach-stuck"]
    assert "has not put it in the node's status" in world.says("attach-stuck")


def handover(old, ago=600, holder=None, volume=DATA):
    new = waiting("web-new", "b", "data", ago=ago, owner=owner("ReplicaSet", "web-2222"))
    return World(holder or machine("a", holds=["data"]), machine("b"), volume, o.attachment("data", "a"), old, new)


OLD = running("web-old", "a", "data", owner=owner("ReplicaSet", "web-1111"))


def test_a_rolling_update_waits_on_itself():
    world = handover(OLD)
    assert world.rules == ["multi-attach"]
    assert (world.one("multi-attach").clears, world.one("multi-attach").action) == (False, "")
    for words in ("running pod default/web-old on a", "waiting on itself", "Recreate on Deployment web"):
        assert words in world.says("multi-attach")
    assert world.auditor.about("b", ObjectRef("pod", "default/web-new")) == [world.one("multi-attach")]


def test_an_ordinary_handover_raises_no_warning():
    assert handover(OLD, ago=2).alarms == []
    assert handover(deleted(OLD, -3000), ago=600).alarms == []
    assert handover([], ago=20).rules == []
    assert handover(deleted(OLD, 300)).alarms == ["multi-attach", "pod-stuck-terminating"]


def test_a_dead_node_keeps_a_volume_for_its_terminating_pod():
    world = handover(deleted(OLD, 500), holder=dead("a", holds=["data"], ago=1150))
    finding = world.one("volume-stranded")
    assert world.rules == ["node-unreachable", "volume-stranded"]
    assert (finding.severity, finding.clears, finding.countdowns, finding.action) == (
        Severity.CRITICAL,
        False,
        (),
        "fence",
    )
    assert {("Provider ID", "cloud://a"), ("Volume handle", "data")} <= set(finding.evidence)
    assert "unreachable for 19m. Terminating pod default/web-old keeps it there" in world.says("volume-stranded")


def test_a_volume_is_stranded_although_nobody_waits_and_whatever_kinds_are_known():
    assert "volume-stranded" in World(dead("a", holds=["data"]), DATA, o.attachment("data", "a"), OLD).alarms
    world = World(dead("a", holds=["data"]), without=[kind for kind in kinds.KINDS if kind is not kinds.NODES])
    assert (world.one("volume-stranded").clears, world.one("volume-stranded").countdowns) == (None, ())


def test_an_iscsi_volume_is_stranded_without_any_attachment():
    volume = o.bound_volume("data", source={"iscsi": {"targetPortal": "10.0.0.1", "iqn": "iqn.x", "lun": 0}})
    node, *rest = dead("a")
    node["status"]["volumesAttached"] = [{"name": "kubernetes.io/iscsi/10.0.0.1:iqn.x:0"}]
    world = World(node, rest, machine("b"), volume, OLD, waiting("new", "b", "data"))
    assert world.rules == ["node-unreachable", "volume-stranded"]


def test_a_volume_that_many_may_share_is_not_stranded():
    shared = o.bound_volume("data", modes=["ReadWriteMany"])
    assert World(dead("a", holds=["data"]), shared, o.attachment("data", "a"), OLD).rules == ["node-unreachable"]


def test_no_fence_is_offered_while_the_lease_is_renewed():
    world = handover(OLD, holder=dead("a", holds=["data"])).wait(20)
    assert [each.action for each in world.auditor.findings()] == ["", ""]
    assert "Do not fence" in world.says("volume-stranded")


def test_a_forced_detach_is_counted_from_when_we_saw_the_pod_go():
    world = handover(OLD, holder=dead("a", holds=["data"])).remove(OLD).wait(180, silent=["a"])
    assert "default controller settings, the detach is forced in about 3m." in world.says("volume-stranded")
    assert "corrupt" in world.says("volume-stranded")
    assert "overdue" in world.wait(300, silent=["a"]).says("volume-stranded")


def test_a_forced_detach_has_no_countdown_if_we_did_not():
    world = handover([], holder=dead("a", holds=["data"]))
    assert world.one("volume-stranded").countdowns == ()
    assert "when that was is unknown" in world.says("volume-stranded")


def test_a_ready_node_that_never_unmounts_gets_no_countdown_but_a_warning_of_the_timer():
    world = handover([])
    finding = world.one("unmount-stuck")
    assert world.rules == world.alarms == ["unmount-stuck"]
    assert (finding.countdowns, finding.clears, finding.action) == ((), False, "")
    for words in ("will not time out", "timer runs", "corrupt", "Do not delete the attachment"):
        assert words in world.says("unmount-stuck")


def test_an_unmount_is_timed_from_when_its_pod_left():
    world = World(machine("a", holds=["data"]), DATA, o.attachment("data", "a"), OLD).remove(OLD)
    assert world.wait(100).rules == []
    assert world.wait(30).alarms == ["unmount-stuck"]


def test_a_volume_is_not_unwanted_just_because_pods_were_not_collected():
    assert (
        World(machine("a", holds=["data"]), DATA, o.attachment("data", "a"), without=[kinds.PODS]).wait(200).rules == []
    )


@pytest.mark.parametrize("made", [{"annotations": {"csi.alpha.kubernetes.io/node-id": "old-vm"}}, {"age": 9 * 86400}])
def test_an_attachment_to_a_machine_that_was_replaced(made):
    rest = (machine("a", holds=["data"]), DATA, OLD)
    assert World(rest, o.attachment("data", "a", **made)).alarms == ["attachment-stale"]
    assert World(rest, o.attachment("data", "a", annotations={"csi.alpha.kubernetes.io/node-id": "a"})).rules == []


def test_a_mount_fails_although_all_five_facts_agree():
    pod = waiting("db", "a", "data", ago=200)
    rest = (machine("a", holds=["data"]), DATA, o.attachment("data", "a"), pod)
    world = World(
        rest,
        o.event(pod, "FailedMount", "no such disk was found", ago=30),
        o.event(pod, "FailedMount", "timed out waiting"),
    )
    assert world.rules == ["mount-failing"]
    assert "no such disk" in world.says("mount-failing")
    assert World(rest, o.event(pod, "FailedMount", "cache not synced", ago=198)).rules == []
    of_earlier_pod = o.merge(o.event(pod, "FailedMount", "no such disk"), {"involvedObject": {"uid": "other"}})
    assert World(rest, of_earlier_pod).rules == []


def test_a_pod_that_is_blocked_is_reported_although_the_holders_pods_are_not_all_known():
    world = handover(running("other", "a", "unknown-claim"))
    world.store.apply(Health(kinds.PVCS, Coverage(State.PARTIAL, namespaces=frozenset()), world.now))
    assert "for which pod is not known" in world.settle().says("multi-attach")


def test_a_node_that_reports_not_ready_is_dead_only_once_it_is_silent_or_shut_down():
    def holder(**more):
        return handover(deleted(OLD, 500), holder=machine("a", holds=["data"], ready=False, **more))

    assert holder().alarms == ["multi-attach", "node-not-ready"]
    assert holder(renewed=600).alarms == ["multi-attach", "node-not-ready"]  # that may be a slow clock
    assert holder().wait(600, silent=["a"]).alarms == ["node-not-ready", "volume-stranded"]
    assert (
        "volume-stranded" in holder(renewed=30, taints=["node.cloudprovider.kubernetes.io/shutdown:NoSchedule"]).alarms
    )


def test_a_renewal_from_before_the_node_was_given_up_is_no_sign_of_life():
    node, _, csinode = dead("a", holds=["data"], ago=1)
    world = handover(OLD, holder=[node, csinode, o.lease("a", renewed=13)])
    assert world.one("volume-stranded").action == "fence"
