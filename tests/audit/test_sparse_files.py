"""Files that lack kinds, fields or times, as in a bug report: the cause is still named, and only once."""

import json

import pytest

from inspector.audit.report import build_report
from inspector.model import kinds
from inspector.model.changes import Health
from inspector.model.coverage import Coverage, State
from inspector.reports.audit import summary
from inspector.views.findings import VIEW
from tests.audit.harness import World, dead, deleted, machine, running, waiting
from tests.lab import objects as o

DATA = o.bound_volume("data")
NEW = waiting("new", "b", "data")
TIMES = ("creationTimestamp", "lastTransitionTime", "startTime")


def held():
    return machine("a", holds=["data"]), machine("b"), o.attachment("data", "a")


def cut(item, *fields):
    if isinstance(item, dict):
        return {key: cut(value, *fields) for key, value in item.items() if key not in fields}
    return [cut(each, *fields) for each in item] if isinstance(item, list | tuple) else item


@pytest.mark.parametrize("without", [[], [kinds.CSI_DRIVERS]])
@pytest.mark.parametrize(
    ("holder", "error", "rule"),
    [
        ("", "no VM", "attachment-orphaned"),
        ("a", "404", "detach-failed"),
        ("a", None, "detach-stuck"),
    ],
)
def test_a_pod_that_waits_for_a_detach_is_no_finding_of_its_own(holder, error, rule, without):
    attachment = deleted(o.attachment("data", "a", detach_error=error), 900)
    assert World(machine(holder) if holder else [], machine("b"), DATA, attachment, NEW, without=without).rules == [
        rule
    ]


def test_a_driver_that_has_attached_here_needs_no_csidriver_to_be_known():
    other = (o.bound_volume("logs"), o.attachment("logs", "b"), running("db", "b", "logs"))
    assert World(machine("b", holds=["logs"]), other, DATA, NEW, without=[kinds.CSI_DRIVERS]).rules == ["attach-stuck"]


@pytest.mark.parametrize(
    "volume",
    [[cut(DATA[0], "uid"), DATA[1]], [DATA[0], cut(DATA[1], "uid")], cut(DATA, "status")],
)
def test_a_claim_is_followed_without_uids_or_phases(volume):
    assert World(held(), volume, running("old", "a", "data")).rules == []
    assert World(held(), volume, running("old", "a", "data"), NEW).rules == ["multi-attach"]


def test_a_pod_without_times_still_waits():
    pod = cut(NEW, *TIMES, "uid")
    assert World(held(), DATA, running("old", "a", "data"), pod).alarms == ["multi-attach"]
    assert World(held(), DATA, pod).alarms == ["unmount-stuck"]
    assert World(machine("b", drivers={}), DATA, pod).alarms == ["csi-driver-missing"]
    event = cut(o.event(NEW, "FailedMount", "bad superblock"), "firstTimestamp", "lastTimestamp", *TIMES)
    assert World(machine("b", holds=["data"]), DATA, pod, event).alarms == ["mount-failing"]
    assert World(machine("b"), cut(waiting("web", "b"), *TIMES)).rules == []


def test_a_node_without_its_annotation_is_judged_by_its_status():
    assert World(cut(held(), o.MANAGED), DATA, NEW).rules == ["unmount-stuck"]
    assert World(cut(held(), o.MANAGED), DATA, running("old", "a", "data")).rules == []


def test_a_node_and_an_attachment_show_that_the_status_entry_is_missing():
    without = [kinds.PODS, kinds.PVS, kinds.PVCS]
    assert World(machine("a", in_use=["data"]), o.attachment("data", "a"), without=without).alarms == ["attach-stuck"]
    assert World(machine("a", in_use=["data"]), o.attachment("data", "a", age=5), without=without).rules == []


