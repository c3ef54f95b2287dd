"""The chain of causes, and the Findings table."""

import re

from inspector.audit.explanation import Conclusion
from inspector.config.settings import Ignore, Settings
from inspector.model import kinds
from inspector.model.changes import Health
from inspector.model.coverage import Coverage, State
from inspector.model.refs import ObjectRef
from inspector.reports.explain import as_record
from inspector.views.base import Link
from inspector.views.findings import VIEW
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


told = World.told


def test_the_chain_leads_from_the_pod_to_the_pod_that_keeps_its_volume():
    answer, _, text = told(World(stranded()), kinds.PODS, "default/new").partition("\n\n")
    assert "The trouble is with node a" in answer and "then fence it" in answer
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
    places = [text.index(words, text.index(chain[0])) for words in chain]  # the picture comes before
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
        assert world.explanation(*start).chain.broken.object == ObjectRef("node", "a")


def test_an_object_without_a_fault_is_told_what_was_checked():
    world = World(healthy())
    for start in [
        (kinds.PODS, "default/db"),
        (kinds.PVCS, "default/data"),
        (kinds.PVS, "pv-1"),
        (kinds.ATTACHMENTS, ATTACHMENT),
        (kinds.NODES, "a"),
    ]:
        assert world.explanation(*start).verdict is Conclusion.NO_FAULT
        assert f"warning events and all {len(world.explanation(*start).rules.checked)} rules" in told(world, *start)


def test_what_is_unknown_stale_or_unready_is_not_called_healthy():
    assert "not everything could be checked" in told(World(healthy(), without=[kinds.PVS]), kinds.PODS, "default/db")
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
    assert "The trouble is with pod default/db, but no rule finds the cause" in text
    assert "Container app is waiting (CrashLoopBackOff)" in text


def test_an_ignored_finding_is_not_passed_off_as_no_fault():
    world = World(blocked(600), settings=Settings(ignore=(Ignore("multi-attach", "*"),)))
    assert "multi-attach reports this, but the configuration ignores it" in told(world, kinds.PODS, "default/new")


def test_the_holder_is_named_however_many_nodes_wait():
    waiters = [(machine(name), waiting(name, name, "data")) for name in "0123456"]
    assert "attached to a, where pod default/db keeps it" in told(World(healthy(), waiters), kinds.PODS, "default/0")


def killed(ago):
    pod = o.pod("db", "a", restarts=7, limits={"memory": "1Gi"})
    ended = {"reason": "OOMKilled", "exitCode": 137, "finishedAt": o.timestamp(ago)}
    pod["status"]["containerStatuses"][0]["lastState"] = {"terminated": ended}
    return pod


def test_a_ready_pod_that_keeps_being_killed_is_not_passed():
    world = World(machine("a"), killed(240))
    assert world.alarms == []
    for start in [(kinds.PODS, "default/db"), (kinds.NODES, "a")]:
        record = as_record(world.explanation(*start))
        assert record["verdict"] == "symptoms"
        assert [(each["count"], each["reason"], each["exitCode"]) for each in record["restarts"]] == [
            (7, "OOMKilled", 137)
        ]
        assert re.search(
            r"restarted 7 times\. It last ended 4m\w* ago: OOMKilled \(exit code 137\)", told(world, *start)
        )


def test_an_old_restart_belongs_to_its_pod_and_not_to_its_node():
    world = World(machine("a"), killed(30 * 86400))
    assert world.explanation(kinds.PODS, "default/db").verdict is Conclusion.SYMPTOMS
    assert world.explanation(kinds.NODES, "a").verdict is Conclusion.NO_FAULT


def test_a_node_shows_its_evictions_whether_or_not_the_pods_are_still_there():
    low = "The node was low on resource: memory."
    status = {"reason": "Evicted", "message": low, "containerStatuses": None}
    pods = [o.pod(f"web-{n}", "a", phase="Failed", status=status) for n in range(3)]
    text = told(World(machine("a"), pods), kinds.NODES, "a")
    assert "a has evicted 3 pods" in text
    assert text.partition("Terminations")[2].count(f'(Evicted): "{low}"') == 3
    events = [o.event(pod, "Evicted", low, host="a", ago=900) for pod in pods]
    assert "a has evicted 3 pods" in told(World(machine("a"), events), kinds.NODES, "a")


def test_a_ready_pod_shows_its_own_warnings_and_its_claims():
    pod, (_, claim) = running("db", "a", "data"), volume()[0]
    earlier = o.merge(pod, {"metadata": {"uid": "another"}})
    events = (
        o.event(pod, "Unhealthy", "Liveness probe failed", count=4, ago=5),
        o.event(claim, "VolumeResizeFailed", "quota", ago=50),
        o.event(earlier, "BackOff", "not this pod's", name="earlier"),
    )
    found = World(healthy(), events).explanation(kinds.PODS, "default/db")
    assert [(each.reason, each.count) for each in found.symptoms.warnings] == [
        ("Unhealthy", 4),
        ("VolumeResizeFailed", 1),
    ]


def test_a_node_that_a_file_merely_lacks_is_not_called_the_trouble():
    world = World(machine("b"), o.pod("agent", "a", owner=o.daemonset("agent")), assumed=True)
    assert world.explanation(kinds.PODS, "default/agent").verdict is Conclusion.INCOMPLETE


def test_a_pod_is_not_passed_while_its_nodes_lease_is_old():
    world = World(machine("a", renewed=70), running("db", "a"))
    assert world.explanation(kinds.PODS, "default/db").verdict is Conclusion.INCOMPLETE
    assert "its kubelet may have stopped" in told(world, kinds.PODS, "default/db")


def test_the_remedy_at_the_top_follows_its_own_fault():
    conditions = [*o.node_conditions(), o.condition("KernelDeadlock", True)]
    crashing = o.pod("db", "a", waiting="CrashLoopBackOff")
    world = World(machine("a", status={"conditions": conditions}), machine("b"), crashing)
    _, verdict, remedy, *_ = told(world, kinds.NODES, "a").splitlines()
    assert "KernelDeadlock" in verdict and "cordon and drain" in remedy
    assert "that a is powered off" in told(World(stranded()), kinds.NODES, "b").splitlines()[2]


def test_rules_that_lacked_data_are_named():
    world = World(healthy(), without=[kinds.WARNINGS])
    text = told(world, kinds.PODS, "default/db")
    assert "not everything could be checked" in text
    assert "mount-failing" in text and "warning events could not all be read" in text
    assert "could not be checked (warning events: not collected)" in VIEW.nothing(world.scene)
    assert VIEW.nothing(World(healthy()).scene) == "No findings."


def test_a_rule_that_crashed_is_named(monkeypatch):
    world = World(healthy())
    monkeypatch.setattr("inspector.audit.rules.pressure.pressures", lambda _: 1 / 0)
    world.store.touch(kinds.NODES, ["a"])
    world.auditor.finish(world.now)
    assert world.explanation(kinds.NODES, "a").verdict is Conclusion.INCOMPLETE
    assert "Rule node-pressure crashed" in told(world, kinds.NODES, "a")
    assert VIEW.nothing(world.scene).startswith("1 rule crashed (node-pressure)")
