"""A kind describes itself. Most tests here run a copy of the package in which only the table has more kinds."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import inspector
from inspector.model import kinds
from inspector.model.meta import KubeObject
from tests.lab import objects

ROOT = Path(inspector.__file__).parents[1]
MORE_KINDS = """
from inspector.model.meta import Model

class BootSpec(Model, frozen=True):
    node_name: str = ""

class Boot(KubeObject, frozen=True):
    spec: BootSpec = BootSpec()

    def nodes(self):
        return (self.spec.node_name,)

ON_DEMAND_KINDS += (
    Kind("boots", "Node", Boot, group="example.com", node_link=NodeLink.OWN_NODES),
    Kind(
        "status", "ConfigMap", AuthenticationConfig, namespaced=True, served_as="configmaps",
        only=("metadata.name", "status"), only_namespace="kube-system",
    ),
)
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("more-kinds")
    shutil.copytree(ROOT / "inspector", folder / "inspector")
    table = folder / "inspector/model/kinds.py"
    table.write_text(table.read_text().replace("\nKINDS = ", f"{MORE_KINDS}KINDS = "))

    def run(code, *arguments):
        command = [sys.executable, "-c", code, *map(str, arguments)]
        done = subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    return run


def snapshot(python, *arguments):
    return list(yaml.safe_load_all(python("from inspector.cli.main import main; main()", "snapshot", "-", *arguments)))


def test_every_kind_is_listed_and_its_link_to_nodes_agrees_with_its_struct():
    defined = {value for value in vars(kinds).values() if isinstance(value, kinds.Kind)}
    assert defined == set(kinds.KINDS)
    assert len(kinds.BY_NAME) == len(kinds.KINDS)
    reached_through_others = {kinds.PVS, kinds.PVCS, kinds.RESOURCE_CLAIMS, kinds.POD_METRICS}
    for kind in set(kinds.BASE_KINDS) - reached_through_others:
        assert kind.node_link is not kinds.NodeLink.OWN_NODES or kind.struct.nodes is not KubeObject.nodes, kind


def test_a_new_kind_is_saved_with_only_its_structs_fields(python, tmp_path):
    def boot(node):
        return objects.build("example.com/v1", "Node", node, None, {"spec": {"nodeName": node, "userData": "c4nary"}})

    names = ("extension-apiserver-authentication", "status", "other")
    maps = [objects.build("v1", "ConfigMap", name, "kube-system", {"data": {"of": name}}) for name in names]
    dump = tmp_path / "dump.json"
    dump.write_text(json.dumps(objects.as_list(objects.node("a"), objects.node("b"), boot("a"), boot("b"), *maps)))
    header, *saved = snapshot(python, "--from", dump, "--node", "a")
    assert [each["spec"] for each in saved if each["apiVersion"] == "example.com/v1"] == [{"nodeName": "a"}]
    assert [each["data"]["of"] for each in saved if each["kind"] == "ConfigMap"] == list(names[:2])
    assert header["kinds"]["status"]["count"] == header["kinds"]["authentication"]["count"] == 1


@pytest.mark.parametrize(
    ("source", "coverage"),
    [
        (["--demo"], "complete"),
        (["--from", ROOT / "tests/files/version-1.yaml"], "not-collected"),
        (["--from", ROOT / "tests/files/recording/version-1.jsonl"], "not-collected"),
    ],
)
@pytest.mark.slow
def test_a_source_with_nothing_of_a_new_kind_needs_no_edit(python, source, coverage):
    record = snapshot(python, *source)[0]["kinds"]["boots"]
    assert (record["coverage"], record.get("count", 0)) == (coverage, 0)


def test_a_cluster_without_the_api_of_a_new_kind(python, api_lab):
    records = snapshot(python, "--kubeconfig", api_lab.kubeconfig)[0]["kinds"]
    assert (records["boots"]["coverage"], records["status"]["coverage"]) == ("not-served", "complete")


def test_a_new_kind_gets_its_rights_and_no_more(python):
    documents = list(yaml.safe_load_all(python("from tests.queries.rights_page import role; print(role())")))
    rules = [rule for each in documents for rule in each.get("rules", [])]
    assert {"apiGroups": ["example.com"], "resources": ["boots"], "verbs": ["get", "list", "watch"]} in rules
    named = [rule["resourceNames"] for rule in rules if "configmaps" in rule["resources"]]
    assert ["status"] in named
