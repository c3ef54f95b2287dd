"""`fit` and `get pending`, from files and against the real scheduler."""

import json
import re
from pathlib import Path

import pytest
import yaml

from inspector.files.workloads import read_workloads
from inspector.kube.manifest_fields import unknown_fields
from inspector.model.errors import InputError
from inspector.queries.fit import fit_of_template
from tests.analysis.scheduling.clusters import avoiding, storage_class, store_of
from tests.lab import command, wait_for
from tests.lab import objects as o

TWO_CPU = {"containers": [o.container(cpu="2")]}


def saved(tmp_path, *items, name="manifest.yaml"):
    (tmp_path / name).write_text(yaml.safe_dump_all(o.flatten(items)))
    return str(tmp_path / name)


def fitted(tmp_path, workload, *cluster):
    manifest = read_workloads(saved(tmp_path, workload))
    return fit_of_template(store_of(*cluster), manifest.workloads[0], manifest)


def test_every_failing_filter_is_given_in_the_schedulers_order(cli, tmp_path):
    nodes = o.node("a", unschedulable=True, taints=["x=y:NoSchedule"], cpu="1"), o.node("b")
    dump = ("--from", saved(tmp_path, o.as_list(*nodes, o.pod("web", cpu="2"), o.pod("dns", "b", "kube-system"))))
    done = cli("fit", "pod/web", "-o", "json", *dump)
    items = {each["node"]: each for each in json.loads(done.stdout)["items"]}
    assert (done.returncode, items["b"]["fits"], items["a"]["fits"]) == (0, True, False)
    assert [each["plugin"] for each in items["a"]["reasons"]] == [
        "NodeUnschedulable",
        "TaintToleration",
        "NodeResourcesFit",
    ]
    one = cli("fit", "pod/web", "--node", "a", *dump)
    assert (one.returncode, one.stdout.splitlines()[0]) == (1, "a cannot take pod default/web.")
    assert "No node" not in one.stdout and "any of the present nodes" not in one.stdout


def test_a_dump_of_one_namespace_proves_no_fit(cli, tmp_path):
    dump = saved(tmp_path, o.as_list(o.node("a", cpu="1"), o.node("b"), o.pod("web", cpu="2")))
    done = cli("fit", "pod/web", "-o", "json", "--from", dump)
    assert {each["node"]: each["fits"] for each in json.loads(done.stdout)["items"]} == {"a": False, "b": None}


def test_a_snapshot_of_the_first_release_opens():
    old = Path(__file__).parents[1] / "files/version-1.yaml"
    coverage = json.loads(command.run("get", "pending", "-o", "json", "--from", old).stdout)["coverage"]
    assert (coverage["nodes"], coverage["csistoragecapacities"]) == ("partial", "not-collected")


def test_replicas_are_counted_one_after_another(tmp_path):
    cluster = o.node("a", cpu="5"), o.node("b", cpu="4"), o.pod("old", "b", cpu="1")
    replicas = fitted(tmp_path, o.workload("Deployment", "web", replicas=5, pod_spec=TWO_CPU), cluster).replicas
    assert (replicas.placed, replicas.wanted, replicas.certain) == (3, 5, True)


def test_replicas_keep_each_other_off_a_node(tmp_path):
    cluster = [o.node(name) for name in "abc"], o.pod("old", "a", labels={"app": "web"})
    assert fitted(tmp_path, o.workload("Deployment", "web", pod_spec=avoiding("web")), cluster).replicas.placed == 2


def test_a_limit_without_a_request_is_the_request(tmp_path):
    spec = {"containers": [o.container(limits={"cpu": "8"})]}
    assert fitted(tmp_path, o.workload("Deployment", "web", pod_spec=spec), o.node("a")).fit.fits is False


def test_each_replica_of_a_stateful_set_takes_a_volume_of_its_own(tmp_path):
    claim = {"metadata": {"name": "data"}, "spec": o.pvc("data")["spec"] | {"storageClassName": "local"}}
    workload = o.workload("StatefulSet", "db", spec={"volumeClaimTemplates": [claim]})
    volumes = [o.pv(name, spec={"storageClassName": "local"}) for name in ("one", "two")]
    cluster = o.node("a"), storage_class("local", "kubernetes.io/no-provisioner"), volumes
    assert fitted(tmp_path, workload, cluster).replicas.placed == 2


