"""Cases from public threads, rebuilt with objects of our own. The expectations are model-labelled, from excerpts.

Each expects the complete list of blockers or findings, and most have a look-alike in which nothing may be reported.
"""

import json
from datetime import UTC, datetime

from inspector.model.kinds import NODES, PODS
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
from tests.audit.harness import DAY, World, dead, deleted
from tests.lab import managers as m
from tests.lab import objects as o

REMOVABLE = ("removable", [])


def daily(hours_ago):
    return f"0 {(datetime.now(UTC).hour - hours_ago) % 24} * * *"


# Karpenter


def test_a_budget_that_never_allows_an_eviction():
    """github.com/kubernetes-sigs/karpenter/issues/2802"""
    world = karpenter(pod("nginx"), budget("nginx", max_unavailable=0))
    assert verdict(world) == ("held", ["pod-disruption-budget pdb/default/nginx"])
    assert "can never allow it" in world.told(NODES, "a")
    assert verdict(karpenter(pod("nginx"), budget("nginx", allowed=1, max_unavailable=1))) == REMOVABLE


def test_two_budgets_on_one_pod_and_one_on_another():
    """github.com/aws/karpenter-provider-aws/pull/7858"""
    pods = [pod("one"), pod("two"), pod("three")]
    budgets = [
        budget("first", "one", allowed=1),
        budget("second", "one", allowed=1),
        budget("two", min_available="100%"),
    ]
    blockers = ["pod-disruption-budget pdb/default/first", "pod-disruption-budget pdb/default/two"]
    assert verdict(karpenter(pods, budgets)) == ("held", blockers)


def test_the_event_names_only_the_first_blocker():
    """github.com/kubernetes-sigs/karpenter/issues/651"""
    said = o.event(o.node("a"), "DisruptionBlocked", 'Pod "default/build" has the annotation', type="Normal")
    items = [pod("build", annotations={DO_NOT_DISRUPT: "true"}), pod("db"), budget("db"), said]
    world = karpenter(items, node={"annotations": {DO_NOT_DISRUPT: "true"}})
    blockers = ["do-not-disrupt pod/default/build", "node-annotation node/a", "pod-disruption-budget pdb/default/db"]
    assert verdict(world) == ("held", blockers)
    assert 'Pod "default/build" has the annotation' in world.told(NODES, "a")
    assert verdict(karpenter(pod("build", annotations={DO_NOT_DISRUPT: "true"}, phase="Succeeded"))) == REMOVABLE


def test_a_scheduled_budget_for_one_reason():
    """github.com/kubernetes-sigs/karpenter/issues/1691"""
    window = {"schedule": daily(2), "duration": "20h"}
    budgets = [{"nodes": "2"}, window | {"nodes": "1", "reasons": ["Empty", "Drifted"]}]
    pool = m.node_pool(budgets=[*budgets, window | {"nodes": "0", "reasons": ["Underutilized"]}])
    world = karpenter(pod("web"), pool=pool)
    assert verdict(world) == ("waiting", ["pool-budget nodepool/general"])
    assert 17 * HOUR - 60 < life(world).departure.obstacles[0].until - world.now <= 18 * HOUR
    assert verdict(world, "b") == REMOVABLE


def test_outside_every_window_nothing_limits_it():
    """github.com/aws/karpenter-provider-aws/issues/7026"""
    pool = m.node_pool(budgets=[{"nodes": "0", "schedule": daily(8), "duration": "4h"}])
    assert verdict(karpenter(pod("web"), pool=pool)) == REMOVABLE


def test_a_budget_of_zero_for_drift():
    """github.com/aws/karpenter-provider-aws/issues/7036"""
    pool = m.node_pool(budgets=[{"nodes": "0", "reasons": ["Drifted"]}])
    world = karpenter(pod("web", cpu="3"), pod("other", "b", cpu="3"), pool=pool, claim={"conditions": [m.drifted()]})
    assert verdict(world) == ("held", ["pool-budget nodepool/general"])


