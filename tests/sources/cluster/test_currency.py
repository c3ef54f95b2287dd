"""Old data is never live: a slow wire, a lagging cache and a stalled etcd each show, and no node is blamed."""

import json
import time
from contextlib import closing

import pytest

from inspector.analysis.currency import delay
from inspector.analysis.nodes.heartbeat import LeaseState, node_heartbeat
from inspector.audit.auditor import Auditor
from inspector.config.settings import Settings
from inspector.kube.options import ConnectionOptions
from inspector.model.coverage import StaleCause, State
from inspector.model.kinds import CSI_DRIVERS, LEASES, NODES, PODS
from inspector.queries import loading
from inspector.queries import session as sessions
from inspector.queries.loading import load
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from tests.lab import objects
from tests.sources.cluster.harness import until, watching

LEASE_PATH = "/apis/coordination.k8s.io/v1/leases"
PROVING = {"watch": (1, 1), "watch_slack": 600, "lag": 1, "checkpoint": 0.2}


def touch(lab, node):
    lab.patch("nodes", node, {"metadata": {"labels": {"at": str(time.time_ns())}}})


def renew(lab, node, behind=0):
    lab.patch("leases", node, {"spec": {"renewTime": objects.timestamp(behind, micro=True)}}, "kube-node-lease")


def is_behind(coverage):
    return coverage.cause is StaleCause.BEHIND


def is_consistent(request):
    return request.verb != "watch" and "resourceVersion" not in request.query


def old_nodes(scope, count):
    """Nodes whose Leases have run out."""
    names = [scope.name(f"n{number}") for number in range(count)]
    for name in names:
        scope.create(objects.node(name), objects.lease(name, renewed=300))
    return names


def freeze_cached_leases(lab, proxy):
    """From now on the cache answers with the Leases as they are now."""
    body = json.dumps(lab.request("GET", LEASE_PATH))
    proxy.reply(200, body=body, path=LEASE_PATH, verb="list", when=lambda request: not is_consistent(request))
    proxy.lag(3600, "/leases$")


def test_a_throttled_watch_is_behind_until_it_has_caught_up(api_lab, api_scope, proxy, read):
    node = api_scope.node()
    reader = read(proxy.kubeconfig, NODES, **PROVING | {"checkpoint": 3600})
    reader.reaches(NODES)
    fault, began = proxy.throttle(1, "/nodes$"), reader.source.now()
    touch(api_lab, node)
    behind = reader.reaches(NODES, State.STALE, is_behind)
    assert behind.whole and behind.since <= began + 1
    assert "nodes behind by about" in delay(reader.store, reader.source.now()).headline(reader.source.now())
    fault.lift()
    reader.catches_up(api_lab, NODES)
    reader.reaches(NODES)


def test_a_throttled_lease_watch_makes_no_live_node_silent(api_lab, api_scope, proxy, read):
    node = api_scope.name("a")
    api_scope.create(objects.node(node), objects.lease(node, duration=8))
    reader = read(proxy.kubeconfig, LEASES, **PROVING)
    reader.reaches(LEASES)
    proxy.throttle(1, "/leases$")
    began, states = reader.source.now(), set()
    until(lambda: renew(api_lab, node) or states.add(reader.lease_state(node)) or reader.source.now() > began + 10)
    assert LeaseState.SILENT not in states
    reader.reaches(LEASES, State.STALE, is_behind)


def test_a_cache_that_delivers_late_is_behind_although_watches_end_on_time(api_lab, api_scope, proxy, read):
    """One node's pods cannot be sampled, so only the late change itself can tell."""
    node = api_scope.node()
    reader = read(proxy.kubeconfig, **PROVING)
    reader.source.want(PODS, node)
    reader.reaches(PODS, State.PARTIAL)
    fault = proxy.lag(3, "/pods$")
    api_scope.pod("late", node)
    reader.reaches(PODS, State.STALE, is_behind)
    fault.lift()
    reader.reaches(PODS, State.PARTIAL)


def test_a_cache_that_stands_still_is_behind(api_lab, api_scope, proxy, read):
    reader = read(proxy.kubeconfig, CSI_DRIVERS, **PROVING)
    reader.reaches(CSI_DRIVERS)
    fault = proxy.lag(3600)
    api_scope.create(objects.csidriver(api_scope.driver))
    reader.reaches(CSI_DRIVERS, State.STALE, lambda coverage: "do not arrive" in coverage.reason)
    fault.lift()
    reader.reaches(CSI_DRIVERS)
    assert api_scope.driver in reader.store.csi_drivers


