"""Filtering, sorting, columns and marks."""

import re

from inspector.model.errors import InputError
from inspector.queries.loading import no_such
from inspector.ui.app_context import AppContext
from inspector.ui.panes.table import TablePane
from inspector.ui.prompt import Prompt
from inspector.views.rows import fields as row_fields
from inspector.views.rows.fields import field_names, find_field
from inspector.views.rows.order import parse_order

_FILTER_HINT = "words, !word, a|b, cpu>80, kernel=6.1* or -l selector"


def filter_rows(app: AppContext) -> None:
    workspace, pane = app.workspace, app.workspace.focused

    def change(text: str) -> None:
        if pane is workspace.upper:
            workspace.unpin()
        if isinstance(pane, TablePane):
            pane.filter_while_typing(text)
        else:
            pane.filter_by(text)

    def submit(text: str) -> None:
        try:
            change(text)
        except InputError:
            change("")
            raise
        if isinstance(pane, TablePane):
            pane.filter_by(text)

    def complete(text: str) -> list[str]:
        typed = re.split(r"[\s|!]", text)[-1]
        return [text + name[len(typed) :] for name in fields(app) if typed and name.startswith(typed)]

    prompt = Prompt("/", submit, on_change=change, on_cancel=lambda: change(""), history="search", moves_cursor=True)
    if isinstance(pane, TablePane):
        prompt.hint, prompt.history, prompt.complete = _FILTER_HINT, "filter", complete
    app.ask(prompt)


def only_faults(app: AppContext) -> None:
    pane = app.workspace.table
    pane.show_only_faults(not pane.table.only_faults)


def sort(app: AppContext, name: str) -> None:
    pane, context = _sorted_table(app), app.session.scene()
    if name:
        pane.sort_by(context, *parse_order(name, pane.view, context.store))
    else:
        pane.sort_by_next(context)


def sort_by(app: AppContext, name: str) -> None:
    """Like `sort`, but the start of a name will do, and without one it asks."""
    if not name:
        app.ask_for("sort-by")
    elif find_field(app.workspace.table.view, app.session.store, name):
        sort(app, name)
    else:
        sort(app, next((each for each in fields(app) if each.startswith(name)), name))


def fields(app: AppContext) -> list[str]:
    return field_names(app.workspace.table.view, app.session.store)


def reverse(app: AppContext) -> None:
    pane, context = _sorted_table(app), app.session.scene()
    if pane.table.sort_column is None:
        pane.sort_by_next(context)
    pane.sort_by(context, pane.table.sort_column, not pane.table.descending)


def _sorted_table(app: AppContext) -> TablePane:
    if app.workspace.table is app.workspace.upper:
        app.workspace.unpin()
    return app.workspace.table


def wide(app: AppContext) -> None:
    app.workspace.table.wide ^= True


def mark(app: AppContext) -> None:
    pane = app.workspace.focused
    if isinstance(pane, TablePane) and (entry := pane.selected):
        pane.marks ^= {entry.id}
        pane.anchor()


def mark_all(app: AppContext) -> None:
    pane = app.workspace.focused
    if isinstance(pane, TablePane):
        pane.marks = set() if pane.marks else {entry.id for entry in pane.table.entries}


def label_column(app: AppContext, label: str) -> None:
    labels = app.workspace.labels
    if not label:
        app.ask_for("column")
    elif label in labels:
        labels.remove(label)
    elif label in (known := node_labels(app)):
        labels.append(label)
    else:
        raise InputError(no_such("node label", label, known))


def node_labels(app: AppContext) -> list[str]:
    return sorted(row_fields.node_labels(app.session.store))
