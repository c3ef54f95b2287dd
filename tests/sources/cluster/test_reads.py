"""Whole objects, consistent reads, and proof of absence."""

import json

import pytest

from inspector.model.changes import Health, Put, Removed
from inspector.model.coverage import State
from inspector.model.errors import ClusterError
from inspector.model.kinds import NODE_METRICS, NODES, PODS
from inspector.model.meta import KubeObject, Meta
from inspector.sources.cluster import list_decoder
from inspector.sources.cluster.read_ordering import ReadOrdering
from inspector.sources.cluster.writer import ClusterWriter
from tests.lab import objects
from tests.sources.cluster.harness import until, watching


def test_whole_objects_equal_the_servers(api_lab, api_scope, read):
    node = api_scope.name("a")
    pod = api_scope.pod("p", node)
    api_scope.pod("elsewhere", api_scope.name("b"))
    source, key = read(api_lab.kubeconfig, follow=False).source, f"{api_scope.namespace}/p"
    assert source.fetch(PODS, key) == pod
    until(lambda: list(source.fetch_all(PODS, node)) == [pod])
    writer = ClusterWriter(source, source.connection)
    assert source.fetch(PODS, f"{key}x") is None and writer.get(NODES, "nowhere") is None
    assert writer.get_all(PODS, node=node) == [writer.get(PODS, key)]
    assert source.identify().user == api_lab.admin.name

    ends = []
    assert pod in list(source.list_raw(PODS, ends.append))
    assert not list(source.list_raw(NODE_METRICS, ends.append))
    assert [end.coverage.state for end in ends] == [State.COMPLETE, State.NOT_SERVED]
    assert int(ends[0].resource_version) >= int(pod["metadata"]["resourceVersion"])


def test_listed_pods_share_their_equal_parts_before_any_store_has_them(api_lab, api_scope, read):
    for name in "ab":
        api_scope.pod(name)
    source = read(api_lab.kubeconfig, follow=False).source
    first, second = ClusterWriter(source, source.connection).get_all(PODS, namespace=api_scope.namespace)
    assert first.spec.containers is second.spec.containers


def test_a_cut_stream_gives_each_object_once(api_lab, api_scope, proxy, read):
    pods = [api_scope.pod(f"p{number}") for number in range(3)]
    padded = json.dumps({"items": [pods[0], pods[1], {"padding": "x" * list_decoder.WINDOW}]})
    proxy.reply(200, body=padded[:-9], path="/pods$", times=1)
    names = [pod["metadata"]["uid"] for pod in read(proxy.kubeconfig, follow=False).source.fetch_all(PODS)]
    assert sorted(names) == sorted(pod["metadata"]["uid"] for pod in api_lab.list("pods"))
    assert "limit" in proxy.requests("/pods$")[-1].query


def test_a_gateways_404_is_not_absence(proxy, read):
    proxy.reply(404, html=True)
    with pytest.raises(ClusterError, match="web page"):
        read(proxy.kubeconfig, follow=False).source.fetch(NODES, "a")


def test_whole_objects_can_be_followed_with_their_gaps(api_lab, api_scope, proxy, read):
    reader, changes = read(proxy.kubeconfig), []
    listed = api_scope.pod("listed", api_scope.name("a"))
    reader.source.follow_raw([PODS], changes.append)
    watching(proxy, "pods")
    proxy.break_watches()
    watched = api_scope.pod("watched", api_scope.name("a"))

    def check():
        wholes = [json.loads(one.json) for change in changes if isinstance(change, Put) for one in change.objects]
        states = [change.coverage.state for change in changes if isinstance(change, Health)]
        return listed in wholes and watched in wholes and states == [State.COMPLETE, State.STALE, State.COMPLETE]

    until(check)
    assert not reader.changes


@pytest.mark.parametrize("gone", [1, 40])
def test_absence_is_confirmed_or_disproved_despite_a_lagging_cache(api_scope, proxy, read, gone):
    reader = read(proxy.kubeconfig, NODES, confirm_interval=0.1)
    watching(proxy, "nodes")
    proxy.mute_watches()
    new, names = api_scope.create(objects.node(api_scope.name("new")))["metadata"]["name"], range(gone)
    assert not reader.store.is_gone(NODES, "gone-0")
    proxy.reply(500, path="/nodes", times=1)
    for name in [new, *(f"gone-{number}" for number in names)] * 3:
        reader.source.confirm(NODES, [name])
    until(lambda: new in reader.store.nodes and all(reader.store.is_gone(NODES, f"gone-{number}") for number in names))
    assert len(proxy.requests("/nodes")) < 15


def test_an_answer_that_the_watch_has_overtaken_is_dropped(api_scope, proxy, read):
    node = api_scope.name("racing")
    reader = read(proxy.kubeconfig, NODES)
    watching(proxy, "nodes")
    feed = reader.source._informers[NODES]
    feed.begin_check([node])
    api_scope.create(objects.node(node))
    until(lambda: node in reader.store.nodes)
    feed.end_check({}, 0)
    assert node in reader.store.nodes and not reader.of(Removed)


def test_a_watch_or_list_that_lags_does_not_undo_an_answer():
    def at(version):
        return [KubeObject(Meta("a", resource_version=str(version)))]

    order = ReadOrdering()
    order.overtook(at(10))
    assert not order.current(at(9))
    assert order.relisted(set(), "9") == {"a"}
    assert order.current(at(10)) == at(10)
    order.overtook(at(20))
    assert not order.relisted(set(), "21")
