"""The prompt at the bottom of the screen, around Textual's Input."""

from os.path import commonprefix

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.geometry import Size
from textual.reactive import Reactive
from textual.widget import Widget
from textual.widgets import Input

from inspector.model.text import visible
from inspector.ui.lines import Background, Line, line, width_of
from inspector.ui.prompt import Prompt
from inspector.ui.widgets.line_view import LineView
from inspector.views.cells import Span, Tone

_LONGEST = 4096
_COMPLETIONS_SHOWN = 40
_EDITS = {binding.key: binding.action for binding in Binding.make_bindings(Input.BINDINGS)} | {"ctrl+h": "delete_left"}


class PromptInput(Input):
    """An Input of fixed width, whose text therefore needs no new layout of the screen on each key."""

    virtual_size = Reactive(Size(0, 0), layout=False)


class PromptBar(Widget):
    """A line of advice, and under it the prompt's label and text.

    The app hands it each key directly. Through Textual's focus, a key could arrive before the Input was ready for it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self.prompt: Prompt | None = None
        self._advice = LineView(self._draw_advice, id="advice")
        self._label = LineView(self._draw_label, id="label")
        self._input = PromptInput(select_on_focus=False, compact=True)
        self._input.cursor_blink = False
        self._recalled: int | None = None  # which earlier answer is shown
        self._draft = ""  # what was typed before that
        self._cycle: list[str] = []  # the completions that Tab goes through

    @property
    def text(self) -> str:
        return self._input.value

    @property
    def is_recalling(self) -> bool:
        return self._recalled is not None

    def compose(self) -> ComposeResult:
        yield self._advice
        yield self._label
        yield self._input

    def show(self, prompt: Prompt | None) -> None:
        if prompt is not self.prompt:
            self.prompt, self._recalled, self._cycle = prompt, None, []
            self.display = prompt is not None
            if prompt is not None:
                self._label.styles.width = width_of(line(prompt.label).spans)
                self._set_text(prompt.text)
        self.screen.set_focus(self._input if prompt else None, scroll_visible=False)
        if prompt is not None:
            self._advice.repaint()
            self._label.repaint()

    async def edit(self, event: events.Key) -> None:
        if event.key == "tab" or (event.key == "right" and self._input.cursor_at_end):
            self._complete(cycle=event.key == "tab")
            return
        self._recalled, self._cycle = None, []
        if event.is_printable and event.character:
            self._type(event.character)
        elif event.key == "ctrl+v":
            self.insert(self.app.clipboard)
        elif event.key in _EDITS:
            await self._input.run_action(_EDITS[event.key])

    def insert(self, pasted: str) -> None:
        """Insert pasted text as one line."""
        self._recalled, self._cycle = None, []
        self._type(visible(" ".join(pasted.strip("\r\n").expandtabs(1).splitlines())))

    def recall(self, answers: list[str], step: int) -> None:
        """Show the earlier or the later answer. After the last comes what was being typed."""
        if self._recalled is None:
            self._recalled, self._draft = len(answers), self.text
        self._recalled = max(0, self._recalled + step)
        if self._recalled < len(answers):
            self._set_text(answers[self._recalled])
        else:
            self._recalled = None
            self._set_text(self._draft)

    def _type(self, text: str) -> None:
        self._input.replace(text[: max(0, _LONGEST - len(self.text))], *sorted(self._input.selection))

    def _set_text(self, text: str) -> None:
        self._input.value = visible(text)
        self._input.cursor_position = len(self._input.value)

    def _completions(self) -> list[str]:
        return self._cycle or [visible(each) for each in (self.prompt.complete(self.text) if self.prompt else ())]

    def _complete(self, *, cycle: bool) -> None:
        """Add what all completions share. If that is nothing, go through them one by one."""
        options = self._completions()
        shared = commonprefix(options)  # noqa: RUF071 (not paths)
        if shared and not self._cycle and not self.text.startswith(shared):
            self._set_text(shared)
        elif options and cycle:
            following = options.index(self.text) + 1 if self.text in options else 0
            self._cycle = options
            self._set_text(options[following % len(options)])

    def _draw_label(self, width: int, height: int) -> list[Line]:
        return [line(Span(self.prompt.label, Tone.ACCENT), Background.BAR)] if self.prompt else []

    def _draw_advice(self, width: int, height: int) -> list[Line]:
        prompt = self.prompt
        if prompt is None:
            return []
        if prompt.problem:
            return [line(Span(prompt.problem, Tone.WARN), Background.BAR)]
        words = [each.rpartition(" ")[2] or each.strip() for each in self._completions()[:_COMPLETIONS_SHOWN]]
        if words and (prompt.text or not prompt.hint):
            advice = [Span("tab ", Tone.ACCENT), Span("  ".join(words), Tone.DIM)]
        else:
            advice = [Span(prompt.hint or "Enter confirms, and Esc cancels.", Tone.DIM)]
        return [line(advice, Background.BAR)]
