"""Checks the parts of the configuration that name things in the app."""

from collections.abc import Collection

from inspector.config.file import Config
from inspector.queries.loading import no_such
from inspector.ui.commands import COMMANDS
from inspector.views.catalog import APP_VIEWS, view_named
from inspector.views.rows.columns import column_name


def unknown_names(config: Config, themes: Collection[str]) -> list[str]:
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
        check("command", name, COMMANDS, "keys", name)
    for view, columns in settings.columns.items():
        if check("view", view, APP_VIEWS, "columns", view):
            for column in columns:
                check("column", column, [*map(column_name, view_named(view).columns)], "columns", view, column)
    return problems
