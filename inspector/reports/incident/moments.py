"""A report's one timeline: changes, findings, events and our own actions, folded and cut to what there is room for."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from inspector.actions.edits import Edit
from inspector.actions.journal import Outcome
from inspector.analysis.diff.difference import Difference, Effect, Subject
from inspector.analysis.inventory.events import identity, subject_of_event
from inspector.analysis.pods.warnings import is_about
from inspector.analysis.wording import listed
from inspector.audit.episodes import raised
from inspector.audit.finding import Severity
from inspector.files.redact import KEPT_ANNOTATIONS
from inspector.model.event import Event
from inspector.model.meta import NO_NODE
from inspector.model.redaction import REDACTED
from inspector.model.refs import ObjectRef
from inspector.model.secrets import mask_secrets
from inspector.model.units import counted, epoch
from inspector.reports.incident.material import Material
from inspector.reports.incident.record import Limits, Look, Moment, MomentSource

_FOLD_FROM = 4  # rows
_FOLD_SECONDS = 60.0
_EVENT_FOLDS_PER_SPAN = 6
_ROUTINE_SHOWN_UP_TO = 30  # rows in all
_LOOKS = {Effect.WORSE: Look.BAD, Effect.BETTER: Look.GOOD, Effect.NEUTRAL: Look.PLAIN}
# Their `after` is a name or a number of their own, and so does not tell which are alike.
_ALIKE_WHATEVER_AFTER = ("moved", "scheduled", "restarted", "rebooted", "recreated")
_PLURALS = {
    MomentSource.CHANGE: "changes",
    MomentSource.FINDING: "entries on findings",
    MomentSource.EVENT: "events",
    MomentSource.ACTION: "actions",
    MomentSource.GAP: "entries on gaps",
}
# Actions and events are dated in whole seconds. Within one second, causes come first and reports last.
_WITHIN_A_SECOND = {MomentSource.ACTION: -1, MomentSource.EVENT: 1}


class _Rank(IntEnum):
    """Which rows stay when room is short."""

    ESSENTIAL = 0  # our actions, gaps and critical findings
    TROUBLE = 1
    EFFECTS = 2  # on the pods and in the events of what is in trouble
    CONTEXT = 3  # routine steps of what is in trouble
    ELSEWHERE = 4  # warnings and restarts that no finding explains
    ROUTINE = 5


class _Row(NamedTuple):
    moment: Moment
    rank: _Rank
    likeness: tuple[str, ...]  # rows that agree in this, and are close in time, fold into one


class _Involved:
    """The nodes and objects that have a part in the trouble."""

    def __init__(self, material: Material) -> None:
        past = material.retrospect
        self.nodes = set(past.nodes)
        self.objects = {each.what.object for each in past.setbacks}
        for episode in past.episodes:
            self.objects.update((episode.worst.object, *episode.worst.related))
            self.objects.update(ObjectRef("pod", key) for key in episode.pods)
        began = int(past.began or 0)
        for hit in past.hits:  # with the pods that took the place of those hit
            born = (pod for pod in hit.workload.pods if (epoch(pod.metadata.creation_timestamp) or 0) >= began)
            self.objects.update(ObjectRef("pod", pod.key) for pod in born)

    def has(self, about: ObjectRef | None, *nodes: str) -> bool:
        return about in self.objects or not self.nodes.isdisjoint(nodes)


def moments(material: Material, limits: Limits) -> tuple[tuple[Moment, ...], str]:
    """The rows, the oldest first, and a sentence on those that are left out."""
    involved = _Involved(material)
    rows = [
        *_changes(material, involved),
        *_older_findings(material),
        *_events(material, involved),
        *_actions(material),
    ]
    rows.sort(key=lambda row: (int(row.moment.at), _WITHIN_A_SECOND.get(row.moment.origin, 0), row.moment.at))
    rows = _folded(rows, material.focus.until - material.focus.since)
    kept = _within(rows, limits.moments)
    left: Counter[MomentSource] = Counter()
    for index, row in enumerate(rows):
        if index not in kept:
            left[row.moment.origin] += 1 + row.moment.others
    routine_only = all(row.rank is _Rank.ROUTINE for index, row in enumerate(rows) if index not in kept)
    why = "as routine" if routine_only else "as they matter least and room is short"
    counts = listed([f"{count:,} {_PLURALS[origin]}" for origin, count in left.items()], len(MomentSource))
    note = f"Left out {why}: {counts}. The commands get timeline and get events list them." if left else ""
    return tuple(rows[index].moment for index in sorted(kept)), note


def _changes(material: Material, involved: _Involved) -> Iterator[_Row]:
    for entry in material.retrospect.entries:
        yield _change_row(entry.what, entry.at, entry.inferred, _rank_of(entry.what, involved))


def _older_findings(material: Material) -> Iterator[_Row]:
    """Those that nobody saw being raised are shown when their trouble began."""
    past = material.retrospect
    for each in past.with_members:
        if each.raised is None and each.began is not None:
            what = raised(each.worst, each.ended or material.audit.now)
            yield _change_row(what, each.began, True, _rank_of_finding(what))


def _change_row(what: Difference, at: float, inferred: bool, rank: _Rank) -> _Row:
    origin, look = MomentSource.CHANGE, _LOOKS[what.effect]
    if what.subject is Subject.CONNECTION:
        origin, look = MomentSource.GAP, Look.UNKNOWN
    elif what.subject is Subject.FINDING:
        origin = MomentSource.FINDING
        look = Look.WARN if look is Look.BAD and rank is not _Rank.ESSENTIAL else look
    elif look is Look.PLAIN and rank >= _Rank.CONTEXT:
        look = Look.QUIET
    states = () if what.event in _ALIKE_WHATEVER_AFTER else (what.before, what.after)
    moment = Moment(at, origin, look, what.object_name, _elsewhere(what.object, what.node), what.message, inferred)
    return _Row(moment, rank, () if origin is MomentSource.GAP else (what.change, *states))


def _rank_of(what: Difference, involved: _Involved) -> _Rank:
    if what.subject is Subject.CONNECTION:
        return _Rank.ESSENTIAL
    if what.subject is Subject.FINDING:
        return _rank_of_finding(what)
    notable = what.effect is not Effect.NEUTRAL or bool(what.from_node)
    if not involved.has(what.object, what.node, what.from_node):
        is_news = what.subject is Subject.NODE and what.event not in ("condition", "label")
        return _Rank.ELSEWHERE if notable or is_news else _Rank.ROUTINE
    if what.subject is Subject.NODE or (notable and what.subject is Subject.VOLUME):
        return _Rank.TROUBLE
    return _Rank.EFFECTS if notable else _Rank.CONTEXT


def _rank_of_finding(what: Difference) -> _Rank:
    critical = any(state.endswith(f"={Severity.CRITICAL}") for state in (what.before, what.after))
    return _Rank.ESSENTIAL if critical else _Rank.TROUBLE


def _events(material: Material, involved: _Involved) -> Iterator[_Row]:
    focus, store = material.focus, material.context.store
    repeats: dict[tuple[str, ...], list[Event]] = {}
    for event in material.events:
        first, last = epoch(event.first_seen), epoch(event.last_seen)
        if first is not None and last is not None and first <= focus.until and last >= int(focus.since):
            repeats.setdefault((*identity(event), event.involved_object.uid, *event.nodes()), []).append(event)
    # By UID, as a StatefulSet's pod keeps its name when it moves.
    hit = (pod for each in material.retrospect.episodes for pod in each.pods.values())
    node_of = {pod.metadata.uid: pod.spec.node_name for pod in hit}
    node_of.update((event.involved_object.uid, node) for event in material.events for node in event.nodes())
    node_of.pop("", None)
    for events in repeats.values():
        event, about = events[0], subject_of_event(events[0])
        pod = store.pods.get(about.key) if about.kind == "pod" else None
        node = next(iter(event.nodes()), NO_NODE) or node_of.get(event.involved_object.uid, NO_NODE)
        if not node and pod and is_about(event, pod):
            node = pod.spec.node_name
        if focus.has_namespace(about.namespace) and (focus.has_node(node) or about in involved.objects):
            yield _event_row(material, events, about, node, involved.has(about, node))


def _event_row(material: Material, events: list[Event], about: ObjectRef, node: str, is_involved: bool) -> _Row:
    event, is_warning = events[0], events[0].type == "Warning"
    first = min(epoch(each.first_seen) or 0 for each in events)
    last = max(epoch(each.last_seen) or 0 for each in events)
    text = f"{event.reason}: {' '.join(event.message.split())}"
    if (count := sum(each.occurrences for each in events)) > 1:
        text += f" ({counted(count, 'time')} from {material.when(first)} to {material.when(last)})"
    if is_warning or about.kind == "node":  # NodeNotReady is of type Normal
        rank = _Rank.EFFECTS if is_involved else _Rank.ELSEWHERE
    else:
        rank = _Rank.CONTEXT if is_involved else _Rank.ROUTINE
    at = first if first >= int(material.focus.since) else min(last, material.focus.until)
    moment = Moment(
        at, MomentSource.EVENT, Look.WARN if is_warning else Look.QUIET, str(about), _elsewhere(about, node), text
    )
    return _Row(moment, rank, (about.kind, event.type, event.reason))


def _actions(material: Material) -> Iterator[_Row]:
    for at, row in material.actions:
        entry = row.entry
        # The user's own command may hold anything, as a container's may, and a snapshot hides that too.
        details = [*map(_redacted, entry.edits), "" if entry.command else mask_secrets(entry.message)]
        text = f"{row.action}, by {entry.user or 'an unknown user'}: {row.outcome}"
        if entry.edits and entry.outcome is Outcome.DONE:
            details.pop()
        if any(details):
            text += f" ({'; '.join(filter(None, details))})"
        moment = Moment(at, MomentSource.ACTION, Look.OURS, entry.object, _elsewhere(entry.ref, row.node), text)
        yield _Row(moment, _Rank.ESSENTIAL, (entry.batch, row.action, entry.ref.kind, row.outcome))


def _redacted(edit: Edit) -> str:
    if edit.field == "annotation" and edit.key not in KEPT_ANNOTATIONS:
        edit = Edit(edit.field, edit.before and REDACTED, edit.after and REDACTED, edit.key)
    return str(edit)


def _elsewhere(about: ObjectRef | None, node: str) -> str:
    """The node, unless the object is that node."""
    return "" if about == ObjectRef("node", node) else node


def _folded(rows: list[_Row], span: float) -> list[_Row]:
    groups: list[list[int]] = []
    latest: dict[object, list[int]] = {}
    for index, (moment, rank, likeness) in enumerate(rows):
        window = (
            max(_FOLD_SECONDS, span / _EVENT_FOLDS_PER_SPAN) if moment.origin is MomentSource.EVENT else _FOLD_SECONDS
        )
        group = latest.get((rank, likeness))
        if not likeness or group is None or moment.at - rows[group[0]].moment.at > window:
            groups.append(group := [])
            latest[rank, likeness] = group
        group.append(index)
    result: dict[int, _Row] = {}
    for first, *others in groups:
        if len(others) + 1 < _FOLD_FROM:
            result.update((index, rows[index]) for index in (first, *others))
        else:
            moment = replace(rows[first].moment, others=len(others), last_at=rows[others[-1]].moment.at)
            result[first] = rows[first]._replace(moment=moment)
    return [result[index] for index in sorted(result)]


def _within(rows: list[_Row], room: int) -> set[int]:
    """The places of the rows that stay. Of a rank that fits only in part, the first and the last do."""
    kept: set[int] = set()
    for rank in _Rank:
        own = [index for index, row in enumerate(rows) if row.rank is rank]
        free = room - len(kept)
        if rank is _Rank.ROUTINE and len(rows) > _ROUTINE_SHOWN_UP_TO:
            break
        if rank is _Rank.ELSEWHERE and kept:
            free = min(free, room // 4)  # or they would bury the story
        kept.update(own if len(own) <= free else own[: free - free // 2] + own[len(own) - free // 2 :])
    return kept
