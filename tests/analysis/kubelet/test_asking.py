"""Who is asked, when, and what comes of a refusal. The API server is real, and the kubelet's answers are replayed."""

import json
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from inspector.model.coverage import State
from inspector.model.errors import UnavailableError
from inspector.model.kinds import KUBELET_REPORTS
from inspector.model.logs import ContainerLog, NodeLog
from inspector.model.meta import NO_NODE
from inspector.sources.cluster.kubelet import CONCURRENCY
from inspector.views.pages.kubelet_page import kubelet_page
from tests.analysis.kubelet.harness import items, loaded, opened, text_of
from tests.lab import objects, wait_for
from tests.sources.cluster.harness import Reader

ROLES = Path(__file__).parents[3] / "assets/rbac"


def rules_of(name):
    return next(yaml.safe_load_all((ROLES / name).read_text()))["rules"]


def asked(proxy):
    return [request.path.split("/")[4] for request in proxy.requests("/proxy/")]


def pumped(session, condition):
    wait_for(lambda: not session.pump(time.monotonic() + 0.1, wait=0.02) and condition())


def page(proxy, node="real-1"):
    with loaded(proxy.kubeconfig, node=node) as session:
        return text_of(kubelet_page(session.scene(), node))


@pytest.mark.slow
def test_usage_comes_from_one_kubelet_without_metrics_server(replay, captured, cli):
    proxy = replay()
    result = cli("get", "nodes", "--node", "real-1", "--usage", "-o", "json", "--kubeconfig", proxy.kubeconfig)
    [row], real = json.loads(result.stdout)["items"], captured["answers"]["stats/summary"]["node"]
    assert row["memoryUsageBytes"] == real["memory"]["workingSetBytes"]
    assert row["cpuUsageMillis"] == pytest.approx(real["cpu"]["usageNanoCores"] / 1e6, abs=1)
    assert result.returncode == 0
    assert len(result.stderr.splitlines()) == 1
    assert "not served" in result.stderr
    assert asked(proxy) == ["real-1"] * 4


def test_metrics_server_comes_first_and_old_figures_are_unknown(replay, cli):
    proxy = replay()
    metrics = [
        {
            "metadata": {"name": name},
            "timestamp": objects.timestamp(ago),
            "usage": {"cpu": "1500000001n", "memory": "2Ki"},
        }
        for name, ago in (("real-1", 0), ("other-1", 3600))
    ]
    body = {"apiVersion": "metrics.k8s.io/v1beta1", "kind": "NodeMetricsList", "metadata": {}, "items": metrics}
    proxy.reply(200, body=json.dumps(body), path="/metrics.k8s.io/v1beta1/nodes$")
    rows = {
        row["name"]: (row["cpuUsageMillis"], row["memoryUsageBytes"])
        for row in items(cli, "nodes", "--usage", lab=proxy)
    }
    assert (rows["real-1"], rows["other-1"], rows["other-2"]) == ((1501, 2048), (None, None), (None, None))
    assert asked(proxy) == []
    assert items(cli, "nodes", "--usage", "--node", "real-1", lab=proxy)[0]["cpuUsageMillis"] == 1501


def test_no_kubelet_is_asked_unless_told_to(replay, cli, tmp_path):
    proxy = replay()
    for command in (("audit",), ("snapshot", tmp_path / "a.yaml"), ("get", "static-pods", "--node", "real-1")):
        assert cli(*command, "--kubeconfig", proxy.kubeconfig).returncode in (0, 1)
    assert asked(proxy) == []


def test_all_nodes_are_asked_a_few_at_a_time(replay):
    proxy = replay()
    held = proxy.delay(path="/other-[0-9]+/proxy/")
    with opened(proxy.kubeconfig) as session:
        session.want(KUBELET_REPORTS)
        wait_for(lambda: held.hits >= CONCURRENCY)
        assert held.hits == CONCURRENCY
        held.lift()
        pumped(session, lambda: not session.is_loading([KUBELET_REPORTS]))
        assert len(session.store.all(KUBELET_REPORTS)) == 21
        assert session.store.coverage(KUBELET_REPORTS).nodes == {"real-1"}
    assert len(asked(proxy)) == 20 + 4  # one question for each that is out of reach


