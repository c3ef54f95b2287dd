"""What a node's recent past shows, each fault beside the healthy state that looks like it."""

import pytest

from inspector.audit.finding import Severity
from inspector.model import kinds
from inspector.model.refs import ObjectRef
from tests.audit.harness import DAY, World, dead, machine
from tests.audit.history_objects import (
    LOW_ON_MEMORY,
    SYSTEM_OOM,
    failed,
    logged,
    metrics,
    of,
    restarted,
    stuck,
)
from tests.lab import objects as o

LIMITED = {"limits": {"memory": "512Mi"}}


def steady(name, **more):
    return machine(name, status={"conditions": o.node_conditions(ago=DAY)}, **more)


def test_a_node_that_fell_silent_after_a_system_oom_is_said_to_be_starved():
    node = dead("a", ago=240)
    node[0]["status"]["allocatable"] = node[0]["status"]["capacity"] | {"memory": "16284Mi"}
    world = World(node, machine("b"), o.pod("load", "a"), logged("a", "SystemOOM", SYSTEM_OOM, ago=300))
    assert world.rules == ["node-out-of-memory", "node-unreachable"]
    said = world.says("node-unreachable")
    assert "before it went down, it ran out of memory (SystemOOM)" in said
    assert "reserves only 100Mi" in said
    assert "default/load has no memory limit" in said
    assert "reboot the machine" in said
    assert "network" not in said
    assert "ran out of memory" in world.told(kinds.NODES, "a").splitlines()[1]


def test_the_cause_of_an_outage_is_kept_for_as_long_as_its_event_is():
    world = World(dead("a", ago=7200), machine("b"), logged("a", "SystemOOM", SYSTEM_OOM, ago=7260))
    assert world.rules == ["node-out-of-memory", "node-unreachable"]


@pytest.mark.parametrize(
    ("reason", "message", "cause", "remedy"),
    [
        ("TaskHung", "task containerd:812 blocked for more than 120 seconds.", "kernel logged", "kernel log"),
        ("PreemptScheduled", "", "shutdown was announced", "stopped on purpose"),
        ("EvictionThresholdMet", "Attempting to reclaim pids", "short of process IDs", "podPidsLimit"),
        ("FreeDiskSpaceFailed", "failed to garbage collect required amount of images", "disk space", "Free disk"),
        ("ContainerGCFailed", "rpc error: code = DeadlineExceeded", "runtime did not answer", "restart the runtime"),
    ],
)
def test_an_outage_says_what_came_just_before(reason, message, cause, remedy):
    finding = World(dead("a"), machine("b"), logged("a", reason, message, ago=660)).one("node-unreachable")
    assert cause in finding.cause
    assert remedy in finding.remedy


@pytest.mark.parametrize("ago", [3000, 100])
def test_what_came_long_before_an_outage_or_after_it_is_not_its_cause(ago):
    world = World(dead("a"), machine("b"), logged("a", "TaskHung", ago=ago))
    assert world.one("node-unreachable").cause == ""


def test_a_reboot_that_the_node_came_back_from_is_not_the_cause_of_its_next_outage():
    events = [logged("a", "Rebooted", ago=1000), logged("a", "NodeReady", type="Normal", ago=990)]
    assert World(dead("a"), machine("b"), events).one("node-unreachable").cause == ""


def test_events_of_an_earlier_machine_of_the_same_name_do_not_count():
    assert World(machine("a", age=600), logged("a", "SystemOOM", SYSTEM_OOM, ago=900)).rules == []


def test_a_system_oom_is_reported_for_an_hour_with_its_victims_and_culprits():
    hog, victim = o.pod("hog", "a", memory="512Mi", age=DAY), restarted("web", "a", ago=125, **LIMITED)
    world = World(machine("a"), hog, victim, metrics(hog, "7Gi"), logged("a", "SystemOOM", SYSTEM_OOM))
    assert world.rules == ["node-out-of-memory"]
    said = world.says("node-out-of-memory")
    assert "killed containers of default/web" in said
    assert "default/hog (7Gi against a request of 512Mi)" in said
    assert "7Gi" not in world.wait(200).says("node-out-of-memory")
    assert world.wait(3400).rules == []


def test_a_kill_at_a_containers_own_limit_does_not_blame_the_node():
    line = "Memory cgroup out of memory: Killed process 4711 (java)"
    world = World(machine("a"), restarted("web", "a", **LIMITED), logged("a", "OOMKilling", line))
    assert (world.rules, world.alarms) == (["pod-over-limit"], [])
    assert "limit of 512Mi. It has restarted 7 times. The node logged no lack" in world.says("pod-over-limit")
    unread = World(machine("a"), restarted("web", "a", **LIMITED), without=[kinds.WARNINGS, kinds.NODE_EVENTS])
    assert "probably" in unread.says("pod-over-limit")


