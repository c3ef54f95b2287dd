"""What a rehearsal says of small clusters whose answer is known."""

import pytest

from inspector.analysis.rehearsal.fates import Mode, Scenario
from inspector.analysis.rehearsal.rehearse import rehearse
from inspector.analysis.rehearsal.weak_points import lose_each
from inspector.analysis.scheduling.overlay import Overlay
from inspector.model import kinds
from inspector.model.coverage import NOT_COLLECTED, Coverage, State
from inspector.queries.what_if import weak_points
from inspector.reports.formats import as_lines
from inspector.reports.what_if import WhatIf, rehearsal_record, what_if_page
from tests.analysis.scheduling.clusters import GPU, HOST, ZONE, avoiding, spread, store_of, tied_to
from tests.lab import objects as o

POOL = "karpenter.sh/nodepool"
FIVE_MINUTES = {
    "key": "node.kubernetes.io/unreachable",
    "operator": "Exists",
    "effect": "NoExecute",
    "tolerationSeconds": 300,
}


def node(name, pool="general", gpus=None, **more):
    """Its zone is the first letter of its name."""
    labels = {POOL: pool} | more.pop("labels", {})
    return o.node(name, zone=name[0], labels=labels, status={"allocatable": {GPU: gpus}}, **more)


def pods(name, *nodes, kind="ReplicaSet", spec=None, **more):
    owner, spec = o.workload(kind, name), {"tolerations": [FIVE_MINUTES]} | (spec or {})
    return [
        o.pod(f"{name}-{at}", on, owner=owner, labels={"app": name}, spec=spec, **more) for at, on in enumerate(nodes)
    ]


def members(name, *nodes, tie=ZONE):
    """A StatefulSet's pods, each with a volume in its zone or on its node."""
    found = []
    for at, on in enumerate(nodes):
        found += o.bound_volume(f"{name}-{at}", spec=tied_to(tie, on[0] if tie == ZONE else on))
        found.append(pods(name, *nodes, kind="StatefulSet", claims=[f"{name}-{at}"])[at])
    return found


def service(name, own):
    ends = [{"addresses": ["10.0.0.1"], "nodeName": e["spec"]["nodeName"], "targetRef": o.reference(e)} for e in own]
    labels = {"kubernetes.io/service-name": name}
    return o.build("discovery.k8s.io/v1", "EndpointSlice", name, "default", {"endpoints": ends}, labels=labels)


def what_if(mode, going, *items, coverage=None):
    store = store_of(*items, coverage=coverage)
    return rehearsal_record(rehearse(Overlay(store), Scenario(Mode(mode), tuple(going.split()))))


def of_pods(answer, *fields):
    return {pod["name"]: tuple(pod[each] for each in fields) for pod in answer["pods"]}


def of_workloads(answer):
    return {each["name"]: (each["now"], each["during"], each["after"], each["effect"]) for each in answer["workloads"]}


def test_a_custom_controllers_pod_is_not_said_to_move():
    owner = o.build("longhorn.io/v1beta2", "InstanceManager", "manager", "default")
    answer = what_if("drain", "a1", node("a1"), node("a2"), o.pod("manager", "a1", owner=owner), pods("web", "a1"))
    assert of_pods(answer, "outcome") == {"manager": ("unknown",), "web-0": ("moves",)}


@pytest.mark.parametrize(
    ("waiting", "said"),
    [
        ("CrashLoopBackOff", "allows no eviction until pod default/web-1 (CrashLoopBackOff) is fixed"),
        ("ContainerCreating", "allows no disruption now"),
    ],
)
def test_a_budget_whose_pods_crash_says_which_to_fix(waiting, said):
    budget = o.pdb("web", selector={"app": "web"}, min_available=1, allowed=0, status={"expectedPods": 2})
    own = pods("web", "a1")[0], pods("web", "a1", "a2", waiting=waiting)[1]
    assert said in str(what_if("drain", "a1", node("a1"), node("a2"), budget, own))


