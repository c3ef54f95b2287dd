"""Baselines, ignores that expire, and metrics."""

import json
import re
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import pytest
from prometheus_client.parser import text_string_to_metric_families

from inspector.config.settings import Ignore, Settings
from tests.audit.harness import World, dead, machine
from tests.lab import objects as o

ODD_NODE = 'a"}\\ 1\nforged 1'
TODAY = datetime.now(UTC).date()


@pytest.fixture
def dump(tmp_path):
    def write(*items):
        path = tmp_path / "cluster.json"
        path.write_text(json.dumps(o.as_list(items, machine("x"), machine("y"), machine("z"))))
        return path

    return write


def samples(result):
    families = text_string_to_metric_families(result.stdout)
    return [
        (each.name.removeprefix("kube_node_inspector_"), each.labels, each.value)
        for f in families
        for each in f.samples
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_a_finding_that_the_baseline_lacks_fails(cli, dump, tmp_path, encoding):
    baseline = tmp_path / "baseline.json"
    baseline.write_text(cli("audit", "--from", dump(dead("a")), "-o", "json").stdout, encoding)
    same = cli("audit", "--from", dump(dead("a")), "--baseline", baseline)
    assert (same.returncode, "No new findings; 1 is in the baseline" in same.stdout) == (0, True)

    arguments = ["audit", "--from", dump(dead("a"), dead("b")), "--baseline", baseline, "-o"]
    more = cli(*arguments, "json")
    marks = {each["node"]: each["inBaseline"] for each in json.loads(more.stdout)["findings"]}
    assert (more.returncode, marks) == (1, {"a": True, "b": False})
    failed = ElementTree.fromstring(cli(*arguments, "junit").stdout).findall(".//failure/..")
    assert [each.get("name") for each in failed] == ["node-unreachable  node/b"]


def test_a_known_finding_that_got_worse_is_new_and_a_blind_audit_still_fails(cli, dump, tmp_path):
    record = json.loads(cli("audit", "--from", dump(dead("a")), "-o", "json").stdout)
    (baseline := tmp_path / "baseline.json").write_text(json.dumps(record))
    assert cli("audit", "--from", dump(dead("a")), "--baseline", baseline, "--strict").returncode == 3
    record["findings"][0]["severity"] = "warning"
    baseline.write_text(json.dumps(record))
    assert cli("audit", "--from", dump(dead("a")), "--baseline", baseline).returncode == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b"", "is empty"), (b'{"items": []}', "not the JSON of an audit"), (b"\xe9", "UTF-8")],
)
def test_a_baseline_that_cannot_be_read_is_an_error(cli, tmp_path, content, cause):
    baseline = tmp_path / "baseline.json"
    if content is not None:
        baseline.write_bytes(content + b" " * 4)
    result = cli("audit", "--demo", "--baseline", baseline)
    assert (result.returncode, result.stdout, cause in result.stderr) == (2, "", True), result.stderr


def test_an_ignore_gives_its_reason_until_it_expires(cli, dump, tmp_path):
    def audit(expires, *more):
        config = tmp_path / "config.toml"
        config.write_text(f'[[ignore]]\nrule = "node-unreachable"\nreason = "Being repaired"\nexpires = {expires}\n')
        return cli("audit", "--from", dump(dead("a")), "--config", config, *more)

    later, earlier = TODAY + timedelta(days=2), TODAY - timedelta(days=1)
    assert f"Ignored: 1 finding of node-unreachable, until {later}. Being repaired" in audit(later).stdout
    quoted = audit(f'"{later}"', "-o", "json")
    assert (quoted.returncode, json.loads(quoted.stdout)["ignores"][0]["findings"]) == (0, 1)
    expired = audit(earlier)
    assert (expired.returncode, f"expired on {earlier}" in expired.stderr) == (1, True)
    mistaken = audit('"soon"')
    assert (mistaken.returncode, "line 4" in mistaken.stderr) == (1, True)


def test_an_ignore_expires_while_the_app_runs(monkeypatch):
    settings = Settings(ignore=(Ignore("node-unreachable", expires=TODAY + timedelta(days=1)),))
    world = World(dead("a"), machine("b"), machine("c"), settings=settings)
    assert world.auditor.findings() == []
    monkeypatch.setattr(time, "time", lambda: world.now + 3 * 86400)
    assert [each.rule for each in world.settle().auditor.findings()] == ["node-unreachable"]


def test_metrics_hold_findings_coverage_and_the_time_of_the_run(cli, dump):
    started = time.time()
    result = cli("audit", "--from", dump(dead(ODD_NODE)), "-o", "prometheus")
    found, shown = samples(result), ODD_NODE.replace("\n", "\\n")
    labels = {"rule": "node-unreachable", "severity": "critical", "node": shown, "object": f"node/{shown}"}
    assert result.returncode == 1
    assert ("finding", labels, 1) in found
    assert ("findings", {"severity": "warning"}, 0) in found
    assert ("coverage", {"kind": "pods", "state": "not-collected"}, 1) in found
    assert ("rule_checked", {"rule": "drain-blocked"}, 0) in found
    assert next(value for name, _, value in found if name == "audit_timestamp_seconds") >= started

    rules = (Path(__file__).parents[2] / "assets/prometheus/alerts.yaml").read_text()
    assert set(re.findall(r"kube_node_inspector_(\w+)", rules)) <= {name for name, _, _ in found}


@pytest.mark.parametrize(("content", "cause"), [(None, "not-run"), (o.as_list(o.csidriver()), "nothing-checked")])
def test_a_blind_audit_has_metrics_but_no_counts(cli, tmp_path, content, cause):
    if content:
        (tmp_path / "cluster.json").write_text(json.dumps(content))
    found = samples(cli("audit", "--from", tmp_path / "cluster.json", "-o", "prometheus"))
    assert ("audit_complete", {}, 0) in found
    assert ("audit_incomplete", {"cause": cause}, 1) in found
    assert "findings" not in {name for name, _, _ in found}
