"""Through the installed command: what it asks of the server, and how it ends when the server fails."""

import json
import re
from collections import Counter
from urllib.parse import unquote

import pytest

from tests.lab import objects
from tests.sources.cluster.harness import until

FAULTS = {
    "refused": (lambda proxy: proxy.refuse(), "connection refused"),
    "silent": (lambda proxy: proxy.silence(), "timed out"),
    "cut": (lambda proxy: proxy.cut(path="/pods$"), "cut off"),
    "401": (lambda proxy: proxy.reply(401), "credentials"),
    "429": (lambda proxy: proxy.reply(429, retry_after=3600), "429"),
    "500 for pods only": (lambda proxy: proxy.reply(500, path="/pods$", message="etcd is down"), "etcd is down"),
    "gateway": (lambda proxy: proxy.reply(502, html=True), "web page"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_ends_in_status_3_with_its_cause(proxy, cli, name):
    inject, cause = FAULTS[name]
    inject(proxy)
    timeout = ["--request-timeout", "1s"] if name == "silent" else []
    result = cli("get", "nodes", "--kubeconfig", proxy.kubeconfig, *timeout)
    assert (result.returncode, result.stdout) == (3, "")
    assert cause in result.stderr and "Traceback" not in result.stderr


def test_one_cached_list_for_each_kind_and_nothing_for_each_node(api_lab, api_scope, cli):
    user = api_lab.user(objects.rule("get list watch", "*"))
    for number in range(3):
        api_scope.pod(f"p{number}", api_scope.node(f"n{number}"))
    result = cli("get", "nodes", "-o", "json", "-l", api_scope.selector, "--kubeconfig", user.kubeconfig)
    output = json.loads(result.stdout)
    assert [node["pods"] for node in output["items"]] == [1, 1, 1]
    until(lambda: len(api_lab.audit(user)) >= len(output["coverage"]))
    entries = [entry for entry in api_lab.audit(user) if "objectRef" in entry]
    entries = [entry for entry in entries if not re.search(r"limit=(1|100)\b", entry["requestURI"])]
    assert set(Counter(entry["objectRef"]["resource"] for entry in entries).values()) == {1}
    assert {entry["verb"] for entry in entries} == {"list"}


def test_one_nodes_pods_are_asked_for_alone(api_scope, proxy, cli):
    node = api_scope.node()
    api_scope.pod("here", node)
    api_scope.pod("elsewhere", api_scope.node("other"))
    result = cli("get", "pods", "--node", node, "-o", "json", "--kubeconfig", proxy.kubeconfig)
    assert [pod["name"] for pod in json.loads(result.stdout)["items"]] == ["here"]
    (request,) = proxy.requests("/pods$")
    assert f"spec.nodeName={node}" in unquote(request.target)


def test_a_cut_list_still_gives_the_right_counts(api_scope, proxy, cli):
    node = api_scope.node()
    api_scope.pod("p", node)
    proxy.cut(path="/pods$", when=lambda request: "limit" not in request.query)
    result = cli("get", "nodes", "-o", "json", "-l", api_scope.selector, "--kubeconfig", proxy.kubeconfig)
    assert [item["pods"] for item in json.loads(result.stdout)["items"]] == [1]


def test_the_light_app_asks_only_for_one_nodes_pods_and_names_an_outage(api_scope, proxy, terminal):
    node = api_scope.node()
    api_scope.pod("here", node)
    app = terminal("--light", "-l", api_scope.selector, "--kubeconfig", proxy.kubeconfig)
    app.wait_for(node)
    until(lambda: proxy.requests("/pods$", "watch", lambda request: node in request.target))
    app.wait_for("live")
    proxy.refuse()
    app.wait_for("stale")
    proxy.accept()
    app.wait_until_gone("stale")
    assert all("spec.nodeName" in request.target for request in proxy.requests("/pods$", when=could_be_big))


def could_be_big(request):
    """Not the control plane's few pods, nor the single object that shows the server's version after an outage."""
    return "labelSelector" not in request.query and request.query.get("limit") != "1"
