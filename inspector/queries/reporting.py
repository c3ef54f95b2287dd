"""The question behind `report`: what happened in this span of time, and is it over?"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from inspector.actions.journal import Journal
from inspector.analysis.diff.difference import Subject
from inspector.analysis.workloads.readiness_log import ReadinessLog
from inspector.audit.report import build_report
from inspector.audit.retrospect import Focus, look_back
from inspector.files.output import atomic_file
from inspector.files.recording.moment import parse_bound
from inspector.model.errors import InputError, InspectorError
from inspector.model.event import Event
from inspector.model.kinds import DEPLOYMENTS, EVENTS, NODES, PODS, STATEFUL_SETS, WARNINGS, AnyKind
from inspector.model.meta import LabelSelector
from inspector.model.units import counted, rfc3339, some_of
from inspector.model.urls import public_url
from inspector.queries.auditing import shortfalls_of_source
from inspector.queries.history import chosen_nodes, own_actions
from inspector.queries.loading import NO_NODE_MATCHES, require_selection
from inspector.queries.past import load_past
from inspector.queries.session import Session
from inspector.reports.incident.build import build_incident_report
from inspector.reports.incident.material import Material, SpanEvidence
from inspector.reports.incident.record import IncidentReport, Limits
from inspector.reports.incident.render import Form, render
from inspector.reports.journal import JournalRow
from inspector.store.store import ObjectChange
from inspector.views.cells import natural
from inspector.views.rows.selection import Selection

# Needed beyond the kinds that the rules read.
REPORT_KINDS: tuple[AnyKind, ...] = (EVENTS, DEPLOYMENTS, STATEFUL_SETS)
_DEFAULT_SECONDS = 3600.0  # as long as a cluster keeps its events
_MOST_EXPIRED_EVENTS = 100_000


@dataclass(frozen=True)
class ReportRequest:
    """What a report is to be about. Times are as the user typed them."""

    nodes: Sequence[str] = ()
    selector: LabelSelector | None = None
    since: str | None = None
    until: str | None = None


class _Bygones:
    """What a store forgets while a recording is played: events that expire, and how many pods were ready."""

    def __init__(self, session: Session) -> None:
        self.readiness = ReadinessLog(session.store)
        self.events: deque[Event] = deque(maxlen=_MOST_EXPIRED_EVENTS)
        session.store.listen([EVENTS], self._keep)

    def _keep(self, change: ObjectChange) -> None:
        if change.new is None and isinstance(change.old, Event):
            self.events.append(change.old)


def incident_report(
    session: Session,
    request: ReportRequest,
    limits: Limits,
    *,
    journal: Journal | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> IncidentReport:
    """The report on a session that has loaded nothing yet, or on one that follows its source and has REPORT_KINDS."""
    bygones, replay = None, session.source.replay
    if replay is not None:
        since, until = _span_of_recording(request, *replay.span, replay.target)
        bygones = _Bygones(session)
        load_past(session, REPORT_KINDS, since=since, until=until, progress=progress)
    else:
        _span_before(session, request, session.now())  # a mistake in it need not wait for the lists
        if not session.follow:
            load_past(session, REPORT_KINDS)
        session.episodes.update(session.now())
        since, until = _span_before(session, request, session.now())
    nodes = chosen_nodes(session, request.nodes, request.selector)
    if nodes is not None and not nodes:
        raise InputError(NO_NODE_MATCHES)
    if not session.follow:
        require_selection(session, Selection(namespace=session.options.namespace))
    focus = Focus(since, until, nodes, session.options.namespace)
    return build_incident_report(_material(session, focus, bygones, journal), limits)


def save_report(report: IncidentReport, form: Form, path: str, *, overwrite: bool) -> None:
    text = render(report, form)
    with atomic_file(path, overwrite=overwrite) as stream:
        stream.write(text.encode())


def _span_of_recording(request: ReportRequest, start: float, end: float, target: float) -> tuple[float, float]:
    until = target if request.until is None else min(end, parse_bound(request.until, start, end))
    if until <= start - 1:
        raise InputError(f"--until is {rfc3339(until)}, which is before the recording's start at {rfc3339(start)}")
    until = max(start, until)
    return _in_order(start if request.since is None else max(start, parse_bound(request.since, start, target)), until)


def _span_before(session: Session, request: ReportRequest, now: float) -> tuple[float, float]:
    """By default the last hour, or all that was seen happening if that is more."""
    until = now if request.until is None else min(now, parse_bound(request.until, None, now))
    if request.since is not None:
        return _in_order(parse_bound(request.since, None, now), until)
    seen = (session.timeline.seen(each)[:1] for each in (Subject.NODE, Subject.VOLUME, Subject.FINDING))
    return min([until - _DEFAULT_SECONDS, *(entry.at for first in seen for entry in first)]), until


def _in_order(since: float, until: float) -> tuple[float, float]:
    if since > until:
        raise InputError(f"--since is {rfc3339(since)}, which is after the report's end at {rfc3339(until)}")
    return since, until


def _material(session: Session, focus: Focus, bygones: _Bygones | None, journal: Journal | None) -> Material:
    store, source, context = session.store, session.source, session.scene()
    audit = build_report(store, session.auditor, context.now, has_node=focus.has_node, namespace=focus.namespace)
    audit = replace(audit, shortfalls=[*shortfalls_of_source(session), *audit.shortfalls])
    blind = bool(audit.shortfalls) or not all(store.coverage(kind).has_data for kind in (NODES, PODS))
    episodes, readiness = session.episodes.all(), bygones.readiness if bygones else None
    caveats = [*source.notices, *(session.notices if bygones else ())]
    if session.episodes.dropped:
        caveats.append(f"{counted(session.episodes.dropped, 'finding')} that ended early did not fit into memory.")
    if bygones and len(bygones.events) == _MOST_EXPIRED_EVENTS:
        caveats.append(f"Of the events that expired, only the last {_MOST_EXPIRED_EVENTS:,} are known.")
    if context.now - focus.until > 1:
        caveats.append(f"The findings and whether it is over are as of {rfc3339(context.now)}, after the span's end.")
    actions = _actions(session, focus, journal, caveats)
    current = store.all(EVENTS if store.coverage(EVENTS).has_data else WARNINGS)
    expired = (each for each in (bygones.events if bygones else ()) if each.key not in current)
    return Material(
        context,
        focus,
        look_back(store, session.timeline, episodes, focus, blind=blind, readiness=readiness),
        audit,
        _evidence(session),
        [*expired, *current.values()],
        actions,
        source.cluster_name,
        [(label, value) for label, value in _facts(session, focus) if value],
        caveats,
    )


def _evidence(session: Session) -> SpanEvidence:
    if session.source.replay is not None:
        return SpanEvidence.RECORDED
    return SpanEvidence.WATCHED if session.follow and not session.source.stored else SpanEvidence.INFERRED


def _actions(
    session: Session, focus: Focus, journal: Journal | None, caveats: list[str]
) -> list[tuple[float, JournalRow]]:
    """The journal's rows in focus. What the journal cannot tell is added to `caveats`."""
    if not (session.source.origin.server or session.options.demo):
        caveats.append("The file does not name its cluster, so our own actions cannot be matched to it.")
        return []
    try:
        rows, _ = own_actions(session, journal)
    except InspectorError as error:
        caveats.append(f"Our own actions are not known: {error}.")
        return []
    caveats.append("Our own actions are those in the journal of the machine on which this report was made.")
    dated = ((row.entry.at, row) for row in rows if row.entry.at is not None)
    return [
        (at, row)
        for at, row in dated
        if int(focus.since) <= at <= focus.until
        and (focus.has_node(row.node) or not row.node)
        and focus.has_namespace(row.entry.ref.namespace)
    ]


def _facts(session: Session, focus: Focus) -> Iterator[tuple[str, str]]:
    origin = session.source.origin
    yield "Source", "the built-in demo" if origin.noun == "demo" else f"{origin.noun} {origin.name}"
    yield "Server", public_url(origin.server)
    yield "Kubernetes", origin.version
    if focus.nodes is None:
        yield "Nodes", f"all {len(session.store.nodes):,} that are known"
    else:
        yield "Nodes", f"only {some_of(sorted(focus.nodes, key=natural), 12)}"
    yield "Namespace", focus.namespace or ""
