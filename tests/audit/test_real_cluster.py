"""Faults that real controllers produce: each is diagnosed, cured as the finding says, and goes away."""

import json
import random
import shlex
import time

import pytest

from inspector.audit.finding import Severity
from inspector.config.file import Config
from inspector.config.settings import Settings
from inspector.config.thresholds import Thresholds
from inspector.kube.options import ConnectionOptions
from inspector.model.kinds import CORE_KINDS, FINDING_KINDS
from inspector.queries.auditing import aim_auditor
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from tests.lab import objects as o
from tests.lab import wait_for

QUICK = Thresholds(error_seconds=1, volume_seconds=4)


class Watcher:
    """Follows the lab as the app does."""

    def __init__(self, scope, thresholds, home):
        options = Options(ConnectionOptions(kubeconfig=str(scope.lab.kubeconfig)))
        config = Config(home / "config.toml", Settings(thresholds=thresholds))
        self.session, self.prefix = open_session(options, follow=True, config=config), scope.prefix
        self.session.connection.authenticate()
        self.session.want_all((kind, None) for kind in CORE_KINDS + FINDING_KINDS)

    def alarms(self):
        session = self.session
        session.pump(time.monotonic() + 0.5)
        session.tick()
        aim_auditor(session)
        session.auditor.finish(session.now())
        assert not session.auditor.failures
        own = (each for each in session.auditor.findings() if each.node.startswith(self.prefix))
        return {each.rule: each for each in own if each.severity > Severity.INFO}

    def wait_for(self, *rules):
        def exactly():
            alarms = self.alarms()
            assert not self.session.is_loading(CORE_KINDS)
            assert alarms.keys() == set(rules)
            return [alarms]

        return wait_for(exactly, f"the findings {rules}")[0]


@pytest.fixture
def watch(scope, home):
    watchers = []
    yield lambda thresholds=QUICK: watchers.append(Watcher(scope, thresholds, home)) or watchers[-1]
    for each in watchers:
        each.session.close()


def runs(scope, node, name=""):
    def running():
        pods = scope.lab.list("pods", scope.namespace)
        here = (pod for pod in pods if pod["spec"]["nodeName"] == node and pod["metadata"]["name"].startswith(name))
        return any(pod["status"]["phase"] == "Running" for pod in here)

    return running


def test_a_rolling_update_deadlocks_on_its_volume(lab, scope, watch):
    watcher, a, b, volume = watch(), scope.node("a"), scope.node("b"), scope.volume()
    claim = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": volume}}]}
    scope.create(o.workload("Deployment", "web", scope.namespace, node=a, pod_spec=claim))
    wait_for(runs(scope, a))
    lab.patch("deployments", "web", {"spec": {"template": {"spec": {"nodeName": b}}}}, scope.namespace)
    finding = watcher.wait_for("multi-attach")["multi-attach"]
    assert (finding.node, finding.other_nodes) == (a, (b,))
    assert "strategy.type: Recreate on Deployment web" in finding.remedy
    lab.patch(
        "deployments", "web", {"spec": {"strategy": {"type": "Recreate", "rollingUpdate": None}}}, scope.namespace
    )
    wait_for(runs(scope, b))
    watcher.wait_for()


@pytest.mark.slow
def test_a_dead_node_keeps_its_volume_until_it_is_fenced(lab, scope, watch, cli):
    watcher, a, b, volume = watch(), scope.node("a"), scope.node("b"), scope.volume()
    scope.pod("old", a, claims=[volume], phase=None)
    wait_for(runs(scope, a))
    lab.kill_node(a)
    lab.delete("pods", "old", scope.namespace, grace=1)
    scope.pod("new", b, claims=[volume], phase=None)

    def stranded():
        finding = watcher.wait_for("node-unreachable", "volume-stranded")["volume-stranded"]
        assert "Terminating pod" in finding.message
        assert finding.other_nodes == (b,)
        return finding

    assert (wait_for(stranded).clears, stranded().countdowns) == (False, ())
    told = cli("explain", "pod/new", "-n", scope.namespace, "--kubeconfig", lab.kubeconfig).stdout
    assert f"attached to {a}, where terminating pod {scope.namespace}/old keeps it" in told
    lab.kubectl("taint", "node", a, "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute")
    wait_for(runs(scope, b))
    watcher.wait_for("node-unreachable")
    lab.revive_node(a)
    command = shlex.split(watcher.wait_for("out-of-service-on-live-node")["out-of-service-on-live-node"].command)
    assert command[1:] == ["--kubeconfig", str(lab.kubeconfig), "--context", "lab", "unfence", a]
    lab.kubectl("taint", "node", a, "node.kubernetes.io/out-of-service-")
    watcher.wait_for()


