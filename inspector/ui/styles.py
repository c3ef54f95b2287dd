"""The colours of tones and backgrounds under a theme."""

from rich.style import Style
from textual.app import App
from textual.color import Color

from inspector.ui.lines import Background
from inspector.views.cells import Tone

Styles = dict[tuple[Tone, Background | None], Style]  # None leaves the background to the widget

_by_theme: dict[tuple[str, bool], Styles] = {}


def styles_of(app: App[object]) -> Styles:
    key = app.theme, app.no_color
    if key not in _by_theme:
        tones, backgrounds = _terminal_colours(app.no_color) if app.current_theme.ansi else _theme_colours(app)
        _by_theme[key] = {(tone, each): backgrounds[each] + tones[tone] for tone in Tone for each in Background}
        _by_theme[key].update({(tone, None): style for tone, style in tones.items()})
    return _by_theme[key]


def _theme_colours(app: App[object]) -> tuple[dict[Tone, Style], dict[Background, Style]]:
    variables = app.get_css_variables()
    background = Color.parse(variables["background"])

    def colour(name: str) -> Color:
        return background + Color.parse(variables[name])

    text, primary = colour("foreground"), colour("primary")
    # Textual's own error colour for text is too pale to catch the eye.
    error = colour("error").blend(Color(255, 80, 80) if app.current_theme.dark else Color(170, 0, 0), 0.7)
    deepen = 0.0 if app.current_theme.dark else 0.1
    tones = {
        Tone.PLAIN: Style(color=text.rich_color),
        Tone.DIM: Style(color=background.blend(text, 0.62).rich_color),
        Tone.GOOD: Style(color=colour("text-success").darken(deepen).rich_color),
        Tone.WARN: Style(color=colour("text-warning").darken(deepen).rich_color),
        Tone.BAD: Style(color=error.rich_color, bold=True),
        Tone.ACCENT: Style(color=colour("text-primary").rich_color),
        Tone.HEADING: Style(color=text.rich_color, bold=True),
        Tone.SELECTED: Style(color=primary.get_contrast_text(1).rich_color, bgcolor=primary.rich_color, bold=True),
    }
    backgrounds = {
        Background.PLAIN: background,
        Background.BAR: background.blend(text, 0.1),
        Background.NOTE: background.blend(text, 0.05),
        Background.CURSOR: background.blend(primary, 0.33 if app.current_theme.dark else 0.17),
        Background.IDLE_CURSOR: background.blend(text, 0.08),
    }
    return tones, {each: Style(bgcolor=fill.rich_color) for each, fill in backgrounds.items()}


def _terminal_colours(no_colour: bool) -> tuple[dict[Tone, Style], dict[Background, Style]]:
    def coloured(name: str, *, bold: bool = False) -> Style:
        return Style(color=None if no_colour else name, bold=bold or None)

    tones = {
        Tone.PLAIN: Style(),
        Tone.DIM: Style(),
        Tone.GOOD: coloured("green"),
        Tone.WARN: coloured("yellow"),
        Tone.BAD: coloured("red", bold=True),
        Tone.ACCENT: coloured("cyan"),
        Tone.HEADING: Style(bold=True),
        Tone.SELECTED: Style(reverse=True, bold=True),
    }
    cursors = {Background.CURSOR: Style(reverse=True), Background.IDLE_CURSOR: Style(underline=True)}
    return tones, dict.fromkeys(Background, Style()) | cursors
