"""Each manager's rules at their edges."""

import random
from datetime import UTC, datetime

import pytest

from inspector.analysis.managers.autoscaler_status import parse_status
from inspector.analysis.managers.life import life_of
from inspector.analysis.managers.obstacle_wording import departure_headline
from inspector.analysis.managers.ownership import group_name_of
from inspector.analysis.managers.pool_budgets import Disruption, allowance
from inspector.model import kinds
from inspector.model.changes import Health, Put
from inspector.model.coverage import COMPLETE, Coverage, State
from inspector.model.decode import decode_object
from tests.analysis.managers.scenes import (
    DO_NOT_DISRUPT,
    EMPTY_DIR,
    HOUR,
    SAFE_TO_EVICT,
    autoscaled,
    budget,
    cordoned,
    deleting,
    karpenter,
    life,
    live,
    pod,
    verdict,
)
from tests.analysis.scenes import records
from tests.audit.harness import DAY, World, deleted
from tests.lab import managers as m
from tests.lab import objects as o

REMOVABLE = ("removable", [])
TOLERANT = {"tolerations": [{"key": "karpenter.sh/disrupted", "operator": "Exists"}]}
MCO = "machineconfiguration.openshift.io/"


def test_karpenter_neither_evicts_nor_waits_for_a_pod_that_tolerates_its_taint():
    items = [pod("agent", spec=TOLERANT), budget("agent"), pod("job", annotations={DO_NOT_DISRUPT: "true"})]
    world = karpenter(items, node=deleting(HOUR))
    assert world.rules == ["node-deletion-stuck"]
    assert "default/job has the annotation" in world.says("node-deletion-stuck")
    assert "agent" not in world.says("node-deletion-stuck")


def test_a_deletion_goes_from_step_to_step():
    user, attachment = pod("db", claims=["data"]), o.attachment("data", "a")
    world = karpenter(user, budget("db"), o.bound_volume("data"), attachment, node=deleting(HOUR))
    assert "still draining it. Pod default/db cannot be evicted" in world.says("node-deletion-stuck")
    assert "Volume data is still attached" in world.remove(user).says("node-deletion-stuck")
    assert "waiting for the machine to end" in world.remove(attachment).says("node-deletion-stuck")
    world.put(deleted(m.node_claim("a"), HOUR)).remove(live(m.karpenter_node("a")))
    assert world.says("node-deletion-stuck").startswith("NodeClaim claim-a has been deleting for 60m")


def test_without_pods_the_step_of_a_deletion_is_not_guessed():
    assert life(karpenter(node=deleting(HOUR), without=[kinds.PODS])).deletion.step == "unknown"


def test_karpenter_may_wait_an_hour_for_a_replacement():
    world = karpenter(pod("web"), node={"taints": ["karpenter.sh/disrupted:NoSchedule"]})
    assert world.wait(1800).rules == ["node-leaving"]
    assert "If none comes, it removes the taint" in world.says("node-leaving")
    assert world.wait(1810).one("scale-down-stuck").action == ""


@pytest.mark.parametrize(
    ("value", "state"), [("30m", "waiting"), ("30s", "removable"), ("false", "removable"), ("600", "removable")]
)
def test_do_not_disrupt_as_a_duration_counts_from_the_pods_start(value, state):
    assert verdict(karpenter(pod("job", annotations={DO_NOT_DISRUPT: value})))[0] == state


def test_an_empty_node_that_karpenter_may_not_remove_is_not_called_healthy():
    world = karpenter(pod("agent", kind="DaemonSet", annotations={DO_NOT_DISRUPT: "true"}))
    assert "a is empty, but Karpenter cannot remove it" in world.says("scale-down-blocked")
    assert world.told(kinds.NODES, "a").splitlines()[1].startswith("Karpenter cannot remove it: pod default/agent")


@pytest.mark.parametrize(
    ("settings", "claim", "expected"),
    [
        ({"consolidationPolicy": "WhenEmpty"}, {}, ("needed", ["not-empty nodepool/general"])),
        ({"consolidateAfter": "Never"}, {}, ("held", ["consolidation-off nodepool/general"])),
        ({"consolidateAfter": "48h"}, {}, ("waiting", ["recent-pods nodepool/general"])),
        ({"consolidateAfter": "Never"}, {"conditions": [m.drifted()]}, REMOVABLE),
    ],
)
def test_a_pools_consolidation_settings(settings, claim, expected):
    assert verdict(karpenter(pod("web"), pool=m.node_pool(**settings), claim=claim)) == expected