def test_a_cron_job_and_a_daemon_set(tmp_path):
    job = {"spec": {"jobTemplate": {"spec": {"template": {"spec": TWO_CPU}}}}}
    nodes = o.node("a"), o.node("b", cpu="1"), o.node("c", unschedulable=True)
    assert fitted(tmp_path, o.build("batch/v1", "CronJob", "backup", "default", job), nodes).fit.fitting == ["a"]
    replicas = fitted(tmp_path, o.daemonset("logs", pod_spec=TWO_CPU), nodes).replicas
    assert (replicas.placed, replicas.wanted) == (2, 3)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "holds no pod"),
        ("kind: Service\nmetadata: {name: a}", "It has only: Service"),
        ("kind: Pod\nspec: [", "line"),
        ("kind: daemonset\nspec: {template: {spec: {containers: [{name: a}]}}}", "its kind is missing, or"),
        ("kind: Pod\nspec: {containers: []}", "no containers"),
        ("kind: Pod\nspec: {containers: [{resources: {requests: {memory: 2GB}}}]}", "'2GB' is not a quantity"),
    ],
)
def test_a_bad_manifest_is_refused_with_its_cause(tmp_path, text, error):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=error):
        read_workloads(str(tmp_path / "bad.yaml"))


@pytest.mark.slow
def test_the_count_holds_for_the_real_scheduler_and_in_a_snapshot(make_lab, cli, tmp_path):
    lab = make_lab(controllers=False)
    live = ("--kubeconfig", lab.kubeconfig)
    lab.create(
        o.node("a", cpu="5"),
        o.node("b"),
        o.node("c"),
        o.csidriver(o.DRIVER, spec={"storageCapacity": True}),
        storage_class("sized", o.DRIVER),
        o.pvc("data", spec={"storageClassName": "sized"}),
        o.pod("old", "b", cpu="1"),
    )
    manifest = saved(tmp_path, o.workload("Deployment", "web", pod_spec=TWO_CPU))
    count = json.loads(cli("fit", "-f", manifest, "-o", "json", *live).stdout)["replicas"]["fit"]
    lab.create([o.pod(f"web-{number}", cpu="2", phase=None) for number in range(count + 1)])
    lab.create(o.pod("db", claims=["data"], phase=None))
    lab.start_scheduler()

    def left_over():
        pods = lab.list("pods", fieldSelector="spec.nodeName=")
        return all(each["status"].get("conditions") for each in pods) and pods

    assert (count, len(wait_for(left_over))) == (5, 2)

    def causes(*source):
        return sorted(
            each["cause"] for each in json.loads(cli("get", "pending", "-o", "json", *source).stdout)["items"]
        )

    snapshot = tmp_path / "snapshot.yaml"
    assert cli("snapshot", snapshot, *live).returncode == 0
    assert causes(*live) == causes("--from", snapshot) == ["fragmented", "volumes"]


@pytest.mark.parametrize(
    ("pod_spec", "error"),
    [
        ({"nodeSelecter": {"a": "b"}}, "spec.template.spec.nodeSelecter. Did you mean nodeSelector?"),
        ({"nodeselector": {"a": "b"}}, "Did you mean nodeSelector?"),
        (
            {"containers": [{"name": "a", "resources": {"request": {}}}]},
            "[0].resources.request. Did you mean requests?",
        ),
        ({"containers": [{"name": "a", "resources": {"limtis": {}}}]}, "Did you mean limits?"),
        ({"containers": [{"name": "a", "tolerations": []}]}, "[0].tolerations. It belongs in the pod's spec."),
    ],
)
@pytest.mark.parametrize("kind", [("apps/v1", "Deployment"), ("argoproj.io/v1alpha1", "Rollout")])
def test_a_misspelt_or_misplaced_field_is_named(tmp_path, kind, pod_spec, error):
    workload = o.workload("Deployment", "web", pod_spec=pod_spec) | {"apiVersion": kind[0], "kind": kind[1]}
    with pytest.raises(InputError, match=f"manifest.yaml, line 1: this {kind[1]} .*{re.escape(error)}"):
        unknown_fields(read_workloads(saved(tmp_path, workload)).workloads[0].written)


def test_a_field_of_a_newer_kubernetes_is_named_beside_the_answer(cli, tmp_path):
    newer = {"warpDrive": True, "nodeSelector": {"kubernetes.io/os": "linux"}}
    manifest = saved(tmp_path, o.workload("Deployment", "web", pod_spec=newer, labels={"requests": "x"}))
    done = cli("fit", "-f", manifest, "--demo")
    first, second, *_ = done.stdout.splitlines()
    assert (done.returncode, "can take" in first) == (0, True)
    assert second.startswith("This ignores the unknown field spec.template.spec.warpDrive.")
