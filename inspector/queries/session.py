"""One source feeding one store. The thread that calls `pump` owns the store."""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from inspector.analysis.timeline.history import Timeline
from inspector.audit.auditor import Auditor
from inspector.audit.episodes import Episodes
from inspector.config.file import Config
from inspector.model.changes import Change, Health, Notice, Put
from inspector.model.coverage import LOADING, NOT_COLLECTED, State
from inspector.model.errors import InspectorError
from inspector.model.kinds import ATTACHMENTS, LEASES, MANIFESTS, NODES, PODS, PVS, AnyKind
from inspector.model.selectors import parse_selector
from inspector.queries.inbox import Inbox
from inspector.queries.lease_verdicts import LeaseVerdicts
from inspector.queries.options import Options
from inspector.sources.base import Source
from inspector.store.store import Store
from inspector.views.base import ViewContext, Want
from inspector.views.rows.selection import Selection

if TYPE_CHECKING:
    from inspector.kube.connection import Connection

# Changes that wait this long for `pump` make their kinds behind.
_BACKLOG_SECONDS = 5.0


class Session:
    """A source with the store that it feeds, and the auditor and timeline that follow that store."""

    def __init__(
        self,
        source: Source,
        options: Options,
        config: Config,
        *,
        connection: "Connection | None" = None,
        follow: bool = False,
        read_only: str = "",
        manifests: Source | None = None,
    ) -> None:
        self.source, self.options, self.config, self.connection = source, options, config, connection
        self.follow = follow  # changes keep arriving; without it each kind is listed once
        self.read_only = read_only  # the reason; empty if actions may write
        self.selector = parse_selector(options.selector) if options.selector else None
        self.store = Store()
        self.auditor = Auditor(self.store, config.settings)
        self.timeline = Timeline(self.store)
        self.store.listen([NODES, PODS], self.timeline.observe)
        self.episodes = Episodes(self.store, self.auditor, self.timeline)
        self.notices: deque[str] = deque(maxlen=100)
        self.wanted: dict[AnyKind, str | None] = {}  # None for all nodes
        self.on_arrival: Callable[[], None] = lambda: None  # called on a reader's thread
        # Told which kinds a question still waits for, and of none when the wait is over.
        self.on_loading: Callable[[list[AnyKind]], None] = lambda _: None
        self._manifests = manifests
        self._inbox = Inbox()
        self._lease_verdicts = LeaseVerdicts(self.store, partial(source.confirm, LEASES))
        self._unchecked = self.store.subscribe((NODES, PODS, PVS, ATTACHMENTS))
        self._asked: set[tuple[AnyKind, str]] = set()
        self._frozen_at: float | None = None
        self._restore_timeline()
        for each in (source, manifests):
            if each is not None:
                each.start(self._emit)

    def want(self, kind: AnyKind, node: str | None = None) -> None:
        node = node if kind.by_node else None
        source = self._manifests if kind is MANIFESTS else self.source
        if kind not in self.wanted:
            self.store.apply(Health(kind, LOADING if source else NOT_COLLECTED, self.now()))
            self.wanted[kind] = node
        elif self.wanted[kind] is None:
            if node is None or self.store.coverage(kind).state is not State.LOADING:
                return
        elif self.wanted[kind] == node:
            return
        else:
            self.wanted[kind] = node
        if source is not None:
            source.want(kind, node)

    def announce(self, kinds: Iterable[AnyKind]) -> None:
        """These will be wanted soon, and until then count as loading, not as left out."""
        for kind in kinds:
            if kind not in self.wanted and self.store.coverage(kind).state is not State.LOADING:
                self.store.apply(Health(kind, LOADING, self.now()))

    def want_all(self, wants: Iterable[Want]) -> None:
        for kind, node in wants:
            self.want(kind, node)

    def is_loading(self, kinds: Iterable[AnyKind]) -> bool:
        return any(self.store.coverage(kind).state is State.LOADING for kind in kinds)

    def pump(self, deadline: float, *, wait: float = 0.0) -> bool:
        """Apply what has arrived until `time.monotonic()` passes the deadline. True if more is waiting."""
        while (change := self._inbox.take(wait)) is not None:
            self._apply(change)
            if time.monotonic() >= deadline:
                return True
            wait = 0.0
        self._check_absences()
        return False

    @property
    def behind(self) -> float:
        """For how many seconds a change has been waiting for `pump`."""
        return self._inbox.waited

    def tick(self) -> None:
        """About once a second, for what changes with time alone."""
        now, waited = self.now(), self._inbox.waited
        self.store.set_backlog(now - waited if waited > _BACKLOG_SECONDS else None)
        self._lease_verdicts.sweep(now)
        replay = self.source.replay
        # During a jump the clock runs ahead of the store, and what the rules make of that never happened.
        if replay is None or (replay.playback != "seeking" and not waited):
            self.episodes.update(now)

    def replay(self, change: Change) -> None:
        """Apply a change that the caller took from a recording itself."""
        self._apply(change)

    def audit_at(self, moment: float, *, leases: bool) -> None:
        """Stop the clock at a moment of a recording, and audit. With `leases`, first look for any that ran out."""
        self._frozen_at = moment
        if leases:
            self._lease_verdicts.sweep_all(moment)
        self.auditor.finish(moment)
        self.episodes.update(moment)

    @property
    def in_doubt(self) -> bool:
        """Whether the server has yet to confirm that some Node or PV is gone, or that some Lease is old."""
        self._check_absences()
        self._asked = {(kind, key) for kind, key in self._asked if self._still_in_doubt(kind, key)}
        return self._leases_in_doubt() or bool(self._asked)

    def give_up_doubts(self) -> None:
        """Mark Leases that were listed once as stale if old ones are still unconfirmed, so nothing passes for clean."""
        if not self.follow and self._leases_in_doubt():
            now, reason = self.now(), "old Leases could not be confirmed by a consistent read"
            stale = replace(self.store.coverage(LEASES), state=State.STALE, reason=reason, since=now)
            self.store.apply(Health(LEASES, stale, now))

    @property
    def first_failure(self) -> InspectorError | None:
        """Why the cluster was never reached, if waiting is unlikely to help."""
        return self.source.first_failure

    @property
    def home_namespace(self) -> str:
        """Where kubectl would look for an object whose namespace is not given."""
        of_context = self.connection.target.namespace if self.connection else ""
        return of_context or "default"

    def now(self) -> float:
        return self.source.now() if self._frozen_at is None else self._frozen_at

    def freeze_clock(self) -> None:
        """Stop the clock of data that is listed once, so that the seconds of a long list do not age every Lease."""
        # The clock of a file or a replay stands still already.
        if self.follow or self.source.stored:
            return
        self._frozen_at = self.store.heartbeats.alive_at(self.source.now()) or self.source.now()

    def copy_of_store(self, kinds: Collection[AnyKind]) -> Callable[[], Store]:
        """These kinds as they are now, for a thread that does not own the store: the result does the slow part."""
        changes, version = self.store.as_changes(kinds, self.now()), self.store.server_version

        def build() -> Store:
            store = Store()
            store.server_version = version
            for change in changes:
                store.apply(change)
            return store

        return build

    def scene(self) -> ViewContext:
        return ViewContext(self.store, self.now(), self.auditor, self.timeline, patient=not self.follow)

    def selection(self, node: str | None = None) -> Selection:
        return Selection(node, self.selector, self.options.namespace)

    def notify(self, message: str) -> None:
        """From any thread."""
        self.notices.append(message)
        self.on_arrival()

    def close(self) -> None:
        """Never blocks. Whatever arrives later is dropped."""
        self._inbox.close()
        for each in (self.source, self._manifests):
            if each is not None:
                each.stop()
        if self.connection is not None:
            self.connection.close()

    def _restore_timeline(self) -> None:
        try:
            self.timeline.restore(self.source.extras)
        except InspectorError as error:
            self.notices.append(f"Skipped a part of {self.source.origin.name}: {error}")

    def _emit(self, change: Change) -> None:
        if self._inbox.put(change):
            self.on_arrival()

    def _apply(self, change: Change) -> None:
        if isinstance(change, Notice):
            self.notices.append(change.message)
            return
        if isinstance(change, Health):
            self.store.server_version = self.source.origin.version  # it is learnt late
        self.timeline.before(change)
        self.store.apply(change)
        self.timeline.after(change)
        if isinstance(change, Put) and change.kind is LEASES:
            self._lease_verdicts.arrived((lease.key for lease in change.objects), change.at)

    def _leases_in_doubt(self) -> bool:
        coverage = self.store.coverage(LEASES)
        return coverage.cached and coverage.state is not State.STALE and self._lease_verdicts.sweep_all(self.now())

    def _check_absences(self) -> None:
        if not self._unchecked or self.is_loading(self._unchecked.kinds):
            return
        self._asked = {(kind, key) for kind, key in self._asked if self._still_in_doubt(kind, key)}
        for node in self.store.take(self._unchecked):
            for kind, key in self.store.doubts(node):
                if (kind, key) not in self._asked:
                    self._asked.add((kind, key))
                    self.source.confirm(kind, [key])

    def _still_in_doubt(self, kind: AnyKind, key: str) -> bool:
        return key not in self.store.all(kind) and not self.store.is_gone(kind, key)
