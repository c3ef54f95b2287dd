"""Where the user is: which tabs, which node, which pane has the keys, and the way back."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from inspector.audit.finding import Finding
from inspector.background.time_share import TimeShare
from inspector.model.kinds import NODES, PODS, AnyKind
from inspector.model.meta import NO_NODE
from inspector.queries.session import Session
from inspector.ui.panes.base import Pane
from inspector.ui.panes.page import PagePane
from inspector.ui.panes.table import TablePane
from inspector.ui.tabs import NODE_TABS, TOP_TABS
from inspector.views.base import Column, Link, View, ViewContext, Want
from inspector.views.catalog import APP_VIEWS, view_name, view_named
from inspector.views.cells import Cell, Span, Tone
from inspector.views.rows.columns import chosen_columns
from inspector.views.rows.fields import field_named
from inspector.views.rows.live_table import RowId, TableRow
from inspector.views.rows.names import short_names
from inspector.views.rows.selection import Selection
from inspector.views.usage import fallback_wants

_REST_PER_NAMING = 20  # so that naming thousands of nodes takes a small share of the time while they arrive


@dataclass(frozen=True)
class Selected:
    """What an action or a question applies to."""

    node: str | None
    view: View[Any] | None  # of the row; a node's pages count as its row in the table above
    row: Any
    subject: tuple[AnyKind, str] | None
    findings: Sequence[Finding]
    marked: list[Any]  # rows of the same table
    nodes: list[str]  # the marked nodes, or else the selected one


@dataclass(frozen=True)
class _Visit:
    """A place that Esc can return to."""

    top_tab: str
    top_row: RowId | None
    pinned: str | None
    node_tab: str
    lower_row: RowId | None
    lower_focused: bool


class Workspace:
    """The panes of one session. A pane is made when it is first asked for."""

    def __init__(self, session: Session, labels: Sequence[str] = ()) -> None:
        self.session, self.labels = session, list(labels)
        self.top_tab, self.node_tab = TOP_TABS[0], "overview"
        self.lower_focused = False
        self.zoomed = False
        self.split = True  # both panes are on the screen
        self.untouched = True  # no key has been pressed
        self.short_names: dict[str, str] = {}
        self._changed_nodes = session.store.subscribe([NODES, PODS])  # without Nodes, pods still name them
        self._named: set[str] = set()
        self._naming = TimeShare(_REST_PER_NAMING)
        self.overlays: list[Pane] = []
        self.grouped_by = field_named(view_named("nodes"), session.store, "zone")
        self.kept_cursors: list[tuple[TablePane, RowId]] = []  # while a recording is rewound
        self._uppers: dict[str, TablePane] = {}
        self._lowers: dict[str, Pane] = {}
        self._history: deque[_Visit] = deque(maxlen=100)
        self._pinned: str | None = None  # the node that a link led to, which a filter may hide above
        self._page_subject: object = None  # the node that the lower pages are about, or the row that has none
        if session.options.node:
            self._pinned = session.options.node
            self.node_list.select((self._pinned, self._pinned))

    @property
    def node_list(self) -> TablePane:
        return self._upper("nodes")

    @property
    def upper(self) -> TablePane:
        return self._upper(self.top_tab)

    @property
    def node(self) -> str | None:
        entry = self.upper.selected
        return self._pinned or (entry.node if entry and entry.node != NO_NODE else None)

    @property
    def lower(self) -> Pane:
        node, tab = self.node, NODE_TABS[self.node_tab]
        entry = None if node else self.upper.selected
        subject = node or (entry and (self.top_tab, entry.id))
        if subject != self._page_subject:
            self._page_subject = subject
            self._lowers = {name: pane for name, pane in self._lowers.items() if isinstance(pane, TablePane)}
        name = tab.name if node else ""
        pane = self._lowers.get(name)
        if pane is None:
            pane = self._lowers[name] = self._new_lower(node)
        elif isinstance(pane, TablePane) and pane.table.selection.node != node:
            pane.show_node(self.session.scene(), self._selection(node))
        return pane

    @property
    def focused(self) -> Pane:
        return self.overlays[-1] if self.overlays else self.lower if self.lower_focused else self.upper

    @property
    def table(self) -> TablePane:
        """The table whose row is meant, also while a page has the keys."""
        lower = self.lower
        return lower if self.lower_focused and isinstance(lower, TablePane) else self.upper

    def live_tables(self) -> list[TablePane]:
        """The node list is always kept current: the header's state and the map depend on it."""
        panes = (self.lower, self.upper, self.node_list, *self.overlays[-1:])
        return list(dict.fromkeys(pane for pane in panes if isinstance(pane, TablePane)))

    def group_by(self, name: str) -> None:
        """Choose how the groups and the map divide the nodes."""
        self.grouped_by = field_named(view_named("nodes"), self.session.store, name)

    def invalidate(self) -> None:
        for pane in (*self._uppers.values(), *self._lowers.values(), *self.overlays):
            pane.invalidate()

    def refresh_short_names(self) -> None:
        store = self.session.store
        if not self._changed_nodes or not self._naming.is_due:
            return
        if any(name not in self._named and store.mentions_node(name) for name in store.take(self._changed_nodes)):
            with self._naming.running():
                self._named = store.node_names()
                self.short_names = short_names(self._named)
            self.invalidate()

    def wants(self) -> list[Want]:
        """What the visible tabs need."""
        view, lower, node = self.upper.view, self.lower, self.node
        wants = view.wants(None) + view.usage_wants(None) + fallback_wants(self.session.store, node)
        wants += [want for pane in self.overlays for want in pane.wants]
        if isinstance(lower, TablePane):
            return wants + lower.view.wants(node) + lower.view.usage_wants(node)
        return wants + (NODE_TABS[self.node_tab].wants(node) if node else [])

    def selected(self) -> Selected:
        pane, node, context = self.table, self.node, self.session.scene()
        entry: TableRow | None = pane.selected
        marked_nodes = sorted(name for name, _ in self.node_list.marks) if pane is self.node_list else []
        nodes = marked_nodes or ([node] if node else [])
        # On a node's page, or where a link led past the filter, the node itself is meant.
        on_page = pane is self.upper and (self.lower_focused or self._pinned)
        if node and (entry is None or (on_page and entry.id != (node, node))):
            return Selected(node, None, None, (NODES, node), context.auditor.concerning(node), [], [node])
        if entry is None:
            return Selected(None, None, None, None, (), [], nodes)
        view, marked = pane.view, pane.marked_rows()
        return Selected(
            node, view, entry.row, view.subject(entry.row), view.findings(entry.row, context), marked, nodes
        )

    @property
    def arrived_by_link(self) -> bool:
        return bool(self._history)

    def unpin(self) -> None:
        """The user moves on above: the lower pane follows the cursor again, and the way back is forgotten."""
        self._pinned = None
        self._history.clear()

    def show_top(self, name: str) -> None:
        self.close_overlays()
        self.unpin()
        self.top_tab, self.lower_focused = name, False
        if name in NODE_TABS and self.node_tab == name:
            self.node_tab = "overview"

    def go(self, link: Link) -> None:
        self.close_overlays()
        self._remember()
        if link.node == NO_NODE:
            self.top_tab = view_name(link.tab, APP_VIEWS) or self.top_tab
            self._pinned, self.lower_focused = None, False
            self.upper.select((NO_NODE, link.row))
            return
        self.top_tab, self._pinned, self.lower_focused = "nodes", link.node, True
        self.node_tab = link.tab if link.tab in NODE_TABS else "overview"
        self.node_list.select((link.node, link.node))
        lower = self.lower
        if isinstance(lower, TablePane) and link.row:
            lower.filter_by("")
            lower.show_only_faults(False)
            lower.select((link.node, link.row))

    def _remember(self) -> None:
        upper, lower = self.upper.selected, self.lower
        below = lower.selected if isinstance(lower, TablePane) else None
        self._history.append(
            _Visit(
                self.top_tab,
                upper.id if upper else None,
                self._pinned,
                self.node_tab,
                below.id if below else None,
                self.lower_focused,
            )
        )

    def back(self) -> None:
        visit = self._history.pop()
        self.top_tab, self._pinned, self.node_tab = visit.top_tab, visit.pinned, visit.node_tab
        self.lower_focused = visit.lower_focused
        if visit.top_row:
            self.upper.select(visit.top_row)
        lower = self.lower
        if visit.lower_row and isinstance(lower, TablePane):
            lower.select(visit.lower_row)

    def close_overlays(self) -> None:
        while self.overlays:
            self.overlays.pop().close()

    def _upper(self, name: str) -> TablePane:
        if name not in self._uppers:
            self._uppers[name] = self._table(view_named(name), None)
        return self._uppers[name]

    def _new_lower(self, node: str | None) -> Pane:
        tab = NODE_TABS[self.node_tab]
        if node is None:
            return PagePane(self._no_node, short_names=lambda: self.short_names)
        if page := tab.page:
            return PagePane(lambda context: page(context, node), short_names=lambda: self.short_names)
        return self._table(view_named(tab.name), node)

    def _no_node(self, context: ViewContext) -> list[Cell]:
        """What the lower pane shows in place of a node: all of the selected row."""
        if entry := self.upper.selected:
            from inspector.views.pages.row_page import row_page  # not before the first rows

            return row_page(self.upper.view, entry.row, context)
        return [Span("No node is selected. Esc goes back.", Tone.DIM)] if self.lower_focused else []

    def _table(self, view: View[Any], node: str | None) -> TablePane:
        session = self.session

        def columns(wide: bool) -> list[Column[Any]]:
            settings = session.config.settings
            return chosen_columns(view, session.store, settings, wide=wide, one_node=bool(node), labels=self.labels)

        return TablePane(view, session.scene, self._selection(node), columns, lambda: self.short_names)

    def _selection(self, node: str | None) -> Selection:
        # A link may lead to a node outside -l.
        return self.session.selection() if node is None else Selection(node, None, self.session.options.namespace)