def test_a_drifted_node_with_a_single_replica_under_a_budget():
    """github.com/kubernetes-sigs/karpenter/pull/2827"""
    world = karpenter(pod("solo"), budget("solo"), claim={"conditions": [m.drifted()]})
    assert verdict(world) == ("held", ["pod-disruption-budget pdb/default/solo"])
    assert "a has drifted (NodePoolDrifted), but Karpenter cannot remove it" in world.says("scale-down-blocked")
    forced = {"conditions": [m.drifted()], "spec": {"terminationGracePeriod": "1h"}}
    world = karpenter(pod("solo"), budget("solo"), claim=forced)
    assert (verdict(world), world.rules) == (REMOVABLE, [])


def test_a_drain_that_waits_for_protected_pods():
    """github.com/kubernetes-sigs/karpenter/issues/3185"""
    pods = [pod(name, annotations={DO_NOT_DISRUPT: "true"}) for name in ("one", "two")]
    world = karpenter(pods, node=deleting(HOUR))
    assert verdict(world) == ("leaving", ["do-not-disrupt pod/default/one", "do-not-disrupt pod/default/two"])
    assert world.alarms == ["node-deletion-stuck"]
    assert "default/one and default/two have the annotation" in world.says("node-deletion-stuck")
    assert "Keep the finalizer" in world.says("node-deletion-stuck")
    assert karpenter(pods, node=deleting(120)).alarms == []


def test_a_claim_whose_node_never_registers():
    """github.com/aws/karpenter-provider-aws/issues/5222"""
    world = karpenter(m.joining_claim("general-x", age=600))
    assert world.rules == ["node-not-joining"]
    assert "has not registered a Node" in world.says("node-not-joining")
    assert 290 < world.one("node-not-joining").countdowns[0].at - world.now <= 300
    assert karpenter(m.joining_claim("general-x", age=90)).rules == []


def test_a_gpu_that_never_appears():
    """github.com/Azure/karpenter-provider-azure/issues/1790"""
    waiting = o.condition("Initialized", "Unknown", "ResourceNotRegistered", 'Resource "nvidia.com/gpu" is missing')
    world = karpenter(node={"initialized": False}, claim={"conditions": [waiting]})
    assert verdict(world) == ("held", ["not-initialized node/a"])
    assert world.rules == ["node-not-joining"]
    assert "nvidia.com/gpu" in world.says("node-not-joining")
    assert "no time limit" in world.says("node-not-joining")
    assert karpenter(node={"initialized": False, "age": 60}, claim={"conditions": [waiting], "age": 90}).rules == []


def test_a_pod_waits_because_its_pool_is_at_its_limit():
    """github.com/aws/karpenter-provider-aws/issues/5101"""
    logs = m.node_pool(
        "logs", template={"metadata": {"labels": {"role": "logs"}}, "spec": {}}, limits={"cpu": 8}, used={"cpu": "8"}
    )
    waiting = pod("warm", None, spec={"nodeSelector": {"role": "logs"}})
    world = karpenter(logs, waiting)
    assert world.rules == ["pod-unschedulable", "pool-at-limit"]
    assert "No pool that may suit it can grow. NodePool logs is at its limit (8 of 8 CPU)." in world.says(
        "pod-unschedulable"
    )
    assert "Raise spec.limits of NodePool logs" in world.told(PODS, "default/warm")
    assert "limit" not in karpenter(logs, pod("big", None, cpu="9", spec={"nodeSelector": {m.POOL: "general"}})).says(
        "pod-unschedulable"
    )


# The cluster autoscaler


def test_pods_in_kube_system_without_a_budget():
    """github.com/kubernetes/autoscaler/issues/350"""
    pods = [pod("dns", namespace="kube-system"), pod("proxy", namespace="kube-system", kind="DaemonSet")]
    old = {"version": "v1.30.0"}
    assert verdict(autoscaled(pods, node=old)) == ("held", ["system-pod pod/kube-system/dns"])
    assert verdict(autoscaled(pods, budget("dns", namespace="kube-system", allowed=1), node=old)) == REMOVABLE


def test_from_1_33_such_a_pod_holds_its_node_for_an_hour():
    """github.com/kubernetes/autoscaler/pull/7914"""
    world = autoscaled(pod("dns", namespace="kube-system", age=1800))
    assert (verdict(world), world.rules) == (("waiting", ["system-pod pod/kube-system/dns"]), [])
    assert verdict(autoscaled(pod("dns", namespace="kube-system", age=2 * HOUR))) == REMOVABLE


