"""A drain stops when its node is taken from it, and says "drained" only of a node that it has seen so."""

import pytest

from inspector.actions.drain_options import DrainOptions
from inspector.actions.drain_plan import plan_drain
from inspector.actions.plan import run_steps
from inspector.model.kinds import PODS
from tests.actions import steps
from tests.lab import objects, programs

FORCE = DrainOptions(force=True, timeout=120)


def planned(job, node):
    return plan_drain(job, {node: ""}, FORCE, to_apply=True)


def when_told(job, words, react):
    job.on_message = lambda news: words in str(news) and react()


def uncordon(lab, node):
    lab.kubectl("uncordon", node)


def replace(lab, node):
    lab.delete("nodes", node)
    lab.create(objects.node(node, unschedulable=True))


@pytest.mark.parametrize(("take", "why"), [(uncordon, "has uncordoned"), (replace, "created again")])
def test_no_eviction_follows_an_uncordon_or_a_replacement(api_lab, api_scope, new_job, monkeypatch, take, why):
    monkeypatch.setattr("inspector.actions.drain_steps._RETRY_SECONDS", 0)
    node, job, namespace = api_scope.node(), new_job(api_lab.kubeconfig), api_scope.namespace
    api_scope.pod("db", node, labels={"app": "db"})
    api_scope.create(objects.pdb("db", namespace, selector={"app": "db"}, min_available=1, allowed=0))
    when_told(job, "waits:", lambda: (take(api_lab, node), api_lab.delete("pdb", "db", namespace)))
    result = steps.apply(job, planned(job, node))
    assert result.outcome == "failed" and why in result.message and "stays cordoned" not in result.message
    assert "deletionTimestamp" not in api_lab.get("pods", "db", namespace)["metadata"]


@pytest.mark.parametrize("meanwhile", ["uncordon", "arrival"])
def test_the_node_is_checked_after_its_last_pod_has_gone(api_lab, api_scope, new_job, meanwhile):
    node, job = api_scope.node(), new_job(api_lab.kubeconfig)
    api_scope.pod("old", node, spec={"terminationGracePeriodSeconds": 0})
    when_told(
        job, "is gone", lambda: uncordon(api_lab, node) if meanwhile == "uncordon" else api_scope.pod("new", node)
    )
    result = steps.apply(job, planned(job, node))
    assert result.outcome == "failed"
    assert ("uncordoned" if meanwhile == "uncordon" else f"Left: pod/{api_scope.namespace}/new") in result.message


def test_a_volume_that_the_preview_did_not_know_is_awaited(api_lab, api_scope, new_job):
    node, job = api_scope.node(), new_job(api_lab.kubeconfig)
    plan, volume = planned(job, node), objects.unique_name("late", api_scope.driver)
    api_lab.patch_status("nodes", node, {"volumesAttached": [{"name": volume, "devicePath": ""}]})
    job.on_progress = lambda _: job.cancelled.set()
    assert f"volume {volume} (attached)" in steps.apply(job, plan).message


def test_steps_that_were_cut_short_can_be_run_again(api_lab, api_scope, new_job):
    node, job = api_scope.node(), new_job(api_lab.kubeconfig)
    api_scope.pod("web", node, spec={"terminationGracePeriodSeconds": 0})
    plan = planned(job, node)
    run_steps(job, plan.steps[:2])
    again = new_job(api_lab.kubeconfig)
    run_steps(again, plan.steps)
    assert [result.message for result in again.results] == ["drained"]


def test_a_daemon_set_of_another_api_is_drained_as_kubectl_does(api_lab, api_scope, new_job):
    node, job = api_scope.node(), new_job(api_lab.kubeconfig)
    owner = objects.build("apps.kruise.io/v1alpha1", "DaemonSet", "agent", api_scope.namespace)
    api_scope.pod("agent-1", node, owner=owner, spec={"terminationGracePeriodSeconds": 0})
    plan = plan_drain(job, {node: ""}, DrainOptions(), to_apply=True)
    assert not plan.refusal and "DaemonSet is gone" not in steps.text(plan)
    if programs.MINOR >= 34:  # kubectl 1.30 looks for the owner among the built-in DaemonSets, and refuses
        assert f"evicting pod {api_scope.namespace}/agent-1" in api_lab.kubectl("drain", node, "--dry-run=client")
    when_told(job, "is gone", lambda: api_scope.pod("agent-2", node, owner=owner))
    assert steps.apply(job, plan).message == "drained"


def test_a_slow_clock_is_not_silence(api_lab, api_scope, new_job):
    node = api_scope.node()
    api_scope.pod("web", node)
    api_lab.patch("leases", node, {"spec": {"renewTime": objects.timestamp(600, micro=True)}}, "kube-node-lease")
    assert "silent" not in steps.text(planned(new_job(api_lab.kubeconfig), node))


def test_a_big_clusters_pods_come_once_from_a_cache_that_is_proved_current(
    api_lab, api_scope, make_proxy, new_job, monkeypatch
):
    monkeypatch.setattr("inspector.sources.cluster.writer._FEW_OBJECTS", 0)
    node, proxy = api_scope.node(), make_proxy(api_lab)
    job = new_job(proxy.kubeconfig)
    api_scope.pod("db", node, claims=[api_scope.volume()])
    api_scope.pod("web", node)
    assert len(planned(job, node).drains[0].pods) == 2
    probe, from_cache, *_ = proxy.requests("/v1/pods$", "list")
    assert "limit" in probe.query and "NotOlderThan" in str(from_cache.query)
    assert len(proxy.requests("/v1/pods$", "list", lambda request: request.status == 200)) == 2

    api_scope.node("other")  # etcd moves on, which an idle cache of pods may never learn
    assert len(job.writer.get_all(PODS, node=node)) == 2
