"""A roll's preview tells what lasts from what passes."""

import json

import pytest

from tests.lab import objects as o

ON_A = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["a"]}]}


@pytest.fixture
def preview(cli, tmp_path):
    def run(pods, *flags):
        cluster = o.node("a"), o.node("b"), o.pod("dns", "b", "kube-system"), pods
        (dump := tmp_path / "dump.json").write_text(json.dumps(o.as_list(*cluster)))
        done = cli("roll", "a", "--from", dump, "--dry-run", *flags)
        return " ".join((done.stdout + done.stderr).split())

    return run


def with_local_volume():
    local = {"source": {"local": {"path": "/d"}}, "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [ON_A]}}}}
    return o.bound_volume("data", **local), o.pod("db-0", "a", claims=["data"], owner=o.workload("StatefulSet", "db"))


def test_a_pod_without_a_controller_ends_for_good(preview):
    said = preview(o.pod("bare", "a", volumes=[{"name": "tmp", "emptyDir": {}}]), "--force", "--delete-emptydir-data")
    assert "✗ default/bare ends for good: no controller recreates it." in said
    assert "! The emptyDir data of 1 pod is lost: default/bare" in said
    assert "part of the roll" not in said and "✓" not in said


@pytest.mark.parametrize(("limit", "fate"), [(0, "default/sum-1 ends for good"), (6, "Job default/sum loses the work")])
def test_a_job_fails_or_starts_again(preview, limit, fate):
    job = o.build("batch/v1", "Job", "sum", "default", {"spec": {"backoffLimit": limit}})
    said = preview([job, o.pod("sum-1", "a", owner=job)])
    assert fate in said and "part of the roll" not in said and "✓" not in said


def test_no_new_node_is_awaited_for_a_local_volume(preview):
    said = preview(with_local_volume(), "--if-no-room=wait")
    assert "default/db-0 is tied to its node" in said and "give --if-no-room=leave-pending" in said


@pytest.mark.parametrize("until", ["reboot", "replaced"])
def test_a_local_volume_outlives_a_reboot_but_not_its_node(preview, until):
    said = preview(with_local_volume(), "--if-no-room=leave-pending", "--until", until)
    passing = ["until their node is back" in said, "part of the roll" in said]
    lasting = ["db-0 may stay Pending after the roll" in said, "The data of default/data is on" in said]
    assert (passing, lasting) == ([until == "reboot"] * 2, [until == "replaced"] * 2), said
