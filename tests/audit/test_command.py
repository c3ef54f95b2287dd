"""`audit` and `explain` as a program sees them."""

import json
import shlex
from xml.etree import ElementTree

import pytest
import yaml

from tests.audit.harness import dead, machine, running, waiting
from tests.lab import objects as o

HOSTILE = "</failure><b>x</b> [link](http://evil.example) `a` | \x1b[2J\u202e \ufffe ]]> \n# heading"
ODD_NODE = "a;touch x"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    stranded = (
        dead(ODD_NODE, holds=["data"]),
        o.bound_volume("data"),
        o.attachment("data", ODD_NODE),
        running("db", ODD_NODE, "data"),
    )
    failing = (
        o.bound_volume("logs", "shop"),
        o.attachment("logs", "b", attach_error=HOSTILE),
        waiting("db", "b", "logs", namespace="shop"),
    )
    path = tmp_path_factory.mktemp("audit") / "cluster.json"
    path.write_text(json.dumps(o.as_list(stranded, failing, machine("b", labels={"pool": "web"}), machine("c"))))
    return str(path)


def found(result):
    return [each["rule"] for each in json.loads(result.stdout)["findings"]]


def test_json_and_yaml_hold_findings_and_unchecked_rules(cli, file):
    result = cli("audit", "--from", file, "-o", "json")
    report = json.loads(result.stdout)
    assert (result.returncode, found(result)) == (1, ["node-unreachable", "volume-stranded", "attach-failed"])
    stranded = report["findings"][1]
    assert (stranded["severity"], stranded["node"], stranded["object"]) == ("critical", ODD_NODE, "pv/data")
    assert shlex.split(stranded["command"]) == ["kube-node-inspector", "--context", "CONTEXT", "fence", ODD_NODE]
    assert {"rule": "drain-blocked", "reason": "poddisruptionbudgets: not collected"} in report["unchecked"]
    assert yaml.safe_load(cli("audit", "--from", file, "-o", "yaml").stdout) == report


@pytest.mark.parametrize(
    ("options", "status", "rules"),
    [
        (["--node", "c"], 0, []),
        (["--node", "c", "--strict"], 3, []),
        (["-l", "pool=web", "--fail-on", "critical"], 0, ["attach-failed"]),
        (["-n", "shop", "--fail-on", "never"], 0, ["node-unreachable", "attach-failed"]),
        (["--rule", "attach-failed,lease-stale", "--strict"], 1, ["attach-failed"]),
    ],
)
def test_choices_and_exit_statuses(cli, file, options, status, rules):
    result = cli("audit", "--from", file, "-o", "json", *options)
    assert (result.returncode, found(result)) == (status, rules)


def test_cluster_text_stays_text_in_every_report(cli, file):
    text, markdown, junit = (cli("audit", "--from", file, "-o", form).stdout for form in ("text", "markdown", "junit"))
    for report in (text, markdown, junit):
        assert not any(raw in report for raw in ("\x1b", "\u202e", "\n# heading", "\ue000"))
    assert not any(markup in markdown for markup in ("<b>", "](http", "http://", " `a` "))
    suite = ElementTree.fromstring(junit).find("testsuite")
    assert (suite.get("failures"), int(suite.get("tests"))) == ("3", len(suite))
    assert "</failure><b>x</b>" in suite.find("*[@classname='attach-failed']/failure").get("message")
    assert suite.find("*[@classname='drain-blocked']/skipped") is not None


def test_ignored_findings_are_counted_and_a_wrong_id_is_reported(cli, file, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text('[[ignore]]\nrule = "attach-failed"\nnode = "b"\n[[ignore]]\nrule = "volume-strandd"\n')
    result = cli("audit", "--from", file, "--config", str(config))
    assert "2 critical; 1 ignored." in result.stdout
    assert "line 5: there is no rule 'volume-strandd'. Did you mean volume-stranded?" in result.stderr


def test_rules_are_listed_without_a_cluster(cli):
    assert "volume-stranded" in cli("audit", "--list-rules").stdout
    result = cli("audit", "--rule", "multiattach")
    assert (result.returncode, "Did you mean multi-attach?" in result.stderr) == (2, True)


def test_explain_finds_its_object_or_says_why_not(cli, file):
    assert "fails to attach to b" in cli("explain", "pod/db", "-n", "shop", "--from", file).stdout
    assert "fails to attach to b" in cli("explain", "pvc", "logs", "--from", file).stdout
    for wrong, cause in (("pod/dbb", "Did you mean"), ("service/db", "is not pod/NAME")):
        result = cli("explain", wrong, "--from", file)
        assert (result.returncode, cause in result.stderr) == (2, True)


def test_the_demo_shows_many_kinds_of_finding(cli):
    assert len(set(found(cli("audit", "--demo", "-o", "json")))) >= 6
