"""The bottom line: the keys that matter here."""

from collections.abc import Callable, Mapping

from inspector.ui.commands import COMMANDS, Command, keys_of
from inspector.ui.lines import Ground, Line, width_of
from inspector.ui.workspace import Workspace
from inspector.views.cells import Span, Tone, spans

_WORDS = {"follow": "open", "next-tab": "tabs", "other-pane": "pane", "remedy": "fix"}


def footer(workspace: Workspace, keys: Mapping[str, Command], width: int, usable: Callable[[str], bool]) -> Line:
    """`usable` tells whether an action can be started now."""

    def hints(*names: str) -> list[tuple[str, str]]:
        bound = ((name, keys_of(COMMANDS[name], keys)) for name in names)
        return [(found[0], _WORDS.get(name, name)) for name, found in bound if found]

    if workspace.overlays:
        shown = [*workspace.overlays[-1].hints]
        last = [shown.pop()] if shown and shown[-1][0] == "esc" else hints("back")  # a pane may give it another meaning
    else:
        shown, last = hints(*_relevant(workspace, usable)), hints("quit")
    while True:
        parts = [
            span for key, word in shown + last for span in spans([Span(f" {key}", Tone.ACCENT), Span(f" {word} ")])
        ]
        if width_of(parts) <= width or not shown:
            return Line(parts, Ground.BAR)
        shown.pop()


def _relevant(workspace: Workspace, usable: Callable[[str], bool]) -> list[str]:
    """The most useful first, as the rest may not fit."""
    here, session = workspace.here(), workspace.session
    on_pod = here.view is not None and here.view.name == "pods"
    names = ["help", "filter", "follow", *["back"] * workspace.lower_focused]
    names += ["pause", "step", "forward"] * (session.source.replay is not None)
    names += ["confirm"] * (workspace.node_tab == "access" and session.connection is not None)
    names += ["explain", "yaml", *["logs"] * on_pod]
    if not session.read_only:
        names += ["remedy"] * any(finding.action and usable(finding.action) for finding in here.findings)
        nodes = [node for name in here.nodes if (node := session.store.nodes.get(name))]
        toggles = sorted({"uncordon" if node.spec.unschedulable else "cordon" for node in nodes})
        names += filter(usable, ["evict"] if on_pod else [*toggles, *["drain"] * bool(nodes)])
    return [*names, "snapshot", "next-tab", "other-pane", "find", "map", "sort"]
