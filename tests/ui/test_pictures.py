"""The chain, the bars that are split by pod, and the lanes."""

import re

import pytest
from msgspec.structs import replace

from inspector.model.changes import Health, Put
from inspector.model.coverage import Coverage, State
from inspector.model.kinds import NODES
from inspector.views.cells import plain
from inspector.views.pages.lanes import lane
from tests.ui.driver import running, still_demo
from tests.ui.small_cluster import cluster, session_of


@pytest.fixture
def session(tmp_path):
    return session_of(tmp_path, cluster(["down", "well"]))


async def test_the_chain_marks_the_link_that_is_broken(session):
    async with running(session, (80, 24)) as user:
        await user.press(":pods db-1", "enter", "x")
        x, y = user.find("▲ broken")
        assert re.findall(r"[✓✗?] (\w+)", user.lines[y - 2]) == ["pod", "claim", "volume", "volume", "node"]
        assert user.lines[y - 2][x:] == "✗ node" and user.lines[y - 1][x:] == "unreachable"


async def test_the_bar_gives_each_large_pod_its_share(session):
    async with running(session, (120, 50)) as user:
        # Of 4 CPUs in 30 cells: 2, then 1, then 0.1.
        assert f"requests {'█' * 15}{'▓' * 7}▚{'·' * 7}  77%  3100m of 4" in user.text
        assert "█ db-0  ▓ web  ▚ agent-0" in user.text


async def test_a_lane_shows_a_short_outage_and_the_time_that_was_not_watched(session):
    async with running(session, (80, 24)) as user:
        store, now = session.store, session.now()
        well = store.nodes["well"]
        down = replace(well, status=replace(well.status, conditions=store.nodes["down"].status.conditions))
        lost = Coverage(State.STALE, "refused", since=now - 150)
        changes = [Put(NODES, [down], now - 355), Put(NODES, [well], now - 354), Health(NODES, lost, now - 150)]
        for change in [*changes, Health(NODES, Coverage(State.COMPLETE), now - 120)]:
            session._emit(change)
        await user.settle()
        assert plain(lane(session.scene(), "well", 500, 5)) == "·█─·─"
        session.timeline.watching_since = now - 450
        assert plain(lane(session.scene(), "well", 500, 5)) == "─█─·─"
        await user.press("H", "j")
        assert user.cursor.startswith("well ")  # it is Ready again, and still listed
        await user.press("enter")
        assert (user.app.workspace.node, user.app.workspace.node_tab) == ("well", "timeline")


async def test_lists_of_different_length_are_not_said_to_agree():
    async with running(still_demo(node="worker-15"), (120, 60)) as user:
        await user.press("z9")
        await user.wait_for("may be missing from one list")
        assert "lists agree" not in user.text


async def test_a_rows_fields_are_in_words(session):
    async with running(session) as user:
        await user.press("i")
        assert re.search(r"Memory allocatable +16Gi\n", user.text) and re.search(r"CPU request +3100m\n", user.text)
