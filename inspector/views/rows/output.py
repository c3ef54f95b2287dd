"""Rows as a text table, JSON, YAML or CSV."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from typing import Any

from inspector.model.kinds import AnyKind
from inspector.model.text import visible
from inspector.views.base import Column, View, ViewContext
from inspector.views.cells import plain
from inspector.views.pages.layout import text_width


def render(
    view: View[Any], rows: Sequence[Any], context: ViewContext, form: str, loaded: Iterable[AnyKind], **more: Any
) -> str:
    records = [view.record(row, context) for row in rows]
    if form == "csv":
        return as_csv(view.fields, records)
    coverage = {kind.name: str(context.store.coverage(kind).state) for kind in loaded}
    return as_document({"items": records, **more, "coverage": coverage}, form)


def as_document(document: Any, form: str) -> str:
    if form == "yaml":
        from inspector.files.syntax.yaml_dump import dump_yaml

        return dump_yaml(document)
    import msgspec

    # ASCII only, so that no control or bidi character reaches a terminal.
    return msgspec.json.format(json.dumps(document), indent=2).replace("\x7f", "\\u007f") + "\n"


def as_table(columns: Sequence[Column[Any]], rows: Sequence[Any], context: ViewContext) -> str:
    table = [[column.title for column in columns]]
    table += [[plain(column.cell(row, context)) or "-" for column in columns] for row in rows]
    widths = [max(map(text_width, cells)) for cells in zip(*table, strict=True)]
    lines = ("  ".join(map(_pad, cells, widths, columns)).rstrip() for cells in table)
    return "\n".join(lines) + "\n"


def as_csv(fields: Sequence[str], records: Iterable[dict[str, Any]]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(fields)
    writer.writerows([_csv_cell(record.get(field)) for field in fields] for record in records)
    return out.getvalue()


def _pad(text: str, width: int, column: Column[Any]) -> str:
    gap = " " * (width - text_width(text))
    return gap + text if column.right else text + gap


def _csv_cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool | int | float):
        return json.dumps(value)
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        value = " ".join(value)
    text = visible(value if isinstance(value, str) else json.dumps(value))
    # A spreadsheet takes such a cell for a formula, even behind spaces.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
