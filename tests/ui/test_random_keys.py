"""Random keys, pastes and clicks that arrive in bursts never end the app, and never change a cluster unasked."""

import random
from pathlib import Path

import pytest
from textual import events

from inspector.config.file import find_config
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from inspector.ui.commands import COMMANDS
from inspector.ui.screens.main import MainScreen
from tests.ui.driver import key_events, running, still_demo
from tests.ui.small_cluster import NAMES, cluster, session_of

RECORDING = Path(__file__).parents[1] / "files/recording/version-1.jsonl"
MODES = {
    "demo": lambda _: open_session(Options(demo=True), follow=True, writes=True),
    "read-only": lambda _: still_demo(read_only=True),
    "file": lambda folder: session_of(folder, cluster(NAMES["gke"])),
    "recording": lambda _: open_session(Options(paths=(str(RECORDING),)), follow=True),
}
# No "/" or "~" is ever typed, so that whatever is saved stays in the test's folder.
FILTER = "ctrl+g"
KEYS = [key for each in COMMANDS.values() for key in each.keys.split() if key != "/"]
KEYS += [FILTER, "y", "y", "n", "w", "backspace", "delete", "ctrl+k", "é", "漢"]
KEYS += ["enter", "escape", "down"] * 8
OPENINGS = [["ctrl+p"], ["ctrl+p", "enter", "enter"], [FILTER], [":"], ["ctrl+f"], ["c"], ["D"], ["L"], ["F"], ["l"]]
SIZES = [(120, 35), (80, 24), (40, 10)]


def burst(chance, size):
    messages = [*key_events(*chance.choice(OPENINGS))] if chance.random() < 0.5 else []
    for _ in range(chance.randint(2, 12)):
        luck = chance.random()
        if luck < 0.04:
            messages.append(events.Paste("a=b [red]\x1b[0m\nq"))
        elif luck < 0.1:
            x, y = chance.randrange(size[0]), chance.randrange(size[1])
            kinds = chance.choice([(events.MouseDown, events.MouseUp), (events.MouseScrollDown,)])
            messages += [kind(None, x, y, 0, 0, 1, False, False, False, screen_x=x, screen_y=y) for kind in kinds]
        elif luck < 0.2:
            messages += key_events("escape", f":{chance.choice(list(COMMANDS))}", "enter")
        else:
            messages += key_events(chance.choice(KEYS))
    return messages


async def type_at_random(mode, seed, bursts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SSH_CONNECTION", "set, so that no desktop clipboard is touched")
    config = find_config(None).path
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(f'[keys]\nfilter = "{FILTER}"\n')
    chance, size = random.Random(f"{mode} {seed}"), SIZES[seed % len(SIZES)]
    async with running(MODES[mode](tmp_path), size) as user:
        monkeypatch.setattr(user.textual, "exit", lambda **_: None)  # a failure is still noted, and q goes on
        for _ in range(bursts):
            await user.send(*burst(chance, size))
            await user.painted()
            assert [strip.cell_length for strip in user.strips] == [size[0]] * size[1]
            assert not any("\x1b" in line for line in user.lines)
        await user.do(user.app.work.cancel_all)
        await user.wait_for(lambda: user.app.work.wait(0))
        await user.press("escape")
        await user.press(":nodes", "enter")
        assert isinstance(user.textual.screen, MainScreen) and len(user.textual.screen_stack) == 1
        assert mode == "demo" or not user.app.acting.journal.entries()


@pytest.mark.parametrize(("seed", "mode"), list(enumerate(MODES)))
async def test_bursts(mode, seed, tmp_path, monkeypatch):
    await type_at_random(mode, seed, 25, tmp_path, monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10, 13))
@pytest.mark.parametrize("mode", MODES)
async def test_many_bursts(mode, seed, tmp_path, monkeypatch):
    await type_at_random(mode, seed, 80, tmp_path, monkeypatch)
