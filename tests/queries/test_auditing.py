"""An audit passes only when it has looked."""

import json
from contextlib import closing
from xml.etree import ElementTree

import pytest

from inspector.audit.finding import Severity
from inspector.audit.report import ShortfallCause
from inspector.audit.rule import all_rules
from inspector.model.errors import InputError
from inspector.queries.auditing import audit
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from inspector.reports.audit import render
from tests.audit.harness import dead, machine, running
from tests.lab import objects as o


def healthy():
    pods = [running("dns", "a", namespace="kube-system"), running("web", "b", namespace="shop")]
    return [machine("a", labels={"pool": "web"}), machine("b"), pods, o.namespace("empty")]


def saved(folder, *items):
    path = folder / "cluster.json"
    path.write_text(json.dumps(o.as_list(*items), indent=2))
    return path


def audited(path, rules=(), **options):
    with closing(open_session(Options(paths=(str(path),), **options), follow=False)) as session:
        return audit(session, session.selection(options.get("node")), rules=rules)


def junit_errors(text):
    root = ElementTree.fromstring(text)
    messages = [each.get("message") for each in root.iter("error")]
    assert root.get("errors") == str(len(messages))
    return messages


def assert_no_pass(report, cause):
    assert cause in [each.cause for each in report.shortfalls]
    assert report.exit_status(Severity.WARNING) == report.exit_status(None) == 3
    assert junit_errors(render(report, "junit", None))
    assert str(cause) in [each["cause"] for each in json.loads(render(report, "json", None))["incomplete"]]
    assert not any("No findings" in render(report, form, None) for form in ("text", "markdown"))


@pytest.mark.parametrize("options", [{}, {"node": "a"}, {"selector": "pool=web"}, {"namespace": "empty"}])
def test_a_healthy_file_passes(tmp_path, options):
    report = audited(saved(tmp_path, *healthy()), **options)
    assert (report.exit_status(Severity.WARNING), report.shortfalls) == (0, [])
    assert "No findings." in render(report, "text", None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"node": "aa"}, "there is no node 'aa'"),
        ({"selector": "pool=wbe"}, "no node matches"),
        ({"selector": "pool=web", "node": "b"}, "does not match"),
        ({"namespace": "shpo"}, "Did you mean shop?"),
    ],
)
def test_a_selection_of_nothing_is_an_error(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        audited(saved(tmp_path, *healthy()), **options)


def test_a_typo_is_an_error_in_a_file_without_nodes_too(tmp_path):
    with pytest.raises(InputError, match="there is no node 'aa'"):
        audited(saved(tmp_path, running("web", "a")), node="aa")


def test_junit_says_why_an_audit_did_not_run(cli, tmp_path):
    result = cli("audit", "--from", saved(tmp_path, *healthy()), "-l", "pool=wbe", "-o", "junit")
    assert result.returncode == 2
    assert "no node matches" in junit_errors(result.stdout)[0]


def test_a_file_that_no_rule_can_use_does_not_pass(tmp_path):
    assert_no_pass(audited(saved(tmp_path, o.namespace("shop"))), ShortfallCause.NOTHING_CHECKED)


def test_an_empty_list_of_nodes_does_not_pass(tmp_path):
    path = tmp_path / "nodes.json"
    path.write_text('{"apiVersion": "v1", "kind": "NodeList", "items": []}')
    assert_no_pass(audited(path), ShortfallCause.NOTHING_CHECKED)


def test_chosen_rules_that_all_went_unchecked_do_not_pass(tmp_path):
    assert_no_pass(audited(saved(tmp_path, *healthy()), rules=["drain-blocked"]), ShortfallCause.NOTHING_CHECKED)


def test_a_cut_file_does_not_pass(tmp_path):
    path = saved(tmp_path, *healthy(), dead("zz"))
    path.write_text(path.read_text().partition('"zz"')[0])
    assert_no_pass(audited(path), ShortfallCause.DAMAGED)


def test_findings_in_the_part_before_a_cut_still_give_status_1(tmp_path):
    path = saved(tmp_path, dead("c"), *healthy(), machine("zz"))
    path.write_text(path.read_text().partition('"zz"')[0])
    report = audited(path)
    assert (report.exit_status(Severity.WARNING), report.findings[0].rule) == (1, "node-unreachable")
    assert ShortfallCause.DAMAGED in [each.cause for each in report.shortfalls]


def test_a_rule_that_crashes_does_not_pass(tmp_path, monkeypatch):
    monkeypatch.setitem(vars(all_rules()["node-unreachable"]), "check", lambda context: 1 / 0)
    assert_no_pass(audited(saved(tmp_path, *healthy())), ShortfallCause.RULE_FAILED)
