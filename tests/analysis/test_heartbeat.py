from datetime import UTC, datetime

import pytest

from inspector.analysis.nodes.heartbeat import LeaseState, lease_heartbeat, node_heartbeat
from inspector.model.changes import Health, Put, Replaced
from inspector.model.coverage import COMPLETE, Coverage, State
from inspector.model.kinds import LEASES
from tests.analysis.scenes import put, store_of
from tests.lab import objects

START = 1_800_000_000


def lease(renewed, name="a", namespace="kube-node-lease", **more):
    """Times here are seconds from the first list."""
    spec = {"renewTime": datetime.fromtimestamp(START + renewed, UTC).isoformat(), **more.pop("spec", {})}
    return objects.lease(name, namespace, spec=spec, **more)


class Watch:
    def __init__(self, first):
        self.store = store_of(lease(first), at=START)

    def renew(self, at, offset=0, listed=False):
        put(self.store, lease(at + offset), START + at, listed)

    def alive(self, *times):
        for at in times:
            self.store.apply(Put(LEASES, (), START + at))

    def lose(self, at):
        self.store.apply(Health(LEASES, Coverage(State.STALE, "away", START + at), START + at))

    def relisted(self, at):
        self.store.apply(Replaced(LEASES, set(self.store.leases), START + at))
        self.store.apply(Health(LEASES, COMPLETE, START + at))

    def at(self, now):
        return node_heartbeat(self.store, "a", START + now)


@pytest.mark.parametrize(("age", "state"), [(3, "fresh"), (25, "fresh"), (26, "late"), (40, "late"), (41, "silent")])
def test_a_listed_lease_is_judged_by_its_own_time(age, state):
    heartbeat = Watch(-age).at(0)
    assert (heartbeat.state, heartbeat.age, heartbeat.skew) == (state, age, None)


def test_a_node_that_stops_goes_late_then_silent_and_returns():
    watch = Watch(-5)
    watch.renew(5)
    watch.alive(20, 35)
    assert watch.at(35).state is LeaseState.LATE
    watch.alive(50)
    assert (watch.at(50).state, watch.at(50).silence, watch.at(50).watched_still) == (LeaseState.SILENT, 45, 45)
    watch.renew(55)
    assert (watch.at(56).state, watch.at(56).age) == (LeaseState.FRESH, 1)


@pytest.mark.parametrize("offset", [-2700, 2700])
def test_a_skewed_clock_is_judged_by_arrivals(offset):
    watch = Watch(offset)
    watch.renew(10, offset)
    assert (watch.at(12).state, watch.at(12).age, watch.at(12).skew) == (LeaseState.FRESH, 2, offset)
    watch.alive(30, 55)
    assert watch.at(55).state is LeaseState.SILENT


def test_a_dead_node_whose_clock_was_ahead_does_not_look_alive_for_long():
    watch = Watch(2700)
    watch.alive(20, 41)
    assert watch.at(41).state is LeaseState.SILENT


def test_a_clock_that_steps_back_is_not_silence():
    watch = Watch(0)
    watch.renew(10)
    for at in (20, 30, 40, 50, 60):
        watch.renew(at, -600)
        assert (watch.at(at + 1).state, watch.at(at + 1).skew) == (LeaseState.FRESH, -600)


def test_one_late_delivery_is_not_skew():
    watch = Watch(0)
    watch.renew(10)
    watch.renew(35, -15)
    assert watch.at(35).skew == 0


def test_neither_a_relist_nor_another_change_is_a_heartbeat():
    watch = Watch(-300)
    watch.renew(10, -310, listed=True)
    watch.relisted(10)
    put(watch.store, lease(-300, labels={"a": "b"}), START + 20)
    assert (watch.at(20).state, watch.at(20).age) == (LeaseState.SILENT, 320)


def test_a_node_that_died_during_our_outage_is_silent_after_the_relist():
    watch = Watch(0)
    watch.lose(5)
    watch.renew(600, -500, listed=True)
    watch.relisted(600)
    assert (watch.at(600).state, watch.at(600).age, watch.at(600).skew) == (LeaseState.SILENT, 500, None)


def test_known_skew_is_allowed_for_in_a_relist():
    watch = Watch(-2700)
    watch.renew(10, -2700)
    watch.lose(15)
    watch.renew(600, -2703, listed=True)
    watch.relisted(600)
    assert (watch.at(600).state, watch.at(600).age) == (LeaseState.FRESH, 3)


def test_our_own_outage_silences_no_node():
    watch = Watch(0)
    watch.renew(10)
    watch.alive(14)
    assert watch.at(900).state is LeaseState.FRESH  # even before the outage is noticed
    watch.lose(15)
    assert (watch.at(900).state, watch.at(900).age) == (LeaseState.FRESH, 4)


@pytest.mark.parametrize("noticed", [False, True])
def test_a_backlog_makes_a_live_node_neither_silent_nor_skewed(noticed):
    watch = Watch(0)
    watch.renew(10)
    if noticed:
        watch.lose(15)
    for renewed in range(20, 301, 10):
        watch.renew(300, renewed - 300, listed=noticed)
        assert (watch.at(300).state, watch.at(300).skew) == (LeaseState.FRESH, 0)
    watch.alive(302)
    assert (watch.at(305).state, watch.at(305).age) == (LeaseState.FRESH, 5)


def test_a_backlog_that_takes_long_to_arrive_makes_no_node_silent_or_skewed():
    watch = Watch(0)
    watch.renew(10)
    for index, renewed in enumerate(range(20, 301, 10)):
        at = 300 + index * 0.3
        put(watch.store, lease(renewed - 1, "other"), START + at)
        assert watch.at(at).state is LeaseState.FRESH
        watch.renew(at + 0.1, renewed - at - 0.1)
        assert (watch.at(at + 0.1).state, watch.at(at + 0.1).skew) == (LeaseState.FRESH, pytest.approx(0, abs=15))


def test_a_new_lease_of_the_same_name_starts_afresh():
    watch = Watch(-2700)
    watch.renew(10, -2700)
    put(watch.store, lease(20, metadata={"uid": "new"}), START + 20)
    assert (watch.at(21).state, watch.at(21).skew) == (LeaseState.FRESH, None)


def test_a_lease_is_missing_only_where_leases_are_known():
    assert node_heartbeat(store_of(), "a", START).state is LeaseState.MISSING
    for coverage in (Coverage(State.FORBIDDEN), Coverage(State.PARTIAL, namespaces=frozenset({"shop"}))):
        assert node_heartbeat(store_of(coverage={LEASES: coverage}), "a", START).state is LeaseState.UNKNOWN


@pytest.mark.parametrize(
    ("age", "more", "state"),
    [
        (14, {"duration": 15}, "fresh"),
        (16, {"duration": 15}, "silent"),
        (900, {"spec": {"holderIdentity": ""}}, "released"),
        (0, {"spec": {"renewTime": None}}, "released"),
        (90, {"duration": 3600, "labels": {"apiserver.kubernetes.io/identity": "kube-apiserver"}}, "silent"),
    ],
)
def test_leader_and_identity_leases(age, more, state):
    store = store_of(lease(-age, "a", "kube-system", **more), lease(0, "some-node"), at=START)
    assert lease_heartbeat(store, "kube-system/a", START).state == state
