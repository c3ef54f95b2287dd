"""The snapshot command against a real cluster."""

import gzip
import json
import signal
import subprocess

import pytest
import yaml

from inspector.views.catalog import GET_VIEWS
from tests.files.canaries import CANARY, DEBUGGER, planted_for_the_lab
from tests.lab import Lab, command, objects, wait_for


@pytest.fixture(scope="module")
def stuck(lab_programs):
    """What the real controllers made of a volume that two nodes want. Then they stop, so that it stays as it is."""
    with Lab() as lab:
        for name in ("holder", "rival", "bystander"):
            lab.add_node(name)
        lab.create(objects.csidriver(), *objects.bound_volume("data"), *objects.bound_volume("other"))
        lab.create(objects.pod("old", "holder", claims=["data"], phase=None, cpu="250m"))
        lab.create(objects.pod("far", "bystander", claims=["other"], phase=None))
        wait_for(lambda: [pod["status"]["phase"] for pod in lab.list("pods")] == ["Running"] * 2)
        lab.create(objects.pod("new", "rival", claims=["data", "absent"], phase=None))
        wait_for(lambda: any("Multi-Attach" in event["message"] for event in lab.list("events")))
        lab.stop_controllers()
        for name in ("holder", "rival", "bystander"):
            lab.standins.kubelet(name, False)
        yield lab


def timeless(value):
    """Without what moves between two looks at the same state."""
    if isinstance(value, dict):
        moving = ("Seconds", "renewTime", "At", "time")
        return {key: timeless(item) for key, item in value.items() if not key.endswith(moving)}
    return [timeless(item) for item in value] if isinstance(value, list) else value


def shown(cli, *arguments):
    result = cli(*arguments, "-o", "json")
    assert result.returncode in (0, 1), result.stderr
    return timeless(json.loads(result.stdout))


@pytest.fixture(scope="module")
def saved(stuck, cli, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "all.yaml.gz"
    result = cli("snapshot", path, "--kubeconfig", stuck.kubeconfig)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert "names, labels, addresses, and messages" in result.stderr.splitlines()[-1]
    return path


@pytest.mark.parametrize("view", GET_VIEWS)
@pytest.mark.slow
def test_a_view_is_equal_live_and_from_the_snapshot(stuck, saved, cli, view):
    assert shown(cli, "get", view, "--from", saved) == shown(cli, "get", view, "--kubeconfig", stuck.kubeconfig)


def test_the_findings_are_equal_live_and_from_the_snapshot(stuck, saved, cli):
    live, reopened = (
        {
            (each["rule"], each["severity"], each["node"], each["object"])
            for each in shown(cli, "audit", *source)["findings"]
        }
        for source in (("--kubeconfig", stuck.kubeconfig), ("--from", saved))
    )
    assert live
    assert reopened == live


def test_one_node_comes_with_the_holder_of_its_volume(stuck, cli):
    text = cli("snapshot", "-", "--node", "rival", "--kubeconfig", stuck.kubeconfig).stdout
    reopened = timeless(json.loads(cli("get", "volumes", "--from", "-", "-o", "json", stdin=text).stdout))["items"]
    live = shown(cli, "get", "volumes", "--kubeconfig", stuck.kubeconfig)["items"]
    assert sorted(row["state"] for row in reopened) == ["attached", "blocked", "unbound"]
    assert reopened == [row for row in live if row["node"] != "bystander"]


def test_kubelets_are_asked_only_on_request(stuck, saved, cli):
    text = cli("snapshot", "-", "--node", "bystander", "--kubelet", "--kubeconfig", stuck.kubeconfig).stdout
    assert [each["metadata"]["name"] for each in yaml.safe_load_all(text) if each["kind"] == "KubeletReport"] == [
        "bystander"
    ]
    assert b"KubeletReport" not in gzip.decompress(saved.read_bytes())


def test_canaries_are_absent_and_kubectl_reads_the_rest(api_lab, api_scope, cli):
    name, namespace = api_scope.name("x"), api_scope.namespace
    api_scope.create(
        *planted_for_the_lab(name, namespace), objects.node(api_scope.name("y"), labels={"a": "y", "b": "1e3"})
    )
    path = f"/api/v1/namespaces/{namespace}/pods/{name}/ephemeralcontainers"
    pod = api_lab.get("pod", name, namespace)
    api_lab.request("PUT", path, objects.merge(pod, {"spec": {"ephemeralContainers": [DEBUGGER]}}))
    user = api_lab.user(objects.rule("*", "*"))
    text = cli("snapshot", "-", "--kubeconfig", user.kubeconfig).stdout
    assert CANARY not in text
    assert "managedFields" not in text
    assert cli("snapshot", "-", "--no-redact", "--kubeconfig", user.kubeconfig).stdout.count(CANARY) > 40
    assert not [entry for entry in api_lab.audit(user) if "secrets" in entry["requestURI"] or entry["verb"] == "watch"]
    output = api_lab.kubectl("annotate", "--local", "-f-", "added=1", "-ojson", stdin=text)
    read_back = json.loads("[" + output.replace("}\n{", "},{") + "]")
    written = list(yaml.safe_load_all(text))
    for each in written:
        each["metadata"].setdefault("annotations", {})["added"] = "1"
    assert read_back == written


def test_what_is_forbidden_or_down_is_recorded_as_such(api_lab, make_proxy, cli):
    proxy = make_proxy(api_lab, api_lab.user(objects.rule("list", "nodes")))
    proxy.reply(503, path="/daemonsets$")
    result = cli("snapshot", "-", "--kubeconfig", proxy.kubeconfig)
    recorded = next(yaml.safe_load_all(result.stdout))["kinds"]
    assert [recorded[kind]["coverage"] for kind in ("nodes", "pods", "daemonsets")] == [
        "complete",
        "forbidden",
        "not-collected",
    ]
    assert "pods: forbidden" in result.stderr
    assert (
        shown(lambda *arguments: cli(*arguments, stdin=result.stdout), "get", "nodes", "--from", "-")["coverage"][
            "pods"
        ]
        == "forbidden"
    )


def test_a_lost_connection_or_an_interrupt_keeps_the_earlier_file(api_lab, make_proxy, cli, tmp_path):
    path, proxy = tmp_path / "saved.yaml", make_proxy(api_lab)
    path.write_text("earlier")
    arguments = ("snapshot", path, "--kubeconfig", proxy.kubeconfig)
    assert (cli(*arguments).returncode, proxy.requests("/")) == (2, [])
    cut = proxy.cut(path="/v1/pods$")
    assert cli(*arguments, "--overwrite").returncode == 3
    cut.lift()
    silence = proxy.silence(path="/v1/pods$")
    with subprocess.Popen([command.COMMAND, *arguments, "--overwrite"]) as process:
        wait_for(lambda: silence.hits)
        process.send_signal(signal.SIGTERM)
        assert process.wait(90) == 130
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "earlier")]
