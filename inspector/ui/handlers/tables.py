"""Filtering, sorting, columns and marks."""

from inspector.model.errors import InputError
from inspector.queries.loading import no_such
from inspector.ui.app_context import AppContext
from inspector.ui.panes.table import TablePane
from inspector.ui.prompt import Prompt


def filter_rows(app: AppContext) -> None:
    workspace, pane = app.workspace, app.workspace.focused

    def change(text: str) -> None:
        if pane is workspace.upper:
            workspace.unpin()
        pane.filter_by(text)

    def submit(text: str) -> None:
        try:
            change(text)
        except InputError:
            change("")
            raise

    prompt = Prompt("/", submit, on_change=change, on_cancel=lambda: change(""), history="search", moves_cursor=True)
    if isinstance(pane, TablePane):
        prompt.hint, prompt.history = "text, !text or -l selector", "filter"
    app.ask(prompt)


def only_faults(app: AppContext) -> None:
    table = app.workspace.table.table
    table.narrow(table.filter, not table.only_faults)


def sort(app: AppContext) -> None:
    _sorted_table(app).sort_by_next(app.session.scene())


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
    return sorted({key for node in app.session.store.nodes.values() for key in node.metadata.labels})
