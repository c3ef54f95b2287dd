"""All that is known of a row that belongs to no node, such as a pool or a pending workload."""

from typing import Any

from inspector.views.base import View, ViewContext
from inspector.views.cells import Cell
from inspector.views.pages.finding import finding_lines
from inspector.views.pages.record_page import record_lines

_FINDINGS_SHOWN = 5


def row_page(view: View[Any], row: Any, context: ViewContext) -> list[Cell]:
    """Its findings in full, or else its detail and its fields."""
    if findings := view.findings(row, context)[:_FINDINGS_SHOWN]:
        return [line for each in findings for line in (*finding_lines(context, each, brief=False), "")][:-1]
    detail = view.detail(row, context)
    return [*detail, *([""] if detail else []), *record_lines(view.record(row, context))]