@pytest.mark.parametrize(
    "evidence",
    [lambda: restarted("web", "a"), lambda: logged("a", "OOMKilling", "Out of memory: Killed process 4711 (java)")],
)
def test_a_kill_outside_any_limit_blames_the_node(evidence):
    assert World(machine("a"), evidence()).rules == ["node-out-of-memory"]


def test_an_old_kubelet_calls_a_kill_at_a_limit_a_system_oom():
    info = {"nodeInfo": {"kubeletVersion": "v1.20.4", "kernelVersion": "5.4.0"}}
    world = World(machine("a", status=info), restarted("web", "a", **LIMITED), logged("a", "SystemOOM", SYSTEM_OOM))
    assert world.rules == ["pod-over-limit"]


def test_pressure_names_the_culprit_and_the_next_to_go():
    hog = o.pod("hog", "a", memory="512Mi", age=DAY, spec={"priority": 1000})
    small = o.pod("small", "a", memory="64Mi", age=DAY)
    world = World(machine("a", pressure=["MemoryPressure"]), hog, small, failed("gone", "a"))
    assert world.rules == ["node-pressure"]
    assert LOW_ON_MEMORY.strip() in world.says("node-pressure")
    world.load(machine("a", pressure=["MemoryPressure"]), hog, small, metrics(hog, "7Gi"), metrics(small, "70Mi"))
    said = world.says("node-pressure")
    assert "goes to default/hog (7Gi against a request of 512Mi). The kubelet would evict default/small first." in said
    assert world.one("node-pressure").explains(ObjectRef("pod", "default/hog"))
    table = world.told(kinds.NODES, "a").partition("Order of eviction for memory")[2].splitlines()
    assert [line.split()[:5] for line in table[3:5]] == [
        ["1", "default/small", "70Mi", "64Mi", "+6Mi"],
        ["2", "default/hog", "7Gi", "512Mi", "+6.5Gi"],
    ]


def test_the_order_of_eviction_fits_80_columns_with_whole_names():
    name = "recommendation-engine-worker-5d8f7c9b6d-x2x9k"
    hog = restarted(name, "a", memory="512Mi", **LIMITED)
    world = World(machine("a", pressure=["MemoryPressure"]), hog, metrics(hog, "7Gi"))
    titles, first, second = world.told(kinds.NODES, "a").partition("Order of eviction for memory")[2].splitlines()[2:5]
    assert (first.split(), titles.index("LAST EXIT")) == (["1", f"default/{name}"], second.index("OOMKilled"))
    assert max(map(len, (titles, first, second))) <= 77


def test_evictions_are_reported_after_the_pressure_has_gone_and_also_of_pods_that_have():
    gone = o.event(o.pod("gone", "a"), "Evicted", LOW_ON_MEMORY, host="a", ago=700)
    pod = failed("left", "a")
    world = World(machine("a"), pod, gone, o.event(pod, "Evicted", LOW_ON_MEMORY, host="a", ago=600))
    assert world.alarms == ["pods-evicted"]
    assert "evicted 2 pods for lack of memory" in world.says("pods-evicted")
    assert world.wait(3100).one("pods-evicted").severity is Severity.INFO


def test_evictions_that_keep_returning_stay_a_warning_between_their_bouts():
    world = World(machine("a"), [failed(f"p{hours}", "a", ago=hours * 3600) for hours in (2, 5, 9)])
    assert world.alarms == ["pods-evicted"]
    assert "3 bouts" in world.says("pods-evicted")


def test_old_evictions_and_those_at_a_pods_own_limit_are_no_fault_of_the_node():
    own = 'Usage of EmptyDir volume "cache" exceeds the limit "1Gi". '
    world = World(machine("a"), failed("old", "a", ago=3 * DAY), failed("full", "a", message=own))
    assert (world.rules, world.alarms) == (["pod-over-limit"], [])


@pytest.mark.parametrize(
    ("reason", "message", "remedy"),
    [
        ("OutOfcpu", "Pod was rejected: Node didn't have enough resource: cpu", "spec.nodeName"),
        ("UnexpectedAdmissionError", "Pod was rejected: Allocate failed due to no healthy devices", "device plugin"),
        ("NodeAffinity", "Pod Predicate NodeAffinity failed", "labels"),
        ("Evicted", "Pod was rejected: The node had condition: [DiskPressure]. ", "toleration"),
        ("SomethingNew", "Pod was rejected: for a reason of tomorrow", "what the message names"),
    ],
)
def test_refused_pods_are_one_finding_with_the_remedy_for_their_reason(reason, message, remedy):
    world = World(machine("a"), [failed(f"p{i}", "a", reason, message, **of("web")) for i in range(4)])
    assert world.rules == ["pods-rejected"]
    said = world.says("pods-rejected")
    assert "refused 4 pods" in said
    assert "4 are of deployment/default/web" in said
    assert remedy in said


def test_refusals_of_long_ago_or_of_a_shutdown_are_silent():
    shutdown = failed("late", "a", "NodeShutdown", "Pod was rejected: Pod was rejected as the node is shutting down.")
    assert World(machine("a"), failed("old", "a", "OutOfcpu", "", ago=2 * DAY), shutdown).rules == []


