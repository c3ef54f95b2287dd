"""The server's answers about one node's access, beside the access table's rows."""

from collections.abc import Sequence
from typing import Any

from inspector.analysis.inventory.access import KUBELET_PATHS, PROXY, Reach, Review
from inspector.model.units import counted
from inspector.views.access import Access
from inspector.views.base import Column, ViewContext
from inspector.views.cells import UNKNOWN, Cell, Span, Tone, yes_no
from inspector.views.pages.layout import aligned, heading


class ReviewedAccess(Access):
    """The access table, with the server's own answer in each row."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self.columns = (*Access.columns, Column("ALLOWED", self._allowed))
        self.fields = (*Access.fields, "allowed")

    def record(self, row: Reach, context: ViewContext) -> dict[str, Any]:
        return super().record(row, context) | {"allowed": self._review.targets[row.target]}

    def _allowed(self, row: Reach, _: ViewContext) -> Cell:
        allowed = self._review.targets[row.target]
        if allowed is None:
            return UNKNOWN
        return "yes" if allowed else Span("no", Tone.WARN)


def verdict(review: Review) -> Span:
    answers = list(review.targets.values())
    if not answers:
        return Span("There is no object to ask about.")
    if set(answers) == {None}:
        return Span("Not confirmed: the server gave no answer. It takes create on subjectaccessreviews.", Tone.WARN)
    refused, open_ = answers.count(False), answers.count(None)
    text = f"The server confirms {answers.count(True):,} of {counted(len(answers), 'object')}"
    if refused:
        text += f", refuses {refused:,}"
    if open_:
        text += f", gave no answer for {open_:,}"
    return Span(f"{text}.", Tone.WARN if refused or open_ else Tone.GOOD)


def kubelet_path_records(review: Review) -> list[dict[str, Any]]:
    return [
        {
            "path": each.path,
            "subresource": f"nodes/{each.subresource}",
            "direct": review.directly(each),
            "throughApiServer": review.subresources[PROXY],
        }
        for each in KUBELET_PATHS
    ]


def kubelet_path_lines(review: Review) -> list[Cell]:
    rows: list[list[Cell]] = [
        [
            each.path,
            f"nodes/{each.subresource} or nodes/{PROXY}" if each.falls_back else f"nodes/{each.subresource}",
            yes_no(review.directly(each)),
            yes_no(review.subresources[PROXY]),
        ]
        for each in KUBELET_PATHS
    ]
    notes = (
        "Through the API server every path takes nodes/proxy, which also lets you run commands in any container.",
        "Before 1.33 a kubelet asks only for nodes/proxy where two are named.",
    )
    return [
        *heading("Kubelet paths that you may reach"),
        *aligned(rows, titles=("PATH", "THE KUBELET ASKS FOR", "DIRECTLY", "BY API SERVER")),
        *(Span(f"  {note}", Tone.DIM) for note in notes),
    ]


def review_page(review: Review, rows: Sequence[Reach], context: ViewContext) -> list[Cell]:
    view = ReviewedAccess(review)
    columns = [view.columns[-1], *(each for each in view.columns if each.title in ("KIND", "NAMESPACE", "NAME"))]
    refused_first = sorted(rows, key=lambda row: review.targets[row.target] is True)
    table = [[column.cell(row, context) for column in columns] for row in refused_first]
    lines = [verdict(review), *view.preface(context, ""), *kubelet_path_lines(review)]
    if table:
        lines += [*heading("What the node's credential may read"), *aligned(table, titles=[c.title for c in columns])]
    return lines