def test_a_cache_that_consistent_reads_wait_for_in_vain_is_behind(proxy, read):
    """With the lab's old etcd a quiet cache never reaches the revision, just as a newer server's that has stopped."""
    reader = read(proxy.kubeconfig, CSI_DRIVERS, checkpoint=0.05, cache_wait=0)
    proxy.reply(504, message="Too large resource version", when=lambda each: "resourceVersionMatch" in each.query)
    reader.reaches(CSI_DRIVERS, State.STALE, lambda coverage: "cache lags" in coverage.reason)


def test_a_quiet_kind_stays_live_while_others_change(api_lab, api_scope, proxy, read):
    node = api_scope.node()
    reader = read(proxy.kubeconfig, NODES, CSI_DRIVERS, **PROVING | {"lag": 30, "cache_wait": 600})
    until(lambda: touch(api_lab, node) or len(proxy.requests("/csidrivers$", "watch")) >= 3)
    assert reader.states(NODES) == reader.states(CSI_DRIVERS) == [State.COMPLETE]
    checkpoints = proxy.requests(verb="list", when=is_consistent)
    assert checkpoints and all(int(request.query["limit"]) <= 100 for request in checkpoints)


@pytest.mark.parametrize("count", [1, 12])
def test_only_a_consistent_read_makes_a_node_silent(api_lab, api_scope, proxy, read, count):
    dead, *alive = old_nodes(api_scope, count + 1)
    freeze_cached_leases(api_lab, proxy)
    for node in alive:
        renew(api_lab, node)
    reader = read(proxy.kubeconfig, LEASES)
    reader.reaches(LEASES)
    assert {node_heartbeat(reader.store, node, reader.source.now()).state for node in (dead, *alive)} == {
        LeaseState.UNKNOWN
    }
    until(
        lambda: (
            reader.lease_state(dead) is LeaseState.SILENT
            and all(reader.lease_state(node) is LeaseState.FRESH for node in alive)
        )
    )
    assert len(proxy.requests("/leases", when=is_consistent)) <= 5


def test_a_command_confirms_old_leases_too(api_lab, api_scope, proxy, cli):
    dead, alive = old_nodes(api_scope, 2)
    freeze_cached_leases(api_lab, proxy)
    renew(api_lab, alive)
    result = cli("get", "nodes", "-o", "json", "-l", api_scope.selector, "--kubeconfig", proxy.kubeconfig)
    states = {item["name"]: item["heartbeat"] for item in json.loads(result.stdout)["items"]}
    assert states == {dead: "silent", alive: "fresh"}


def test_a_command_does_not_believe_a_cache_that_lags(api_lab, api_scope, proxy, cli):
    node = api_scope.name("a")
    api_scope.create(objects.node(node))
    old = json.dumps(api_lab.request("GET", "/api/v1/nodes"))
    api_lab.request("DELETE", f"/api/v1/nodes/{node}")
    api_scope.create(objects.node(node, status={"conditions": [objects.condition("Ready", "False")]}))
    proxy.reply(200, body=old, path="/nodes$", when=lambda each: each.query.get("resourceVersion") == "0")
    proxy.reply(504, message="Too large resource version", when=lambda each: "resourceVersionMatch" in each.query)
    result = cli("get", "nodes", "-o", "json", "-l", api_scope.selector, "--kubeconfig", proxy.kubeconfig)
    assert [item["status"] for item in json.loads(result.stdout)["items"]] == ["NotReady"]


def test_one_reading_tells_a_slow_clock_from_silence(api_lab, api_scope, cli):
    (node,) = old_nodes(api_scope, 1)
    api_scope.pod("web", node)
    created = time.time()
    until(lambda: time.time() > created + 3.5)  # its creation says nothing of the node's clock
    renew(api_lab, node, behind=300)
    options = ("--kubeconfig", api_lab.kubeconfig)
    findings = json.loads(cli("audit", "-o", "json", "--node", node, *options).stdout)["findings"]
    assert {"clock-skew", "lease-stale"} & {each["rule"] for each in findings} == {"clock-skew"}
    plan = cli("drain", node, "--dry-run", "--force", *options)
    assert "web" in plan.stdout and "silent" not in plan.stdout + plan.stderr


