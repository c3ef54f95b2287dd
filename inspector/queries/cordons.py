"""Tells the store which cordons the journal knows of."""

from inspector.model.cordon import JournalCordon
from inspector.model.errors import RefusedError
from inspector.model.kinds import NODES
from inspector.queries.session import Session
from inspector.store.derived import Grouping

_CORDONED = Grouping(NODES, lambda node: [""] if node.spec.unschedulable else [])
# The journal is dated by this computer's clock.
_CLOCK_SKEW_SECONDS = 300


def cordoned_nodes(session: Session) -> set[str]:
    return set(_CORDONED.of(session.store)[""])


def read_journal_cordons(session: Session) -> None:
    """Call it when a node has been cordoned. An action writes its entry before it sends the change."""
    cordoned = cordoned_nodes(session)
    if not cordoned or session.options.demo:
        return
    from inspector.queries.acting import journal_of

    try:
        entries = [each for each in journal_of(session).entries() if each.may_have_changed]
    except RefusedError as error:
        session.notify(f"Who cordoned a node may not be known, as {error}")
        return
    found: dict[str, JournalCordon] = {}
    for entry in entries:
        edit = next((each for each in entry.edits if each.field == "unschedulable"), None)
        if edit is None or entry.at is None:
            continue
        if entry.at > session.now() + _CLOCK_SKEW_SECONDS:  # a file knows nothing of later actions
            continue
        found.pop(entry.uid, None)
        if edit.after:
            found[entry.uid] = JournalCordon(entry.at, entry.user, entry.action, entry.field_manager)
    session.store.journal_cordons = found
    session.store.touch(NODES, cordoned)
