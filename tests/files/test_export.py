"""Saving from a file source, where every case can be laid out exactly."""

import errno
import gzip
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from inspector.files.dumps.read import read_dump
from inspector.model import kinds
from inspector.model.changes import Health, Put, Replaced
from inspector.model.coverage import COMPLETE, Coverage, State
from inspector.model.decode import decode_object
from inspector.model.errors import InputError, RefusedError
from inspector.queries.export.save import Export, ExportCancelledError, LastKnown, save_last_known, save_snapshot
from inspector.sources.base import Origin
from inspector.sources.files import FileSource
from inspector.store.store import Store
from tests.files.samples import CLUSTER, contents, names, of_kind, read
from tests.lab import objects

VERSION_1 = Path(__file__).with_name("version-1.yaml")


@pytest.fixture
def save(tmp_path):
    (tmp_path / "out").mkdir()

    def save(items=CLUSTER, name="saved.yaml", **options):
        (tmp_path / "in.json").write_text(json.dumps(objects.as_list(items)))
        save_snapshot(
            FileSource([str(tmp_path / "in.json")], follow=False), Export(str(tmp_path / "out" / name), **options)
        )
        return tmp_path / "out" / name

    return save


def test_it_reopens_as_it_was(save, tmp_path):
    saved, original = read_dump([str(save(redact=False))]), read_dump([str(tmp_path / "in.json")])
    assert (contents(saved), saved.coverage, saved.notices) == (contents(original), original.coverage, [])
    assert saved.captured_at == original.captured_at


def test_the_order_is_stable_and_the_file_private(save):
    managed = [objects.merge(each, {"metadata": {"managedFields": [{"manager": "x"}]}}) for each in reversed(CLUSTER)]
    plain, compressed = save(), save(managed, "saved.gz")
    assert gzip.decompress(compressed.read_bytes()) == plain.read_bytes()
    assert {stat.S_IMODE(path.stat().st_mode) for path in plain.parent.iterdir()} == {0o600}
    order = [each["kind"] for each in yaml.safe_load_all(plain.read_text())]
    assert (order[:3], order[-1]) == (["Snapshot", "Node", "Node"], "SnapshotEnd")


def test_a_cut_anywhere_is_reported_as_truncated(save, tmp_path):
    text = save().read_text()
    between = [index for index in range(1, len(text)) if text.startswith("---\n", index)]
    for cut in [*between, *range(text.index("formatVersion"), len(text) - 3, 97), len(text) - 3]:
        with pytest.raises(InputError, match="truncated"):
            read(tmp_path, text[:cut])


def test_a_document_that_was_taken_out_makes_its_kind_partial(save, tmp_path):
    dump = read(tmp_path, "---\n".join(each for each in save().read_text().split("---\n") if "name: dns" not in each))
    assert "9 objects were saved, and 8 read" in dump.notices[0]
    assert (dump.coverage[kinds.PODS].state, dump.coverage[kinds.NODES].state) == (State.PARTIAL, State.COMPLETE)


def test_format_version_1_stays_readable():
    dump = read_dump([str(VERSION_1)])
    assert (names(dump, kinds.NODES), names(dump), dump.notices) == (["worker-1"], ["db-0"], [])
    assert (dump.captured_at, dump.version, dump.header.scope.nodes) == (1767323045.0, "v1.34.3", ("worker-1",))
    assert dump.coverage[kinds.PODS].nodes == {"worker-1"}
    assert dump.coverage[kinds.LEASES] == Coverage(State.FORBIDDEN, "may not list leases")
    assert dump.coverage[kinds.CSI_DRIVERS] == COMPLETE
    assert dump.coverage[kinds.PVS].state is State.NOT_COLLECTED


def test_a_newer_format_and_a_second_snapshot_are_refused(tmp_path):
    with pytest.raises(InputError, match="format version 2"):
        read(tmp_path, VERSION_1.read_text().replace("formatVersion: 1", "formatVersion: 2"))
    with pytest.raises(InputError, match="second snapshot"):
        read(tmp_path, VERSION_1.read_text() * 2)


