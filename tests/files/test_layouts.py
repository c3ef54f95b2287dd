"""The dumps that other tools write: what they hold, what they lack, and when they were made."""

import io
import json
import shutil
import tarfile
from datetime import datetime

import pytest
import yaml

from inspector.files.dumps.read import read_dump
from inspector.model import kinds
from inspector.model.coverage import State
from inspector.model.errors import InputError
from tests.files.samples import AS_YAML, CLUSTER, contents, names, of_kind, read, read_folder, typed_list, write
from tests.lab import objects

NAMESPACES = ("default", "kube-system", "shop")
LOGGED = json.dumps(objects.pod("logged", "a"))
BUNDLE = {
    "bundle/cluster-info/cluster_version.json": '{"info": {"gitVersion": "v1.31.2"}}',
    "bundle/cluster-resources/nodes.json": typed_list("Node", of_kind("Node")),
    "bundle/cluster-resources/pvs.json": '{"kind": "PersistentVolumeList", "apiVersion": "v1", "items": null}',
    "bundle/cluster-resources/namespaces.json": typed_list("Namespace", map(objects.namespace, NAMESPACES)),
    "bundle/cluster-resources/leases/default.json": typed_list("Lease", [], "coordination.k8s.io/v1"),
    "bundle/cluster-resources/pods/logs/shop/db/app.log": LOGGED,
    "bundle/cluster-resources/pods-errors.json": '["forbidden"]',
    "bundle/cluster-resources/custom-resources/nodes.longhorn.io/x.yaml": yaml.safe_dump(
        [objects.build("longhorn.io/v1beta1", "Node", "c")]
    ),
} | {f"bundle/cluster-resources/pods/{name}.json": typed_list("Pod", of_kind("Pod", name)) for name in NAMESPACES}


def test_a_kind_that_appears_is_assumed_complete_and_another_is_not_collected(tmp_path):
    coverage = read(tmp_path, AS_YAML).coverage
    assert all(coverage[kind].whole and coverage[kind].assumed for kind in (kinds.PODS, kinds.PVCS, kinds.NODE_IMAGES))
    assert coverage[kinds.CSI_NODES].state is coverage[kinds.WARNINGS].state is State.NOT_COLLECTED


def test_a_volume_claimed_from_an_absent_namespace_shows_that_pods_are_partial(tmp_path):
    coverage = read(tmp_path, json.dumps([*CLUSTER, objects.bound_volume("other", "bank")[0]])).coverage
    assert coverage[kinds.PODS].namespaces == {"shop", "kube-system"}
    assert coverage[kinds.PVCS].namespaces == {"shop"}
    assert "bank" in coverage[kinds.PODS].reason
    assert coverage[kinds.PVS].whole


def test_leader_leases_say_nothing_of_nodes(tmp_path):
    dump = read(tmp_path, json.dumps([*of_kind("Node"), objects.lease("scheduler", "kube-system")]))
    assert not dump.coverage[kinds.LEASES].covers_namespace("kube-node-lease")


def test_the_first_page_of_a_list_is_partial(tmp_path):
    page = json.loads(typed_list("Pod", of_kind("Pod"))) | {"metadata": {"continue": "more"}}
    assert read(tmp_path, json.dumps(page)).coverage[kinds.PODS].state is State.PARTIAL


def test_troubleshoot(tmp_path):
    dump = read_folder(tmp_path, BUNDLE)
    assert (names(dump, kinds.NODES), names(dump), dump.version) == (["a", "b"], ["db", "dns"], "v1.31.2")
    assert dump.coverage[kinds.PODS].whole
    assert dump.coverage[kinds.PVS].whole
    assert dump.coverage[kinds.LEASES].namespaces == {"default"}
    assert dump.coverage[kinds.ATTACHMENTS].state is State.NOT_COLLECTED


def test_old_troubleshoot_has_bare_arrays_without_kinds(tmp_path):
    bare = {name: json.dumps(json.loads(text)["items"]) for name, text in BUNDLE.items() if '"PodList"' in text}
    dump = read_folder(tmp_path, BUNDLE | bare)
    assert (names(dump), dump.coverage[kinds.PODS].whole) == (["db", "dns"], True)