@pytest.mark.parametrize(("ago", "rules"), [(5, []), (1800, ["unmount-stuck"])])
def test_an_unmount_is_timed_from_what_followed_its_pod(ago, rules):
    ended = {"containerStatuses": [{"name": "app", "state": {"terminated": {"finishedAt": o.timestamp(ago)}}}]}
    released = o.merge(DATA[0], {"status": {"phase": "Released", "lastPhaseTransitionTime": o.timestamp(ago)}})
    moved = (machine("b", holds=["data"]), o.attachment("data", "b", age=ago), running("new", "b", "data"))
    for world in (
        World(held(), DATA, running("job", "a", "data", phase="Succeeded", status=ended)),
        World(held(), released),
        World(machine("a", in_use=["data"]), DATA, moved),
    ):
        assert world.rules == world.alarms == rules


def test_the_kubelet_is_not_suspected_while_something_else_may_be_the_cause():
    refused = o.event(NEW, "FailedAttachVolume", "Multi-Attach error", ago=599)
    plain, inline = waiting("web", "b"), waiting("web", "b", volumes=[{"name": "key", "csi": {"driver": "vault"}}])
    for items, without, words in (
        ((DATA, NEW), [kinds.ATTACHMENTS], "default/data is not attached here"),
        ((NEW,), [kinds.PVS, kinds.PVCS], "not known to be attached"),
        ((NEW, refused), [kinds.PVS, kinds.PVCS], "Multi-Attach error"),
        ((plain, o.event(plain, "FailedPrepareDynamicResources", "no GPU")), [], "no GPU"),
        ((inline,), [kinds.PVS], "vault is not registered"),
    ):
        says = World(machine("b"), items, without=without).says("pods-not-starting")
        assert (words in says, "kubelet" in says) == (True, False)


def test_a_failing_attach_stands_for_its_pod_in_a_file_without_claims():
    failing = o.attachment("data", "b", attach_error="no")
    assert World(machine("b"), NEW, failing, without=[kinds.PVS, kinds.PVCS]).rules == ["attach-failed"]


def test_a_failing_mount_is_part_of_a_stale_attachment():
    stale = o.attachment("data", "b", annotations={"csi.alpha.kubernetes.io/node-id": "old-vm"})
    world = World(machine("b", holds=["data"]), DATA, stale, NEW)
    assert world.rules == world.put(o.event(NEW, "FailedMount", "no such disk")).rules == ["attachment-stale"]
    assert "no such disk" in world.says("attachment-stale")


def test_remedies_guard_a_volume_that_may_be_mounted():
    assert "stop the pod" in World(held()).says("attachment-pv-missing")
    says = World(machine("b"), DATA, o.attachment("data", "a")).says("attachment-orphaned")
    assert ("confirm that it is off" in says, "finalizer" in says) == (True, False)


def test_one_fast_clock_among_three_nodes_does_not_silence_the_others(cli):
    file = json.dumps(o.as_list(machine("a", renewed=-2700), machine("b"), machine("c")))
    findings = json.loads(cli("audit", "--from", "-", "-o", "json", stdin=file).stdout)["findings"]
    assert [(each["rule"], each["node"]) for each in findings] == [("clock-skew", "a")]


def test_the_table_names_a_volume_by_its_claim():
    volume = o.bound_volume("pvc-0f3a", "shop", claim="data-db-0")
    scene = World(dead("a", holds=["pvc-0f3a"]), volume).scene
    node, stranded = ({each.title: each.cell(row, scene) for each in VIEW.columns} for row in VIEW.rows(scene, "a"))
    assert (node["OBJECT"], stranded["OBJECT"]) == ("node", "pvc/shop/data-db-0")
    assert (node["MESSAGE"], stranded["MESSAGE"][:12]) == ("has been unreachable for 10m.", "is held by a")


def test_a_rule_that_finds_something_in_partial_data_counts_as_checked_in_part():
    world = World(machine("a"), deleted(running("db", "a"), 900))
    world.store.apply(Health(kinds.PODS, Coverage(State.PARTIAL, namespaces=frozenset({"default"})), world.now))
    assert summary(build_report(world.store, world.settle().auditor, world.now)).endswith(", and 1 in part.")


