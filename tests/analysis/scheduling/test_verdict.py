"""The cause and the fix for each sort of pending pod."""

import pytest

from inspector.analysis.scheduling.advice import details, headline, remedy
from inspector.analysis.scheduling.fit import fit_pod
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.verdict import PendingCause, scheduling_verdict
from inspector.model import kinds
from inspector.model.coverage import NOT_COLLECTED, Coverage, State
from tests.analysis.scheduling.clusters import avoiding, spread, storage_class, store_of
from tests.lab import objects as o

GPU = "nvidia.com/gpu"
WEB = {"app": "web"}


def judged(*items, coverage=None):
    """The verdict on the pod called new."""
    store = store_of(*items, coverage=coverage)
    return scheduling_verdict(Overlay(store), store.pods["default/new"])


def said(verdict):
    return " ".join([headline(verdict), *details(verdict), remedy(verdict)])


def gpu_node(name, count):
    return o.node(name, status={"allocatable": {GPU: str(count)}})


def gpu_pod(name, node, count):
    return o.pod(name, node, spec={"containers": [o.container(resources={"requests": {GPU: str(count)}})]})


def test_a_pod_that_no_node_could_ever_take():
    verdict = judged(o.node("a", cpu="2"), o.pod("old", "a", cpu="150m"), o.pod("new", cpu="3"))
    assert (verdict.cause, verdict.waits_for_room) == (PendingCause.TOO_BIG, False)
    assert "It needs 3 CPU; a has 1.85 free." in said(verdict)
    assert remedy(verdict) == "Request at most 1.85 CPU; then a takes it. Or add a larger node."


def test_a_pod_that_waits_for_room():
    verdict = judged(o.node("a", zone="x"), o.pod("old", "a", cpu="3"), o.pod("new", cpu="2"))
    assert (verdict.cause, verdict.waits_for_room) == (PendingCause.FULL, True)
    assert "add one more node in zone x, like a" in remedy(verdict)


def test_fragmentation_is_told_from_a_full_cluster():
    nodes = [[gpu_node(name, 4), gpu_pod(f"on-{name}", name, 3)] for name in "abc"]
    verdict = judged(nodes, o.node("plain"), gpu_pod("new", None, 2))
    assert verdict.cause is PendingCause.FRAGMENTED
    assert "3 are free, but at most 1 on a node" in headline(verdict)
    assert judged(nodes, gpu_pod("new", None, 4)).cause is PendingCause.FULL


def test_a_missing_toleration():
    verdict = judged(o.node("a", taints=["dedicated=db:NoSchedule"]), o.pod("new"))
    assert verdict.cause is PendingCause.TAINT
    assert remedy(verdict) == "Add a toleration for dedicated=db:NoSchedule; then a takes it."


def test_the_taint_of_a_sick_node_is_not_to_be_tolerated():
    verdict = judged(o.node("a", ready=False, taints=["node.kubernetes.io/not-ready:NoSchedule"]), o.pod("new"))
    assert verdict.cause is PendingCause.NODES_UNAVAILABLE
    assert "toleration" not in remedy(verdict)


@pytest.mark.parametrize(
    ("selector", "meant"), [({"nodepool": "genral"}, "general"), ({"nodpool": "general"}, "nodepool")]
)
def test_a_typo_in_a_selector(selector, meant):
    nodes = [o.node(name, labels={"nodepool": name}) for name in ("gpu", "general")]
    verdict = judged(nodes, o.pod("new", spec={"nodeSelector": selector}))
    assert headline(verdict).endswith(f"Did you mean {meant}?")
    assert remedy(verdict).endswith("to nodepool=general; then general takes it.")


def test_a_fix_answers_every_reason_of_its_node():
    node = o.node("a", labels={"nodepool": "general"}, taints=["team=x:NoSchedule"])
    (fix,) = judged(node, o.pod("new", spec={"nodeSelector": {"nodepool": "genral"}})).fixes
    assert list(map(str, fix.changes)) == [
        "change nodepool=genral to nodepool=general",
        "add a toleration for team=x:NoSchedule",
    ]


def test_a_fix_that_adds_to_a_smaller_one_is_left_out():
    nodes = o.node("a", cpu="2"), o.node("b", cpu="3", taints=["team=x:NoSchedule"])
    assert "toleration" not in said(judged(nodes, o.pod("new", cpu="4")))


def test_replicas_that_avoid_each_other_need_one_more_node():
    old, new = (o.pod(name, node, labels=WEB, spec=avoiding("web")) for name, node in (("old", "a"), ("new", None)))
    verdict = judged(o.node("a"), old, new)
    assert headline(verdict) == "On node a it has anti-affinity to pod default/old, on the same node."
    assert remedy(verdict).startswith("Add a node like a.")


def test_a_gate_is_the_cause_even_if_the_nodes_are_not_known():
    gated = o.pod("new", spec={"schedulingGates": [{"name": "example.com/quota"}]})
    assert "scheduling gate example.com/quota" in headline(judged(gated, coverage={kinds.NODES: NOT_COLLECTED}))


