"""Whether an action can be started now, for the footer, the help and the actions themselves."""

from inspector.model.kinds import PODS
from inspector.model.pod import Pod
from inspector.ui.app_context import AppContext


def unavailable(app: AppContext, action: str) -> str:
    """Why the action cannot be used now, or nothing."""
    pod = selected_pod(app) if action == "evict" else None
    return app.acting.unavailable(action, pod.metadata.namespace if pod else "")


def selected_pod(app: AppContext) -> Pod | None:
    subject = app.selected.subject
    return app.session.store.pods.get(subject[1]) if subject and subject[0] is PODS else None


def nodes_of_selected_pools(app: AppContext) -> list[str]:
    """The nodes of the marked pools, or else of the selected one. Empty in any other table."""
    selected = app.selected
    if selected.view is None or selected.view.name != "pools":
        return []
    store, selection = app.session.store, app.session.selection()
    names = (node.name for row in selected.marked or [selected.row] for node in row.pool.nodes)
    return sorted(name for name in names if selection.has_node(store, name))
