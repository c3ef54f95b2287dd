"""The journal, and undo."""

import json
import subprocess

import pytest

from inspector.actions.evict import plan_evict
from inspector.actions.undo import plan_undo
from inspector.model.errors import RefusedError
from inspector.queries.acting import journal_path
from tests.actions import steps
from tests.lab import command, wait_for


@pytest.fixture
def do(api_lab, new_job):
    """Each is a run of its own."""

    def run(action, *words, **options):
        job = new_job(api_lab.kubeconfig)
        return steps.apply(job, plan_undo(job) if action == "undo" else steps.plan(job, action, *words, **options))

    return run


def test_undo_walks_back_and_keeps_what_others_changed(api_lab, api_scope, do):
    node = api_scope.node(labels={"k": "old"}, taints=["was=1:NoSchedule"])
    before = steps.taints(api_lab, node)
    do("label", node, "k=new", "added=1", overwrite=True)
    do("taint", node, "ours:NoSchedule", "was-")
    api_lab.kubectl("taint", "nodes", node, "theirs=1:NoSchedule")
    do("undo")
    assert steps.taints(api_lab, node) == before | {"theirs=1:NoSchedule"}
    assert steps.labels(api_lab, node)["k"] == "new"
    do("undo")
    assert steps.labels(api_lab, node)["k"] == "old" and "added" not in steps.labels(api_lab, node)
    with pytest.raises(RefusedError, match="left to undo"):
        do("undo")


def test_undo_refuses_when_others_changed_the_same_key(api_lab, api_scope, do):
    node = api_scope.node()
    do("label", node, "k=ours")
    api_lab.patch("nodes", node, {"metadata": {"labels": {"k": "theirs"}}})
    with pytest.raises(RefusedError, match="someone else has changed label k since: we left ours, it is theirs"):
        do("undo")
    assert steps.labels(api_lab, node)["k"] == "theirs"


def test_undo_is_for_this_cluster_only(api_lab, api_scope, do, make_proxy, new_job):
    do("cordon", api_scope.node())
    with pytest.raises(RefusedError, match="left to undo"):
        plan_undo(new_job(make_proxy(api_lab).kubeconfig))


def test_undo_does_not_reach_past_an_eviction(api_lab, api_scope, do, new_job):
    node, job = api_scope.node(), new_job(api_lab.kubeconfig)
    api_scope.pod("web", node)
    do("cordon", node)
    steps.apply(job, plan_evict(job, f"{api_scope.namespace}/web"))
    with pytest.raises(RefusedError, match=f"an eviction cannot be undone.* uncordon {node}"):
        do("undo")


def test_the_format(api_lab, api_scope, do):
    node = api_scope.node()
    do("taint", node, "a=b:NoSchedule")
    intent, outcome = steps.journal_lines()
    assert {key: value for key, value in intent.items() if key not in ("id", "batch", "time")} == {
        "version": 1,
        "context": "lab",
        "server": api_lab.server,
        "user": "admin",
        "action": "taint",
        "object": f"node/{node}",
        "uid": api_lab.get("nodes", node)["metadata"]["uid"],
        "outcome": "intent",
        "edits": [{"field": "taint", "key": "a", "effect": "NoSchedule", "before": None, "after": "b"}],
    }
    assert (outcome["id"], outcome["outcome"]) == (intent["id"], "done")
    assert journal_path().stat().st_mode & 0o777 == 0o600


def test_without_a_journal_nothing_is_written(api_lab, api_scope, do):
    node = api_scope.node()
    journal_path().mkdir(parents=True)
    result = do("cordon", node)
    assert result.outcome == "refused" and "cannot be written" in result.message
    assert "unschedulable" not in api_lab.get("nodes", node)["spec"]


def test_a_torn_line_costs_no_other_and_a_newer_release_stops_undo(api_scope, do):
    node = api_scope.node()
    journal_path().parent.mkdir(parents=True)
    journal_path().write_bytes(b'\xff\n[]\n{"version":1,"id":"cut sh')
    do("cordon", node)
    assert do("undo").outcome == "done"
    do("cordon", node)
    with journal_path().open("a") as file:
        print(json.dumps({"version": 2}), file=file)
    with pytest.raises(RefusedError, match="newer release"):
        do("undo")


def test_a_change_made_just_before_a_kill_can_be_undone(api_lab, api_scope, make_proxy, cli):
    node, proxy = api_scope.node(), make_proxy(api_lab)
    held = proxy.delay(verb="patch", when=steps.is_real, times=1)
    with subprocess.Popen([command.COMMAND, "label", node, "k=v", "-y", "--kubeconfig", proxy.kubeconfig]) as process:
        wait_for(lambda: held.hits, "the patch")
        process.kill()
    held.lift()
    wait_for(lambda: "k" in steps.labels(api_lab, node), "the patch to land")
    assert [line["outcome"] for line in steps.journal_lines()] == ["intent"]
    assert cli("undo", "--yes", "--kubeconfig", proxy.kubeconfig).returncode == 0
    assert "k" not in steps.labels(api_lab, node)
