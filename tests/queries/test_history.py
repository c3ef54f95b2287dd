"""`get timeline` and `get journal`."""

import csv
import io
import json

import pytest
import yaml

from inspector.model import kinds
from inspector.model.changes import Health, Put
from inspector.model.coverage import COMPLETE, Coverage, State
from inspector.model.decode import decode_object
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from inspector.queries.past import load_past
from tests.files.recording.recordings import START, write_outage
from tests.lab import objects
from tests.release.test_schemas import valid


def findings(rows):
    return [(row["time"][14:19], row["change"], row["after"]) for row in rows[::-1] if "finding" in row["change"]]


def played(path, until):
    session = open_session(Options(paths=(str(path),)), follow=False)
    load_past(session, until=START + until)
    session.close()
    return session


def test_a_fault_that_came_and_went_shows(tmp_path, cli):
    path = write_outage(tmp_path / "outage")
    assert cli("audit", "--from", path).returncode == 0
    rows = valid("get-timeline", "get", "timeline", "--from", path)["items"]
    assert findings(rows)[-2:] == [
        ("31:00", "finding-raised", "node-unreachable=critical"),
        ("33:00", "finding-cleared", None),
    ]
    assert "node-unreachable cleared after 2m" in cli("get", "timeline", "--from", path, "--node", "b").stdout
    assert "node-unreachable" not in cli("get", "timeline", "--from", path, "--node", "a").stdout
    assert "cleared" not in cli("get", "timeline", "--from", path, "--at", "+2m").stdout


@pytest.mark.slow
def test_every_form_has_the_same_rows(cli):
    rows = valid("get-timeline", "get", "timeline", "--demo")["items"]
    assert yaml.safe_load(cli("get", "timeline", "--demo", "-o", "yaml").stdout)["items"] == rows
    table = csv.DictReader(io.StringIO(cli("get", "timeline", "--demo", "-o", "csv").stdout))
    assert [row["message"] for row in table] == [row["message"] for row in rows] != []
    assert len(cli("get", "timeline", "--demo", "-o", "wide").stdout.splitlines()) == len(rows) + 1
    assert "worker-7" in cli("get", "timeline", "--demo", "--node", "wroker-7").stderr


def test_a_finding_does_not_clear_while_its_data_is_withheld(tmp_path):
    session = played(write_outage(tmp_path / "outage"), 100)
    episode = session.episodes.all()[-1]
    session.replay(Health(kinds.NODES, Coverage(State.FORBIDDEN), START + 101))
    session.audit_at(START + 102, leases=True)
    assert (episode.finding.rule, episode.ended, session.auditor.on_node("b")) == ("node-unreachable", None, ())
    nodes = [decode_object(kinds.NODES, objects.node(name)) for name in "ab"]
    session.replay(Put(kinds.NODES, nodes, START + 103, listed=True))
    session.replay(Health(kinds.NODES, COMPLETE, START + 103))
    session.audit_at(START + 104, leases=True)
    assert episode.ended == START + 104


def test_a_snapshot_keeps_the_findings_that_came_and_went(tmp_path):
    saved = played(write_outage(tmp_path / "outage"), 240).timeline.documents()
    assert not [each for each in saved[0]["entries"] if "finding" in each["what"]["change"]]
    (tmp_path / "dump").write_text(json.dumps(objects.as_list(objects.node("a"), objects.node("b"))))
    session = open_session(Options(paths=(str(tmp_path / "dump"),)), follow=False)
    session.timeline.restore(saved)
    load_past(session)
    session.close()
    [episode] = [each for each in session.episodes.all() if each.finding.rule == "node-unreachable"]
    assert (episode.raised, episode.ended) == (START + 60, START + 180)


@pytest.mark.slow
def test_the_journal_of_one_cluster(api_lab, api_scope, make_proxy, cli):
    a, b, admin = api_scope.node("a"), api_scope.node("b"), ("--kubeconfig", api_lab.kubeconfig)
    elsewhere = make_proxy(api_lab)
    assert cli("label", a, "team=db", "--yes", "--kubeconfig", elsewhere.kubeconfig).returncode == 0
    for action in (("cordon", a), ("cordon", b), ("undo",)):
        assert cli(*action, "--yes", *admin).returncode == 0
    rows = valid("get-journal", "get", "journal", *admin)["items"]
    assert [(row["action"], row["node"], row["undone"]) for row in rows] == [
        ("undo", b, False),
        ("cordon", b, True),
        ("cordon", a, False),
    ]
    one = cli("get", "journal", "--node", a, *admin)
    assert (len(one.stdout.splitlines()), "1 entry of other clusters" in one.stderr) == (2, True)
    assert len(cli("get", "journal", "-l", api_scope.selector, "-o", "csv", *admin).stdout.splitlines()) == 4
    elsewhere.refuse()
    assert "team" in cli("get", "journal", "--kubeconfig", elsewhere.kubeconfig).stdout
