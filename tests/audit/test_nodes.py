"""Heartbeats, conditions, pods and a node's life, each fault beside the healthy state that looks like it."""

import time

import pytest

from inspector.analysis.nodes.signs import PLANNED_STATES
from inspector.audit.context import AuditedCluster
from inspector.audit.finding import Severity
from inspector.model import kinds
from inspector.model.refs import ObjectRef
from tests.audit.harness import DAY, World, dead, deleted, machine, owner, running, waiting
from tests.lab import objects as o


def with_condition(*condition, **more):
    return machine("a", status={"conditions": [*o.node_conditions(), o.condition(*condition)]}, **more)


def not_ready(message, ago=600, **more):
    return machine(
        "a", status={"conditions": [o.condition("Ready", False, "KubeletNotReady", message, ago=ago)]}, **more
    )


def test_thirty_pods_on_a_dead_node_are_one_finding():
    pods = [running(f"p{i}", "a") for i in range(20)] + [deleted(running(f"t{i}", "a"), 400) for i in range(5)]
    world = World(dead("a", ago=730), machine("b"), pods, [waiting(f"w{i}", "a") for i in range(5)])
    assert world.rules == ["node-unreachable"]
    assert world.one("node-unreachable").severity is Severity.CRITICAL
    assert "unreachable for 12m. Its 30 pods may still be running" in world.says("node-unreachable")
    assert world.auditor.about("a", ObjectRef("pod", "default/t3")) == [world.one("node-unreachable")]


def test_nodes_that_failed_together_say_so():
    world = World([dead(name, zone="b") for name in "abc"], dead("old", ago=DAY, zone="c"), machine("well", zone="b"))
    assert "one of 3 nodes that failed at about that time." in world.auditor.on_node("a")[0].message
    assert "together" not in world.auditor.on_node("old")[0].message


def test_eviction_counts_only_once_the_noexecute_taint_is_there():
    untainted = World(dead("a", ago=100, tainted=False), running("web", "a"))
    assert untainted.one("node-unreachable").countdowns == ()
    world = World(
        dead("a", ago=100), running("web", "a"), o.pod("agent", "a", spec={"tolerations": [{"operator": "Exists"}]})
    )
    (countdown,) = world.one("node-unreachable").countdowns
    assert (countdown.event, countdown.at) == ("1 pod will be evicted", pytest.approx(world.now + 200, abs=20))


def test_an_emptied_node_that_is_being_removed_may_go_down():
    assert World(dead("a", ago=20, taints=["karpenter.sh/disrupted:NoSchedule"])).alarms == []
    world = World(dead("a", taints=["node.cloudprovider.kubernetes.io/shutdown:NoSchedule"]))
    assert "the cloud reports the machine as shut down" in world.says("node-unreachable")


def test_a_kubelet_that_reports_a_runtime_problem_is_alive():
    world = World(not_ready("PLEG is not healthy: pleg was last seen active 2562047h47m16.854775807s ago"))
    assert world.rules == world.alarms == ["node-not-ready"]
    for words in ("kubelet is alive", "PLEG is not healthy", "means never", "container runtime"):
        assert words in world.says("node-not-ready")


def test_a_new_node_raises_nothing_until_its_start_has_failed():
    node = not_ready(
        "cni plugin not initialized",
        ago=20,
        age=20,
        taints=["node.cloudprovider.kubernetes.io/uninitialized:NoSchedule"],
    )
    world = World(node[0], machine("b"), waiting("agent", "a", ago=20))
    assert world.rules == []
    assert "ever since it joined" in world.wait(300).says("node-not-ready")


