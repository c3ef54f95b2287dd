"""Totals of a node whose pods are only partly known."""

from inspector.model import kinds
from inspector.model.coverage import Coverage, State
from inspector.views.catalog import view_named
from inspector.views.cells import plain
from tests.analysis.scenes import records, scene_of, store_of
from tests.lab import objects as o


def test_the_pods_of_one_namespace_give_lower_bounds():
    partial = {kinds.PODS: Coverage(State.PARTIAL, namespaces=frozenset({"default"}))}
    store = store_of(o.node("a"), o.node("b"), o.pod("web", "a", cpu="1"), coverage=partial)
    figures = [(each["cpuRequestMillis"], each["cpuRequestMillisAtLeast"]) for each in records(store, "nodes")]
    assert figures == [(None, 1000), (None, None)]
    view, context = view_named("nodes"), scene_of(store)
    (row,) = view.rows(context, "a")
    cells = {column.title: plain(column.cell(row, context)) for column in view.columns}
    assert (cells["CPU REQ"].split()[-1], cells["PODS"]) == ("≥25%", "≥1/110")
