"""The work for one displaced pod must not grow with the number of workloads."""

import pytest

from inspector.analysis.rehearsal.fates import Mode, Scenario
from inspector.analysis.rehearsal.rehearse import rehearse
from inspector.analysis.scheduling.overlay import Overlay
from tests.analysis.scheduling.clusters import HOST, ZONE, store_of
from tests.calls import calls_in
from tests.lab import objects as o


def release(namespace, instance):
    """One release of a chart, with a pod in each zone. Only the middle one of its labels tells it from the others."""
    labels = {"component": "server", "instance": instance, "name": "redis"}
    own = {"labelSelector": {"matchLabels": labels}}
    apart = {"requiredDuringSchedulingIgnoredDuringExecution": [own | {"topologyKey": HOST}]}
    spec = {
        "affinity": {"podAntiAffinity": apart},
        "topologySpreadConstraints": [own | {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
    }
    owner = o.workload("ReplicaSet", instance, namespace)
    free = o.workload("ReplicaSet", f"{instance}-web", namespace)
    return [
        [o.pod(f"{instance}-{node}", node, namespace, labels=labels, owner=owner, spec=spec) for node in "ab"],
        o.pod(f"{instance}-web", "a", namespace, labels={"web": instance}, owner=free),
        o.pdb(instance, namespace, selector=labels, max_unavailable=1, allowed=1),
    ]


@pytest.mark.parametrize("names", [lambda i: ("default", f"r{i}"), lambda i: (f"team-{i}", "redis")])
def test_four_times_the_workloads_is_four_times_the_work(names):
    def calls(count):
        nodes = [o.node(name, zone=name[0], pods=1000) for name in ("a", "b", "b2")]
        store = store_of(nodes, [release(*names(i)) for i in range(count)])
        return calls_in(lambda: rehearse(Overlay(store), Scenario(Mode.DRAIN, ("a",)), with_capacity=False))

    assert calls(80) < 4.2 * calls(20)
