"""The questions behind `get timeline` and `get journal`: what happened, and what did we do?"""

from collections.abc import Collection

from inspector.actions.journal import Journal
from inspector.model.coverage import State
from inspector.model.errors import InputError
from inspector.model.kinds import CORE_KINDS, NODES
from inspector.model.meta import NO_NODE, LabelSelector
from inspector.model.selectors import selects
from inspector.model.units import counted
from inspector.queries.acting import journal_of
from inspector.queries.loading import load, no_such
from inspector.queries.past import load_past
from inspector.queries.session import Session
from inspector.reports.journal import JournalRow, JournalTable, journal_rows
from inspector.reports.tables import Table
from inspector.views.gaps import gaps
from inspector.views.rows.selection import Selection
from inspector.views.timeline import VIEW as TIMELINE


def get_timeline(session: Session, selection: Selection) -> Table:
    """Load a session that has wanted nothing yet, and give its timeline."""
    load_past(session)
    return timeline_table(session, selection)


def timeline_table(session: Session, selection: Selection) -> Table:
    """What changed, the newest first."""
    store, timeline, context = session.store, session.timeline, session.scene()
    node, namespace = selection.node, selection.namespace
    chosen = chosen_nodes(session, [node] if node else [], selection.selector)
    rows = [entry for entry in timeline.of_nodes(chosen) if not namespace or entry.what.namespace in (None, namespace)]
    missing = gaps(store, CORE_KINDS, context.now, node)
    if dropped := timeline.dropped.total():
        missing.append(f"{counted(dropped, 'older entry', 'older entries')} did not fit into the timeline.")
    withheld = not session.source.stored and store.coverage(NODES).state is State.FORBIDDEN
    return Table(TIMELINE, sorted(rows, key=TIMELINE.order), context, CORE_KINDS, missing, withheld=withheld)


def chosen_nodes(session: Session, names: Collection[str], selector: LabelSelector | None) -> set[str] | None:
    """The named nodes that match the selector, also those that have gone since. None if nothing narrows them."""
    store, timeline = session.store, session.timeline
    if not names and selector is None:
        return None
    known = timeline.nodes()
    if store.coverage(NODES).has_data and (unknown := [name for name in names if name not in known]):
        raise InputError(no_such("node", unknown[0], known))
    if selector is None:
        return set(names)
    nodes = (store.nodes.get(name) or timeline.gone_nodes.get(name) for name in names or known)
    return {node.name for node in nodes if node and selects(selector, node.metadata.labels)}


def get_journal(session: Session, selection: Selection) -> Table:
    """What this program changed in the session's cluster, the newest first. Only a selector needs the server."""
    kinds = [NODES] if selection.selector is not None else []
    if kinds:
        load(session, [(NODES, None)])
    own, others = own_actions(session)
    rows = [
        row
        for row in reversed(own)
        if selection.has_node(session.store, row.node)
        and (not selection.namespace or row.entry.ref.namespace in ("", selection.namespace))
    ]
    notes = [f"Left out: {counted(others, 'entry', 'entries')} of other clusters."] if others else []
    if others and not session.source.origin.server:
        notes = [f"{session.source.origin.name} does not name its cluster, so no entry is known to belong to it."]
    unplaced = sum(row.node == NO_NODE for row in own)
    if unplaced and (selection.node or selection.selector):
        notes.append(f"Left out: {counted(unplaced, 'entry', 'entries')} whose node is not known.")
    context = session.scene()
    return Table(JournalTable(rows), rows, context, kinds, gaps(session.store, kinds, context.now), notes)


def own_actions(session: Session, journal: Journal | None = None) -> tuple[list[JournalRow], int]:
    """The journal's rows for the session's cluster, the oldest first, and the number of other clusters' entries."""
    entries, server = (journal or journal_of(session)).entries(), session.source.origin.server
    own = [each for each in entries if session.options.demo or (server and each.server == server)]
    return journal_rows(own), len(entries) - len(own)