def test_can_we_lose_zone_b():
    pinned, web = pods("pinned", "b1", spec={"nodeSelector": {ZONE: "b"}}), pods("web", "b1", "b2")
    answer = what_if(
        "lose", "b1 b2 b-gpu",
        [node(name) for name in ("a1", "b1", "b2", "c1")],
        [node(name, "gpu", "1", taints=["gpu:NoSchedule"]) for name in ("a-gpu", "b-gpu")],
        members("zk", "a1", "b1", "b2"), pinned, web, service("pinned", pinned), service("web", web),
        pods("train", "a-gpu", "b-gpu", spec={
            "tolerations": [FIVE_MINUTES, {"key": "gpu"}],
            "containers": [o.container(resources={"requests": {GPU: "1"}})],
        }),
        pods("edge", "a1", "b1", "c1", spec=avoiding("edge")),
    )  # fmt: skip
    assert answer["summary"] == (
        "2 pods move, 5 have no place, 1 workload goes down, 1 loses its majority, 1 is down for a while."
    )
    assert len(answer["verdict"]) == 5
    assert of_workloads(answer) == {
        "pinned": (1, 0, 0, "down"),
        "zk": (3, 1, 1, "loses-majority"),
        "edge": (3, 2, 2, "reduced"),
        "train": (2, 1, 1, "reduced"),
        "web": (2, 0, 2, "interrupted"),
    }
    assert all(pod["cannotFit"] for pod in answer["pods"] if pod["outcome"] == "homeless")
    assert [(each["object"], each["lasting"]) for each in answer["services"]] == [
        ("service/default/pinned", True),
        ("service/default/web", False),
    ]
    assert [(each["claim"], each["zone"]) for each in answer["trappedVolumes"]] == [
        ("default/zk-1", "b"),
        ("default/zk-2", "b"),
    ]
    gaps = {(each["pool"], each["zone"], each["inLostZone"]): (each["nodes"], each["pods"]) for each in answer["gaps"]}
    assert gaps == {("gpu", "a", False): (1, 1), ("general", "a", False): (1, 1), ("general", "b", True): (1, 3)}
    assert [(each["pool"], each["nodesBefore"], each["nodesAfter"]) for each in answer["pools"]] == [
        ("general", 4, 2),
        ("gpu", 2, 1),
    ]


def test_a_loss_waits_where_a_drain_does_not():
    items = [
        node("a1"), node("a2"), members("db", "a1"), pods("web", "a1"),
        o.bound_volume("media"), pods("media", "a1", claims=["media"]),
        o.bound_volume("files", modes=["ReadWriteMany"]), pods("files", "a1", claims=["files"]),
        pods("stubborn", "a1", spec={"tolerations": [{"operator": "Exists", "effect": "NoExecute"}]}),
        pods("lone", "a1", spec=avoiding("lone", ZONE)),
        pods("agent", "a1", kind="DaemonSet"), o.pod("bare", "a1"),
    ]  # fmt: skip
    lost = what_if("lose", "a1", items)
    assert of_pods(lost, "outcome", "hold", "to") == {
        "db-0": ("held", "statefulset", "a2"),
        "media-0": ("held", "volume", "a2"),
        "stubborn-0": ("held", "toleration", "a2"),
        "lone-0": ("held", "old-pod", "a2"),
        "web-0": ("moves", None, "a2"),
        "files-0": ("moves", None, "a2"),
        "agent-0": ("ends", None, None),
        "bare": ("ends", None, None),
    }
    assert of_pods(lost, "evictedAfterSeconds")["web-0"] == (300,)
    assert sorted(pod["outcome"] for pod in what_if("drain", "a1", items)["pods"]) == ["ends"] * 2 + ["moves"] * 6


def test_a_fence_frees_what_a_dead_node_holds():
    dead = node("a1", ready="Unknown", taints=["node.kubernetes.io/unreachable:NoExecute"])
    old = pods("media", "a1", claims=["media"], ready=False, deleting=True)[0]
    waiting = pods("media", "a1", "a3", claims=["media"], phase="Pending")[1]
    items = [dead, node("a2"), node("a3"), o.bound_volume("media"), old, waiting]
    items += pods("db", "a1", kind="StatefulSet", ready=False, deleting=True)
    assert of_pods(what_if("lose", "a1", items), "outcome") == {"db-0": ("held",), "media-0": ("held",)}
    fenced = what_if("fence", "a1", items)
    assert of_pods(fenced, "outcome", "to")["media-0"] == ("moves", "a3")
    assert of_workloads(fenced) == {"db": (0, 0, 1, "recovers"), "media": (0, 0, 1, "recovers")}


