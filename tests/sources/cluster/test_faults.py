"""Each fault is named, dated and survived."""

import itertools
import json
import time
from types import SimpleNamespace

import pytest

from inspector.model import kinds
from inspector.model.changes import Health, Put, Replaced
from inspector.model.coverage import State
from inspector.model.kinds import LEASES, NODES, PODS
from inspector.sources.cluster import listing, pacing
from tests.lab import objects
from tests.sources.cluster.harness import until, watching

LASTING_FAULTS = {
    "401": (lambda proxy: proxy.reply(401), "credentials"),
    "429": (lambda proxy: proxy.reply(429), "429"),
    "500": (lambda proxy: proxy.reply(500), "500"),
    "gateway": (lambda proxy: proxy.reply(502, html=True), "web page"),
    "portal": (lambda proxy: proxy.reply(200, html=True), "web page"),
    "not json": (lambda proxy: proxy.reply(200, body="hello\n"), "not a Kubernetes list"),
    "wrong address": (lambda proxy: proxy.reply(404), "404"),
    "refused": (lambda proxy: proxy.refuse(), "refused"),
}


def touch(lab, node):
    lab.patch("nodes", node, {"metadata": {"labels": {"at": str(time.time_ns())}}})


@pytest.mark.parametrize("name", LASTING_FAULTS)
def test_an_outage_is_stale_since_its_start_and_ends_by_itself(api_lab, api_scope, proxy, read, name):
    inject, cause = LASTING_FAULTS[name]
    node, doomed = api_scope.node("a"), api_scope.node("b")
    reader = read(proxy.kubeconfig, NODES, settle=2 if name == "not json" else 0.1)  # that one is accepted at first
    watching(proxy, "nodes")
    inject(proxy)
    proxy.break_watches()
    stale = reader.reaches(NODES, State.STALE, lambda coverage: cause in coverage.reason)
    assert stale.since == reader.of(Health)[1].coverage.since is not None
    assert stale.whole and reader.source.first_failure is None
    touch(api_lab, node)
    api_lab.delete("nodes", doomed)

    proxy.lift()
    proxy.accept()
    assert reader.reaches(NODES).since is None
    reader.catches_up(api_lab, NODES)
    assert [state for state, _ in itertools.groupby(reader.states(NODES))] == ["complete", "stale", "complete"]


@pytest.mark.parametrize("name", LASTING_FAULTS)
def test_a_first_list_that_fails_says_why(proxy, read, name):
    inject, cause = LASTING_FAULTS[name]
    inject(proxy)
    once, following = read(proxy.kubeconfig, NODES, follow=False), read(proxy.kubeconfig, NODES)
    assert cause in once.reaches(NODES, State.NOT_COLLECTED).reason
    assert once.states(NODES) == [State.NOT_COLLECTED]
    assert following.reaches(NODES, State.LOADING, lambda coverage: cause in coverage.reason).since
    until(lambda: (following.source.first_failure is not None) == (name in ("401", "refused")))
    proxy.lift()
    proxy.accept()
    following.reaches(NODES)
    assert following.source.first_failure is None


def test_a_broken_watch_resumes_without_a_list(api_lab, api_scope, proxy, read):
    node = api_scope.node()
    reader = read(proxy.kubeconfig, NODES)
    watching(proxy, "nodes")
    cut = proxy.cut(path="/nodes$", verb="watch", times=1)
    proxy.break_watches()
    touch(api_lab, node)
    until(lambda: cut.hits)
    reader.catches_up(api_lab, NODES)
    reader.reaches(NODES)
    assert len(proxy.requests("/nodes$", "list", lambda request: "limit" not in request.query)) == 1


def test_a_watch_that_a_busy_server_drops_after_some_events_is_no_outage(api_lab, api_scope, proxy, read):
    node = api_scope.node()
    reader = read(proxy.kubeconfig, NODES, settle=600, watch=(600, 600))
    for count in range(2, 5):
        watching(proxy, "nodes")
        touch(api_lab, node)
        reader.catches_up(api_lab, NODES)
        proxy.end_watches()
        until(lambda count=count: len(proxy.requests("/nodes$", "watch")) >= count)
    assert State.STALE not in reader.states(NODES)


def test_a_silent_watch_is_stale_since_its_last_word(api_lab, api_scope, proxy, read):
    node = api_scope.node()
    reader = read(proxy.kubeconfig, NODES, watch=(1, 1), watch_slack=0.3)
    reader.reaches(NODES)
    until(lambda: proxy.mute_watches("/nodes$") or "timed out" in reader.store.coverage(NODES).reason)
    touch(api_lab, node)
    health = until(lambda: next((one for one in reader.of(Health) if "timed out" in one.coverage.reason), None))
    assert health.coverage.since < health.at - 1
    reader.catches_up(api_lab, NODES)


