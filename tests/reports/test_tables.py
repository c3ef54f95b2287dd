"""Every view in every form, with text that would steer a terminal or a spreadsheet."""

import csv
import io
import json

import pytest
import yaml

from inspector.config.settings import Settings
from inspector.model.coverage import NOT_COLLECTED
from inspector.reports.formats import as_csv
from inspector.reports.tables import Table, as_data, as_text
from inspector.views.catalog import view_named
from inspector.views.cells import plain
from inspector.views.rows.columns import chosen_columns
from inspector.views.rows.selection import Selection
from tests.analysis.scenes import LOADED, scene_of, store_of
from tests.lab import objects

VIEWS = ("nodes", "pods", "volumes", "leases", "drivers")
HIDDEN = "\x1b\x07\x00\r\x7f\x9b\u202e\u2066\u2028"
TEXT = f"=[red]{HIDDEN}\n"


def cluster(text):
    return [
        objects.node(
            text, zone=text, version=text, taints=[f"{text}:NoSchedule"], attached=[text], labels={text: text}
        ),
        objects.lease(text),
        objects.csinode(text, {text: 3}),
        objects.bound_volume(text, driver=text),
        objects.pod(text, text, claims=[text], waiting=text, owner=objects.node(text)),
        objects.attachment(text, text, driver=text, attach_error=text),
        objects.attachment("other", "gone"),
    ]


def printed(name, form, store):
    view, scene = view_named(name), scene_of(store)
    table = Table(view, Selection().all_rows(view, scene), scene, view.kinds)
    if form == "wide":
        return as_text(table, chosen_columns(view, store, Settings(), wide=True, one_node=False))
    return as_data(table, form)


@pytest.mark.parametrize("name", VIEWS)
def test_cluster_text_stays_text(name):
    store = store_of(cluster(TEXT))
    out = {form: printed(name, form, store) for form in ("wide", "json", "yaml", "csv")}
    assert {form: set(text) & set(HIDDEN) for form, text in out.items()} == {form: set() for form in out}
    items = json.loads(out["json"])["items"]
    assert any(TEXT in item.values() for item in items)
    assert [list(item) for item in items] == [list(view_named(name).fields)] * len(items)
    assert any(TEXT in item.values() for item in yaml.safe_load(out["yaml"])["items"])
    assert "=[red]\\x1b" in out["wide"]
    assert len(out["wide"].splitlines()) == len(out["csv"].splitlines()) == len(items) + 1
    assert not [cell for row in csv.reader(io.StringIO(out["csv"])) for cell in row if cell.startswith("=")]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "  =1", "\u00a0=1"])
def test_a_csv_cell_is_no_formula(text):
    assert as_csv(["a", "b"], [{"a": text, "b": [text]}]) == f"a,b\n'{text},'{text}\n"


def test_csv_keeps_numbers_and_leaves_the_unknown_empty():
    assert as_csv("abcde", [{"a": -1, "b": None, "c": False, "d": 0, "e": "\t=1"}]) == "a,b,c,d,e\n-1,,false,0,\\t=1\n"


def test_wide_characters_keep_columns_aligned():
    lines = printed("nodes", "wide", store_of(objects.node("節點"), objects.node("abcd"))).splitlines()
    assert [line.index("Ready") for line in lines[1:]] == [6, 4]


@pytest.mark.parametrize("name", VIEWS)
@pytest.mark.parametrize("missing", [None, *LOADED], ids=str)
def test_objects_with_nothing_but_a_name_can_be_shown_and_sorted(name, missing):
    bare = [
        {"apiVersion": each["apiVersion"], "kind": each["kind"], "metadata": {"name": "bare"}}
        for each in objects.flatten(cluster("a"))
    ]
    scene = scene_of(store_of(cluster("a"), bare, coverage={missing: NOT_COLLECTED}))
    view = view_named(name)
    rows = Selection().all_rows(view, scene)
    assert rows or missing is view.kinds[0]
    for row in rows:
        assert list(view.record(row, scene)) == list(view.fields)
        assert "None" not in [plain(each.cell(row, scene)) for each in view.columns] + list(
            map(plain, view.detail(row, scene))
        )
        link = view.link(row, scene)
        assert link is None or scene.store.mentions_node(link.node)
