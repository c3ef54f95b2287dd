"""Selecting text, the scrollbar, the footer and lists."""

import pytest
from textual import events

from inspector.queries.logs.ring import LogLine
from inspector.ui.logs.pane import LogPane
from tests.ui.driver import running
from tests.ui.small_cluster import NAMES, cluster, session_of


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", "set, so that no desktop clipboard is touched")
    return session_of(tmp_path, cluster(NAMES["eks"]))


async def drag(user, start, end):
    await user.mouse(events.MouseDown, *start)
    await user.mouse(events.MouseMove, *end)
    await user.mouse(events.MouseUp, *end)
    await user.painted()
    await user.settle()


async def test_selected_text_is_copied_and_a_wrapped_line_is_whole_again(session):
    command = "kubectl --context production drain " + NAMES["eks"][0] + " --ignore-daemonsets"
    async with running(session, (40, 16)) as user:
        await user.do(lambda: user.app.open_page("Page", lambda _: ["before", command, "after it"]))
        await user.settle()
        x, y = user.find("after")
        await drag(user, user.find("kubectl"), (x + len("after") - 1, y))
        assert user.textual.clipboard == f"{command}\nafter"
        await user.press("Y")
        assert user.textual.clipboard == f"before\n{command}\nafter it"


async def test_a_table_can_be_selected_without_moving_the_cursor(session):
    async with running(session) as user:
        x, y = user.find("ip-10-42-1-105")
        await drag(user, (x, y), (x + len("ip-10-42-1-105") - 1, y))
        assert (user.textual.clipboard, user.app.workspace.node) == ("ip-10-42-1-105", NAMES["eks"][0])


async def test_the_scrollbar_the_footer_and_a_list_take_clicks(session):
    async with running(session, (80, 24)) as user:
        await user.at_rest()
        await user.click(*user.find("help"))
        await user.wait_for("─ Help")
        await user.click(79, 20)
        await user.wait_for(lambda: user.app.workspace.focused.extent()[0] == 21)
        await user.press("escape", "ctrl+f", "db-")
        await user.click(*user.find("shop/db-1"))
        await user.wait_for(lambda: user.app.workspace.node == NAMES["eks"][1])
        assert user.app.prompt is None and "db-1" in user.cursor


async def test_what_is_copied_is_what_was_under_the_mouse_and_a_command_loses_its_prompt(session):
    lines = ["  $ kubectl get nodes"]
    async with running(session) as user:
        await user.do(lambda: user.app.open_page("Page", lambda _: list(lines)))
        await user.settle()
        _, y = user.find("kubectl")
        await user.mouse(events.MouseDown, 1, y)
        await user.mouse(events.MouseMove, 40, y)
        await user.painted()
        lines.insert(0, "news")
        await user.settle()
        await user.mouse(events.MouseUp, 40, y)
        await user.wait_for("news")
        await user.wait_for(lambda: user.textual.clipboard)
        assert user.textual.clipboard == "kubectl get nodes"


async def test_a_wrapped_line_of_a_log_is_copied_as_it_was(session):
    text = "x" * 37 + "    " + "y" * 50
    async with running(session, (40, 16)) as user:
        pane = LogPane(session.source)
        pane.ring.add([LogLine("", 1, "", "", text)])
        await user.do(lambda: user.app.open(pane))
        await user.settle()
        x, y = user.find("xxx")
        await drag(user, (x, y), (30, y + 2))
        assert user.textual.clipboard == text
