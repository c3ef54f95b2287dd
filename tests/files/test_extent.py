"""How much a dump holds, and of which moment."""

import json
from datetime import datetime

import pytest
import yaml

from inspector.files.dumps.read import read_dump
from inspector.model import kinds
from inspector.model.errors import InputError
from tests.files.samples import names, read, read_folder, typed_list, write
from tests.lab import objects as o


def listed(*items):
    return json.dumps(o.as_list(*items))


def renewed(lease):
    return datetime.fromisoformat(lease["spec"]["renewTime"]).timestamp()


def findings(cli, path):
    return [
        (each["rule"], each["node"])
        for each in json.loads(cli("audit", "--from", path, "-o", "json").stdout)["findings"]
    ]


@pytest.mark.parametrize("namespaces", [["shop"], ["kube-system"], ["kube-system", "shop"]])
def test_lists_of_one_namespace_each_are_partial(tmp_path, namespaces):
    lists = [listed(o.node("a"), o.pod("web", "a", name), o.bound_volume(name, name)[1]) for name in namespaces]
    coverage = read(tmp_path, "".join(lists)).coverage
    assert coverage[kinds.PODS].namespaces == coverage[kinds.PVCS].namespaces == set(namespaces)
    assert coverage[kinds.NODES].whole


def test_only_a_list_that_spans_namespaces_is_complete(tmp_path):
    pod, lease = o.pod("web", "a", "shop"), o.lease("a")
    assert read(tmp_path, listed(pod, lease)).coverage[kinds.PODS].whole
    assert not read(tmp_path, listed(pod) + listed(lease)).coverage[kinds.PODS].whole


WEB, ZONE = {"app": "web"}, {"topology.kubernetes.io/zone": "a"}


@pytest.mark.parametrize(
    ("pods", "reason"),
    [
        ([("shop", WEB, "Running"), ("kube-system", WEB | ZONE, "Running")], "all have the label app=web"),
        ([("shop", WEB, "Running"), ("bank", {"app": "db"}, "Running")], "none is of kube-system"),
        ([("shop", {}, "Pending"), ("kube-system", {}, "Failed")], "none is running"),
        ([("shop", WEB | ZONE, "Running"), ("kube-system", ZONE, "Running")], ""),
    ],
)
def test_pods_that_a_selector_chose_across_namespaces_are_partial(tmp_path, pods, reason):
    node = o.node("a", status={"images": [{"names": ["pause"]}]})
    chosen = [o.pod("p", "a", namespace, labels=labels, phase=phase) for namespace, labels, phase in pods]
    coverage = read(tmp_path, listed(node) + listed(*chosen)).coverage[kinds.PODS]
    assert reason in coverage.reason
    assert coverage.whole == coverage.covers_namespace("shop") == (not reason)


def test_the_pods_of_one_node_say_nothing_of_the_others(tmp_path):
    proxy = o.pod("proxy", "a", "kube-system", owner=o.daemonset("proxy", "kube-system"))
    coverage = read(tmp_path, listed(o.node("a"), o.node("b"), proxy, o.pod("web", "a"))).coverage[kinds.PODS]
    assert [coverage.covers_node(node) for node in "ab"] == [True, False]


def rancher(collected, existing):
    files = {"yamls/cluster/v1/nodes.yaml": listed(o.node("a"))}
    if existing:
        files["yamls/cluster/v1/namespaces.yaml"] = listed(*map(o.namespace, existing))
    for name in collected:
        pod = o.pod("web", "a", name, metadata={"deletionTimestamp": "null"})
        files[f"yamls/namespaced/{name}/v1/pods.yaml"] = yaml.safe_dump(o.as_list(pod))
    return files


@pytest.mark.parametrize(
    ("existing", "whole"), [([], False), (["kube-system", "shop", "bank"], False), (["kube-system", "shop"], True)]
)
def test_a_rancher_bundle_is_whole_only_with_every_namespace(tmp_path, existing, whole):
    dump = read_folder(tmp_path, rancher(["kube-system", "shop"], existing))
    assert (names(dump), dump.coverage[kinds.PODS].whole) == (["web", "web"], whole)
    assert dump.coverage[kinds.PODS].covers_namespace("shop")


