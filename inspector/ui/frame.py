"""Lays the screen out, and remembers where everything went for the mouse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from inspector.ui.lines import BLANK, Ground, Line, cut, cut_middle, line, spread, width_of, wrap
from inspector.ui.panes.base import Pane
from inspector.ui.panes.page import PagePane
from inspector.ui.tabs import NODE_TABS, TOP_TABS, tab_title
from inspector.ui.workspace import Workspace
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, Span, Tone, spans

# With fewer lines, one pane shows at a time.
SPLIT_HEIGHT = 28


@dataclass(frozen=True)
class Area:
    pane: Pane
    top: int
    height: int


class Frame:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.split = True
        self._areas: list[Area] = []
        self._buttons: list[tuple[int, range, Callable[[], None]]] = []
        self._lines: list[Line] = []

    def draw(self, scene: ViewContext, width: int, height: int, top: list[Line], footer: list[Line]) -> list[Line]:
        workspace = self._workspace
        self._areas, self._buttons, self._lines = [], [], list(top)
        room = height - len(top) - len(footer)
        self.split = height >= SPLIT_HEIGHT and not workspace.zoomed
        if workspace.overlays:
            pane = workspace.overlays[-1]
            self._add(scene, pane, width, room, lambda: self._rule(spans(Span(pane.title, Tone.HEADING)), pane, width))
        else:
            note_height = 0 if height < 16 else 4 if height < 44 else 5
            # Alone on a small screen, a page about something else needs the room more than the node's finding does.
            alone = not self.split and workspace.lower_focused and workspace.node_tab != "overview"
            note = (
                [] if alone and isinstance(workspace.lower, PagePane) else _note(scene, workspace, width, note_height)
            )
            upper_room = room // 2
            # A table keeps its height while its cursor passes rows with and without a note; a page need not.
            on_page = (self.split or workspace.lower_focused) and isinstance(workspace.lower, PagePane)
            room -= len(note) if on_page else note_height
            if not self.split:
                upper_room = 0 if workspace.lower_focused else room
            self._add(scene, workspace.upper, width, upper_room, lambda: self._top_tabs(width))
            self._add(scene, workspace.lower, width, room - upper_room, lambda: self._node_tabs(width))
            self._lines += [BLANK] * (0 if on_page else note_height - len(note)) + note
        return [*self._lines, *[BLANK] * height][: max(0, height - len(footer))] + footer[:height]

    def area_at(self, y: int) -> Area | None:
        return next((area for area in self._areas if area.top <= y < area.top + area.height), None)

    def button_at(self, x: int, y: int) -> Callable[[], None] | None:
        return next((press for row, columns, press in self._buttons if y == row and x in columns), None)

    def _add(self, scene: ViewContext, pane: Pane, width: int, room: int, title: Callable[[], Line]) -> None:
        if room < 2:
            return
        body = pane.draw(scene, width, room - 1, pane is self._workspace.focused)
        self._lines.append(title())  # after the body, which settles the position that the title shows
        self._areas.append(Area(pane, len(self._lines), room - 1))
        self._lines += [*body, *[BLANK] * room][: room - 1]

    def _top_tabs(self, width: int) -> Line:
        workspace = self._workspace
        parts: list[Span] = []
        for name in dict.fromkeys((*TOP_TABS, workspace.top_tab)):
            tab = self._tab(tab_title(name), name == workspace.top_tab, workspace.upper)
            self._button(parts, tab, partial(workspace.show_top, name))
        return Line(spread(parts, _status(workspace.upper), width))

    def _node_tabs(self, width: int) -> Line:
        workspace = self._workspace
        lower = workspace.lower
        name = cut_middle(spans(Span(workspace.node or "no node", Tone.HEADING)), max(12, width // 3))
        parts = [Span("─ ", Tone.DIM), *name, Span(" ─", Tone.DIM)]
        labels = {tab.name: f"{tab.key} {tab_title(tab.name)}" for tab in NODE_TABS.values()}
        room = width - width_of(parts) - max(8, width_of(_status(lower)))
        for tab in reversed(NODE_TABS.values()):
            if sum(len(label) + 2 for label in labels.values()) > room and tab.name != workspace.node_tab:
                labels[tab.name] = tab.key
        for tab_name, label in labels.items():
            current = tab_name == workspace.node_tab
            self._button(parts, self._tab(label, current, lower), partial(self._show_node_tab, tab_name))
        return self._ruled(parts, lower, width)

    def _tab(self, label: str, current: bool, pane: Pane) -> Span:
        if not current:
            return Span(f" {label} ", Tone.DIM)
        return Span(f"[{label}]", Tone.SELECTED if pane is self._workspace.focused else Tone.ACCENT)

    def _show_node_tab(self, name: str) -> None:
        self._workspace.node_tab, self._workspace.lower_focused = name, True

    def _button(self, parts: list[Span], label: Span, press: Callable[[], None]) -> None:
        start = width_of(parts)
        parts.append(label)
        self._buttons.append((len(self._lines), range(start, start + len(label.text)), press))

    def _rule(self, title: list[Span], pane: Pane, width: int) -> Line:
        return self._ruled([Span("─ ", Tone.DIM), *title, Span(" ")], pane, width)

    def _ruled(self, parts: list[Span], pane: Pane, width: int) -> Line:
        status = _status(pane)
        fill = Span("─" * max(0, width - width_of(parts) - width_of(status)), Tone.DIM)
        return Line([*cut([*parts, fill], max(0, width - width_of(status))), *status])


def _status(pane: Pane) -> list[Span]:
    parts = cut(spans(Span(f" /{pane.filter_text}", Tone.WARN)), 26) if pane.filter_text else []
    position = pane.position()
    return [*parts, *spans(Span(f" {position} " if position else " " * bool(parts), Tone.DIM))]


def _note(scene: ViewContext, workspace: Workspace, width: int, height: int) -> list[Line]:
    """The selected row's worst finding, or else its detail."""
    here = workspace.here()
    cells: Sequence[Cell] = here.view.detail(here.row, scene) if here.view else ()
    if here.findings:
        from inspector.views.pages.explanation import finding_lines

        cells = finding_lines(scene, here.findings[0], brief=True)
    wrapped = [parts for cell in cells for parts in wrap(cell, width - 2)]
    more = len(here.findings) - 1
    lines = [line(parts) for parts in wrapped[:height]]
    if lines and (len(wrapped) > height or more > 0):
        hint = Span(f" x: {more} more " if more > 0 else " x: all of it ", Tone.ACCENT)
        last = [*lines[-1].spans, Span(" …" * (len(wrapped) > height))]
        lines[-1] = Line(spread(last, [hint] if here.findings else [], width))
    return [Line(each.spans, Ground.BAR if here.findings else Ground.PLAIN) for each in lines]