def test_flapping_is_seen_in_transitions_and_in_events():
    world = World(machine("a"))
    for _ in range(3):
        assert world.rules == []
        world.put(not_ready("PLEG")[0]).wait(30).put(machine("a")[0]).wait(30)
    assert "3 times" in world.says("node-flapping")
    assert world.wait(3600).rules == []
    node = machine("a")
    assert World(node, o.event(node[0], "NodeNotReady", type="Normal", count=7)).alarms == ["node-flapping"]
    assert (
        World(node, [o.event(node[0], "NodeNotReady", type="Normal", host=host, count=2) for host in ("a", None)]).rules
        == []
    )


def test_pressure_folds_the_evicted_pods():
    evicted = [o.pod(f"p{i}", "a", phase="Failed", cpu="4", status={"reason": "Evicted"}) for i in range(40)]
    world = World(machine("a", pressure=["DiskPressure"]), evicted)
    assert world.rules == world.alarms == ["node-pressure"]
    assert "40 pods here have been evicted" in world.says("node-pressure")
    assert World(machine("a"), evicted).rules == ["pods-evicted"]


@pytest.mark.parametrize(
    ("name", "status", "alarms"),
    [
        ("NetworkUnavailable", True, ["node-pressure"]),
        ("NetworkUnavailable", False, []),
        ("KernelDeadlock", True, ["node-problem"]),
        ("KernelDeadlock", False, []),
        ("VMEventScheduled", True, ["node-problem"]),
        ("StorageReady", False, ["node-problem"]),
        ("StorageReady", True, []),
        ("EtcdIsVoter", True, []),
        ("SysctlChanged", True, []),
    ],
)
def test_conditions_of_agents(name, status, alarms):
    assert World(with_condition(name, status)).rules == alarms


def test_an_old_heartbeat_time_with_a_fresh_lease_is_healthy():
    ready = o.condition("Ready", True) | {"lastHeartbeatTime": o.timestamp(290)}
    assert World(machine("a", status={"conditions": [ready]})).rules == []


def test_a_lease_that_falls_silent_counts_down_to_not_ready():
    world = World(machine("a"), machine("b")).wait(20).wait(30, silent=["a"])
    assert (world.rules, world.alarms) == (["lease-stale"], [])
    assert "marked NotReady in about 20s" in world.says("lease-stale")
    assert world.wait(20, silent=["a"]).alarms == ["lease-stale"]
    assert world.wait(10).rules == []


def test_one_reading_cannot_tell_a_slow_clock_from_silence_but_renewals_can():
    world = World(machine("a", renewed=2700), machine("b"))
    assert "one reading cannot tell" in world.says("lease-stale")
    assert world.wait(30, offsets={"a": -2700}).rules == ["clock-skew"]
    assert "45m behind" in world.says("clock-skew")


def test_a_clock_that_steps_back_or_runs_ahead():
    assert "stepped back" in World(machine("a")).wait(20).wait(10, offsets={"a": -25}).says("clock-skew")
    assert "ahead" in World(machine("a", renewed=-300), machine("b")).says("clock-skew")


def test_an_offset_that_all_nodes_share_is_one_finding():
    world = World(machine(name) for name in "abcd").wait(40, offsets=dict.fromkeys("abcd", 125))
    assert (world.rules, world.one("clock-skew").node) == (["clock-skew"], "")


def test_leases_that_were_all_collected_early_raise_no_warning():
    assert World((machine(name, renewed=120) for name in "abc"), assumed=True).alarms == []


def test_a_lease_that_is_missing_or_belongs_to_an_earlier_node():
    node, lease, csinode = machine("a")
    assert World(node, csinode).alarms == ["lease-missing"]
    assert World(node, csinode, without=[kinds.LEASES]).rules == []
    lease["metadata"]["ownerReferences"][0]["uid"] = "earlier"
    assert World(node, lease, csinode).alarms == ["lease-owner"]


def test_a_virtual_node_needs_no_lease_or_csinode():
    fargate = o.node("f", pods=1, labels={"eks.amazonaws.com/compute-type": "fargate"})
    assert World(machine("a"), fargate, running("web", "f")).rules == []