def test_chosen_nodes_bring_what_is_theirs_and_the_other_side_of_a_contested_volume(save):
    pods = [
        objects.pod("rival", "b", "shop", claims=["data", "shared"], phase="Pending"),
        objects.pod("waiting", None, "shop", claims=["data"], phase="Pending"),
        objects.pod("stranger", "c", "shop", claims=["shared", "own"]),
    ]
    more = [
        [objects.node("c"), objects.lease("c"), objects.csidriver()],
        objects.bound_volume("shared", "shop", modes=["ReadWriteMany"]),
        objects.bound_volume("own", "shop"),
        [objects.event(pod, "Failed", name=pod["metadata"]["name"]) for pod in pods],
    ]
    dump = read_dump([str(save([CLUSTER, pods, more], nodes=["b"]))])
    assert names(dump, kinds.NODES) == names(dump, kinds.LEASES) == ["a", "b"]
    assert names(dump) == ["db", "dns", "rival", "waiting"]
    assert names(dump, kinds.PVS) == names(dump, kinds.PVCS) == ["data", "shared"]
    assert names(dump, kinds.EVENTS) == ["rival", "waiting"]
    assert dump.coverage[kinds.NODES].nodes == dump.coverage[kinds.PODS].nodes == {"a", "b"}
    assert dump.coverage[kinds.CSI_DRIVERS].whole
    assert dump.coverage[kinds.CSI_NODES].state is State.NOT_COLLECTED


def test_chosen_nodes_bring_whole_services_and_their_devices(save):
    def endpoints(name, service, node):
        body = {"endpoints": [{"addresses": ["192.0.2.1"], "nodeName": node}]}
        labels = {"kubernetes.io/service-name": service}
        return objects.build("discovery.k8s.io/v1", "EndpointSlice", name, "shop", body, labels=labels)

    def devices(node):
        spec = {"driver": "gpu", "nodeName": node, "pool": {"name": node}, "devices": [{"name": "0"}]}
        status = {"allocation": {"devices": {"results": [{"driver": "gpu", "pool": node, "device": "0"}]}}}
        yield objects.build("resource.k8s.io/v1", "ResourceSlice", node, None, {"spec": spec})
        yield objects.build("resource.k8s.io/v1", "ResourceClaim", node, "shop", {"status": status})

    slices = [endpoints("web-1", "web", "a"), endpoints("web-2", "web", "b"), endpoints("api-1", "api", "b")]
    dump = read_dump([str(save([CLUSTER, slices, devices("a"), devices("b")], nodes=["a"]))])
    assert names(dump, kinds.ENDPOINT_SLICES) == ["web-1", "web-2"]
    assert names(dump, kinds.RESOURCE_SLICES) == names(dump, kinds.RESOURCE_CLAIMS) == ["a"]


def test_a_selector_chooses_nodes(save):
    assert names(read_dump([str(save(selector="rack=1.10"))])) == ["db"]
    for choice, cause in (({"selector": "rack=2"}, "no node matches"), ({"nodes": ["z"]}, "no node z")):
        with pytest.raises(InputError, match=cause):
            save(name="other", **choice)


def test_an_existing_file_needs_overwrite_even_if_it_appears_meanwhile(save, tmp_path):
    path = tmp_path / "out" / "saved.yaml"
    for progress in (lambda _: path.write_text("earlier"), pytest.fail):
        with pytest.raises(InputError, match="--overwrite"):
            save(progress=progress)
        assert path.read_text() == "earlier"
    assert save(overwrite=True).read_text().startswith("---")


