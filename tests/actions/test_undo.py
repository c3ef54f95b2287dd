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
    with pytest.raises(RefusedError, match="someone else has since changed label k from ours to theirs"):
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
    assert {key: value for key, value in intent.items() if key not in ("id", "batch", "time", "fieldManager")} == {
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


def cordoned(lab, node):
    return lab.get("nodes", node)["spec"].get("unschedulable", False)


def forget_outcomes():
    """Leaves the journal as a kill just after the intent would."""
    intents = [line for line in steps.journal_lines() if line["outcome"] == "intent"]
    journal_path().write_text("".join(json.dumps(line) + "\n" for line in intents))


@pytest.mark.parametrize(
    "second",
    ["cordon B", "label B k=v", "label B k=other", "cordon absent", "drain B", "drain B --pod-selector=a", "evict a/b"],
)
def test_undo_does_not_reach_past_an_action_that_changed_nothing(api_lab, api_scope, do, cli, second):
    a, b = api_scope.node("a"), api_scope.node("b", unschedulable=True, labels={"k": "v"})
    api_scope.pod("bare", b)
    do("cordon", a)
    cli(*second.replace("B", b).split(), "--yes", "--kubeconfig", api_lab.kubeconfig)
    result = do("undo")
    assert result.outcome == "unchanged" and "changed nothing" in result.message
    assert cordoned(api_lab, a) and cordoned(api_lab, b)
    do("undo")
    assert not cordoned(api_lab, a) and cordoned(api_lab, b)


def test_already_so_is_checked_again_when_it_is_applied(api_lab, api_scope, new_job):
    node, job = api_scope.node(unschedulable=True), new_job(api_lab.kubeconfig)
    planned = steps.plan(job, "cordon", node)
    api_lab.kubectl("uncordon", node)
    assert steps.apply(job, planned).outcome == "outdated"


@pytest.mark.parametrize(
    "words",
    ["cordon", "label k=v", "label old-", "annotate k=v", "taint k=v:NoSchedule", "taint old:NoSchedule-"],
)
def test_a_patch_that_never_arrived_does_not_claim_a_colleagues_change(api_lab, api_scope, new_job, do, words):
    node = api_scope.node(labels={"old": "1"}, taints=["old=1:NoSchedule"])
    action, *changes = words.split()
    job = new_job(api_lab.kubeconfig)
    [change] = steps.plan(job, action, node, *changes).changes
    job.record(job.entry(action, change.before, change.edits))
    api_lab.kubectl(action, *(["nodes"] if changes else []), node, *changes)
    theirs = api_lab.get("nodes", node)
    with pytest.raises(RefusedError, match="someone else"):
        do("undo")
    assert api_lab.get("nodes", node) == theirs


def test_a_colleague_who_uses_this_program_is_told_apart(api_lab, api_scope, do, cli, tmp_path):
    node = api_scope.node()
    do("cordon", node)
    for action in ("uncordon", "cordon"):
        theirs = {"XDG_STATE_HOME": str(tmp_path / "theirs")}
        assert cli(action, node, "-y", "--kubeconfig", api_lab.kubeconfig, env=theirs).returncode == 0
    for _ in ("done", "killed"):
        with pytest.raises(RefusedError, match="someone else has set unschedulable"):
            do("undo")
        forget_outcomes()
    assert cordoned(api_lab, node)


@pytest.mark.parametrize("outcomes", [["intent"], ["intent", "done"]])
def test_an_entry_without_a_field_manager_can_be_undone(api_lab, api_scope, do, outcomes):
    node = api_scope.node()
    api_lab.kubectl(
        "patch", "node", node, "--field-manager=kube-node-inspector", "-p", '{"spec":{"unschedulable":true}}'
    )
    entry = {"version": 1, "id": "1", "batch": "2", "time": "2026-01-01T00:00:00Z", "context": "lab", "user": "admin"}
    entry |= {"server": api_lab.server, "action": "cordon", "object": f"node/{node}"}
    entry |= {"uid": api_lab.get("nodes", node)["metadata"]["uid"]}
    entry |= {"edits": [{"field": "unschedulable", "before": None, "after": "true"}]}
    journal_path().parent.mkdir(parents=True)
    journal_path().write_text("".join(json.dumps(entry | {"outcome": each}) + "\n" for each in outcomes))
    assert do("undo").outcome == "done" and not cordoned(api_lab, node)
