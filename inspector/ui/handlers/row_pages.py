"""Pages about the selected row: its explanation, its YAML and all of its fields."""

import re
from collections.abc import Callable

from inspector.analysis.volumes.states import NodeVolume
from inspector.files.syntax.yaml_dump import dump_yaml
from inspector.model import kinds
from inspector.model.decode import to_raw
from inspector.model.errors import InputError, InspectorError
from inspector.model.kinds import AnyKind
from inspector.model.text import visible
from inspector.model.units import clock_time
from inspector.queries import explain as question
from inspector.reports.explain import as_page
from inspector.ui.app_context import AppContext
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, Span, Tone
from inspector.views.findings import FindingRow
from inspector.views.pages.finding import finding_lines, incident_page
from inspector.views.pages.pressure import pressure_page
from inspector.views.pages.pressure import wants as pressure_wants
from inspector.views.pages.record_page import record_lines
from inspector.views.pages.volume_page import volume_page

_YAML_KEY = re.compile(r"( *(?:- )*)([\w./-]+:)( .*|)")


def explain(app: AppContext) -> None:
    selected = app.selected
    node = selected.node or ""
    if selected.findings and (not node or isinstance(selected.row, FindingRow)):
        findings = list(selected.findings)
        app.open_answer(
            "Finding", lambda context: [c for each in findings for c in finding_lines(context, each, brief=False)]
        )
        return
    kind, key = selected.subject if selected.subject and question.subject_of(*selected.subject) else (kinds.NODES, node)
    if not key:
        raise InputError("there is nothing to explain here")
    open_explanation(app, kind, key, node)


def open_explanation(app: AppContext, kind: AnyKind, key: str, node: str = "") -> None:
    if subject := question.subject_of(kind, key):
        wants = question.more_to_explain(app.session, subject)
        app.open_answer("Explanation", lambda _: as_page(question.explain(app.session, subject, node=node)), wants)


def pressure(app: AppContext) -> None:
    node = app.selected.node
    if not node:
        raise InputError("no node is selected")
    app.open_page(f"Pressure on {node}", lambda context: pressure_page(context, node), pressure_wants(node))


def yaml(app: AppContext) -> None:
    subject = app.selected.subject
    if subject is None:
        raise InputError("this row stands for no object")
    kind, key = subject
    page = app.open_page(f"{kind.kind} {key}", lambda _: [Span("Fetching…", Tone.DIM)])

    def show(text: str) -> None:
        lines = [_highlighted(each) for each in text.splitlines()]
        page.title += f", as of {clock_time(app.session.now())}"
        page.fill(lines)

    def show_last_known(text: str) -> None:
        page.title += ", last known"
        page.fill([_highlighted(each) for each in text.splitlines()])

    fetch_yaml(app, kind, key, show, lambda message: page.fill([Span(message, Tone.BAD)]), show_last_known)


def fetch_yaml(
    app: AppContext,
    kind: AnyKind,
    key: str,
    done: Callable[[str], None],
    failed: Callable[[str], None],
    outdated: Callable[[str], None] | None = None,
) -> None:
    """Fetch the object as YAML for `done`. If that fails, what the store has goes to `outdated`, or else to `done`."""
    source, known = app.session.source, app.session.store.all(kind).get(key)

    def fetch() -> tuple[Callable[[str], None], str]:
        try:
            whole = source.fetch(kind, key)
        except InspectorError as error:
            problem = f"Cannot fetch {kind.kind} {key}: {error}"
            if known is None:
                return failed, problem
            caution = f"# {visible(problem)}\n# Last known, and only the fields that the app keeps:\n"
            return outdated or done, caution + dump_yaml(to_raw(kind, known))
        if whole is None:
            return (
                failed,
                f"{kind.kind} {key} {'is not in this file' if source.stored else 'does not exist'}.",
            )
        metadata = {name: value for name, value in whole.get("metadata", {}).items() if name != "managedFields"}
        return done, dump_yaml(whole | {"metadata": metadata})

    app.in_background(fetch, lambda result: result[0](result[1]))


def info(app: AppContext) -> None:
    selected, pane = app.selected, app.workspace.table
    entry = pane.selected
    if selected.view is None or entry is None:
        raise InputError("no row is selected")
    view, table = selected.view, pane.table
    if isinstance(entry.row, NodeVolume):
        app.session.want_all(view.usage_wants(entry.node))

    def content(context: ViewContext) -> list[Cell]:
        current = table.entry(entry.id)
        if current is None:
            return [Span("This row has gone.", Tone.WARN)]
        if isinstance(current.row, FindingRow) and current.row.finding.is_incident:
            return incident_page(context, current.row.finding)
        fields = record_lines(view.record(current.row, context))
        if isinstance(current.row, NodeVolume):
            return [*volume_page(context, current.row), "", *fields]
        return fields

    app.open_page(entry.id[1], content)


def _highlighted(text: str) -> Cell:
    match = _YAML_KEY.fullmatch(text)
    return [Span(match[1]), Span(match[2], Tone.ACCENT), Span(match[3])] if match else text
