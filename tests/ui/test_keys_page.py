from pathlib import Path

from inspector.config.own_commands import READY_COMMANDS
from inspector.ui.app_context import key_label
from inspector.ui.commands import COMMANDS
from inspector.views.catalog import APP_VIEWS

PAGE = Path(__file__).parents[2] / "docs" / "app.md"


def row(command):
    keys = " ".join(f"`{key_label(key)}`" for key in command.keys.split())
    return f"| {keys} | `{f'{command.name} {command.takes}'.strip()}` | {command.help} |"


def test_the_page_lists_every_command():
    listed = PAGE.read_text(encoding="utf-8").splitlines()
    assert [row(command) for command in COMMANDS.values() if row(command) not in listed] == []


def test_every_view_can_be_opened_by_its_name():
    assert set(APP_VIEWS) <= set(COMMANDS)


def test_no_key_has_two_meanings():
    keys = [key for command in COMMANDS.values() for key in command.keys.split()]
    keys += [key for command in READY_COMMANDS for key in command.key.split()]
    assert len(keys) == len(set(keys))