def test_a_full_disk_or_a_cancel_leaves_the_earlier_file_and_no_other(save, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def interrupt(doing):
        if doing == "Writing":
            raise KeyboardInterrupt

    path = save()
    path.write_text("earlier")
    cancel = Export("").cancel
    with pytest.raises(ExportCancelledError):
        save(overwrite=True, cancel=cancel, progress=lambda doing: doing == "Writing" and cancel.set())
    with pytest.raises(KeyboardInterrupt):
        save(overwrite=True, progress=interrupt)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(RefusedError, match="No space left"):
        save(overwrite=True)
    assert [(each, each.read_text()) for each in path.parent.iterdir()] == [(path, "earlier")]


def test_the_last_known_state_is_saved_as_reduced_and_stale(tmp_path):
    store, lost_at = Store(), 2_000_000_000.0
    given = {kinds.NODES: of_kind("Node"), kinds.PODS: of_kind("Pod"), kinds.LEASES: of_kind("Lease")}
    for kind, wholes in (given | {kinds.WARNINGS: [objects.event(CLUSTER[0], "Bad")]}).items():
        found = [decode_object(kind, whole) for whole in wholes]
        store.apply(Put(kind, found, lost_at, listed=True))
        store.apply(Replaced(kind, {each.key for each in found}, lost_at))
        store.apply(Health(kind, Coverage(State.STALE, "refused", since=lost_at), lost_at))
    timeline = {"apiVersion": f"{kinds.OWN_GROUP}/v1", "kind": "Notes", "metadata": {"name": "notes"}}
    first, second = str(tmp_path / "first"), str(tmp_path / "second")
    saved = save_last_known(
        LastKnown.of(store, lost_at + 600), Origin("cluster", "prod"), Export(first, extras=[timeline])
    )
    assert saved.summary().endswith("reduced and stale.")
    save_snapshot(FileSource([first], follow=False), Export(second))
    for dump in (read_dump([first]), read_dump([second])):
        assert (dump.captured_at, dump.extras) == (lost_at, [timeline])
        assert dump.held[kinds.PODS].objects == store.pods
        assert len(dump.objects(kinds.EVENTS)) == 1
        assert dump.coverage[kinds.PODS].state is dump.coverage[kinds.WARNINGS].state is State.STALE
        assert dump.coverage[kinds.EVENTS].state is dump.coverage[kinds.NODE_IMAGES].state is State.NOT_COLLECTED
        assert "reduced and stale" in dump.notices[0]


def test_a_snapshot_that_lacks_its_beginning_is_refused(tmp_path):
    text = VERSION_1.read_text()
    with pytest.raises(InputError, match="truncated: the snapshot's first document is missing"):
        read(tmp_path, text[text.index("---", 1) :])


@pytest.mark.parametrize("added", ["", json.dumps(objects.pod("raw", "worker-1"))], ids=["alone", "with a dump"])
def test_only_what_is_wholly_redacted_is_called_so(tmp_path, added):
    (tmp_path / "in").write_text(f"{VERSION_1.read_text()}---\n{added}")
    source = FileSource([str(tmp_path / "in")], follow=False)
    assert save_snapshot(source, Export(str(tmp_path / "out"), redact=False)).header.redacted == (not added)


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+05:00", "9999-12-31T23:59:59-05:00"])
def test_a_time_beyond_the_calendar_can_be_saved(save, time):
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "creationTimestamp": time}}
    (saved,) = read_dump([str(save([node]))]).objects(kinds.NODES)
    assert saved.metadata.creation_timestamp.year == int(time[:4])


QUIT_WHILE_WRITING = """
import sys, threading
from inspector.background.threads import spawn
from inspector.files.output import atomic_file

def write():
    with atomic_file(sys.argv[1], overwrite=False):
        writing.set()
        threading.Event().wait()

writing = threading.Event()
spawn("save", write)
writing.wait()
"""


def test_quitting_while_a_thread_saves_leaves_no_half_file(tmp_path):
    subprocess.run([sys.executable, "-c", QUIT_WHILE_WRITING, tmp_path / "saved"], check=True)
    assert list(tmp_path.iterdir()) == []
