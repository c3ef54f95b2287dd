import pytest

from tests.analysis.kubelet.harness import audited
from tests.lab import objects


def cluster(*conditions, step=None, phase="Running", used=True):
    pv, claim = objects.bound_volume("data")
    claim["spec"]["resources"]["requests"]["storage"] = "2Gi"
    claim["status"] |= {"conditions": list(conditions), "allocatedResourceStatuses": {"storage": step} if step else {}}
    pod = objects.pod("db", "a", claims=["data"] * used, phase=phase)
    return objects.node("a"), objects.lease("a"), pv, claim, pod


def held(type, ago=3600, message=None):
    return objects.condition(type, "True", message=message, ago=ago)


@pytest.mark.parametrize(
    ("wholes", "rule", "words"),
    [
        (cluster(held("Resizing")), "expansion-stuck", "from 1Gi to 2Gi has waited"),
        (cluster(held("FileSystemResizePending"), step="NodeResizePending"), "expansion-stuck", "for the node"),
        (cluster(held("Resizing"), held("ControllerResizeError", message="quota")), "expansion-failed", "quota"),
        (cluster(held("ControllerResizeError"), used=False), "expansion-failed", "on the controller"),
        (cluster(step="NodeResizeInfeasible"), "expansion-failed", "on the node"),
        (cluster(step="ControllerResizeFailed"), "expansion-failed", "on the controller"),
        (cluster(held("Resizing", ago=30)), None, ""),
        (cluster(held("FileSystemResizePending"), used=False), None, ""),
        (cluster(held("FileSystemResizePending"), phase="Succeeded"), None, ""),
        (cluster(), None, ""),
    ],
)
def test_expansions(tmp_path, wholes, rule, words):
    found = audited(tmp_path, *wholes, rules="expansion")
    assert list(found) == ([(rule, "pvc/default/data")] if rule else [])
    assert all(words in each.message for each in found.values())