def test_changes_that_wait_inside_the_program_make_their_kinds_behind(api_lab, api_scope, proxy, monkeypatch):
    monkeypatch.setattr(sessions, "_BACKLOG_SECONDS", 0.05)
    node = api_scope.node()
    with closing(open_session(Options(ConnectionOptions(kubeconfig=str(proxy.kubeconfig))), follow=True)) as session:
        load(session, [(NODES, None)])
        watching(proxy, "nodes")
        touch(api_lab, node)
        until(lambda: session.tick() or session.store.coverage(NODES).cause is StaleCause.BEHIND)
        until(lambda: session.pump(time.monotonic() + 1) or session.tick() or session.store.coverage(NODES).live)


def test_a_broken_network_is_no_stalled_storage(proxy, read):
    reader = read(proxy.kubeconfig, NODES, checkpoint=0.05)
    watching(proxy, "nodes")
    fault = proxy.reply(500, verb="list")
    until(lambda: fault.hits > 8)
    assert not reader.store.stalled_kinds


def test_a_server_that_hangs_up_on_consistent_reads_has_a_stalled_storage(proxy, read):
    proxy.drop_reply(when=is_consistent)
    stalled = read(proxy.kubeconfig, LEASES, follow=False).reaches(LEASES, State.STALE)
    assert stalled.cause is StaleCause.STALLED


def test_a_command_that_cannot_confirm_an_old_lease_says_so(api_scope, proxy, monkeypatch):
    monkeypatch.setattr(loading, "_CONFIRM_SECONDS", 0.2)
    (node,) = old_nodes(api_scope, 1)
    proxy.reply(429, when=is_consistent)
    with closing(open_session(Options(ConnectionOptions(kubeconfig=str(proxy.kubeconfig))), follow=False)) as session:
        load(session, [(LEASES, None)])
        assert node_heartbeat(session.store, node, session.now()).state is LeaseState.UNKNOWN
        assert "could not be confirmed" in session.store.coverage(LEASES).reason


def test_a_frozen_etcd_is_one_finding_and_blames_no_node(make_lab, read):
    lab = make_lab(controllers=False)
    lab.create(objects.node("a"), objects.lease("a", duration=4))
    reader = read(lab.kubeconfig, NODES, LEASES, **PROVING | {"lag": 600, "storage_answer": 1})
    auditor = Auditor(reader.store, Settings())

    def findings():
        with reader.lock:
            reader.lease_state("a")
            auditor.finish(reader.source.now())
            return [each.rule for each in auditor.findings()]

    reader.reaches(NODES)
    reader.reaches(LEASES)
    renew(lab, "a")
    lab.freeze_etcd()
    once = read(lab.kubeconfig, LEASES, follow=False, storage_answer=1)
    for each in (reader, once):
        each.reaches(LEASES, State.STALE, lambda coverage: coverage.cause is StaleCause.STALLED)
    until(lambda: reader.source.now() > reader.store.heartbeats.renewals["kube-node-lease/a"].last + 6)
    assert findings() == ["control-plane-stalled"] and reader.lease_state("a") is LeaseState.UNKNOWN
    lab.freeze_etcd(False)
    until(lambda: renew(lab, "a") or (findings() == [] and reader.lease_state("a") is LeaseState.FRESH))


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["fill_etcd", "freeze_etcd"])
def test_an_audit_reports_a_stalled_etcd_alone(make_lab, cli, fault):
    lab = make_lab(controllers=False)
    for name in "abc":
        lab.add_node(name)
    lab.create(objects.pod("web", "a"))
    created = time.monotonic()
    until(lambda: time.monotonic() > created + 3.5)
    renew(lab, "a")
    getattr(lab, fault)()
    began = time.monotonic()
    until(lambda: time.monotonic() > began + 45)
    result = cli("audit", "-o", "json", "--kubeconfig", lab.kubeconfig)
    assert [each["rule"] for each in json.loads(result.stdout)["findings"]] == ["control-plane-stalled"]
    assert result.returncode != 0
    if fault == "fill_etcd":
        plan = cli("drain", "a", "--dry-run", "--force", "--kubeconfig", lab.kubeconfig).stdout
        assert "web" in plan and "silent" not in plan
        assert "the control plane stalled" in cli("explain", "node/a", "--kubeconfig", lab.kubeconfig).stdout
