"""A view's rows as a record, or as a text table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from inspector.model.kinds import AnyKind
from inspector.reports.coverage import coverage_record
from inspector.reports.formats import as_csv, as_document, as_lines
from inspector.views.base import Column, View, ViewContext
from inspector.views.cells import Cell, plain
from inspector.views.pages.layout import text_width


@dataclass(frozen=True)
class Table:
    """The answer to `get`: a view's rows at one moment, and what they rest on."""

    view: View[Any]
    rows: Sequence[Any]
    context: ViewContext
    kinds: Sequence[AnyKind]  # those that were loaded for it
    gaps: Sequence[str] = ()  # what is missing of those kinds
    notes: Sequence[Cell] = ()  # to say under a text table
    more_fields: dict[str, Any] = field(default_factory=dict)  # for the record, beside `items`
    # The cluster refused what the table is made of, so an empty table would prove nothing.
    withheld: bool = False
    nodes: Sequence[str] = ()  # each row's node, unless its record has the field `node`
    filtered_out: int = 0  # rows that did not pass the filter


def table_record(table: Table) -> dict[str, Any]:
    """The table in JSON and YAML. These fields are public."""
    store = table.context.store
    return {
        "items": [table.view.record(row, table.context) for row in table.rows],
        **table.more_fields,
        "coverage": coverage_record({kind: store.coverage(kind) for kind in table.kinds}),
    }


def as_data(table: Table, form: str, *, headers: bool = True) -> str:
    """The table as `json`, `yaml` or `csv`."""
    record = table_record(table)
    if form != "csv":
        return as_document(record, form)
    text = as_csv(table.view.fields, record["items"])
    return text if headers else text.partition("\n")[2]


def as_names(table: Table) -> str:
    """The rows' names, one on each line."""
    return as_lines(name for row in table.rows for name in table.view.names(row, table.context))


def as_text(table: Table, columns: Sequence[Column[Any]], *, headers: bool = True) -> str:
    """The table in aligned columns, under their titles."""
    cells = [[column.title for column in columns]] if headers else []
    cells += [[plain(column.cell(row, table.context)) or "-" for column in columns] for row in table.rows]
    widths = [max(map(text_width, column)) for column in zip(*cells, strict=True)]
    return "".join("  ".join(map(_pad, line, widths, columns)).rstrip() + "\n" for line in cells)


def _pad(text: str, width: int, column: Column[Any]) -> str:
    gap = " " * (width - text_width(text))
    return gap + text if column.right else text + gap
