"""The work for one change does not grow with the cluster."""

import math

import pytest

from inspector.model import kinds
from inspector.model.changes import Health
from inspector.model.coverage import COMPLETE, Coverage, State
from inspector.views.catalog import view_named
from inspector.views.rows.live_table import LiveTable
from inspector.views.rows.selection import Selection
from tests.analysis.scenes import LOADED, put, remove, scene_of, store_of
from tests.lab import objects

SIZE = 60
INLINE = {"name": "v", "iscsi": {"targetPortal": "portal", "iqn": "iqn"}}


def node(number, **options):
    names = [objects.unique_name(name) for name in (f"own-{number}", "shared")] + ["kubernetes.io/iscsi/portal:iqn:0"]
    return objects.node(f"n{number}", attached=names, in_use=names, **options)


def pod(number, **options):
    return objects.pod(f"p{number}", f"n{number}", claims=[f"own-{number}", "shared"], volumes=[INLINE], **options)


@pytest.fixture(scope="module")
def cluster():
    """Every node has a volume of its own, and shares a PV and an inline volume with all the others."""
    found = [objects.bound_volume("shared", modes=["ReadWriteMany"])]
    for number in range(SIZE):
        name, own = f"n{number}", f"own-{number}"
        found += [node(number), pod(number), objects.lease(name), objects.csinode(name), objects.bound_volume(own)]
        found += [objects.attachment(own, name), objects.attachment("shared", name)]
    return found


def touched_by(store, change):
    dirty = store.subscribe(LOADED)
    store.take(dirty)
    change()
    return store.take(dirty)


@pytest.mark.parametrize("volumes", [COMPLETE, Coverage(State.FORBIDDEN)], ids=["with-pvs", "without-pvs"])
@pytest.mark.parametrize(
    "changed",
    [
        node(1, ready=False),
        pod(1, restarts=1),
        objects.attachment("shared", "n1", detach_error="busy"),
        objects.attachment("own-1", "n1", detach_error="busy"),
        objects.pvc("own-1", volume="own-1", size="2Gi"),
        objects.csinode("n1", {}),
    ],
    ids=lambda changed: changed["kind"],
)
def test_a_change_touches_only_its_node(cluster, changed, volumes):
    store = store_of(cluster, coverage={kinds.PVS: volumes})
    assert touched_by(store, lambda: put(store, changed)) == {"n1"}
    assert touched_by(store, lambda: remove(store, changed)) == {"n1"}


def test_a_pod_that_wants_a_held_volume_touches_the_holder_too(cluster):
    store = store_of(cluster)
    assert touched_by(store, lambda: put(store, objects.pod("new", "n2", claims=["own-1"]))) == {"n1", "n2"}


def test_an_attachment_without_its_pv_touches_those_who_want_the_volume_that_it_is_named_for():
    holder = objects.node("n1", attached=[objects.unique_name("data")])
    rival = objects.pod("new", "n2", claims=["data"])
    store = store_of([holder, objects.node("n2"), rival, objects.bound_volume("data")])
    assert touched_by(store, lambda: put(store, objects.attachment("gone", "n1", handle="data"))) == {"n1", "n2"}


def test_a_renewal_a_relist_and_an_outage_touch_nothing(cluster):
    store = store_of(cluster)

    def changes():
        put(store, objects.lease("n1", renewed=-10, metadata={"resourceVersion": "2"}))
        store.apply(Health(kinds.PODS, Coverage(State.STALE, "away", 1.0), 0))
        for whole in objects.flatten(cluster):
            put(store, whole, listed=True)
        store.apply(Health(kinds.PODS, COMPLETE, 0))

    assert touched_by(store, changes) == set()


@pytest.mark.parametrize("name", ["nodes", "pods", "volumes", "drivers"])
def test_a_table_remakes_only_the_changed_nodes_rows(cluster, name):
    scene = scene_of(store_of(cluster))
    table = LiveTable(view_named(name), scene, Selection())
    table.refresh(scene, math.inf)
    before = list(table.entries)
    put(scene.store, pod(1, restarts=1))
    table.refresh(scene, math.inf)
    assert {entry.node for entry in table.entries if entry not in before} == {"n1"}
    assert len(table.entries) == len(before) >= SIZE


def test_what_has_left_is_not_kept(cluster):
    store = store_of(cluster)
    for whole in objects.flatten(cluster):
        remove(store, whole)
    links = store.links
    indexes = (links.pvs_by_volume, links.claims_by_pv, links.pods_by_claim, links.attachments_by_pv, links.backings)
    assert list(links.pods_with_storage) == []
    assert [list(index) for index in indexes] == [[]] * 5
    assert (store.node_names(), store.heartbeats.renewals) == (set(), {})
    assert links.nodes_of_volume(objects.unique_name("shared")) == set()


def test_a_crowded_nodes_events_wait_for_the_end_of_their_list():
    web = objects.pod("web", "n1")
    scene = scene_of(store_of(objects.node("n1"), web))
    scene.store.apply(Health(kinds.EVENTS, Coverage(State.LOADING), 0))
    table, sizes = LiveTable(view_named("events"), scene, Selection()), []
    for batch in range(3):
        for number in range(300):
            event = objects.event(web, "Failed", f"{batch} {number}", host="n1" if number % 2 else None)
            put(scene.store, event, listed=True)
        table.refresh(scene, math.inf)
        sizes.append(len(table.entries))
    scene.store.apply(Health(kinds.EVENTS, COMPLETE, 0))
    table.refresh(scene, math.inf)
    assert [*sizes, len(table.entries)] == [300, 600, 600, 900]
