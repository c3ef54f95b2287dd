"""Brings a session up to a moment with all that is known of the time before it, for the timeline and for reports."""

import math
from collections.abc import Callable, Iterable

from inspector.model.changes import Change
from inspector.model.kinds import NOMINATIONS, SANDBOX_CHANGES, SCALE_UPS, AnyKind
from inspector.queries.auditing import aim_auditor, audit_once
from inspector.queries.live import AUDIT_KINDS
from inspector.queries.loading import load
from inspector.queries.session import Session
from inspector.sources.base import Replay

_AUDIT_EVERY_SECONDS = 1.0
_AUDITS_PER_SILENCE = 30  # hours without a change are crossed in growing steps
# Looking at every Lease of a large cluster each second would cost more than all the rest.
_LEASES_PER_SECOND = 20
_LONGEST_SWEEP_SECONDS = 10.0


def load_past(
    session: Session,
    kinds: Iterable[AnyKind] = (),
    *,
    since: float = 0.0,
    until: float | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> None:
    """Load and audit a session that has wanted nothing yet. `kinds` are needed beyond those of the rules.

    A recording is played up to `until`, and audited at each second as the app would have. So a finding that came and
    went is known. `progress` is told each such second, and may raise to stop.
    """
    kinds = list(kinds)
    if (replay := session.source.replay) is not None:
        until = replay.target if until is None else until
        _Player(session, replay, progress).play(
            [*AUDIT_KINDS, SANDBOX_CHANGES, SCALE_UPS, NOMINATIONS, *kinds], since, until
        )
        return
    session.want_all((kind, None) for kind in kinds)
    audit_once(session)
    load(session, [(kind, None) for kind in kinds], optional=kinds)
    session.episodes.update(session.now())


class _Player:
    """Feeds a session from a recording as fast as it can, with the session's clock set to the recording's."""

    def __init__(self, session: Session, replay: Replay, progress: Callable[[float], None]) -> None:
        self._session, self._replay, self._progress = session, replay, progress
        self._due = math.inf  # the next audit; none comes before the first snapshot is complete
        self._last_change = self._sweep_due = 0.0

    def play(self, kinds: list[AnyKind], since: float, until: float) -> None:
        session = self._session
        aim_auditor(session)
        for moment, change in self._replay.changes(kinds, since, until):
            self._take(moment, change)
        self._audit_before(until)
        self._sweep_due = until
        self._audit(until)
        session.pump(math.inf)
        session.notices.extend(each for each in session.source.notices if each not in session.notices)

    def _take(self, moment: float, change: Change | None) -> None:
        session = self._session
        self._audit_before(moment)
        self._last_change = moment
        if change is not None:
            session.replay(change)
        elif self._due == math.inf:
            self._audit(moment)
            self._due = moment + _AUDIT_EVERY_SECONDS
            for node in session.store.node_names():
                session.timeline.entries(node)  # what the objects tell of earlier times, before they are overwritten

    def _audit_before(self, moment: float) -> None:
        while self._due < moment:
            self._audit(self._due)
            self._due += max(_AUDIT_EVERY_SECONDS, (self._due - self._last_change) / _AUDITS_PER_SILENCE)

    def _audit(self, moment: float) -> None:
        leases = moment >= self._sweep_due
        if leases:
            wait = len(self._session.store.leases) / _LEASES_PER_SECOND
            self._sweep_due = moment + min(wait, _LONGEST_SWEEP_SECONDS)
        self._session.audit_at(moment, leases=leases)
        self._progress(moment)
