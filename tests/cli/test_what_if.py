"""`what-if`, the tables of workloads and budgets, and the verdict in previews, as a user runs them."""

import json

import pytest

from tests.analysis.rehearsal.test_rehearse import POOL, members, node, pods
from tests.analysis.scheduling.clusters import avoiding
from tests.lab import objects as o


@pytest.fixture
def saved(tmp_path):
    def save(*items):
        """A file whose pods are all in one namespace is taken to hold only that one."""
        done = [o.pod("done", "a1", "kube-system", phase="Succeeded")] if len(items) > 1 else []
        (tmp_path / "dump.json").write_text(json.dumps(o.as_list(*items, done)))
        return "--from", tmp_path / "dump.json"

    return save


def test_exit_statuses_and_bad_input(cli, saved):
    file = saved(node("a1"), node("a2"), pods("web", "a1"), pods("big", "a1", "a2", cpu="3"))
    lost = cli("what-if", "lose", "a1", *file)
    assert (lost.returncode, lost.stdout.splitlines()[1]) == (
        1,
        "✗ 1 pod moves, 1 has no place, 1 workload is down for a while, 1 runs short.",
    )
    for words, message in (
        (["lose", "a11"], "Did you mean a1"),
        (["lose", "-l", "pool=none"], "no node matches"),
        (["drain", "--each", "node"], "what-if lose --each"),
        (["lose", "--each", "rack"], "no node has the label 'rack'"),
    ):
        done = cli("what-if", *words, *file)
        assert (done.returncode, done.stdout, message in done.stderr) == (2, "", True), done.stderr
    assert cli("what-if", "drain", "a1", *saved(node("a1"), node("a2"), pods("web", "a1"))).returncode == 0
    without_pods = cli("what-if", "lose", "a1", *saved(node("a1")))
    assert (without_pods.returncode, "needs the pods" in without_pods.stderr) == (2, True)


def test_a_pools_drain_opens_with_its_deadlock_and_is_short(cli, saved):
    names = [f"a{number:02}" for number in range(12)]
    marked = pods("batch", "a03", annotations={"karpenter.sh/do-not-disrupt": "true"})
    file = saved(
        [node(name) for name in names], node("b1", "other"), marked, pods("web", *names * 8),
        pods("edge", *names, spec={"nodeSelector": {POOL: "general"}} | avoiding("edge")),
        o.pdb("edge", selector={"app": "edge"}, max_unavailable=1, allowed=1),
    )  # fmt: skip
    lines = cli("drain", "-l", f"{POOL}=general", "--dry-run", *file).stdout.splitlines()
    verdict = lines[lines.index("Verdict") + 1 :]
    assert verdict[0] == "✗ 97 pods move, 12 have no place, 2 workloads are down for a while, 1 runs short."
    assert "deadlocks the drain, by node 2 (a01)" in verdict[1]
    assert "roll" in verdict[1]
    assert any("batch-0: it is marked karpenter.sh/do-not-disrupt" in line for line in lines)
    assert len(lines) < 50


def test_workloads_and_budgets(cli, saved):
    file = saved(
        [node(name) for name in ("a1", "b1", "b2")], members("zk", "a1", "b1", "b2"),
        o.workload("StatefulSet", "zk", replicas=3), o.workload("Deployment", "never-made", replicas=2),
        pods("web", "a1", "a1"), o.pdb("zk", selector={"app": "zk"}, max_unavailable=0, allowed=0),
    )  # fmt: skip
    rows = json.loads(cli("get", "workloads", "-o", "json", *file).stdout)["items"]
    assert [(each["name"], each["ready"], each["health"], each["risk"], each["riskAt"]) for each in rows] == [
        ("never-made", 0, "down", None, None),
        ("web", 2, "healthy", "one-node", "a1"),
        ("zk", 3, "healthy", "majority-in-zone", "b"),
    ]
    assert cli("get", "workloads", "--node", "b1", "-o", "name", *file).stdout == "statefulset/zk\n"
    (budget,) = json.loads(cli("get", "budgets", "-o", "json", *file).stdout)["items"]
    assert (budget["verdict"], budget["zones"]) == ("too-strict", {"a": 1, "b": 2})


def test_a_dead_nodes_finding_names_the_workloads(cli, saved):
    web = [pods("web", "a1", "a2", ready=False)[0], pods("web", "a1", "a2")[1]]
    file = saved(node("a1", ready="Unknown"), node("a2"), web, pods("db", "a1", kind="StatefulSet", ready=False))
    assert "Workloads hit: default/db (0 of 1 ready) and default/web (1 of 2 ready)." in cli("audit", *file).stdout


def test_a_live_rehearsal_only_reads(cli, api_lab, api_scope):
    going, other = api_scope.node("a"), api_scope.node("b")
    owner = o.workload("ReplicaSet", "web", api_scope.namespace)
    api_scope.pod("web-0", going, owner=owner, spec={"nodeSelector": dict([api_scope.selector.split("=")])})
    user = api_lab.user(o.rule("get list watch", "*"))
    done = cli("what-if", "drain", going, "-o", "json", "--kubeconfig", user.kubeconfig)
    assert [(pod["outcome"], pod["to"]) for pod in json.loads(done.stdout)["pods"]] == [("moves", other)]
    assert {each["verb"] for each in api_lab.audit(user)} <= {"get", "list", "watch"}
