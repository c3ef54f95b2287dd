"""The schemas in assets/schemas, held against what the commands print."""

import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from inspector.views.catalog import GET_VIEWS, view_named
from tests.lab import command, objects

SCHEMAS = {path.stem: json.loads(path.read_text()) for path in (Path(__file__).parents[2] / "assets/schemas").iterdir()}


def closed(schema):
    """Published schemas are open to additions. Here, a field or value that they do not list is a failure."""
    if not isinstance(schema, dict):
        return schema
    result = schema | {key: closed(schema[key]) for key in ("items", "additionalProperties") if key in schema}
    if "properties" in schema:
        result["properties"] = {name: closed(each) for name, each in schema["properties"].items()}
        result["additionalProperties"] = False
    if "examples" in schema:
        result["enum"] = [*schema["examples"], None]
    return result


def valid(name, *arguments):
    document = json.loads(command.run(*arguments, "-o", "json").stdout)
    Draft202012Validator(closed(SCHEMAS[name])).validate(document)
    return document


def parts(schema):
    yield schema
    for inner in (*schema.get("properties", {}).values(), schema.get("items")):
        if inner:
            yield from parts(inner)


@pytest.fixture(scope="module")
def sparse(tmp_path_factory):
    """Files with only some of the demo's kinds, by those kinds."""
    folder = tmp_path_factory.mktemp("sparse")
    everything = list(yaml.load_all(command.run("snapshot", "-", "--demo").stdout, yaml.CSafeLoader))
    files = {}
    with_nodes = "Node CSINode Lease Event EndpointSlice ResourceSlice"
    for kinds in (with_nodes, "Pod CSINode VolumeAttachment ResourceClaim PodDisruptionBudget"):
        kept = [each for each in everything if each and each["kind"] in kinds.split()]
        files[kinds.split()[0]] = path = folder / f"{kinds.split()[0]}.json"
        path.write_text(json.dumps(objects.as_list(*kept)))
    return files


def test_every_output_has_a_schema_that_is_described_and_open():
    assert set(SCHEMAS) == {
        "audit",
        "audit-rules",
        "diff",
        "doctor",
        "drain",
        "explain",
        "fit",
        "roll",
        *(f"get-{view}" for view in (*GET_VIEWS, "timeline", "journal")),
        "what-if",
        "what-if-each",
    }
    for name, schema in SCHEMAS.items():
        Draft202012Validator.check_schema(schema)
        for part in parts(schema):
            assert part.get("additionalProperties") is not False, name
            assert [key for key, each in part.get("properties", {}).items() if not each.get("description")] == [], name


@pytest.mark.parametrize("view", GET_VIEWS)
def test_a_views_fields_records_and_schema_agree(view, sparse):
    fields = list(view_named(view).fields)
    assert SCHEMAS[f"get-{view}"]["properties"]["items"]["items"]["required"] == fields
    whole = valid(f"get-{view}", "get", view, "--demo", "--usage")["items"]
    partial = [item for path in sparse.values() for item in valid(f"get-{view}", "get", view, "--from", path)["items"]]
    assert whole
    assert partial
    assert {tuple(item) for item in whole + partial} == {tuple(fields)}


def test_what_a_file_lacks_is_null(sparse):
    nodes = valid("get-nodes", "get", "nodes", "--from", sparse["Node"])
    assert ({item["pods"] for item in nodes["items"]}, nodes["coverage"]["pods"]) == ({None}, "not-collected")
    volumes = valid("get-volumes", "get", "volumes", "--from", sparse["Pod"])["items"]
    assert {item["attached"] for item in volumes} == {None}


def test_what_a_kubelet_and_manifests_add(tmp_path):
    volumes = valid("get-volumes", "get", "volumes", "--demo", "--usage", "--node", "worker-25")["items"]
    assert any(item["usedBytes"] for item in volumes)
    (tmp_path / "broken.yaml").write_text("kind: [")
    (tmp_path / "web.json").write_text(json.dumps(objects.pod("web", "worker-1")))
    pods = valid("get-static-pods", "get", "static-pods", "--demo", "--node", "worker-1", "--manifests", tmp_path)
    assert {item["file"] for item in pods["items"]} == {"broken.yaml", "web.json"}


def test_audit(sparse):
    assert valid("audit", "audit", "--demo", "--kubelet")["findings"]
    for path in sparse.values():
        assert valid("audit", "audit", "--from", path)["unchecked"]
    assert valid("audit-rules", "audit", "--list-rules")["rules"]


