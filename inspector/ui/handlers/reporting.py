"""Writing an incident report from the app."""

import os
import threading
from collections.abc import Callable
from functools import partial

from inspector.files.output import check_target
from inspector.model.coverage import LOADING
from inspector.model.errors import InputError, RefusedError
from inspector.model.units import rfc3339
from inspector.queries.session import Session
from inspector.ui.app_context import AppContext
from inspector.ui.handlers.saving import own_anonymizer, target_of

_WORK = "report"


def report(app: AppContext, typed: str) -> None:
    # The first rows must not wait for these.
    from inspector.queries.anonymize.report import KnownNames, anonymized_report
    from inspector.queries.reporting import REPORT_KINDS, ReportRequest, incident_report, save_report
    from inspector.reports.incident.record import ANONYMIZED_NOTE, SHARING_NOTE, IncidentReport
    from inspector.reports.incident.render import form_of

    if _WORK in app.work.labels():
        raise RefusedError("a report is being written; :cancel stops it")
    session, cancel, journal = app.session, threading.Event(), app.acting.journal
    path, anonymize = target_of(typed, "report", session.source.origin.name, ".html")
    form, replay = form_of(path), session.source.replay
    if os.path.lexists(path):
        raise InputError(f"{path} exists: choose another name")
    check_target(path, overwrite=False)
    marked = [row.name for row in app.workspace.node_list.marked_rows()]
    until = "end" if replay is not None and replay.playback == "playing" else None  # or else where it is paused
    request = ReportRequest(marked, None if marked else session.selector, until=until)

    def stop_if_cancelled(_: float = 0.0) -> None:
        if cancel.is_set():
            raise RefusedError("the report was cancelled")

    def to_share(record: IncidentReport, known: KnownNames | None) -> IncidentReport:
        return anonymized_report(record, known, own_anonymizer(path)) if known else record

    def write(make: Callable[[], IncidentReport]) -> IncidentReport:
        try:
            record = make()
            stop_if_cancelled()
            save_report(record, form, path, overwrite=False)
            return record
        finally:
            app.work.remove(cancel)

    def done(record: IncidentReport) -> None:
        app.say(f"Wrote {path}, up to {rfc3339(record.until)}. {ANONYMIZED_NOTE if anonymize else SHARING_NOTE}")

    def from_recording(own: Session) -> IncidentReport:
        """Played again in a session of its own, as jumps leave holes in what the app has seen."""
        try:
            record = incident_report(own, request, form.limits, journal=journal, progress=stop_if_cancelled)
            return to_share(record, KnownNames.of(own) if anonymize else None)
        finally:
            own.close()

    def from_store() -> None:
        try:
            record = incident_report(session, request, form.limits, journal=journal)
        except Exception:
            app.work.remove(cancel)
            raise
        known = KnownNames.of(session) if anonymize else None
        app.in_background(partial(write, partial(to_share, record, known)), done)

    app.work.add(_WORK, cancel)
    app.say("Writing a report…", keep=False)
    if replay is not None:
        own = Session(replay.copy(), session.options, session.config)
        app.in_background(partial(write, partial(from_recording, own)), done)
        return
    session.want_all((kind, None) for kind in REPORT_KINDS)
    # A list that keeps failing is not waited for: the report says that it is missing.
    app.when(lambda: app.live.audited and LOADING not in map(session.store.coverage, REPORT_KINDS), from_store)
