"""The flight recorder's folder: rotation, its bounds, and playing it as one."""

import gzip
import os
import shutil

import pytest

from inspector.files.format import SavedCluster
from inspector.files.recording.retention import Bounds
from inspector.files.recording.rotate import RotatingWriter
from inspector.model import kinds
from inspector.model.changes import Health, Removed, Replaced
from inspector.model.coverage import COMPLETE, LOADING, State
from inspector.model.errors import InputError, RefusedError
from tests.files.recording.recordings import START, key, kind_of, loaded, records
from tests.lab import objects

PROD = SavedCluster("prod", "https://prod.example")


class Flight:
    """One run of a recorder, with times as offsets from START."""

    def __init__(self, folder, at, *first, keep=86400, most=1 << 30, cluster=PROD):
        self.said = []
        self.writer = writer = RotatingWriter(str(folder), cluster, Bounds(keep, most), START + at, self.said.append)
        try:
            for kind in kinds.CORE_KINDS:
                listed = [each for each in first if kind_of(each) is kind]
                writer.note(Health(kind, LOADING, START + at))
                writer.put(kind, listed, START + at, listed=True)
                writer.note(Replaced(kind, {key(each) for each in listed}, START + at))
                writer.note(Health(kind, COMPLETE, START + at))
            writer.start(START + at)
        except RefusedError:
            writer.close()
            raise

    def put(self, at, whole):
        self.writer.put(kind_of(whole), [whole], START + at, listed=False)

    def rotate(self, *times):
        for at in times:
            self.writer.rotate(START + at)

    def end(self, at):
        self.writer.finish(START + at)
        self.writer.close()


def noisy_node(name):
    return objects.node(name, labels={f"noise-{index}": os.urandom(30).hex() for index in range(30)})


@pytest.fixture
def folder(tmp_path):
    """Three files of one run, to +30s, and one of another from +40s. Node b is down from +15s to +25s."""
    flight = Flight(tmp_path / "flight", 0, objects.node("a"), objects.node("b"), objects.pod("web", "a"))
    flight.put(5, objects.node("c"))
    flight.writer.note(Removed(kinds.PODS, ["default/web"], START + 6))
    flight.rotate(10)
    flight.put(15, objects.node("b", ready="Unknown"))
    flight.rotate(20)
    flight.put(25, objects.node("b"))
    flight.end(30)
    Flight(tmp_path / "flight", 40, objects.node("a"), objects.node("b")).end(50)
    return tmp_path / "flight"


def files(folder):
    return sorted(folder.glob("flight-*"))


def seen(path):
    session = loaded(path, wants=[kinds.LEASES, *kinds.CORE_KINDS])
    entries = [row for row in records(session, "timeline") if row["time"] >= "2026-01-15T09:30"]
    return [(row["time"][-3:-1], row["change"]) for row in entries if row["time"] < "2026-01-15T09:31"][::-1]


def coverage(path, at):
    return loaded(path, at).store.coverage(kinds.NODES).state


def test_each_file_opens_alone_with_the_state_so_far(folder):
    stores = [loaded(path, "start").store for path in files(folder)]
    assert [(sorted(store.nodes), len(store.pods), store.nodes["b"].ready) for store in stores] == [
        (["a", "b"], 1, True),
        (["a", "b", "c"], 0, True),
        (["a", "b", "c"], 0, False),
        (["a", "b"], 0, True),
    ]
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}


def test_the_folder_plays_as_one_and_is_stale_between_runs(folder):
    assert seen(folder) == [
        ("05", "node-added"),
        ("06", "pod-gone"),
        ("15", "node-condition"),
        ("25", "node-condition"),
        ("30", "connection-lost"),
        ("40", "node-gone"),
        ("40", "connection-back"),
    ]
    states = {at: coverage(folder, f"+{at}s") for at in (10, 20, 29, 31, 39, 40)}
    assert [at for at, state in states.items() if state is State.STALE] == [31, 39]
    assert loaded(folder, "+27s").source.fetch(kinds.NODES, "c")["metadata"]["name"] == "c"


@pytest.mark.parametrize("kept_bytes", [None, 0, 20, 300, -60])
def test_a_missing_or_cut_file_is_a_gap(folder, kept_bytes):
    second = files(folder)[1]
    if kept_bytes is None:
        second.unlink()
    else:
        second.write_bytes(second.read_bytes()[:kept_bytes])
    assert (coverage(folder, "+19s"), coverage(folder, "+21s")) == (State.STALE, State.COMPLETE)
    assert not loaded(folder, "+21s").store.nodes["b"].ready


