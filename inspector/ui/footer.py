"""Which keys the footer offers."""

from inspector.model.kinds import PODS
from inspector.ui.app_context import AppContext, key_label
from inspector.ui.availability import unavailable
from inspector.ui.bugs import report_bug
from inspector.ui.tabs import NODE_TABS

_WORDS = {"follow": "open", "next-tab": "tabs", "other-pane": "pane", "remedy": "fix", "sort-by": "sort"}


def footer_hints(app: AppContext, width: int) -> list[tuple[str, str]]:
    """The keys that matter here and their words, as many as fit. The way out always stays."""
    if app.workspace.overlays:
        shown = dict(app.workspace.overlays[-1].hints)
        last = [("escape", shown.pop("escape"))] if "escape" in shown else _hints(app, ["back"])
        hints = list(shown.items())
    else:
        hints, last = _hints(app, _relevant_commands(app)), _hints(app, ["quit"])
    while hints and sum(len(key_label(key)) + len(word) + 3 for key, word in hints + last) > width:
        hints.pop()
    return hints + last


def _hints(app: AppContext, names: list[str]) -> list[tuple[str, str]]:
    return [(keys[0], _WORDS.get(name, name)) for name in names if (keys := app.keys_of(name))]


def _relevant_commands(app: AppContext) -> list[str]:
    """The most useful first, as the rest may not fit."""
    workspace, session = app.workspace, app.session
    names = ["help", "filter", "follow"]
    if workspace.lower_focused:
        names.append("back")
    if session.source.replay is not None:
        names += ["pause", "step", "forward"]
    if session.connection is not None and (workspace.split or workspace.lower_focused):
        names += NODE_TABS[workspace.node_tab].live_commands
    names += ["explain", "views"]
    try:
        names += _row_commands(app)
    except Exception as error:
        report_bug("Offering the row's keys", error)
    return [*names, "yaml", "pods", "sort-by", "snapshot", "next-tab", "other-pane", "find", "map"]


def _row_commands(app: AppContext) -> list[str]:
    selected, store = app.selected, app.session.store
    on_pod = selected.subject is not None and selected.subject[0] is PODS
    if on_pod and selected.node is None:
        return ["fit"]
    if selected.view is not None and selected.view.name == "pools":
        return ["what-if"] if unavailable(app, "roll") else ["what-if", "roll"]
    names = ["logs"] if on_pod else []
    if any(finding.action and not unavailable(app, finding.action) for finding in selected.findings):
        names.append("remedy")
    nodes = [store.nodes[name] for name in selected.nodes if name in store.nodes]
    actions = []
    if on_pod:
        actions = ["evict"]
    elif nodes:
        actions = [*sorted({"uncordon" if node.spec.unschedulable else "cordon" for node in nodes}), "drain"]
    names += [action for action in actions if not unavailable(app, action)]
    return [*names, "what-if"] if nodes and not on_pod else names
