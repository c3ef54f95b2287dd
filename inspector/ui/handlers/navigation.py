"""The cursor, the tabs and the links."""

from collections.abc import Callable
from functools import partial

from inspector.ui.app_context import AppContext, key_label
from inspector.ui.handlers import fit, row_pages
from inspector.ui.panes.base import FAR
from inspector.ui.panes.choice import ChoicePane, Choices
from inspector.ui.panes.table import TablePane
from inspector.ui.prompt import Prompt
from inspector.ui.tabs import CLUSTER_VIEWS, NODE_TABS, TOP_TABS
from inspector.views.base import Link, ViewContext
from inspector.views.cells import Cell, Span, Tone
from inspector.views.pages.layout import aligned


def _move(app: AppContext, by: int) -> None:
    workspace = app.workspace
    if workspace.focused is workspace.upper:
        workspace.unpin()
    workspace.focused.move(by)


def down(app: AppContext) -> None:
    _move(app, 1)


def up(app: AppContext) -> None:
    _move(app, -1)


def top(app: AppContext) -> None:
    _move(app, -FAR)


def bottom(app: AppContext) -> None:
    _move(app, FAR)


def page_down(app: AppContext) -> None:
    _move(app, app.workspace.focused.page_size)


def page_up(app: AppContext) -> None:
    _move(app, -app.workspace.focused.page_size)


def left(app: AppContext) -> None:
    app.workspace.focused.shift(-1)


def right(app: AppContext) -> None:
    app.workspace.focused.shift(1)


def follow(app: AppContext) -> None:
    workspace, pane = app.workspace, app.workspace.focused
    if isinstance(pane, ChoicePane):
        pane.load(app.session.scene())
        if chosen := pane.chosen():
            workspace.overlays.pop().close()
            chosen()
        return
    if not isinstance(pane, TablePane) or (entry := pane.selected) is None:
        return
    if pane is workspace.node_list:
        pane.anchor()
        workspace.lower_focused = True
    elif link := pane.view.link(entry.row, app.session.scene()):
        app.go(link)
    elif pane is workspace.upper and entry.node:
        app.go(Link(entry.node, pane.view.name, entry.id[1]) if pane.view.name in NODE_TABS else Link(entry.node))
    elif pane.view.name in ("pending", "pods"):  # a pod without a node
        fit.fit(app)
    else:
        row_pages.info(app)


def back(app: AppContext) -> None:
    workspace, pane = app.workspace, app.workspace.focused
    if workspace.overlays:
        workspace.overlays.pop().close()
    elif workspace.arrived_by_link and not (pane.filter_text and workspace.lower_focused):
        workspace.back()
    elif pane.filter_text:
        pane.filter_by("")
    elif workspace.lower_focused:
        workspace.lower_focused = False
    elif isinstance(pane, TablePane) and pane.marks:
        pane.marks.clear()
    else:
        workspace.show_top(TOP_TABS[0])


def other_pane(app: AppContext) -> None:
    if not app.workspace.overlays:
        app.workspace.upper.anchor()
        app.workspace.lower_focused ^= True


def next_tab(app: AppContext) -> None:
    _turn(app, 1)


def previous_tab(app: AppContext) -> None:
    _turn(app, -1)


def _turn(app: AppContext, by: int) -> None:
    current = app.workspace.top_tab
    app.workspace.show_top(TOP_TABS[(TOP_TABS.index(current) + by) % len(TOP_TABS) if current in TOP_TABS else 0])


def zoom(app: AppContext) -> None:
    app.workspace.zoomed ^= True


def node_tab(app: AppContext, name: str) -> None:
    workspace = app.workspace
    workspace.close_overlays()
    workspace.node_tab = name
    if not workspace.split:
        workspace.lower_focused = True


def show_view(app: AppContext, text: str, *, name: str) -> None:
    """Show a view for the whole cluster, with `text` as its filter."""
    app.workspace.show_top(name)
    app.workspace.upper.filter_by(text)


def choose_view(app: AppContext) -> None:
    rows: list[list[Cell]] = [
        [name, Span(" ".join(map(key_label, app.keys_of(name))), Tone.ACCENT), Span(each.help, Tone.DIM)]
        for name, each in CLUSTER_VIEWS.items()
    ]
    lines = dict(zip(CLUSTER_VIEWS, aligned(rows, indent=""), strict=True))

    def choices(_: ViewContext, text: str) -> Choices:
        text = text.strip().lower()
        names = [name for name, each in CLUSTER_VIEWS.items() if text in f"{name} {each.help}".lower()]
        names.sort(key=lambda name: not name.startswith(text))
        notes: list[Cell] = [] if names else [Span("No table matches.", Tone.DIM)]
        return Choices([(lines[name], partial(app.workspace.show_top, name)) for name in names], notes)

    search_list(app, "Tables of the cluster", "table ", "the first letters of a name", choices)


def search_list(
    app: AppContext, title: str, label: str, hint: str, search: Callable[[ViewContext, str], Choices], text: str = ""
) -> None:
    """Open a list that follows what is typed into a prompt. Enter chooses from it."""

    def choose(_: str) -> None:
        pane.load(app.session.scene())
        if pane.chosen():
            follow(app)
        else:
            back(app)

    pane = ChoicePane(lambda context: search(context, prompt.text), title)
    prompt = Prompt(label, choose, text, lambda _: pane.reload(), partial(back, app), hint=hint, moves_cursor=True)
    app.open(pane)
    app.ask(prompt)
