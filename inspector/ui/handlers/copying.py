"""What `Y` offers to copy."""

from collections.abc import Callable
from functools import partial

from inspector.analysis.volumes.states import NodeVolume
from inspector.model.errors import InputError
from inspector.model.meta import split_key
from inspector.ui.app_context import AppContext
from inspector.ui.clipboard import put_on_clipboard
from inspector.ui.handlers.row_pages import fetch_yaml
from inspector.ui.panes.choice import ChoicePane, Choices
from inspector.views.cells import Tone
from inspector.views.pages.layout import labelled

_FINDINGS_OFFERED = 3


def copy(app: AppContext) -> None:
    if app.workspace.overlays:
        text = app.workspace.focused.text()
        if not text:
            raise InputError("there is nothing to copy here")
        put_on_clipboard(app, "The page", text)
        return
    options: list[tuple[str, str, Callable[[], None]]] = [
        (label, text, partial(put_on_clipboard, app, label, text)) for text, label in _texts(app).items()
    ]
    if subject := app.selected.subject:
        kind, key = subject
        copied, failed = partial(put_on_clipboard, app, "YAML"), partial(app.say, tone=Tone.BAD)
        options.append(("YAML", f"of {kind.kind} {key}", partial(fetch_yaml, app, kind, key, copied, failed)))
    if not options:
        raise InputError("there is nothing to copy here")
    lines = labelled((label, text) for label, text, _ in options)
    choices = Choices([(line, action) for line, (_, _, action) in zip(lines, options, strict=True)])
    app.open(ChoicePane(lambda _: choices, "Copy"))


def _texts(app: AppContext) -> dict[str, str]:
    """Each text once, with its label."""
    selected, pane = app.selected, app.workspace.table
    node, findings = app.session.store.nodes.get(selected.node or ""), selected.findings[:_FINDINGS_OFFERED]
    pairs = [("Name", split_key(selected.subject[1])[1])] if selected.subject else []
    pairs += [("Remedy", finding.command) for finding in findings]
    if isinstance(selected.row, NodeVolume) and selected.row.facts.backing:
        pairs.append(("Volume handle", selected.row.facts.backing.handle))
    pairs += [("Node", selected.node or ""), ("Provider ID", node.spec.provider_id if node else "")]
    pairs += [pair for finding in findings for pair in finding.evidence]
    if selected.view and pane.selected:
        pairs.append(("Row", pane.row_text(pane.selected, app.session.scene())))
    if app.workspace.lower_focused:
        pairs.append(("Page", app.workspace.lower.text()))
    texts: dict[str, str] = {}
    for label, text in pairs:
        if text:
            texts.setdefault(text, label)
    return texts
