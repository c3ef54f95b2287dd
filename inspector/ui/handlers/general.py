"""Help, the `:` prompt, the theme and leaving."""

from inspector.model.errors import InputError
from inspector.queries.loading import no_such
from inspector.ui.app import InspectorApp
from inspector.ui.commands import ALIASES, COMMANDS, SECTIONS, Command, keys_of
from inspector.ui.prompt import Prompt
from inspector.views.base import ViewContext
from inspector.views.catalog import APP_VIEWS, view_name
from inspector.views.cells import Cell, Span, Tone
from inspector.views.pages.data_page import data_page
from inspector.views.pages.layout import aligned, heading

_SIGNS = (
    ("✗ critical or silent", "! warning or late", "● fresh", "◆ marked"),
    ("? unknown", "… loading", "- none"),
)


def show_help(app: InspectorApp) -> None:
    def row(command: Command) -> list[Cell]:
        from inspector.ui.actions.handlers import unavailable

        why_not = unavailable(app, command.name) if command.writes and not app.session.read_only else ""
        usable = not (why_not or (command.writes and app.session.read_only))
        return [
            Span("  " + " ".join(keys_of(command, app.keys)[:2]), Tone.ACCENT if usable else Tone.DIM),
            Span(f":{command.name} {command.takes}".strip(), Tone.DIM),
            [
                Span(command.help, Tone.PLAIN if usable else Tone.DIM),
                Span(f" (unavailable: {why_not})" * bool(why_not)),
            ],
        ]

    def content(_: ViewContext) -> list[Cell]:
        order = sorted(SECTIONS.items(), key=lambda item: item[0] != "RuleContext")
        rows = [row(command) for _, commands in order for command in commands]
        lines, page = iter(aligned(rows, indent="")), list[Cell]()
        for title, commands in order:
            note = f"  Read-only, because {app.session.read_only}." * (title == "Act" and bool(app.session.read_only))
            page += [[Span(title, Tone.HEADING), Span(note, Tone.WARN)], *(next(lines) for _ in commands), ""]
        page += [Span("Tables of the whole cluster", Tone.HEADING), "  :" + " :".join(APP_VIEWS)]
        return [*page, *heading("Signs"), *aligned(_SIGNS)]

    app.workspace.close_overlays()
    app.open_page("Help", content)


def command(app: InspectorApp) -> None:
    names = [*APP_VIEWS, *(each.name for title, section in SECTIONS.items() if title != "Move" for each in section)]

    def run(text: str) -> None:
        name, _, argument = text.strip().partition(" ")
        found = COMMANDS.get(ALIASES.get(name, name))
        if found is not None and (found.takes or not argument):
            app.perform(found, argument.strip())
        elif found is not None:
            raise InputError(f":{found.name} takes no argument; it applies to the selected or marked rows")
        elif view := view_name(name, APP_VIEWS):
            app.workspace.show_top(view)
            app.workspace.upper.filter_by(argument.strip())
        elif name:
            raise InputError(no_such("command", name, names))

    app.ask(Prompt(":", run, complete=lambda text: [name for name in names if name.startswith(text)]))


def palette(app: InspectorApp) -> None:
    app.action_command_palette()


def data(app: InspectorApp) -> None:
    session = app.session
    app.open_page(
        "Data", lambda scene: data_page(scene, session.source.origin, session.read_only, session.wanted, list(app.said))
    )


def theme(app: InspectorApp, name: str) -> None:
    if app.no_color:
        raise InputError("NO_COLOR is set")
    if not name:
        app.ask_for("theme", known=sorted(app.available_themes))
    elif name in app.available_themes:
        app.theme = name
    else:
        raise InputError(no_such("theme", name, app.available_themes))


def cancel(app: InspectorApp) -> None:
    connection = app.session.connection
    if connection is not None and connection.plugin_wait is not None:
        connection.cancel_plugin()
    elif not app.cancellable:
        app.say("Nothing is under way.", keep=False)
    else:
        app.say(f"Cancelling: {', '.join(list(app.cancellable))}.", keep=False)
    for event in list(app.cancellable.values()):
        event.set()


def leave(app: InspectorApp) -> None:
    app.exit()
