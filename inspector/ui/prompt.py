"""A question that the user answers with one line of text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(eq=False)
class Prompt:
    """It takes the very next key, so that fast typing never runs a command. `PromptBar` shows and edits it."""

    label: str
    on_submit: Callable[[str], None]
    text: str = ""
    on_change: Callable[[str], None] = lambda _: None  # an InputError from it is shown as the problem
    on_cancel: Callable[[], None] = lambda: None
    complete: Callable[[str], Sequence[str]] = lambda _: ()  # whole lines that Tab may make of the text
    hint: str = ""  # shown while nothing is typed
    problem: str = ""
    history: str = ""  # prompts with the same name here share their earlier answers; without one, none are kept
    moves_cursor: bool = False  # Up and Down move in the pane behind it