def test_a_silent_kubelet_leaves_its_rules_unchecked_also_in_a_snapshot(replay, cli, tmp_path):
    live, path = ("--kubeconfig", replay().kubeconfig), tmp_path / "a.yaml"
    saved = cli("snapshot", path, "--kubelet", "--no-redact", *live)
    assert (saved.returncode, "no answer from the kubelet of other-0 and 19 more" in saved.stderr) == (0, True)
    assert "X-Token" in path.read_text()
    assert "canary" not in path.read_text()
    for source in (live, ("--from", path)):
        unchecked = json.loads(cli("audit", "--kubelet", "-o", "json", *source).stdout)["unchecked"]
        assert "other-0 and 19 more" in next(
            each["reason"] for each in unchecked if each["rule"] == "volume-nearly-full"
        )
    with loaded(paths=(str(path),), node="real-1") as session:
        assert "is healthy" in text_of(kubelet_page(session.scene(), "real-1"))
        assert "no preferred addresses" in text_of(kubelet_page(session.scene(), "other-1"))


def test_a_moving_cursor_asks_only_where_it_rests(replay):
    proxy = replay()
    with opened(proxy.kubeconfig, follow=True) as session:
        for node in ("other-1", "other-2", "real-1"):
            session.source.want(KUBELET_REPORTS, node)
        pumped(session, lambda: session.store.coverage(KUBELET_REPORTS).covers_node("real-1"))
        assert "Asking the kubelet…" in text_of(kubelet_page(session.scene(), "other-1"))
    assert set(asked(proxy)) == {"real-1"}


def test_a_kubelet_is_left_alone_while_nothing_shows_it(replay):
    proxy = replay()

    def polling():
        return [thread for thread in threading.enumerate() if thread.name == "kubelet of real-1"]

    with closing(Reader(proxy.kubeconfig)) as reader:
        reader.source.want(KUBELET_REPORTS, "real-1")
        wait_for(lambda: len(asked(proxy)) > 8 and polling())
        reader.source.want(KUBELET_REPORTS, NO_NODE)
        wait_for(lambda: not polling())
        before = len(asked(proxy))
        for node in ("real-1", NO_NODE):  # a glance still gets its one answer
            reader.source.want(KUBELET_REPORTS, node)
        wait_for(lambda: len(asked(proxy)) == before + 4 and not polling())


def test_a_hanging_kubelet_does_not_hold_up_the_next(replay):
    proxy = replay()
    hanging = proxy.silence(path="/other-1/proxy/")
    with opened(proxy.kubeconfig, follow=True) as session:
        session.want(KUBELET_REPORTS, "other-1")
        wait_for(lambda: hanging.hits)
        session.want(KUBELET_REPORTS, "real-1")
        pumped(session, lambda: session.store.coverage(KUBELET_REPORTS).has_data)
        assert list(session.store.all(KUBELET_REPORTS)) == ["real-1"]


def test_the_viewer_is_refused_once_and_the_kubelet_role_is_enough(own_lab, make_proxy):
    viewer = own_lab.user(*rules_of("viewer.yaml"))
    proxy = make_proxy(own_lab, viewer)
    with loaded(proxy.kubeconfig, node="real-1") as session:
        assert session.store.coverage(KUBELET_REPORTS).state is State.FORBIDDEN
        session.want(KUBELET_REPORTS, "other-1")
        assert text_of(kubelet_page(session.scene(), "other-1")).count("no right to get nodes/proxy") == 1
        with pytest.raises(UnavailableError, match="nodes/proxy"):
            list(session.source.logs(NodeLog("real-1")))
    assert asked(proxy) == ["real-1", "real-1"]
    own_lab.grant(viewer, *rules_of("kubelet.yaml"))
    assert "no preferred addresses" in page(proxy)