def test_a_gate():
    verdict = judged(o.node("a"), o.pod("new", spec={"schedulingGates": [{"name": "example.com/quota"}]}))
    assert verdict.cause is PendingCause.GATED
    assert "scheduling gate example.com/quota" in headline(verdict)


def test_a_class_that_does_not_exist():
    claim = o.pvc("data", spec={"storageClassName": "fast-sdd"})
    verdict = judged(o.node("a"), storage_class("fast-ssd", o.DRIVER), claim, o.pod("new", claims=["data"]))
    assert verdict.cause is PendingCause.CLAIM_UNBOUND
    assert "StorageClass fast-sdd, and that does not exist" in headline(verdict)
    assert "with storageClassName: fast-ssd; then a takes it" in remedy(verdict)


def test_a_selected_node_that_is_gone():
    pinned = {"volume.kubernetes.io/selected-node": "old"}
    claim = o.pvc("data", spec={"storageClassName": "ssd"}, annotations=pinned)
    verdict = judged(o.node("a"), storage_class("ssd", o.DRIVER), claim, o.pod("new", claims=["data"]))
    assert verdict.cause is PendingCause.CLAIM_UNBOUND
    assert remedy(verdict).startswith("Remove the annotation volume.kubernetes.io/selected-node")


def test_a_spread_needs_one_more_node_in_the_zone_that_is_full():
    verdict = judged(
        o.node("a1", zone="a"),
        o.node("b1", zone="b"),
        o.pod("web", "a1", labels=WEB),
        o.pod("big", "b1", cpu="4"),
        o.pod("new", labels=WEB, cpu="1", spec=spread("web")),
    )
    assert "the counts are a: 1, b: 0" in said(verdict)
    assert "add one more node in zone b" in remedy(verdict).lower()


def test_a_port_names_its_holder():
    port = {"containers": [o.container(ports=[{"containerPort": 80, "hostPort": 80}])]}
    verdict = judged(o.node("a"), o.pod("old", "a", spec=port), o.pod("new", spec=port))
    assert verdict.cause is PendingCause.HOST_PORT
    assert "needs host port 80/TCP, which is held by pod default/old" in headline(verdict)


def test_preemption_names_its_victim():
    verdict = judged(o.node("a"), o.pod("old", "a", cpu="3"), o.pod("new", cpu="2", spec={"priority": 10}))
    assert "Preemption would help: on a it would take pod default/old." in details(verdict)


@pytest.mark.parametrize(
    ("spec", "lacking", "cause"),
    [
        ({"schedulerName": "volcano"}, None, PendingCause.OTHER_SCHEDULER),
        ({"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "one"}]}, None, PendingCause.UNKNOWN),
        ({"volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}]}, kinds.PVCS, PendingCause.UNKNOWN),
    ],
)
def test_what_cannot_be_decided_never_fits(spec, lacking, cause):
    verdict = judged(o.node("a"), o.pod("new", spec=spec), coverage={lacking: NOT_COLLECTED})
    assert (verdict.cause, verdict.fits, verdict.fixes) == (cause, None, [])


def test_a_reduced_snapshot_without_placement_fields_proves_no_fit():
    stale = {kinds.PODS: Coverage(State.STALE)}
    assert judged(o.node("a"), o.pod("new"), coverage=stale).fits is None
    assert judged(o.node("a"), o.pod("new", spec={"schedulerName": "default-scheduler"}), coverage=stale).fits


def test_a_fit_where_the_scheduler_found_none():
    refused = {"conditions": [o.condition("PodScheduled", False, "Unschedulable", "0/1 nodes are available")]}
    verdict = judged(o.node("a"), o.pod("new", status=refused))
    assert verdict.cause is PendingCause.FITS
    assert "The scheduler found no node when it last tried" in said(verdict)


def test_anti_affinity_follows_the_overlay_and_the_trial_takes_it_back():
    store = store_of(
        o.node("a"), o.node("b"), o.pod("old", "a", spec=avoiding("web")), o.pod("other", spec=avoiding("web"))
    )
    new = store_of(o.pod("new", labels=WEB)).pods["default/new"]
    for ask_first in (False, True):
        overlay = Overlay(store)
        assert not ask_first or fit_pod(overlay, new).fitting == ["b"]
        with overlay.trial():
            overlay.remove_pod(store.pods["default/old"])
            overlay.put_pod(store.pods["default/other"], "b")
            assert fit_pod(overlay, new).fitting == ["a"]
        assert fit_pod(overlay, new).fitting == ["b"]


def test_a_nominated_pods_anti_affinity_counts_only_where_the_scheduler_runs_that_plugin():
    nominee = o.pod("nominee", spec=avoiding("web"), status={"nominatedNodeName": "a"})
    assert judged(o.node("a"), nominee, o.pod("new", labels=WEB)).cause is PendingCause.FITS
    assert (
        judged(o.node("a"), nominee, o.pod("new", labels=WEB, spec=avoiding("db"))).cause is PendingCause.ANTI_AFFINITY
    )
