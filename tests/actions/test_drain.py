"""Drain and evict against kubectl, the Eviction API and the real disruption controller."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from inspector.actions.drain_options import DrainOptions
from inspector.actions.drain_plan import plan_drain
from inspector.actions.evict import plan_evict
from inspector.actions.undo import plan_undo
from inspector.analysis.pods.budgets import BudgetVerdict
from inspector.analysis.pods.drain import DrainDecision
from inspector.reports.previews import commands
from tests.actions import steps
from tests.lab import ApiError, command, objects, wait_for

ALL = DrainOptions(ignore_daemonsets=True, delete_emptydir_data=True, force=True)
SCRATCH = [{"name": "scratch", "emptyDir": {}}]
CRON_JOB = {  # like a Job it has no scale, and the lab runs no controller that would touch its pods
    "schedule": "@daily",
    "jobTemplate": {"spec": {"template": {"spec": {"containers": [objects.container()], "restartPolicy": "Never"}}}},
}


def drain_plan(job, node, options=ALL):
    return plan_drain(job, {node: ""}, options, to_apply=True)


def names(planned, test):
    return {each.pod.name for each in planned.drains[0].pods if test(each)}


def standing(lab, scope):
    pods = lab.list("pods", scope.namespace)
    return {pod["metadata"]["name"] for pod in pods if "deletionTimestamp" not in pod["metadata"]}


def budget(scope, name, app, pods, **terms):
    """Returns once the controller has counted this many pods."""
    scope.create(objects.pdb(name, scope.namespace, selector={"app": app}, **terms))
    wait_for(lambda: scope.lab.get("pdb", name, scope.namespace)["status"]["expectedPods"] == pods, f"budget {name}")


def test_the_filters_agree_with_kubectl(api_lab, api_scope, new_job):
    scope, job = api_scope, new_job(api_lab.kubeconfig)
    node, namespace = scope.node(), scope.namespace
    agent = scope.create(objects.daemonset("agent", namespace))
    replicas = scope.create(objects.workload("ReplicaSet", "web", namespace))
    scope.pod("web", node, owner=replicas, labels={"app": "web"})
    scope.pod("cache", node, owner=replicas, volumes=SCRATCH)
    scope.pod("bare", node)
    scope.pod("agent", node, owner=agent, volumes=SCRATCH)
    scope.pod("orphan", node, owner=objects.daemonset("gone", namespace))
    scope.pod("done", node, phase="Succeeded", volumes=SCRATCH)
    scope.pod("agent-done", node, phase="Failed", owner=agent)
    scope.pod("static", node, owner=api_lab.get("nodes", node), annotations={"kubernetes.io/config.mirror": "x"})
    choices = [DrainOptions(*(bool(bits >> at & 1) for at in range(3))) for bits in range(8)]
    for options in [*choices, DrainOptions(pod_selector="app=web")]:
        planned = drain_plan(job, node, options)
        oracle = api_lab.kubectl("drain", node, "--dry-run=client", *options.words(), check=False)
        assert bool(planned.refusal) == bool(oracle.returncode), options
        if planned.refusal:
            errors = "\n".join(line for line in oracle.stderr.splitlines() if line.startswith("cannot delete"))
            assert names(planned, lambda each: each.decision is DrainDecision.BLOCK) == set(
                re.findall(rf"{namespace}/([\w-]+)", errors)
            )
        else:
            evicted = set(re.findall(rf"evicting pod {namespace}/([\w-]+)", oracle.stdout))
            assert names(planned, lambda each: each.decision is DrainDecision.EVICT) == evicted


def test_the_plan_agrees_with_what_kubectl_then_does_under_real_budgets(lab, scope, new_job):
    node, other = scope.node("a"), scope.node("b")
    for name in ("free", "only", "twice", "pair-1", "pair-2", "peer"):
        scope.pod(name, node, labels={"app": name.partition("-")[0]})
    scope.pod("peer-ill", other, labels={"app": "peer"}, ready=False)
    scope.pod("ill", node, labels={"app": "ill"}, ready=False)
    scope.pod("lenient", node, labels={"app": "lenient"}, ready=False)
    for app, pods in (("only", 1), ("twice", 1), ("pair", 2), ("peer", 2), ("ill", 1)):
        budget(scope, app, app, pods, min_available=1)
    budget(scope, "twice-again", "twice", 1, min_available=0)
    budget(scope, "lenient", "lenient", 1, min_available=1, spec={"unhealthyPodEvictionPolicy": "AlwaysAllow"})
    planned = drain_plan(new_job(lab.kubeconfig), node)
    assert {each.pod.name: each.budget.verdict for each in planned.drains[0].pods} == {
        "free": BudgetVerdict.FREE,
        "lenient": BudgetVerdict.FREE,
        "pair-1": BudgetVerdict.ALLOWED,
        "pair-2": BudgetVerdict.QUEUED,
        "peer": BudgetVerdict.UNHEALTHY,
        "only": BudgetVerdict.TOO_STRICT,
        "ill": BudgetVerdict.TOO_STRICT,
        "twice": BudgetVerdict.OVERLAP,
    }
    assert f"budget {scope.namespace}/only can never allow it" in steps.text(planned)
    held = sorted(name.partition("-")[0] for name in names(planned, lambda each: each.budget.refuses))

    def kubectl_leaves_those():
        assert lab.kubectl("drain", node, "--force", "--timeout=3s", check=False).returncode == 1
        return sorted(name.partition("-")[0] for name in standing(lab, scope) - {"peer-ill"}) == held

    wait_for(kubectl_leaves_those)


def test_a_drain_runs_through_to_the_detach_with_the_operator_role(lab, scope, cli):
    node, volume, user = scope.node(), scope.volume(), lab.user()
    for role in ("viewer", "operator"):
        lab.kubectl("apply", "-f", Path(__file__).parents[2] / f"assets/rbac/{role}.yaml")
        granted = f"--clusterrole=kube-node-inspector-{role}"
        lab.kubectl("create", "clusterrolebinding", scope.name(role), granted, "--user", user.name)
    pod = scope.pod("db", node, claims=[volume], phase=None)
    wait_for(lambda: lab.get("nodes", node)["status"].get("volumesAttached"), "the attach")
    blocked = cli("drain", node, "-y", "-n", "default", "--kubeconfig", user.kubeconfig)
    assert blocked.returncode == 1 and "without --force" in blocked.stderr
    assert "unschedulable" not in lab.get("nodes", node)["spec"]
    done = cli("drain", node, "--force", "--grace-period=7", "--timeout=3m", "-y", "--kubeconfig", user.kubeconfig)
    assert done.returncode == 0, done.stderr
    assert f"volume {scope.namespace}/{volume} is detached" in done.stdout
    assert not [each for each in lab.list("volumeattachments") if each["spec"]["nodeName"] == node]
    [eviction] = [each for each in steps.writes(lab, user) if each["objectRef"].get("subresource") == "eviction"]
    wanted = {"gracePeriodSeconds": 7, "preconditions": {"uid": pod["metadata"]["uid"]}}
    assert eviction["requestObject"]["deleteOptions"] == wanted


def test_a_cancelled_drain_says_what_is_left_and_can_be_run_again(lab, scope, new_job):
    node = scope.node()
    scope.pod("only", node, labels={"app": "only"})
    budget(scope, "only", "only", 1, min_available=1)
    arguments = [command.COMMAND, "drain", node, "--force", "-y", "--kubeconfig", lab.kubeconfig]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if "waits: budget" in line)
        process.send_signal(signal.SIGINT)
        assert f"Left: pod/{scope.namespace}/only. It stays cordoned" in process.stdout.read()
    assert process.returncode == 130
    undoing = plan_undo(new_job(lab.kubeconfig))
    assert "unschedulable: true → false" in steps.text(undoing)
    lab.delete("pdb", "only", scope.namespace)
    job = new_job(lab.kubeconfig)
    assert steps.apply(job, drain_plan(job, node)).message == "drained"
    assert not lab.list("pods", scope.namespace)


def test_a_failing_detach_is_told_and_is_what_is_left(lab, scope, new_job):
    node, volume, job = scope.node(), scope.volume(), new_job(lab.kubeconfig)
    scope.pod("db", node, claims=[volume], phase=None)
    wait_for(lambda: lab.get("nodes", node)["status"].get("volumesAttached"), "the attach")
    lab.standins.attacher("fail-detach", volume=volume, message="disk is busy")
    job.on_message = lambda news: "fails to detach: disk is busy" in str(news) and job.cancelled.set()
    result = steps.apply(job, drain_plan(job, node, DrainOptions(force=True, timeout=120)))
    assert result.outcome == "cancelled" and f"volume {scope.namespace}/{volume} (attached)" in result.message

    again = new_job(lab.kubeconfig)
    planned = drain_plan(again, node, DrainOptions(timeout=0.1))
    assert f"{volume} ({scope.driver}) is used by no pod there" in steps.text(planned)
    assert f"{volume} (attached)" in steps.apply(again, planned).message


def test_a_silent_node_and_a_pod_that_arrives_after_the_preview(api_lab, api_scope, new_job):
    node, job = api_scope.node(ready="Unknown"), new_job(api_lab.kubeconfig)
    api_scope.pod("seen", node, spec={"terminationGracePeriodSeconds": 5})
    api_scope.pod("hasty", node, spec={"terminationGracePeriodSeconds": 0})
    planned = drain_plan(job, node, DrainOptions(force=True, timeout=0.1))
    assert "the drain cannot finish" in steps.text(planned)
    assert re.search("hasty: .*its own grace period is 0", steps.text(planned))
    api_scope.pod("unseen", node)
    result = steps.apply(job, planned)
    assert "timed out" in result.message and "seen (terminating)" in result.message
    assert standing(api_lab, api_scope) == {"unseen"}


def test_a_service_that_loses_its_last_endpoint(lab, scope, new_job):
    node, other = scope.node("a"), scope.node("b")
    for number, (app, where) in enumerate([("lone", node), ("spread", node), ("spread", other)], 1):
        scope.pod(f"pod-{number}", where, labels={"app": app}, status={"podIP": f"10.1.0.{number}"})
    for app in ("lone", "spread"):
        spec = {"selector": {"app": app}, "ports": [{"port": 80}]}
        scope.create(objects.build("v1", "Service", app, scope.namespace, spec=spec))
    wait_for(lambda: sum(len(each["endpoints"] or ()) for each in lab.list("endpointslices", scope.namespace)) == 3)
    said = steps.text(drain_plan(new_job(lab.kubeconfig), node))
    assert f"1 Service loses its last ready endpoint, until a replacement is ready: {scope.namespace}/lone\n" in said


def test_no_plan_from_a_partial_list(api_lab, api_scope, cli):
    user = api_lab.user(objects.rule("get list patch", "nodes"))
    api_lab.grant(user, objects.rule("get list", "pods"), namespace=api_scope.namespace)
    done = cli("drain", api_scope.node(), "--dry-run", "-n", api_scope.namespace, "--kubeconfig", user.kubeconfig)
    assert (done.returncode, done.stdout) == (1, "") and "in all namespaces" in done.stderr


@pytest.mark.parametrize(
    ("zone", "limit", "reason"),
    [
        ("b", 5, "needs zone="),
        ("a", None, "which is not registered there"),
        ("a", 2, "needs 1 attach slot"),
        ("a", 3, None),
    ],
)
def test_volumes_that_no_other_node_can_take(api_lab, api_scope, new_job, zone, limit, reason):
    scope = api_scope
    node = scope.node("a", labels={"zone": scope.name("a")})
    other = scope.node("b", labels={"zone": scope.name(zone)}, attached=[objects.unique_name("x", scope.driver)])
    api_lab.patch("nodes", other, {"spec": {"taints": None}})  # no controller is there to remove not-ready
    spare = scope.node("spare")
    api_lab.patch("nodes", spare, {"spec": {"taints": None}})
    scope.create(objects.csinode(other, {scope.driver: limit} if limit else {}))
    term = {"matchExpressions": [{"key": "zone", "operator": "In", "values": [scope.name("a")]}]}
    for name in ("one", "two"):
        volume = scope.volume(name, spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}})
        scope.pod(name, node, claims=[volume])
    said = steps.text(drain_plan(new_job(api_lab.kubeconfig), node))
    assert said.count("must be detached and move") == 2
    assert reason in said if reason else "No other node" not in said


def test_evict_names_the_budget_and_never_reaches_a_successor(lab, scope, new_job, cli):
    node, job, key = scope.node(), new_job(lab.kubeconfig), f"{scope.namespace}/web"
    scope.pod("web", node, labels={"app": "web"})
    planned = plan_evict(job, key)
    assert "An eviction cannot be undone" in steps.text(planned)
    assert standing(lab, scope) == {"web"}
    lab.delete("pods", "web", scope.namespace, grace=0)
    scope.pod("web", node, labels={"app": "web"})
    assert steps.apply(job, planned).outcome == "unchanged"
    budget(scope, "guard", "web", 1, min_available=1)
    refused = cli("evict", "web", "-n", scope.namespace, "-y", "--kubeconfig", lab.kubeconfig)
    assert refused.returncode == 1 and f"budget {scope.namespace}/guard" in refused.stderr
    assert standing(lab, scope) == {"web"}
    lab.delete("pdb", "guard", scope.namespace)
    subprocess.run(
        ["bash", "-c", commands(plan_evict(job, key))[0].replace("kubectl", str(lab.bin / "kubectl"), 1)], check=True
    )
    assert not standing(lab, scope)


def test_an_eviction_whose_reply_is_lost(api_lab, api_scope, make_proxy, new_job):
    proxy = make_proxy(api_lab)
    job = new_job(proxy.kubeconfig)
    api_scope.pod("web", api_scope.node())
    proxy.drop_reply(path="/eviction$", when=steps.is_real)
    result = steps.apply(job, plan_evict(job, f"{api_scope.namespace}/web"))
    assert result.outcome == "done" and "the reply was lost" in result.message
    assert not standing(api_lab, api_scope)


def test_ephemeral_volumes_are_not_said_to_move(cli):
    volumes = [{"name": "tmp", "ephemeral": {}}, {"name": "vault", "csi": {"driver": "secrets.example.com"}}]
    pod = objects.pod("db", "a", volumes=volumes, metadata={"uid": "1"})
    pv, claim = objects.bound_volume("db-tmp", "default")
    claim["metadata"]["ownerReferences"] = [{"kind": "Pod", "name": "db", "uid": "1", "controller": True}]
    dump = json.dumps(objects.as_list(objects.node("a"), pod, pv, claim))
    said = cli("drain", "a", "--force", "--dry-run", "--from", "-", stdin=dump).stdout
    assert "default/db-tmp (csi.example.com) is ephemeral: its data is deleted" in said and "must" not in said


def test_budgets_that_cannot_count_their_pods_never_allow_an_eviction(lab, scope, new_job):
    node = scope.node()
    job_owner = scope.create(objects.build("batch/v1", "CronJob", "batch", scope.namespace, spec=CRON_JOB))
    scope.pod("bare", node, labels={"app": "bare"})
    scope.pod("batch", node, labels={"app": "batch"}, owner=job_owner)
    for app in ("bare", "batch"):
        scope.create(objects.pdb(app, scope.namespace, selector={"app": app}, max_unavailable=1))

    def processed():
        bare, batch = (lab.get("pdb", app, scope.namespace)["status"] for app in ("bare", "batch"))
        return bare["currentHealthy"] == 1 and "SyncFailed" in str(batch)

    wait_for(processed)
    planned = drain_plan(new_job(lab.kubeconfig), node)
    assert names(planned, lambda each: each.budget.verdict is BudgetVerdict.UNCOUNTABLE) == {"bare", "batch"}
    # Not through kubectl, which obeys this refusal's Retry-After for 100 s whatever its --timeout.
    for name in ("bare", "batch"):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        with pytest.raises(ApiError, match="disruption budget"):
            lab.request("POST", lab.path("pods", name, scope.namespace, "eviction"), eviction)


def planned_from_file(cli, *items):
    dump = json.dumps(objects.as_list(*items, objects.csidriver()))
    return cli("drain", "a", "--force", "--dry-run", "--from", "-", stdin=dump).stdout


def pinned(pool):
    term = {"matchExpressions": [{"key": "pool", "operator": "In", "values": [pool]}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}


@pytest.mark.parametrize(
    ("spec", "fits"),
    [
        ({"nodeSelector": {"pool": "db"}}, False),
        ({"affinity": pinned("db")}, False),
        ({"nodeSelector": {"pool": "web"}, "affinity": pinned("web")}, True),
    ],
)
def test_a_volume_can_go_only_where_its_pod_may_run(cli, spec, fits):
    nodes = [objects.node("a"), objects.node("b", labels={"pool": "web"}), objects.csinode("a"), objects.csinode("b")]
    said = planned_from_file(
        cli, nodes, objects.bound_volume("data"), objects.pod("db", "a", claims=["data"], spec=spec)
    )
    assert "must be detached and move" in said
    assert "No other node" not in said if fits else "the pod needs" in said


def test_data_on_the_node_and_a_finished_pods_claim_are_not_said_to_move(cli):
    volumes = objects.bound_volume("host", source={"hostPath": {"path": "/data"}}), objects.bound_volume("old")
    pods = objects.pod("db", "a", claims=["host"]), objects.pod("job", "a", claims=["old"], phase="Succeeded")
    said = planned_from_file(cli, objects.node("a"), volumes, pods)
    assert "default/host (hostPath) is a path on this node" in said and "must" not in said


def test_a_plan_from_a_file_of_one_namespace_says_that_it_is_partial(cli):
    said = planned_from_file(cli, objects.node("a"), objects.pod("web", "a", "shop"))
    assert "This plan is partial" in said and "only the pods of shop" in said
    assert "1 to evict, 0 skipped, 0 blocking, of those in the file" in said


def test_nodes_that_are_drained_together_share_the_other_nodes_slots(cli):
    items = [objects.csidriver(), objects.node("c"), objects.lease("c"), objects.csinode("c", {objects.DRIVER: 1})]
    for name in "ab":
        items += [objects.node(name), objects.bound_volume(name), objects.pod(name, name, claims=[name])]
    dump = json.dumps(objects.as_list(*items))
    plan = json.loads(cli("drain", "a", "b", "--force", "--dry-run", "-o", "json", "--from", "-", stdin=dump).stdout)
    assert [len(node["stranded"]) for node in plan["nodes"]] == [0, 1]