def test_an_insights_archive_has_no_kinds_and_only_some_pods(tmp_path, cli):
    def bare(item):
        return json.dumps({key: value for key, value in item.items() if key not in ("kind", "apiVersion")})

    dead = o.node("a", status={"conditions": [o.condition("Ready", "Unknown", ago=900)]})
    files = {
        "config/node/a.json": bare(dead),
        "config/pod/kube-system/dns.json": bare(o.pod("dns", "a", "kube-system")),
    }
    dump = read_folder(
        tmp_path / "in", files | {"config/infrastructure.json": '{"metadata": {"name": "x"}, "spec": {}}'}
    )
    assert (names(dump), dump.damage) == (["dns"], [])
    assert not dump.coverage[kinds.PODS].covers_namespace("kube-system")
    assert ("node-unreachable", "a") in findings(cli, tmp_path / "in")


def moment(pod, version, ago):
    meta = {"resourceVersion": version} if version else {}
    return [o.node("a"), o.lease("a", renewed=ago, metadata=meta), o.pod(pod, "a"), o.pod("dns", "a", "kube-system")]


@pytest.mark.parametrize("versions", [("100", "900"), ("", "")])
@pytest.mark.parametrize("shape", ["folder", "two paths", "appended", "documents", "bundles"])
def test_two_moments_are_not_merged(tmp_path, shape, versions):
    old, new = moment("db-0", versions[0], 600), moment("db-1", versions[1], 0)
    files = {"before.json": listed(*old), "after.json": listed(*new)}
    if shape == "appended":
        files = {"before-and-after.json": listed(*old) + listed(*new)}
    elif shape == "documents":
        files = {"before.yaml": yaml.safe_dump_all(old), "after.yaml": yaml.safe_dump_all(new)}
    elif shape == "bundles":
        files = {}
        for name, (node, lease, pod, _) in {"before": old, "after": new}.items():
            files[f"{name}/cluster-resources/nodes.json"] = listed(node)
            files[f"{name}/cluster-resources/leases/kube-node-lease.json"] = listed(lease)
            files[f"{name}/cluster-resources/pods/default.json"] = listed(pod)
    write(tmp_path, files)
    with pytest.raises(InputError, match=r"before.* and .*after.* different times: the Pod default/db-0"):
        read_dump([str(tmp_path / name) for name in files] if shape == "two paths" else [str(tmp_path)])


def test_files_that_overlap_without_a_deleted_object_give_the_newer_copy(tmp_path):
    old, new = moment("db-0", "", 600), moment("db-0", "", 0)
    files = {"z-old.json": listed(*old), "a-new.json": listed(*new), "nodes.json": listed(old[0])}
    dump = read_folder(tmp_path, files | {"shop.json": listed(old[0], o.pod("web", "a", "shop"))})
    assert [lease.spec.renew_time.timestamp() for lease in dump.objects(kinds.LEASES)] == [renewed(new[1])]


def leader(name, holder, renewed=0):
    return o.merge(o.lease(name, "kube-system", renewed=renewed), {"spec": {"holderIdentity": holder}})


@pytest.mark.parametrize("ahead", [45, 600, 10**8])
@pytest.mark.parametrize("fast", ["a", "ab"])
def test_fast_clocks_do_not_set_the_time_of_capture(tmp_path, ahead, fast):
    leases = [o.lease(name, renewed=-ahead if name in fast else 0) for name in "abcde"]
    event = o.event(o.pod("web", "a"), "BackOff") | {"lastTimestamp": o.timestamp(-ahead)}
    others = [leader("operator", "pod-1", -ahead), leader("kube-scheduler", "e_1"), event]
    dump = read(tmp_path, listed(*map(o.node, "abcde"), *leases, *others))
    assert dump.captured_at == pytest.approx(renewed(leases[-1]), abs=15)


