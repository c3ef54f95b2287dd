"""Across nodes: finding, the map, groups and comparing."""

from collections.abc import Callable
from functools import partial

from inspector.model.errors import InputError
from inspector.model.kinds import NODES, PODS, PVCS, PVS
from inspector.queries.loading import no_such
from inspector.ui.app_context import AppContext
from inspector.ui.handlers import navigation, row_pages
from inspector.ui.handlers.what_if import open_rehearsal
from inspector.ui.panes.choice import ChoicePane, Choices
from inspector.ui.panes.fleet_map import MapPane
from inspector.ui.panes.table import TablePane
from inspector.ui.tabs import tab_title
from inspector.views.base import Link, ViewContext
from inspector.views.cells import Cell, Span, Tone
from inspector.views.fleet import count_lines, group_lines, groups
from inspector.views.gaps import gaps
from inspector.views.node_row import WELL, NodeRow
from inspector.views.pages.compare import comparison
from inspector.views.pages.layout import aligned
from inspector.views.rows.fields import Field, field_named, own_field
from inspector.views.rows.filter import quoted
from inspector.views.rows.selection import GROUPINGS
from inspector.views.search import Match, search

_MOST_GROUPS = 500


def find(app: AppContext, text: str) -> None:
    def content(context: ViewContext, typed: str) -> Choices:
        matches = search(context.store, typed)
        rows: list[list[Cell]] = [
            [
                Span(each.what, Tone.DIM),
                each.name,
                (each.link and each.link.node) or "no node",
                Span(each.matched, Tone.ACCENT),
            ]
            for each in matches
        ]
        notes: list[Cell] = [Span(gap, Tone.WARN) for gap in gaps(context.store, (NODES, PODS, PVCS, PVS), context.now)]
        if typed and not matches:
            notes.append(Span("Nothing matches.", Tone.DIM))
        lines = aligned(rows, indent="")
        return Choices([(line, partial(visit, each)) for line, each in zip(lines, matches, strict=True)], [], notes)

    def visit(match: Match) -> None:
        if match.link:
            app.go(match.link)
        elif match.subject:
            row_pages.open_explanation(app, *match.subject)

    navigation.search_list(app, "Find", "find ", "a node, pod, claim, volume handle or IP address", content, text)


def fleet_map(app: AppContext) -> None:
    workspace = app.workspace
    app.open(MapPane(workspace.node_list.table, workspace.grouped_by, workspace.node, lambda node: app.go(Link(node))))


class _GroupPane(ChoicePane):
    """Totals for each group of nodes."""

    hints = (("b", "group by the next"), (":", "group COLUMN"), ("enter", "show these nodes"), ("w", "what-if"))

    def __init__(self, app: AppContext) -> None:
        super().__init__(self._groups, "Groups", live=True)
        self._app, self._workspace = app, app.workspace
        self._nodes: dict[Callable[[], None] | None, list[str]] = {}  # by the group's option

    def press(self, key: str) -> bool:
        if key == "b":
            by = self._workspace.grouped_by.name
            following = GROUPINGS[(GROUPINGS.index(by) + 1) % len(GROUPINGS) if by in GROUPINGS else 0]
            self._workspace.group_by(following)
            self.reload()
        elif key == "w":
            if not (nodes := self._nodes.get(self.chosen())):
                raise InputError("select a group that has a Node")
            open_rehearsal(self._app, nodes)
        return key in ("b", "w")

    def _groups(self, context: ViewContext) -> Choices:
        by = self._workspace.grouped_by
        self.title = f"Nodes by {by.name}"
        found = groups(self._workspace.node_list.table.readings(context), by)
        titles, *lines, total = group_lines(found, by.name)
        shows = [partial(self._show, f"-g {by.name}={group.name}") for group in found]
        names = (sorted(row.name for row in group.rows if row.node) for group in found)
        self._nodes = dict(zip(shows, names, strict=True))
        return Choices(list(zip(lines, shows, strict=True)), [titles], [total])

    def _show(self, filter_text: str) -> None:
        self._workspace.show_top("nodes")
        self._workspace.node_list.filter_by(filter_text)


def group(app: AppContext, by: str) -> None:
    """Group the table that has the keys by a field of its own, or else the nodes."""
    pane = app.workspace.table
    if by and pane.view.name != "nodes" and (field := own_field(pane.view, by)):
        _count_rows(app, pane, field)
        return
    if by:
        field_named(pane.view, app.session.store, by)  # a mistake is told with this table's columns
        app.workspace.group_by(by)
    app.open(_GroupPane(app))


def _count_rows(app: AppContext, pane: TablePane, by: Field) -> None:
    def content(context: ViewContext) -> Choices:
        found = sorted(groups(pane.table.readings(context), by), key=lambda group: -len(group.rows))
        titles, *lines = count_lines(found[:_MOST_GROUPS], by.name, pane.view)
        shows = [partial(pane.filter_by, f"{by.name}={quoted(group.name)}") for group in found]
        rest = len(found) - len(lines)
        below: list[Cell] = [Span(f"{rest:,} smaller groups are left out.", Tone.DIM)] if rest else []
        return Choices(list(zip(lines, shows, strict=False)), [titles], below)

    page = ChoicePane(content, f"{tab_title(pane.view.name)} by {by.name}")
    app.open(page)
    app.when(lambda: pane.table.settled, page.reload)


def node_names(app: AppContext) -> list[str]:
    return sorted(app.session.store.nodes)


def compare(app: AppContext, other: str) -> None:
    workspace, nodes = app.workspace, app.session.store.nodes
    marked: list[NodeRow] = workspace.node_list.marked_rows()
    first = marked[0].name if len(marked) == 2 and not other else workspace.node
    if first is None:
        raise InputError("select a node first")
    second = other or next((row.name for row in marked if row.name != first), None) or _healthy_peer(app, first)
    if second not in nodes:
        raise InputError(no_such("node", second, nodes))
    app.open_page(f"{first} and {second}: what differs", lambda context: comparison(context, first, second))


def _healthy_peer(app: AppContext, name: str) -> str:
    """The node most like this one, among the healthy ones."""
    node = app.session.store.nodes.get(name)
    labels = node.metadata.labels.items() if node else {}.items()
    rows: list[NodeRow] = [entry.row for entry in app.workspace.node_list.table.all_entries()]
    peers = [
        (row.trouble != WELL, -len(labels & row.node.metadata.labels.items()), row.name)
        for row in rows
        if row.node and row.name != name
    ]
    if not peers:
        raise InputError("there is no other node to compare with")
    return min(peers)[-1]