def test_explain(sparse):
    assert valid("explain", "explain", "pvc/shop/media-data", "--demo")["findings"]
    assert valid("explain", "explain", "node/worker-7", "--demo")["warnings"]
    assert valid("explain", "explain", "node/worker-1", "--from", sparse["Node"])["unchecked"]


def test_fit(tmp_path):
    pod = valid("get-pending", "get", "pending", "--demo", "-n", "ml")["items"][0]["pods"][0]
    assert valid("fit", "fit", f"pod/{pod}", "--demo")["fixes"]
    assert valid("explain", "explain", f"pod/{pod}", "--demo")["scheduling"]["preemption"]
    assert valid("explain", "explain", "node/gpu-4", "--demo")["turnedAway"]
    (tmp_path / "web.json").write_text(json.dumps(objects.workload("Deployment", "web")))
    assert valid("fit", "fit", "-f", tmp_path / "web.json", "--demo")["replicas"]["fit"]


def test_an_audit_with_a_countdown(tmp_path):
    path = tmp_path / "dump.json"
    nodes = [objects.node(name) for name in "abcd"]
    leases = [objects.lease(name, renewed=30 if name == "a" else 0) for name in "abcd"]
    path.write_text(json.dumps(objects.as_list(*nodes, *leases)))
    assert any(each["countdowns"] for each in valid("audit", "audit", "--from", path)["findings"])


def test_a_drains_plan():
    plan = valid("drain", "drain", "worker-3", "worker-7", "--demo", "--dry-run")
    assert "--ignore-daemonsets" in plan["refusal"]
    assert [node["silent"] for node in plan["nodes"]] == [False, True]
    assert [step["step"] for step in plan["steps"][:3]] == ["patch-node", "patch-node", "evict-pods"]
    assert any(pod["budget"] and pod["budget"]["message"] for pod in plan["nodes"][0]["pods"])


def test_what_if():
    zone = valid("what-if", "what-if", "lose", "--demo", "-l", "topology.kubernetes.io/zone=eu-west-1b")
    assert all(zone[field] for field in ("trappedVolumes", "lostData", "controlPlane", "gaps", "pools", "services"))
    assert valid("what-if", "what-if", "drain", "--demo", "-l", "karpenter.sh/nodepool=memory")["budgets"]
    assert len(valid("what-if-each", "what-if", "lose", "--demo", "--each", "zone")["items"]) == 3


def test_a_rolls_plan():
    plan = valid("roll", "roll", "worker-4", "worker-23", "--demo", "--dry-run", "--ignore-daemonsets", "--run", "true")
    assert "can never be evicted" in plan["refusal"] and plan["stayCordoned"] == ["worker-4"]
    assert [(each["nodes"], bool(each["obstacle"])) for each in plan["batches"]] == [
        (["worker-4"], True),
        (["worker-23"], False),
    ]


def test_diff(tmp_path):
    before, after = tmp_path / "before.json", tmp_path / "after.json"
    nodes = objects.node("a"), objects.node("b")
    before.write_text(json.dumps(objects.as_list(*nodes, objects.pod("web", "a"))))
    after.write_text(json.dumps(objects.as_list(objects.node("a", ready="Unknown"), nodes[1], objects.pod("web", "b"))))
    document = valid("diff", "diff", before, after)
    assert {each["fromNode"] for each in document["differences"]} == {None, "a"}
    assert document["notCompared"]


def test_outputs_that_need_a_cluster(api_lab, api_scope, make_proxy):
    node, admin = api_scope.node(), ("--kubeconfig", api_lab.kubeconfig)
    api_scope.pod("db", node, claims=[api_scope.volume("data")])
    access = valid("get-access", "get", "access", "--node", node, "--confirm", *admin)
    assert access["kubeletPaths"]
    assert "allowed" in access["items"][0]
    assert valid("doctor", "doctor", *admin)["authorities"]
    user = api_lab.user(objects.rule("list", "pods"), namespace=api_scope.namespace)
    rights = valid("doctor", "doctor", "--kubeconfig", user.kubeconfig, "-n", api_scope.namespace)["rights"]
    assert any(each["namespaces"] for each in rights)
    proxy = make_proxy(api_lab)
    proxy.reply(401)
    assert valid("doctor", "doctor", "--kubeconfig", proxy.kubeconfig)["error"]