def test_a_node_that_is_not_ready_uses_up_the_default_budget():
    world = karpenter(live(m.karpenter_node("c", ready=False)), live(m.karpenter_node("d", initialized=False)))
    assert verdict(world) == ("waiting", ["pool-budget nodepool/general"])
    assert life(world).departure.obstacles[0].figures == (1, 1)


@pytest.mark.parametrize(
    ("schedule", "duration", "at", "left"),
    [
        ("0 9 * * mon-fri", "8h", "2026-01-16T16:59:59", 0),  # a Friday
        ("0 9 * * mon-fri", "8h", "2026-01-16T17:00:00", None),
        ("0 9 * * mon-fri", "8h", "2026-01-17T10:00:00", None),
        ("@daily", "1h30m", "2026-01-17T00:00:00", 0),
        ("* * * * *", "1h", "2026-01-17T00:00:00", 0),
        ("not a schedule at all", "1h", "2026-01-17T00:00:00", 0),
    ],
)
def test_a_budgets_window_is_in_utc(schedule, duration, at, left):
    store = karpenter(pool=m.node_pool(budgets=[{"nodes": "0", "schedule": schedule, "duration": duration}])).store
    now = datetime.fromisoformat(at).replace(tzinfo=UTC).timestamp()
    found = allowance(store, store.all(kinds.NODE_POOLS)["general"], Disruption.EMPTY, now)
    assert (found and found.left) == left


def test_no_manager_counts_on_preemption_except_of_expendable_pods():
    important = pod("important", cpu="1900m", spec={"priority": 1000})
    assert verdict(autoscaled(important, pod("other", "b", cpu="3"))) == ("needed", ["no-place pod/default/important"])
    assert verdict(autoscaled(important, pod("filler", "b", cpu="3", spec={"priority": -100}))) == REMOVABLE


def test_a_budget_holds_even_a_pod_that_is_safe_to_evict():
    world = autoscaled(pod("db", annotations={SAFE_TO_EVICT: "true"}), budget("db"))
    assert verdict(world) == ("held", ["pod-disruption-budget pdb/default/db"])


def test_on_a_node_with_gpus_only_those_count():
    node = {"status": {"allocatable": {"nvidia.com/gpu": "4"}}}
    assert "utilization node/a" not in verdict(autoscaled(pod("busy", cpu="3"), node=node))[1]
    container = o.container(resources={"requests": {"nvidia.com/gpu": "3"}, "limits": {"nvidia.com/gpu": "3"}})
    world = autoscaled(pod("train", spec={"containers": [container]}), node=node)
    assert "75% of its nvidia.com/gpu is requested" in world.told(kinds.NODES, "a")
    assert [(each["gpusRequested"], each["gpusAllocatable"]) for each in records(world.store, "nodes", "a")] == [(3, 4)]


@pytest.mark.parametrize("kind", [kinds.BUDGETS, kinds.NODE_POOLS, kinds.NODE_CLAIMS, kinds.PODS])
def test_removable_is_not_claimed_without_the_evidence(kind):
    assert verdict(karpenter(without=[kind])) == ("unknown", [])


def test_a_status_that_was_left_behind_is_not_believed():
    world = World(live(o.node("a")), m.autoscaler_status(m.group("a", 1, scale_up="Backoff"), written=DAY))
    assert (world.rules, life(world).departure) == ([], None)


def test_an_autoscaler_without_a_status_here_is_known_by_its_lease():
    world = World(o.node("a"), o.node("b"), o.lease("cluster-autoscaler", "scaling"), pod("cache", volumes=[EMPTY_DIR]))
    assert verdict(world) == ("held", ["local-storage pod/default/cache"])


def test_a_node_in_none_of_the_groups_has_no_manager():
    assert life(autoscaled(live(o.node("own"))), "own").departure is None
    assert (
        verdict(autoscaled(live(o.node("own")), groups=[m.group("workers", 2), m.group("x", 1)]), "own")[0] == "unknown"
    )


