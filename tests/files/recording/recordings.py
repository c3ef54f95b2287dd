"""A small recording, written entry by entry, and sessions to read it with."""

import time

from inspector.files.format import SavedCluster
from inspector.files.recording.format import RECORDED_KINDS
from inspector.files.recording.write import RecordingWriter
from inspector.model import kinds
from inspector.model.changes import Health, Removed, Replaced
from inspector.model.coverage import COMPLETE, Coverage, State
from inspector.model.meta import key_of
from inspector.model.units import rfc3339
from inspector.queries.loading import load
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from inspector.views.catalog import view_named
from tests.lab import objects

START = 1_768_469_400.0  # 2026-01-15T09:30:00Z
DATA = objects.unique_name("data")


def kind_of(whole):
    return kinds.kind_of(whole)


def key(whole):
    return key_of(whole["metadata"].get("namespace", ""), whole["metadata"]["name"])


def lease(node, at):
    return objects.merge(objects.lease(node), {"spec": {"renewTime": rfc3339(at)}})


def holding(node):
    return [
        objects.node(node, attached=[DATA], in_use=[DATA]),
        objects.pod("db-0", node, claims=["data"], metadata={"uid": f"on-{node}"}),
        objects.attachment("data", node),
    ]


def cluster(holder="a"):
    idle = objects.node("b" if holder == "a" else "a")
    return [*holding(holder), idle, *objects.bound_volume("data"), objects.csidriver(), objects.csinode("a")]


def write_failover(path):
    """The volume leaves a at +20s and is on b at +23s. The watches are down from +40s to +100s; it ends at +110s."""
    writer = RecordingWriter(str(path), SavedCluster("prod", "https://prod.example", "v1.34.3"), overwrite=True)

    def put(offset, *wholes):
        for whole in wholes:
            writer.put(kind_of(whole), [whole], START + offset, listed=False)

    first = [*cluster(), lease("a", START), lease("b", START)]
    for kind in (*kinds.CORE_KINDS, kinds.EVENTS):
        listed = [each for each in first if kind_of(each) is kind]
        writer.put(kind, listed, START, listed=True)
        writer.note(Replaced(kind, {key(each) for each in listed}, START))
        writer.note(Health(kind, COMPLETE, START))
    writer.start(START)
    put(10, lease("a", START + 10), lease("b", START - 290))  # b's clock has gone slow
    put(15, lease("b", START - 285), objects.event(objects.node("a"), "Rebooted"))
    put(16, objects.event(objects.node("a"), "Starting", type="Normal"))
    writer.note(Removed(kinds.PODS, ["default/db-0"], START + 20))
    node_b, pod_b, attachment_b = holding("b")
    put(21, pod_b)
    put(22, objects.node("a"))
    writer.note(Removed(kinds.ATTACHMENTS, [objects.attachment_name("data", "a")], START + 22))
    put(23, attachment_b, node_b)
    put(30, lease("a", START + 30), lease("b", START - 270))
    for kind in kinds.CORE_KINDS:
        writer.note(Health(kind, Coverage(State.STALE, "connection refused", START + 40), START + 40))
    for kind in kinds.CORE_KINDS:
        writer.note(Health(kind, COMPLETE, START + 100))
    put(105, lease("a", START + 105), lease("b", START - 195))
    writer.finish(START + 110)
    writer.close()
    return path


def loaded(path, at=None, wants=kinds.CORE_KINDS):
    """As a command has it. The session is closed."""
    session = open_session(Options(paths=(str(path),), at=at), follow=False)
    try:
        load(session, [(kind, None) for kind in wants])
    finally:
        session.close()
    return session


def records(session, view):
    view, scene = view_named(view), session.scene()
    return [view.record(row, scene) for row in session.selection().all_rows(view, scene)]


def states(session):
    return {row["node"]: row["state"] for row in records(session, "volumes")}


def pump_until(session, condition):
    give_up = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < give_up, f"no {condition}"
        session.pump(time.monotonic() + 0.05, wait=0.02)


def write_outage(path, *, blind=False, more=(), node="b"):
    """The node is unreachable from +60s to +180s, under pod web-0. It ends at +240s. `blind` is silent from +120s."""
    writer = RecordingWriter(str(path), SavedCluster("prod", "https://prod.example", "v1.34.3"), overwrite=True)
    born = {"metadata": {"creationTimestamp": rfc3339(START - 86400)}}

    def node_at(name, status, offset):
        whole = objects.node(name, ready=status, **born)
        for condition in whole["status"]["conditions"]:
            condition["lastTransitionTime"] = rfc3339(START + offset)
        return whole

    def web(ready):
        return objects.pod("web-0", node, ready=ready, owner=objects.workload("StatefulSet", "web"), **born)

    first = [node_at("a", True, -86400), node_at(node, True, -86400), lease("a", START), lease(node, START)]
    first += [web(True), *more]
    for kind in RECORDED_KINDS:
        listed = [each for each in first if kind_of(each) is kind]
        writer.put(kind, listed, START, listed=True)
        writer.note(Replaced(kind, {key(each) for each in listed}, START))
        writer.note(Health(kind, COMPLETE, START))
    writer.start(START)
    script = {60: [node_at(node, "Unknown", 60), web(False)], 180: [node_at(node, True, 180), web(True)]}
    for offset in range(10, 121 if blind else 241, 10):
        renewing = ["a"] if 20 < offset < 180 else ["a", node]
        for whole in (*(lease(name, START + offset) for name in renewing), *script.get(offset, ())):
            writer.put(kind_of(whole), [whole], START + offset, listed=False)
    writer.finish(START + 240)
    writer.close()
    return path
