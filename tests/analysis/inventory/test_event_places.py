"""An event stays with the node where it happened, also when its pod has been replaced."""

import pytest

from inspector.analysis.inventory.events import node_events
from inspector.model import kinds
from inspector.model.changes import Put
from inspector.model.decode import decode_object
from inspector.store.store import Store
from tests.lab import objects as o


def reasons_by_node(*events):
    """The pod db-0 was on `old`, and its successor has been on `new` for a minute."""
    store = Store()
    successor = o.pod("db-0", "new", age=60, metadata={"uid": "second"})
    for kind, items in ((kinds.PODS, [successor]), (kinds.EVENTS, events)):
        store.apply(Put(kind, [decode_object(kind, each) for each in items], 0.0))
    return {node: sorted(each.latest.reason for each in node_events(store, node)) for node in ("old", "new")}


def event(reason, message="", uid=None, **more):
    return o.event(o.pod("db-0"), reason, message, involvedObject={"uid": uid}, **more)


@pytest.mark.parametrize(
    "place",
    [
        {"host": "old"},
        {"host": "old", "ago": 300},
        {"reportingComponent": "kubelet", "reportingInstance": "old"},
    ],
)
def test_an_event_without_a_uid_goes_by_its_host(place):
    assert reasons_by_node(event("Killing", **place)) == {"old": ["Killing"], "new": []}


def test_an_event_without_a_uid_or_a_host_is_the_successors_only_if_it_came_after_its_creation():
    events = event("Before", ago=300), event("After", ago=10)
    assert reasons_by_node(*events) == {"old": [], "new": ["After"]}


def test_what_controllers_said_of_the_earlier_pod_stays_with_its_node():
    scheduled = event("Scheduled", "Successfully assigned default/db-0 to old", "first", ago=900)
    events = scheduled, event("FailedAttachVolume", uid="first", ago=800), event("Started", uid="second", host="new")
    assert reasons_by_node(*events) == {"old": ["FailedAttachVolume", "Scheduled"], "new": ["Started"]}
