"""The lines around a pane: its title, its position, and the note about the selected row."""

from inspector.ui.bugs import report_bug
from inspector.ui.lines import Background, Line, cut, cut_middle, line, spread, width_of, wrap
from inspector.ui.panes.base import Pane
from inspector.ui.workspace import Workspace
from inspector.views.cells import Cell, Span, Tone, spans
from inspector.views.rows.names import shortened

_LONGEST_FILTER = 26


def status(pane: Pane) -> list[Span]:
    """The pane's filter and its position, such as `/gpu 3/12`."""
    parts = []
    if pane.filter_text:
        parts += cut(spans(Span(f" /{pane.filter_text}", Tone.WARN)), _LONGEST_FILTER)
    if position := pane.position():
        parts += spans(Span(f" {position}", Tone.DIM))
    return [*parts, Span(" ")] if parts else []


def title_rule(title: str, pane: Pane, width: int) -> Line:
    """A rule across the screen, with the title at its left and the pane's status at its right."""
    right = status(pane)
    room = max(0, width - width_of(right))
    left = [Span("─ ", Tone.DIM), *cut_middle(spans(Span(title, Tone.HEADING)), max(0, room - 4)), Span(" ")]
    return Line([*cut([*left, Span("─" * max(0, room - width_of(left)), Tone.DIM)], room), *right])


def note(workspace: Workspace, width: int, height: int) -> list[Line]:
    """The selected row's worst finding, or else its detail."""
    try:
        cells, findings = _note_cells(workspace)
    except Exception as error:
        cells, findings = [Span(report_bug("Describing this row", error), Tone.BAD)], 0
    wrapped = [parts for cell in cells for parts in wrap(shortened(spans(cell), workspace.short_names), width - 2)]
    lines = [line(parts, Background.NOTE) for parts in wrapped[:height]]
    is_cut = len(wrapped) > height
    if lines and (is_cut or findings > 1):
        hint = f" x: {findings - 1} more " if findings > 1 else " x: all of it "
        last = [*lines[-1].spans, Span("…" if is_cut else "")]
        lines[-1] = Line(spread(last, [Span(hint, Tone.ACCENT)] if findings else [], width), Background.NOTE)
    return lines


def _note_cells(workspace: Workspace) -> tuple[list[Cell], int]:
    """The note's text, and how many findings the row has."""
    selected, context = workspace.selected(), workspace.session.scene()
    if selected.findings:
        from inspector.views.pages.finding import finding_lines  # not before the first rows

        return finding_lines(context, selected.findings[0], brief=True), len(selected.findings)
    return selected.view.detail(selected.row, context) if selected.view else [], 0
