"""A list, of which Enter picks one."""

from collections.abc import Callable
from dataclasses import dataclass, field

from inspector.ui.panes.base import Pane
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, plain

Option = tuple[Cell, Callable[[], None]]

_RELOAD_SECONDS = 2


@dataclass(frozen=True)
class Choices:
    """The options, each with what choosing it does, and the lines around them."""

    options: list[Option]
    above: list[Cell] = field(default_factory=list)
    below: list[Cell] = field(default_factory=list)


class ChoicePane(Pane):
    """The state of a list. `ChoiceScreen` shows it in an OptionList."""

    hints: tuple[tuple[str, str], ...] = (("enter", "choose"), ("/", "filter"))

    def __init__(self, content: Callable[[ViewContext], Choices], title: str, *, live: bool = False) -> None:
        """With `live`, the content is asked for again every few seconds."""
        self.title, self._content, self._live = title, content, live
        self.choices = Choices([])
        self.options: list[Option] = []  # those that pass the filter
        self.cursor = 0
        self._loaded_at: float | None = None

    def load(self, context: ViewContext) -> None:
        if self._loaded_at is None or (self._live and abs(context.now - self._loaded_at) >= _RELOAD_SECONDS):
            self._loaded_at = context.now
            self.show(self._content(context))

    def show(self, choices: Choices) -> None:
        self.choices = choices
        self.filter_by(self.filter_text)

    def reload(self) -> None:
        self._loaded_at, self.cursor = None, 0

    def filter_by(self, text: str) -> None:
        self.filter_text = text
        self.options = [option for option in self.choices.options if text.lower() in plain(option[0]).lower()]
        self.move(0)

    def move(self, by: int) -> None:
        self.cursor = max(0, min(self.cursor + by, len(self.options) - 1))

    def chosen(self) -> Callable[[], None] | None:
        return self.options[self.cursor][1] if self.options else None

    def position(self) -> str:
        return f"{self.cursor + 1}/{len(self.options)}" if self.options else ""

    def text(self) -> str:
        cells = [*self.choices.above, *(cell for cell, _ in self.options), *self.choices.below]
        return "\n".join(map(plain, cells))
