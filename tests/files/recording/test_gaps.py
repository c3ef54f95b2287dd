"""A stretch in which the recorder heard nothing replays as stale, however late the recorder noticed it."""

import pytest

from inspector.files.format import SavedCluster
from inspector.files.recording.write import RecordingWriter
from inspector.model import kinds
from inspector.model.changes import Health
from inspector.model.coverage import COMPLETE, Coverage, State
from tests.files.recording.recordings import START, lease, loaded


def record(path, *, renewals, stale=(), since=0, noticed=0, end):
    """`stale` are the kinds that the recorder marks, at `noticed`, and has again a second later."""
    writer = RecordingWriter(str(path), SavedCluster(), overwrite=True)
    for kind in kinds.CORE_KINDS:
        writer.note(Health(kind, COMPLETE, START))
    writer.start(START)
    for second in range(end):
        if second in renewals:
            writer.put(kinds.LEASES, [lease("a", START + second)], START + second, listed=False)
        for kind in stale:
            if second == noticed:
                writer.note(Health(kind, Coverage(State.STALE, "lost", START + since), START + second))
            elif second == noticed + 1:
                writer.note(Health(kind, COMPLETE, START + second))
    writer.finish(START + end)
    writer.close()
    return path


def stale_at(path, *moments, kind=kinds.NODES):
    return [moment for moment in moments if loaded(path, moment).store.coverage(kind).state is State.STALE]


@pytest.mark.parametrize("pause_ends", [25, 58])
def test_a_pause_is_stale_from_the_last_entry_before_it(tmp_path, pause_ends):
    renewals = [1, 3, *range(pause_ends + 1, 70)]
    path = record(tmp_path / "r", renewals=renewals, stale=kinds.CORE_KINDS, noticed=pause_ends, end=70)
    assert stale_at(path, "start", "+2s", "+4s", "+24s", "+65s", "end") == ["+4s", "+24s"]


def test_one_dead_watch_is_stale_from_its_last_sign_of_life(tmp_path):
    path = record(tmp_path / "r", renewals=range(70), stale=[kinds.NODES], since=10, noticed=60, end=70)
    assert stale_at(path, "+9s", "+11s", "+59s", "+62s") == ["+11s", "+59s"]
    assert stale_at(path, "+30s", kind=kinds.PODS) == []


def test_a_pause_that_the_recorder_never_noticed_is_stale(tmp_path):
    path = record(tmp_path / "r", renewals=[1, 3, 60, 65], end=70)
    assert stale_at(path, "+3s", "+45s", "+60s", "end") == ["+45s"]


def test_a_recording_that_ends_in_a_pause_ends_stale(tmp_path):
    path = record(tmp_path / "r", renewals=[1, 3], end=70)
    assert stale_at(path, "+3s", "+45s", "end") == ["+45s", "end"]
    assert loaded(path).source.stated_coverage(kinds.NODES).state is State.STALE


def test_a_quiet_cluster_is_not_a_gap(tmp_path):
    assert stale_at(record(tmp_path / "r", renewals=range(0, 70, 10), end=70), "+5s", "+39s", "end") == []