def test_a_leader_lease_matters_unless_it_was_abandoned():
    def leader(name, renewed, *more):
        return World(machine("a"), o.lease(name, "kube-system", holder="op-1_uuid", duration=15, renewed=renewed), more)

    assert leader("kube-controller-manager", 600).one("leader-lease-expired").severity is Severity.CRITICAL
    assert leader("kube-controller-manager", 5).rules == []
    assert leader("operator", 600, o.pod("op-1", "a", "kube-system")).alarms == ["leader-lease-expired"]
    assert leader("operator", 600).alarms == []
    assert leader("operator", 90 * DAY).rules == []


def test_pods_stay_marked_not_ready_after_their_node_recovers():
    marked = {"conditions": [o.condition("ContainersReady", True), o.condition("Ready", False)]}
    world = World(machine("a"), [running(f"p{i}", "a", status=marked) for i in range(6)])
    assert world.alarms == ["pods-marked-not-ready"]
    assert "6 pods on a" in world.says("pods-marked-not-ready")
    gated = running("gated", "a", status=marked, spec={"readinessGates": [{"conditionType": "lb"}]})
    assert World(machine("a"), gated, deleted(running("leaving", "a", status=marked), -20)).rules == []
    just_back = machine("a", status={"conditions": o.node_conditions(ago=5)})
    assert World(just_back, running("p", "a", status=marked)).rules == []


def test_a_pod_is_not_stuck_before_its_deadline():
    world = World(machine("a"), deleted(running("slow", "a"), -600))
    assert world.wait(620).rules == []
    assert "kubelet has not confirmed" in world.wait(60).says("pod-stuck-terminating")
    held = deleted(o.pod("job", "a", phase="Succeeded", finalizers=["example.com/keep"]), 600)
    assert "finalizer example.com/keep" in World(machine("a"), held).says("pod-stuck-terminating")


def test_pods_do_not_start_although_their_volumes_are_attached():
    volumes = [(o.bound_volume(name), o.attachment(name, "a"), waiting(name, "a", name, ago=1830)) for name in "wxyz"]
    world = World(machine("a", holds="wxyz"), volumes)
    assert world.rules == ["pods-not-starting"]
    for words in ("4 pods on a", "for 30m", "volumes are attached", "suspect the kubelet"):
        assert words in world.says("pods-not-starting")
    assert (
        World(
            machine("a"), waiting("new", "a", ago=100), o.pod("typo", "a", phase="Pending", waiting="ErrImagePull")
        ).rules
        == []
    )


def test_sandboxes_that_cannot_be_created():
    pod = waiting("web", "a", ago=100)
    assert "no IP addresses" in World(
        machine("a"), pod, o.event(pod, "FailedCreatePodSandBox", "no IP addresses")
    ).says("pods-not-starting")


def test_pods_on_a_node_that_is_gone():
    assert World(machine("a"), running("web", "gone")).alarms == ["pods-on-missing-node"]
    assert World(machine("a"), running("agent", "gone", owner=owner("DaemonSet", "agent"))).alarms == []
    assert World(machine("a"), running("web", "a")).remove(machine("a")).wait(60).rules == []


def test_pods_that_were_bound_before_their_node_was_created():
    assert "pods-older-than-node" in World(machine("a", age=600), waiting("db", "a", ago=DAY)).rules


def test_a_full_node_is_a_warning_only_if_it_keeps_a_pod_out():
    world = World(machine("a", pods=2), running("one", "a"), running("two", "a"))
    assert (world.rules, world.alarms) == (["node-full"], [])
    refused = {"conditions": [o.condition("PodScheduled", False, "Unschedulable", "0/1 nodes: 1 Too many pods.")]}
    assert world.put(o.pod("three", status=refused)).alarms == ["node-full", "pod-unschedulable"]


