"""The screens that cover the tables: a page, a list of choices, and an action's dialog.

There is one of each, which is used again and again, because building a screen takes longer than a key may.
"""

from collections.abc import Iterable

from textual import events
from textual.content import Content
from textual.screen import ModalScreen
from textual.style import Style
from textual.widget import Widget
from textual.widgets import OptionList, ProgressBar

from inspector.ui.app_context import AppContext
from inspector.ui.bugs import report_bug
from inspector.ui.lines import Background, Line, line, wrap
from inspector.ui.panes.base import Pane
from inspector.ui.panes.choice import ChoicePane, Choices, Option
from inspector.ui.panes.dialog import DialogPane
from inspector.ui.screens.base import OverlayScreen, set_display
from inspector.ui.styles import styles_of
from inspector.ui.widgets.line_view import LineView
from inspector.ui.widgets.pane_view import PaneView
from inspector.views.cells import Cell, Span, Tone, spans


class PageScreen(OverlayScreen):
    """For a page, the logs or the map."""

    def __init__(self, state: AppContext) -> None:
        super().__init__(state)
        self.view = PaneView(state, lambda: self.pane)

    def compose_body(self) -> Iterable[Widget]:
        return self._title_rule, self.view

    def update_body(self) -> None:
        self.view.repaint()
        self._title_rule.repaint()


class DialogScreen(PageScreen, ModalScreen[None]):
    """For a DialogPane: where it acts, its text, its progress and its question."""

    def __init__(self, state: AppContext) -> None:
        super().__init__(state)
        self._place, self._question = _Caption(), _Caption(Background.BAR)
        self._progress = ProgressBar(show_eta=False)

    def compose_body(self) -> Iterable[Widget]:
        return self._title_rule, self._place, self.view, self._progress, self._question

    def update_body(self) -> None:
        pane = self.pane
        if not isinstance(pane, DialogPane):
            return
        self._place.show(pane.above())
        self._question.show(pane.below(self.size.width - 2))
        progress = pane.progress()
        set_display(self._progress, progress is not None)
        done, total = progress or (0, 1)  # without a total, the bar would keep a timer running
        self._progress.update(progress=done, total=total)
        super().update_body()


class _Options(OptionList):
    """An OptionList that ignores a click on a row which was painted, but has been filtered out since."""

    def on_click(self, event: events.Click) -> None:
        if event.style.meta.get("option", -1) >= self.option_count:
            event.prevent_default()


class ChoiceScreen(OverlayScreen, ModalScreen[None]):
    """For a ChoicePane."""

    def __init__(self, state: AppContext) -> None:
        super().__init__(state)
        self.options = _Options(markup=False, compact=True)
        self.options.can_focus = False
        self._above, self._below = _Caption(), _Caption()
        self._shown: list[Option] = []

    def compose_body(self) -> Iterable[Widget]:
        return self._title_rule, self._above, self.options, self._below

    def release(self) -> None:
        super().release()
        self._shown = []
        self.options.clear_options()

    def update_body(self) -> None:
        pane = self.pane
        if not isinstance(pane, ChoicePane):
            return
        try:
            pane.load(self.state.session.scene())
        except Exception as error:
            pane.show(Choices([], [Span(report_bug("Showing this", error), Tone.BAD)]))
        self._above.show(pane.choices.above)
        self._below.show(pane.choices.below)
        if pane.options is not self._shown:
            self._shown = pane.options
            self.options.set_options(self._content(cell) for cell, _ in pane.options)
        self.options.highlighted = pane.cursor
        pane.page_size = max(1, self.options.outer_size.height)
        self._title_rule.repaint()

    def on_option_list_option_selected(self, message: OptionList.OptionSelected) -> None:
        self.state.later(self._choose, self._shown, message.option_index)

    def _choose(self, options: list[Option], index: int) -> None:
        pane = self.state.workspace.focused
        if isinstance(pane, ChoicePane) and pane.options is options:
            pane.cursor, self.state.prompt = index, None
            self.state.perform(self.state.commands["follow"])

    def _content(self, cell: Cell) -> Content:
        styles = styles_of(self.app)
        parts = ((text, Style.from_rich_style(styles[tone, None])) for text, tone in spans(cell))
        return Content.assemble(*parts)


class _Caption(LineView):
    """A few lines that are as high as their text, up to a third of the screen."""

    def __init__(self, background: Background = Background.PLAIN) -> None:
        super().__init__(lambda *_: self._wrapped)
        self._background = background
        self._wrapped: list[Line] = []
        self.styles.height = 0

    def show(self, cells: list[Cell]) -> None:
        """Sentences wrap. A list of spans is a line of a table, which must stay over its columns."""
        width, height = self.app.size
        rows: list[list[Span]] = []
        for cell in cells:
            rows += [cell] if isinstance(cell, list) else wrap(cell, width - 2)
        before, self._wrapped = self._wrapped, [line(row, self._background) for row in rows[: max(1, height // 3)]]
        if len(before) != len(self._wrapped):
            self.styles.height = len(self._wrapped)
        self.repaint()


def screen_type(pane: Pane) -> type[OverlayScreen]:
    if isinstance(pane, ChoicePane):
        return ChoiceScreen
    return DialogScreen if isinstance(pane, DialogPane) else PageScreen