def causes():
    return {
        "volume-stranded": (dead("a", holds=["data"]), machine("b"), o.attachment("data", "a")),
        "attachment-orphaned": (machine("b"), o.attachment("data", "a")),
        "detach-failed": (machine("a"), machine("b"), deleted(o.attachment("data", "a", detach_error="no"), 900)),
        "detach-stuck": (machine("a"), machine("b"), deleted(o.attachment("data", "a"), 900)),
        "attach-stuck": (machine("b", in_use=["data"]), o.attachment("data", "b", attached=False)),
        "attachment-stale": (machine("b", holds=["data"]), o.attachment("data", "b", age=9 * 86400)),
        "csinode-missing": (
            machine("a"),
            machine("b")[:2],
            o.attachment("data", "b", attach_error='csinode.storage.k8s.io "b" not found'),
        ),
    }


@pytest.mark.parametrize("without", [[], [kinds.PVS], [kinds.PVCS]])
@pytest.mark.parametrize("rule", causes())
def test_a_claim_or_a_pv_is_enough_to_tie_a_pod_to_the_cause(rule, without):
    world = World(causes()[rule], DATA, NEW, without=without)
    assert [each for each in world.rules if each != "node-unreachable"] == [rule]
    world.put(o.event(NEW, "FailedMount", "timed out waiting for the condition"))
    assert [each for each in world.rules if each != "node-unreachable"] == [rule]


def test_an_attach_error_is_not_left_to_a_rule_that_cannot_run():
    failing = o.attachment("data", "b", attach_error=f"CSINode b does not contain driver {o.DRIVER}")
    items = (machine("b", drivers={}, in_use=["data"]), DATA, NEW, failing)
    assert World(items).rules == ["csi-driver-missing"]
    assert World(items, without=[kinds.PVS]).rules == ["attach-failed"]


def test_an_unmount_that_nothing_dates_has_one_finding():
    assert World(held(), DATA, cut(NEW, *TIMES)).wait(60).rules == ["unmount-stuck"]


def test_an_unmount_that_nothing_dates_says_how_to_find_out():
    world = World(held(), DATA, assumed=True)
    assert (world.rules, world.alarms) == (["unmount-stuck"], [])
    assert "No object dates this" in world.says("unmount-stuck")
    assert "still so 2m later" in world.says("unmount-stuck")


@pytest.mark.parametrize(("ago", "rules"), [(5, []), (1800, ["unmount-stuck"])])
def test_an_unmount_is_timed_from_a_pod_that_ended_without_container_times(ago, rules):
    status = {"reason": "Evicted", "containerStatuses": [], "conditions": [o.condition("Ready", False, ago=ago)]}
    for pod in (running("job", "a", "data", phase="Failed", status=status), deleted(waiting("job", "a", "data"), ago)):
        assert [each for each in World(held(), DATA, pod).rules if not each.startswith("pod")] == rules
        assert "unmount-stuck" in World(held(), DATA, pod).alarms or not rules


@pytest.mark.parametrize(("reported", "attached", "stuck"), [(200, 3600, True), (30, 3600, False), (200, 30, False)])
def test_a_detach_is_dated_by_the_kubelets_last_report_of_the_volume_as_unused(reported, attached, stuck):
    ready = o.condition("Ready", True) | {"lastHeartbeatTime": o.timestamp(reported)}
    node = machine("a", holds=["data"], in_use=[], status={"conditions": [ready]})
    world = World(node, DATA, o.attachment("data", "a", age=attached))
    assert (world.rules, world.alarms) == (["detach-stuck"], ["detach-stuck"] * stuck)
    assert world.put(machine("a", holds=["data"], in_use=[])).alarms == ["detach-stuck"] * stuck
