"""One line of input in the footer. It takes the very next key, so that fast typing never runs a command."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os.path import commonprefix

from inspector.ui.lines import Ground, Line, spread, width_of
from inspector.views.cells import Span, Tone, spans

_LONGEST = 4096


@dataclass
class Prompt:
    label: str
    on_submit: Callable[[str], None]
    text: str = ""
    on_change: Callable[[str], None] = lambda _: None
    on_cancel: Callable[[], None] = lambda: None
    complete: Callable[[str], Sequence[str]] = lambda _: ()
    hint: str = ""  # shown while nothing is typed
    problem: str = ""

    def edited(self, key: str, character: str | None) -> str:
        """The text after a key."""
        if key in ("backspace", "ctrl+h"):
            return self.text[:-1]
        if key == "ctrl+u":
            return ""
        if key == "ctrl+w":
            return self.text[: self.text.rstrip().rfind(" ") + 1]
        if key in ("tab", "right"):
            return commonprefix(list(self.complete(self.text))) or self.text  # noqa: RUF071 (not paths)
        return (self.text + (character if character and character.isprintable() else ""))[:_LONGEST]

    def draw(self, width: int) -> Line:
        label = Span(f" {self.label}", Tone.ACCENT)
        typed = spans(self.text[-max(1, width - len(label.text) - 2) :])
        left = [label, *typed, Span(" ", Tone.SELECTED)]
        options = [each.rpartition(" ")[2] or each.strip() for each in self.complete(self.text)]
        advice = self.problem or ("" if self.text else self.hint) or "  ".join(options)
        left += spans(Span(f"  {advice}", Tone.WARN if self.problem else Tone.DIM))
        return Line(spread(left, [], width) if width_of(left) > width else left, Ground.BAR)
