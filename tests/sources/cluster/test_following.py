"""Lists and watches on a healthy server."""

import json
import threading
from collections import Counter

import pytest

from inspector.model import kinds
from inspector.model.changes import Health, Notice, Put, Removed, Replaced
from inspector.model.coverage import State
from inspector.model.kinds import NODES, PODS
from inspector.sources.cluster.codecs import StructCodec
from inspector.sources.cluster.watch import WatchDecoder
from tests.lab import objects
from tests.sources.cluster.harness import until, watching


def test_one_cached_list_and_one_watch_for_each_kind(api_lab, api_scope, read):
    user = api_lab.user(objects.rule("get list watch", "*"))
    for number in range(3):
        api_scope.pod(f"p{number}", api_scope.node(f"n{number}"))
    reader = read(user.kubeconfig, *kinds.CORE_KINDS, *kinds.CORE_KINDS, watch=(300, 300))
    for kind in kinds.CORE_KINDS:
        assert reader.reaches(kind).cached
        reader.catches_up(api_lab, kind)

    def requests():
        entries = [entry for entry in api_lab.audit(user) if entry["verb"] != "create" and "objectRef" in entry]
        assert len(entries) >= 2 * len(kinds.CORE_KINDS)
        return entries

    entries = until(requests)
    counts = Counter((entry["objectRef"]["resource"], entry["verb"]) for entry in entries)
    assert counts == {(kind.resource, verb): 1 for kind in kinds.CORE_KINDS for verb in ("list", "watch")}
    assert all(entry["requestURI"].endswith("?resourceVersion=0") for entry in entries if entry["verb"] == "list")
    assert all(entry["userAgent"].startswith("kube-node-inspector/") for entry in entries)
    until(lambda: reader.source.origin.user == user.name)
    assert reader.source.origin.version.startswith("v1.")


def test_changes_follow_the_list(api_lab, api_scope, proxy, read):
    node = api_scope.node()
    reader = read(proxy.kubeconfig, NODES)
    reader.reaches(NODES)
    assert [type(change) for change in reader.changes][-3:] == [Put, Replaced, Health]
    assert proxy.requests("/nodes$", "list")[0].headers["accept-encoding"] == "gzip"
    reader.catches_up(api_lab, NODES)
    uid = reader.store.nodes[node].metadata.uid

    api_lab.delete("nodes", node)
    api_lab.create(objects.node(node))
    reader.catches_up(api_lab, NODES)
    assert reader.store.nodes[node].metadata.uid != uid
    assert [node] in [removed.keys for removed in reader.of(Removed)]
    assert not reader.of(Put)[-1].listed


def test_a_quiet_watch_proves_itself_alive_and_resumes(proxy, read):
    reader = read(proxy.kubeconfig, kinds.CSI_DRIVERS, watch=(1, 1), watch_slack=60)
    until(lambda: len(proxy.requests("/csidrivers$", "watch")) >= 2)
    until(lambda: any(not put.objects and not put.listed for put in reader.of(Put)))
    assert len(proxy.requests("/csidrivers$", "list")) == 1


def test_selectors_discovery_and_kinds_that_are_not_served(api_lab, api_scope, proxy, read):
    pod = api_scope.pod("p")
    api_scope.create(objects.event(pod, "Bad", name="bad"), objects.event(pod, "Fine", type="Normal", name="fine"))
    wanted = [kind for kind in kinds.KINDS if kind.group != kinds.OWN_GROUP]
    reader = read(proxy.kubeconfig, *wanted, not_served_recheck=600)
    resources = api_lab.kubectl("api-resources", "-o", "name").split()
    for kind in wanted:
        served = f"{kind.resource}.{kind.group}".rstrip(".") in resources
        reader.reaches(kind, State.COMPLETE if served else State.NOT_SERVED)
    reader.catches_up(api_lab, kinds.WARNINGS, fieldSelector="type=Warning")
    assert f"{api_scope.namespace}/fine" in reader.versions(kinds.EVENTS).keys() - reader.versions(kinds.WARNINGS)
    assert list(reader.versions(kinds.AUTHENTICATION)) == ["kube-system/extension-apiserver-authentication"]
    discovered = {request.path.split("/")[2] for request in proxy.requests(r"^/apis/[^/]+/[^/]+$")}
    assert discovered == {"resource.k8s.io", "karpenter.sh", "cluster.x-k8s.io"}
    assert not reader.of(Notice)


