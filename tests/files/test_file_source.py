import json
import os
import queue
import shutil
from contextlib import ExitStack

import pytest

from inspector.model import kinds
from inspector.model.changes import Health, Notice, Put
from inspector.model.coverage import State
from inspector.model.errors import UnavailableError
from inspector.sources import files
from inspector.sources.files import FileSource
from inspector.store.store import Store
from tests.files.samples import AS_JSON, CLUSTER, of_kind, write
from tests.lab import objects


class Opened:
    def __init__(self, path, follow):
        self.source, self.store, self.changes = FileSource([str(path)], follow=follow), Store(), []
        self._queue = queue.Queue()
        self.source.start(self._queue.put)

    def until(self, condition):
        while True:
            self.changes.append(change := self._queue.get(timeout=90))
            self.store.apply(change)
            if condition(change):
                return change

    def load(self, kind, node=None):
        self.source.want(kind, node)
        return self.until(lambda change: isinstance(change, Health) and change.kind is kind).coverage

    def notice(self, text):
        return self.until(lambda change: isinstance(change, Notice) and text in change.message).message


@pytest.fixture
def open_path():
    with ExitStack() as stack:

        def opened(path, follow=False):
            found = Opened(path, follow)
            stack.callback(found.source.stop)
            return found

        yield opened


def test_kinds_come_in_batches_when_wanted(tmp_path, open_path):
    pods = [objects.pod(f"p{index}", "a") for index in range(600)]
    opened = open_path(write(tmp_path, {"x": json.dumps([*of_kind("Node"), *pods])}))
    assert opened.load(kinds.PODS).covers_namespace("default")
    assert [len(change.objects) for change in opened.changes if isinstance(change, Put)] == [250, 250, 100]
    assert opened.load(kinds.PVS).state is State.NOT_COLLECTED
    assert not opened.store.nodes
    assert opened.source.fetch(kinds.PODS, "default/p599") == pods[-1]
    assert opened.source.fetch(kinds.PODS, "default/absent") is None
    with pytest.raises(UnavailableError, match="does not hold persistentvolumes"):
        opened.source.fetch_all(kinds.PVS)


def test_parts_of_kinds_come_from_the_whole_objects(tmp_path, open_path):
    node = objects.node("a", status={"images": [{"names": ["nginx"], "sizeBytes": 5}]})
    events = [objects.event(node, "Bad", name="bad"), objects.event(node, "Good", name="good", type="Normal")]
    opened = open_path(write(tmp_path, {"x": json.dumps([node, *events, *of_kind("Pod")])}))
    opened.load(kinds.WARNINGS)
    opened.load(kinds.NODE_IMAGES)
    assert [event.reason for event in opened.store.all(kinds.WARNINGS).values()] == ["Bad"]
    assert opened.store.all(kinds.NODE_IMAGES)["a"].status.images[0].size_bytes == 5
    for name, pod in (("a", "shop/db"), ("b", "kube-system/dns")):
        assert opened.load(kinds.POD_REFERENCES, name).nodes == {name}
        assert list(opened.store.all(kinds.POD_REFERENCES)) == [pod]


@pytest.mark.parametrize("given", ["dump.json", "."])
def test_a_change_is_reloaded_and_a_half_written_file_is_not(tmp_path, open_path, given):
    path = write(tmp_path, {"dump.json": AS_JSON}) / "dump.json"
    opened = open_path(tmp_path / given, follow=True)
    opened.load(kinds.PODS)
    path.write_text(AS_JSON[: AS_JSON.index("dns")])
    opened.notice("Showing the last good state")
    assert set(opened.store.pods) == {"shop/db", "kube-system/dns"}
    (tmp_path / ".new").write_text(json.dumps([*CLUSTER[:5], objects.pod("new", "a")]))
    os.replace(tmp_path / ".new", path)
    opened.notice("Reloaded")
    assert set(opened.store.pods) == {"shop/db", "default/new"}


def test_a_folder_that_is_made_anew_is_still_followed(tmp_path, open_path, monkeypatch):
    monkeypatch.setattr(files, "_RECHECK_SECONDS", 1000)
    folder = write(tmp_path / "dump", {"all.json": AS_JSON})
    opened = open_path(folder, follow=True)
    opened.load(kinds.PODS)
    for name in ("first", "second", "third"):
        shutil.rmtree(folder)
        write(folder, {"all.json": json.dumps([objects.pod(name, "a")])})
        opened.until(lambda _, name=name: set(opened.store.pods) == {f"default/{name}"})


@pytest.mark.parametrize("inside", ["", "all.json"])
def test_a_link_that_is_pointed_elsewhere_is_followed(tmp_path, open_path, monkeypatch, inside):
    monkeypatch.setattr(files, "_RECHECK_SECONDS", 1000)

    def publish(name):
        write(tmp_path / name, {"all.json": json.dumps([objects.pod(name, "a")])})
        (tmp_path / "next").symlink_to(tmp_path / name / inside)
        (tmp_path / "next").replace(tmp_path / "latest")

    publish("first")
    opened = open_path(tmp_path / "latest", follow=True)
    opened.load(kinds.PODS)
    for name in ("second", "third"):
        publish(name)
        opened.until(lambda _, name=name: set(opened.store.pods) == {f"default/{name}"})
