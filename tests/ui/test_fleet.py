import re

import pytest

from inspector.model.changes import Health, Put, Removed
from inspector.model.coverage import Coverage, State
from inspector.model.kinds import EVENTS, NODES, PODS, PVS
from tests.lab import objects
from tests.ui.driver import from_objects, running, still_demo


async def test_a_thousand_nodes_fit_one_small_screen(tmp_path):
    nodes = [objects.node(f"n-{n}", zone=f"zone-{n % 3}", ready=n != 500) for n in range(1000)]
    async with running(from_objects(tmp_path / "in.json", nodes), (80, 24)) as app:
        await app.press("m")
        cells = "".join(line for line in app.lines[3:] if not line.startswith("▸"))
        assert (cells.count("▪"), cells.count("✗")) == (999, 1)
        await app.press("right", "enter")
        assert "─ n-503 ─" in app.text


async def test_groups_have_totals_and_lead_to_their_nodes(tmp_path):
    nodes = [objects.node(name, zone=zone, cpu="4") for name, zone in (("a", "x"), ("b", "x"), ("c", "y"))]
    pods = [objects.pod("p", "a", cpu="2"), objects.pod("q", "c", cpu="1")]
    async with running(from_objects(tmp_path / "in.json", nodes + pods)) as app:
        await app.press("b")
        assert re.search(r"x +2 +2 .*25% .*1/220", app.cursor)
        assert re.search(r"Total +3 +3 .*25% .*2/330", app.text)
        await app.press("j", "enter")
        assert [entry.node for entry in app.app.workspace.node_list.table.entries] == ["c"]


async def test_comparing_shows_only_what_differs(tmp_path):
    nodes = [objects.node("a", version="v1.33.1"), objects.node("b", labels={"gpu": "yes"})]
    async with running(from_objects(tmp_path / "in.json", nodes)) as app:
        await app.press("=")
        assert re.search(r"kubelet +v1.33.1 +v1.34.3", app.text) and re.search(r"gpu +- +yes", app.text)
        assert "Allocatable" not in app.text and "hostname" not in app.text


@pytest.mark.parametrize("what", ["pod", "claim", "handle", "pod address", "node address"])
@pytest.mark.slow
async def test_finding_lands_on_the_node(what):
    session = still_demo()
    async with running(session) as app:
        store = session.store
        pod = store.pods["shop/db-1"]
        node = pod.spec.node_name
        text = {
            "pod": "shop/db-1",
            "claim": "shop/data-db-1",
            "handle": store.links.backings[store.claims["shop/data-db-1"].spec.volume_name].handle,
            "pod address": pod.status.pod_ip,
            "node address": store.all(NODES)[node].status.addresses[0].address,
        }[what]
        await app.press("ctrl+f", text, "enter")
        assert f"─ {node} ─" in app.text
        assert what == "node address" or "db-1" in app.cursor


async def test_copying(monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", "set, so that no desktop clipboard is touched")
    session = still_demo()
    async with running(session) as app:
        await app.press("Y", "enter")
        assert app.textual.clipboard == "worker-7"
        await app.press("Y", "/Provider", "enter", "enter")
        assert app.textual.clipboard == session.store.nodes["worker-7"].spec.provider_id
        await app.press("Y", "G", "enter")
        await app.wait_for(lambda: "kind: Node" in app.textual.clipboard)


async def test_the_cursor_waits_at_the_top_until_every_node_has_its_findings(monkeypatch):
    monkeypatch.setattr("inspector.queries.live.SLICE_SECONDS", 0.0)  # one node a slice
    session = still_demo()
    session.auditor.finish(session.now())  # a round over an empty store says nothing of what comes
    async with running(session, settle=False) as app:
        nodes = app.app.workspace.node_list
        await app.wait_for(lambda: nodes.anchored)
        when_anchored = session.auditor.findings()
        await app.settle()
        assert when_anchored == session.auditor.findings()
        assert nodes.selected is nodes.table.entries[0]


@pytest.mark.parametrize(("text", "title"), [("waiting", "PersistentVolumeClaim shop/waiting"), ("vol-9", "spare")])
async def test_find_explains_a_volume_that_is_on_no_node(tmp_path, text, title):
    found = [objects.node("a"), objects.pvc("waiting", "shop"), objects.pv("spare", handle="vol-9")]
    found.append(objects.pod("p", None, "shop", claims=["waiting"], phase="Pending"))
    async with running(from_objects(tmp_path / "in.json", found)) as app:
        await app.press("ctrl+f", text)
        assert "no node" in app.cursor
        await app.press("enter")
        assert "─ Explanation" in app.text and title in app.text


async def test_a_mistyped_label_gets_a_suggestion_and_no_column():
    async with running(still_demo()) as app:
        await app.press(":column kubernetes.io/arc", "enter")
        assert "Did you mean" in app.text and app.app.workspace.labels == []


async def test_the_merged_log_of_a_node_reads_every_container_as_pods_come_and_go():
    async with running(still_demo()) as app:
        await app.press("/worker-12", "enter", "l")
        reader = app.app.workspace.focused.reader
        await app.wait_for(lambda: len(reader.answered) == len(reader.requests))
        assert any(each.container == "istio-proxy" for each in reader.requests) and not reader.problems
        store, now = app.app.session.store, app.app.session.now()
        pod = store.pods["previews/db-6"]
        store.apply(Removed(PODS, [pod.key], now))
        await app.wait_for("Logs of 36 pods on worker-12")
        store.apply(Put(PODS, [pod], now))
        await app.wait_for("Logs of 37 pods on worker-12")


async def test_an_empty_table_that_is_forbidden_says_what_to_do():
    async with running(still_demo(), (80, 24)) as app:
        session = app.app.session
        session.store.apply(Health(PODS, Coverage(State.FORBIDDEN, "no right to list pods"), session.now()))
        await app.press(":pods", "enter")
        assert "pods: forbidden" in app.text and "kube-node-inspector doctor" in app.text
        await app.press("2")
        assert "No node is selected" in app.text


async def test_a_tab_that_was_left_while_loading_does_not_stay_loading(monkeypatch):
    session, held = still_demo(), []
    want = session.source.want
    monkeypatch.setattr(session.source, "want", lambda kind, node: held.append(kind) if kind is PVS else want(kind))
    async with running(session, settle=False) as app:
        await app.wait_for(lambda: held and app.app.workspace.node)
        app.app.workspace.node_tab = "events"
        await app.wait_for(lambda: session.is_loading([EVENTS]))
        app.app.workspace.node_tab = "overview"
        want(PVS)
        await app.settle()
        assert not session.is_loading([EVENTS])
