"""Completion, by pressing Tab in each shell that is installed, and through kubectl."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.lab import command
from tests.lab.terminal import Terminal

EKS = "arn:aws:eks:eu-west-1:1:cluster/shop"
SHELLS = {
    "bash": (["--norc"], 'eval "$(kube-node-inspector completion bash)"'),
    "zsh": (["-f"], 'bindkey -e; autoload -U compinit; compinit -u -D; eval "$(kube-node-inspector completion zsh)"'),
    "fish": (["--no-config"], "set fish_autosuggestion_enabled 0; kube-node-inspector completion fish | source"),
}
COMPLETED = {
    "unco": "uncordon",
    "--demo get stat": "--demo get static-pods",
    "audit --rule multi-a": "audit --rule multi-attach",
    "audit --fail-": "audit --fail-on",
    "--context pr": "--context prod-eu",
    "get nodes --context arn:aws:e": f"get nodes --context {EKS}",
    "--kubeconfig other.json doctor --context e": "--kubeconfig other.json doctor --context elsewhere",
    "--from inc": "--from incident.yaml",
}
ONLY_IN_BASH = {"--context=pr": "--context=prod-eu", "--context=arn:": f"--context={EKS}"}


def kubeconfig(path, *names):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"contexts": [{"name": name, "context": {}} for name in names]}))


@pytest.fixture
def path(tmp_path):
    kubeconfig(Path(os.environ["KUBECONFIG"]), "prod-eu", EKS)
    kubeconfig(tmp_path / "other.json", "elsewhere")
    (tmp_path / "incident.yaml").touch()
    return f"{command.COMMAND.parent}{os.pathsep}{os.environ['PATH']}"


@pytest.mark.parametrize("shell", SHELLS)
def test_tab(shell, path, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    flags, setup = SHELLS[shell]
    # fish would wait for answers to its queries, which the emulator does not give.
    env = {"PATH": path, "fish_features": "no-query-term"}
    with Terminal([shell, *flags], size=(200, 40), env=env, cwd=tmp_path) as terminal:
        terminal.type(f"{setup}; echo set-$(echo up)\r")
        terminal.wait_for("set-up")
        for typed, expected in (COMPLETED | (ONLY_IN_BASH if shell == "bash" else {})).items():
            terminal.type(f"\x15kube-node-inspector {typed}\t")
            terminal.wait_for(f"kube-node-inspector {expected}")


def test_kubectl_asks_the_plugin(path, lab_programs):
    def offered(*words):
        arguments = [lab_programs / "kubectl", "__complete", "node-inspector", *words]
        env = command.environment({"PATH": path})
        return subprocess.run(arguments, env=env, capture_output=True, text=True).stdout.split()

    assert offered("get", "d") == ["drivers", "devices", ":4"]
    assert offered("audit", "--rule", "multi-a") == ["multi-attach", ":4"]
    assert offered("--from", "") == [":0"]
