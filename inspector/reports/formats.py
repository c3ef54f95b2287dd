"""The formats that any record can be printed in: JSON, YAML and CSV. Lines of cells print as plain text."""

import csv
import io
import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import msgspec

from inspector.model.text import visible
from inspector.views.cells import Cell, plain
from inspector.views.rows.names import short_names, shortened_in_sentences


def as_document(document: Any, form: str) -> str:
    """A record as `json` or `yaml`."""
    if form == "yaml":
        from inspector.files.syntax.yaml_dump import dump_yaml

        return dump_yaml(document)
    # ASCII only, so that no control or bidi character reaches a terminal.
    return msgspec.json.format(json.dumps(document), indent=2).replace("\x7f", "\\u007f") + "\n"


def as_lines(lines: Iterable[Cell]) -> str:
    """A page as text, without its colours."""
    return "".join(f"{plain(line)}\n" for line in lines)


def as_answer(lines: Iterable[Cell], nodes: Collection[str]) -> str:
    """A page of sentences as text, in which a node's long name is written out only once."""
    return as_lines(shortened_in_sentences(lines, short_names(nodes), whole_once=True))


def as_csv(fields: Sequence[str], records: Iterable[dict[str, Any]]) -> str:
    """Records as CSV, with a header of their fields."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(fields)
    writer.writerows([_csv_cell(record.get(field)) for field in fields] for record in records)
    return out.getvalue()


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
