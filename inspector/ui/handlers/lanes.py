"""The page with a lane for each troubled node."""

from functools import partial

from inspector.model.units import duration
from inspector.ui.app_context import AppContext
from inspector.ui.lines import cut_middle, width_of
from inspector.ui.panes.choice import ChoicePane, Choices, Option
from inspector.views.base import Link, ViewContext
from inspector.views.cells import Cell, Span, Tone, natural, spans
from inspector.views.pages.lanes import SPANS_SECONDS, fitting_span, lane, legend, time_axis

_MOST_LANES = 200
_LONGEST_NAME = 28


def lanes(app: AppContext) -> None:
    app.open(_LanesPane(app))


class _LanesPane(ChoicePane):
    """The nodes that are in trouble now, and then those that were while we watched."""

    hints = (("H", "longer or shorter"), ("enter", "its timeline"), ("/", "filter"))

    def __init__(self, app: AppContext) -> None:
        super().__init__(self._lanes, "Troubled nodes", live=True)
        self._app = app
        self._span = 0

    def press(self, key: str) -> bool:
        if key != "H":
            return False
        self._span = next((span for span in SPANS_SECONDS if span > self._span), SPANS_SECONDS[0])
        self.reload()
        return True

    def _lanes(self, context: ViewContext) -> Choices:
        nodes = self._troubled_nodes(context)
        shown, short = nodes[:_MOST_LANES], self._app.workspace.short_names
        if not shown:
            checking = "" if self._app.live.audited else " The rules are still being run."
            return Choices([], [Span(f"No node is known to be in trouble, or to have been.{checking}", Tone.DIM)])
        self._span = self._span or fitting_span(context, shown)
        self.title = f"Troubled nodes, over the last {duration(self._span)}"
        names = [cut_middle(spans(short.get(node, node)), _LONGEST_NAME) for node in shown]
        indent = max(map(width_of, names)) + 2
        width = max(10, self._app.textual.size.width - indent - 4)
        options: list[Option] = []
        for node, name in zip(shown, names, strict=True):
            line = [*name, Span(" " * (indent - width_of(name))), *lane(context, node, self._span, width)]
            options.append((line, partial(self._app.go, Link(node, "timeline"))))
        below: list[Cell] = [legend()]
        if len(nodes) > len(shown):
            below.append(Span(f"{len(nodes) - len(shown):,} more nodes are left out.", Tone.WARN))
        return Choices(options, [[Span(" " * indent), time_axis(context.now, self._span, width)]], below)

    def _troubled_nodes(self, context: ViewContext) -> list[str]:
        table = self._app.workspace.node_list.table
        entries = {entry.node: entry for entry in table.all_entries()}
        now = sorted((each for each in entries.values() if each.faulty), key=lambda each: each.rank)
        earlier = sorted(context.timeline.troubled_nodes() & entries.keys(), key=natural)
        return list(dict.fromkeys([*(entry.node for entry in now), *earlier]))
