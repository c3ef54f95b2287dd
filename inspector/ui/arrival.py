"""Where the user starts, which can be decided only once the core kinds have their answers."""

from inspector.model.kinds import NODES, PODS
from inspector.queries.loading import no_such
from inspector.ui.app_context import AppContext, as_sentence
from inspector.views.cells import Tone


def on_arrival(app: AppContext) -> None:
    session, workspace, store = app.session, app.workspace, app.session.store
    name, nodes, pods = session.options.node, store.coverage(NODES), store.coverage(PODS)
    if name and nodes.has_data and not store.mentions_node(name):
        app.say(as_sentence(no_such("node", name, store.node_names())), Tone.WARN)
        if workspace.node == name:
            workspace.unpin()  # its tabs would say "No pods" of a mistyped name
    # For a user with rights in one namespace, the table of nodes is full of question marks.
    has_few_rights = not nodes.has_data or (pods.namespaces is not None and not session.source.stored)
    if has_few_rights and pods.has_data and workspace.untouched and not name:
        workspace.show_top("pods")
