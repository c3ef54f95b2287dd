"""The guards on the out-of-service taint, and what the real controllers do with it."""

import pytest

from inspector.actions.undo import plan_undo
from inspector.model.errors import RefusedError
from inspector.model.node import OUT_OF_SERVICE
from tests.actions import steps
from tests.lab import objects, wait_for

FENCE = f"{OUT_OF_SERVICE}=nodeshutdown:NoExecute"


def shorten_lease(lab, node):
    """Two renewal intervals are then one second."""
    lab.patch("leases", node, {"spec": {"leaseDurationSeconds": 2}}, "kube-node-lease")


def renew(lab, node):
    lab.patch("leases", node, {"spec": {"renewTime": objects.timestamp(micro=True)}}, "kube-node-lease")


@pytest.fixture
def dead(api_lab, api_scope):
    node = api_scope.node("dead", ready="Unknown", status={"nodeInfo": {"bootID": "first"}})
    shorten_lease(api_lab, node)
    return node


def test_fencing_a_dead_node_makes_the_controller_move_its_volume(lab, scope, cli):
    old, new, volume = scope.node("old"), scope.node("new"), scope.volume()
    scope.pod("db-old", old, claims=[volume], phase=None)
    wait_for(lambda: lab.get("pods", "db-old", scope.namespace)["status"]["phase"] == "Running", "the pod to run")
    lab.kill_node(old)
    shorten_lease(lab, old)
    scope.pod("db-new", new, claims=[volume], phase=None)
    given = ["--kubeconfig", lab.kubeconfig]
    for consent in (["--yes"], ["--powered-off", old], ["--yes", "--powered-off", new]):
        assert cli("fence", old, *consent, *given).returncode == 1
    assert FENCE not in steps.taints(lab, old) and not lab.get("nodes", new)["status"].get("volumesAttached")
    done = cli("fence", old, "--yes", "--powered-off", old, *given)
    assert done.returncode == 0, done.stderr
    assert f"force-deleted, whatever their disruption budgets: {scope.namespace}/db-old" in done.stdout
    assert f"without waiting for an unmount: {scope.namespace}/{volume} (" in done.stdout
    wait_for(lambda: lab.get("nodes", new)["status"].get("volumesAttached"), "the volume to move")
    assert lab.get("pods", "db-old", scope.namespace) is None


@pytest.mark.parametrize(
    "words", [("fence",), ("taint", f"{OUT_OF_SERVICE}:PreferNoSchedule")], ids=lambda each: each[0]
)
def test_a_node_that_may_be_alive_is_refused(api_lab, api_scope, dead, new_job, words):
    def refusal(node, job=None):
        return steps.plan(job or new_job(api_lab.kubeconfig), words[0], node, *words[1:]).refusal

    assert "it is Ready" in refusal(api_scope.node("ready"))
    watching = new_job(api_lab.kubeconfig)
    watching.on_progress = lambda _: renew(api_lab, dead)
    assert "its Lease is being renewed" in refusal(dead, watching)
    blind = api_lab.user(objects.rule("get list patch", "nodes pods"))
    assert "its Lease cannot be read" in refusal(dead, new_job(blind.kubeconfig))
    api_lab.delete("leases", dead, "kube-node-lease")
    assert "it has no Lease" in refusal(dead)


def test_a_slow_clock_does_not_pass_for_silence(api_lab, dead, new_job):
    job, ages = new_job(api_lab.kubeconfig), iter(range(3600, 0, -1))
    job.on_progress = lambda _: api_lab.patch(
        "leases", dead, {"spec": {"renewTime": objects.timestamp(next(ages), micro=True)}}, "kube-node-lease"
    )
    assert "being renewed" in steps.plan(job, "fence", dead).refusal


def test_the_lease_is_checked_again_just_before_writing(api_lab, api_scope, dead, new_job):
    job, neighbour = new_job(api_lab.kubeconfig), api_scope.node("too", ready="Unknown")
    planned = steps.plan(job, "fence", dead)
    assert neighbour in steps.text(planned) and "network partition" in steps.text(planned)
    renew(api_lab, dead)
    result = steps.apply(job, planned, dead)
    assert result.outcome == "refused" and "being renewed" in result.message
    assert FENCE not in steps.taints(api_lab, dead)


def test_never_several_nodes_or_a_selector(cli):
    for words in ("fence worker-7 worker-1", "fence -l a=b", f"taint -l a=b {OUT_OF_SERVICE}:NoSchedule"):
        done = cli(*words.split(), "--demo", "--yes")
        assert done.returncode == 1 and "one named node at a time" in done.stderr


def test_unfence_wants_the_name_until_the_node_has_rebooted_and_lists_nothing(api_lab, dead, new_job):
    def planned(action, *words):
        job = new_job(api_lab.kubeconfig)
        return job, plan_undo(job) if action == "undo" else steps.plan(job, action, dead, *words)

    steps.apply(*planned("fence"), dead)
    for words in (("unfence",), ("undo",), ("taint", f"{OUT_OF_SERVICE}-")):
        job, plan = planned(*words)
        assert "has not rebooted" in steps.text(plan)
        with pytest.raises(RefusedError, match="--powered-off"):
            plan.apply(job)
    api_lab.patch_status("nodes", dead, {"nodeInfo": {"bootID": "second"}, "volumesInUse": ["disk-1"]})
    _, plan = planned("unfence")
    assert plan.typed_name == dead and "still lists 1 volume: disk-1" in steps.text(plan)
    api_lab.patch_status("nodes", dead, {"volumesInUse": None})
    assert steps.apply(*planned("unfence")).outcome == "done"
    assert FENCE not in steps.taints(api_lab, dead)

    assert planned("undo")[1].typed_name == dead
    api_lab.patch_status("nodes", dead, {"conditions": objects.node_conditions(True)})
    assert "it is Ready" in planned("undo")[1].refusal


def test_a_volume_that_a_tolerating_pod_wants_is_not_said_to_be_detached(api_lab, api_scope, dead, new_job):
    kept, freed = api_scope.volume("kept"), api_scope.volume("freed")
    api_scope.pod("stays", dead, claims=[kept], spec={"tolerations": [{"operator": "Exists"}]})
    api_scope.pod("goes", dead, claims=[freed])
    api_lab.patch_status(
        "nodes", dead, {"volumesInUse": [objects.unique_name(v, api_scope.driver) for v in (kept, freed)]}
    )
    lines = steps.text(steps.plan(new_job(api_lab.kubeconfig), "fence", dead)).splitlines()
    [detached], [attached] = ([line for line in lines if words in line] for words in ("Detached", "Still attached"))
    assert freed in detached and kept not in detached
    assert kept in attached and freed not in attached