def test_a_gpu_drops_out():
    def gpus(offered):
        return World(
            machine(
                "a",
                status={"capacity": {"nvidia.com/gpu": "8"}, "allocatable": {"nvidia.com/gpu": offered, "cpu": "3"}},
            )
        )

    assert "1 of 8 nvidia.com/gpu" in gpus("7").says("device-unhealthy")
    assert gpus("8").rules == []


def test_the_out_of_service_taint_belongs_on_dead_nodes_only():
    taints = ["node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"]
    assert World(machine("a", taints=taints)).one("out-of-service-on-live-node").action == "unfence"
    assert World(dead("a", taints=taints)).rules == ["node-unreachable"]


def test_a_startup_taint_is_offered_for_removal_only_if_its_driver_is_there():
    taints = ["efs.csi.aws.com/agent-not-ready:NoExecute"]
    finding = World(machine("a", taints=taints, drivers={"efs.csi.aws.com": None})).one("startup-taint-stuck")
    assert finding.command.endswith("taint a efs.csi.aws.com/agent-not-ready:NoExecute-")
    assert World(machine("a", taints=taints)).one("startup-taint-stuck").command == ""
    assert World(machine("a", taints=taints, age=60)).rules == []


def test_an_autoscaler_abandons_a_node():
    def marked(ago):
        return World(machine("a", taints=[f"ToBeDeletedByClusterAutoscaler={int(time.time() - ago)}:NoSchedule"]))

    assert "by the cluster autoscaler 3h ago" in marked(3 * 3600 + 20).says("scale-down-stuck")
    assert (marked(30).rules, marked(30).alarms) == (["node-leaving"], [])
    assert World(machine("a", taints=["DeletionCandidateOfClusterAutoscaler=1540453142:PreferNoSchedule"])).rules == []


def test_a_spot_interruption_is_put_in_words():
    world = World(machine("a", taints=["aws-node-termination-handler/spot-itn=x:NoSchedule"]))
    assert "taking this spot instance back" in world.says("node-leaving")


def budgeted(*, expected=1, cordoned=True, name="db", namespace="default"):
    status = {"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": expected}
    budget = o.pdb("keep", namespace, selector={"app": "db"}, min_available=1, status=status)
    return World(machine("a", unschedulable=cordoned), o.pod(name, "a", namespace, labels={"app": "db"}), budget)


def test_a_budget_blocks_a_drain_for_ever_or_for_now():
    assert "waiting will not help" in budgeted().says("drain-blocked")
    assert budgeted().alarms == ["drain-blocked"]
    assert (budgeted(expected=2).rules, budgeted(expected=2).alarms) == (["drain-blocked"], [])
    assert budgeted(cordoned=False).rules == []


def test_longhorns_budget_is_never_to_be_deleted():
    said = budgeted(name="instance-manager-1", namespace="longhorn-system").says("drain-blocked")
    assert "last replica" in said
    assert "Keep the budget" in said


@pytest.mark.parametrize(("kubelet", "alarms"), [("v1.31.2-eks-1", 0), ("v1.30.9", 1), ("v1.35.0", 1), ("", 0)])
def test_version_skew(kubelet, alarms):
    world = World(machine("a", version=kubelet))
    world.auditor.aim(AuditedCluster(version="v1.34.3"))
    assert world.settle().alarms == ["version-skew"] * alarms


@pytest.mark.parametrize("name", PLANNED_STATES)
def test_a_planned_state_is_no_fault(name):
    assert World(with_condition(name, True)).rules == []
    conditions = [o.condition("Ready", False, "KubeletNotReady", "node is shutting down"), o.condition(name, True)]
    assert f"condition {name} says" in World(machine("a", status={"conditions": conditions})).says("node-not-ready")


def test_a_drained_node_with_a_fault_is_not_to_be_drained_again():
    conditions = [*o.node_conditions(), o.condition("Drained", True), o.condition("KernelDeadlock", True)]
    assert "drain" not in World(machine("a", unschedulable=True, status={"conditions": conditions})).says(
        "node-problem"
    )
