"""Healthy moments that look like faults to one who watches, and faults that do not look like their examples."""

import pytest

from inspector.audit.context import AuditedCluster
from inspector.model import kinds
from inspector.model.refs import ObjectRef
from tests.audit.harness import DAY, World, dead, deleted, machine, running, waiting
from tests.audit.volume_objects import unschedulable, zonal
from tests.lab import objects as o

DATA = o.bound_volume("data")
OLD = running("old", "a", "data")
FENCE = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
TIMED_OUT = "Unable to attach or mount volumes: timed out waiting for the condition"


def test_an_attach_is_timed_from_when_the_volume_came_free():
    old, attachment = deleted(OLD, -3000), o.attachment("data", "a")
    world = World(machine("a", holds=["data"]), machine("b"), DATA, attachment, old, waiting("new", "b", "data"))
    assert world.wait(10).remove(old).put(machine("a")[0]).remove(attachment).alarms == []
    assert world.wait(130).alarms == ["attach-stuck"]


def test_a_mount_warning_from_before_the_attach_no_longer_applies():
    pod = waiting("new", "b", "data")
    rest = (machine("b", holds=["data"]), DATA, o.attachment("data", "b", age=40), pod)
    assert World(rest, o.event(pod, "FailedMount", TIMED_OUT, ago=70)).rules == []
    assert World(rest, o.event(pod, "FailedMount", "bad superblock", ago=5)).rules == ["mount-failing"]


@pytest.mark.parametrize("reason", ["FailedMount", "FailedCreatePodSandBox"])
def test_a_pod_that_has_its_sandbox_is_past_those_errors(reason):
    pod = waiting("web", "b", ago=200)
    event = o.event(pod, reason, "not yet", ago=100)
    assert World(machine("b"), pod, event).alarms
    pod["status"]["conditions"].append(o.condition("PodReadyToStartContainers", True, ago=90))
    assert World(machine("b"), pod, event).rules == []


def rebooted(state, ago):
    """After a reboot a pod stays in phase Running, with no container."""
    conditions = [o.condition("PodScheduled", True, ago=DAY), o.condition("Ready", False, ago=ago)]
    status = {"conditions": conditions, "containerStatuses": [{"name": "app", "state": state}]}
    return running("db", "a", "data", age=DAY, status=status)


@pytest.mark.parametrize(
    "state", [{"terminated": {"reason": "Unknown", "exitCode": 255}}, {"waiting": {"reason": "ContainerCreating"}}]
)
def test_a_mount_fails_after_a_reboot(state):
    rest, pod = (machine("a", holds=["data"]), DATA, o.attachment("data", "a")), rebooted(state, 650)
    world = World(rest, pod, o.event(pod, "FailedMount", "no such disk", ago=30))
    assert world.alarms == ["mount-failing"]
    assert "failing for 10m" in world.says("mount-failing")
    assert World(rest, rebooted(state, 5), o.event(pod, "FailedMount", "no such disk")).rules == []
    back = machine("a", holds=["data"], status={"conditions": o.node_conditions(ago=90)})
    assert World(rest, back, pod).rules == []


def test_a_crashing_container_is_not_taken_for_a_reboot():
    rest = (machine("a", holds=["data"]), DATA, o.attachment("data", "a"))
    assert World(rest, rebooted({"terminated": {"reason": "Error", "exitCode": 1}}, 900)).rules == []


def fenced(pod):
    return World(dead("a", holds=["data"], taints=[FENCE]), DATA, o.attachment("data", "a"), pod)


def test_a_fence_without_a_time_is_not_believed_for_ever():
    world = fenced(deleted(OLD, 300))
    assert world.one("volume-stranded").clears is True
    assert world.wait(130, silent=["a"]).one("volume-stranded").clears is False


def test_a_fence_frees_nothing_while_a_pod_tolerates_it():
    world = fenced(running("old", "a", "data", spec={"tolerations": [{"operator": "Exists"}]}))
    assert world.one("volume-stranded").clears is False
    assert "no taint evicts pod default/old" in world.says("volume-stranded")


def test_a_node_whose_pods_are_unknown_is_not_taken_for_emptied():
    node = dead("a", ago=60, taints=["karpenter.sh/disrupted:NoSchedule"])
    assert World(node).alarms == []
    assert World(node, without=[kinds.PODS]).alarms == ["node-unreachable"]


