"""What every view in the catalog must keep to, so that JSON, filters and sorting have all that its table shows."""

import math
import re

import pytest

from inspector.model import kinds
from inspector.queries.loading import load
from inspector.reports.journal import JournalTable
from inspector.views.catalog import APP_VIEWS, view_named
from inspector.views.cells import plain
from inspector.views.rows.columns import column_name
from inspector.views.rows.fields import field_named, json_fields
from inspector.views.rows.filter import parse_filter, quoted
from inspector.views.rows.live_table import LiveTable
from inspector.views.rows.order import parse_order
from inspector.views.rows.selection import Selection
from tests.ui.driver import still_demo


@pytest.fixture(scope="module")
def scene():
    session = still_demo()
    views = list(map(view_named, APP_VIEWS))
    load(session, [want for view in views for want in view.wants(None) + view.usage_wants(None)])
    load(session, [(kinds.KUBELET_REPORTS, "worker-25")])
    session.auditor.step(session.now(), math.inf)
    yield session.scene()
    session.close()


def figures(cell):
    """The cell without the sign of a finding, which `audit` has."""
    return re.sub(r" [✗!]$", "", plain(cell))


@pytest.mark.parametrize("name", APP_VIEWS)
def test_json_has_all_that_wide_shows(scene, name):
    """Give the Column `fields=`, and add to `record`, `fields` and the schema what is missing there."""
    view = view_named(name)
    rows = [(row, view.record(row, scene)) for row in Selection().all_rows(view, scene)]
    for column in view.columns:
        fields = json_fields(view, column)
        assert fields, f"no field of the record is named like the column {column.title}"
        assert set(fields) <= set(view.fields), column.title
        cells = {}
        for row, record in rows:
            assert column.value is None or column.value(row) == record[fields[0]], column.title
            values, cell = repr([record[each] for each in fields]), figures(column.cell(row, scene))
            seen = cells.setdefault(values, cell)
            blank = {seen, cell} <= {"", "-", "?", "0"}
            assert seen == cell or blank, f"{column.title} shows {seen!r} and {cell!r} where {fields} are {values}"


@pytest.mark.parametrize("name", APP_VIEWS)
def test_every_column_can_be_filtered_and_sorted_by_its_name(scene, name):
    view = view_named(name)
    table = LiveTable(view, scene, Selection())
    table.refresh(scene, math.inf)
    for column in view.columns:
        assert parse_order(column_name(column), view, scene.store)[0] is column
        for reading in list(table.readings(scene))[:1]:
            value = next(iter(field_named(view, scene.store, column_name(column)).texts(reading)), "")
            unit = "m" if json_fields(view, column)[0].endswith("Millis") and value else ""
            by = parse_filter(f"{column_name(column)}={quoted(value)}{unit}", view, scene)
            assert by.on_node(view, scene, reading.node)(reading.row, ""), (column.title, value)


def test_the_journals_columns_are_in_its_json():
    view = JournalTable()
    assert [column.title for column in view.columns if not json_fields(view, column)] == []
