"""Turns a session into one side of a comparison."""

from collections.abc import Callable
from dataclasses import replace

from inspector.analysis.diff.compare import Side
from inspector.analysis.volumes.mentions import VOLUME_KINDS
from inspector.queries.session import Session
from inspector.store.store import Store
from inspector.views.base import Want

WANTS: list[Want] = [(kind, None) for kind in VOLUME_KINDS]


def side_of(session: Session) -> Side:
    source = session.source
    return Side(source.origin.name or "the cluster", session.store, source.now(), source.redacted, source.origin.server)


def copy_of_side(session: Session) -> Callable[[], Side]:
    """The side as it is now, for a thread that does not own the store: calling the result does the slow part."""
    side = side_of(session)
    changes = session.store.as_changes(VOLUME_KINDS, side.at)

    def build() -> Side:
        store = Store()
        for change in changes:
            store.apply(change)
        return replace(side, store=store)

    return build
