"""Switching to another context of the kubeconfig."""

from dataclasses import replace
from functools import partial

from inspector.kube.kubeconfig import context_names
from inspector.kube.options import ConnectionOptions
from inspector.model.errors import InputError
from inspector.queries.loading import no_such
from inspector.queries.opening import open_session
from inspector.ui.app_context import AppContext
from inspector.ui.panes.choice import ChoicePane, Choices
from inspector.views.cells import Span, Tone


def names(app: AppContext) -> list[str]:
    return context_names(app.session.options.connection) if app.session.connection else []


def context(app: AppContext, name: str) -> None:
    session = app.session
    if session.connection is None:
        raise InputError(f"a {session.source.origin.noun} has no contexts")
    known = names(app)
    if not name:
        current = session.connection.target.context
        lines = [[Span(each), Span("  (current)" if each == current else "", Tone.DIM)] for each in known]
        choices = Choices([(line, partial(context, app, each)) for line, each in zip(lines, known, strict=True)])
        app.open(ChoicePane(lambda _: choices, "Contexts"))
        return
    if name not in known:
        raise InputError(no_such("context", name, known))
    # Flags such as --server and --token were meant for the old cluster; a token must not be sent to the new one.
    old = session.options.connection
    connection = ConnectionOptions(
        old.kubeconfig, name, as_user=old.as_user, as_groups=old.as_groups, request_timeout=old.request_timeout
    )
    app.switch_to(
        open_session(
            replace(session.options, connection=connection, node=None, manifests=None),
            follow=True,
            writes=True,
            config=app.strictest_config,
        )
    )
