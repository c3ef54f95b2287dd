"""The ready commands and those of the configuration file, as commands of the app."""

from collections.abc import Iterable

from inspector.config.own_commands import OwnCommand
from inspector.ui.app_context import AppContext, Command

SECTION = "Shell commands"


def as_commands(own_commands: Iterable[OwnCommand]) -> tuple[Command, ...]:
    return tuple(map(_as_command, own_commands))


def _as_command(own: OwnCommand) -> Command:
    def run(app: AppContext) -> None:
        from inspector.ui.actions.own_command import preview

        preview(app, own)

    return Command(own.name, own.key, own.help or "Run this command of yours", run, writes=True)
