"""Applies the parts of the configuration that concern the app, at the start and on each change of the file."""

from collections.abc import Collection, Mapping

from textual.app import App

from inspector.config.file import Config
from inspector.config.own_commands import READY_COMMANDS
from inspector.config.read_only import strictest
from inspector.model.errors import InputError
from inspector.queries.loading import no_such
from inspector.queries.opening import tighten
from inspector.ui.app_context import AppContext, Command
from inspector.ui.own_commands import SECTION, as_commands
from inspector.views.catalog import APP_VIEWS, view_named
from inspector.views.rows.columns import column_name


def apply_theme(textual: App[None], config: Config) -> None:
    if textual.no_color:
        textual.theme = "ansi-dark"
    elif config.settings.theme in textual.available_themes:
        textual.theme = config.settings.theme


def apply_keys(app: AppContext, config: Config) -> None:
    """Add the user's commands, bind the keys, and report every name in the file that the app does not know."""
    from inspector.ui.commands import SECTIONS  # not before the first rows

    built_in = {each.name: each for section in SECTIONS.values() for each in section}
    own = {each.name: each for each in as_commands(config.settings.command)}
    for name in own.keys() & built_in.keys():
        del own[name]
        app.session.notify(
            f"{config.where('command', name)}: the app has a command {name} already. Choose another name."
        )
    shell = {each.name: each for each in as_commands(READY_COMMANDS) if each.name not in own} | own
    app.sections = {**SECTIONS, SECTION: tuple(shell.values())}
    app.commands = built_in | shell  # of two with one key, the later wins
    app.keys = keymap(app.commands, config.settings.keys)
    for problem in _unknown_names(config, app.textual.available_themes, app.commands):
        app.session.notify(problem)


def reload(app: AppContext, config: Config) -> None:
    tighten(app.session, config)
    app.strictest_config = strictest(app.strictest_config, config)
    if config.mistake:
        raise InputError(f"{config.mistake}. The earlier settings stay, and this run is now read-only.")
    app.say(f"Reloaded {config.path}")
    apply_theme(app.textual, config)
    apply_keys(app, config)
    app.workspace.invalidate()


def keymap(commands: Mapping[str, Command], configured: Mapping[str, str]) -> dict[str, Command]:
    """The commands by key. Keys from the configuration replace a command's own, and win over another's."""
    keys = {key: each for each in commands.values() if each.name not in configured for key in each.keys.split()}
    for name, given in configured.items():
        if name in commands:
            keys.update(dict.fromkeys(given.split(), commands[name]))
    return keys


def _unknown_names(config: Config, themes: Collection[str], commands: Collection[str]) -> list[str]:
    """One message for each theme, command, view or column that does not exist. The rest still applies."""
    settings = config.settings
    problems = []

    def check(what: str, name: str, known: Collection[str], *path: str) -> bool:
        if name not in known:
            problems.append(f"{config.where(*path)}: {no_such(what, name, known)}")
        return name in known

    if settings.theme:
        check("theme", settings.theme, themes, "theme")
    for name in settings.keys:
        check("command", name, commands, "keys", name)
    for view, columns in settings.columns.items():
        if check("view", view, APP_VIEWS, "columns", view):
            for column in columns:
                check("column", column, [*map(column_name, view_named(view).columns)], "columns", view, column)
    return problems
