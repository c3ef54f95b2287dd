import pytest

from inspector.analysis.errors import known
from inspector.analysis.errors.known import all_errors
from inspector.model import kinds
from inspector.reports.explain import as_record
from tests.analysis.errors.test_known import SAMPLES, unwrapped
from tests.audit.agent_objects import SANDBOX, agent, machines, not_ready, without_sandbox
from tests.audit.harness import World, deleted, machine, running, waiting
from tests.lab import objects as o

UNKNOWN = "the flux capacitor is out of tune"


def stalled(name, reason, said="", *, ago=600, node="a", **more):
    """A pod whose container waits for that reason."""
    status = {"name": "app", "state": {"waiting": {"reason": reason, "message": said}}}
    return o.merge(waiting(name, node, ago=ago, **more), {"status": {"containerStatuses": [status]}})


def scene(step, message):
    """The objects that have this error at this step, and the one to explain."""
    pod, volume = waiting("web", "a"), (o.bound_volume("data"), waiting("web", "a", "data"))
    match step:
        case "node":
            return not_ready("a", message), (kinds.NODES, "a")
        case "sandbox" | "mount":
            items = pod, o.event(pod, {"sandbox": "FailedCreatePodSandBox", "mount": "FailedMount"}[step], message)
        case "pull" | "container":
            items = stalled("web", {"pull": "ErrImagePull", "container": "CreateContainerError"}[step], message)
        case "admit":
            items = o.pod("web", "a", phase="Failed", status={"reason": "UnexpectedAdmissionError", "message": message})
        case "probe":
            pod = agent("calico-node", "a", "unready")
            return (machine("a"), pod, o.event(pod, "Unhealthy", message)), (kinds.NODES, "a")
        case "stop":
            pod = deleted(running("web", "a"), 600)
            items = pod, o.event(pod, "FailedKillPod", message)
        case "attach":
            items = volume, o.attachment("data", "a", attached=False, attach_error=message, age=600)
        case "detach":
            items = o.bound_volume("data"), deleted(o.attachment("data", "a", detach_error=message), 600)
            return (machine("a"), items), (kinds.PVS, "data")
        case "provision" | "expand":
            claim = o.pvc("data")
            reason = {"provision": "ProvisioningFailed", "expand": "VolumeResizeFailed"}[step]
            return (machine("a"), claim, o.event(claim, reason, message)), (kinds.PVCS, "default/data")
    return (machine("a"), items), (kinds.PODS, "default/web")


@pytest.mark.parametrize("name", sorted(SAMPLES.keys() - {"driver-not-registered"}))  # that is `csi-plugin-down`
def test_explain_gives_each_known_error_its_cause_and_remedy(name):
    step, sample = SAMPLES[name][0]
    items, subject = scene(step, unwrapped(sample))
    told, error = World(items).told(*subject), all_errors()[name]
    assert error.cause in told and error.remedy in told and error.avoid in told


@pytest.mark.parametrize("step", ["node", "sandbox", "mount", "pull", "container", "stop", "attach", "detach"])
def test_an_unknown_error_is_quoted_and_not_guessed_at(step):
    items, subject = scene(step, UNKNOWN)
    world = World(items)
    record = as_record(world.explanation(*subject))
    assert UNKNOWN in world.told(*subject)
    assert record["knownErrors"] == [] and not any(each["cause"] for each in record["findings"])


def test_pods_with_different_errors_get_different_findings():
    full, bridge = (
        "no IP addresses available in range set",
        '"cni0" already has an IP address different from 10.0.0.1/24',
    )
    world = World(
        machine("a"), [without_sandbox(name, "a", error) for name, error in (("x", full), ("y", full), ("z", bridge))]
    )
    assert sorted((each.error.id, len(each.related)) for each in world.auditor.findings()) == [
        ("bridge-has-old-address", 1),
        ("host-local-range-full", 2),
    ]


def test_a_cause_wins_over_a_newer_symptom():
    pod = waiting("web", "a")
    cause = o.event(pod, "FailedCreatePodSandBox", SANDBOX + "failed to assign an IP address to container", ago=200)
    symptom = o.event(pod, "FailedCreatePodSandBox", "Failed to create pod sandbox: context deadline exceeded")
    assert World(machine("a"), pod, cause, symptom).one("pods-not-starting").error.id == "aws-no-address"