def test_metrics_come_from_v1_where_the_beta_is_gone(proxy, read):
    proxy.reply(200, body=json.dumps({"items": [{"metadata": {"name": "a"}}]}), path="metrics.k8s.io/v1/nodes")
    reader = read(proxy.kubeconfig, kinds.NODE_METRICS, follow=False)
    reader.reaches(kinds.NODE_METRICS)
    assert list(reader.store.all(kinds.NODE_METRICS)) == ["a"]


def test_metrics_are_polled(proxy, read):
    proxy.reply(200, body=json.dumps({"items": [{"metadata": {"name": "a"}}]}), path="metrics", times=1)
    proxy.reply(200, body=json.dumps({"items": [{"metadata": {"name": "b"}}]}), path="metrics")
    reader = read(proxy.kubeconfig, kinds.NODE_METRICS)
    until(lambda: list(reader.versions(kinds.NODE_METRICS)) == ["b"])
    assert reader.reaches(kinds.NODE_METRICS).polled
    assert all(not request.query for request in proxy.requests("metrics"))


def test_an_odd_object_is_reported_once_and_costs_nothing_else(proxy, read):
    odd = {"metadata": {"name": "odd"}, "spec": {"taints": 3}}
    body = {"metadata": {"resourceVersion": "1"}, "items": [odd, {"metadata": {"name": "fine"}}, odd]}
    proxy.reply(200, body=json.dumps(body), path="/nodes$")
    reader = read(proxy.kubeconfig, NODES, follow=False)
    reader.reaches(NODES)
    assert list(reader.store.nodes) == ["fine"]
    (notice,) = reader.of(Notice)
    assert "Node odd" in notice.message and "taints" in notice.message


@pytest.mark.parametrize("size", [1, 13, 10_000])
def test_watch_events_keep_their_order_however_they_are_cut(size):
    def line(type, name, version, **more):
        return json.dumps({"type": type, "object": {"metadata": {"name": name, "resourceVersion": version}, **more}})

    lines = [
        line("ADDED", "a", "1"),
        line("DELETED", "a", "2"),
        line("ADDED", "a", "3", spec=None),
        line("MODIFIED", "odd", "4", spec=5),
        line("DELETED", "odd", "5", spec=5),
        line("NEW-FANGLED", "x", "6"),
        line("BOOKMARK", "", "7", spec={"containers": None}),
        json.dumps({"type": "ERROR", "object": {"kind": "Status", "metadata": {}, "status": "Failure", "code": 410}}),
    ]
    data, decoder = "\n".join([*lines, ""]).encode(), WatchDecoder(StructCodec(PODS), "v1")
    reads = [decoder.feed(data[start : start + size]) for start in range(0, len(data), size)]
    seen = [(run.deleted, found.name) for events in reads for run in events.runs for found in run.objects]
    assert seen == [(False, "a"), (True, "a"), (False, "a"), (True, "odd")]
    assert [odd.key for events in reads for odd in events.undecodable] == ["odd"]
    assert [events.resource_version for events in reads if events.resource_version][-1] == "7"
    assert reads[-1].status["code"] == 410 and not decoder.mid_event


def test_stopping_ends_every_thread_even_with_a_silent_server(proxy, read):
    before = set(threading.enumerate())
    silence = proxy.silence(path="/pods$")
    reader = read(proxy.kubeconfig, NODES, PODS, list_silence=600, watch=(600, 600))
    watching(proxy, "nodes")
    until(lambda: silence.hits)
    ours = [thread for thread in set(threading.enumerate()) - before if thread.name in ("nodes", "pods", "tick")]
    assert len(ours) == 3
    reader.source.stop()
    until(lambda: not any(thread.is_alive() for thread in ours))