@pytest.mark.parametrize(
    ("group", "node", "more"),
    [
        ("https://example.com/zones/b/instanceGroups/gke-prod-web-1a2b-grp", "gke-prod-web-1a2b-x7k2", {}),
        ("aks-web-31415926-vmss", "aks-web-31415926-vmss00000a", {}),
        ("eks-web-0cc5a1d2-1111-2222-3333-444455556666", "ip-1", {"labels": {"eks.amazonaws.com/nodegroup": "web"}}),
        ("web.prod.example.com", "i-0abc", {"labels": {"kops.k8s.io/instancegroup": "web"}}),
        (
            "MachineDeployment/default/web",
            "vm1",
            {"annotations": {"cluster.x-k8s.io/owner-kind": "MachineSet", "cluster.x-k8s.io/owner-name": "web-8x7kq"}},
        ),
    ],
)
def test_a_nodes_group_by_each_clouds_names(group, node, more):
    names = (group.replace("web", "web-2"), group, "other")
    assert group_name_of(names, decode_object(kinds.NODES, o.node(node, **more))) == group


def test_both_forms_of_the_status_say_the_same():
    groups = [m.group("a", 3, minimum=1, maximum=4, target=4, scale_up="InProgress"), m.group("b", 0, healthy=False)]
    text, as_yaml = (
        parse_status(m.autoscaler_status(*groups, form=each)["data"]["status"]) for each in ("text", "yaml")
    )
    assert text.groups == as_yaml.groups
    assert (text.groups[0].target, text.groups[0].maximum, text.groups[1].healthy) == (4, 4, False)


@pytest.mark.parametrize(
    "text", ["", "[", "a: b", "clusterWide: 3\nnodeGroups: [1, {name: {a: b}, health: []}]\ntime: 9"]
)
def test_an_odd_status_is_no_crash(text):
    status = m.autoscaler_status() | {"data": {"status": text}}
    assert World(live(o.node("a")), status).rules == []


def test_a_promise_of_a_node_counts_no_longer_once_its_group_is_in_backoff():
    waiting = pod("big", None, cpu="5", age=300)
    events = [o.event(waiting, "TriggeredScaleUp", type="Normal", ago=200)]
    events.append(o.event(waiting, "NotTriggerScaleUp", "1 in backoff after failed scale-up", type="Normal"))
    world = autoscaled(waiting, events, groups=[m.group("workers", 2, scale_up="Backoff")])
    assert 'The autoscaler said: "1 in backoff after failed scale-up"' in world.says("pod-unschedulable")


def test_launches_that_the_cloud_keeps_refusing_leave_only_events():
    claims = [m.joining_claim(f"general-{n}", age=5) for n in range(3)]
    first, *others = (o.event(claim, "InsufficientCapacityError", "no m7i.large in zone a") for claim in claims)
    world = karpenter(others)
    assert world.rules == []
    assert "3 launches of NodePool general" in world.put(first).says("scale-up-failing")
    assert world.wait(610).rules == []


def test_a_snapshot_of_one_node_cannot_show_that_its_pool_lets_it_go():
    world = karpenter()
    world.store.apply(Health(kinds.NODES, Coverage(State.PARTIAL, nodes=frozenset("a")), world.now))
    assert verdict(world) == ("unknown", [])


def test_a_kubelet_that_has_only_asked_to_join_is_explained():
    world = World(live(o.node("a")), m.certificate_request("csr", "new", signer=m.CLIENT, username="token", age=30))
    assert "Node new does not exist" in world.told(kinds.NODES, "new")
    assert world.explanation(kinds.NODES, "new").next_warning[1].rule == "kubelet-certificate-pending"


def test_a_pending_pod_names_the_machine_that_waits_for_its_certificate():
    request = m.certificate_request("csr", "new", signer=m.CLIENT, username="token", age=600)
    renewal = m.certificate_request("old", "gone", signer=m.CLIENT, age=600)
    world = World(live(o.node("a")), pod("big", None, cpu="64", phase="Pending"), renewal)
    assert "certificate" not in world.says("pod-unschedulable")
    assert "Machine new cannot join without a kubelet certificate" in world.put(request).says("pod-unschedulable")
    assert "certificate" not in world.remove(request).says("pod-unschedulable")


