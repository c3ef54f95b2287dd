"""Statuses and sums that the test cluster is too old to show."""

import pytest

from tests.analysis.scenes import records, store_of
from tests.lab import objects as o

DONE = {"terminated": {"reason": "Completed", "exitCode": 0}}
FAILED = {"terminated": {"reason": "OOMKilled", "exitCode": 137}}
RUNS = {"running": {}}


@pytest.mark.parametrize(
    ("states", "ready", "status"),
    [
        ([DONE, FAILED], False, "OOMKilled"),
        ([DONE, {"terminated": {"exitCode": 3}}, FAILED], False, "ExitCode:3"),
        ([DONE, RUNS, FAILED], False, "OOMKilled"),
        ([DONE, RUNS, FAILED], True, "Running"),
        ([DONE, RUNS], False, "NotReady"),
        ([DONE, DONE], False, "Completed"),
    ],
)
def test_a_container_that_ended_well_hides_no_failure(states, ready, status):
    statuses = [{"name": f"c{n}", "ready": state is RUNS, "state": state} for n, state in enumerate(states)]
    pod = o.pod("job", "a", status={"containerStatuses": statuses, "conditions": [o.condition("Ready", ready)]})
    assert records(store_of(pod), "pods")[0]["status"] == status


def cpu(amount):
    return {"requests": {"cpu": amount}}


def resizing(*containers, **status):
    """Each container is its request in the spec, in force, and allocated."""
    spec = {"containers": [o.container(f"c{n}", cpu=each[0]) for n, each in enumerate(containers)]}
    statuses = [
        {"name": f"c{n}", "resources": cpu(in_force), "allocatedResources": {"cpu": allocated}}
        for n, (_, in_force, allocated) in enumerate(containers)
    ]
    return o.pod("web", "a", spec=spec, status={"containerStatuses": statuses, **status})


def requested(pod, version):
    store = store_of(o.node("a", version=version), pod)
    (of_node,), (of_pod,) = records(store, "nodes"), records(store, "pods")
    assert of_node["cpuRequestMillis"] == of_pod["cpuRequestMillis"]
    return of_pod["cpuRequestMillis"] / 1000


def test_from_1_37_a_resize_counts_by_its_largest_sum():
    swap = resizing(("9", "1", "9"), ("1", "9", "1"))
    assert (requested(swap, "v1.36.2"), requested(swap, "v1.37.1")) == (18, 10)
    assert requested(resizing(("1", "1", "5"), ("1", "2", "1")), "v1.37.1") == 6


def test_from_1_37_the_pods_own_status_comes_before_its_containers():
    pod = resizing(("1", "9", "9"), resources=cpu("2"), allocatedResources={"cpu": "3"})
    assert (requested(pod, "v1.36.2"), requested(pod, "v1.37.1")) == (9, 3)


@pytest.mark.parametrize("version", ["v1.36.2", "v1.37.1"])
def test_a_resize_that_cannot_be_granted_is_not_counted(version):
    pod = resizing(("99", "1", "2"), conditions=[o.condition("PodResizePending", True, "Infeasible")])
    assert requested(pod, version) == 2


def test_cpus_that_come_with_a_dra_claim_are_counted():
    overhead = [{"name": "cpu", "perPod": "500m", "perContainer": "250m"}]
    new = {"containers": ["c0", "c1"], "mapping": [{"name": "cpu", "quantity": "4"}], "overhead": overhead}
    for claim, version in ((new, "v1.37.1"), ({"resources": {"cpu": "5"}}, "v1.36.2")):
        assert requested(resizing(("1", "1", "1"), nodeAllocatableResourceClaimStatuses=[claim]), version) == 6


def test_replicas_that_share_their_containers_are_each_counted_by_their_own_resize():
    refused = [o.condition("PodResizePending", True, "Infeasible")]
    replicas = [resizing(("9", "1", "2")), resizing(("9", "1", "2"), conditions=refused), resizing(("9", "20", "2"))]
    for number, pod in enumerate(replicas):
        pod["metadata"]["name"] = f"web-{number}"
    store = store_of(o.node("a"), replicas)
    assert len({id(pod.spec.containers) for pod in store.pods.values()}) == 1
    found = {pod["name"]: pod["cpuRequestMillis"] for pod in records(store, "pods")}
    assert found == {"web-0": 9000, "web-1": 2000, "web-2": 20000}
