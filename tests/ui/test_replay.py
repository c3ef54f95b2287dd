"""Replay and diff in the app."""

import asyncio
import json
from pathlib import Path

import pytest

from inspector.queries.opening import open_session
from inspector.queries.options import Options
from tests.files.recording.recordings import cluster, loaded, records, states
from tests.lab import objects
from tests.ui.driver import from_objects, running

RECORDING = Path(__file__).parents[1] / "files/recording/version-1.jsonl"


def test_pause_step_and_seek():
    async def scenario():
        session = open_session(Options(paths=(str(RECORDING),), at="+5s"), follow=True)
        async with running(session) as ui:

            async def reach(keys, header, expected):
                await ui.press(*keys)
                await ui.wait_for(lambda: header in ui.lines[0] and states(session) == expected)

            await reach([], "paused 2026-01-15T09:30:05Z", {"a": "attached"})
            await reach(["."], "paused 2026-01-15T09:30:20Z", {"a": "awaiting-unmount"})
            await reach(["."], "paused 2026-01-15T09:30:21Z", {"a": "awaiting-unmount", "b": "blocked"})
            await reach([">"], "paused 2026-01-15T09:30:51Z stale", {"b": "attached"})
            await reach([":timeline", "enter"], "stale", {"b": "attached"})
            await ui.wait_for("lost the watch of nodes")
            await reach(["<"], "paused 2026-01-15T09:30:21Z", {"a": "awaiting-unmount", "b": "blocked"})
            await ui.wait_for(lambda: "lost the watch" not in ui.text and ui.text.count("blocked: still on a"))
            await reach([","], "paused 2026-01-15T09:30:20Z", {"a": "awaiting-unmount"})
            await reach([":seek -0.3s", "enter"], "paused 2026-01-15T09:31:49Z", {"b": "attached"})
            await reach(["p"], "ended 2026-01-15T09:31:50Z", {"b": "attached"})
            await ui.press(":seek noon", "enter")
            await ui.wait_for("is not a time")

    asyncio.run(scenario())


def test_it_plays_from_the_beginning():
    session = open_session(Options(paths=(str(RECORDING),)), follow=True)
    session.close()
    assert (session.source.playback, session.now()) == ("playing", session.source.recording.start)


@pytest.mark.slow
def test_diff_leads_to_the_row(tmp_path):
    (tmp_path / "old").write_text(json.dumps(objects.as_list(cluster("a"))))

    async def scenario():
        async with running(from_objects(tmp_path / "new", cluster("b"))) as ui:
            await ui.press("p")
            await ui.wait_for("This is not a recording")
            await ui.press(":diff absent.yaml", "enter")
            await ui.wait_for("absent.yaml: No such file")
            await ui.press(f":diff {tmp_path / 'old'}", "enter")
            await ui.wait_for("2 differences: 1 in volumes, 1 in pods.")
            assert "moved from a, attached" in ui.cursor
            await ui.press("enter")
            assert (ui.app.selected.node, ui.app.selected.view.name) == ("b", "volumes")

    asyncio.run(scenario())


def test_ctrl_s_saves_the_marked_nodes_timeline(tmp_path):
    async def scenario():
        async with running(open_session(Options(paths=(str(RECORDING),), at="+30s"), follow=True)) as ui:
            await ui.wait_for(lambda: states(ui.app.session) == {"b": "attached"})
            await ui.press("/b", "enter", "ctrl+a", f":snapshot {tmp_path / 'saved.yaml'}", "enter")
            await ui.wait_for("Saved")

    asyncio.run(scenario())
    seen = records(loaded(tmp_path / "saved.yaml"), "timeline")
    assert "moved from a, attached" in [row["message"] for row in seen]
    assert {row["node"] for row in seen} == {"b"}