def test_a_greedy_miss_is_not_called_a_proof():
    cluster = [node("a1", cpu="8"), node("a2", cpu="4")]
    rivals = what_if("drain", "a1", cluster, pods("big", "a1", cpu="3"), pods("small", "a1", cpu="2"))
    assert of_pods(rivals, "outcome", "cannotFit") == {"big-0": ("moves", None), "small-0": ("homeless", False)}
    twins = what_if("drain", "a1", cluster, pods("web", "a1", "a1", "a1", cpu="2"))
    assert [pod["cannotFit"] for pod in twins["pods"]] == [True, None, None]


def test_priority_goes_first_and_preempts():
    urgent = pods("urgent", "a1", cpu="3", spec={"priority": 100})
    answer = what_if("drain", "a1", node("a1"), node("a2"), urgent, pods("filler", "a2", cpu="2"))
    assert of_pods(answer, "outcome", "preemptedBy") == {
        "urgent-0": ("moves", None),
        "filler-0": ("homeless", "default/urgent-0"),
    }


def test_a_dead_zone_still_counts_in_a_spread():
    cluster = [node(name) for name in ("a1", "b1", "c1")]
    answer = what_if("lose", "b1", cluster, pods("web", "a1", "b1", "c1", spec=spread("web")))
    assert of_pods(answer, "outcome", "cannotFit", "fitsOnceNodesAreDeleted") == {"web-1": ("homeless", False, True)}
    honouring = pods("web", "a1", "b1", "c1", spec=spread("web", nodeTaintsPolicy="Honor"))
    assert of_pods(what_if("lose", "b1", cluster, honouring), "outcome") == {"web-1": ("moves",)}


def test_budgets_limit_hold_and_deadlock_a_drain():
    cluster = [node("a1"), node("a2"), node("a3", "other")]
    budget = o.pdb("web", selector={"app": "web"}, max_unavailable=1, allowed=1)
    free = pods("web", "a1", "a2")
    calm = what_if("drain", "a1 a2", cluster, budget, free, service("web", free))
    assert (of_workloads(calm), calm["services"]) == ({"web": (2, 1, 2, "recovers")}, [])
    stuck = what_if(
        "drain", "a1 a2", cluster, budget, pods("web", "a1", "a2", spec={"nodeSelector": {POOL: "general"}})
    )
    assert (stuck["deadlocksAt"], of_workloads(stuck)) == ("a2", {"web": (2, 1, 1, "reduced")})
    assert "roll" in stuck["verdict"][1]
    never = o.pdb("web", selector={"app": "web"}, max_unavailable=0, allowed=0)
    assert of_pods(what_if("drain", "a1", cluster, never, free), "outcome", "hold") == {"web-0": ("held", "budget")}
    assert of_pods(what_if("lose", "a1", cluster, never, free), "outcome") == {"web-0": ("moves",)}


@pytest.mark.parametrize(("policy", "second"), [("OrderedReady", "held"), ("Parallel", "moves")])
def test_a_statefulset_waits_for_its_earlier_pods(policy, second):
    owner = o.workload("StatefulSet", "db", replicas=2, spec={"podManagementPolicy": policy})
    answer = what_if("drain", "a1 b1", node("a1"), node("b1"), node("b2"), owner, members("db", "a1", "b1"))
    assert of_pods(answer, "outcome") == {"db-0": ("homeless",), "db-1": (second,)}


