"""The user's own commands, against the real API server and with the real kubectl."""

import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from inspector.config.file import find_config
from inspector.kube.options import ConnectionOptions
from inspector.queries.acting import journal_path
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from tests.actions import steps
from tests.lab import objects, wait_for
from tests.ui.driver import from_objects, running, still_demo

PROVIDER_ID = "aws:///a/$(touch planted); touch planted"


def configure(text):
    path = find_config(None).path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def node(api_scope, lab_programs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{lab_programs}{os.pathsep}{os.environ['PATH']}")
    return api_scope.node(spec={"providerID": PROVIDER_ID})


@pytest.fixture
def live(api_lab, api_scope):
    def session(**options):
        connection = ConnectionOptions(str(api_lab.kubeconfig))
        return open_session(Options(connection, selector=api_scope.selector, **options), follow=True, writes=True)

    return session


async def test_the_ready_commands(api_lab, api_scope, node, live):
    api_scope.pod("web", node)
    async with running(live()) as user:
        await user.press("c")
        await user.wait_for("Press y")
        await user.press("y")
        await user.wait_for("SchedulingDisabled")
        await user.wait_for(lambda: not user.app.workspace.overlays)
        await user.press("2", "enter", "d")
        assert '"pod/$POD"' in user.text and re.search(r"POD +web", user.text)
        await user.press("y")
        await user.wait_for(lambda: re.search(f"Namespace: +{api_scope.namespace}", user.text))
        await user.press("escape", "U")
        await user.wait_for("Undo cordon")
        await user.press("escape", ":delete-node", "enter", "y", "enter")
        assert "That is not its name." in user.text and api_lab.get("nodes", node)
        await user.press("backspace", node, "enter")
        await user.wait_for("✓ delete-node: the command succeeded.")
    assert api_lab.get("nodes", node) is None
    done = [(line["action"], line.get("command", "")) for line in steps.journal_lines() if line["outcome"] == "done"]
    assert done[-1] == ("command", 'kubectl delete "node/$NODE"')
    assert [action for action, _ in done] == ["cordon", "describe", "command"]


async def test_cluster_text_stays_text_and_only_a_deliberate_yes_runs_it(api_lab, api_scope, node, live, monkeypatch):
    line = r'printf "[%s]\033[2J\n" "$PROVIDER_ID"; echo $$ > ran; exec sleep 600'
    configure(f"[[command]]\nname = 'id'\nkey = 'K'\noutput = 'page'\nnode = '{line}'\n")
    ran = Path("ran")
    async with running(live()) as user:
        monkeypatch.setattr("inspector.ui.actions.yes_key._REPEAT_SECONDS", 3600)
        await user.burst("K", "y", "y", "y")
        await user.press("y", "n")
        assert not journal_path().exists()

        await user.press("K", "y")
        await user.wait_for(lambda: ran.exists() and ran.read_text())
        await user.press(":cancel", "enter")
        await user.wait_for("✗ id: the command was stopped.")
        assert f"[{PROVIDER_ID}]\\x1b[2J" in user.text and not Path("planted").exists()
        with pytest.raises(ProcessLookupError):
            os.kill(int(ran.read_text()), 0)

        await user.press("escape", "K")
        api_lab.delete("nodes", node)
        await user.wait_for(lambda: node not in user.app.session.store.nodes)
        await user.press("y")
        assert "was deleted or replaced" in user.text


@pytest.mark.parametrize("mode", ["read-only", "file", "demo"])
async def test_none_runs_where_nothing_may_change(node, live, tmp_path, mode):
    configure("[[command]]\nname = 'mine'\nnode = 'touch ran'\noutput = 'page'\n")
    session = {
        "read-only": lambda: live(read_only=True),
        "file": lambda: from_objects(tmp_path / "dump.json", [objects.node("a")]),
        "demo": still_demo,
    }[mode]()
    async with running(session) as user:
        await user.burst(":mine", "enter")
        await user.wait_for("Cannot run mine")
        assert not user.app.workspace.overlays
    assert not Path("ran").exists()


def test_a_command_gets_the_terminal_and_gives_it_back(api_lab, api_scope, node, terminal):
    configure("""[[command]]\nname = "ask"\nkey = "K"\nnode = 'echo Say "it:"; read word; echo "$word $NODE"; cat'\n""")
    app = terminal("--kubeconfig", api_lab.kubeconfig, "-l", api_scope.selector)
    app.wait_for("● live")
    app.wait_for(node)
    app.press("K")
    app.wait_for("Press y")
    app.press("y")
    app.wait_for("Say it:")
    app.type("quit\r")
    app.wait_for(f"quit {node}")
    app.press("ctrl+c")
    app.wait_for("Press Enter to go back")
    app.press("enter")
    app.wait_for("✗ ask: the command")
    wait_for(lambda: steps.journal_lines()[-1]["outcome"] == "failed")
    app.press("q")
    assert app.wait() == 0


@pytest.mark.parametrize(
    ("text", "mistake"),
    [
        ("name = 'a'", "the command a needs `node` or `pod`"),
        ("name = 'a'\nnode = 'x'\nrun = 'x'", "line 4: command[0]: unknown setting `run`"),
        ("name = 'a'\nnode = 'x'\nread-only = ['*']", "protects nothing"),
    ],
)
def test_a_mistake_in_a_command_is_named(text, mistake):
    configure(f"[[command]]\n{text}\n")
    assert mistake in find_config(None).mistake


def test_the_examples_take_a_provider_id_apart():
    example = (Path(__file__).parents[2] / "docs/configuration.md").read_text().split("```toml")[2].split("```")[0]
    configure(example)
    assert not find_config(None).mistake
    aws, gce, _ = tomllib.loads(example)["command"]

    def arguments(command, provider_id):
        script = f'aws() {{ echo "$@"; }}; gcloud() {{ echo "$@"; }}; {command["node"]}'
        return subprocess.check_output(["/bin/sh", "-c", script], env={"PROVIDER_ID": provider_id}, text=True)

    assert arguments(aws, "aws:///eu-west-1a/i-0abc").endswith("--instance-id i-0abc\n")
    assert arguments(gce, "gce://shop/europe-west1-b/vm-1").endswith("vm-1 --project shop --zone europe-west1-b\n")