def test_one_bad_answer_costs_only_its_own_part(replay):
    proxy = replay(without=("healthz", "stats/summary"))
    proxy.reply(500, body="[+]ping ok\n[-]syncloop failed: reason withheld\nhealthz check failed", path="/healthz$")
    proxy.reply(200, body='{"pods": 3}', path="/stats/summary$")
    text = page(proxy)
    assert "not healthy: failing: syncloop" in text
    assert "No answer on /stats/summary: the answer is not a kubelet's" in text
    assert "memory.available<100Mi" in text


def test_logs_that_cannot_be_had_say_why(own_lab, replay):
    with loaded(replay().kubeconfig, []) as session:
        with pytest.raises(UnavailableError, match="enableSystemLogQuery"):
            list(session.source.logs(NodeLog("real-1")))
        with pytest.raises(UnavailableError, match='"gone" not found'):
            list(session.source.logs(ContainerLog("real-1", "default", "gone", "app")))
    with loaded(own_lab.user().kubeconfig, []) as session, pytest.raises(UnavailableError, match="pods/log"):
        list(session.source.logs(ContainerLog("real-1", "default", "gone", "app")))


def test_control_plane_nodes_are_compared(own_lab, replay):
    for node, image, flags in (("other-1", "v1", []), ("other-2", "v1", []), ("other-3", "v2", ["--v", "9"])):
        notes = {
            "kubernetes.io/config.mirror": "abc",
            "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint": f"{node}:6443",
        }
        command = ["kube-apiserver", f"--advertise-address={node}", "--profiling=false", *flags]
        spec = {"containers": [{"name": "api", "image": f"api:{image}", "command": command}]}
        labels = {"tier": "control-plane", "component": "kube-apiserver"}
        own_lab.create(objects.pod(f"api-{node}", node, "kube-system", spec=spec, labels=labels, annotations=notes))
    own_lab.patch(
        "nodes", "other-3", {"metadata": {"annotations": {"kubeadm.alpha.kubernetes.io/cri-socket": "s.sock"}}}
    )
    proxy = replay()
    lines = [" ".join(line.split()) for line in page(proxy, "other-3").splitlines()]
    assert {"CRI socket s.sock", "API server advertises other-3:6443"} <= set(lines)
    start = lines.index("Differences from other control-plane nodes") + 1
    assert lines[start:-1] == [
        "kube-apiserver image other-3 api:v2",
        "other-1,other-2 api:v1",
        "kube-apiserver --v other-3 9",
        "other-1,other-2 (not set)",
    ]
    assert all("tier" in str(request.query) for request in proxy.requests("/namespaces/kube-system/pods$"))


@pytest.mark.parametrize(
    ("status", "answer"), [(200, "\nlog not found for kubelet\n"), (406, "input contains unsupported characters")]
)
def test_a_kubelets_complaint_is_not_taken_for_its_log(replay, status, answer):
    proxy = replay()
    proxy.lift()
    proxy.reply(status, body=answer, path="/proxy/logs/$")
    with loaded(proxy.kubeconfig, []) as session, pytest.raises(UnavailableError, match=answer.strip()):
        list(session.source.logs(NodeLog("real-1")))


@pytest.mark.parametrize(
    ("status", "answer", "query", "cause"),
    [
        (405, "logs endpoint is disabled.", "kubelet", "enableSystemLogHandler"),
        (200, '<pre>\n<a href="a.log">a.log</a>\n</pre>', "pods/", "pods/ is a folder, or"),
    ],
)
def test_not_every_missing_log_is_put_down_to_the_log_query(replay, status, answer, query, cause):
    proxy = replay()
    proxy.lift()
    proxy.reply(status, body=answer, path="/proxy/logs/$")
    with loaded(proxy.kubeconfig, []) as session, pytest.raises(UnavailableError, match=cause):
        list(session.source.logs(NodeLog("real-1", query)))