IGNORING = {"podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}}


@pytest.mark.parametrize(
    ("spec", "outcome"), [({}, "moves"), ({"backoffLimit": 0}, "ends"), ({"backoffLimit": 0} | IGNORING, "moves")]
)
def test_a_job_may_not_replace_its_pod(spec, outcome):
    job = o.build("batch/v1", "Job", "import", "default", {"spec": spec})
    answer = what_if("drain", "a1", node("a1"), node("a2"), job, o.pod("import-x", "a1", owner=job))
    assert of_pods(answer, "outcome") == {"import-x": (outcome,)}


def test_data_on_the_node():
    items = [node("a1"), node("a2"), members("db", "a1", tie=HOST)]
    items += pods("cache", "a1", volumes=[{"name": "tmp", "emptyDir": {}}])
    lost, drained = what_if("lose", "a1", items), what_if("drain", "a1", items)
    assert {(each["kind"], each["volume"]) for each in lost["lostData"]} == {
        ("emptydir", "tmp"),
        ("local-volume", "default/db-0"),
    }
    assert [each["kind"] for each in drained["lostData"]] == ["emptydir"]
    assert of_pods(drained, "cannotFit", "newNode")["db-0"] == (True, None)


def test_the_control_plane_and_its_node_controller():
    role, mirror = {"node-role.kubernetes.io/control-plane": ""}, {"kubernetes.io/config.mirror": "x"}
    names = ("a1", "a2", "a3")
    items = [[node(name, labels=role), o.pod(f"etcd-{name}", name, annotations=mirror)] for name in names]
    items += [node("a4"), node("a5"), pods("web", "a1")]
    assert what_if("lose", "a1", items)["controlPlane"]["stops"] is False
    two = what_if("lose", "a1 a2", items)
    assert (two["controlPlane"]["etcd"]["left"], two["zonesWithoutEvictions"]) == (1, [])
    assert "etcd loses its quorum" in two["verdict"][1]
    assert what_if("lose", "a1 a4 a5", items)["zonesWithoutEvictions"] == ["a"]


def test_what_cannot_be_seen_is_not_a_move():
    items = [node("a1"), node("a2"), pods("web", "a1")]
    some = {kinds.PODS: Coverage(State.PARTIAL, namespaces=frozenset({"default"}))}
    answer = what_if("drain", "a1", items, coverage=some | {kinds.BUDGETS: NOT_COLLECTED})
    assert of_pods(answer, "outcome", "to") == {"web-0": ("unknown", None)}
    assert (answer["summary"], answer["budgets"], answer["services"]) == ("1 pod is undecided.", None, None)


def test_each_loss_starts_from_the_cluster_as_it_is_and_the_worst_comes_first():
    cluster = [node(name) for name in ("a1", "a2", "a3", "a4")]
    store = store_of(cluster, members("db", "a3"), pods("web", "a1", "a2", cpu="3"), pods("lone", "a2"))
    losses = weak_points(store, "node", sorted(store.nodes)).losses
    assert [each.name for each in losses] == ["a3", "a2", "a1", "a4"]
    for each in losses:
        alone = rehearse(Overlay(store), each.rehearsal.scenario)
        assert (each.rehearsal.outcomes, each.rehearsal.effects) == (alone.outcomes, alone.effects)


def test_a_loss_that_halts_evictions_is_not_ridden_out():
    cluster = [node(name) for name in ("a1", "a2", "a3", "a4", "a5", "b1")]
    store = store_of(cluster, pods("web", "a1", "b1"))
    two, three = lose_each(store, {"two": ["a1", "a2"], "three": ["a1", "a2", "a3"]})
    assert (any(two.harm), any(three.harm)) == (False, True)


def test_a_snapshot_of_some_nodes_proves_no_outage():
    master = o.node("a1", labels={"node-role.kubernetes.io/control-plane": ""})
    items = master, pods("db", "a1", kind="StatefulSet")
    whole = what_if("lose", "a1", *items)
    assert (of_workloads(whole)["db"][3], whole["controlPlane"]["stops"]) == ("down", True)
    assert whole["zonesWithoutEvictions"] and whole["pools"]
    some = dict.fromkeys((kinds.NODES, kinds.PODS), Coverage(State.PARTIAL, nodes=frozenset({"a1"})))
    part = what_if("lose", "a1", *items, coverage=some)
    assert of_workloads(part)["db"][3] in ("reduced", "unknown")
    assert (part["controlPlane"], part["zonesWithoutEvictions"], part["pools"]) == (None, [], [])


@pytest.mark.parametrize("mode", [Mode.DRAIN, Mode.LOSE])
def test_a_pod_whose_template_names_its_node_does_not_move(mode):
    owner = o.workload("StatefulSet", "db", node="a1")
    store = store_of(node("a1"), node("b1"), owner, pods("db", "a1", kind="StatefulSet"))
    found = rehearse(Overlay(store), Scenario(mode, ("a1",)))
    record = rehearsal_record(found)
    assert [(each["outcome"], each["newNode"]) for each in record["pods"]] == [("homeless", None)]
    assert "its template has nodeName a1" in record["pods"][0]["message"] and found.pinned == found.fates


def test_a_pod_that_ends_for_good_is_no_good_news_even_if_it_was_not_ready():
    store = store_of(node("a1"), node("b1"), o.pod("bare", "a1", ready=False))
    page = as_lines(what_if_page(WhatIf(rehearse(Overlay(store), Scenario(Mode.DRAIN, ("a1",))), {})))
    assert "! 1 pod ends for good" in page and "0 → 0 → 0 of 1  is not replaced" in page
