"""What all screens share: the header above, and the footer or the prompt below."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding
from textual.containers import Vertical
from textual.geometry import Size
from textual.screen import Screen
from textual.widget import Widget

from inspector.ui.app_context import AppContext, key_label
from inspector.ui.captions import title_rule
from inspector.ui.clipboard import put_on_clipboard
from inspector.ui.header import banners, header
from inspector.ui.lines import Line, line
from inspector.ui.panes.base import Pane
from inspector.ui.panes.page import PagePane
from inspector.ui.widgets.line_view import LineView

if TYPE_CHECKING:
    from textual.widgets import Footer

    from inspector.ui.widgets.prompt_bar import PromptBar


class AppScreen(Screen[None]):
    """A screen that shows the AppContext. `update` makes its widgets match, after each key and each change of data."""

    AUTO_FOCUS = ""

    def __init__(self, state: AppContext) -> None:
        super().__init__()
        self.state = state
        self.prompt_bar: PromptBar | None = None
        self._header = LineView(self._draw_header, id="header")
        self._banners: list[Line] = []
        self._bottom = Vertical(id="bottom")
        self._footer: Footer | None = None
        self._sizes: list[Size] = []
        self._hints: list[tuple[str, str]] = []

    def compose(self) -> ComposeResult:
        yield self._header
        yield from self.compose_body()
        yield self._bottom

    def compose_body(self) -> Iterable[Widget]:
        raise NotImplementedError

    def update_body(self) -> None:
        raise NotImplementedError

    async def mount_controls(self) -> None:
        """Add the widgets that can wait until the first rows are on the screen."""
        from textual.widgets import Footer

        from inspector.ui.widgets.prompt_bar import PromptBar

        self.prompt_bar, self._footer = PromptBar(), Footer(show_command_palette=False, compact=True)
        await self._bottom.mount(self.prompt_bar, self._footer)

    def update(self) -> None:
        before, self._banners = self._banners, [line(each) for each in banners(self.state.session)]
        if len(before) != len(self._banners):
            self._header.styles.height = 1 + len(self._banners)
        self._header.repaint()
        self.update_body()
        if self.prompt_bar is not None and self._footer is not None:
            self.prompt_bar.show(self.state.prompt)
            set_display(self._footer, self.state.prompt is None)

    def update_controls(self) -> None:
        """Update what can follow a frame later than the answer to a key."""

    def show_hints(self, hints: list[tuple[str, str]]) -> None:
        """Put these keys and their words in the footer."""
        if self._footer is not None and hints != self._hints:
            self._hints = hints
            self._footer.call_later(self._rebuild_footer, self._footer)

    @property
    def active_bindings(self) -> dict[str, ActiveBinding]:
        """What the footer shows. A click there sends the key, which takes the same way as a typed one."""
        bindings = (Binding(key, word, word, key_display=key_label(key)) for key, word in self._hints)
        return {binding.key: ActiveBinding(self, binding, True) for binding in bindings}

    def refresh_bindings(self) -> None:
        """Do nothing. Textual would rebuild the footer on each change of focus, and only `show_hints` changes it."""

    def prepare_for_mouse(self, in_use: bool) -> None:
        if not in_use:
            self.clear_selection()
        for view in self.query(LineView):
            view.prepare_for_mouse(in_use)

    def on_mount(self) -> None:
        # Titles say which rows are shown, which depends on the sizes that the layout gave.
        self.screen_layout_refresh_signal.subscribe(self, lambda _: self._after_layout())

    def on_text_selected(self, _: events.TextSelected) -> None:
        if text := self.get_selected_text():
            self.state.later(put_on_clipboard, self.state, "The selection", text)
        for view in self.query(LineView):
            view.is_pressed = False

    def _rebuild_footer(self, footer: "Footer") -> None:
        footer.bindings_changed(self)
        if not self.app.app_focus:  # the footer would wait until the terminal has the focus again
            footer.call_after_refresh(footer.recompose)

    def _after_layout(self) -> None:
        sizes = [view.outer_size for view in self.walk_children(LineView)]
        if self.is_active and sizes != self._sizes:
            self._sizes = sizes
            self.update()

    def _draw_header(self, width: int, height: int) -> list[Line]:
        return [header(self.state, width), *self._banners]


class OverlayScreen(AppScreen):
    """Shows one of the workspace's overlays, under its title."""

    def __init__(self, state: AppContext) -> None:
        super().__init__(state)
        self.pane: Pane = PagePane(lambda _: [])
        self._title_rule = LineView(lambda width, _: [title_rule(self.pane.title, self.pane, width)], id="title")

    def release(self) -> None:
        """Let go of the pane, which may hold a whole cluster."""
        self.pane = PagePane(lambda _: [])


def set_display(widget: Widget, shown: bool) -> None:
    """Show or hide a widget, with a new layout only if that is a change."""
    if widget.display != shown:
        widget.display = shown
