"""Copying to the clipboard, also over ssh."""

import os
import shutil
import subprocess
from collections.abc import Callable
from functools import partial

from inspector.analysis.volumes.states import NodeVolume
from inspector.model.errors import InputError
from inspector.model.meta import split_key
from inspector.model.text import visible_lines
from inspector.ui.app import InspectorApp
from inspector.ui.handlers.looking import fetch_yaml
from inspector.ui.panes.choice import ChoicePane, Choices
from inspector.views.cells import Tone
from inspector.views.findings import object_label
from inspector.views.pages.layout import labelled

# For terminals that ignore OSC 52, each with the variable that shows it has a desktop to talk to.
_PROGRAMS = (("pbcopy", "HOME"), ("wl-copy", "WAYLAND_DISPLAY"), ("xclip -selection clipboard", "DISPLAY"))


def copy(app: InspectorApp) -> None:
    here, pane = app.here, app.workspace.table
    node = app.session.store.nodes.get(here.node or "")
    backing = here.row.facts.backing if isinstance(here.row, NodeVolume) else None
    name = split_key(here.subject[1])[1] if here.subject else ""
    handles = [
        (f"Handle of {object_label(finding)}", text)
        for finding in ([] if backing else here.findings[:3])
        for label, text in finding.evidence
        if label == "Volume handle"
    ]
    texts = [
        ("Name", name),
        *(("Remedy", finding.command) for finding in here.findings[:3]),
        ("Volume handle", backing.handle if backing else ""),
        *handles,
        ("Node", here.node if here.node and here.node != name else ""),
        ("Provider ID", node.spec.provider_id if node else ""),
        ("Row", pane.row_text(pane.selected, app.session.scene()) if here.view and pane.selected else ""),
    ]
    options: list[tuple[str, str, Callable[[], None]]] = [
        (label, text, partial(put_on_clipboard, app, label, text)) for label, text in dict.fromkeys(texts) if text
    ]
    if here.subject:
        kind, key = here.subject
        copied, failed = partial(put_on_clipboard, app, "YAML"), partial(app.say, tone=Tone.BAD)
        options.append(("YAML", f"of {kind.kind} {key}", partial(fetch_yaml, app, kind, key, copied, failed)))
    if not options:
        raise InputError("there is nothing to copy here")
    lines = labelled((label, text) for label, text, _ in options)
    choices = Choices([(line, action) for line, (_, _, action) in zip(lines, options, strict=True)])
    app.open(ChoicePane(lambda _: choices, "Copy"))


def put_on_clipboard(app: InspectorApp, what: str, text: str) -> None:
    text = visible_lines(text)  # it may be pasted into a shell
    app.copy_to_clipboard(text)
    app.in_background(partial(_copy_locally, text), lambda _: None)
    tmux = " In tmux this needs: set -g set-clipboard on" if os.environ.get("TMUX") else ""
    app.say(f"{what} sent to the terminal's clipboard.{tmux}", keep=False)


def _copy_locally(text: str) -> None:
    if os.environ.get("SSH_CONNECTION"):
        return
    for program, variable in _PROGRAMS:
        command = program.split()
        if os.environ.get(variable) and shutil.which(command[0]):
            try:
                quiet = subprocess.DEVNULL
                subprocess.run(command, input=text.encode(), stdout=quiet, stderr=quiet, timeout=5, check=False)
            except (OSError, subprocess.SubprocessError):
                continue
            return
