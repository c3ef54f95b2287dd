"""Which of a view's columns are shown."""

from collections.abc import Sequence
from typing import Any

from inspector.config.settings import Settings
from inspector.model.kinds import AnyKind
from inspector.model.text import visible
from inspector.store.store import Store
from inspector.views.base import Column, View, ViewContext
from inspector.views.cells import NONE, Cell


def chosen_columns(
    view: View[Any], store: Store, settings: Settings, *, wide: bool, one_node: bool, labels: Sequence[str] = ()
) -> list[Column[Any]]:
    by_name = {column_name(column): column for column in view.columns}
    configured = [by_name[name] for name in settings.columns.get(view.name, ()) if name in by_name]
    columns = (
        configured if configured and not wide else [each for each in view.columns if wide or _is_usual(store, each)]
    )
    return [column for column in columns if not (one_node and column.names_node) and has_data(store, column)] + [
        label_column(label) for label in labels if view.name == "nodes"
    ]


def _is_usual(store: Store, column: Column[Any]) -> bool:
    return not column.wide and (column.when is None or column.when(store))


def has_data(store: Store, column: Column[Any]) -> bool:
    return not column.needs or any(_has_any(store, kind) for kind in column.needs)


def _has_any(store: Store, kind: AnyKind) -> bool:
    coverage = store.coverage(kind)
    return coverage.has_data and coverage.nodes != frozenset()


def column_name(column: Column[Any]) -> str:
    """How filters and the configuration file name it."""
    return column.title.strip().lower().replace(" ", "-")


def label_column(label: str) -> Column[Any]:
    def cell(row: Any, _: ViewContext) -> Cell:
        value: str | None = row.node.metadata.labels.get(label) if row.node else None
        return NONE if value is None else value

    return Column(visible(label.rpartition("/")[2].upper()), cell, priority=1)
