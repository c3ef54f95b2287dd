"""Every view's table follows a moving cluster exactly as if it were made anew."""

import math

import pytest

from inspector.model import kinds
from inspector.model.changes import Health, Put, Replaced
from inspector.model.coverage import COMPLETE
from inspector.model.decode import decode_object
from inspector.model.node import OUT_OF_SERVICE
from inspector.sources.demo.source import STILL_AT, DemoSource
from inspector.store.store import Store
from inspector.views.catalog import GET_VIEWS, view_named
from inspector.views.rows.live_table import LiveTable
from inspector.views.rows.selection import Filter, Selection
from tests.analysis.scenes import scene_of


@pytest.fixture(scope="module")
def moments():
    """All of the demo, a few times while a node is fenced and another is emptied."""
    now = STILL_AT
    source, found = DemoSource(follow=False, clock=lambda: now), []
    taints = {"worker-7": OUT_OF_SERVICE, "gpu-1": "maintenance"}
    for _ in range(5):
        found.append({kind: [decode_object(kind, whole) for whole in source.fetch_all(kind)] for kind in kinds.KINDS})
        if taints:
            node, key = taints.popitem()
            source.cluster.patch(kinds.NODES, node, {"spec": {"taints": [{"key": key, "effect": "NoExecute"}]}})
        for _ in range(3):
            now += 2
            source.step()
    return found


def load(store, moment):
    for kind, objects in moment.items():
        store.apply(Put(kind, objects, STILL_AT, listed=True))
        store.apply(Replaced(kind, {each.key for each in objects}, STILL_AT))
        store.apply(Health(kind, COMPLETE, STILL_AT))
    return scene_of(store, STILL_AT)


def table_of(view, scene):
    table = LiveTable(view, scene, Selection())
    table.sort_by(scene, view.columns[1], descending=True)
    table.narrow(Filter.parse("!worker-3"), only_faults=False)
    return table


def shown(table, scene):
    table.refresh(scene, math.inf)
    return [(entry.id, table.view.record(entry.row, scene)) for entry in table.entries]


@pytest.mark.parametrize("name", GET_VIEWS)
def test_a_table_that_follows_equals_a_new_one(moments, name):
    view, store = view_named(name), Store()
    table = table_of(view, scene_of(store, STILL_AT))
    for moment in moments:
        scene, fresh = load(store, moment), load(Store(), moment)
        assert shown(table, scene) == shown(table_of(view, fresh), fresh)
        assert len({entry.id for entry in table.entries}) == len(table.entries) > 0
