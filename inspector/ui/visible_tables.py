"""Keeps the rows of the tables on the screen current, on behalf of the live loop."""

import time

from inspector.model.kinds import PODS
from inspector.ui.workspace import Workspace

_FIRST_ROWS_SECONDS = 0.01
_WHILE_LOADING_SECONDS = 0.1


class VisibleTables:
    """The workspace's tables, as `queries.live.Tables`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._visible_due = 0.0

    @property
    def nodes_are_listed(self) -> bool:
        return self._workspace.node_list.table.settled

    def refresh(self, seconds: float) -> bool:
        """With no seconds, as after a key, it still does the rows on the screen."""
        workspace, session = self._workspace, self._workspace.session
        # While pods stream in, every node changes again and again, and only those on screen are worth redoing.
        all_have_rows = workspace.node_list.table.total >= len(session.store.nodes)
        only_visible = all_have_rows and session.is_loading([PODS]) and workspace.upper is workspace.node_list
        if only_visible and seconds:
            if time.monotonic() < self._visible_due:
                return False
            self._visible_due = time.monotonic() + _WHILE_LOADING_SECONDS
        context, deadline = session.scene(), time.monotonic() + (0.0 if only_visible else seconds)
        workspace.refresh_short_names()
        panes = workspace.live_tables()
        for pane in panes:
            # A table that was just opened needs enough rows to fill the screen.
            extra = _FIRST_ROWS_SECONDS if pane.table.revision == 0 else 0.0
            pane.refresh(context, deadline + extra)
        return not only_visible and not all(pane.table.settled for pane in panes)

    def anchor_cursors(self) -> None:
        """Tie each cursor to its row. Until the findings are in, the worst row is unknown and it waits at the top."""
        for pane in self._workspace.live_tables():
            if pane.anchored or pane.view.newest_first:
                continue
            if pane.table.settled and not self._workspace.session.is_loading(pane.view.kinds):
                pane.anchor()
