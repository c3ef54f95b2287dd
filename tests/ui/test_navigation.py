import re
import threading

import pytest

from inspector.model.changes import Health
from inspector.model.coverage import Coverage, State
from inspector.model.errors import ClusterError
from inspector.model.kinds import CORE_KINDS, NODES, PODS
from inspector.ui.commands import COMMANDS
from inspector.ui.tabs import NODE_TABS
from inspector.views.catalog import APP_VIEWS
from tests.lab import objects
from tests.ui.driver import from_objects, running, still_demo


def names(app):
    return [entry.node for entry in app.app.workspace.node_list.table.entries]


async def test_the_worst_node_is_first_and_its_finding_shows():
    async with running(still_demo()) as app:
        assert "DEMO" in app.lines[0] and "1 unreachable" in app.lines[0]
        assert re.match(r"▸worker-7 ✗ +NotReady +✗ 12m", app.cursor)
        assert "─ worker-7 ─" in app.text
        assert "worker-7 has been unreachable" in app.text


async def test_enter_goes_from_pod_to_volume_to_the_node_that_holds_it_and_esc_returns():
    async with running(still_demo()) as app:
        await app.press("/worker-13", "enter", "2", "enter")
        assert "media" in app.cursor and "ContainerCreating" in app.cursor
        await app.press("enter")
        assert re.search("shop/media-data.*blocked.*held by worker-7", app.cursor)
        await app.press("enter")
        assert "─ worker-7 ─" in app.text  # although the filter hides it above
        assert re.search("shop/media-data.*attached.*wanted by worker-13", app.cursor)
        await app.press("enter")
        assert "Terminating" in app.cursor
        await app.press("escape", "escape", "escape")
        assert "─ worker-13 ─" in app.text and "ContainerCreating" in app.cursor


async def test_the_cursor_stays_on_its_object_and_falls_to_a_neighbour():
    session = still_demo()
    async with running(session) as app:
        cluster = session.source.cluster
        await app.press("G", "k", "k")
        *_, chosen, below, last = names(app)
        node = cluster.get(NODES, last)
        cluster.put(NODES, node | {"spec": {"unschedulable": True}})
        await app.wait_for(lambda: names(app)[-1] == below)
        await app.settle()
        assert app.cursor.startswith(f"▸{chosen} ")

        await app.press("2", "enter", "j")
        pods = app.app.workspace.lower
        key, following = (entry.id[1] for entry in pods.table.entries[1:3])
        cluster.delete(PODS, key)
        await app.wait_for(lambda: pods.selected.id[1] == following)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("gpu-", {"gpu-1", "gpu-2", "gpu-3", "gpu-4"}),
        ("gpu- !gpu-2", {"gpu-1", "gpu-3", "gpu-4"}),
        ("NOTREADY", {"worker-7"}),
        ("-l node-role.kubernetes.io/control-plane", {f"control-plane-{n}" for n in (1, 2, 3)}),
    ],
)
async def test_filters(typed, expected):
    async with running(still_demo()) as app:
        everything = names(app)
        await app.press(f"/{typed}", "enter")
        assert set(names(app)) == expected
        await app.press("escape")
        assert names(app) == everything


async def test_a_bad_selector_is_named_and_hides_nothing():
    async with running(still_demo()) as app:
        await app.press("/-l a==b==c", "enter")
        assert "in the selector" in app.text
        assert len(names(app)) == 42


async def test_sorting_and_only_faults():
    async with running(still_demo()) as app:
        await app.press("s")
        assert names(app)[:4] == ["control-plane-1", "control-plane-2", "control-plane-3", "gpu-1"]
        assert names(app).index("worker-2") < names(app).index("worker-10")
        await app.press("sss")
        assert "CPU REQ↓" in app.text
        shares = [entry.row.shares["cpu"] for entry in app.app.workspace.node_list.table.entries]
        assert shares[:-2] == sorted(shares[:-2], reverse=True) and shares[-2:] == [None, None]
        await app.press("S")
        assert "CPU REQ↑" in app.text and names(app)[-1] == "worker-34"  # unknown stays last
        await app.press("ctrl+z")
        assert "worker-7" in names(app) and "control-plane-1" not in names(app)


async def test_the_mouse_selects_sorts_and_switches_tabs():
    async with running(still_demo()) as app:
        await app.click(2, 2)
        assert "NAME↑" in app.text
        await app.click(5, 4)
        assert app.cursor.startswith("▸control-plane-2")
        await app.click(*app.find("2 Pods"))
        assert app.tabs == ["Nodes", "2 Pods"] and app.app.workspace.lower_focused
        await app.click(*app.find("Leases"))
        assert app.tabs == ["Leases", "2 Pods"] and app.app.workspace.top_tab == "leases"


async def test_one_pane_at_a_time_on_a_small_screen():
    async with running(still_demo(), (80, 24)) as app:
        assert app.tabs == ["Nodes"] and "Overview" not in app.text
        await app.press("3")
        assert app.tabs == ["3 Volumes"]
        assert re.search("DESIRED +ATTACHMENT +ATTACHED +IN USE +STATE", app.text)
        await app.press("escape")
        assert "Nodes" in app.tabs