def starts(node, *agos):
    return [logged(node, "Starting", "Starting kubelet.", type="Normal", ago=ago) for ago in agos]


@pytest.mark.parametrize(
    ("events", "said"),
    [
        (lambda: starts("a", 100, 700, 1300), "restarted its kubelet 3 times"),
        (lambda: [logged("a", "NodeHasDiskPressure", type="Normal", count=4, over=2000)], "under pressure 4 times"),
        (lambda: [logged("a", "KernelOops", "BUG: unable to handle kernel NULL pointer")], "NULL pointer"),
        (
            lambda: [
                *starts("a", 90, 900, 1900),
                *(logged("a", "Rebooted", f"boot id: {i}", ago=i) for i in (90, 900)),
            ],
            "rebooted 2 times",
        ),
    ],
)
def test_trouble_that_comes_and_goes_is_reported_between_its_episodes(events, said):
    world = World(machine("a"), events())
    assert world.rules == ["node-unstable"]
    assert said in world.says("node-unstable")
    assert world.wait(3600).rules == []


def test_a_kubelet_that_kept_restarting_before_an_outage_is_counted():
    assert (
        "4 times in 3m" in World(dead("a"), machine("b"), starts("a", 660, 720, 780, 840)).one("node-unreachable").cause
    )


def test_a_join_and_a_single_reboot_are_not_instability():
    joining = [*starts("new", 590, 560, 500), logged("new", "InvalidDiskCapacity", ago=590)]
    rebooted = [*starts("a", 300), logged("a", "Rebooted", "boot id: 1", count=5, ago=290, over=10)]
    once = logged("b", "EvictionThresholdMet", "Attempting to reclaim ephemeral-storage", count=9, over=90)
    world = World(machine("new", age=600), machine("a"), machine("b"), joining, rebooted, once)
    assert (world.rules, world.alarms) == (["node-rebooted"], [])


APPS = ("cart", "search", "mail")


def spread(broken, make=stuck, nodes="abc"):
    """Each app on each node, failing where `broken` says so."""
    pods = [(make if broken(app, node) else o.pod)(f"{app}-{node}", node, **of(app)) for app in APPS for node in nodes]
    return World([steady(name) for name in nodes], pods)


@pytest.mark.parametrize(
    "make",
    [
        stuck,
        lambda *names, **more: stuck(*names, "ImagePullBackOff", **more),
        lambda *names, **more: stuck(*names, None, **more),
        lambda *names, **more: restarted(*names, "Error", **more),
    ],
)
def test_unrelated_pods_that_fail_on_one_node_only_blame_it(make):
    world = spread(lambda _, node: node == "b", make)
    finding = world.one("pods-failing-on-node")
    assert (finding.node, finding.action, len(finding.related)) == ("b", "cordon", 3)
    assert "so the node is at fault" in finding.cause


def test_a_workload_that_fails_everywhere_does_not_blame_the_node():
    assert spread(lambda *_: True).rules == []
    world = spread(lambda app, _: app == "cart")
    assert world.rules == []
    assert "fail on 3 of the 3 nodes that run this revision, so look at the workload" in world.told(
        kinds.PODS, "default/cart-a"
    )


def test_the_blame_is_lifted_when_the_same_pods_start_to_fail_elsewhere():
    world = spread(lambda _, node: node == "b")
    assert world.put([stuck(f"{app}-a", "a", **of(app)) for app in APPS]).rules == []


def test_new_revisions_that_happen_to_share_a_node_do_not_blame_it():
    world = spread(lambda *_: False)
    assert world.put([stuck(f"{app}-new", "b", **of(app, revision="77aa")) for app in APPS]).rules == []


def test_pods_that_crash_just_after_a_reboot_do_not_blame_the_node():
    world = spread(lambda _, node: node == "b")
    assert world.put(machine("b", status={"conditions": o.node_conditions(ago=30)})).rules == []


def sandboxes(count, restarts):
    pods = [restarted(app, "a", "Completed", exit_code=0, restarts=restarts, **of(app)) for app in APPS]
    return pods, [o.event(pod, "SandboxChanged", type="Normal", host="a", count=count, ago=60) for pod in pods]


def test_sandboxes_that_keep_stopping_under_unrelated_pods_blame_the_node():
    world = World(steady("a"), sandboxes(6, 6))
    assert world.rules == ["sandboxes-restarting"]
    assert "SystemdCgroup" in world.says("sandboxes-restarting")


def test_sandboxes_that_stopped_once_with_a_reboot_or_never_ran_do_not():
    assert World(steady("a"), sandboxes(1, 6)).rules == []
    assert World(steady("a"), sandboxes(40, 0)).rules == []
    assert World(steady("a"), sandboxes(3, 6), logged("a", "Rebooted", ago=90)).alarms == []
