"""Reading recordings: moments, untidy copies and damage."""

import gzip
import json
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.analysis.nodes.heartbeat import LeaseState, node_heartbeat
from inspector.files.format import SavedCluster
from inspector.files.recording.input import RecordingInput
from inspector.files.recording.moment import parse_moment
from inspector.files.recording.read import Recording
from inspector.files.recording.write import RecordingWriter
from inspector.model import kinds
from inspector.model.coverage import State
from inspector.model.errors import InputError
from tests.files.recording.recordings import START, lease, loaded, records, states, write_failover

VERSION_1 = Path(__file__).with_name("version-1.jsonl")
CLEAN = VERSION_1.read_bytes()


@pytest.mark.parametrize(
    ("at", "expected"),
    [
        ("start", {"a": "attached"}),
        ("+19.9s", {"a": "attached"}),
        ("09:30:20", {"a": "awaiting-unmount"}),
        ("2026-01-15T10:30:21+01:00", {"a": "awaiting-unmount", "b": "blocked"}),
        ("-1m28s", {"b": "attaching"}),
        (None, {"b": "attached"}),
    ],
)
def test_version_1_gives_the_state_at_a_moment(at, expected):
    assert states(loaded(VERSION_1, at)) == expected


def test_heartbeats_keep_their_times_of_arrival():
    session = loaded(VERSION_1, "+35s")
    slow = node_heartbeat(session.store, "b", session.now())
    assert (slow.state, slow.last, slow.skew) == (LeaseState.FRESH, START + 30, -300)


@pytest.mark.parametrize("wants", [[kinds.LEASES], kinds.CORE_KINDS])
def test_a_gap_is_stale_and_silences_no_node(wants):
    session = loaded(VERSION_1, "+99s", wants)
    coverage = session.store.coverage(kinds.LEASES)
    assert (coverage.state, coverage.since, coverage.reason) == (State.STALE, START + 40, "connection refused")
    assert session.now() == START + 99
    assert node_heartbeat(session.store, "a", session.now()).state is LeaseState.FRESH


def test_other_kinds_and_whole_objects_are_those_of_the_moment():
    wants = (kinds.WARNINGS, kinds.EVENTS, kinds.BUDGETS, kinds.POD_METRICS)
    early, late = loaded(VERSION_1, "+1s", wants), loaded(VERSION_1, None, wants)
    assert [len(session.store.all(kind)) for session in (early, late) for kind in wants[:2]] == [0, 0, 1, 2]
    assert {late.store.coverage(kind).state for kind in wants[2:]} == {State.NOT_COLLECTED}
    pods = [session.source.fetch(kinds.PODS, "default/db-0") for session in (early, late)]
    assert [pod["spec"]["nodeName"] for pod in pods] == ["a", "b"]
    assert loaded(VERSION_1, "+20s").source.fetch(kinds.PODS, "default/db-0") is None


@pytest.mark.parametrize("text", ["", "soon", "+", "+5x", "25:00", "+111s", "09:29:00", "2026-01-16T09:30:00Z", "+1e9"])
def test_a_bad_time_is_refused(text):
    with pytest.raises(InputError, match=r"is not a time|outside the recording"):
        parse_moment(text, START, START + 110)


def test_a_clock_time_may_be_past_midnight_or_in_another_zone():
    assert parse_moment("0:10", START, START + 86000) == START + 14 * 3600 + 2400
    assert parse_moment("10:31:00+01:00", START, START + 110) == parse_moment("09:31:00Z", START, START + 110)


UNTIDY = {
    "gzip": gzip.compress(CLEAN),
    "bom": b"\xef\xbb\xbf" + CLEAN,
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "utf-16": CLEAN.decode().encode("utf-16"),
    "blank lines": CLEAN.replace(b"\n", b"\n\n"),
    "no last newline": CLEAN.rstrip(),
    "pasted": b"$ cat failover.jsonl\n```json\n" + CLEAN + b"```\n",
    "sorted keys": b"".join(
        json.dumps(json.loads(line), sort_keys=True).encode() + b"\n" for line in CLEAN.splitlines()
    ),
}


@pytest.mark.parametrize("form", UNTIDY)
def test_untidy_copies_give_the_same(form, tmp_path):
    (tmp_path / "copy.yaml").write_bytes(UNTIDY[form])
    session = loaded(tmp_path / "copy.yaml")
    assert (records(session, "volumes"), list(session.notices)) == (records(loaded(VERSION_1), "volumes"), [])


