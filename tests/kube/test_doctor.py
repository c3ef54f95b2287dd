import json
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
import yaml

from inspector.model.kinds import KINDS, OWN_GROUP
from inspector.model.rights import RIGHTS
from tests.kube import configs
from tests.lab import command, objects, wait_for

VIEWER = Path(__file__).parents[2] / "assets/rbac/viewer.yaml"


def report(cli, kubeconfig, *flags):
    result = cli("doctor", "-o", "json", "--kubeconfig", kubeconfig, *flags)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def viewer(api_lab):
    api_lab.kubectl("apply", "-f", VIEWER)
    user = api_lab.certificate_user(groups=["kube-node-inspector-viewers"])
    for question in (["list", "nodes"], ["get", "configmaps/extension-apiserver-authentication", "-n", "kube-system"]):
        wait_for(lambda q=question: api_lab.kubectl("auth", "can-i", *q, user=user, check=False).returncode == 0)
    return user


def test_every_kind_has_its_rights_listed():
    listed = {(right.group, right.resource) for right in RIGHTS if right.verb == "list"}
    assert listed == {(kind.group, kind.resource) for kind in KINDS if kind.group != OWN_GROUP}


def test_the_viewer_role_grants_the_rights_to_view_and_no_other():
    granted = {
        (verb, group, resource)
        for role in yaml.safe_load_all(VIEWER.read_text())
        for rule in role.get("rules", [])
        for verb in rule["verbs"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
    }
    assert granted == {
        (right.verb, right.group, right.resource) for right in RIGHTS if right.purpose in ("core", "view")
    }


def test_a_viewer_on_the_real_server(api_lab, viewer, cli):
    wait_for(lambda: api_lab.get("configmaps", "extension-apiserver-authentication", "kube-system"))
    found = report(cli, viewer.kubeconfig)
    assert {(right["verb"], right["resource"]) for right in found["rights"] if right["allowed"] is not True} == {
        ("get", "nodes/proxy"),
        ("create", "subjectaccessreviews.authorization.k8s.io"),
        ("patch", "nodes"),
        ("create", "pods/eviction"),
    }
    assert (found["server"], found["identity"]["username"]) == (api_lab.server, viewer.name)
    assert found["version"] == api_lab.request("GET", "/version")["gitVersion"]
    assert (found["clockOffsetSeconds"], found["readOnly"], found["latencyMillis"] > 0) == (0, False, True)
    assert [(ca["purpose"], ca["subject"]) for ca in found["authorities"]] == [("client", "CN=client-ca")]
    for resource in ("secrets", "configmaps"):
        assert "Forbidden" in api_lab.kubectl("get", resource, "-n", "kube-system", user=viewer, check=False).stderr


def test_few_rights_and_the_read_only_pattern_are_named(api_lab, cli, home):
    user = api_lab.user(objects.rule("list get", "nodes"))
    api_lab.grant(user, objects.rule("get list watch", "pods"), namespace="default")
    config = configs.write(home / "config.toml", 'read-only = ["*prod*", "l?b"]')
    result = cli("doctor", "--kubeconfig", user.kubeconfig, "--config", config)
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert (result.returncode, result.stderr) == (0, "")
    assert f"Read-only yes: the pattern 'l?b' in {config} matches the context lab" in lines
    assert "watch nodes refreshed slowly, not live" in lines
    assert "list, watch, get leases.coordination.k8s.io no heartbeats, and no fencing" in lines
    assert any(line.startswith("list, watch, get pods outside default: no pods") for line in lines)
    assert "CAs ?" in lines


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda proxy: proxy.refuse(), "connection refused"),
        (lambda proxy: proxy.reply(401), "401"),
        (lambda proxy: proxy.reply(502, html=True), "web page"),
        (lambda proxy: proxy.silence(path="reviews$", skip=3), "timed out"),
    ],
    ids=["refused", "401", "page", "goes silent"],
)
def test_a_fault_gives_status_3_its_cause_and_no_credential(api_lab, make_proxy, cli, home, fault, cause):
    proxy = make_proxy(api_lab)
    fault(proxy)
    timeout = ["--request-timeout", "500ms"] * (cause == "timed out")
    result = cli("doctor", "--kubeconfig", proxy.kubeconfig, "--log-file", home / "log", *timeout)
    assert (result.returncode, cause in result.stderr, "Server" in result.stdout) == (3, True, True), result.stderr
    assert api_lab.admin.token not in result.stdout + result.stderr + (home / "log").read_text()


def test_a_slow_plugin_is_heard_and_ctrl_c_ends_it(home, scripted):
    user = configs.plugin(home / "plugin", 'echo "Open the login page, $$" >&2; exec sleep 280')
    scripted(lambda request: request.reply(), user)
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([command.COMMAND, "doctor"], text=True, **pipes) as process:
        assert process.stderr.readline() == "Waiting for the credential plugin plugin. Ctrl-C cancels.\n"
        plugin = int(process.stderr.readline().removeprefix("Open the login page, "))
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, "")
    assert not psutil.pid_exists(plugin)