def test_a_claim_joins_its_node_by_provider_id_before_it_names_it():
    world = karpenter(m.joining_claim("late", age=600))
    assert "late" in [each["name"] for each in records(world.store, "nodes")]
    world.put(live(m.karpenter_node("c", spec={"providerID": m.provider_id("late")}, age=5)))
    assert ([each["name"] for each in records(world.store, "nodes")], world.rules) == (["a", "b", "c"], [])


def test_a_management_clusters_machines_for_other_clusters_are_left_out():
    theirs = [m.machine("joined", "far-away"), m.machine("new", phase="Provisioned")]
    assert World(live(o.node("kind")), theirs).rules == []


def test_the_older_api_of_a_machine():
    older = {"api_version": "cluster.x-k8s.io/v1beta1", "spec": {"nodeDrainTimeout": "3h0m0s"}}
    world = World(live(m.machine_node("a")), deleted(m.machine("m", "a", **older), HOUR), pod("db"), budget("db"))
    deletion = life(world).deletion
    assert (deletion.step, round((deletion.forced_at - world.now) / HOUR)) == ("drain", 2)


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"state": "Approved"}, "approved, but not signed"),
        ({"state": "Denied", "age": 5}, "not a known machine"),
        ({"signer": m.CLIENT}, "the node falls silent"),
    ],
)
def test_where_a_certificate_request_stops(request_, words):
    request = m.certificate_request("csr", "a", **request_)
    assert words in World(live(o.node("a")), request).says("kubelet-certificate-pending")
    assert World(live(o.node("b")), request).rules == []


@pytest.mark.parametrize(
    ("ago", "marks", "by", "reported"),
    [
        (600, {}, "unknown", False),
        (DAY, {}, "unknown", True),
        (DAY, {"taints": ["medik8s.io/drain:NoSchedule"]}, "medik8s", False),
        (DAY, {"taints": ["aws-node-termination-handler/spot-itn=x:NoSchedule"]}, "spot-handler", False),
        (DAY, {"taints": ["aws-node-termination-handler/rebalance-recommendation=x:NoSchedule"]}, "spot-handler", True),
        (600, {"annotations": {f"{MCO}currentConfig": "1", f"{MCO}desiredConfig": "2"}}, "machine-config", False),
        (2 * HOUR, {"annotations": {f"{MCO}currentConfig": "1", f"{MCO}desiredConfig": "2"}}, "machine-config", True),
        (2 * HOUR, {"annotations": {f"{MCO}state": "Rebooting"}}, "machine-config", True),
        (600, {"taints": ["medik8s.io/remediation=self-node-remediation:NoExecute"]}, "medik8s", False),
        (DAY, {"taints": ["medik8s.io/remediation=self-node-remediation:NoExecute"]}, "medik8s", True),
        (DAY, {"labels": {"aws-node-termination-handler/action": "UncordonAfterReboot"}}, "spot-handler", False),
        (60, {"annotations": {f"{MCO}state": "Degraded"}}, "machine-config", True),
        (DAY, {"labels": {"dgxc.nvidia.com/nvsentinel-state": "remediating"}}, "nvsentinel", False),
    ],
)
def test_the_marks_of_those_who_cordon(ago, marks, by, reported):
    world = World(live(o.node("a", **cordoned(ago, **marks))))
    assert (life(world).cordon.by, "node-left-cordoned" in world.rules) == (by, reported)
    if reported:
        assert bool(world.one("node-left-cordoned").action) == (by not in ("machine-config", "medik8s"))


def test_a_node_that_is_being_drained_is_not_left_cordoned():
    world = World(live(o.node("a", **cordoned(DAY))), deleted(pod("going"), -20))
    assert "node-left-cordoned" not in world.rules
    assert "node-left-cordoned" in world.wait(90).rules


@pytest.mark.parametrize("more", [{"kind": None}, {"spec": {"priority": -100}}])
def test_karpenter_wants_room_even_for_a_bare_or_expendable_pod(more):
    world = karpenter(pod("big", cpu="3", **more), pod("other", "b", cpu="3"))
    assert verdict(world) == ("needed", ["no-place pod/default/big"])
    assert records(world.store, "pools")[0]["couldGo"] == 0
    assert verdict(karpenter(pod("big", cpu="3", **more))) == ("removable", [])