def test_a_change_of_owners_is_no_failing_mount_and_is_progress_only_while_it_is_reported():
    pod = waiting("web", "a", ago=1500)
    progress = o.event(
        pod, "VolumePermissionChangeInProgress", "Setting volume ownership for /x, processed 9 files.", ago=50
    )
    timeout = o.event(pod, "FailedMount", "unmounted volumes=[data]: timed out waiting for the condition")
    world = World(machine("a"), pod, progress, timeout)
    assert world.alarms == ["pods-not-starting"] and world.one("pods-not-starting").clears
    assert "making progress" not in world.wait(900).says("pods-not-starting")


def test_a_back_off_is_traced_to_the_pull_that_failed():
    pod = stalled("web", "ImagePullBackOff", 'Back-off pulling image "app"')
    events = [
        o.event(pod, "Failed", 'Failed to pull image "app": no space left on device', ago=200),
        o.event(pod, "Failed", "Error: ImagePullBackOff"),
    ]
    assert World(machine("a"), pod, events).one("containers-not-starting").error.id == "disk-full"


def test_a_workloads_own_error_and_a_short_one_are_no_findings_but_are_explained():
    for pod, cause in (
        (stalled("web", "ErrImagePull", "manifest unknown"), "no image of that name"),
        (stalled("web", "ErrImagePull", "pull QPS exceeded", ago=30), "More pulls began"),
    ):
        world = World(machine("a"), pod)
        _, verdict, remedy, *_ = world.told(kinds.PODS, "default/web").splitlines()
        assert world.rules == [] and cause in verdict and remedy.startswith("Do: ")


def test_a_cordon_needs_somewhere_else_for_pods_to_go():
    def offered(*items, **more):
        found = [each for each in World(items, **more).auditor.findings() if each.node == "a"]
        assert all(("ordon" in each.remedy) == (each.action == "cordon") for each in found)
        return [each.action for each in found] == ["cordon"]

    def sick(name, **more):
        return not_ready(name, "PLEG is not healthy", **more)

    def deadlocked(name):
        return machine(name, status={"conditions": [*o.node_conditions(), o.condition("KernelDeadlock", True)]})

    def flapping(name):
        items = machine(name)
        return items, o.event(items[0], "NodeNotReady", type="Normal", count=4)

    for ill in (sick, deadlocked, flapping):
        assert offered(ill("a"), machines("bc"))
        assert offered(ill("a"), assumed=True), "a file of one node says nothing of the others"
        assert not offered(ill("a"))
        assert not offered(ill("a"), machine("b", unschedulable=True))
        assert not offered(ill("a"), ill("b"), machine("c"))
    assert not offered([sick(name, labels={"agentpool": "gpu"}) for name in "ab"], machines("cdef"))


def test_nobody_is_told_to_wait_for_a_budget_whose_pods_crash():
    labels = {"app": "db"}
    budget = o.pdb("db", selector=labels, max_unavailable=1, allowed=0)
    budget["status"] |= {"currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 2}
    world = World(machine("a", unschedulable=True), machine("b"), budget, running("db-0", "a", labels=labels))
    world.put(stalled("other", "CrashLoopBackOff", node="b"), waiting("db-1", "b", ago=20, labels=labels))
    assert world.one("drain-blocked").remedy.startswith("Wait") and world.alarms == []
    world.put(stalled("db-1", "CrashLoopBackOff", node="b", labels=labels))
    assert "Waiting will not help: of its pods, default/db-1 is CrashLoopBackOff" in world.says("drain-blocked")
    assert world.alarms == ["drain-blocked"] and "Wait" not in world.one("drain-blocked").remedy


def test_the_table_is_not_read_for_a_healthy_cluster(monkeypatch):
    monkeypatch.setattr(known, "_cached_best", lambda *_: pytest.fail("a message was looked up"))
    world = World(machines(), running("web", "a"), agent("cilium", "a"))
    assert "No fault" in world.told(kinds.NODES, "a")


def test_a_missing_route_is_not_taken_for_a_missing_plugin():
    condition = o.condition("NetworkUnavailable", True) | {"message": "RouteController failed to create a route"}
    world = World(machine("a", status={"conditions": [condition, *o.node_conditions()]}), agent("kube-proxy", "a"))
    assert world.one("node-pressure").error.id == "cloud-route-missing"


def test_an_incident_whose_nodes_all_have_a_cause_gives_its_remedy():
    world = World([(not_ready(name), agent("cilium", name, "CrashLoopBackOff")) for name in "abc"])
    incidents = [each for each in world.auditor.findings() if each.is_incident]
    assert incidents and all("roll it back" in each.remedy for each in incidents)