def test_pods_without_a_controller():
    """github.com/kubernetes/autoscaler/issues/351"""
    world = autoscaled(pod("game", kind=None), pod("flow", kind="Workflow"))
    assert verdict(world) == ("held", ["no-controller pod/default/flow", "no-controller pod/default/game"])
    assert verdict(autoscaled(pod("game", kind=None, annotations={SAFE_TO_EVICT: "true"}))) == REMOVABLE


def test_a_pod_that_is_not_safe_to_evict():
    """github.com/cloud-ark/kubeplus/issues/1318"""
    marked = {"annotations": {SAFE_TO_EVICT: "false"}}
    assert verdict(autoscaled(pod("operator", **marked))) == ("held", ["not-safe-to-evict pod/default/operator"])
    assert verdict(autoscaled(pod("agent", kind="DaemonSet", **marked))) == REMOVABLE


def test_an_ingress_with_an_empty_dir():
    """github.com/mysticaltech/terraform-hcloud-kube-hetzner/issues/2187"""
    world = autoscaled(pod("ingress", volumes=[EMPTY_DIR]))
    assert verdict(world) == ("held", ["local-storage pod/default/ingress"])
    assert "pod default/ingress has local storage (emptyDir tmp)" in world.told(NODES, "a").splitlines()[1]
    assert (world.rules, world.alarms) == (["scale-down-blocked"], [])
    world = autoscaled(pod("ingress", volumes=[{"name": "tmp", "emptyDir": {"medium": "Memory"}}]))
    assert (verdict(world), world.rules) == (REMOVABLE, [])


def test_only_the_listed_volumes_are_exempt():
    """github.com/kubernetes/autoscaler/pull/5594"""
    volumes = [EMPTY_DIR, {"name": "certs", "hostPath": {"path": "/etc/ssl"}}]
    world = autoscaled(pod("proxy", volumes=volumes, annotations={f"{SAFE_TO_EVICT}-local-volumes": "tmp"}))
    assert [each.detail for each in life(world).departure.obstacles] == ["hostPath certs"]
    exempt = {f"{SAFE_TO_EVICT}-local-volumes": "tmp,certs"}
    assert verdict(autoscaled(pod("proxy", volumes=volumes, annotations=exempt))) == REMOVABLE


def test_local_storage_and_a_system_pod_and_a_minimum():
    """github.com/kortix-ai/suna/pull/3452"""
    pods = [pod("controller", volumes=[EMPTY_DIR]), pod("metrics", namespace="kube-system", volumes=[EMPTY_DIR])]
    world = autoscaled(pods, node={"version": "v1.32.0"}, groups=[m.group("workers", 2, minimum=2)])
    assert verdict(world)[1] == [
        "local-storage pod/default/controller",
        "local-storage pod/kube-system/metrics",
        "pool-minimum nodegroup/workers",
        "system-pod pod/kube-system/metrics",
    ]


def test_a_node_just_above_the_threshold():
    """github.com/maddevsio/aws-eks-base/issues/254"""
    world = autoscaled(pod("web", cpu="1500m"), pod("agent", kind="DaemonSet", cpu="500m"))
    assert (verdict(world), world.rules) == (("needed", ["utilization node/a"]), [])
    assert verdict(autoscaled(pod("web", cpu="1999m"))) == REMOVABLE


def test_a_local_volume_ties_its_pod_to_the_node():
    """github.com/kubernetes/autoscaler/issues/6417"""
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["a"]}]}
    affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    volume = o.bound_volume("disk", source={"local": {"path": "/mnt/disk"}}, spec=affinity)
    world = autoscaled(volume, pod("db", kind="StatefulSet", claims=["disk"], annotations={SAFE_TO_EVICT: "true"}))
    assert verdict(world) == ("needed", ["no-place pod/default/db"])


def test_a_group_in_backoff():
    """github.com/kubernetes/autoscaler/issues/1184"""
    for form in ("text", "yaml"):
        groups = [m.group("workers", 2, scale_up="Backoff")]
        world = autoscaled(
            pod("big", None, cpu="3"), pod("x", cpu="2"), pod("y", "b", cpu="2"), groups=groups, form=form
        )
        assert world.rules == ["pod-unschedulable", "scale-up-failing"]
        assert "Node group workers is in backoff" in world.says("pod-unschedulable")


