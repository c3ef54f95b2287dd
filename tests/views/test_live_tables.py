"""Every view's table follows a moving cluster exactly as if it were made anew."""

import math

import pytest

from inspector.model import kinds
from inspector.model.changes import Health, Put, Replaced
from inspector.model.coverage import COMPLETE
from inspector.model.decode import decode_object
from inspector.model.node import OUT_OF_SERVICE
from inspector.model.units import rfc3339
from inspector.queries.lease_verdicts import LeaseVerdicts
from inspector.sources.demo.source import STILL_AT, DemoSource
from inspector.store.store import Store
from inspector.views.catalog import GET_VIEWS, view_named
from inspector.views.rows.filter import parse_filter
from inspector.views.rows.live_table import LiveTable
from inspector.views.rows.selection import Selection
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


def table_of(view, scene, column=None):
    table = LiveTable(view, scene, Selection())
    table.sort_by(scene, column or view.columns[1], descending=True)
    table.narrow(parse_filter("!worker-3", view, scene), only_faults=False)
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


@pytest.mark.parametrize("name", ["nodes", "volumes"])
def test_every_sort_follows_the_cluster(moments, name):
    view, store = view_named(name), Store()
    tables = [table_of(view, scene_of(store, STILL_AT), column) for column in view.columns]
    for moment in moments:
        scene = load(store, moment)
        for table in tables:
            table.refresh(scene, math.inf)
            followed = list(table.entries)
            table.sort_by(scene, table.sort_column, descending=True)
            assert followed == table.entries, table.sort_column.title


def test_a_clock_that_goes_wrong_by_a_few_seconds_sorts_first():
    view, store = view_named("leases"), Store()
    verdicts = LeaseVerdicts(store)

    def renewed(node, at):
        lease = {"metadata": {"name": node, "namespace": "kube-node-lease"}}
        spec = {"holderIdentity": node, "leaseDurationSeconds": 40, "renewTime": rfc3339(at)}
        return decode_object(kinds.LEASES, lease | {"spec": spec})

    scene = load(store, {kinds.LEASES: [renewed("a", STILL_AT), renewed("b", STILL_AT)]})
    table = table_of(view, scene, next(column for column in view.columns if column.title == "CLOCK"))
    for beat in range(1, 8):
        now, ahead = STILL_AT + 10 * beat, 6 * (beat > 3)
        store.apply(Put(kinds.LEASES, [renewed("a", now), renewed("b", now + ahead)], now))
        verdicts.sweep(now)
        table.refresh(scene_of(store, now), math.inf)
    assert [entry.node for entry in table.entries] == ["b", "a"]
