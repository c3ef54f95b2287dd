"""The proof of read-only mode: everything is tried and confirmed, and the API server's audit log has the last word."""

import json
import subprocess
from pathlib import Path

import pytest
from textual.events import Key

from inspector.cli.main import COMMANDS as CLI_COMMANDS
from inspector.config.file import read_config
from inspector.kube.options import ConnectionOptions
from inspector.model.kinds import PODS
from inspector.queries.acting import Acting, journal_path
from inspector.queries.opening import open_session, tighten
from inspector.queries.options import Options
from inspector.ui.actions.dialog import ActionDialog, Stage
from inspector.ui.commands import COMMANDS
from inspector.views.base import Link
from inspector.views.catalog import APP_VIEWS
from tests.actions import steps
from tests.lab import command, objects, wait_for
from tests.ui.driver import running

CHANGES = {"label": "k=v", "annotate": "k=v", "taint": "k=v:NoSchedule"}
ACTIONS = {"cordon", "uncordon", "label", "annotate", "taint", "evict", "drain", "roll", "fence", "unfence", "undo"}
both_modes = pytest.mark.parametrize("read_only", [True, False], ids=["read-only", "writable"])


class Site:
    """A dead node with a pod, and a user who may do anything, so that only the mode stands in the way."""

    def __init__(self, lab, scope):
        self.lab, self.scope = lab, scope
        self.user = lab.user(objects.rule("*", "*"))
        self.node = scope.node(ready="Unknown")
        self.pod = f"{scope.namespace}/web"
        lab.patch("leases", self.node, {"spec": {"leaseDurationSeconds": 1}}, "kube-node-lease")

    def give_work_to(self, action):
        undoes = action in ("uncordon", "unfence")
        taints = [objects.taint("node.kubernetes.io/out-of-service:NoExecute")] if undoes else None
        if action != "undo":
            metadata = {"labels": {"k": None}, "annotations": {"k": None}}
            self.lab.patch(
                "nodes", self.node, {"metadata": metadata, "spec": {"unschedulable": undoes, "taints": taints}}
            )
        if not self.lab.get("pods", "web", self.scope.namespace):
            self.scope.pod("web", self.node, phase="Succeeded")
        return self.lab.get("pods", "web", self.scope.namespace)["metadata"]["uid"]

    def verdict(self, read_only):
        assert any(entry["verb"] == "list" for entry in self.lab.audit(self.user))
        written = steps.writes(self.lab, self.user)
        if read_only:
            assert written == [] and not journal_path().exists()
        else:
            resources = {(each["objectRef"]["resource"], each["objectRef"].get("subresource")) for each in written}
            assert resources == {("nodes", None), ("pods", "eviction")}
            assert {line["action"] for line in steps.journal_lines() if line["outcome"] == "done"} == ACTIONS


