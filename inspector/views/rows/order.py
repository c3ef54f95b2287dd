"""Where a row goes when its table is sorted by a column."""

import re
from functools import lru_cache
from typing import Any

from inspector.model.errors import InputError
from inspector.store.store import Store
from inspector.views.base import Column, View, ViewContext
from inspector.views.cells import Span, natural, plain
from inspector.views.rows.columns import has_data
from inspector.views.rows.fields import Field, Reading, as_texts, field_named

# What kubectl's users most often sort by.
_JSON_PATHS = {
    "metadata.name": "name",
    "metadata.namespace": "namespace",
    "metadata.creationTimestamp": "created",
    "spec.nodeName": "node",
    "lastTimestamp": "lastSeen",
}
LAST = (True, 0)  # the rank of a row without a value


class _Reversed:
    """Sorts a value the other way round, while ties keep their usual order."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: Any) -> bool:
        return bool(self.value == other.value)

    def __lt__(self, other: "_Reversed") -> bool:
        return bool(other.value < self.value)


def order_name(text: str) -> str:
    """The field that an order names."""
    name = re.split(r":|\s+(?=asc$|desc$)", text.strip())[0]
    return _JSON_PATHS.get(name.strip("{}").removeprefix("."), name.removeprefix("."))


def parse_order(text: str, view: View[Any], store: Store) -> tuple[Column[Any] | Field, bool]:
    """What to sort by and whether downwards, from `NAME`, `NAME:asc` or `NAME:desc`."""
    name = order_name(text)
    found = re.search(r":(.*)|\s(asc|desc)$", text.strip())
    direction = (found[1] or found[2] or "").strip() if found else ""
    if direction not in ("", "asc", "desc"):
        raise InputError(f"{direction!r} is not a direction. Write {name}:asc or {name}:desc.")
    field = field_named(view, store, name)
    descending = direction == "desc" if direction else any(column.descending for column in field.columns)
    if field.columns and not field.of_node:
        return next((each for each in field.columns if has_data(store, each)), field.columns[-1]), descending
    return field, descending


def rank(
    by: Column[Any] | Field, descending: bool, view: View[Any], context: ViewContext, node: str, row: Any
) -> tuple[bool, Any]:
    """A sort key. Rows without a value go last in both directions."""
    value: Any
    if isinstance(by, Field):
        found = by.read(Reading(view, context, node, row))
        value = found if isinstance(found, int | float) else natural(",".join(as_texts(found))) or None
    elif by.sort is not None:
        value = by.sort(row, context)
    else:
        cell = by.cell(row, context)
        return False, _text_rank(cell if isinstance(cell, (str, Span)) else plain(cell), descending)
    if value is None:
        return LAST
    if descending:
        value = -value if isinstance(value, (int, float)) else _Reversed(value)
    return False, value


@lru_cache(maxsize=4096)
def _text_rank(cell: str | Span, descending: bool) -> str | _Reversed:
    """Most rows share their text. They then share this object too, which a sort compares by identity."""
    text = natural(plain(cell))
    return _Reversed(text) if descending else text