def test_a_controller_manager_on_the_fast_node_does_not_set_it_either(tmp_path):
    leases = [o.lease(name, renewed=-600 if name == "a" else 0) for name in "abcd"]
    dump = read(tmp_path, listed(*map(o.node, "abcd"), *leases, leader("kube-controller-manager", "a_1", -600)))
    assert dump.captured_at == pytest.approx(renewed(leases[-1]), abs=15)


def test_the_control_plane_dates_a_dump_in_which_most_nodes_are_silent(tmp_path):
    leases = [o.lease(name, renewed=0 if name == "a" else 45) for name in "abcd"]
    dump = read(tmp_path, listed(*map(o.node, "abcd"), *leases, leader("kube-controller-manager", "a_1")))
    assert dump.captured_at == pytest.approx(renewed(leases[0]), abs=15)


def test_one_object_from_the_far_future_does_not_age_the_others(tmp_path):
    lease, pod = o.lease("a"), o.pod("web", "a", metadata={"creationTimestamp": "9999-12-31T23:59:59Z"})
    assert read(tmp_path, listed(o.node("a"), lease, pod)).captured_at == pytest.approx(renewed(lease), abs=60)


def test_a_lease_is_aged_against_its_own_file(tmp_path, cli):
    leases = [o.lease("a", renewed=90), o.lease("b", renewed=92), o.lease("c", renewed=140)]
    files = {
        "cluster-resources/nodes.json": typed_list("Node", map(o.node, "abc")),
        "cluster-resources/leases/kube-node-lease.json": listed(*leases),
        "cluster-resources/pods/default.json": listed(o.pod("new", "a", age=0)),
    }
    bundle = write(tmp_path / "bundle", files)
    assert cli("snapshot", tmp_path / "saved.yaml", "--from", bundle).returncode == 0
    assert findings(cli, bundle) == findings(cli, tmp_path / "saved.yaml") == [("lease-stale", "c")]


def test_lists_of_other_kinds_from_one_sitting_are_merged(tmp_path):
    first, second = (o.node("a", metadata={"resourceVersion": version}) for version in ("1", "2"))
    files = {"one.json": listed(first, o.pod("db", "a")), "two.json": listed(second, *o.bound_volume("data"))}
    assert names(read_folder(tmp_path, files)) == ["db"]


def test_damage_matters_only_in_a_file_that_may_hold_what_we_read(tmp_path):
    pods, cut = listed(o.pod("db", "a"), o.lease("a")), '{"apiVersion": "v1", "items": [{"kind": "Po'
    loose = read_folder(tmp_path / "loose", {"one.json": pods, "two.json": cut})
    assert (len(loose.damage), loose.coverage[kinds.PODS].whole) == (1, False)
    others = {"cluster-resources/services/default.json": cut, "host/report.json": cut}
    bundle = read_folder(tmp_path / "bundle", others | {"cluster-resources/nodes.json": listed(o.node("a"))})
    assert (bundle.damage, bundle.coverage[kinds.NODES].whole) == ([], True)


def test_a_request_that_is_no_quantity_does_not_count_as_nothing(tmp_path):
    dump = read(tmp_path, listed(o.node("a"), o.node("b"), o.lease("a"), o.pod("db", "a", cpu="2 cores")))
    assert (names(dump), [dump.coverage[kinds.PODS].covers_node(node) for node in "ab"]) == (["db"], [False, True])


def test_a_deletion_that_nothing_dates_is_named(tmp_path):
    node, kept, deleted = o.node("a"), o.pod("kept", "a"), o.pod("deleted", "a")
    dump = read_folder(tmp_path, {"one.json": listed(node, kept, deleted), "two.json": listed(node, kept)})
    assert dump.notices[0].startswith(
        f"The Pod default/deleted is in {tmp_path}/one.json and not in {tmp_path}/two.json"
    )
