"""One node's pods: alone, or ahead of all the others."""

import json

import pytest

from inspector.model.coverage import State
from inspector.model.kinds import PODS
from tests.sources.cluster.harness import until, watching


def of_all_nodes(request):
    return "fieldSelector" not in request.query


@pytest.fixture
def nodes(api_scope):
    names = [api_scope.name(letter) for letter in "abc"]
    for name in names:
        api_scope.pod(name, name)
    return names


def test_a_new_node_replaces_the_last(api_lab, api_scope, nodes, proxy, read):
    reader = read(proxy.kubeconfig)
    for node in [*nodes[:2], nodes[0]]:
        reader.source.want(PODS, node)
        reader.reaches(PODS, State.PARTIAL, lambda coverage, node=node: coverage.nodes == {node})
        api_scope.pod(f"new-{len(reader.changes)}", node)
        reader.catches_up(api_lab, PODS, fieldSelector=f"spec.nodeName={node}")
        watching(proxy, "pods")
    assert not proxy.requests("/pods$", when=of_all_nodes)

    reader.source.want(PODS)
    reader.reaches(PODS)
    reader.catches_up(api_lab, PODS)
    watching(proxy, "pods")


def test_nodes_that_the_cursor_only_passes_are_not_asked_for(nodes, proxy, read):
    reader = read(proxy.kubeconfig, debounce=1)
    reader.source.want(PODS, nodes[0])
    reader.reaches(PODS, State.PARTIAL)
    reader.source.want(PODS, nodes[1])
    reader.source.want(PODS, nodes[2])
    reader.reaches(PODS, State.PARTIAL, lambda coverage: coverage.nodes == {nodes[2]})
    assert not proxy.requests(when=lambda request: nodes[1] in request.target)


def test_a_node_need_not_wait_for_the_big_list(api_lab, api_scope, nodes, proxy, read):
    held = proxy.delay(path="/pods$", when=of_all_nodes)
    reader = read(proxy.kubeconfig, PODS)
    for count, node in enumerate(nodes[:2], 1):
        reader.source.want(PODS, node)
        reader.reaches(PODS, State.LOADING, lambda coverage, count=count: coverage.nodes == set(nodes[:count]))
    api_lab.delete("pods", nodes[0], api_scope.namespace, force=True)
    held.lift()
    assert reader.reaches(PODS).nodes is None
    reader.catches_up(api_lab, PODS)

    reader.source.want(PODS, nodes[2])
    watching(proxy, "pods")
    assert [of_all_nodes(request) for request in proxy.requests("/pods$")].count(False) == 2


def test_a_lagging_quick_list_does_not_undo_the_big_one(api_lab, api_scope, nodes, proxy, read):
    old = api_lab.get("pods", nodes[0], api_scope.namespace)
    api_lab.patch("pods", nodes[0], {"metadata": {"labels": {"new": "yes"}}}, api_scope.namespace)
    # The big list has given every pod, but not its end.
    unfinished = {"metadata": {"continue": "more"}, "items": api_lab.list("pods")}
    proxy.reply(200, body=json.dumps(unfinished), path="/pods$", when=of_all_nodes, times=1)
    proxy.silence(path="/pods$", when=of_all_nodes)
    proxy.reply(200, body=json.dumps({"items": [old]}), path="/pods$")
    reader = read(proxy.kubeconfig, PODS)
    until(lambda: reader.store.pods)
    reader.source.want(PODS, nodes[0])
    reader.reaches(PODS, State.LOADING, lambda coverage: coverage.nodes)
    assert reader.store.pods[f"{api_scope.namespace}/{nodes[0]}"].metadata.labels["new"] == "yes"
