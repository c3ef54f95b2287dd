"""Each fault looks to a client as it is meant to."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3
from urllib3.exceptions import NewConnectionError, ProtocolError, ReadTimeoutError

from tests.lab import objects, wait_for


@pytest.fixture
def proxy(api_lab, make_proxy):
    return make_proxy(api_lab, prefix="/k8s/c-1")


@pytest.fixture
def call(api_lab, proxy):
    with urllib3.PoolManager(ca_certs=str(api_lab.ca), retries=False) as pool:
        headers = {"Authorization": f"Bearer {api_lab.admin.token}"}
        yield lambda path, method="GET", **more: pool.request(method, proxy.server + path, headers=headers, **more)


@pytest.fixture
def watch(call, api_scope):
    path = f"/api/v1/namespaces/{api_scope.namespace}/pods?watch=true&resourceVersion=0"
    return lambda **more: call(path, preload_content=False, **more).read_chunked()


def test_kubectl_works_through_it(api_lab, proxy):
    assert "kube-system" in api_lab.kubectl("--kubeconfig", proxy.kubeconfig, "get", "namespaces")
    assert [request.status for request in proxy.requests("/namespaces$", "list")] == [200]


def test_a_fault_hits_only_the_chosen_requests(proxy, call):
    fault = proxy.reply(429, retry_after=3, path="/nodes$", verb="list", skip=1, times=2)
    replies = [call(f"/api/v1/{kind}") for kind in ("nodes", "pods", "nodes", "nodes", "nodes")]
    assert [reply.status for reply in replies] == [200, 200, 429, 429, 200]
    assert (replies[2].headers["Retry-After"], replies[2].json()["reason"], fault.hits) == ("3", "TooManyRequests", 2)


def test_cut_and_silence_last_until_lifted(proxy, call):
    proxy.cut(path="/namespaces")
    proxy.silence(path="/nodes")
    with pytest.raises(ProtocolError):
        call("/api/v1/namespaces")
    with pytest.raises(ReadTimeoutError):
        call("/api/v1/nodes", timeout=urllib3.Timeout(read=0.3))
    proxy.lift()
    assert call("/api/v1/namespaces").json()["items"]


def test_a_delayed_request_goes_on_when_lifted(proxy, call):
    fault = proxy.delay()
    with ThreadPoolExecutor() as threads:
        reply = threads.submit(call, "/version")
        wait_for(lambda: fault.hits)
        assert not reply.done()
        fault.lift()
        assert reply.result().status == 200


def test_refusing_and_accepting_again(proxy, call):
    proxy.refuse()
    with pytest.raises(NewConnectionError):
        call("/version")
    proxy.accept()
    assert call("/version").status == 200


def test_a_write_whose_reply_is_dropped_still_happens(api_lab, api_scope, proxy, call):
    proxy.drop_reply(verb="create")
    with pytest.raises(ProtocolError):
        call(f"/api/v1/namespaces/{api_scope.namespace}/pods", "POST", json=objects.pod("a", None, api_scope.namespace))
    assert api_lab.get("pods", "a", api_scope.namespace)


def test_a_watch_streams_and_can_expire(api_scope, proxy, watch):
    events = watch()
    api_scope.pod("a", phase=None)
    assert json.loads(next(events))["object"]["metadata"]["name"] == "a"
    assert proxy.end_watches("/pods$", expired=True) == 1
    assert [json.loads(event)["object"]["code"] for event in events] == [410]
    proxy.expire()
    assert [json.loads(event)["type"] for event in watch()] == ["ERROR"]


def test_a_watch_can_be_broken_or_muted(api_scope, proxy, watch):
    events = watch()
    wait_for(proxy.break_watches)
    with pytest.raises(ProtocolError):
        next(events)
    wait_for(lambda: not proxy.requests(when=lambda request: request.open))
    events = watch(timeout=urllib3.Timeout(read=3))
    wait_for(proxy.mute_watches)
    api_scope.pod("a")
    with pytest.raises(ReadTimeoutError):
        next(events)