@pytest.mark.parametrize("size", [(120, 35), pytest.param((80, 24), marks=pytest.mark.slow), (3, 2)])
async def test_every_tab_and_page_fits(size):
    pages = ("help", "data", "explain", "yaml", "info", "copy", "find", "map", "group", "compare", "journal")
    async with running(still_demo(), size) as app:
        steps = [[tab.key] for tab in NODE_TABS.values()] + [[f":{view}", "enter", "j"] for view in APP_VIEWS]
        steps += [[":nodes", "enter", f":{page}", "enter", "down", "right"] for page in pages]
        for keys in steps:
            await app.burst(*keys)
            await app.settle()
            assert [strip.cell_length for strip in app.strips] == [size[0]] * size[1]
            await app.burst("escape")


async def test_cluster_text_stays_text(tmp_path):
    nasty = "[red]x[/] [a=b:c] \x1b]0;title\x07 \u202egnp 日本語"
    node = objects.node("n" * 200, ready=False, labels={"note": nasty})
    node["status"]["conditions"][-1]["message"] = nasty
    pod = objects.pod("p", "n" * 200, waiting=nasty)
    async with running(from_objects(tmp_path / "in.json", [node, pod]), (200, 50), ["note"]) as app:
        for keys in ("1", "2", "x"):
            await app.press(keys)
            assert "[red]x[/] [a=b:c]" in app.text
            assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", app.text)
            assert all(strip.cell_length == 200 for strip in app.strips)
        assert "\\x1b]0;title\\x07 \\u202egnp" in app.text


async def test_what_a_file_lacks_is_unknown(tmp_path):
    async with running(from_objects(tmp_path / "in.json", [objects.node("a")])) as app:
        assert "READ-ONLY" in app.lines[0] and "captured" in app.lines[0] and "live" not in app.lines[0]
        assert re.match(r"▸a +Ready +\? +\? +\? +\? ", app.cursor)
        await app.press("2")
        assert "pods: not collected" in app.text and "No pods" not in app.text


async def test_yaml_is_the_whole_object_and_can_be_searched():
    async with running(still_demo()) as app:
        await app.press("y")
        await app.wait_for("kind: Node")
        await app.press("/volumesInUse", "enter")
        assert "volumesInUse:" in app.text
        await app.press("q")  # closes the page, not the app
        assert "Nodes" in app.tabs


async def test_help_and_palette_list_every_command():
    async with running(still_demo(), (160, 120)) as app:
        await app.press("?")
        assert [name for name in COMMANDS if f":{name}" not in app.text] == []
        await app.press("escape")
        await app.press("ctrl+p")
        listed = [option.prompt.plain.split()[0] for option in app.textual.screen.options.options]
        assert sorted(listed) == sorted({*app.app.commands, *APP_VIEWS})


async def test_starting_on_a_node():
    async with running(still_demo(node="worker-30")) as app:
        assert app.cursor.startswith("▸worker-30 ") and "─ worker-30 ─" in app.text


async def test_a_mistyped_command_gets_a_suggestion():
    async with running(still_demo()) as app:
        await app.press(":volums", "enter")
        assert "Did you mean volumes?" in app.text


async def test_yaml_falls_back_on_what_was_last_known():
    def gone(*_):
        raise ClusterError("connection refused")

    async with running(still_demo()) as app:
        app.app.session.source.fetch = gone
        await app.press("y")
        await app.wait_for("name: worker-7")
        assert "Node worker-7, last known" in app.text and "connection refused" in app.text


async def test_every_forbidden_kind_is_named_above_the_table():
    async with running(still_demo(), labels=["a\x1b[41m"], size=(200, 35)) as app:
        for kind in CORE_KINDS[1:]:
            app.app.session.store.apply(Health(kind, Coverage(State.FORBIDDEN, f"no right to list {kind}"), 0))
        await app.settle()
        assert f"{', '.join(map(str, CORE_KINDS[1:]))}: forbidden" in app.text
        assert "A\\x1b[41M" in app.text


@pytest.mark.slow
async def test_a_cancelled_snapshot_that_hangs_does_not_block_the_next(tmp_path):
    async with running(still_demo()) as app:
        source, asked, answer = app.app.session.source, threading.Event(), threading.Event()

        def hang(*_):
            del source.fetch_all
            asked.set()
            answer.wait(60)
            return iter(())

        source.fetch_all = hang
        await app.press(f":snapshot {tmp_path}/first.yaml", "enter")
        await app.wait_for(asked.is_set)
        await app.press(":cancel", "enter")
        assert "Cancelling: snapshot" in app.text
        await app.press(f":snapshot {tmp_path}/second.yaml", "enter")
        await app.wait_for("Saved ")
        answer.set()
        await app.wait_for("was cancelled")
        assert [each.name for each in tmp_path.glob("*.yaml*")] == ["second.yaml"]


async def test_a_mistyped_node_gets_no_tabs():
    async with running(still_demo(node="wroker-3")) as app:
        await app.wait_for("no node 'wroker-3'")
        await app.settle()
        assert "─ worker-7 ─" in app.text
