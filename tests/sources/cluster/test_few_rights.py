"""With only some rights, all that they allow is shown and the rest is named."""

import pytest

from inspector.model.coverage import State
from inspector.model.errors import ClusterError
from inspector.model.kinds import LEASES, NODES, PODS
from inspector.sources.cluster.writer import ClusterWriter
from tests.lab import objects
from tests.sources.cluster.harness import until, watching


def across_namespaces(request):
    return "/namespaces/" not in request.path


@pytest.mark.parametrize("follow", [True, False])
def test_a_namespace_is_partial_and_the_rest_forbidden(api_lab, api_scope, read, follow):
    namespace = api_scope.namespace
    user = api_lab.user(objects.rule("list watch", "pods leases"), namespace=namespace)
    api_scope.pod("mine")
    api_scope.create(objects.pod(api_scope.name("other")))
    reader = read(api_lab.kubeconfig_for(user, namespace=namespace), NODES, PODS, LEASES, follow=follow)
    assert reader.reaches(NODES, State.FORBIDDEN).reason == "no right to list nodes"
    pods = reader.reaches(PODS, State.PARTIAL)
    assert (pods.namespaces, pods.reason) == ({namespace}, "no right to list pods in all namespaces")
    assert reader.states(PODS) == [State.PARTIAL]
    assert reader.reaches(LEASES, State.PARTIAL).namespaces == {namespace}
    reader.catches_up(api_lab, PODS, namespace)
    assert reader.source.first_failure is None

    assert [pod["metadata"]["name"] for pod in reader.source.fetch_all(PODS)] == ["mine"]
    assert reader.source.fetch(PODS, f"{namespace}/mine")["kind"] == "Pod"  # without the right to get
    writer = ClusterWriter(reader.source, reader.source.connection)
    for refused in (lambda: writer.get_all(PODS), lambda: list(reader.source.fetch_all(NODES))):
        with pytest.raises(ClusterError, match=r"list"):
            refused()


def test_node_leases_are_tried_in_their_own_namespace(api_lab, api_scope, read):
    node = api_scope.node()
    user = api_lab.user(objects.rule("list watch", "leases"), namespace="kube-node-lease")
    reader = read(user.kubeconfig, LEASES, PODS)
    assert reader.reaches(LEASES, State.PARTIAL).namespaces == {"kube-node-lease"}
    until(lambda: f"kube-node-lease/{node}" in reader.store.leases)
    reader.reaches(PODS, State.FORBIDDEN)


def test_without_watch_the_list_is_dated_and_refreshed(api_lab, api_scope, read):
    user = api_lab.user(objects.rule("list", "nodes"))
    reader = read(user.kubeconfig, NODES)
    first = reader.reaches(NODES, where=lambda coverage: coverage.polled)
    assert first.reason == "no right to watch nodes"
    api_scope.node()
    reader.catches_up(api_lab, NODES)
    reader.reaches(NODES, where=lambda coverage: coverage.polled and coverage.since > first.since)

    api_lab.grant(user, objects.rule("watch", "nodes"))
    assert reader.reaches(NODES, where=lambda coverage: coverage.live).since is None


def test_rights_that_go_and_come_back(api_lab, api_scope, proxy, read):
    api_scope.pod("mine")
    api_scope.create(objects.pod(api_scope.name("other")))
    reader = read(proxy.kubeconfig, PODS, namespace=api_scope.namespace)
    watching(proxy, "pods")

    wide = proxy.reply(403, path="/pods$", when=across_namespaces)
    proxy.break_watches()
    reader.reaches(PODS, State.PARTIAL)
    reader.catches_up(api_lab, PODS, api_scope.namespace)
    watching(proxy, "pods")

    down = proxy.reply(500, path="/pods$")
    proxy.break_watches()
    assert reader.reaches(PODS, State.STALE).namespaces == {api_scope.namespace}

    narrow = proxy.reply(403, path="/pods$")
    down.lift()
    reader.reaches(PODS, State.FORBIDDEN)
    assert not reader.store.pods

    narrow.lift()
    wide.lift()
    assert reader.reaches(PODS).namespaces is None
    reader.catches_up(api_lab, PODS)
    watching(proxy, "pods")


@pytest.mark.parametrize(("html", "grace"), [(False, 600), (True, 0)], ids=["starting server", "gateway's page"])
def test_a_refusal_that_proves_nothing_drops_nothing(api_scope, proxy, read, html, grace):
    api_scope.node()
    reader = read(proxy.kubeconfig, NODES, refusal_grace=grace)
    watching(proxy, "nodes")
    fault = proxy.reply(403, html=html, path="/nodes$", times=4)
    proxy.break_watches()
    until(lambda: fault.hits == 4)
    reader.reaches(NODES, where=lambda coverage: coverage.live)
    assert State.FORBIDDEN not in reader.states(NODES)
