import pytest

from inspector.analysis.pods.owners import workload_of
from inspector.analysis.pods.replacements import find_replacements, take_census
from inspector.model.decode import decode_object
from inspector.model.kinds import PODS
from tests.lab import objects


def pod(name, **options):
    return decode_object(PODS, objects.pod(name, "n", owner=objects.workload("ReplicaSet", "web"), **options))


@pytest.mark.parametrize(
    ("now", "desired", "short", "unmade"),
    [
        ("ok sick", 3, 1, 1),
        ("ok sick starting", 3, 1, 0),
        ("ok sick new", 3, 0, 0),  # the pod that was not Ready before is not waited for
        ("ok recovered starting", 3, 1, 0),  # nor does its recovery pass for the replacement
        ("ok", 1, 0, 0),  # scaled down meanwhile
        ("ok sick new starting", 4, 0, 0),  # scaled up
        ("ok sick", None, 1, 1),
    ],
)
def test_a_workload_is_whole_with_as_many_ready_pods_as_before(now, desired, short, unmade):
    pods = {name: pod(name) for name in ("leaving", "ok", "new")}
    pods |= {"sick": pod("sick", ready=False), "recovered": pod("sick"), "starting": pod("starting", phase="Pending")}
    census = take_census(workload_of(pods["ok"]), [pods["leaving"], pods["ok"], pods["sick"]], [pods["leaving"]])
    found = find_replacements(census, [pods[name] for name in now.split()], desired)
    assert (found.short, found.unmade) == (short, unmade)