def test_standard_input_and_snapshot_of_a_moment(cli, tmp_path):
    saved = cli("snapshot", tmp_path / "then.yaml", "--from", "-", "--at", "+21s", stdin=UNTIDY["gzip"])
    assert saved.returncode == 0, saved.stderr
    assert states(loaded(tmp_path / "then.yaml")) == {"a": "awaiting-unmount", "b": "blocked"}


def test_a_newer_version_is_refused_by_name(tmp_path):
    (tmp_path / "new").write_bytes(CLEAN.replace(b'"formatVersion":1', b'"formatVersion":2'))
    with pytest.raises(InputError, match="recording of format version 2"):
        loaded(tmp_path / "new")


def test_a_missing_line_ends_it_there(tmp_path):
    (tmp_path / "holed").write_bytes(b"".join(line for line in CLEAN.splitlines(True) if b'"removed"' not in line))
    session = loaded(tmp_path / "holed")
    assert states(session) == {"a": "attached"}
    assert "is not the entry that is due" in session.notices[0]


def test_a_bomb_is_refused(tmp_path):
    (tmp_path / "bomb").write_bytes(gzip.compress(CLEAN) + gzip.compress(b" " * 2**20 + b"\n") * 200)
    with pytest.raises(InputError, match="is refused"):
        loaded(tmp_path / "bomb")


def test_memory_does_not_grow_with_the_length(tmp_path):
    writer = RecordingWriter(str(tmp_path / "long"), SavedCluster(), overwrite=False)
    writer.start(START)
    renewal = lease("a", START)
    for second in range(10_000):
        writer.put(kinds.LEASES, [renewal], START + second, listed=False)
    writer.close()
    tracemalloc.start()
    recording = Recording(RecordingInput.open(str(tmp_path / "long")))
    assert sum(1 for _ in recording.lines()) == 10_001
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "long").stat().st_size / 5


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")
    write_failover(folder / "flushed.gz")
    return folder


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.integers(100, len(CLEAN) - 2) | st.integers(len(CLEAN) // 2, len(CLEAN) - 2))
def test_a_cut_opens_up_to_the_last_whole_entry(folder, cut):
    (folder / "cut").write_bytes(CLEAN[:cut])
    whole = [json.loads(line) for line in CLEAN[: cut + 1].splitlines(True)[1:] if line.endswith(b"\n")]
    if not any(entry["type"] == "start" for entry in whole):
        with pytest.raises(InputError, match="truncated"):
            loaded(folder / "cut")
        return
    session = loaded(folder / "cut")
    assert session.source.now() == whole[-1]["at"]
    assert "last whole entry" in session.notices[0]


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    st.booleans(),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 40), st.binary(max_size=4)), min_size=1, max_size=3),
)
def test_any_damage_opens_or_is_named(folder, compressed, damages):
    data = bytearray((folder / "flushed.gz").read_bytes() if compressed else CLEAN)
    for share, length, junk in damages:
        at = int(len(data) * (1 - share**2))
        data[at : at + length] = junk
    (folder / "damaged").write_bytes(data)
    try:
        session = loaded(folder / "damaged")
    except InputError as error:
        assert "damaged" in str(error)
    else:
        assert not session.is_loading(kinds.CORE_KINDS)
        assert all(row["node"] for row in records(session, "volumes"))


def test_an_object_that_cannot_be_read_makes_its_kind_partial(tmp_path):
    (tmp_path / "edited").write_bytes(CLEAN.replace(b'"nodeName":"b"', b'"nodeName":["b"]', 1))
    assert loaded(tmp_path / "edited").store.coverage(kinds.PODS).state is State.PARTIAL


@pytest.mark.parametrize("name", ["failover.jsonl", "failover.jsonl.gz"])
def test_a_recording_is_whole_where_a_file_must_be_closed_to_be_named(tmp_path, monkeypatch, name):
    monkeypatch.setattr("inspector.files.recording.write._RENAMES_OPEN_FILES", False)
    write_failover(tmp_path / name)
    assert Recording(RecordingInput.open(str(tmp_path / name))).ended
    assert states(loaded(tmp_path / name)) == {"b": "attached"}
    assert not list(tmp_path.glob(".*.tmp"))