@pytest.fixture
def site(api_lab, api_scope, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # for snapshots
    return Site(api_lab, api_scope)


def session_for(site, read_only):
    options = Options(ConnectionOptions(str(site.user.kubeconfig)), read_only=read_only, selector=site.scope.selector)
    return open_session(options, follow=True, writes=True)


async def agree_to_everything(user, site, name):
    app = user.app
    if app.prompt and name in CHANGES:
        await user.press(CHANGES[name], "enter")
    dialog = app.workspace.focused
    if isinstance(dialog, ActionDialog):
        await user.wait_for(lambda: dialog.stage is not Stage.PLANNING)
        await user.settle()
        await user.press(*([site.node, "enter"] if app.prompt else ["y"]))
        if dialog.action == "roll" and dialog.stage is Stage.RUNNING:
            await user.wait_for("waiting for it to come back")  # which the dead node never does
            await user.press("escape")
        await user.wait_for(lambda: dialog.stage is not Stage.RUNNING)
    elif not app.prompt:
        await user.press("y", "enter")
    app.prompt = None
    await user.do(app.workspace.close_overlays)


@both_modes
@pytest.mark.parametrize("everything", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["actions", "all"])
async def test_every_key_command_and_palette_entry(site, read_only, everything):
    async with running(session_for(site, read_only)) as user:
        app = user.app

        async def attempt(name, trigger):
            if name in ACTIONS or name == "remedy":
                uid, store = site.give_work_to(name), app.session.store  # which :context replaces
                await user.wait_for(lambda: site.pod in store.pods and store.pods[site.pod].metadata.uid == uid)
            app.workspace.show_top("nodes")
            app.go(Link(site.node, "pods", site.pod))
            await user.settle()
            assert name != "evict" or app.selected.subject == (PODS, site.pod)
            await trigger()
            if read_only and name in ACTIONS:
                assert f"Cannot {name}: read-only: --read-only was given" in user.text
            await agree_to_everything(user, site, name)

        async def key(name):
            await user.send(Key(name, None))
            await user.settle()

        for name, each in COMMANDS.items():
            if name in ACTIONS and not everything:
                await attempt(name, lambda name=name: user.press(f":{name}", "enter"))
            elif everything and name != "quit":
                for bound in each.keys.split():
                    await attempt(name, lambda bound=bound: key(bound))
                await attempt(name, lambda name=name: user.press(f":{name}", "enter"))
        for name in dict.fromkeys([*COMMANDS, *APP_VIEWS]):
            if everything and name != "quit":
                await attempt(name, lambda name=name: user.press("ctrl+p", name, "enter"))
        assert ("READ-ONLY" in user.lines[0]) == read_only
        await user.wait_for(lambda: app.work.wait(0))
        user.textual.post_message(Key("q", "q"))
    site.verdict(read_only)


@both_modes
def test_every_command(site, cli, read_only):
    node, sure = site.node, ["--yes", "--powered-off", site.node]
    arguments = {
        "get": ["nodes"],
        "explain": [f"node/{node}"],
        "audit": ["--fail-on", "never"],
        "snapshot": ["saved.yaml", "--node", node],
        "diff": ["saved.yaml"],
        "doctor": [],
        "mcp": [],
        "what-if": ["drain", node],
        "fit": [f"pod/{site.pod}"],
        "report": ["incident.md"],
        "evict": [site.pod, "--yes"],
        **{name: [node, "--yes"] for name in ("drain", "cordon", "uncordon")},
        **{name: [node, change, "--yes"] for name, change in CHANGES.items()},
        "undo": ["--yes"],
        "roll": [site.scope.node("live"), "--yes", "--until=ready", "--run", "touch ran"],
        "fence": [node, *sure],
        "unfence": [node, *sure],
    }
    assert {*arguments, "record", "reveal", "completion"} == set(CLI_COMMANDS)
    given = ["--kubeconfig", site.user.kubeconfig, *["--read-only"] * read_only]
    for name, words in arguments.items():
        site.give_work_to(name)
        done = cli(name, *words, *given)
        if name in ACTIONS:
            assert (done.returncode, "read-only" in done.stderr) == (read_only, read_only), (name, done.stderr)
        else:
            assert done.returncode in (0, 1), (name, done.stderr)
    with subprocess.Popen([command.COMMAND, "record", "recorded", *given]) as recording:
        wait_for(lambda: recording.poll() is not None or Path("recorded").exists(), "the recording")
        assert recording.poll() is None
        recording.terminate()
    assert Path("ran").exists() != read_only
    if read_only:
        assert cli("cordon", node, "--dry-run", *given).returncode == 1
        plan = cli("drain", node, "--dry-run=server", *given)
        assert plan.returncode == 0 and f"evict  {site.pod}" in plan.stdout
    site.verdict(read_only)


@pytest.mark.parametrize("config", [None, 'read-only = ["LA*"]', 'read-only = ["*127.0.0.1*"]', "read-only = ["])
def test_the_other_ways_into_the_mode(site, cli, config):
    Path("config.toml").write_text(config or "")
    environment = {} if config else {"KUBE_NODE_INSPECTOR_READ_ONLY": "1"}
    done = cli(
        "cordon", site.node, "-y", "--kubeconfig", site.user.kubeconfig, "--config", "config.toml", env=environment
    )
    assert done.returncode == 1 and "read-only" in done.stderr
    assert not steps.writes(site.lab, site.user)


def test_files_are_read_only(cli):
    dump = objects.as_list(objects.node("a"))
    for words in (["cordon", "a", "--yes"], ["undo", "--yes"]):
        done = cli(*words, "--from", "-", stdin=json.dumps(dump))
        assert done.returncode == 1 and "read-only: this is a file" in done.stderr


def test_the_gate_stops_an_action_that_was_previewed_before_a_reload(site):
    session = session_for(site, read_only=False)
    job = Acting(session).job()
    planned = steps.plan(job, "cordon", site.node)
    Path("config.toml").write_text('read-only = ["lab"]')
    tighten(session, read_config(Path("config.toml")))
    job.read_only = lambda: ""  # as if the reload came after the action's own check
    assert "read-only mode is on" in steps.apply(job, planned).message
    assert all("dryRun" in entry["requestURI"] for entry in steps.writes(site.lab, site.user))
    session.close()


def test_a_drain_is_planned_from_a_file_that_holds_the_pods(cli):
    def drain(*held, flags=("--dry-run",)):
        return cli("drain", "a", "--force", *flags, "--from", "-", stdin=json.dumps(objects.as_list(*held)))

    node, pod = objects.node("a"), objects.pod("db", "a", claims=["data"])
    planned = drain(node, pod, objects.pod("other", "b"))
    assert planned.returncode == 0 and "evict  default/db" in planned.stdout and "other" not in planned.stdout
    assert "budgets stand in the way is not known" in planned.stdout and "must move is not known" in planned.stdout
    assert "kubectl --context CONTEXT drain a" in planned.stdout
    blind = drain(node)
    assert blind.returncode == 3 and "does not hold all pods of a" in blind.stderr
    assert "read-only" in drain(node, pod, flags=["--yes"]).stderr
