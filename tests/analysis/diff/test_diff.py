"""What counts as a difference, and what is named as not compared."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from inspector.analysis.diff.compare import compare
from inspector.model.changes import Removed
from inspector.model.kinds import NODES, PODS
from inspector.model.selectors import parse_selector
from inspector.queries.comparing import WANTS, copy_of_side, side_of
from inspector.queries.export.save import Export, save_snapshot
from inspector.queries.loading import load
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from inspector.sources.files import FileSource
from tests.files import canaries
from tests.files.recording.recordings import cluster, loaded
from tests.lab import objects
from tests.lab.objects import node, pod

RECORDING = Path(__file__).parents[2] / "files/recording/version-1.jsonl"


@pytest.fixture
def file(tmp_path):
    def write(name, items, **export):
        (tmp_path / name).write_text(json.dumps(objects.as_list(items)))
        if export:
            source = FileSource([str(tmp_path / name)], follow=False)
            save_snapshot(source, Export(str(tmp_path / name), overwrite=True, **export))
        return tmp_path / name

    return write


def compared(old, new, *narrowing):
    return compare(side_of(loaded(old)), side_of(loaded(new)), *narrowing)


def told(comparison):
    return [(each.change, each.node, each.message) for each in comparison.differences]


def info(**fields):
    return {"status": {"nodeInfo": fields}}


NODE_CASES = [
    ({}, {"metadata": {"uid": "other"}}, "recreated", "re-created: a new Node with the same name"),
    (info(bootID="1"), info(bootID="2"), "rebooted", "rebooted"),
    ({}, {"version": "v1.35.0"}, "upgraded", "kubelet v1.34.3 → v1.35.0"),
    ({}, {"ready": "Unknown"}, "condition", "NotReady, unreachable: Kubelet stopped posting node status."),
    ({"ready": "Unknown"}, {}, "condition", "Ready"),
    ({"pressure": ["DiskPressure"]}, {}, "condition", "DiskPressure is False"),
    ({}, {"unschedulable": True, "taints": ["node.kubernetes.io/unschedulable:NoSchedule"]}, "cordoned", "cordoned"),
    ({"taints": ["a=b:NoExecute"]}, {}, "taint", "taint a=b:NoExecute removed"),
    ({"labels": {"tier": "a"}}, {"labels": {"tier": "b"}}, "label", "label tier: a → b"),
    ({}, {"labels": {"empty": ""}}, "label", "label empty= added"),
    ({}, {"cpu": "2"}, "allocatable", "allocatable cpu 4 → 2"),
]


@pytest.mark.parametrize(("old", "new", "change", "message"), NODE_CASES)
def test_one_change_to_a_node_is_one_difference(file, old, new, change, message):
    comparison = compared(file("old", [node("a", **old)]), file("new", [node("a", **new)]))
    assert told(comparison) == [(f"node-{change}", "a", message)]


def test_heartbeats_versions_and_spelling_are_no_differences(file):
    later = node("a", cpu="4000m", metadata={"resourceVersion": "9"}, annotations={"note": "x"})
    later["status"]["conditions"] = objects.node_conditions(ago=1)
    old = [node("a"), objects.lease("a", renewed=500), pod("web", "a")]
    new = [later, objects.lease("a"), pod("web", "a", metadata={"resourceVersion": "9"})]
    assert told(compared(file("old", old), file("new", new))) == []


def test_pods(file):
    owner = objects.workload("ReplicaSet", "web")
    old = [pod("web-1", "a", owner=owner), pod("web-2", "b", owner=owner), pod("loop", "a"), pod("job", "a")]
    new = [pod("web-3", "c", owner=owner), pod("web-4", "b", owner=owner)]
    new.append(pod("loop", "a", restarts=3, waiting="CrashLoopBackOff"))
    found = {
        (each.change, each.object.name, each.from_node) for each in compared(file("a", old), file("b", new)).differences
    }
    assert found == {
        ("pod-moved", "web-3", "a"),
        ("pod-gone", "web-2", ""),
        ("pod-added", "web-4", ""),
        ("pod-gone", "job", ""),
        ("pod-restarted", "loop", ""),
        ("pod-status", "loop", ""),
    }


def test_a_volume_that_moved_and_one_that_is_stuck(file):
    before = file("before", cluster("a"))
    assert told(compared(before, file("moved", cluster("b")))) == [
        ("volume-moved", "b", "moved from a, attached"),
        ("pod-moved", "b", "moved from a, Running"),
    ]
    stuck = [pod("db-0", "b", claims=["data"]) if each["kind"] == "Pod" else each for each in cluster("a")]
    assert told(compared(before, file("stuck", stuck)))[:2] == [
        ("volume-state", "a", "attached → awaiting-unmount"),
        ("volume-stuck", "b", "blocked: still on a"),
    ]


@pytest.mark.parametrize("lacking", ["Pod", "Node", "VolumeAttachment", "PersistentVolume", "PersistentVolumeClaim"])
def test_a_kind_that_one_side_lacks_is_named(file, lacking):
    whole, part = file("whole", cluster()), file("part", [each for each in cluster() if each["kind"] != lacking])
    for comparison in (compared(whole, part), compared(part, whole)):
        assert told(comparison) == []
        assert any(f"part has no {lacking.lower()}s" in each.reason for each in comparison.not_compared)


def test_a_snapshot_of_one_node_says_nothing_of_the_others(file):
    scoped = file("scoped", [*cluster(), pod("web", "b")], nodes=["a"])
    later = file("later", [*cluster(), node("c"), pod("other", "b"), pod("new", "a")])
    assert told(compared(scoped, later)) == [("pod-added", "a", "added, Running")]
    assert told(compared(later, scoped)) == [("pod-gone", "a", "gone")]
    assert "scoped holds only those of a" in [each.reason for each in compared(scoped, later).not_compared]


def test_redaction_is_no_difference(file):
    planted = canaries.planted("x", "a", "default")
    comparison = compared(file("raw", planted), file("safe", planted, redact=True))
    assert (told(comparison), comparison.not_compared[-1].reason) == ([], "redacted in safe")


def test_selector_and_namespace(file):
    nodes = [node("a", zone="x"), node("b", zone="y")]
    staying = [pod("stays", "a"), pod("dns", "a", "kube-system")]
    old = file("old", [*nodes, *staying])
    new = file("new", [*nodes, *staying, pod("p", "a"), pod("q", "b"), pod("r", "b", "shop")])
    in_y = parse_selector("topology.kubernetes.io/zone=y")
    assert [str(each.object) for each in compared(old, new, in_y).differences] == ["pod/default/q", "pod/shop/r"]
    assert [str(each.object) for each in compared(old, new, None, "shop").differences] == ["pod/shop/r"]


def test_the_command(cli, file):
    moved = cli("diff", RECORDING, RECORDING, "--at", "start", "-o", "json")
    first = json.loads(moved.stdout)["differences"][0]
    assert (moved.returncode, first["change"], first["fromNode"], first["node"]) == (1, "volume-moved", "a", "b")
    same = cli("diff", RECORDING, "--from", RECORDING)
    assert (same.returncode, "No differences." in same.stdout) == (0, True)
    nodes = file("nodes", [node("a")])
    hostile = cli("diff", nodes, file("odd", [node("a", labels={"x": "\x1b[2J"})]))
    assert (hostile.returncode, "label x=\\x1b[2J added" in hostile.stdout) == (1, True)
    blind = cli("diff", nodes, file("pods", [pod("web", "a")]))
    assert (blind.returncode, "nothing to compare" in blind.stderr) == (2, True)


def test_a_copy_of_a_side_is_equal_and_stands_still():
    with closing(open_session(Options(demo=True), follow=False)) as session:
        load(session, WANTS)
        build, before = copy_of_side(session), len(session.store.pods)
        assert compare(side_of(session), build()).differences == []
        assert build().store.is_gone(NODES, "worker-34")
        session.store.apply(Removed(PODS, ["shop/db-0"], session.now()))
        assert len(build().store.pods) == before
