"""Has the server confirm what the selected node can reach."""

from functools import partial

from inspector.analysis.inventory.access import Review
from inspector.model.errors import InputError
from inspector.model.kinds import POD_REFERENCES
from inspector.queries.access_review import connection_for_review, review_access
from inspector.ui.app import InspectorApp
from inspector.views.access import VIEW
from inspector.views.base import Link, ViewContext
from inspector.views.cells import Cell, Span, Tone
from inspector.views.gaps import gaps
from inspector.views.pages.access_review import review_page
from inspector.views.rows.selection import Selection


def confirm(app: InspectorApp) -> None:
    session, node = app.session, app.here.node
    connection = connection_for_review(session)
    if node is None:
        raise InputError("select a node first")
    if app.workspace.node_tab != VIEW.name:
        app.go(Link(node, VIEW.name))
    lines: list[Cell] = [Span("Asking the server…", Tone.DIM)]
    asked = False

    def content(scene: ViewContext) -> list[Cell]:
        """The questions wait until the node's pods are known."""
        nonlocal asked
        has_pods = scene.store.coverage(POD_REFERENCES).covers_node(node) or not session.is_loading([POD_REFERENCES])
        if asked or not has_pods or session.is_loading(set(VIEW.kinds) - {POD_REFERENCES}):
            return lines
        asked = True
        rows = Selection(node, None, session.options.namespace).all_rows(VIEW, scene)
        missing = [Span(text, Tone.WARN) for text in gaps(scene.store, VIEW.kinds, scene.now, node)]

        def show(review: Review) -> None:
            nonlocal lines
            lines = [*missing, *review_page(review, rows, session.scene())]
            page.invalidate()

        app.in_background(partial(review_access, connection, node, [row.target for row in rows]), show)
        return lines

    session.want_all(VIEW.wants(node))
    page = app.open_page(f"Access of {node}", content)
