"""The one widget that paints. It is handed the visible lines, and repaints only those that differ."""

from collections.abc import Callable

from rich.segment import Segment
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from inspector.model.text import visible
from inspector.ui.lines import BLANK, Line, cut, width_of
from inspector.ui.styles import Styles, styles_of
from inspector.views.cells import Tone


class Canvas(Widget):
    DEFAULT_CSS = "Canvas { width: 1fr; height: 1fr; }"
    ALLOW_SELECT = False

    def __init__(self, draw: Callable[[int, int], list[Line]]) -> None:
        """`draw` is given the width and the height."""
        super().__init__()
        self._draw = draw
        self.lines: list[Line] = []
        self._line_styles: Styles = {}

    def on_mount(self) -> None:
        self._restyle()
        self.app.theme_changed_signal.subscribe(self, lambda _: self._restyle())

    def on_resize(self, _: events.Resize) -> None:
        self.repaint()

    def repaint(self) -> None:
        width, height = self.size
        if not (width and height):
            return
        before, self.lines = self.lines, self._draw(width, height)
        if len(before) != len(self.lines):
            self.refresh()
        elif changed := [y for y, (old, new) in enumerate(zip(before, self.lines, strict=True)) if old != new]:
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def render_line(self, y: int) -> Strip:
        parts, ground = self.lines[y] if y < len(self.lines) else BLANK
        width, styles = self.size.width, self._line_styles
        parts = cut(
            [span._replace(text=visible(span.text)) if not span.text.isprintable() else span for span in parts], width
        )
        segments: list[Segment] = []
        run, run_tone = "", Tone.PLAIN
        for text, tone in parts:
            # Spaces have no colour, so they can join their neighbours: fewer segments are painted sooner.
            if tone is run_tone or (not text.strip() and Tone.SELECTED not in (tone, run_tone)):
                run += text
            else:
                segments.append(Segment(run, styles[run_tone, ground]))
                run, run_tone = text, tone
        segments.append(Segment(run, styles[run_tone, ground]))
        segments.append(Segment(" " * (width - width_of(parts)), styles[Tone.PLAIN, ground]))
        return Strip([segment for segment in segments if segment.text], width)

    def _restyle(self) -> None:
        self._line_styles = styles_of(self.app)
        self.refresh()
