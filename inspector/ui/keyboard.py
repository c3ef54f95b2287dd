"""From a key to the prompt, the pane that has the keys, or a command."""

from typing import TYPE_CHECKING

from textual import events

from inspector.model.errors import InputError
from inspector.ui.app_context import AppContext, as_sentence, key_label
from inspector.ui.prompt import Prompt
from inspector.views.cells import Tone

if TYPE_CHECKING:
    from inspector.ui.widgets.prompt_bar import PromptBar

_MOST_ANSWERS_KEPT = 100


def press(app: AppContext, event: events.Key) -> None:
    """Handle a key while no prompt is open."""
    key = event.key
    if event.is_printable and event.character and key != "space":
        key = event.character
    workspace, command = app.workspace, app.keys.get(key)
    if workspace.focused.press(key):
        return
    if command is None:
        help_key = next(iter(app.keys_of("help")), ":help")
        app.say(f"The key {key_label(key)} does nothing. {key_label(help_key)} lists the keys.", Tone.WARN, keep=False)
    elif workspace.overlays and command.name == "quit":
        app.perform(app.commands["back"])
    elif workspace.overlays and not command.in_pages:
        app.say(f"The key {key_label(key)} does nothing on this page. Esc closes the page.", Tone.WARN, keep=False)
    else:
        app.perform(command)


async def type_into(app: AppContext, prompt: Prompt, bar: "PromptBar", event: events.Key | events.Paste) -> None:
    """Handle a key or pasted text while a prompt is open."""
    if isinstance(event, events.Paste):
        bar.insert(event.text)
    elif event.key == "enter":
        app.prompt = None
        _remember(app, prompt)
        app.attempt(lambda: prompt.on_submit(prompt.text))
        return
    elif event.key == "escape":
        app.prompt = None
        app.attempt(prompt.on_cancel)
        return
    elif event.key in ("up", "down", "pageup", "pagedown"):
        _arrow(app, prompt, bar, event.key)
    else:
        await bar.edit(event)
    if bar.text != prompt.text:
        app.attempt(lambda: _change(prompt, bar.text))


def _arrow(app: AppContext, prompt: Prompt, bar: "PromptBar", key: str) -> None:
    pane, step = app.workspace.focused, -1 if key in ("up", "pageup") else 1
    answers = app.prompt_history.get(prompt.history, [])
    wants_history = not prompt.moves_cursor or bar.is_recalling or (key == "up" and not prompt.text)
    if key in ("up", "down") and answers and wants_history:
        bar.recall(answers, step)
    elif prompt.moves_cursor:
        pane.move(step if key in ("up", "down") else step * pane.page_size)


def _change(prompt: Prompt, text: str) -> None:
    prompt.text, prompt.problem = text, ""
    try:
        prompt.on_change(text)
    except InputError as error:
        prompt.problem = as_sentence(str(error))


def _remember(app: AppContext, prompt: Prompt) -> None:
    if prompt.history and prompt.text.strip():
        others = [each for each in app.prompt_history.get(prompt.history, []) if each != prompt.text]
        app.prompt_history[prompt.history] = [*others, prompt.text][-_MOST_ANSWERS_KEPT:]