@pytest.mark.parametrize("packing", ["tar", "gztar", "zip"])
def test_an_archive_gives_what_its_folder_gives(tmp_path, monkeypatch, packing):
    folder = read_folder(tmp_path / "in", BUNDLE)
    archive = shutil.make_archive(tmp_path / "packed", packing, tmp_path / "in")
    with open(archive, "rb") as stream:
        content = stream.read()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    for dump in (read(tmp_path, content), read_dump(["-"])):
        assert (contents(dump), dump.coverage) == (contents(folder), folder.coverage)
    with pytest.raises(InputError, match="truncated"):
        read(tmp_path, content[: len(content) // 2])


def test_a_tar_that_is_cut_between_files_is_truncated(tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", "tar", write(tmp_path / "in", BUNDLE))
    with tarfile.open(archive) as tar, open(archive, "rb") as stream, pytest.raises(InputError, match="truncated"):
        read(tmp_path, stream.read(tar.getmembers()[-1].offset))


def must_gather(root, node):
    old, new = (objects.pod("db", node, "shop", metadata={"resourceVersion": version}) for version in ("9", "10"))
    return {
        f"{root}/cluster-scoped-resources/core/nodes/{node}.yaml": yaml.safe_dump(objects.node(node)),
        f"{root}/namespaces/shop/core/pods.yaml": yaml.safe_dump(objects.as_list(new) | {"kind": "PodList"}),
        f"{root}/namespaces/shop/pods/db/db.yaml": "---\n" + yaml.safe_dump(old),
        f"{root}/namespaces/shop/pods/db/app/app/logs/current.log": LOGGED,
    }


def test_must_gather(tmp_path):
    dump = read_folder(tmp_path, must_gather("image-1", "a.example") | must_gather("image-2", "a.example"))
    assert [pod.metadata.resource_version for pod in dump.objects(kinds.PODS)] == ["10"]
    assert dump.coverage[kinds.PODS].namespaces == {"shop"}


def test_a_path_that_only_looks_like_a_layout_is_not_one(tmp_path):
    assert read_folder(tmp_path, {"namespaces/notes/monday/all.yaml": AS_YAML}).coverage[kinds.PODS].whole


def test_two_clusters_are_not_merged_silently(tmp_path):
    with pytest.raises(InputError, match=r"east and .*west are dumps of different clusters"):
        read_folder(tmp_path, must_gather("east", "a") | must_gather("west", "b"))
    assert "share no node" in read_dump([str(tmp_path / "east"), str(tmp_path / "west")]).notices[0]


def test_sonobuoy_has_no_file_for_what_is_empty(tmp_path):
    files = {
        f"resources/ns/{name}/core_v1_pods.json": typed_list("Pod", of_kind("Pod", name)) for name in NAMESPACES[1:]
    }
    files["resources/ns/idle/core_v1_serviceaccounts.json"] = typed_list("ServiceAccount", [])
    files["resources/cluster/core_v1_namespaces.json"] = typed_list("Namespace", [objects.namespace("idle")])
    files["serverversion.json"] = '{"gitVersion": "v1.30.0"}'
    dump = read_folder(tmp_path, files)
    assert (names(dump), dump.coverage[kinds.PODS].whole, dump.version) == (["db", "dns"], True, "v1.30.0")


@pytest.mark.slow
def test_cluster_info_dump_as_kubectl_writes_it(make_lab, tmp_path):
    lab = make_lab(controllers=False)  # kubectl takes seconds for each namespace that other tests have left
    lab.create(objects.node("a"), objects.namespace("shop"), objects.pod("db", None, "shop", phase="Pending"))
    for scope in ("--all-namespaces", "--namespace=shop"):
        command, folder = ("cluster-info", "dump", scope), str(tmp_path / scope.strip("-"))
        lab.kubectl(*command, "--output-directory", folder, "-o", "yaml")
        for dump in (read_dump([folder]), read(tmp_path, lab.kubectl(*command))):
            assert names(dump, kinds.NODES) == ["a"]
            assert "shop/db" in dump.held[kinds.PODS].objects
            assert dump.coverage[kinds.PODS].covers_namespace("shop")
            assert dump.coverage[kinds.PODS].whole == (scope == "--all-namespaces")


def test_logs_in_a_stream_are_not_objects(tmp_path):
    log = f"==== START logs for container app of pod shop/db ====\n{LOGGED}\n{{ cut"
    end = "==== END logs for container app of pod shop/db ====\n"
    dump = read(tmp_path, typed_list("Pod", of_kind("Pod")) + f"\n{log}{end}" + typed_list("Node", of_kind("Node")))
    assert (names(dump), names(dump, kinds.NODES)) == (["db", "dns"], ["a", "b"])
    assert dump.notices == [f"Skipped 1 container log: in {tmp_path}/dump"]


def renewed(lease):
    return datetime.fromisoformat(lease["spec"]["renewTime"]).timestamp()


def test_the_time_of_capture_is_when_something_last_happened(tmp_path):
    lease = objects.lease("a", renewed=30)
    doomed = objects.pod("db", "a", metadata={"deletionTimestamp": objects.timestamp(-3600)})
    assert read(tmp_path, json.dumps([objects.node("a", ready=False), lease, doomed])).captured_at < renewed(lease) + 60


def test_a_dump_of_dead_nodes_alone_says_that_its_ages_are_unsure(tmp_path):
    dead = objects.node("a", ready="Unknown")
    assert "ages may be far too short" in read(tmp_path, json.dumps([dead])).notices[0]
    assert not read(tmp_path, json.dumps([dead, objects.node("b")])).notices


def test_one_fast_clock_does_not_set_the_time_of_capture(tmp_path):
    leases = [objects.lease(name, renewed=-900 if name == "a" else 0) for name in "abcd"]
    dump = read(tmp_path, json.dumps([*map(objects.node, "abcd"), *leases]))
    assert dump.captured_at == pytest.approx(renewed(leases[3]), abs=30)


def test_folders_that_are_passed_over_are_named(tmp_path):
    write(tmp_path, {"dump/all.yaml": AS_YAML, "dump/.old/pod.json": LOGGED, "elsewhere/pod.json": LOGGED})
    (tmp_path / "dump/linked").symlink_to(tmp_path / "elsewhere")
    dump = read_dump([str(tmp_path / "dump")])
    assert names(dump) == ["db", "dns"]
    assert dump.notices == [f"Skipped 2 hidden or linked folders: {tmp_path}/dump/.old; {tmp_path}/dump/linked"]
