"""The managers' objects on a real API server, read by the installed command. No manager runs."""

import json
from pathlib import Path

import pytest
import yaml

from inspector.model.secrets import REDACTED
from tests.analysis.managers.scenes import DO_NOT_DISRUPT, EMPTY_DIR, pod
from tests.lab import managers as m
from tests.lab import objects as o
from tests.lab import wait_for
from tests.lab.cluster import Lab

ROLE = Path(__file__).parents[3] / "assets/rbac/viewer.yaml"
CANARY = "c4nary"
# The server dates what it creates, so nothing in it is old.
NO_GRACE = "version = 1\n[thresholds]\n" + "".join(
    f"{name}-seconds = 0\n" for name in ("error", "node-start", "node-removal", "cordon", "reboot", "pod-settle")
)


def karpenter_objects():
    limited = m.node_pool("full", limits={"cpu": 8}, used={"cpu": "8"})
    held = m.node_claim("held", conditions=[m.drifted()], annotations={"userData": CANARY}, spec={"userData": CANARY})
    going = {"finalizers": ["karpenter.sh/termination"], "deleting": True}
    return [
        [m.node_pool(budgets=[{"nodes": "100%"}]), limited],
        [m.karpenter_node("held", capacity="spot"), held, pod("job", "held", annotations={DO_NOT_DISRUPT: "true"})],
        [m.karpenter_node("empty"), m.node_claim("empty")],
        m.karpenter_node("going", taints=["karpenter.sh/disrupted:NoSchedule"], deleting=True),
        m.node_claim("going", spec={"terminationGracePeriod": "2h"}, **going),
        pod("last", "going", annotations={DO_NOT_DISRUPT: "true"}),
        m.joining_claim("unlaunched", age=60, error=("LaunchFailed", "VcpuLimitExceeded")),
        m.joining_claim("unregistered", age=60),
        o.event(held, "DisruptionBlocked", "Pod has an annotation", type="Normal"),
        o.event(m.node_pool(), "DisruptionBlocked", "No allowed disruptions", type="Normal"),
    ]


def cluster_api_objects():
    hook = {"pre-drain.delete.hook.machine.cluster.x-k8s.io/backup": CANARY}
    step = o.condition("Deleting", True, "WaitingForPreDrainHook", "Waiting for pre-drain hooks to succeed")
    return [
        m.machine_node("hooked"),
        m.machine(
            "m-hooked", "hooked", conditions=[step], annotations=hook, finalizers=["example.com/x"], deleting=True
        ),
        m.machine("m-new", phase="Provisioned", spec={"bootstrap": {"dataSecretName": CANARY}}),
        m.machine("m-theirs", phase="Provisioned", cluster="other"),
        m.health_check(seconds=7200),
    ]


@pytest.fixture(scope="module")
def cluster(lab_programs):
    with Lab(controllers=False) as lab:
        kinds = ((m.KARPENTER, "NodeClaim"), (m.KARPENTER, "NodePool"), (m.CLUSTER_API, "Machine"))
        kinds += ((m.CLUSTER_API, "MachineHealthCheck"),)
        lab.create([m.definition(*each) for each in kinds])
        for _, kind in kinds:
            wait_for(lambda kind=kind: lab.kubectl("get", kind.lower(), check=False).returncode == 0)
        groups = [
            m.group("gke-prod-web-1a2b-grp", 1),
            m.group("spot", 0, scale_up="Backoff", error=("Quota", "no more")),
        ]
        lab.create(karpenter_objects(), cluster_api_objects(), m.autoscaler_status(*groups))
        lab.create(o.node("gke-prod-web-1a2b-x7k2"), pod("cache", "gke-prod-web-1a2b-x7k2", volumes=[EMPTY_DIR]))
        lab.create(o.event(m.autoscaler_status(), "ScaleDown", "removing node gke-prod-web-1a2b-x7k2", type="Normal"))
        lab.create(o.node("by-kubectl"), o.node("by-us"), o.node("by-script"))
        lab.kubectl("cordon", "by-kubectl")
        lab.request(
            "PATCH",
            lab.path("nodes", "by-script"),
            {"spec": {"unschedulable": True}},
            headers={"Content-Type": "application/merge-patch+json"},
            fieldManager="patcher",
        )
        request = o.rule("create", "certificatesigningrequests")
        lab.client(lab.node_user("empty")).create(m.certificate_request("csr-serving", "empty"))
        lab.client(lab.user(request)).create(m.certificate_request("csr-join", "newcomer", signer=m.CLIENT))
        lab.create(m.certificate_request(f"csr-{CANARY}", "person", signer="kubernetes.io/kube-apiserver-client"))
        yield lab


