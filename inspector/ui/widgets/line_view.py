"""The widget that paints our own lines. No text passes through a markup parser on its way here."""

from collections.abc import Callable
from itertools import groupby

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region, Size
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from inspector.ui.bugs import report_bug
from inspector.ui.lines import BLANK, Line, cut, line, width_of, wrap
from inspector.ui.styles import Styles, styles_of
from inspector.views.cells import Span, Tone, spans


class LineView(Widget):
    """Asks a function for the lines that fit its size, and repaints only those that changed. They can be selected."""

    def __init__(self, draw: Callable[[int, int], list[Line]], *, id: str | None = None) -> None:
        """`draw` is given the width and the height. If it fails, the widget says so in place of the lines."""
        super().__init__(id=id)
        self.auto_links = False
        self.lines: list[Line] = []
        self._draw = draw
        self._drawn_size = Size(0, 0)
        self._line_styles: Styles = {}
        self._strips: dict[int, tuple[Line, Strip]] = {}
        self._has_offsets = False
        self.is_pressed = False  # the mouse's button went down here, and the screen has yet to copy the selection

    def on_mount(self) -> None:
        self._restyle()
        self.app.theme_changed_signal.subscribe(self, lambda _: self._restyle())

    def on_mouse_down(self) -> None:
        self.is_pressed = True

    def repaint(self) -> None:
        if self.is_pressed and self.text_selection is not None:
            return  # or a log or a table would move on under the selection, and other text be copied
        width, height = self.outer_size
        before = self.lines
        self._draw_lines()
        if len(before) != len(self.lines):
            self.refresh()
            return
        regions = []  # one for each run of changed lines, as Textual has a cost for each region
        for changed, group in groupby(range(height), key=lambda y: before[y] != self.lines[y]):
            run = list(group)
            if changed:
                regions.append(Region(0, run[0], width, len(run)))
        if regions:
            self.refresh(*regions)

    def prepare_for_mouse(self, in_use: bool) -> None:
        """Selecting needs each piece of text to carry its position. That slows painting, so keys do without."""
        self.is_pressed = self.is_pressed and in_use
        if in_use != self._has_offsets:
            self._has_offsets = in_use
            self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        """The lines as they are. With no border or padding to add, the inherited steps would only cost time."""
        if self._drawn_size != self.outer_size:
            self._draw_lines()
        strips = [self.render_line(y) for y in crop.line_range]
        if crop.width != self._drawn_size.width:
            return [strip.crop(crop.x, crop.right) for strip in strips]
        return strips

    def render_line(self, y: int) -> Strip:
        shown = self.lines[y] if y < len(self.lines) else BLANK
        if y not in self._strips or self._strips[y][0] != shown:
            self._strips[y] = shown, self._strip(y)
        strip = self._strips[y][1]
        return self._selectable(strip, y) if self._has_offsets else strip

    def _strip(self, y: int) -> Strip:
        width, styles = self._drawn_size.width, self._line_styles
        background = self.lines[y].background if y < len(self.lines) else BLANK.background
        parts = self._parts(y)
        segments: list[Segment] = []
        run, run_tone = "", Tone.PLAIN
        for text, tone in parts:
            # Spaces have no colour, so they can join their neighbours: fewer segments are painted sooner.
            if tone is run_tone or (not text.strip() and Tone.SELECTED not in (tone, run_tone)):
                run += text
            else:
                segments.append(Segment(run, styles[run_tone, background]))
                run, run_tone = text, tone
        segments.append(Segment(run, styles[run_tone, background]))
        segments.append(Segment(" " * (width - width_of(parts)), styles[Tone.PLAIN, background]))
        return Strip([segment for segment in segments if segment.text], width)

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        """The selected text. A line that was wrapped is one line again and a command loses its `$`, to be pasted."""
        text = ""
        for y, each in enumerate(self.lines):
            if span := selection.get_span(y):
                start, end = span
                piece = "".join(part.text for part in self._parts(y))[max(1, start) : None if end == -1 else end]
                if each.continued:
                    text += piece if each.verbatim else piece.lstrip()
                else:
                    text = f"{text.rstrip(' ')}\n{piece}"
        text = text.strip("\n").rstrip()
        is_command = "\n" not in text and text.lstrip().startswith("$ ")
        return text.lstrip().removeprefix("$ ") if is_command else text, "\n"

    def _parts(self, y: int) -> list[Span]:
        parts = self.lines[y].spans if y < len(self.lines) else []
        return cut(spans(parts), self._drawn_size.width)

    def _selectable(self, strip: Strip, y: int) -> Strip:
        selection = self.text_selection
        if selection and (span := selection.get_span(y)):
            text = strip.text
            start = width_of([Span(text[: span[0]])])
            end = strip.cell_length if span[1] == -1 else width_of([Span(text[: span[1]])])
            chosen = Strip(Segment.apply_style(strip.crop(start, end), post_style=Style(reverse=True)))
            strip = Strip.join([strip.crop(0, start), chosen, strip.crop(end)])
        return strip.apply_offsets(0, y)

    def _draw_lines(self) -> None:
        if self._drawn_size != self.outer_size:
            self._strips.clear()
        width, height = self._drawn_size = self.outer_size
        try:
            lines = self._draw(width, height) if width and height else []
        except Exception as error:
            problem = Span(report_bug("Showing this", error), Tone.BAD)
            lines = [line(parts) for parts in wrap(problem, width - 2)]
        self.lines = [*lines, *[BLANK] * height][:height]

    def _restyle(self) -> None:
        self._line_styles = styles_of(self.app)
        self._strips.clear()
        self.refresh()
