"""From a key or a click to the prompt, a pane or a command."""

from typing import TYPE_CHECKING

from textual import events

from inspector.model.errors import InputError
from inspector.ui.commands import COMMANDS
from inspector.ui.prompt import Prompt

if TYPE_CHECKING:
    from inspector.ui.app import InspectorApp

_WHEEL_LINES = 3
_MOVES = {"up": -1, "down": 1}


def handle(app: "InspectorApp", event: events.Event) -> None:
    if isinstance(event, events.Key):
        _key(app, event)
    elif isinstance(event, events.Paste):
        # Outside a prompt, pasted text must not be taken for keys.
        if app.prompt:
            _change(app.prompt, app.prompt.text + " ".join(event.text.split()))
    elif isinstance(event, events.MouseEvent):
        _mouse(app, event)


def _key(app: "InspectorApp", event: events.Key) -> None:
    key = event.character if event.is_printable and event.character and event.key != "space" else event.key
    workspace = app.workspace
    if app.prompt is not None:
        _type(app, app.prompt, event)
    elif workspace.focused.press(key):
        pass
    elif (command := app.keys.get(key)) and (not workspace.overlays or command.works_in_overlays):
        app.perform(COMMANDS["back"] if workspace.overlays and command.name == "quit" else command)


def _type(app: "InspectorApp", prompt: Prompt, event: events.Key) -> None:
    if event.key == "enter":
        app.prompt = None
        prompt.on_submit(prompt.text)
    elif event.key == "escape":
        app.prompt = None
        prompt.on_cancel()
    elif event.key in _MOVES:
        app.workspace.focused.move(_MOVES[event.key])
    else:
        _change(prompt, prompt.edited(event.key, event.character))


def _change(prompt: Prompt, text: str) -> None:
    if text != prompt.text:
        prompt.text, prompt.problem = text, ""
        try:
            prompt.on_change(text)
        except InputError as error:
            prompt.problem = str(error)


def _mouse(app: "InspectorApp", event: events.MouseEvent) -> None:
    workspace, x, y = app.workspace, int(event.screen_x), int(event.screen_y)
    clicked = isinstance(event, events.MouseDown)
    if clicked and (press := app.frame.button_at(x, y)):
        press()
    elif area := app.frame.area_at(y):
        pane = area.pane
        if pane is workspace.upper:
            workspace.unpin()
        if not clicked:
            pane.move(_WHEEL_LINES if isinstance(event, events.MouseScrollDown) else -_WHEEL_LINES)
            return
        had_keys = pane is workspace.focused
        if not workspace.overlays:
            workspace.lower_focused = pane is not workspace.upper
        if pane.click(x, y - area.top, app.session.scene()) and had_keys and not pane.press("enter"):
            app.perform(COMMANDS["follow"])
