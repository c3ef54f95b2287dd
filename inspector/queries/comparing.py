"""The question behind `diff`: what changed between two states of a cluster?"""

from collections.abc import Callable
from dataclasses import replace

from inspector.analysis.diff.compare import Comparison, Side, comparable, compare
from inspector.analysis.volumes.facts import VOLUME_KINDS
from inspector.model.errors import ClusterError, InputError
from inspector.queries.loading import load
from inspector.queries.session import Session
from inspector.reports.diff import nothing_to_compare
from inspector.views.base import Want
from inspector.views.rows.selection import Selection

WANTS: list[Want] = [(kind, None) for kind in VOLUME_KINDS]


def diff(old: Side, new: Side, selection: Selection, *, of_cluster: bool = False) -> Comparison:
    """What differs between two sides. Sides with no kind in common are an error: the cluster's, with `of_cluster`."""
    comparison = compare(old, new, selection.selector, selection.namespace)
    if not comparable(old.store, new.store, by_label=selection.selector is not None):
        error = ClusterError if of_cluster else InputError
        raise error(nothing_to_compare(comparison))
    return comparison


def load_side(session: Session) -> Side:
    """Load what a comparison reads, and give the session as one of its sides."""
    load(session, WANTS)
    return side_of(session)


def side_of(session: Session) -> Side:
    """The session, as far as it is loaded, as one side of a comparison."""
    source = session.source
    return Side(source.origin.name or "the cluster", session.store, source.now(), source.redacted, source.origin.server)


def copy_of_side(session: Session) -> Callable[[], Side]:
    """The side as it is now, for a thread that does not own the store: calling the result does the slow part."""
    side, build = side_of(session), session.copy_of_store(VOLUME_KINDS)
    return lambda: replace(side, store=build())
