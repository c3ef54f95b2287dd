"""Causes and incidents through the installed command, against a real API server."""

import json
from pathlib import Path

import jsonschema

from tests.audit.history_objects import SYSTEM_OOM, logged
from tests.lab import objects as o

SCHEMA = Path(__file__).parents[2] / "assets/schemas/explain.json"


def test_a_shortage_is_explained_to_someone_who_may_not_ask_the_kubelet(api_lab, api_scope, cli):
    node = api_scope.name("a")
    api_scope.create(o.node(node, pressure=["MemoryPressure"]), o.pod("hog", node, api_scope.namespace, memory="1Gi"))
    api_scope.create(logged(node, "SystemOOM", SYSTEM_OOM, ago=0))
    viewer = api_lab.user(o.rule("get list watch", "nodes pods events"))
    result = cli("explain", f"node/{node}", "-o", "json", "--kubeconfig", viewer.kubeconfig)
    record = json.loads(result.stdout)
    jsonschema.validate(record, json.loads(SCHEMA.read_text()))
    assert {"node-out-of-memory", "node-pressure"} <= {each["rule"] for each in record["findings"]}
    assert [each["kind"] for each in record["history"]] == ["out-of-memory"]
    (order,) = record["pressure"]["orders"]
    assert order["source"] is None
    assert [(each["rank"], each["used"], each["request"]) for each in order["pods"]] == [(None, None, 1 << 30)]
