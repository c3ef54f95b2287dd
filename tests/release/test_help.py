"""Help, its examples, the common options, and what a mistyped word gets."""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import pytest

from inspector.cli.common import given_options, shared_options
from inspector.cli.main import COMMANDS, root
from tests.lab import command, objects

ARGUMENTS = {
    "get": "nodes",
    "explain": "node/a",
    "snapshot": "a",
    "record": "a",
    "report": "a",
    "diff": "a",
    "what-if": "lose",
    "completion": "bash",
}
HELP_EVERYWHERE = """
import contextlib, io, json, sys
before = set(sys.modules)
from inspector.cli.main import COMMANDS, main
for name in ([], *([name] for name in COMMANDS)):
    for flag in ("--help", "--version"):
        sys.argv[1:] = [*name, flag]
        with contextlib.redirect_stdout(io.StringIO()):
            try:
                main()
            except SystemExit as stop:
                assert stop.code == 0, sys.argv
print(json.dumps(sorted(set(sys.modules) - before)))
"""


def help_text(name):
    ctx = click.Context(root, info_name="kube-node-inspector")
    return (click.Context(root.get_command(ctx, name), ctx, name) if name else ctx).get_help()


def examples(name):
    return [shlex.split(line)[1:] for line in help_text(name).partition("\nExamples:\n")[2].splitlines()]


def parsed(*arguments):
    """The common options that a command would be given."""
    with root.make_context("kube-node-inspector", list(arguments)) as ctx:
        name, *rest = arguments[next(at for at, word in enumerate(arguments) if word in COMMANDS) :]
        return given_options(root.get_command(ctx, name).make_context(name, rest, parent=ctx))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_has_an_example_of_it(name):
    assert any(name in example for example in examples(name))


def test_the_manual_lists_every_command_and_common_option():
    page = (Path(__file__).parents[2] / "docs/commands.md").read_text()
    words = [*COMMANDS, *(flag for option in shared_options() for flag in option.opts)]
    assert [word for word in words if not re.search(rf"`{word}[ `]", page)] == []


@pytest.mark.slow
def test_every_example_gets_as_far_as_needing_its_cluster_file_or_terminal(cli, tmp_path):
    every = [example for name in ("", *COMMANDS) for example in examples(name)]
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda example: cli(*example, cwd=tmp_path), every)
    for example, result in zip(every, results, strict=True):
        files = [word for word in example if re.search(r"\.(yaml|json|txt|tar)", word)]
        needs = ("needs a terminal", "does not exist. The kubeconfig has no contexts", *files)
        assert result.returncode in (0, 3) or any(need in result.stderr for need in needs), (example, result.stderr)
        assert "--help" not in result.stderr, example


def test_help_and_version_import_nothing_heavy():
    result = subprocess.run([sys.executable, "-c", HELP_EVERYWHERE], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    modules = json.loads(result.stdout)
    assert {name.partition(".")[0] for name in modules} - sys.stdlib_module_names == {"click", "inspector"}
    assert not {"asyncio", "ssl", "logging"} & set(modules)
    ours = {name for name in modules if re.match(r"inspector\.(?!cli)", name)}
    assert ours == {
        "inspector.background",
        "inspector.background.tuning",
        "inspector.model",
        "inspector.model.errors",
        "inspector.views",
        "inspector.views.catalog",
    }


@pytest.mark.parametrize("name", COMMANDS)
def test_every_common_option_means_the_same_before_and_after_a_command(name):
    words = [name, *ARGUMENTS.get(name, "").split()]
    for option in shared_options():
        if option.name not in ("version", "log_file"):
            for flag in option.opts:
                given = [flag] if option.is_flag else [flag, "5"]
                assert parsed(*given, *words) == parsed(*words, *given) != parsed(*words), flag


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("darin worker-7", "Did you mean drain?"),
        ("help", "Did you mean --help?"),
        ("get findings", "audit"),
        ("get pods -L app", "get nodes"),
        ("get pvc", "Did you mean volumes?"),
        ("get pods db-0", "--node"),
        ("get node workr-7 --demo", "Did you mean worker-7?"),
        ("get node worker-7 --node worker-8", "different nodes"),
        ("audit --rule multiattach", "Did you mean multi-attach?"),
        ("audit --demo --node workr-7", "Did you mean worker-7?"),
        ("explain no/workr-7 --demo", "Did you mean worker-7?"),
        ("snapshot - --demo --node workr-7", "Did you mean worker-7?"),
        ("cordon workr-7 --demo --yes", "Did you mean worker-7?"),
        ("get no --context prod-ue", "Did you mean prod-eu?"),
    ],
)
def test_a_mistyped_word_gets_a_suggestion(cli, arguments, message):
    path = Path(os.environ["KUBECONFIG"])
    path.parent.mkdir()
    path.write_text(json.dumps({"contexts": [{"name": name, "context": {}} for name in ("prod-eu", "staging")]}))
    result = cli(*arguments.split())
    assert result.returncode
    assert message in result.stderr


def test_get_takes_kubectls_habits(cli):
    def items(arguments):
        return json.loads(cli("get", *arguments.split(), "--demo", "-o", "json").stdout)["items"]

    for arguments in ("node worker-1", "no/worker-1"):
        assert [item["name"] for item in items(arguments)] == ["worker-1"]
    assert {"shop", "kube-system"} <= {item["namespace"] for item in items("po -n shop -A")}


def test_the_app_suggests_a_node(terminal):
    terminal("--demo", "--node", "workr-7").wait_for("Did you mean worker-7?")


def test_kubectl_runs_it_as_a_plugin(api_lab, api_scope, lab_programs):
    def kubectl(*arguments):
        env = command.environment({"PATH": f"{command.COMMAND.parent}{os.pathsep}{os.environ['PATH']}"})
        arguments = [lab_programs / "kubectl", "node-inspector", *arguments]
        return subprocess.run(arguments, env=env, capture_output=True, text=True)

    node = api_scope.node()
    assert node in kubectl("get", "no", "--kubeconfig", api_lab.kubeconfig).stdout
    text = kubectl("get", "--help").stdout
    assert text.startswith("Usage: kubectl node-inspector get ")
    assert "\n  kubectl node-inspector get nodes\n" in text
    mistake = kubectl("get", "nodse")
    assert (mistake.returncode, "Try 'kubectl node-inspector get --help'" in mistake.stderr) == (2, True)


def test_python_runs_it_as_a_module():
    dump = json.dumps(objects.as_list(objects.node("worker-1")))
    arguments = [sys.executable, "-m", "inspector", "get", "no", "--from", "-"]
    assert "worker-1" in subprocess.run(arguments, input=dump, capture_output=True, text=True).stdout
