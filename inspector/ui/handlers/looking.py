"""Pages about the selected row: its explanation, its YAML and all of its fields."""

import json
import re
from collections.abc import Callable

from inspector.model import kinds
from inspector.model.decode import to_whole
from inspector.model.errors import InputError, InspectorError
from inspector.model.kinds import AnyKind
from inspector.model.text import visible
from inspector.model.units import clock_time
from inspector.ui.app import InspectorApp
from inspector.ui.panes.page import PagePane
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, Span, Tone
from inspector.views.pages.layout import labelled

_EXPLAINED = (kinds.NODES, kinds.PODS, kinds.PVCS, kinds.PVS, kinds.ATTACHMENTS)
_YAML_KEY = re.compile(r"( *(?:- )*)([\w./-]+:)( .*|)")


def explain(app: InspectorApp) -> None:
    from inspector.views.pages.explanation import finding_lines

    here = app.here
    node = here.node or ""
    if here.findings and (not node or (here.view is not None and here.view.name == "findings")):
        findings = list(here.findings)
        app.open_page(
            "Finding", lambda scene: [c for each in findings for c in finding_lines(scene, each, brief=False)]
        )
        return
    subject = here.subject if here.subject and here.subject[0] in _EXPLAINED else (kinds.NODES, node)
    kind, key = subject
    if not key:
        raise InputError("there is nothing to explain here")
    open_explanation(app, kind, key, node)


def open_explanation(app: InspectorApp, kind: AnyKind, key: str, node: str = "") -> None:
    from inspector.queries import explain as question
    from inspector.reports.explain import as_page

    if subject := question.subject_of(kind, key):
        app.open_page("Explanation", lambda _: as_page(question.explain(app.session, subject, node=node)))


def yaml(app: InspectorApp) -> None:
    subject = app.here.subject
    if subject is None:
        raise InputError("this row stands for no object")
    kind, key = subject
    page = app.open_page(f"{kind.kind} {key}", lambda _: [Span("Fetching…", Tone.DIM)])

    def show(text: str) -> None:
        lines = [_highlighted(each) for each in text.splitlines()]
        page.title += ", last known" if text.startswith("#") else f", as of {clock_time(app.session.now())}"
        _fill(page, lines)

    fetch_yaml(app, kind, key, show, lambda message: _fill(page, [Span(message, Tone.BAD)]))


def fetch_yaml(
    app: InspectorApp, kind: AnyKind, key: str, done: Callable[[str], None], failed: Callable[[str], None]
) -> None:
    source, known = app.session.source, app.session.store.all(kind).get(key)

    def fetch() -> tuple[Callable[[str], None], str]:
        from inspector.files.syntax.yaml_dump import dump_yaml

        try:
            whole = source.fetch(kind, key)
        except InspectorError as error:
            problem = f"Cannot fetch {kind.kind} {key}: {error}"
            if known is None:
                return failed, problem
            caution = f"# {visible(problem)}\n# Last known, and only the fields that the app keeps:\n"
            return done, caution + dump_yaml(to_whole(kind, known))
        if whole is None:
            return (
                failed,
                f"{kind.kind} {key} {'is not in this file' if source.stored else 'does not exist'}.",
            )
        metadata = {name: value for name, value in whole.get("metadata", {}).items() if name != "managedFields"}
        return done, dump_yaml(whole | {"metadata": metadata})

    app.in_background(fetch, lambda result: result[0](result[1]))


def info(app: InspectorApp) -> None:
    here, pane = app.here, app.workspace.table
    entry = pane.selected
    if here.view is None or entry is None:
        raise InputError("no row is selected")
    view, table = here.view, pane.table
    if view.name == "volumes":
        app.session.want_all(view.usage_wants(entry.node))

    def content(scene: ViewContext) -> list[Cell]:
        current = table.entry(entry.id)
        if current is None:
            return [Span("This row has gone.", Tone.WARN)]
        fields = labelled((name, _shown(value)) for name, value in view.record(current.row, scene).items())
        if view.name != "volumes":
            return fields
        from inspector.views.pages.volume_page import volume_page

        return [*volume_page(scene, current.row), "", *fields]

    app.open_page(entry.id[1], content)


def _fill(page: PagePane, lines: list[Cell]) -> None:
    page.content = lambda _: lines
    page.invalidate()


def _highlighted(text: str) -> Cell:
    match = _YAML_KEY.fullmatch(text)
    return [Span(match[1]), Span(match[2], Tone.ACCENT), Span(match[3])] if match else text


def _shown(value: object) -> str:
    if isinstance(value, dict) and all(isinstance(each, str) for each in value.values()):
        return ", ".join(f"{key}={each}" for key, each in value.items())
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ", ".join(value)
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
