"""Help, the `:` prompt, the palette, the theme and leaving."""

from functools import partial

from textual.fuzzy import Matcher

from inspector.model.errors import InputError
from inspector.model.suggestion import did_you_mean
from inspector.queries.loading import no_such
from inspector.ui.app_context import AppContext, Command, key_label
from inspector.ui.availability import unavailable
from inspector.ui.handlers import navigation
from inspector.ui.own_commands import SECTION
from inspector.ui.panes.choice import Choices
from inspector.ui.prompt import Prompt
from inspector.views.base import ViewContext
from inspector.views.catalog import APP_VIEWS, view_name
from inspector.views.cells import Cell, Span, Tone, plain
from inspector.views.pages.data_page import data_page
from inspector.views.pages.layout import aligned, heading

_ALIASES = {"q": "quit", "q!": "quit", "ctx": "context", "h": "help"}
_FILTERS = (
    ("gpu !spot", "Rows with the one word and without the other"),
    ("gpu|db", "Either word"),
    ("cpu>80 age<1h", "Any column, also those that ^w shows"),
    ("kernel=6.1* zone!=a", "A value, where * is any text. A node's label works too"),
    ("-l pool in (a,b)", "A label selector for the row's node"),
)
_SIGNS = (
    ("✗ critical or silent", "! warning or late", "● fresh", "◆ marked"),
    ("? unknown", "… loading, or left out", "- none"),
)


def show_help(app: AppContext) -> None:
    def content(_: ViewContext) -> list[Cell]:
        rows = [_help_row(app, command) for commands in app.sections.values() for command in commands]
        lines, page = iter(aligned(rows, indent="")), list[Cell]()
        for title, commands in app.sections.items():
            titles = [Span(title, Tone.HEADING)]
            if app.session.read_only and any(each.writes for each in commands):
                titles.append(Span(f"  Read-only, because {app.session.read_only}.", Tone.WARN))
            page += [titles, *(next(lines) for _ in commands), ""]
        return [*page[:-1], *heading("Filters"), *aligned(_FILTERS), *heading("Signs"), *aligned(_SIGNS)]

    app.workspace.close_overlays()
    app.open_page("Help", content)


def _help_row(app: AppContext, command: Command) -> list[Cell]:
    why_not = unavailable(app, command.name) if command.writes else ""
    if command in app.sections[SECTION]:  # it has its own rights, and needs no current data
        why_not = app.session.read_only or ("not in the demo" if app.session.options.demo else "")
    words = [Span(command.help, Tone.DIM if why_not else Tone.PLAIN)]
    if why_not and not app.session.read_only:
        words.append(Span(f" (unavailable: {why_not})"))
    keys = " ".join(map(key_label, app.keys_of(command.name)[:2]))
    usage = f":{command.name} {command.takes}".strip()
    return [Span(f"  {keys}", Tone.DIM if why_not else Tone.ACCENT), Span(usage, Tone.DIM), words]


def command_line(app: AppContext) -> None:
    names = list(dict.fromkeys([*APP_VIEWS, *app.commands]))

    def run(text: str) -> None:
        name, _, argument = text.strip().partition(" ")
        found = app.commands.get(_ALIASES.get(name, name))
        if found is not None and (found.takes or not argument):
            app.perform(found, argument.strip())
        elif view := view_name(name, APP_VIEWS):
            navigation.show_view(app, argument.strip(), name=view)
        elif found is not None:
            raise InputError(f":{found.name} takes no argument; it applies to the selected or marked rows")
        elif name:
            raise InputError(f"there is no command {name!r}.{did_you_mean(name, names) or ' :help lists them all.'}")

    def complete(text: str) -> list[str]:
        name, space, argument = text.partition(" ")
        if not space:
            return [each for each in names if each.startswith(name)]
        found = app.commands.get(_ALIASES.get(name, name))
        known = found.complete(app) if found and found.complete else ()
        return [f"{name} {each}" for each in known if each.startswith(argument)]

    app.ask(Prompt(":", run, complete=complete, history="command"))


def palette(app: AppContext) -> None:
    commands = list(app.commands.values())
    rows: list[list[Cell]] = [
        [each.name, Span(key_label(next(iter(app.keys_of(each.name)), "")), Tone.ACCENT), Span(each.help, Tone.DIM)]
        for each in commands
    ]
    entries = list(zip(commands, aligned(rows, indent=""), strict=True))

    def choices(_: ViewContext, text: str) -> Choices:
        ranked = [(_match(text.strip().lower(), command, line), command, line) for command, line in entries]
        ranked = sorted((each for each in ranked if any(each[0])), key=lambda each: each[0], reverse=True)
        notes: list[Cell] = [] if ranked else [Span("No command matches.", Tone.DIM)]
        return Choices([(line, partial(app.perform, command)) for _, command, line in ranked], notes)

    navigation.search_list(app, "Commands", "command ", "a command's name, or words of its description", choices)


def _match(text: str, command: Command, line: Cell) -> tuple[bool, bool, bool, float]:
    """How well a command fits what was typed; the greatest is the best."""
    has_words = all(word in plain(line).lower() for word in text.split())
    fuzzy = Matcher(text).match(command.name) if text else 0.0
    return command.name == text, command.name.startswith(text), has_words, fuzzy


def data(app: AppContext) -> None:
    session = app.session

    def content(context: ViewContext) -> list[Cell]:
        return data_page(context, session.source.origin, session.read_only, session.wanted, list(app.said))

    app.open_page("Data", content)


def theme(app: AppContext, name: str) -> None:
    if app.textual.no_color:
        raise InputError("the colours cannot be changed, because NO_COLOR is set")
    if not name:
        app.ask_for("theme")
    elif name in themes(app):
        app.textual.theme = name
    else:
        raise InputError(no_such("theme", name, themes(app)))


def themes(app: AppContext) -> list[str]:
    return sorted(app.textual.available_themes)


def cancel(app: AppContext) -> None:
    connection, labels = app.session.connection, app.work.labels()
    if connection is not None and connection.plugin_wait is not None:
        connection.cancel_plugin()
    elif labels:
        app.say(f"Cancelling: {', '.join(labels)}.", keep=False)
    else:
        app.say("Nothing is under way.", keep=False)
    app.work.cancel_all()


def leave(app: AppContext) -> None:
    app.textual.exit()
