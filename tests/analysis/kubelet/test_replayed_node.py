"""Tables, pages and findings from what a real kubelet said."""

import pytest

from inspector.analysis.kubelet.pod_sources import Disagreement, disagreements
from inspector.analysis.kubelet.usage import bytes_fill, pod_usage
from inspector.analysis.volumes.mount_paths import mount_paths
from inspector.analysis.volumes.states import volumes_on
from inspector.model.kubelet import FsStats
from inspector.views.pages.kubelet_page import kubelet_page
from inspector.views.pages.volume_page import volume_page
from tests.analysis.kubelet.harness import audited, loaded, report, saved, text_of
from tests.files.canaries import redact
from tests.lab import objects

NODE = "real-1"


def everything(captured):
    return [*captured["objects"], report(NODE, captured["answers"])]


def named(wholes, name):
    return next(each for each in wholes if each.get("podRef", each.get("metadata"))["name"] == name)


@pytest.fixture
def opened_node(captured, tmp_path):
    return lambda *more: loaded(paths=(saved(tmp_path, *everything(captured), *more),), node=NODE)


def test_the_expected_paths_are_those_that_the_driver_was_given(captured, opened_node):
    with opened_node() as session:
        [volume] = volumes_on(session.store, NODE)
        paths, page = mount_paths(session.store, volume.facts), text_of(volume_page(session.scene(), volume))
    assert (paths.staging, paths.publish) == (captured["staged"]["data"], {"default/db": captured["published"]["data"]})
    for expected in ("95%", "196Ki free of 4Mi", "98 free of 100", "normal", paths.staging):
        assert expected in page


def test_a_static_pod_is_measured_under_its_hash_and_not_for_ever(captured, opened_node):
    real = named(captured["answers"]["stats/summary"]["pods"], "rich-real-1")
    named(captured["objects"], "talker")["metadata"]["uid"] = "its-successor"
    with opened_node() as session:
        store, now = session.store, session.now()
        assert pod_usage(store, store.pods["default/rich-real-1"], now).memory == real["memory"]["workingSetBytes"]
        assert pod_usage(store, store.pods["default/rich-real-1"], now + 3600) is None
        assert pod_usage(store, store.pods["default/talker"], now) is None


def test_the_two_pod_lists_are_compared(captured, opened_node):
    wholes = captured["objects"]
    named(wholes, "talker")["metadata"]["uid"] = "its-successor"
    named(wholes, "etcd-real-1")["metadata"]["annotations"]["kubernetes.io/config.mirror"] = "older"
    for each in wholes:
        each["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    wholes.remove(named(wholes, "crasher"))
    old = {"metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}}
    young = {"metadata": {"creationTimestamp": report(NODE, captured["answers"])["askedAt"]}}
    more = (
        objects.pod("unheard", NODE, **old),
        objects.pod("done", NODE, phase="Succeeded", **old),
        objects.pod("new", NODE, **young),
    )
    with opened_node(*more) as session:
        assert disagreements(session.store, NODE) == {
            "default/crasher": Disagreement.ONLY_KUBELET,
            "default/etcd-real-1": Disagreement.OLD_MIRROR,
            "default/talker": Disagreement.OTHER_UID,
            "default/unheard": Disagreement.ONLY_API,
            "nowhere/lost-real-1": Disagreement.NO_MIRROR,
        }


def test_sources_and_nominations(opened_node):
    waiting = objects.pod("waiting", status={"nominatedNodeName": NODE})
    with opened_node(waiting, objects.pod("moved", NODE, status={"nominatedNodeName": "other"})) as session:
        page = " ".join(text_of(kubelet_page(session.scene(), NODE)).split())
    assert "Kubelet 8 pods: 3 from the API server, 4 from files, 1 from a URL" in page
    assert "default/waiting nominated to this node" in page
    assert "default/moved bound here, but nominated to other" in page


@pytest.mark.parametrize(
    ("free", "inodes_free", "severity"),
    [(50, 500_000, None), (14, 500_000, "warning"), (2, 500_000, "critical"), (50, 999, "critical")],
)
def test_findings(captured, tmp_path, free, inodes_free, severity):
    node = captured["answers"]["stats/summary"]["node"]
    for stats in (node["fs"], *node["runtime"].values()):
        stats |= {"capacityBytes": 100, "availableBytes": free, "usedBytes": 100 - free}
        stats |= {"inodes": 10**6, "inodesFree": inodes_free, "inodesUsed": 10**6 - inodes_free}
    found = audited(tmp_path, *everything(captured), rules=("volume-nearly", "node-filesystem", "static-pod"))
    assert {key: str(each.severity) for key, each in found.items()} == {
        ("volume-nearly-full", "pvc/default/data"): "warning",
        ("static-pod-no-mirror", "pod/nowhere/lost-real-1"): "warning",
    } | ({("node-filesystem-nearly-full", "node/real-1"): severity} if severity else {})


@pytest.mark.parametrize(
    ("capacity", "used", "free", "percent"), [(0, 0, 0, None), (100, 0, 0, None), (100, 30, 0, 30), (100, 95, 0, 100)]
)
def test_a_number_that_the_driver_left_out_is_not_a_full_disk(capacity, used, free, percent):
    fill = bytes_fill(FsStats(None, capacity, used, free))
    assert (fill and fill.percent) == percent


def test_whole_answers_in_a_report_are_redacted(captured):
    answers = captured["answers"]
    whole = {"kind": "KubeletReport", "config": answers["configz"]["kubeletconfig"], "pods": answers["pods"]["items"]}
    assert str(whole).count("canary") == 2
    assert "canary" not in str(redact(whole))