def test_a_tolerated_taint_of_another_kind_does_not_hide_that_eviction_is_held_back():
    node = dead("a", tainted=False, taints=["dedicated=db:NoExecute"])
    pod = running("db", "a", spec={"tolerations": [{"key": "dedicated", "operator": "Exists"}]})
    assert "No eviction is under way" in World(node, pod).says("node-unreachable")


def test_a_machine_that_is_shut_down_has_one_finding_and_no_drain_is_offered():
    node = machine("a", ready=False, renewed=30, taints=["node.cloudprovider.kubernetes.io/shutdown:NoSchedule"])
    assert [rule for rule in World(node).rules if rule.startswith("node-")] == ["node-not-ready"]


@pytest.mark.parametrize(("version", "seconds"), [("v1.31.4", 10), ("v1.32.0", 20), ("", 20)])
def test_the_countdown_to_not_ready_follows_the_servers_version(version, seconds):
    world = World(machine("a", renewed=30, status={"conditions": [o.condition("Ready", True)]}))
    world.auditor.aim(AuditedCluster(version=version))
    last = world.settle().one("lease-stale").since
    assert world.one("lease-stale").countdowns[0].at - last == 30 + seconds


def test_an_agent_that_restarts_gets_time_to_take_its_taint_back():
    world = World(machine("a")).wait(10).put(machine("a", taints=["node.cilium.io/agent-not-ready:NoSchedule"])[0])
    assert world.rules == []
    assert world.wait(70).alarms == ["startup-taint-stuck"]
    assert "after 70s" in world.says("startup-taint-stuck")


def test_a_device_plugin_that_restarts_gets_time_to_register():
    def offering(count):
        return machine("a", status={"capacity": {"x.io/gpu": "8"}, "allocatable": {"x.io/gpu": str(count)}})[0]

    rest = machine("a")[1:]
    assert World(offering(8), rest).wait(10).put(offering(7)).alarms == ["device-unhealthy"]
    world = World(offering(8), rest).wait(10).put(offering(0))
    assert world.rules == []
    assert world.wait(70).alarms == World(offering(0), machine("a")[1:]).alarms == ["device-unhealthy"]


def test_a_budget_that_holds_up_an_autoscaler_becomes_a_warning():
    status = {"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 2}
    budget = o.pdb("keep", selector={"app": "db"}, min_available=1, status=status)
    node = machine("a", taints=["karpenter.sh/disrupted:NoSchedule"])
    world = World(node, running("db", "a", labels={"app": "db"}), budget)
    assert "drain-blocked" in set(world.rules) - set(world.alarms)
    assert "drain-blocked" in world.wait(910).alarms


def test_pods_that_wait_for_one_zone_share_a_finding():
    pods = [o.merge(unschedulable(name), {"metadata": {"name": name}}) for name in ("one", "two", "far")]
    world = World(machine("a", zone="a"), zonal("one", "b"), zonal("two", "b"), zonal("far", "c"), pods)
    assert world.rules == ["volume-topology"] * 2
    assert (
        world.auditor.about("", ObjectRef("pod", "default/one"))
        == world.auditor.about("", ObjectRef("pv", "two"))
        != []
    )


def test_a_shared_claims_expansion_fails_once():
    pv, claim = o.bound_volume("data", modes=["ReadWriteMany"], source={"nfs": {}})
    claim["status"]["conditions"] = [o.condition("ControllerResizeError", True, message="quota")]
    world = World(pv, claim, [(machine(name), running(name, name, "data")) for name in "abc"])
    assert world.rules == ["expansion-failed"]
    assert world.auditor.about("b", ObjectRef("pvc", "default/data")) == [world.one("expansion-failed")]


def test_a_pod_that_runs_no_container_lets_go_of_a_dead_nodes_volume_once_it_is_evicted():
    pod = running("old", "a", "data", waiting="CrashLoopBackOff")
    world = World(dead("a", holds=["data"], ago=30), DATA, o.attachment("data", "a"), pod)
    assert world.one("volume-stranded").clears is True
    for words in ("six minutes after that", "can corrupt", "1 pod will be evicted in about"):
        assert words in world.says("volume-stranded")
    assert "the detach is forced in about 6m" in world.put(deleted(pod, -30)).says("volume-stranded")
