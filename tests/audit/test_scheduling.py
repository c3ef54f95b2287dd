"""The findings on pods without a node, and what `explain` says of them."""

import pytest

from inspector.analysis.scheduling import pending
from inspector.audit.explanation import Conclusion
from inspector.model import kinds
from tests.analysis.scheduling.clusters import pinned_to, storage_class
from tests.audit.harness import World, machine, owner, waiting
from tests.lab import objects as o


def replica(name, revision="aaa", node=None, **more):
    labels = {"pod-template-hash": revision}
    return o.pod(name, node, owner=owner("ReplicaSet", f"web-{revision}"), labels=labels, **more)


def test_one_finding_for_each_owner_and_cause():
    big = [replica(f"web-{number}", cpu="8") for number in range(3)]
    world = World(
        machine("a"), big, o.pod("alone", cpu="8"), replica("web-x", "bbb", spec={"nodeSelector": {"x": "y"}})
    )
    assert world.rules == ["pod-unschedulable"] * 3
    groups = {(str(each.owner), str(each.cause), each.count) for each in world.auditor.pending_groups()}
    assert groups == {
        ("deployment/default/web", "too-big", 3),
        ("deployment/default/web", "selector", 1),
        ("pod/default/alone", "too-big", 1),
    }


def test_replicas_share_one_run_of_the_filters(monkeypatch):
    judged, judge = [], pending.scheduling_verdict
    monkeypatch.setattr(pending, "scheduling_verdict", lambda *given, **more: judged.append(1) or judge(*given, **more))
    world = World(machine("a"), [replica(f"web-{number}", cpu="8") for number in range(200)])
    assert "200 pods of deployment/default/web" in world.says("pod-unschedulable")
    assert len(judged) == 1


def test_replicas_with_device_claims_of_their_own_share_a_verdict():
    def with_claim(name):
        status = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": name}]}
        spec = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}
        return replica(name, spec=spec, status=status), o.build("resource.k8s.io/v1", "ResourceClaim", name, "default")

    (group,) = World(machine("a"), with_claim("one"), with_claim("two")).auditor.pending_groups()
    assert (str(group.cause), group.count, len(group.parts)) == ("unknown", 2, 1)


def test_a_finding_follows_the_cluster():
    old = o.pod("old", "a", cpu="3")
    world = World(machine("a"), old, o.pod("new", cpu="2"))
    assert "a has 1 free" in world.says("pod-unschedulable")
    assert "Node a can take it" in world.remove(old).says("pod-unschedulable")
    assert world.put(o.pod("new", "a", cpu="2")).rules == []


def test_a_new_pod_is_no_warning_and_still_gets_its_verdict():
    world = World(machine("a"), o.pod("new", cpu="8", age=5))
    assert (world.rules, world.explanation(kinds.PODS, "default/new").verdict) == ([], Conclusion.WAITING)
    assert "Request at most 4 CPU" in world.told(kinds.PODS, "default/new")
    assert world.wait(300).alarms == ["pod-unschedulable"]


def test_a_gated_pod_is_no_warning():
    world = World(machine("a"), o.pod("new", spec={"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}))
    assert world.rules == []
    assert "scheduling gate kueue.x-k8s.io/admission" in world.told(kinds.PODS, "default/new")


@pytest.mark.parametrize("reason", ["TriggeredScaleUp", "Nominated"])
def test_a_promised_node_is_waited_for_but_not_for_ever(reason):
    pod = o.pod("new", cpu="8")
    world = World(machine("a"), pod, o.event(pod, reason, type="Normal", ago=60))
    assert world.rules == []
    assert "An autoscaler is bringing a node" in world.told(kinds.PODS, "default/new")
    assert world.wait(900).alarms == ["pod-unschedulable"]


def test_a_daemon_set_that_is_locked_out():
    agent = o.pod("logs-x", cpu="1", owner=owner("DaemonSet", "logs"), spec=pinned_to("a"))
    world = World(machine("a"), machine("b"), o.pod("big", "a", cpu="3500m"), agent)
    said = world.says("daemonset-pod-unplaced")
    assert world.rules == ["daemonset-pod-unplaced"]
    assert "More nodes cannot help" in said and "higher priority class" in said and "add" not in said.lower().split()
    assert world.one("daemonset-pod-unplaced") in world.auditor.concerning("a")


def test_a_daemon_sets_pods_get_advice_only_where_it_is_shown():
    found = [machine("a", ready=False), machine("b"), machine("c")]
    for name in "abc":
        agent = o.pod(f"logs-{name}", cpu="1", owner=owner("DaemonSet", "logs"), spec=pinned_to(name))
        agent["spec"]["tolerations"] = [{"operator": "Exists"}]
        found += [o.pod(f"big-{name}", name, cpu="3500m"), agent]
    world = World(*found)
    [group] = world.auditor.pending_groups()
    assert [bool(verdict.fixes) for verdict, _ in group.parts] == [True, False, False]
    said = world.says("daemonset-pod-unplaced")
    assert "Take logs-b" in said and "higher priority class" in said
    assert world.explanation(kinds.PODS, "default/logs-c").scheduling.fixes[0].node == "c"


def test_a_node_name_that_bypassed_binding():
    claim = o.pvc("data", spec={"storageClassName": "ssd"})
    world = World(machine("a"), storage_class("ssd", o.DRIVER), claim, waiting("db", "a", "data"))
    assert world.rules == ["claim-unbound"]
    assert "nodeSelector kubernetes.io/hostname=a in place of nodeName" in world.says("claim-unbound")
    assert "nodeName bypassed the scheduler" in world.told(kinds.PODS, "default/db").splitlines()[1]


def test_a_missing_class_is_one_finding():
    world = World(machine("a"), o.pvc("data"), o.pod("db", claims=["data"]))
    assert world.rules == ["claim-unbound"]
    assert "StorageClass missing, and that does not exist" in world.says("claim-unbound")


def test_a_class_that_was_not_collected_is_not_called_missing():
    world = World(machine("a"), o.pvc("data"), o.pod("db", claims=["data"]), without=[kinds.STORAGE_CLASSES])
    assert "is not known, as not all storageclasses are known" in world.says("pod-unschedulable")


def test_a_rollout_that_waits_for_its_own_claim():
    volume = o.bound_volume("data", modes=["ReadWriteOncePod"])
    pods = replica("old", "aaa", "a", claims=["data"]), replica("new", "bbb", claims=["data"])
    said = World(machine("a", holds=["data"]), o.attachment("data", "a"), volume, pods).says("pod-unschedulable")
    assert "The rollout of Deployment web is waiting on itself" in said and "strategy.type: Recreate" in said


def test_a_node_names_the_pods_that_it_turns_away_with_its_own_figures():
    nodes = machine("a", cpu="2"), machine("b", cpu="3"), machine("c", labels={"pool": "gpu"})
    world = World(nodes, o.pod("new", cpu="8"), o.pod("train", cpu="8", spec={"nodeSelector": {"pool": "gpu"}}))
    told = world.told(kinds.NODES, "a")
    assert "Pod default/new\n    needs 8 CPU; 2 are free" in told
    assert "train" not in told
