"""The question behind `get`: what does this view show now?"""

from typing import Any

from inspector.model.coverage import State
from inspector.model.kinds import EVENTS, NODES, WARNINGS
from inspector.model.meta import NO_NODE
from inspector.queries.loading import load, load_with_version, require_node
from inspector.queries.session import Session
from inspector.reports.tables import Table
from inspector.views.base import View
from inspector.views.gaps import gaps
from inspector.views.rows.selection import Selection


def get_table(session: Session, view: View[Any], selection: Selection, *, usage: bool = False) -> Table:
    """Load what the view reads, and give its selected rows. `usage` also asks for the usage columns' data."""
    node = selection.node
    wants = view.wants(node)
    if selection.selector is not None:
        wants.append((NODES, None))
    optional = view.usage_wants(node) if usage else []
    kinds = [kind for kind, _ in wants + optional]
    if session.source.stored and EVENTS in kinds:
        wants.append((WARNINGS, None))  # a reduced snapshot holds only these events
    may_fail = [kind for kind, _ in optional]
    if view.reads_version:
        load_with_version(session, wants + optional, may_fail)
    else:
        load(session, wants + optional, optional=may_fail)
    if later := view.later_kinds(session.store):
        load(session, [(kind, None) for kind in later], optional=later)
    if node:
        require_node(session, node)
    context = session.scene()
    found = selection.rows_by_node(view, context)
    return Table(
        view,
        [row for _, row in found],
        context,
        kinds,
        gaps(context.store, kinds, context.now, node),
        view.preface(context, node or NO_NODE) if view.preface_in_get else [],
        withheld=_is_withheld(session, view, selection),
        nodes=[node for node, _ in found],
    )


def _is_withheld(session: Session, view: View[Any], selection: Selection) -> bool:
    if session.source.stored:
        return False
    forbidden = {kind for kind in session.wanted if session.store.coverage(kind).state is State.FORBIDDEN}
    if selection.selector is not None and NODES in forbidden:
        return True
    return forbidden.issuperset(view.kinds[: view.sources])