def test_copies_and_unpacked_files_play_once(folder, cli):
    expected, (first, second, *_) = seen(folder), files(folder)
    shutil.copy(first, folder / "evidence.jsonl.gz")
    second.with_suffix("").write_bytes(gzip.decompress(second.read_bytes()))
    second.unlink()
    assert seen(folder) == expected
    some = cli("get", "nodes", "--from", second.with_suffix(""), "--from", first)
    assert (some.returncode, "NotReady" in some.stdout) == (0, True)


def test_a_damaged_header_costs_only_its_file(folder):
    second = files(folder)[1]
    text = gzip.decompress(second.read_bytes())
    second.write_bytes(b"# saved from a ticket\r" + text.replace(b"\n", b"\r"))
    assert coverage(folder, "+19s") is State.COMPLETE
    second.write_bytes(text.replace(b'"number":2', b'"number":two'))
    assert coverage(folder, "+19s") is State.STALE
    assert any(second.name in notice for notice in loaded(folder).notices)
    Flight(folder, 60, objects.node("a")).end(61)


def test_old_files_go_and_nothing_else_does(folder):
    first, second, third, last = files(folder)
    shutil.copy(first, folder / "evidence.jsonl.gz")
    shutil.copy(first, folder / ".flight-killed.tmp")
    (folder / ".flight-notes.tmp").write_text("mine")
    (folder / "flight-20200101T000000Z-000001.jsonl.gz").write_text("mine")
    flight = Flight(folder, 60, objects.node("a"), keep=100)
    second.write_text("mine")
    flight.rotate(135)
    assert [path.exists() for path in (first, second, third, last)] == [False, True, True, True]
    flight.rotate(300)
    flight.end(301)
    assert sorted(path.name for path in folder.iterdir()) == [
        ".flight-notes.tmp",
        "evidence.jsonl.gz",
        "flight-20200101T000000Z-000001.jsonl.gz",
        second.name,
        "flight-20260115T093215Z-000006.jsonl.gz",
        "flight-20260115T093500Z-000007.jsonl.gz",
    ]


def test_the_bound_on_disk_holds_at_every_step(tmp_path):
    flight, most = Flight(tmp_path, 0, *map(noisy_node, "abcde"), most=40_000), 0
    for at in range(1, 150):
        flight.put(at, noisy_node("a"))
        flight.writer.maintain(START + at)
        most = max(most, sum(path.stat().st_size for path in tmp_path.iterdir()))
    flight.end(150)
    assert 25_000 < most <= 40_000
    assert len(flight.said) == 1 and "--max-size" in flight.said[0]
    assert sorted(loaded(tmp_path).store.nodes) == list("abcde")


def test_a_bound_that_is_too_small_is_refused_and_spares_the_last_file(folder):
    last = files(folder)[-1]
    with pytest.raises(RefusedError, match="three of its snapshots"):
        Flight(folder, 60, *map(noisy_node, "abcdefgh"), most=6000)
    assert list(folder.iterdir()) == [last]


def test_a_folder_has_one_recorder_and_one_cluster(folder, tmp_path):
    other = SavedCluster("prod", "https://other.example")
    with pytest.raises(InputError, match=r"holds recordings of https://prod\.example"):
        Flight(folder, 60, cluster=other)
    running = Flight(folder, 60, objects.node("a"))
    with pytest.raises(InputError, match="another recorder"):
        Flight(folder, 61)
    running.end(62)
    Flight(tmp_path / "other", 0, objects.node("z"), cluster=other).end(1)
    shutil.copy(files(tmp_path / "other")[0], folder / "other.jsonl.gz")
    with pytest.raises(InputError, match="several clusters"):
        loaded(folder)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["f", "--max-size", "1Gi"], "goes with --keep"),
        (["f", "--keep", "1h", "--max-size", "500m"], "not a size"),
        (["-", "--keep", "1h"], "neither"),
        (["taken", "--keep", "7d"], "is a file"),
    ],
)
def test_wrong_usage(cli, tmp_path, arguments, cause):
    (tmp_path / "taken").touch()
    result = cli("record", *arguments, "--demo", cwd=tmp_path)
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
