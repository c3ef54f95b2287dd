"""Has the server confirm what the selected node can reach."""

from functools import partial

from inspector.analysis.inventory.access import Review
from inspector.model.errors import InputError
from inspector.model.kinds import POD_REFERENCES
from inspector.queries.access_review import connection_for_review, review_access
from inspector.ui.app_context import AppContext
from inspector.views.access import VIEW
from inspector.views.base import Link
from inspector.views.cells import Span, Tone
from inspector.views.gaps import gaps
from inspector.views.pages.access_review import review_page
from inspector.views.rows.selection import Selection


def confirm(app: AppContext) -> None:
    session, node = app.session, app.selected.node
    connection = connection_for_review(session)
    if node is None:
        raise InputError("select a node first")
    if app.workspace.node_tab != VIEW.name:
        app.go(Link(node, VIEW.name))

    def rows_are_known() -> bool:
        has_pods = session.store.coverage(POD_REFERENCES).covers_node(node) or not session.is_loading([POD_REFERENCES])
        return has_pods and not session.is_loading(set(VIEW.kinds) - {POD_REFERENCES})

    def ask() -> None:
        if page not in app.workspace.overlays:
            return
        context = session.scene()
        rows = Selection(node, None, session.options.namespace).all_rows(VIEW, context)
        missing = [Span(text, Tone.WARN) for text in gaps(context.store, VIEW.kinds, context.now, node)]

        def show(review: Review) -> None:
            page.fill([*missing, *review_page(review, rows, session.scene())])

        app.in_background(partial(review_access, connection, node, [row.target for row in rows]), show)

    session.want_all(VIEW.wants(node))
    page = app.open_page(f"Access of {node}", lambda _: [Span("Asking the server…", Tone.DIM)])
    app.when(rows_are_known, ask)
