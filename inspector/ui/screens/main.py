"""The main screen: a table of the cluster above, and the selected node below."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget

from inspector.ui.app_context import AppContext
from inspector.ui.captions import note, status, title_rule
from inspector.ui.lines import BLANK, Line, spread, width_of
from inspector.ui.panes.page import PagePane
from inspector.ui.screens.base import AppScreen, set_display
from inspector.ui.tabs import NODE_TABS, TOP_TABS, tab_title
from inspector.ui.widgets.line_view import LineView
from inspector.ui.widgets.pane_view import PaneView

if TYPE_CHECKING:
    from inspector.ui.widgets.tab_bar import TabBar

_SPLIT_HEIGHT = 28  # with fewer lines, one pane shows at a time
_ALL_TABS_WIDTH = 120  # with fewer columns, the tabs scroll
_STATUS_STEP = 7  # the status grows by this many cells, so that it seldom needs a new layout


class MainScreen(AppScreen):
    """Both panes with their tabs, or on a small screen the one that has the keys."""

    def __init__(self, state: AppContext) -> None:
        super().__init__(state)
        self.upper_view = PaneView(state, lambda: state.workspace.upper, self._upper_note)
        self.lower_view = PaneView(state, lambda: state.workspace.lower, self._lower_note)
        self._status = LineView(self._draw_status, id="status")
        self._node_title = LineView(self._draw_node_title, id="node-title")
        self._top_row = Horizontal(self._status, id="top-tabs")
        self._node_row = Horizontal(id="node-tabs")
        self._upper = Vertical(self._top_row, self.upper_view, id="upper")
        self._lower = Vertical(self._node_title, self._node_row, self.lower_view, id="lower")
        self._tab_bars: tuple[TabBar, TabBar] | None = None
        self._status_width = _STATUS_STEP

    def compose_body(self) -> Iterable[Widget]:
        self._arrange_panes()
        return self._upper, self._lower

    async def mount_controls(self) -> None:
        from inspector.ui.widgets.tab_bar import TabBar

        workspace, later = self.state.workspace, self.state.later
        top_labels = {name: Content(tab_title(name)) for name in TOP_TABS}
        node_labels = {
            name: Content.assemble((tab.key, "bold"), f" {tab_title(name)}") for name, tab in NODE_TABS.items()
        }
        top = TabBar(top_labels, workspace.top_tab, partial(later, self._choose_top_tab))
        node = TabBar(node_labels, workspace.node_tab, partial(later, self._choose_node_tab))
        await self._top_row.mount(top)
        await self._node_row.mount(node)
        await super().mount_controls()
        self._tab_bars = top, node

    def update_body(self) -> None:
        self._arrange_panes()
        if self._upper.display:
            self.upper_view.repaint()
            self._fit_status()
            self._status.repaint()
        if self._lower.display:
            self.lower_view.repaint()
            self._node_title.repaint()

    def update_controls(self) -> None:
        if self._tab_bars is not None:
            (top, node), workspace = self._tab_bars, self.state.workspace
            top.show_current(workspace.top_tab, tab_title(workspace.top_tab), has_keys=not workspace.lower_focused)
            node.show_current(workspace.node_tab, tab_title(workspace.node_tab), has_keys=workspace.lower_focused)

    def _arrange_panes(self) -> None:
        workspace = self.state.workspace
        self.set_class(self.app.size.width < _ALL_TABS_WIDTH, "-narrow")
        workspace.split = self.app.size.height >= _SPLIT_HEIGHT and not workspace.zoomed
        set_display(self._upper, workspace.split or not workspace.lower_focused)
        set_display(self._lower, workspace.split or workspace.lower_focused)
        set_display(self._node_row, workspace.node is not None or workspace.upper is workspace.node_list)

    def _fit_status(self) -> None:
        width = (width_of(status(self.state.workspace.upper)) // _STATUS_STEP + 1) * _STATUS_STEP
        if width != self._status_width:
            self._status.styles.width = self._status_width = width

    def _choose_top_tab(self, name: str) -> None:
        self.state.prompt = None
        self.state.workspace.show_top(name)

    def _choose_node_tab(self, name: str) -> None:
        self.state.prompt = None
        self.state.workspace.node_tab, self.state.workspace.lower_focused = name, True

    def _draw_status(self, width: int, height: int) -> list[Line]:
        return [Line(spread([], status(self.state.workspace.upper), width))]

    def _draw_node_title(self, width: int, height: int) -> list[Line]:
        workspace = self.state.workspace
        return [title_rule(workspace.node or "The selected row", workspace.lower, width)]

    def _upper_note(self, width: int) -> list[Line]:
        return [] if self.state.workspace.split else self._steady_note(width)

    def _lower_note(self, width: int) -> list[Line]:
        workspace = self.state.workspace
        if not isinstance(workspace.lower, PagePane):
            return self._steady_note(width)
        # Alone on a small screen, a page needs the room more.
        return [] if not workspace.split or self._page_has_the_note() else note(workspace, width, self._note_height())

    def _page_has_the_note(self) -> bool:
        workspace = self.state.workspace
        if workspace.node is None:
            return True
        if not NODE_TABS[workspace.node_tab].shows_findings:
            return False
        if workspace.upper is workspace.node_list:
            return True
        first = list(workspace.selected().findings[:1])
        return bool(first) and first == list(self.state.session.auditor.concerning(workspace.node)[:1])

    def _steady_note(self, width: int) -> list[Line]:
        """The note at its full height, so that a table keeps its size while the cursor passes rows without one."""
        lines = note(self.state.workspace, width, self._note_height())
        return [BLANK] * (self._note_height() - len(lines)) + lines

    def _note_height(self) -> int:
        if self.app.size.height < 16:
            return 0
        return 4 if self.app.size.height < 44 else 5