def test_a_server_that_does_not_answer_the_next_watch_is_stale(proxy, read):
    proxy.silence(path="/nodes$", verb="watch")
    reader = read(proxy.kubeconfig, NODES, handover=0.1, watch=(600, 600))
    assert reader.reaches(NODES, State.STALE).reason == "waiting for the server"


def test_a_watch_sent_into_a_dead_socket_is_given_up(proxy, read):
    proxy.silence(path="/nodes$", verb="watch", times=1)
    reader = read(proxy.kubeconfig, NODES, watch_answer=0.3, watch=(600, 600))
    watching(proxy, "nodes")
    assert any("did not answer" in health.coverage.reason for health in reader.of(Health))


def test_a_first_list_that_is_slow_to_start_says_so(proxy, read):
    held = proxy.delay(path="/nodes$")
    reader = read(proxy.kubeconfig, NODES, slow_answer=0.1)
    assert reader.reaches(NODES, State.LOADING).reason == "waiting for the server"
    held.lift()
    assert not reader.reaches(NODES).reason


@pytest.mark.parametrize("form", ["event", "status"])
def test_an_expired_watch_lists_again_and_never_further_back(api_lab, api_scope, proxy, read, form):
    node, doomed = api_scope.node("a"), api_scope.node("b")
    reader = read(proxy.kubeconfig, NODES)
    watching(proxy, "nodes")
    touch(api_lab, node)
    reader.catches_up(api_lab, NODES)
    seen = reader.versions(NODES)[node]
    proxy.mute_watches()
    api_lab.delete("nodes", doomed)
    proxy.expire(times=1) if form == "event" else proxy.reply(410, verb="watch", times=1)
    proxy.break_watches()
    reader.catches_up(api_lab, NODES)
    query = proxy.requests("/nodes$", "list")[-1].query
    assert query["resourceVersionMatch"] == "NotOlderThan" and int(query["resourceVersion"]) >= int(seen)


def test_a_watch_that_is_accepted_and_then_fails_is_not_recovery(proxy, read):
    reader = read(proxy.kubeconfig, NODES, settle=30)
    watching(proxy, "nodes")
    fault = proxy.expire()
    proxy.break_watches()
    until(lambda: fault.hits >= 4)
    assert set(reader.states(NODES)[1:]) == {State.STALE}


def test_a_server_that_went_back_in_time_is_listed_anew(api_lab, api_scope, proxy, read):
    """As after etcd was restored: we have seen a version that the server has not reached."""
    api_scope.node()
    future = {"metadata": {"resourceVersion": "999999999"}, "items": [objects.node("from-the-future")]}
    proxy.reply(200, body=json.dumps(future), path="/nodes$", verb="list", times=1)
    proxy.reply(503, path="/nodes$", verb="watch", times=2)
    reader = read(proxy.kubeconfig, NODES)
    reader.catches_up(api_lab, NODES)
    reader.reaches(NODES)


def test_a_version_that_only_the_cache_lacks_resumes_without_a_list(api_lab, api_scope, proxy, read):
    """A consistent list carries etcd's version, which the cache of a quiet kind may never reach."""
    api_scope.pod("advances-etcd")
    proxy.cut(path="/csidrivers$", verb="list", times=1)
    proxy.reply(503, path="/csidrivers$", verb="watch", times=2)
    reader = read(proxy.kubeconfig, kinds.CSI_DRIVERS)
    watching(proxy, "csidrivers")
    reader.reaches(kinds.CSI_DRIVERS)
    assert len(reader.of(Replaced)) == 1


def test_a_relist_passes_over_a_cache_that_is_behind(api_lab, api_scope, proxy, read):
    reader = read(proxy.kubeconfig, NODES)
    watching(proxy, "nodes")
    lagging = {"verb": "list", "when": lambda request: "resourceVersion" in request.query}
    proxy.reply(504, message="Too large resource version: 9, current: 1", path="/nodes$", **lagging)
    proxy.end_watches(expired=True)
    api_scope.node()
    reader.catches_up(api_lab, NODES)
    assert proxy.requests("/nodes$", "list")[-1].query == {}


@pytest.fixture
def pods(api_scope, monkeypatch):
    monkeypatch.setattr(listing, "_PAGE", 2)
    return [api_scope.pod(f"p{number}") for number in range(7)]


@pytest.mark.parametrize("follow", [True, False])
def test_a_cut_list_falls_back_to_pages(api_lab, pods, proxy, read, follow):
    proxy.cut(path="/pods$", verb="list", when=lambda request: "limit" not in request.query)
    page = proxy.cut(path="/pods$", when=lambda request: "continue" in request.query, times=1)
    reader = read(proxy.kubeconfig, PODS, follow=follow)
    reader.reaches(PODS)
    reader.catches_up(api_lab, PODS)
    queries = [request.query for request in proxy.requests("/pods$", "list")]
    assert page.hits == 1 and queries[2] == queries[3]
    assert queries[:2] == [{"resourceVersion": "0"}, {"limit": "2"}]


