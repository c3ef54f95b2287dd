"""Cases that need no server: old shapes, missing kinds, and tables that follow changes."""

import json
import math
import random

import pytest

from inspector.analysis.inventory.endpoints import services_losing_last_endpoint
from inspector.analysis.inventory.images import full_name
from inspector.model import kinds
from inspector.model.changes import Health
from inspector.model.coverage import Coverage, State
from inspector.views.catalog import view_named
from inspector.views.rows.live_table import LiveTable
from inspector.views.rows.selection import Selection
from tests.analysis.inventory.support import (
    GPU,
    VIEWS,
    Fed,
    endpoint,
    endpoint_slice,
    items,
    resource_claim,
    resource_slice,
)
from tests.lab import objects


def test_alpha_shapes_from_a_file(cli):
    def alpha(version, kind, name, body, namespace=None):
        return objects.build(f"resource.k8s.io/v1alpha{version}", kind, name, namespace, body)

    attributes = [{"name": "index", "int": 0}, {"name": "modes", "stringSlice": {"strings": ["x", "y"]}}]
    instances = {"instances": [{"name": "old-0", "attributes": attributes}]}
    handle = {"structuredData": {"nodeName": "a", "results": [{"namedResources": {"name": "old-0"}}]}}
    status = {"driverName": GPU, "allocation": {"resourceHandles": [handle]}}
    device = {"name": "new-0", "basic": {"attributes": {"index": {"int": 1}}, "capacity": {"memory": "8Gi"}}}
    dump = objects.as_list(
        alpha(2, "ResourceSlice", "a", {"nodeName": "a", "driverName": GPU, "namedResources": instances}),
        alpha(2, "ResourceClaim", "c", {"status": status}, "ml"),
        alpha(3, "ResourceSlice", "b", {"spec": resource_slice("b", "b", [device])["spec"]}),
    )
    result = cli("get", "devices", "--from", "-", "-o", "json", stdin=json.dumps(dump))
    rows = json.loads(result.stdout)["items"]
    assert [(row["node"], row["name"], row["claims"], row["attributes"], row["capacity"]) for row in rows] == [
        ("a", "old-0", ["ml/c"], {"index": 0, "modes": ["x", "y"]}, {}),
        ("b", "new-0", [], {"index": 1}, {"memory": "8Gi"}),
    ]


def test_device_states():
    tainted = {"name": "bad", "taints": [{"key": "hot", "effect": "NoSchedule"}]}
    shares = [resource_claim(name, "a", "shared") for name in "xy"]
    for share in shares:
        share["status"]["allocation"]["devices"]["results"][0]["consumedCapacity"] = {"bandwidth": "1500M"}
    wholes = [
        resource_slice("a", "a", ["watched", "shared", tainted]),
        resource_slice("rack", None, [{"name": "here", "nodeName": "a"}, {"name": "there", "nodeName": "b"}], pool="r"),
        resource_claim("monitor", "a", "watched", admin=True),
        resource_claim("lost", "a", "gone"),
        shares,
    ]
    rows = {row["name"]: row for row in Fed(wholes).records("devices", "a")}
    states = {"watched": "free", "shared": "allocated", "bad": "tainted", "gone": "missing", "here": "free"}
    assert {name: row["state"] for name, row in rows.items()} == states
    assert rows["shared"]["consumed"] == {"bandwidth": 3_000_000_000}
    blind = Fed(wholes, without=[kinds.RESOURCE_CLAIMS]).records("devices", "a")
    assert {(row["state"], row["claims"]) for row in blind} == {("unknown", None)}


def test_services_that_lose_their_last_endpoint():
    slices = [
        endpoint_slice("solo", "solo", [endpoint("1", "a", "solo"), endpoint("2", "a", "solo-2")]),
        endpoint_slice("pair", "pair", [endpoint("3", "a", "p"), endpoint("4", "b", "q")]),
        endpoint_slice("down", "down", [endpoint("5", "a", ready=False)]),
        endpoint_slice("outside", "outside", [endpoint("6", "a"), endpoint("7", None)]),
        endpoint_slice("loose", None, [endpoint("8", "a")]),
    ]
    store = Fed(slices).store
    assert services_losing_last_endpoint(store, ["a"]) == ["default/solo"]
    assert services_losing_last_endpoint(store, ["a", "b"]) == ["default/pair", "default/solo"]
    assert services_losing_last_endpoint(store, ["a"], pods=["default/solo"]) == []
    assert services_losing_last_endpoint(Fed(without=[kinds.ENDPOINT_SLICES]).store, ["a"]) is None


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({}, ("old//rack", "mesh", "disabled")),
        ({"istio-locality": "r.z.s", "topology.istio.io/network": "own"}, ("r/z/s", "own", "disabled")),
        ({"topology.istio.io/locality": "x.y", "istio-locality": "r.z"}, ("x/y", "mesh", "disabled")),
    ],
)
def test_istio(labels, expected):
    places = {"failure-domain.beta.kubernetes.io/region": "old", "topology.istio.io/subzone": "rack"}
    (row,) = Fed(
        objects.namespace("istio-system", labels={"topology.istio.io/network": "mesh"}),
        objects.node("a", labels=places | {"topology.istio.io/network": "never"}),
        objects.pod("p", "a", labels=labels),
        endpoint_slice("s", "s", [endpoint("1", "a", "p")]),
    ).records("endpoints")
    assert (row["locality"], row["network"], row["tlsMode"]) == expected


