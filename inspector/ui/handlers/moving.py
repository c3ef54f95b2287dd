"""The cursor, the tabs and the links."""

from inspector.ui.app import InspectorApp
from inspector.ui.handlers import looking
from inspector.ui.panes.base import FAR
from inspector.ui.panes.choice import ChoicePane
from inspector.ui.panes.table import TablePane
from inspector.ui.tabs import NODE_TABS, TOP_TABS
from inspector.views.base import Link


def _move(app: InspectorApp, by: int) -> None:
    workspace = app.workspace
    if workspace.focused is workspace.upper:
        workspace.unpin()
    workspace.focused.move(by)


def down(app: InspectorApp) -> None:
    _move(app, 1)


def up(app: InspectorApp) -> None:
    _move(app, -1)


def top(app: InspectorApp) -> None:
    _move(app, -FAR)


def bottom(app: InspectorApp) -> None:
    _move(app, FAR)


def page_down(app: InspectorApp) -> None:
    _move(app, app.workspace.focused.page_size)


def page_up(app: InspectorApp) -> None:
    _move(app, -app.workspace.focused.page_size)


def left(app: InspectorApp) -> None:
    app.workspace.focused.shift(-1)


def right(app: InspectorApp) -> None:
    app.workspace.focused.shift(1)


def follow(app: InspectorApp) -> None:
    workspace, pane = app.workspace, app.workspace.focused
    if isinstance(pane, ChoicePane):
        if chosen := pane.chosen():
            workspace.overlays.pop().close()
            chosen()
        return
    if not isinstance(pane, TablePane) or (entry := pane.selected) is None:
        return
    if pane is workspace.node_list:
        pane.anchored = workspace.lower_focused = True
    elif link := pane.view.link(entry.row, app.session.scene()):
        app.go(link)
    elif pane is workspace.upper and entry.node:
        app.go(Link(entry.node, pane.view.name, entry.id[1]) if pane.view.name in NODE_TABS else Link(entry.node))
    else:
        looking.info(app)


def back(app: InspectorApp) -> None:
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


def other_pane(app: InspectorApp) -> None:
    if not app.workspace.overlays:
        app.workspace.upper.anchored = True
        app.workspace.lower_focused ^= True


def next_tab(app: InspectorApp) -> None:
    _turn(app, 1)


def previous_tab(app: InspectorApp) -> None:
    _turn(app, -1)


def _turn(app: InspectorApp, by: int) -> None:
    current = app.workspace.top_tab
    app.workspace.show_top(TOP_TABS[(TOP_TABS.index(current) + by) % len(TOP_TABS) if current in TOP_TABS else 0])


def zoom(app: InspectorApp) -> None:
    app.workspace.zoomed ^= True


def node_tab(app: InspectorApp, name: str) -> None:
    workspace = app.workspace
    workspace.close_overlays()
    workspace.node_tab = name
    workspace.lower_focused |= not app.frame.split