def test_an_expired_continue_token_starts_again(api_lab, pods, proxy, read):
    proxy.cut(path="/pods$", verb="list", times=1)
    proxy.reply(410, path="/pods$", when=lambda request: "continue" in request.query)
    reader = read(proxy.kubeconfig, PODS)
    reader.reaches(PODS)
    reader.catches_up(api_lab, PODS)
    assert proxy.requests("/pods$", "list")[-1].query == {}


@pytest.mark.parametrize(("status", "follow"), [(429, True), (503, False)])
def test_a_busy_server_is_left_alone_and_not_paged(proxy, read, status, follow):
    proxy.reply(status, retry_after=1, path="/pods$", times=1)
    read(proxy.kubeconfig, PODS, follow=follow).reaches(PODS)
    first, second, *checks = proxy.requests("/pods$", "list")
    assert second.time - first.time >= 1 and second.query == first.query
    assert len(checks) == (0 if follow else 1)  # a command's sample of the storage


@pytest.mark.parametrize("message", ["storage is (re)initializing", "Too many requests"])
def test_a_command_reads_pages_while_the_cache_warms(api_scope, proxy, read, message):
    node = api_scope.node()
    proxy.reply(429, message=message, path="/nodes$", when=lambda request: "limit" not in request.query)
    reader = read(proxy.kubeconfig, NODES, follow=False)
    reader.reaches(NODES)
    assert node in reader.store.nodes and len(proxy.requests()) == (2 if "storage" in message else 3)


def test_a_command_comes_back_as_often_as_kubectl_when_it_is_told_when(api_scope, proxy, read):
    proxy.reply(429, retry_after=1, path="/pods$", times=4)
    assert read(proxy.kubeconfig, PODS, follow=False).reaches(PODS).whole


def test_backoff_doubles_with_jitter_up_to_its_limit():
    backoff = pacing.Backoff(1)
    delays = [backoff.next(30) for _ in range(2000)]
    assert all(ceiling / 2 <= delay <= ceiling for delay, ceiling in zip(delays, [1, 2, 4, 8, 16, 30], strict=False))
    assert max(delays) <= 30 and len(set(delays)) > 1000


def test_a_command_gives_up_on_a_silent_server(proxy, read):
    proxy.silence()
    reader = read(proxy.kubeconfig, NODES, follow=False, one_shot_silence=0.3)
    assert "timed out" in reader.reaches(NODES, State.NOT_COLLECTED).reason
    assert len(proxy.requests()) <= 1


def test_when_nodes_find_the_server_back_the_others_follow(proxy, read):
    reader = read(proxy.kubeconfig, NODES, PODS, backoff_limit=3600, steady=3600)
    watching(proxy, "pods")
    watching(proxy, "nodes")
    reader.source._informers[PODS]._wide._backoff.failures = 30  # as after a long outage
    proxy.refuse()
    reader.reaches(PODS, State.STALE)
    reader.reaches(NODES, State.STALE, lambda coverage: "refused" in coverage.reason)
    proxy.accept()
    reader.reaches(PODS)


def test_after_a_sleep_watches_reconnect(api_lab, api_scope, proxy, read, monkeypatch):
    node = api_scope.node()
    reader = read(proxy.kubeconfig, NODES, LEASES, watch=(600, 600))
    watching(proxy, "nodes")
    watching(proxy, "leases")
    proxy.mute_watches()
    touch(api_lab, node)
    api_lab.patch("leases", node, {"spec": {"renewTime": objects.timestamp(micro=True)}}, "kube-node-lease")
    monkeypatch.setattr(pacing, "time", SimpleNamespace(time=lambda: time.time() + 3600))
    for kind in (NODES, LEASES):
        reader.catches_up(api_lab, kind)
        assert any("asleep" in health.coverage.reason for health in reader.of(Health, kind))
        reader.reaches(kind)


def test_leases_that_are_far_behind_are_listed_consistently_not_replayed(api_scope, proxy, read):
    api_scope.node()
    reader = read(proxy.kubeconfig, LEASES, lease_backlog=0.3)
    watching(proxy, "leases")
    proxy.refuse()
    since = reader.reaches(LEASES, State.STALE).since
    until(lambda: reader.source.now() > since + 0.3)
    proxy.accept()
    until(lambda: sum(put.listed for put in reader.of(Put)) >= 2)
    assert proxy.requests("/leases$", "list")[-1].query == {}


def test_a_restart_of_the_real_server(make_lab, read):
    lab = make_lab(controllers=False)
    lab.add_node("a")
    reader = read(lab.kubeconfig, *kinds.CORE_KINDS, refusal_grace=60)
    for kind in kinds.CORE_KINDS:
        reader.reaches(kind)
    lab.stop_api()
    reader.reaches(NODES, State.STALE)
    lab.start_api()
    lab.add_node("b")
    for kind in kinds.CORE_KINDS:
        reader.reaches(kind, where=lambda coverage: coverage.live)
        reader.catches_up(lab, kind)
        assert set(reader.states(kind)) <= {State.COMPLETE, State.STALE}