@pytest.mark.parametrize(
    ("written", "full"),
    [
        ("redis", "docker.io/library/redis:latest"),
        ("index.docker.io/redis:8", "docker.io/library/redis:8"),
        ("grafana/grafana:12", "docker.io/grafana/grafana:12"),
        ("localhost:5000/app", "localhost:5000/app:latest"),
        ("quay.io/a/b:1@sha256:ab", "quay.io/a/b@sha256:ab"),
        ("docker-pullable://redis@sha256:ab", "docker.io/library/redis@sha256:ab"),
    ],
)
def test_image_names(written, full):
    assert full_name(written) == full


def test_the_last_known_warnings_stand_in_for_events():
    node = objects.node("a")
    fed = Fed(node, objects.event(node, "Bad"), objects.event(node, "Fine", type="Normal"), without=[kinds.EVENTS])
    assert fed.records("events") == []
    fed.store.apply(Health(kinds.WARNINGS, Coverage(State.STALE), fed.now))
    assert [row["reason"] for row in fed.records("events")] == ["Bad"]


def random_object(chance):
    node, other, name = chance.choice("abc"), chance.choice("abc"), chance.choice("xyz")
    pod = objects.pod(name, node, claims=[chance.choice("xyz")])
    ends = [
        endpoint(f"{name}{each}", each, ready=chance.random() < 0.6)
        for each in chance.sample("abc", k=chance.randrange(3))
    ]
    images = [{"names": [each]} for each in chance.sample([objects.IMAGE, "p", "q"], k=2)]
    return chance.choice(
        [
            objects.node(node, status={"images": images}),
            pod,
            objects.pv(name, claim=f"default/{chance.choice('xyz')}"),
            objects.pvc(name, volume=chance.choice("xyz")),
            objects.event(pod, "Bad", name=other, host=chance.choice([None, other])),
            objects.event(objects.pv(name), "Bad", name=other),
            endpoint_slice(name, chance.choice("st"), ends),
            resource_slice(name, chance.choice([node, None]), chance.sample("01", k=1), pool=other, count=2),
            resource_claim(
                name, chance.choice([node, None]), chance.choice("01"), pool=other, pod=chance.choice("xyz")
            ),
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_tables_that_follow_changes_equal_tables_made_afresh(seed):
    chance, fed, present = random.Random(seed), Fed(), {}
    tables = {name: LiveTable(view_named(name), fed.scene, Selection()) for name in VIEWS}
    for step in range(200):
        whole = random_object(chance)
        key = (whole["kind"], whole["metadata"]["name"])
        if chance.random() < 0.25:
            fed.remove(present.pop(key, whole))
        else:
            fed.put(whole)
            present[key] = whole
        fresh = Fed(*present.values())
        for name, table in tables.items():
            table.refresh(fed.scene, math.inf)
            shown = [table.view.record(entry.row, fed.scene) for entry in table.entries]
            assert sorted(shown, key=str) == sorted(fresh.records(name), key=str), (step, name, whole)


def test_a_change_to_a_large_service_concerns_only_its_slice():
    def slice_of(number, **conditions):
        return endpoint_slice(
            f"s{number}", "big", [endpoint(f"{number}.{i}", f"n{number}-{i}", **conditions) for i in range(3)]
        )

    fed = Fed([slice_of(number) for number in range(50)])
    fed.records("endpoints")
    dirty = fed.store.subscribe([kinds.ENDPOINT_SLICES])
    fed.store.take(dirty)
    fed.put(slice_of(7, ready=False))
    assert fed.store.take(dirty) == {"n7-0", "n7-1", "n7-2"}


@pytest.mark.parametrize("view", VIEWS)
def test_the_demo_has_rows_with_the_declared_fields(cli, view):
    rows = items(cli, view, "--demo")
    assert {tuple(row) for row in rows} == {view_named(view).fields}
