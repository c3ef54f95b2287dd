import re

import pytest

from inspector.config.file import find_config
from tests.ui.driver import running, still_demo


@pytest.fixture
def config():
    path = find_config(None).path
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


async def test_theme_columns_and_keys(config):
    config.write_text('theme = "nord"\n[columns]\nnodes = ["name", "kernel", "pods"]\n[keys]\nmap = "M"\n')
    async with running(still_demo()) as app:
        assert app.textual.theme == "nord"
        assert re.fullmatch(" NAME +KERNEL +PODS", app.lines[2])
        await app.press("m")
        assert "Map" not in app.text
        await app.press("M")
        assert "Map: health" in app.text


async def test_an_unknown_name_is_given_with_its_line(config):
    config.write_text('\n[columns]\nnodes = ["name", "kernal"]\n')
    async with running(still_demo(), (200, 35)) as app:
        await app.wait_for("line 3: there is no column 'kernal'. Did you mean kernel?")


async def test_a_reload_can_only_tighten(config):
    config.write_text("")
    async with running(still_demo(), (200, 35)) as app:
        assert "READ-ONLY" not in app.text
        config.write_text('read-only = ["dem*"]\n')
        await app.wait_for("READ-ONLY")
        config.write_text('theme = "nord"\n')
        await app.wait_for(lambda: app.textual.theme == "nord")
        assert "READ-ONLY" in app.text
        assert app.app.strictest_config.settings.read_only == ("dem*",)


async def test_a_mistake_keeps_the_settings_and_stops_writes(config):
    config.write_text('theme = "nord"\n')
    async with running(still_demo(), (200, 35)) as app:
        config.write_text('theme = "gruvbox"\nreadonly = ["*"]\n')
        await app.wait_for("line 2: unknown setting `readonly`")
        assert app.textual.theme == "nord" and "READ-ONLY" in app.lines[0]
