"""Copying to the clipboard, also over ssh."""

import os
import shutil
import subprocess
from functools import partial

from inspector.model.text import visible_lines
from inspector.ui.app_context import AppContext

# For terminals that ignore OSC 52, each with the variable that shows it has a desktop to talk to.
_PROGRAMS = (("pbcopy", "HOME"), ("wl-copy", "WAYLAND_DISPLAY"), ("xclip -selection clipboard", "DISPLAY"))


def put_on_clipboard(app: AppContext, what: str, text: str) -> None:
    text = visible_lines(text)  # it may be pasted into a shell
    app.textual.copy_to_clipboard(text)
    app.in_background(partial(_copy_locally, text), lambda _: None)
    tmux = " In tmux this needs: set -g set-clipboard on" if os.environ.get("TMUX") else ""
    app.say(f"{what} was sent to the terminal's clipboard.{tmux}", keep=False)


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
