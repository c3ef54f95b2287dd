"""Loading once, for the commands."""

import time
from collections.abc import Callable, Collection, Iterable

from inspector.model.coverage import State
from inspector.model.errors import ClusterError, InputError, InspectorError
from inspector.model.kinds import NODES, AnyKind
from inspector.model.suggestion import did_you_mean
from inspector.queries.session import Session
from inspector.views.base import Want

_CONFIRM_SECONDS = 10.0


def load(
    session: Session,
    wants: Iterable[Want],
    *,
    optional: Collection[AnyKind] = (),
    progress: Callable[[Session], None] = lambda _: None,
) -> None:
    """Block until every kind has its answer, then stop the clock.

    A kind that is forbidden or not served is an answer. One that the cluster fails to deliver is a ClusterError,
    unless it is optional.
    """
    wants = list(wants)
    kinds = [kind for kind, _ in wants]
    session.want_all(wants)
    while session.is_loading(kinds):
        session.pump(time.monotonic() + 0.1, wait=0.1)
        _raise_on_failure(session, [kind for kind in kinds if kind not in optional])
        progress(session)
    give_up = time.monotonic() + _CONFIRM_SECONDS
    while session.in_doubt and time.monotonic() < give_up:
        session.pump(time.monotonic() + 0.1, wait=0.1)
    session.freeze_clock()


def require_node(session: Session, name: str) -> None:
    """Raise InputError, with a suggestion, if nothing is known by that name and nodes are known."""
    store = session.store
    if store.mentions_node(name):
        return
    if NODES not in session.wanted:
        try:
            if session.source.fetch(NODES, name) is not None:
                return
        except InspectorError:
            return  # who may not read nodes still gets the empty table
        load(session, [(NODES, None)])
    if name not in store.nodes and store.coverage(NODES).has_data:
        raise InputError(no_such("node", name, store.node_names()))


def no_such(what: str, name: str, known: Collection[str]) -> str:
    return f"there is no {what} {name!r}.{did_you_mean(name, known)}"


def _raise_on_failure(session: Session, kinds: Iterable[AnyKind]) -> None:
    if session.connection is None:
        return
    for kind in kinds:
        coverage = session.store.coverage(kind)
        if coverage.state is State.NOT_COLLECTED and coverage.reason and kind.watchable:
            raise ClusterError(f"cannot read {kind}: {coverage.reason}")
