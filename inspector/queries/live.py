"""The live loop: keeps a session's store and findings current, in slices short enough to answer a user in between."""

import threading
import time
from collections.abc import Iterable
from importlib import import_module
from typing import Protocol

from inspector.audit.rule import rule_modules
from inspector.background.keys_first import give_way
from inspector.background.threads import spawn
from inspector.background.tuning import GarbageCollector
from inspector.model.coverage import LOADING
from inspector.model.kinds import (
    CORE_KINDS,
    FINDING_KINDS,
    KINDS,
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
from inspector.queries.auditing import aim_auditor, can_afford_pod_metrics, kinds_for_what_is_there
from inspector.queries.cordons import cordoned_nodes, read_journal_cordons
from inspector.queries.session import Session
from inspector.store.dirty import Output
from inspector.views.base import Want

AUDIT_KINDS = (*FINDING_KINDS, NODE_EVENTS)

SLICE_SECONDS = 0.005
_CATCH_UP_SLICE_SECONDS = 0.02
_CATCH_UP_AFTER_SECONDS = 0.25
_CHURN = 10  # nodes whose pods changed between two steps of the audit
_AUDIT_EVERY_SECONDS = 0.1
_ROWS_SECONDS = 10.0


class Tables(Protocol):
    """Rows that the loop keeps current along with the store, such as those on a screen."""

    @property
    def nodes_are_listed(self) -> bool:
        """Whether every node's row has been worked out. The audit waits for that."""

    def refresh(self, seconds: float) -> bool:
        """Work for about this long. True if more is left."""


class LiveLoop:
    """Asks for the core kinds, then for those of the findings, applies what arrives and runs the rules.

    The thread that owns the store calls `start` once, and then `step` whenever `Session.on_arrival` fires, at once
    again while it returns True, and at least once a second.
    """

    def __init__(self, session: Session, tables: Tables | None = None) -> None:
        self.loaded = False  # the core kinds have their answers
        self.collector = GarbageCollector()
        self._session, self._tables = session, tables
        self._core = [kind for kind in CORE_KINDS if not (kind is PODS and session.options.light)]
        self._postponed: dict[AnyKind, str | None] = {}
        self._cordoned: set[str] = set()
        self._rules_imported = threading.Event()
        self._second = -1
        self._audit_due = self._churning_until = self._rows_awaited_until = 0.0
        self._changed_pods = session.store.subscribe([PODS])
        self._news = session.store.subscribe([*KINDS, Output.FINDINGS, Output.TIMELINE])
        session.auditor.is_live = True
        session.announce([*self._core, *FINDING_KINDS])

    @property
    def audited(self) -> bool:
        """Whether every node has its findings. A kind that keeps failing to load is not waited for."""
        session = self._session
        coming = any(session.store.coverage(kind) == LOADING for kind in AUDIT_KINDS)
        return self.loaded and not coming and session.auditor.settled

    def start(self) -> None:
        # Storage classes are few, and coming later they would have every node's row worked out again.
        self._session.want_all((kind, None) for kind in (*self._core, STORAGE_CLASSES))

    def step(self) -> bool:
        """Do one slice of work. True if more is waiting."""
        session = self._session
        # Every change must be applied, while rows and findings can take many in one go. So a backlog goes first.
        has_backlog = self.loaded and session.behind > _CATCH_UP_AFTER_SECONDS
        more = session.pump(time.monotonic() + (_CATCH_UP_SLICE_SECONDS if has_backlog else SLICE_SECONDS))
        if int(time.monotonic()) != self._second:
            self._second = int(time.monotonic())
            session.tick()
            aim_auditor(session)
        more |= self._refresh_tables(SLICE_SECONDS)
        self.collector.collect_if_due()
        if not self.loaded and not session.is_loading(CORE_KINDS):
            if self._waits_for_rows():
                return True
            self.loaded = True
            self._want_the_rest()
            spawn("rules", self._import_rules)
        if self._rules_imported.is_set() and time.monotonic() >= self._audit_due:
            more |= self._audit()
        return more

    def take_news(self) -> bool:
        """Whether objects, findings or the timeline have changed since this was last asked."""
        return bool(self._news) and bool(self._session.store.take(self._news))

    def want_shown(self, wants: Iterable[Want], node: str | None = None) -> None:
        """Ask for what the user is looking at, without holding up the core kinds. `node` is the selected one."""
        session = self._session
        big_list_is_coming = PODS in session.wanted and session.is_loading([PODS])
        if node and (session.options.light or big_list_is_coming):
            session.want(PODS, node)
        extras = [(kind, only) for kind, only in wants if kind not in CORE_KINDS]
        if not can_afford_pod_metrics(session):
            extras = [(kind, only) for kind, only in extras if kind is not POD_METRICS]
        if not self.loaded:
            self._postponed.update((kind, only) for kind, only in extras if kind.watchable)
            session.announce(self._postponed)
            return
        session.want_all(extras)
        if session.wanted.get(KUBELET_REPORTS) and all(kind is not KUBELET_REPORTS for kind, _ in extras):
            session.want(KUBELET_REPORTS, NO_NODE)  # each question to a kubelet is relayed and audited

    def _waits_for_rows(self) -> bool:
        """On a busy cluster some row is always due, so the wait has an end."""
        self._rows_awaited_until = self._rows_awaited_until or time.monotonic() + _ROWS_SECONDS
        if self._tables is None or self._tables.nodes_are_listed:
            return False
        return time.monotonic() < self._rows_awaited_until

    def _want_the_rest(self) -> None:
        session = self._session
        session.want_all((kind, None) for kind in AUDIT_KINDS)
        session.want_all(self._postponed.items())  # even if no longer shown, or they would be loading for ever
        if session.options.manifests:
            session.want_all([(MANIFESTS, None), (POD_DEFINITIONS, session.options.node)])

    def _import_rules(self) -> None:
        """On another thread, as it would hold up the keys and the last counts for 0.2 s."""
        try:
            for _ in rule_modules():
                give_way()
            import_module("cryptography.x509")  # for the cluster's certificate authorities
        finally:
            self._rules_imported.set()
            self._session.on_arrival()

    def _refresh_tables(self, seconds: float) -> bool:
        return self._tables is not None and self._tables.refresh(seconds)

    def _audit(self) -> bool:
        session = self._session
        session.want_all((kind, None) for kind in kinds_for_what_is_there(session) if kind not in session.wanted)
        if (cordoned := cordoned_nodes(session)) != self._cordoned:
            self._cordoned = cordoned
            read_journal_cordons(session)
        more = session.auditor.step(session.now(), time.monotonic() + SLICE_SECONDS)
        if len(session.store.take(self._changed_pods)) > _CHURN and session.auditor.settled:
            self._churning_until = time.monotonic() + 1
        self._audit_due = 0.0 if more else time.monotonic() + _AUDIT_EVERY_SECONDS
        # Under churn the work may never end, so it gets one slice at each step, and asks for no step of its own.
        hurry = more and time.monotonic() > self._churning_until
        return hurry or self._refresh_tables(0.0)
