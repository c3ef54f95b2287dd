"""No rehearsal or fit passes on data that is stale or damaged, and one huge request stops none."""

import json
from datetime import UTC, datetime

import pytest

from inspector.files.format import SavedCluster
from inspector.files.recording.write import RecordingWriter
from inspector.model import kinds
from inspector.model.changes import Health
from inspector.model.coverage import COMPLETE, Coverage, State
from tests.analysis.rehearsal.test_rehearse import node, pods
from tests.lab import objects as o

QUESTIONS = ["fit pod/web-0", "what-if drain a1", "what-if lose --each node"]


def cluster(**more):
    return o.flatten([node("a1"), node("a2"), pods("web", "a1", "a2", **more), pods("dns", "a1", "a2"), o.lease("a1")])


@pytest.fixture
def gap(tmp_path):
    """The options that show a recording 100 s into a gap, and when that began."""
    items, start = list(cluster()), int(datetime.now(UTC).timestamp())
    writer = RecordingWriter(str(tmp_path / "r"), SavedCluster(), overwrite=True)
    for kind in kinds.CORE_KINDS:
        writer.put(kind, [each for each in items if each["kind"] == kind.kind], start, listed=True)
        writer.note(Health(kind, COMPLETE, start))
    writer.start(start)
    for kind in kinds.CORE_KINDS:
        writer.note(Health(kind, Coverage(State.STALE, "lost", start), start + 1))
    writer.finish(start + 200)
    writer.close()
    return ("--from", tmp_path / "r", "--at", "+100s"), f"{datetime.fromtimestamp(start, UTC):%Y-%m-%dT%H:%M:%SZ}"


@pytest.mark.parametrize("question", QUESTIONS)
def test_an_answer_from_a_gap_says_when_it_held(cli, gap, question):
    options, began = gap
    done = cli(*question.split(), "-o", "json", *options)
    assert json.loads(done.stdout)["summary"].startswith(f"The data is not current, so this held at {began}")
    assert done.returncode == 3


def test_a_plan_from_a_gap_is_dated_by_its_beginning_and_calls_no_node_silent(cli, gap):
    options, began = gap
    plan = cli("drain", "a1", "--dry-run", *options).stdout
    assert f"the state of {began}" in plan and "silent" not in plan


@pytest.mark.parametrize("question", QUESTIONS[:2])
def test_a_damaged_file_does_not_pass(cli, tmp_path, question):
    (tmp_path / "cut").write_text(json.dumps(o.as_list(cluster()))[:-30])
    assert cli(*question.split(), "--from", tmp_path / "cut").returncode == 3


def test_a_huge_request_is_a_pod_without_a_place(cli, tmp_path):
    (tmp_path / "dump").write_text(json.dumps(o.as_list(cluster(cpu="1e400"), pods("next", None, cpu="1e400"))))
    lost = cli("what-if", "lose", "a1", "-o", "json", "--from", tmp_path / "dump")
    assert {each["name"]: each["outcome"] for each in json.loads(lost.stdout)["pods"]}["web-0"] == "homeless"
    assert "next" in cli("get", "pending", "--from", tmp_path / "dump").stdout


def test_an_empty_table_names_a_namespace_that_does_not_exist(cli, tmp_path):
    (tmp_path / "dump").write_text(json.dumps(o.as_list(cluster())))
    assert "Did you mean default?" in cli("get", "pending", "-n", "defualt", "--from", tmp_path / "dump").stderr
