"""A pane with its scrollbar. A table of any length costs the same here, as only the visible rows are painted."""

from collections.abc import Callable
from functools import partial

from textual import events
from textual.app import ComposeResult
from textual.scrollbar import ScrollBar, ScrollDown, ScrollTo, ScrollUp
from textual.widget import Widget

from inspector.ui.app_context import AppContext
from inspector.ui.lines import BLANK, Line
from inspector.ui.panes.base import Pane
from inspector.ui.widgets.line_view import LineView

_WHEEL_LINES = 3


class PaneView(Widget):
    """Shows whichever pane `current` returns, and passes the mouse on to it.

    It is no ScrollView, because that lays the screen out anew whenever its content changes in length.
    """

    def __init__(
        self, state: AppContext, current: Callable[[], Pane], note: Callable[[int], list[Line]] = lambda _: []
    ) -> None:
        """`note` gives, for a width, lines to show under the pane."""
        super().__init__()
        self.body = LineView(self._draw)
        self._state, self._current, self._note = state, current, note
        self._bar = ScrollBar(vertical=True)
        self._pane_height = 0

    def compose(self) -> ComposeResult:
        yield self.body
        yield self._bar

    def repaint(self) -> None:
        self.body.repaint()
        pane, bar = self._current(), self._bar
        top, length = pane.extent()
        fits = length <= pane.page_size
        bar.window_size, bar.window_virtual_size, bar.position = (0, 1, 0) if fits else (pane.page_size, length, top)

    def on_click(self, event: events.Click) -> None:
        x, y = event.screen_offset - self.body.region.offset  # this widget is not painted, so it has no region
        if y < self._pane_height and not self.screen.selections:  # the end of a drag is a click too
            self._state.later(self._click, self._current(), x, y)

    def on_mouse_scroll_down(self) -> None:
        self._move(lambda pane: pane.move(_WHEEL_LINES))

    def on_mouse_scroll_up(self) -> None:
        self._move(lambda pane: pane.move(-_WHEEL_LINES))

    def on_scroll_down(self, _: ScrollDown) -> None:
        self._move(lambda pane: pane.move(pane.page_size))

    def on_scroll_up(self, _: ScrollUp) -> None:
        self._move(lambda pane: pane.move(-pane.page_size))

    def on_scroll_to(self, message: ScrollTo) -> None:
        self._move(lambda pane: pane.scroll_to(max(0, round(message.y or 0))))

    def _move(self, move: Callable[[Pane], None]) -> None:
        def step(pane: Pane) -> None:
            if pane is self._state.workspace.upper:
                self._state.workspace.unpin()
            move(pane)

        self._state.later(partial(step, self._current()))

    def _click(self, pane: Pane, x: int, y: int) -> None:
        state, workspace = self._state, self._state.workspace
        if pane is not self._current():
            return
        had_keys = pane is workspace.focused
        if not workspace.overlays:
            state.prompt = None
            workspace.lower_focused = pane is not workspace.upper
        if pane is workspace.upper:
            workspace.unpin()
        was_selected = pane.click(x, y, state.session.scene())
        if was_selected and had_keys and not pane.press("enter"):
            state.perform(state.commands["follow"])

    def _draw(self, width: int, height: int) -> list[Line]:
        pane, note = self._current(), self._note(width)[: max(0, height - 3)]
        room = self._pane_height = height - len(note)
        lines = pane.draw(self._state.session.scene(), width, room, pane is self._state.workspace.focused)
        return [*lines, *[BLANK] * room][:room] + note
