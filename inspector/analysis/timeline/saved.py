"""The timeline as a snapshot stores it: format 1."""

from collections.abc import Iterable
from typing import Annotated, Any

import msgspec

from inspector.analysis.diff.difference import Difference, Effect, Subject
from inspector.model.errors import InputError
from inspector.model.kinds import OWN_GROUP
from inspector.model.meta import Model
from inspector.model.refs import ObjectRef
from inspector.model.secrets import mask_messages

FORMAT_VERSION = 1
LATEST_TIME = 253_370_764_800  # the year 9999
_KIND = "Timeline"
_SUBJECTS = {str(subject): subject for subject in Subject}


class _SavedDifference(Model, frozen=True):
    change: str  # SUBJECT-EVENT
    object: str  # KIND/KEY, or nothing
    node: str
    message: str
    effect: Effect = Effect.NEUTRAL
    before: str = ""
    after: str = ""
    from_node: str = ""
    row: str = ""


class _SavedEntry(Model, frozen=True):
    at: Annotated[float, msgspec.Meta(ge=0, le=LATEST_TIME)]
    what: _SavedDifference
    number: int = 0


class _SavedTimeline(Model, frozen=True):
    format_version: int
    entries: list[_SavedEntry] = []
    findings: list[_SavedEntry] = []  # apart, as earlier releases refuse an entry whose subject they do not know


def timeline_document(entries: Iterable[tuple[int, float, Difference]]) -> dict[str, Any]:
    """The document for these entries, each given as its number, its time and what changed."""
    saved = _SavedTimeline(FORMAT_VERSION, [], [])
    for number, at, what in entries:
        place = saved.findings if what.subject is Subject.FINDING else saved.entries
        place.append(_SavedEntry(at, _to_saved(what), number))
    head = {"apiVersion": f"{OWN_GROUP}/v1", "kind": _KIND, "metadata": {"name": "timeline"}}
    return {**head, **msgspec.to_builtins(saved)}


def read_timeline(document: dict[str, Any]) -> list[tuple[float, Difference]]:
    """The times and changes in a document; none if it is no timeline. Raises InputError if it cannot be read."""
    if document.get("kind") != _KIND:
        return []
    if str(document.get("formatVersion")) != str(FORMAT_VERSION):
        raise InputError("the saved timeline is of a format version that this kube-node-inspector cannot read")
    try:
        saved = msgspec.convert(mask_messages(document), _SavedTimeline, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"the saved timeline is damaged: {error}") from None
    return [(entry.at, _from_saved(entry.what)) for entry in (*saved.entries, *saved.findings)]


def _to_saved(what: Difference) -> _SavedDifference:
    details = (what.node, what.message, what.effect, what.before, what.after, what.from_node, what.row)
    return _SavedDifference(what.change, what.object_name, *details)


def _from_saved(what: _SavedDifference) -> Difference:
    subject, _, event = what.change.partition("-")
    if subject not in _SUBJECTS:
        raise InputError(f"the saved timeline is damaged: {what.change!r} is no type of change")
    kind, _, key = what.object.partition("/")
    details = (what.node, what.message, what.effect, what.before, what.after, what.from_node, what.row)
    return Difference(_SUBJECTS[subject], event, ObjectRef(kind, key) if kind else None, *details)
