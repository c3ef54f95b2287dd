"""Each table on the real API server, and from a redacted snapshot of it."""

import json

import pytest

from tests.analysis.inventory.support import VIEWS, endpoint, endpoint_slice, items, resource_claim, resource_slice
from tests.lab import objects, programs, wait_for
from tests.lab.scope import Scope

OLD, NEW = (f"docker.io/library/redis@sha256:{digit * 64}" for digit in "12")
DRA_VERSIONS = ("v1", "v1beta2", "v1beta1")
CARD = {
    "name": "gpu-0",
    "attributes": {"model": {"string": "A"}, "index": {"int": 0}, "ecc": {"bool": False}, "cuda": {"version": "1.2.3"}},
    "capacity": {"memory": {"value": "80Gi"}},
}
needs_dra = pytest.mark.skipif(not programs.HAS_DRA, reason="resource.k8s.io/v1 is served from 1.34")


@pytest.fixture(scope="module")
def scene(api_lab):
    scope = Scope(api_lab)
    a, b, namespace = scope.name("a"), scope.name("b"), scope.namespace
    images = [{"names": [OLD], "sizeBytes": 200}, {"names": [NEW, "docker.io/library/redis:latest"], "sizeBytes": 300}]
    status = {"images": images, "capacity": {"example.com/fpga": "4"}, "allocatable": {"example.com/fpga": "3"}}
    node = scope.create(objects.node(a, zone="z1", labels={"topology.kubernetes.io/region": "r"}, status=status))
    scope.create(objects.node(b, status={"images": images[1:]}))
    volume = scope.volume()
    redis = {"containers": [objects.container(image="redis", limits={"example.com/fpga": "1"})]}
    meshed = {"security.istio.io/tlsMode": "istio", "topology.istio.io/network": "n1"}
    db = scope.pod("db", a, claims=[volume], spec=redis | {"imagePullSecrets": [{"name": "pull"}]}, labels=meshed)
    older = objects.pod("older", a, namespace, spec=redis)
    older["status"]["containerStatuses"][0]["imageID"] = OLD
    scope.create(older)
    far = scope.pod("far", b)
    scope.create(
        objects.event(node, "Rebooted", ago=500),
        objects.event(db, "BackOff", "again", count=3, ago=400),
        objects.event(db, "BackOff", "again", count=2, ago=100),
        objects.event(api_lab.get("pvc", volume, namespace), "Resizing", type="Normal", ago=300),
        objects.event(api_lab.get("pv", volume), "VolumeFailedDelete", ago=350),
        objects.event(objects.pod("evicted", a, namespace), "Evicted", host=a, ago=200),
        objects.event(objects.merge(db, {"metadata": {"uid": "earlier"}}), "Killing", host=b, ago=600),
        objects.event(far, "Far", ago=50),
        endpoint_slice("db", "db", [endpoint("10.0.0.1", a, "db"), endpoint("10.0.0.2", b, ready=False)], namespace),
        endpoint_slice("web-1", "web", [endpoint("10.0.0.3", a, ready=True)], namespace),
        endpoint_slice("web-2", "web", [endpoint("10.0.0.4", b, ready=True)], namespace),
        endpoint_slice("empty", "empty", None, namespace),
    )
    dra = (
        resource_slice(scope.name("old"), a, ["gone"], generation=1),
        resource_slice(scope.name("new"), a, [CARD, "gpu-1"], generation=2),
        resource_slice(scope.name("net"), None, ["link-0", "link-1"], pool=scope.name("fabric")),
        resource_claim("card", a, "gpu-0", namespace, pod="db"),
        resource_claim("link", None, "link-0", namespace, pool=scope.name("fabric"), pod="db"),
    )
    scope.create(dra if programs.HAS_DRA else ())
    modern = {
        "metadata": {"name": "modern"},
        "eventTime": objects.timestamp(900, micro=True),
        "series": {"count": 7, "lastObservedTime": objects.timestamp(10, micro=True)},
        "regarding": objects.reference(db),
        "reason": "Scheduled",
        "note": "placed",
        "type": "Normal",
        "action": "Binding",
        "reportingController": "example.com/scheduler",
        "reportingInstance": "one",
    }
    api_lab.request("POST", f"/apis/events.k8s.io/v1/namespaces/{namespace}/events", modern)
    yield scope
    scope.close()