@pytest.fixture
def ask(cluster, cli, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text(NO_GRACE)

    def ask(*arguments, source=("--kubeconfig", cluster.kubeconfig)):
        done = cli(*arguments, "-o", "json", "--config", config, *source)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    return ask


_RULES = "node-not-joining node-deletion-stuck node-left-cordoned kubelet-certificate-pending scale-down-blocked"
RULES = [word for rule in f"{_RULES} scale-up-failing pool-at-limit".split() for word in ("--rule", rule)]


def findings(report):
    return {(each["rule"], each["object"]): each["message"] for each in report["findings"]}


def test_every_managers_states_live_and_in_a_redacted_snapshot(cluster, ask, cli, tmp_path):
    found = findings(ask("audit", *RULES))
    expected = {
        ("node-not-joining", "node/unlaunched"): "VcpuLimitExceeded",
        ("node-not-joining", "node/unregistered"): "has not registered a Node",
        ("node-not-joining", "node/m-new"): "Machine default/m-new has had no Node",
        ("node-deletion-stuck", "node/going"): "Pod default/last has the annotation karpenter.sh/do-not-disrupt",
        ("node-deletion-stuck", "node/hooked"): "pre-drain.delete.hook.machine.cluster.x-k8s.io/backup",
        ("node-left-cordoned", "node/by-kubectl"): "by someone with kubectl",
        ("node-left-cordoned", "node/by-script"): "calls itself patcher",
        ("kubelet-certificate-pending", "node/empty"): "serving certificate",
        ("kubelet-certificate-pending", "node/newcomer"): "Until then it cannot join",
        ("scale-down-blocked", "node/held"): "has drifted",
        ("scale-down-blocked", "node/gke-prod-web-1a2b-x7k2"): "emptyDir tmp",
        ("scale-up-failing", "nodegroup/spot"): "Quota: no more",
        ("pool-at-limit", "nodepool/full"): "8 of 8 CPU",
    }
    assert found.keys() == expected.keys()
    assert all(words in found[key] for key, words in expected.items()), found

    path = tmp_path / "saved.yaml"
    assert cli("snapshot", path, "--kubeconfig", cluster.kubeconfig).returncode == 0
    saved = findings(ask("audit", *RULES, source=("--from", path)))
    assert saved.keys() == expected.keys()
    assert all(words in saved[key] for key, words in expected.items()), saved
    assert CANARY not in path.read_text()
    requests = [each for each in yaml.safe_load_all(path.read_text()) if each["kind"] == "CertificateSigningRequest"]
    assert [set(each["spec"]) for each in requests] == [{"signerName", "username", "request"}] * 2
    assert requests[0]["spec"]["request"] == f"{REDACTED} CN=system:node:newcomer"


def test_the_tables(ask):
    nodes = {each["name"]: each for each in ask("get", "nodes")["items"]}
    joining = {name: each["joiningStep"] for name, each in nodes.items() if each["joiningStep"]}
    assert joining == {"unlaunched": "launch", "unregistered": "register", "m-new": "register"}
    assert nodes["held"]["capacityType"] == "spot"
    pools = {each["name"]: each for each in ask("get", "pools")["items"]}
    general = [pools["general"][field] for field in ("nodes", "joining", "drifted", "spotPercent", "couldGoNodes")]
    assert general == [3, 2, 1, 33, ["empty"]]
    assert pools["general"]["managerSays"] == ["No allowed disruptions"]
    assert nodes["m-new"]["givenUpAt"] > o.timestamp(-3600)
    assert (pools["full"]["growth"], pools["spot"]["growth"]) == (["at-limit"], ["backoff"])
    assert (pools["gke-prod-web-1a2b-grp"]["nodes"], pools["gke-prod-web-1a2b-grp"]["maxNodes"]) == (1, 10)


def test_a_claim_is_explained_as_its_node(ask):
    removal = ask("explain", "nodeclaim/claim-going")["removal"]
    assert (removal["state"], removal["deletionStep"]) == ("leaving", "drain")
    assert [each["object"] for each in removal["blockers"]] == ["pod/default/last"]
    assert removal["forcedAt"] > o.timestamp(-3600)


@pytest.mark.slow
def test_the_managers_events_live_in_a_snapshot_of_one_node_and_in_a_dump(cluster, ask, cli, tmp_path):
    def said(node, **source):
        return [(each["object"], each["message"]) for each in ask("explain", node, **source)["managerEvents"]]

    expected = [("nodeclaim/claim-held", "Pod has an annotation"), ("nodepool/general", "No allowed disruptions")]
    saved, dump = tmp_path / "saved.yaml", tmp_path / "dump.json"
    assert cli("snapshot", saved, "--node", "held", "--kubeconfig", cluster.kubeconfig).returncode == 0
    dump.write_text(cluster.kubectl("get", "nodes,pods,nodeclaims,nodepools,events", "-A", "-o", "json"))
    assert said("node/held") == expected
    assert said("node/held", source=("--from", saved)) == said("node/held", source=("--from", dump)) == expected
    assert [name for name, _ in said("node/gke-prod-web-1a2b-x7k2")] == [
        "configmap/kube-system/cluster-autoscaler-status"
    ]


def test_a_machine_is_given_up_when_its_health_check_says(ask):
    assert o.timestamp(-3600) < ask("explain", "machine/m-new")["joining"]["givenUpAt"] <= o.timestamp(-7200)


def test_our_own_cordon_comes_from_the_journal_until_someone_sets_another(cluster, ask, cli):
    try:
        assert cli("cordon", "by-us", "--yes", "--kubeconfig", cluster.kubeconfig).returncode == 0
        cordon = ask("explain", "node/by-us")["cordon"]
        assert (cordon["by"], bool(cordon["user"])) == ("kube-node-inspector", True)
        cluster.kubectl("uncordon", "by-us")
        cluster.kubectl("cordon", "by-us")
        cordon = ask("explain", "node/by-us")["cordon"]
        assert (cordon["by"], cordon["user"]) == ("kubectl", None)
    finally:
        cluster.kubectl("uncordon", "by-us")


def test_the_viewer_role_is_enough_and_reads_no_other_config_map(cluster, ask):
    cluster.kubectl("apply", "-f", ROLE)
    viewer = cluster.certificate_user(groups=["kube-node-inspector-viewers"])
    report = ask("audit", *RULES, source=("--kubeconfig", viewer.kubeconfig))
    assert (report["unchecked"], len(report["findings"])) == ([], 13)
    assert cluster.kubectl("get", "configmaps", "-n", "kube-system", user=viewer, check=False).returncode == 1


def test_a_forbidden_manager_is_named_once(cluster, cli):
    user = cluster.user(o.rule("get list watch", "*", " "), o.rule("get list watch", "*", "storage.k8s.io policy apps"))
    cluster.grant(user, o.rule("get list watch", "*", "coordination.k8s.io certificates.k8s.io cluster.x-k8s.io"))
    done = cli("audit", *RULES, "--kubeconfig", user.kubeconfig)
    assert (done.stdout + done.stderr).count("no right to list nodeclaims.karpenter.sh") == 1


def test_a_cluster_without_managers_is_not_asked_for_them_and_hears_nothing(api_lab, api_scope, cli):
    node = api_scope.node("plain")
    user = api_lab.user(o.rule("get list watch", "*"))
    done = cli("audit", "--kubeconfig", user.kubeconfig, "-l", api_scope.selector)
    assert not any(
        word in (done.stdout + done.stderr).lower() for word in ("nodeclaim", "nodepool", "machines", "autoscaler")
    )
    assert cli("explain", f"node/{node}", "--kubeconfig", user.kubeconfig).stdout
    assert cli("get", "pools", "--kubeconfig", user.kubeconfig).stdout
    asked = [entry["objectRef"]["resource"] for entry in api_lab.audit(user) if "objectRef" in entry]
    assert not {"nodeclaims", "nodepools", "machines", "machinehealthchecks"} & set(asked)
    events = [entry["requestURI"] for entry in api_lab.audit(user) if "/events" in entry["requestURI"]]
    assert events and not [uri for uri in events if "NodeClaim" in uri or "NodePool" in uri or "autoscaler" in uri]
