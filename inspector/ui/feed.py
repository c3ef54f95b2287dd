"""Moves data to the screen in short slices, so that keys are answered in between."""

import time

from inspector.model.coverage import LOADING
from inspector.model.kinds import CORE_KINDS, NODES, PODS
from inspector.queries.auditing import aim_auditor
from inspector.queries.loading import no_such
from inspector.queries.session import Session
from inspector.ui.collector import Collector
from inspector.ui.demand import AUDIT_KINDS, Demand
from inspector.ui.panes.table import TablePane
from inspector.ui.workspace import Workspace
from inspector.views.fleet import Tally

_SLICE_SECONDS = 0.005
_CATCH_UP_SLICE_SECONDS = 0.02
_CATCH_UP_AFTER_SECONDS = 0.25
_CHURN = 10  # changes to pods between two steps of the audit
_AUDIT_EVERY_SECONDS = 0.1
_FIRST_ROWS_SECONDS = 0.01


class Feed:
    def __init__(self, session: Session, workspace: Workspace) -> None:
        self._session, self._workspace = session, workspace
        self.demand = Demand(session, workspace)
        self.tally = Tally(session.store, session.selection())
        self.loaded = False  # the core kinds have their answers, and every node's figures are worked out
        self.collector = Collector()
        self._second = -1
        self._audit_due = self._churning_until = 0.0
        self._pods_revision = 0
        self._seen: list[int] = []

    @property
    def audited(self) -> bool:
        """Every node has its findings. A kind that keeps failing to load is not waited for."""
        session = self._session
        coming = any(session.store.coverage(kind) == LOADING for kind in AUDIT_KINDS)
        return self.loaded and not coming and session.auditor.settled

    def work(self) -> bool:
        """One slice. True if more is waiting."""
        session = self._session
        # Every change must be applied, while rows and findings can take many in one go. So a backlog goes first.
        behind = self.loaded and session.behind > _CATCH_UP_AFTER_SECONDS
        more = session.pump(time.monotonic() + (_CATCH_UP_SLICE_SECONDS if behind else _SLICE_SECONDS))
        if int(time.monotonic()) != self._second:
            self._second = int(time.monotonic())
            session.tick()
            aim_auditor(session)
        # While pods stream in, every node changes again and again, and only those on screen are worth redoing.
        listed = self._workspace.node_list.table.total >= len(session.store.nodes)
        if listed and session.is_loading([PODS]) and self._workspace.upper is self._workspace.node_list:
            self.refresh_tables(0.0)
        else:
            more |= self.refresh_tables(_SLICE_SECONDS)
        self.collector.tend()
        if not self.loaded and not session.is_loading(CORE_KINDS):
            if not self._workspace.node_list.table.settled:
                return True
            self.loaded = True
            self.demand.ask_for_the_rest()
            self._check_start_node()
        if self.loaded and time.monotonic() >= self._audit_due:
            more |= self._audit()
        return more

    def refresh_tables(self, seconds: float) -> bool:
        scene, panes = self._session.scene(), self._workspace.live_tables()
        deadline = time.monotonic() + seconds
        for pane in panes:
            # A table that was just opened needs enough rows to fill the screen.
            fresh = _FIRST_ROWS_SECONDS * (pane.table.revision == 0)
            pane.table.refresh(scene, deadline + fresh, pane.visible_nodes())
            if not pane.anchored and self._order_is_known(pane):
                pane.anchored = pane.selected is not None  # reading it moves the cursor to what is now the first row
        return not all(pane.table.settled for pane in panes)

    def changed(self) -> bool:
        """Whether the screen may differ since this was last asked."""
        session = self._session
        seen = [self._second, self.audited, self.loaded, *map(session.store.revision, session.wanted)]
        seen += [pane.table.revision for pane in self._workspace.live_tables()]
        differs, self._seen = seen != self._seen, seen
        return differs

    def _audit(self) -> bool:
        session = self._session
        left = session.auditor.step(session.now(), time.monotonic() + _SLICE_SECONDS)
        before, self._pods_revision = self._pods_revision, session.store.revision(PODS)
        if self._pods_revision - before > _CHURN and session.auditor.settled:
            self._churning_until = time.monotonic() + 1
        # Under churn the work may never end, so it gets one slice at each of the pacer's turns, and no turn of its own.
        hurry = left and time.monotonic() > self._churning_until
        self._audit_due = 0.0 if left else time.monotonic() + _AUDIT_EVERY_SECONDS
        return hurry or self.refresh_tables(0.0)

    def _check_start_node(self) -> None:
        store, name = self._session.store, self._session.options.node
        if name and store.coverage(NODES).has_data and not store.mentions_node(name):
            self._session.notify(f"--node: {no_such('node', name, store.node_names())}")
            if self._workspace.node == name:
                self._workspace.unpin()  # its tabs would say "No pods" of a mistyped name

    def _order_is_known(self, pane: TablePane) -> bool:
        """Until the rows and their findings are in, the worst is not known, and the cursor waits for it at the top."""
        return self.audited and pane.table.settled and not self._session.is_loading(pane.view.kinds)