@pytest.fixture
def live(api_lab, scene, cli):
    return lambda view, *more: items(
        cli, view, "--kubeconfig", api_lab.kubeconfig, *(more or ("--node", scene.name("a")))
    )


def pick(rows, *fields):
    return [tuple(row[field] for field in fields) for row in rows]


def test_events_are_merged_folded_and_newest_first(live, scene):
    rows = live("events")
    assert pick(rows, "reason", "kind", "count") == [
        ("Scheduled", "Pod", 7),
        ("BackOff", "Pod", 5),
        ("Evicted", "Pod", 1),
        ("Resizing", "PersistentVolumeClaim", 1),
        ("VolumeFailedDelete", "PersistentVolume", 1),
        ("Rebooted", "Node", 1),
    ]
    assert rows[0]["source"] == "example.com/scheduler" and all(row["firstSeen"] < row["lastSeen"] for row in rows[:2])
    everywhere = live("events", "-l", scene.selector)
    assert [row["reason"] for row in everywhere if row["node"] == scene.name("b")] == ["Far", "Killing"]
    assert [row for row in everywhere if row["node"] == scene.name("a")] == rows


def test_extended_resources_are_counted(live):
    rows = live("devices")
    assert pick(rows[:1], "name", "total", "allocatable", "requested") == [("example.com/fpga", 4, 3, 2)]


@needs_dra
def test_dra_devices_name_their_claims_and_pods(live, scene):
    rows, db = live("devices"), f"{scene.namespace}/db"
    assert pick(rows[1:], "name", "state", "claims", "pods") == [
        ("gpu-0", "allocated", [f"{scene.namespace}/card"], [db]),
        ("gpu-1", "free", [], []),
        ("link-0", "allocated", [f"{scene.namespace}/link"], [db]),
    ]
    assert rows[1]["attributes"] == {"model": "A", "index": 0, "ecc": False, "cuda": "1.2.3"}
    assert rows[1]["capacity"] == {"memory": "80Gi"}


def test_endpoints_mark_the_last_ready_one(live):
    assert pick(live("endpoints"), "service", "ready", "serving", "lastReady", "locality", "network", "tlsMode") == [
        ("db", True, True, True, "r/z1/", "n1", "istio"),
        ("web", True, True, False, None, None, None),
    ]


def test_images_go_by_the_digest_that_runs(api_lab, live, scene, cli):
    assert pick(live("images"), "name", "sizeBytes", "nodeCount", "pods") == [
        ("docker.io/library/redis:latest", 300, 2, [f"{scene.namespace}/db"]),
        (OLD, 200, 1, [f"{scene.namespace}/older"]),
    ]
    assert "only its largest" in cli("get", "images", "--kubeconfig", api_lab.kubeconfig).stderr


@pytest.mark.slow
def test_a_redacted_snapshot_gives_the_same_rows(api_lab, scene, live, cli, tmp_path):
    node, whole, part = scene.name("a"), tmp_path / "whole.yaml", tmp_path / "part.yaml"
    for arguments in ((whole,), (part, "--node", node)):
        assert cli("snapshot", *arguments, "--kubeconfig", api_lab.kubeconfig).returncode == 0
    for view in VIEWS:
        rows = live(view)
        assert rows and items(cli, view, "--node", node, "--from", whole) == rows
        unknown = {"nodeCount": None} if view == "images" else {}
        assert items(cli, view, "--node", node, "--from", part) == [row | unknown for row in rows]


