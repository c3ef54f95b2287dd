"""Prompts: editing, pasting, history and completion, also when all keys arrive at once."""

import pytest
from textual import events

from tests.ui.driver import running, still_demo
from tests.ui.small_cluster import NAMES, cluster, session_of


@pytest.fixture
def session(tmp_path):
    return session_of(tmp_path, cluster(NAMES["eks"]))


async def test_keys_act_in_the_order_typed_and_none_leaks_from_a_prompt(session):
    async with running(session) as user:
        # Each letter of the text is also a command: q quits, x explains, m opens the map.
        await user.burst(
            "/qxm0-42", "home", "delete", "delete", "delete", "1", "end", "-2x", "left", "delete", "enter", "j"
        )
        workspace = user.app.workspace
        assert (workspace.upper.filter_text, workspace.overlays, user.app.prompt) == ("10-42-2", [], None)
        assert workspace.node == NAMES["eks"][9]


async def test_two_enters_in_the_palette_run_the_command_once(session):
    async with running(session) as user:
        await user.burst("ctrl+p", "help", "enter", "enter")
        assert [pane.title for pane in user.app.workspace.overlays] == ["Help"]
        await user.burst(
            "escape", "ctrl+p", "no such thing", "enter", "ctrl+p", "escape", "ctrl+p", "map", "enter", "q"
        )
        assert len(user.textual.screen_stack) == 1


async def test_pasted_text_is_one_harmless_line_and_never_keys(session):
    async with running(session) as user:
        await user.send(events.Paste("q\nx"))
        assert not user.app.workspace.overlays
        await user.burst(":ad", "left")
        await user.send(events.Paste("[b]\x1b\nc\n"))
        await user.settle()
        assert user.app.prompt.text == "a[b]\\x1b cd" and user.lines[-1] == " :a[b]\\x1b cd"


async def test_history(session):
    async with running(session) as user:
        await user.burst(":pods", "enter", ":leases", "enter", "/a", "enter", ":dr", "up")
        assert user.app.prompt.text == "leases"
        await user.burst("up", "up")
        assert user.app.prompt.text == "pods"
        await user.burst("down", "down")
        assert user.app.prompt.text == "dr"
        await user.press("escape", ":nodes", "enter", "/ip", "down")  # once there is text, arrows move the cursor
        assert (user.app.prompt.text, user.app.workspace.node) == ("ip", NAMES["eks"][1])
        await user.burst("ctrl+u", "up")
        assert user.app.prompt.text == "a"


async def test_completion_of_commands_and_their_arguments(session):
    async with running(session) as user:
        await user.press(":the", "tab", " textual-")
        assert "textual-dark  textual-light" in user.text
        await user.press("tab", "tab", "enter")
        assert user.textual.theme == "textual-light"


@pytest.mark.parametrize("typed", ["shell", "remove"])
async def test_a_command_that_is_like_no_other_gets_no_suggestion(session, typed):
    async with running(session) as user:
        user.app.commands = {name: user.app.commands[name] for name in ("help", "node-lease", "remedy")}
        await user.press(f":{typed}", "enter")
        assert f"There is no command '{typed}'. :help lists" in user.text


async def test_an_unbound_key_says_so_until_the_next_key(session):
    async with running(session) as user:
        await user.press("%")
        assert "The key % does nothing. ? lists the keys." in user.text
        await user.press("?")
        assert "does nothing" not in user.text
        await user.press("c")
        assert "does nothing on this page" in user.text


async def test_a_y_that_is_held_down_confirms_nothing(monkeypatch):
    monkeypatch.setattr("inspector.ui.actions.yes_key._REPEAT_SECONDS", 3600)
    async with running(still_demo(node="worker-1")) as user:
        await user.burst("cyyy")
        await user.wait_for("Press y")
        await user.press("yyy")
        assert "Press y" in user.text and not user.app.acting.journal.entries()


async def test_no_cluster_text_reaches_a_markup_parser(tmp_path):
    nasty = "[a=b:c][/x][NotReady]"
    found = cluster(["a", "b"])
    found[0]["spec"]["providerID"] = nasty
    async with running(session_of(tmp_path, found), (160, 35)) as user:
        for keys in (["Y"], ["ctrl+f", "[a=b"], [f":compare {nasty}", "enter"], [":", nasty]):
            await user.press(*keys)
            assert nasty in user.text
            await user.press("escape")