@pytest.mark.parametrize("kind", [kinds.NODE_POOLS, kinds.NODE_CLAIMS])
def test_no_node_is_counted_as_spare_while_its_managers_objects_are_unread(kind):
    assert records(karpenter(without=[kind]).store, "pools")[0]["couldGo"] is None


def test_a_node_whose_pods_were_not_tried_elsewhere_is_not_called_removable():
    world = karpenter(pod("web"))
    departure = life_of(world.store, "a", world.now, try_places=False).departure
    assert departure.state == "unknown" and "were not tried" in departure_headline(departure)


def test_a_node_that_is_down_has_no_idle_capacity():
    labels = {"agentpool": "p"}
    world = World(live(o.node("a", labels=labels)), o.node("b", labels=labels, ready="Unknown"))
    assert records(world.store, "pools")[0]["cpuIdleMillis"] == 4000


def test_nodes_that_could_each_go_cannot_all_go_together():
    nodes = [live(o.node(name, labels={"agentpool": "p"})) for name in "abcd"]
    world = World(nodes, [pod(f"on-{name}", name, cpu="1500m") for name in "abcd"])
    (pool,) = records(world.store, "pools")
    assert (pool["couldGo"], pool["couldGoComplete"], pool["cpuIdleMillis"], pool["cpuUsageMillis"]) == (
        2,
        True,
        10_000,
        None,
    )
    assert records(autoscaled(groups=[m.group("workers", 2, minimum=1)]).store, "pools")[0]["couldGo"] == 1
    assert records(World(nodes, without=[kinds.PODS]).store, "pools")[0]["couldGo"] is None


def test_news_of_an_absent_manager_has_no_node_audited_again():
    world = World(live(o.node("a")), without=kinds.MANAGER_KINDS)
    dirty = world.store.subscribe(kinds.MANAGER_KINDS)
    world.store.take(dirty)
    world.store.apply(Health(kinds.NODE_CLAIMS, Coverage(State.NOT_SERVED), world.now))
    world.store.apply(Health(kinds.AUTOSCALER_STATUS, COMPLETE, world.now))
    world.store.apply(
        Put(kinds.AUTOSCALER_STATUS, [decode_object(kinds.AUTOSCALER_STATUS, m.autoscaler_status())], world.now)
    )
    assert "a" not in world.store.take(dirty)


@pytest.mark.parametrize("seed", range(3))
def test_findings_that_follow_changes_equal_those_from_scratch(seed):
    forms = [
        [m.karpenter_node("a"), m.karpenter_node("a", **deleting(HOUR)), m.karpenter_node("a", initialized=False)],
        [m.karpenter_node("c", spec={"providerID": m.provider_id("late")})],
        [m.node_claim("a"), m.node_claim("a", conditions=[m.drifted()]), deleted(m.node_claim("a"), HOUR)],
        [m.joining_claim("late", age=600), m.joining_claim("late", age=600, error=("Failed", "no"))],
        [m.machine_node("workers-1", age=DAY), m.machine_node("workers-1", cluster="other", **cordoned(DAY))],
        [m.machine("m", phase="Provisioned"), m.machine("m", "workers-1"), deleted(m.machine("m", "workers-1"), HOUR)],
        [m.machine("n", phase="Pending")],
        [m.node_pool(), m.node_pool(limits={"cpu": 4}, used={"cpu": 4})],
        [m.autoscaler_status(m.group("workers", 1)), m.autoscaler_status(m.group("x", 0, scale_up="Backoff"))],
        [pod("p", annotations={DO_NOT_DISRUPT: "true"}), pod("p", "workers-1", volumes=[EMPTY_DIR]), pod("p")],
        [budget("p"), budget("p", allowed=1)],
        [m.certificate_request("csr", "a")],
        [m.certificate_request("join", "z", signer=m.CLIENT, username="token")],
    ]
    ours = ("node-not-joining", "node-deletion-stuck", "node-left-", "kubelet-certificate", "scale-", "pool-")
    chance, world, present = random.Random(seed), World(), {}
    for _ in range(120):
        slot = chance.randrange(len(forms))
        if slot in present and chance.random() < 0.3:
            world.remove(present.pop(slot))
        else:
            present[slot] = chance.choice(forms[slot])
            world.put(present[slot])
        followed, fresh = (
            [x for x in each.auditor.findings() if x.rule.startswith(ours)]
            for each in (world, World(*present.values()))
        )
        assert followed == fresh