def test_a_forbidden_api_is_one_line(api_lab, scene, cli):
    user = api_lab.user(objects.rule("get list watch", "nodes pods namespaces"))
    arguments = ("--node", scene.name("a"), "--kubeconfig", user.kubeconfig)
    refused = cli("get", "endpoints", *arguments)
    assert (refused.returncode, refused.stdout) == (3, "")
    assert [line.partition(" (")[0] for line in refused.stderr.splitlines()] == ["endpointslices: forbidden"]
    document = json.loads(cli("get", "devices", "-o", "json", *arguments).stdout)
    assert [row["type"] for row in document["items"]] == ["extended"]
    assert document["coverage"]["resourceslices"] == ("forbidden" if programs.HAS_DRA else "not-served")


def test_each_tab_of_the_app_loads_its_kinds_when_it_is_opened(api_lab, scene, terminal):
    user = api_lab.user(objects.rule("get list watch", "*"))
    app = terminal("--kubeconfig", user.kubeconfig, "--node", scene.name("a"))
    app.wait_for("● live")
    device = "link-0" if programs.HAS_DRA else "not served by this cluster"
    for key, text in (("5", "Resizing"), ("6", device), ("8", "redis:latest"), ("0", "image-pull")):
        app.press(key)
        app.wait_for(text)
    assert not [entry for entry in api_lab.audit(user) if "endpointslices" in entry["requestURI"]]
    app.press("7")
    app.wait_for(f"without this node: {scene.namespace}/db")


@pytest.mark.slow
def test_endpoints_follow_the_real_controller(lab, scope, cli):
    a, b = scope.node("a", kubelet=False, zone="z1"), scope.node("b", kubelet=False)
    service = {"spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}}
    scope.create(objects.build("v1", "Service", "web", scope.namespace, service))
    for name, node, address in (("one", a, "10.1.0.1"), ("two", b, "10.1.0.2")):
        scope.pod(name, node, labels={"app": "web"}, status={"podIP": address, "podIPs": [{"ip": address}]})

    def rows():
        found = items(cli, "endpoints", "-l", scope.selector, "--kubeconfig", lab.kubeconfig)
        return pick(found, "pod", "zone", "ready", "serving", "terminating", "lastReady")

    wait_for(lambda: rows() == [("one", "z1", True, True, False, False), ("two", None, True, True, False, False)])
    lab.delete("pods", "two", scope.namespace)
    wait_for(lambda: rows() == [("one", "z1", True, True, False, True), ("two", None, False, True, True, False)])


@needs_dra
@pytest.mark.slow
def test_older_dra_versions_and_none(make_lab, cli):
    def serving(*versions):
        return [
            "--runtime-config="
            + ",".join(f"resource.k8s.io/{each}={each in versions}".lower() for each in DRA_VERSIONS)
        ]

    lab = make_lab(controllers=False)
    lab.create(objects.node("a"), resource_slice("a", "a", [CARD]), resource_claim("card", "a", "gpu-0", pod="db"))
    rows = items(cli, "devices", "--kubeconfig", lab.kubeconfig)
    assert pick(rows, "name", "state") == [("gpu-0", "allocated")]
    for version in DRA_VERSIONS[1:]:
        lab.api_flags = [*serving(version), "--feature-gates=DynamicResourceAllocation=false"]
        lab.restart_api()
        assert [each["version"] for each in lab.request("GET", "/apis/resource.k8s.io")["versions"]] == [version]
        assert items(cli, "devices", "--kubeconfig", lab.kubeconfig) == rows
    lab.api_flags = [*serving(), "--feature-gates=DynamicResourceAllocation=false"]
    lab.restart_api()
    result = cli("get", "devices", "--kubeconfig", lab.kubeconfig)
    assert result.returncode == 0
    assert result.stderr.startswith("resourceslices, resourceclaims: not served") and result.stderr.count("\n") == 1
