"""What filters, sorting and grouping can name: a view's columns, its JSON fields, and those of a row's node."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from inspector.model.errors import InputError
from inspector.model.kinds import NODES
from inspector.model.suggestion import did_you_mean
from inspector.store.store import Store
from inspector.views.base import Column, View, ViewContext, Want
from inspector.views.catalog import view_named
from inspector.views.cells import plain
from inspector.views.rows.columns import column_name

# Names for a resource as a whole, with its columns. The one for use comes first.
_RESOURCES = {"cpu": ("cpu-use", "cpu-req"), "mem": ("mem-use", "mem-req"), "memory": ("mem-use", "mem-req")}
_OF_NODE = "node."


class Reading:
    """One row while its fields are read. Its record is made at most once."""

    def __init__(self, view: View[Any], context: ViewContext, node: str, row: Any) -> None:
        self.view, self.context, self.node, self.row = view, context, node, row

    @cached_property
    def record(self) -> dict[str, Any]:
        return self.view.record(self.row, self.context)

    @cached_property
    def of_node(self) -> "Reading | None":
        """The row of this row's node."""
        nodes = view_named("nodes")
        rows = nodes.rows(self.context, self.node) if self.node else ()
        return Reading(nodes, self.context, self.node, rows[0]) if rows else None


@dataclass(frozen=True)
class Field:
    """Something that each row has a value of."""

    name: str
    read: Callable[[Reading], Any]  # the value as JSON has it
    json_name: str = ""  # its ending gives the unit, as in memoryRequestBytes
    columns: tuple[Column[Any], ...] = ()  # those that show it
    other_texts: Callable[[Reading], list[str]] = lambda _: []  # what `=` also accepts, such as the cell's text
    of_node: bool = False  # it is the same for all rows of a node

    @property
    def title(self) -> str:
        return self.name

    def texts(self, reading: Reading) -> list[str]:
        """The value as text: one for each item of a list, and none if there is no value."""
        return as_texts(self.read(reading))


def as_texts(value: Any) -> list[str]:
    if value is None or value == "":
        return []
    if isinstance(value, dict):
        return [f"{key}={each}" for key, each in value.items()]
    if isinstance(value, list | tuple):
        return [text for each in value for text in as_texts(each)]
    return [str(value).lower() if isinstance(value, bool) else str(value)]


def json_fields(view: View[Any], column: Column[Any]) -> tuple[str, ...]:
    """The fields of the record that hold what the column shows. The first is the one that filters compare."""
    return column.fields or tuple(name for name in view.fields if _bare(name) == _bare(column.title))


def own_field(view: View[Any], name: str) -> Field | None:
    """The column or JSON field of this name. Case and hyphens do not count."""
    bare, columns = _bare(name), {_bare(column.title): column for column in view.columns}
    if bare in columns:
        return _column_field(view, columns[bare])
    if json_name := next((each for each in view.fields if _bare(each) == bare), None):
        return Field(json_name, lambda reading: reading.record[json_name], json_name)
    parts = [_column_field(view, columns[_bare(each)]) for each in _RESOURCES.get(bare, ()) if _bare(each) in columns]
    return _greatest(name, parts) if parts else None


def find_field(view: View[Any], store: Store, name: str) -> Field | None:
    """The view's own field, or else that of the row's node, or else a label of the node."""
    if field := own_field(view, name):
        return field
    if field := own_field(view_named("nodes"), name.removeprefix(_OF_NODE)):
        return field if view.name == "nodes" else _through_node(field)
    return label_field(store, name)


def field_named(view: View[Any], store: Store, name: str) -> Field:
    field = find_field(view, store, name)
    if field is None:
        raise no_such_field(view, store, name)
    return field


def field_wants(view: View[Any], name: str, node: str | None) -> tuple[list[Want], list[Want]]:
    """What the field needs loaded beyond the view's own kinds, and the usage that it reads if there is any."""
    owner, field = view, own_field(view, name)
    if field is None:
        owner = view_named("nodes")
        field = own_field(owner, name.removeprefix(_OF_NODE))
    if field is None:
        return [(NODES, None)], []  # it may be a label
    shown_in = field.columns or [each for each in owner.columns if field.json_name in json_fields(owner, each)]
    usage = owner.usage_wants(node) if any(column.needs for column in shown_in) else []
    return [] if owner is view else owner.wants(node), usage


def no_such_field(view: View[Any], store: Store, name: str) -> InputError:
    advice = did_you_mean(name.lower(), field_names(view, store))
    columns = ", ".join(map(column_name, view.columns))
    return InputError(f"there is no column or node label {name!r}.{advice or f' The columns are {columns}.'}")


def field_names(view: View[Any], store: Store) -> list[str]:
    """The names to offer, the view's columns first."""
    columns = [*view.columns, *view_named("nodes").columns]
    return list(dict.fromkeys([*map(column_name, columns), *_RESOURCES, *view.fields, *sorted(node_labels(store))]))


def node_labels(store: Store) -> set[str]:
    return set().union(*(node.metadata.labels for node in store.nodes.values()))


def label_field(store: Store, name: str) -> Field | None:
    """A label of the nodes, by its key or by what follows the key's slash."""
    known = node_labels(store)
    keys = [name] if name in known else sorted(key for key in known if key.rpartition("/")[2].lower() == name.lower())

    def read(reading: Reading) -> str | None:
        node = reading.context.store.nodes.get(reading.node)
        labels = node.metadata.labels if node else {}
        return next((labels[key] for key in keys if key in labels), None)

    return Field(name, read, of_node=True) if keys else None


def _bare(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def _column_field(view: View[Any], column: Column[Any]) -> Field:
    names = json_fields(view, column)

    def read(reading: Reading) -> Any:
        return column.value(reading.row) if column.value else reading.record[names[0]]

    def other_texts(reading: Reading) -> list[str]:
        text = plain(column.cell(reading.row, reading.context))
        # Beside a figure stands its verdict, as `silent` beside a Lease's age.
        is_figure = len(names) > 1 and not isinstance(read(reading), str | list)
        words = [reading.record[name] for name in names[1:] if is_figure and isinstance(reading.record[name], str)]
        return [text, *text.split(","), *words]

    return Field(column_name(column), read, names[0], (column,), other_texts)


def _greatest(name: str, parts: list[Field]) -> Field:
    def read(reading: Reading) -> Any:
        return max((value for part in parts if (value := part.read(reading)) is not None), default=None)

    return Field(name, read, parts[0].json_name, tuple(part.columns[0] for part in parts))


def _through_node(field: Field) -> Field:
    return replace(
        field,
        read=lambda reading: reading.of_node and field.read(reading.of_node),
        other_texts=lambda reading: field.other_texts(reading.of_node) if reading.of_node else [],
        of_node=True,
    )
