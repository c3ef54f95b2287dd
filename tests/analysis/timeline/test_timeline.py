"""What the timeline notes, how it is bounded, and how it comes back from a snapshot."""

import json
from pathlib import Path

from inspector.analysis.timeline import history as module
from inspector.analysis.timeline.history import LIMITS
from inspector.model import kinds
from inspector.model.changes import Put, Removed
from inspector.model.decode import decode_object
from inspector.model.refs import ObjectRef
from inspector.queries.export.save import Export, save_snapshot
from inspector.store.store import Store
from tests.files.recording.recordings import START, cluster, kind_of, loaded, records
from tests.lab import objects

RECORDING = Path(__file__).parents[2] / "files/recording/version-1.jsonl"


def seen(session):
    entries = (entry for node in ("", "a", "b") for entry in session.timeline.entries(node) if not entry.inferred)
    return [
        (entry.at - START, entry.what.node, entry.what.message) for entry in sorted(entries, key=lambda e: e.number)
    ]


def apply(session, change):
    session.timeline.before(change)
    session.store.apply(change)
    session.timeline.after(change)


def put(session, whole):
    apply(session, Put(kind_of(whole), [decode_object(kind_of(whole), whole)], START + 200))


def test_a_failover_and_a_gap():
    assert seen(loaded(RECORDING, wants=[kinds.CSI_NODES])) == [
        (20, "a", "gone"),
        (20, "a", "attached → awaiting-unmount"),
        (21, "b", "moved from a, Running"),
        (21, "b", "blocked: still on a"),
        (22, "a", "awaiting-unmount → detaching"),
        (22, "b", "blocked → attaching"),
        (22, "a", "detached"),
        (23, "b", "moved from a, attached"),
        (40, "", "lost the watch of nodes: connection refused"),
        (100, "", "watching again after 60s; changes in the gap show late"),
    ]


def test_pod_churn_is_bounded_costs_no_volume_work_and_pushes_out_only_its_own(monkeypatch):
    session = loaded(RECORDING)
    put(session, objects.node("a", unschedulable=True))
    kept = {row["message"] for row in records(session, "timeline") if row["message"] != "gone"}
    monkeypatch.setattr(module, "volumes_on", None)
    for number in range(LIMITS["pod"]):
        put(session, objects.pod(f"job-{number}", f"spot-{number}"))
        apply(session, Removed(kinds.PODS, [f"default/job-{number}"], START + 200))
    after = records(session, "timeline")
    assert {"cordoned", "moved from a, attached"} <= kept <= {row["message"] for row in after}
    assert len([row for row in after if "job-" in (row["object"] or "")]) == LIMITS["pod"]


def test_a_node_that_is_gone_keeps_its_entries_once():
    session = loaded(RECORDING)
    apply(session, Removed(kinds.NODES, ["a"], START + 200))
    assert [row["message"] for row in records(session, "timeline") if row["change"] == "node-gone"] == ["gone"]
    put(session, objects.node("a"))
    changes = [row["change"] for row in records(session, "timeline") if row["object"] == "node/a"]
    assert (changes.count("node-gone"), changes.count("node-added")) == (1, 1)


def test_what_happened_before_is_inferred_from_the_objects(tmp_path):
    (tmp_path / "dump").write_text(json.dumps(objects.as_list(cluster(), objects.node("c", ready="Unknown"))))
    (entry,) = loaded(tmp_path / "dump").timeline.entries("c")
    assert (entry.inferred, entry.what.after) == (True, "Ready=Unknown")


def test_it_comes_back_from_a_snapshot(tmp_path):
    session, path = loaded(RECORDING), tmp_path / "saved.yaml"
    save_snapshot(session.source, Export(str(path), extras=session.timeline.documents()))
    assert seen(loaded(path)) == seen(session) != []
    assert {entry["what"]["node"] for entry in session.timeline.documents(["b"])[0]["entries"]} == {"b", ""}
    path.write_text(path.read_text().replace("effect: worse", "effect: odd"))
    damaged = loaded(path)
    assert (seen(damaged), "the saved timeline is damaged" in damaged.notices[0]) == ([], True)


def test_format_1_is_read_whole_and_written_unchanged():
    stored = json.loads((Path(__file__).parent / "version-1.json").read_text(encoding="utf-8"))
    timeline = module.Timeline(Store())
    timeline.restore([stored])
    assert timeline.documents() == [stored]
    objects_named = {entry.what.object for entry in timeline.entries("")}
    assert objects_named == {ObjectRef("pod", "default/db-0"), ObjectRef("pvc", "default/data"), None}
