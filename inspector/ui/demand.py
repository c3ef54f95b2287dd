"""Which kinds the app asks for, and when: the core kinds, then those for findings, then what the tabs show."""

from inspector.model.coverage import State
from inspector.model.kinds import (
    CORE_KINDS,
    FINDING_KINDS,
    KUBELET_REPORTS,
    MANIFESTS,
    NODE_EVENTS,
    POD_DEFINITIONS,
    POD_METRICS,
    PODS,
    STORAGE_CLASSES,
    AnyKind,
)
from inspector.model.meta import NO_NODE
from inspector.queries.session import Session
from inspector.ui.workspace import Workspace

AUDIT_KINDS = (*FINDING_KINDS, NODE_EVENTS)
# metrics-server cannot be asked for one node's pods, and beyond this the whole list is too much to ask every 15 s.
_MOST_PODS_WITH_METRICS = 20_000


class Demand:
    def __init__(self, session: Session, workspace: Workspace) -> None:
        self._session, self._workspace = session, workspace
        self._core = [kind for kind in CORE_KINDS if not (kind is PODS and session.options.light)]
        self._core_is_in = False
        self._put_off: dict[AnyKind, str | None] = {}
        session.announce([*self._core, *FINDING_KINDS])

    def ask_for_core(self) -> None:
        # Storage classes are few, and coming later they would have every node's row worked out again.
        self._session.want_all((kind, None) for kind in (*self._core, STORAGE_CLASSES))

    def ask_for_the_rest(self) -> None:
        """Once the core kinds are in, as nothing may hold those up."""
        session, self._core_is_in = self._session, True
        session.want_all((kind, None) for kind in AUDIT_KINDS)
        session.want_all(self._put_off.items())  # even if their tab was left, or they would be loading for ever
        if session.options.manifests:
            session.want_all([(MANIFESTS, None), (POD_DEFINITIONS, session.options.node)])

    def ask_for_what_is_shown(self) -> None:
        session, node = self._session, self._workspace.node
        big_list_is_coming = PODS in session.wanted and session.store.coverage(PODS).state is State.LOADING
        if node and (session.options.light or big_list_is_coming):
            session.want(PODS, node)
        shown = [
            (kind, only)
            for kind, only in self._workspace.wants()
            if kind not in CORE_KINDS
            and not (kind is POD_METRICS and len(session.store.pods) > _MOST_PODS_WITH_METRICS)
        ]
        if self._core_is_in:
            session.want_all(shown)
            if session.wanted.get(KUBELET_REPORTS) and all(kind is not KUBELET_REPORTS for kind, _ in shown):
                session.want(KUBELET_REPORTS, NO_NODE)  # each question to a kubelet is relayed and audited
        else:
            self._put_off.update((kind, only) for kind, only in shown if kind.watchable)
            session.announce(self._put_off)