@pytest.mark.slow
def test_a_kubelet_never_reports_the_unmount(lab, scope, watch):
    watcher, a, b, volume = watch(), scope.node("a"), scope.node("b"), scope.volume()
    lab.standins.kubelet(a, hold_unmount=True)
    scope.pod("old", a, claims=[volume], phase=None)
    wait_for(runs(scope, a))
    lab.delete("pods", "old", scope.namespace)
    wait_for(lambda: lab.get("pods", "old", scope.namespace) is None)
    scope.pod("new", b, claims=[volume], phase=None)
    finding = watcher.wait_for("unmount-stuck")["unmount-stuck"]
    assert (finding.node, finding.clears, finding.countdowns) == (a, False, ())
    lab.standins.kubelet(a)
    wait_for(runs(scope, b))
    watcher.wait_for()


def test_a_budget_can_never_allow_the_eviction(lab, scope, watch):
    watcher, a = watch(), scope.node("a")
    scope.create(o.workload("Deployment", "db", scope.namespace, node=a))
    scope.create(o.pdb("db", scope.namespace, selector={"app": "db"}, min_available=1))
    wait_for(lambda: lab.get("poddisruptionbudgets", "db", scope.namespace)["status"]["currentHealthy"] == 1)
    watcher.wait_for()
    lab.kubectl("cordon", a)
    assert "waiting will not help" in watcher.wait_for("drain-blocked")["drain-blocked"].message
    lab.patch("deployments", "db", {"spec": {"replicas": 2}}, scope.namespace)
    watcher.wait_for()


def test_an_attach_fails(lab, scope, watch):
    watcher, a, volume = watch(), scope.node("a"), scope.volume()
    lab.standins.attacher("fail-attach", volume=volume, message="no slots")
    scope.pod("db", a, claims=[volume], phase=None)
    assert "no slots" in watcher.wait_for("attach-failed")["attach-failed"].message
    lab.standins.attacher("attach", volume=volume)
    wait_for(runs(scope, a))
    watcher.wait_for()


def test_healthy_churn_raises_no_warning(lab, scope, watch):
    watcher, rng = watch(Thresholds()), random.Random(7)
    nodes, volumes = [scope.node("a"), scope.node("b")], [scope.volume(f"v{i}") for i in range(3)]
    scope.create(o.workload("Deployment", "web", scope.namespace, replicas=2, node=nodes[0]))
    scope.create(o.pdb("web", scope.namespace, selector={"app": "web"}, min_available=2))
    users, raised = {}, {}
    for step in range(12):
        if step % 4 == 0:
            nodes.append(scope.node(f"n{step}"))
            lab.patch(
                "deployments", "web", {"spec": {"template": {"spec": {"nodeName": rng.choice(nodes)}}}}, scope.namespace
            )
        volume, node, name = rng.choice(volumes), rng.choice(nodes), f"db-{step:02}"
        if volume in users:
            lab.delete("pods", users[volume], scope.namespace)
        users[volume] = name
        scope.pod(name, node, claims=[volume], phase=None)
        wait_for(lambda node=node, name=name: raised.update(watcher.alarms()) or runs(scope, node, name)())
    assert raised == {}
    assert watcher.session.auditor.settled


def test_a_healthy_cluster_passes_strictly_and_a_blind_audit_does_not(api_lab, api_scope, cli):
    node = api_scope.node()

    def audit(*rules):
        user = api_lab.user(*rules)
        result = cli("audit", "--node", node, "--strict", "-o", "json", "--kubeconfig", user.kubeconfig)
        assert {entry["verb"] for entry in api_lab.audit(user)} <= {"get", "list", "watch"}
        return result.returncode, {each["rule"] for each in json.loads(result.stdout)["unchecked"]}

    assert audit(o.rule("get list watch", "*")) == (0, set())
    blind = api_lab.user(o.rule("get list watch", "nodes leases"))
    result = cli("audit", "--node", node, "--fail-on", "never", "--kubeconfig", blind.kubeconfig)
    assert (result.returncode, "withholds pods" in result.stderr) == (3, True)
    assert "attach-failed" in result.stdout
