"""Which program is run as a credential plugin, and whether the user's kuberc allows it."""

import os

import pytest

from inspector.kube.errors import CredentialError
from tests.kube import configs

KUBERC = {"apiVersion": "kubectl.config.k8s.io/v1beta1", "kind": "Preference"}


@pytest.fixture
def login(scripted, home, monkeypatch):
    """login(command, **settings) gives the refusal, or "" once the plugin in ~/bin has run."""
    monkeypatch.setenv("PATH", f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("KUBERC", raising=False)

    def login(command="get-token", **settings):
        script = f": > {home}/ran; {configs.say(token='from-plugin')}"
        user = configs.plugin(home / "bin/get-token", script, command=command, **settings)
        try:
            scripted(lambda request: request.reply(), user)[1].authenticate()
        except CredentialError as error:
            assert not (home / "ran").exists()
            return str(error)
        assert (home / "ran").exists()
        return ""

    return login


@pytest.mark.parametrize(
    ("policy", "allowed", "command", "refusal"),
    [
        ("AllowAll", None, "get-token", ""),
        (None, None, "get-token", ""),
        ("DenyAll", None, "get-token", "is DenyAll"),
        ("denyall", None, "get-token", "is not AllowAll, DenyAll or Allowlist"),
        (None, [{"command": "other"}], "get-token", "is not Allowlist"),
        ("Allowlist", [], "get-token", "not on the"),
        ("Allowlist", [{"command": "other"}, {}], "get-token", "not on the"),
        ("Allowlist", [{"command": "/elsewhere/get-token"}], "get-token", "not on the"),
        ("Allowlist", [{"command": "get-token"}], "/elsewhere/get-token", "not on the"),
        ("Allowlist", [{"command": "get-token"}], "../bin/get-token", ""),
        ("Allowlist", [{"name": "get-token"}], "get-token", ""),
    ],
)
def test_the_policy_decides(login, home, policy, allowed, command, refusal):
    settings = {"credentialPluginPolicy": policy, "credentialPluginAllowlist": allowed}
    configs.write(home / ".kube/kuberc", KUBERC | settings)
    answer = login(command)
    assert (refusal in answer, bool(answer)) == (True, bool(refusal))


def test_the_variable_names_the_file_or_switches_it_off(login, home, monkeypatch):
    configs.write(home / ".kube/kuberc", "credentialPluginPolicy: [DenyAll")
    assert "not a valid kuberc" in login()
    monkeypatch.setenv("KUBERC", str(home / "other"))
    assert "cannot read the kuberc" in login()
    configs.write(home / "other", KUBERC | {"credentialPluginPolicy": "DenyAll"})
    assert "DenyAll" in login()
    monkeypatch.setenv("KUBERC", "off")
    assert login() == ""


def test_a_plugin_is_looked_up_on_our_path_not_its_own(login, home):
    configs.write(home / "other/get-token", "#!/bin/sh\nexit 1", 0o700)
    assert login(env=[{"name": "PATH", "value": str(home / "other")}]) == ""


def test_a_plugin_is_not_taken_from_the_current_folder(login, home, monkeypatch):
    (home / "bin").mkdir()
    monkeypatch.chdir(home / "bin")
    monkeypatch.setenv("PATH", ".")
    assert "not run from the current folder" in login()