def test_a_scale_up_in_progress_is_silent():
    """github.com/kubernetes/autoscaler/issues/2287"""
    waiting = pod("big", None, cpu="3", age=120)
    promised = o.event(waiting, "TriggeredScaleUp", type="Normal", ago=100)
    groups = [m.group("workers", 2, target=3, maximum=3, scale_up="InProgress")]
    for form in ("text", "yaml"):
        world = autoscaled(waiting, promised, pod("x", cpu="1500m"), pod("y", "b", cpu="2"), groups=groups, form=form)
        assert world.rules == []
        assert verdict(world) == ("waiting", ["recent-scale-up cluster"])


# Cluster API, certificates and cordons


def test_a_dead_machine_waits_for_its_volume():
    """github.com/kubernetes-sigs/cluster-api/issues/10661"""
    step = o.condition("Deleting", True, "WaitingForVolumeDetach")
    machine = deleted(m.machine("m", "a", conditions=[step]), HOUR)
    machine["spec"]["providerID"] = "cloud://a"
    world = World(dead("a", holds=["data"]), o.bound_volume("data"), o.attachment("data", "a"), machine)
    assert verdict(world) == ("leaving", [f"volume-attached volumeattachment/{o.attachment_name('data', 'a')}"])
    assert "waiting for its volumes to detach. Volume data is still attached" in world.says("node-deletion-stuck")
    assert "no volume detach timeout" in world.says("node-deletion-stuck")


def test_a_machine_that_is_never_provisioned():
    """github.com/metal3-io/metal3-dev-env/issues/895"""
    here = [live(m.machine_node("a")), m.machine("m", "a")]
    world = World(here, m.machine("stuck", phase="Provisioning", age=HOUR))
    assert world.rules == ["node-not-joining"]
    assert "Machine default/stuck has had no Node for 60m. The machine has not been launched." in world.says(
        "node-not-joining"
    )
    assert World(here, m.machine("young", phase="Provisioning", age=420)).rules == []
    assert World(here, m.machine("theirs", phase="Provisioning", cluster="other", age=HOUR)).rules == []


def test_serving_certificates_are_not_approved_by_kubernetes():
    """github.com/kubernetes/kubernetes/issues/73356"""
    requests = [m.certificate_request(f"csr-{n}", "a", age=n * 900) for n in (1, 2, 3)]
    world = World(live(o.node("a")), requests)
    assert world.rules == ["kubelet-certificate-pending"]
    assert "for 45m. Request csr-1, the last of 3, is not approved." in world.says("kubelet-certificate-pending")
    assert world.put(m.certificate_request("csr-0", "a", state="Issued", age=10)).rules == []
    assert World(live(o.node("a")), m.certificate_request("csr", "a", age=20)).rules == []


def test_kured_leaves_a_node_cordoned():
    """github.com/kubereboot/kured/issues/63"""
    marked = {"annotations": {"weave.works/kured-reboot-in-progress": o.timestamp(3 * DAY)}}
    world = World(live(o.node("a", **cordoned(3 * DAY, **marked))))
    assert world.rules == ["node-left-cordoned"]
    assert "has been cordoned for 3d" in world.says("node-left-cordoned")
    assert "by kured" in world.says("node-left-cordoned")
    assert world.one("node-left-cordoned").action == "uncordon"
    assert World(live(o.node("a", **cordoned(600, **marked)))).rules == []


def test_kured_without_annotations_is_known_by_its_lock():
    """github.com/mysticaltech/terraform-hcloud-kube-hetzner/issues/1497"""
    lock = json.dumps({"nodeID": "a", "metadata": {"unschedulable": False}, "TTL": 1800 * 10**9})
    kured = o.daemonset(
        "kured", "kube-system", node_selector={"none": "x"}, annotations={"weave.works/kured-node-lock": lock}
    )
    world = World(live(o.node("a", **cordoned(2 * HOUR))))
    assert world.rules == []
    assert "lock on DaemonSet kube-system/kured" in world.put(kured).says("node-left-cordoned")
