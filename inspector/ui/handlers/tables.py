"""Filtering, sorting, columns and marks."""

from inspector.model.errors import InputError
from inspector.queries.loading import no_such
from inspector.ui.app import InspectorApp
from inspector.ui.panes.table import TablePane
from inspector.ui.prompt import Prompt


def filter_rows(app: InspectorApp) -> None:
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

    hint = "text, !text or -l selector" if isinstance(pane, TablePane) else ""
    app.ask(Prompt("/", submit, on_change=change, on_cancel=lambda: change(""), hint=hint))


def only_faults(app: InspectorApp) -> None:
    table = app.workspace.table.table
    table.narrow(table.filter, not table.only_faults)


def sort(app: InspectorApp) -> None:
    _sorted_table(app).sort_by_next(app.session.scene())


def reverse(app: InspectorApp) -> None:
    pane, scene = _sorted_table(app), app.session.scene()
    if pane.table.sort_column is None:
        pane.sort_by_next(scene)
    pane.sort_by(scene, pane.table.sort_column, not pane.table.descending)


def _sorted_table(app: InspectorApp) -> TablePane:
    if app.workspace.table is app.workspace.upper:
        app.workspace.unpin()
    return app.workspace.table


def wide(app: InspectorApp) -> None:
    app.workspace.table.wide ^= True


def mark(app: InspectorApp) -> None:
    pane = app.workspace.focused
    if isinstance(pane, TablePane) and (entry := pane.selected):
        pane.marks ^= {entry.id}
        pane.anchored = True


def mark_all(app: InspectorApp) -> None:
    pane = app.workspace.focused
    if isinstance(pane, TablePane):
        pane.marks = set() if pane.marks else {entry.id for entry in pane.table.entries}


def label_column(app: InspectorApp, label: str) -> None:
    labels = app.workspace.labels
    if not label:
        app.ask_for("column", known=node_labels(app))
    elif label in labels:
        labels.remove(label)
    elif label in (known := node_labels(app)):
        labels.append(label)
    else:
        raise InputError(no_such("node label", label, known))


def node_labels(app: InspectorApp) -> list[str]:
    return sorted({key for node in app.session.store.nodes.values() for key in node.metadata.labels})
