"""The installed command, in a pseudo-terminal, against the real API server."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.lab import objects, wait_for
from tests.lab.command import COMMAND
from tests.lab.terminal import Terminal, set_size

LEAVE_ALTERNATE_SCREEN = b"\x1b[?1049l"


@pytest.mark.slow
def test_changes_show_and_a_restart_goes_stale_and_live(make_lab, terminal, cli, tmp_path):
    lab = make_lab(controllers=False)
    lab.create(objects.node("alpha"), objects.lease("alpha"), objects.pod("web", "alpha", cpu="1"))
    app = terminal("--kubeconfig", lab.kubeconfig, cwd=tmp_path, size=(160, 40))
    app.wait_for("● live")
    app.wait_for(re.compile(r"alpha.* Ready .* 25% .* 1/110"))

    lab.kubectl("cordon", "alpha")
    app.wait_for("Ready,SchedulingDisabled")

    lab.stop_api()
    app.wait_for(re.compile(r"stale since \d\d:\d\d:\d\dZ.*reconnecting"))
    assert "● live" not in app.text
    app.press("ctrl+s")
    app.wait_for("reduced and stale")
    [saved] = tmp_path.glob("snapshot-lab-*.yaml")
    [node] = json.loads(cli("get", "nodes", "--from", saved, "-o", "json").stdout)["items"]
    assert (node["status"], node["pods"]) == ("Ready,SchedulingDisabled", 1)

    lab.start_api()
    lab.create(objects.node("beta"))
    app.wait_for("● live")
    app.wait_for("beta")
    app.press("q")
    assert app.wait() == 0


def test_quitting_does_not_wait_for_a_silent_server(api_lab, make_proxy, terminal):
    proxy = make_proxy(api_lab)
    silence = proxy.silence()
    app = terminal("--kubeconfig", proxy.kubeconfig)
    app.wait_for("loading")
    wait_for(lambda: silence.hits)
    app.press("q")
    assert app.wait() == 0


def test_an_unreachable_server_is_one_message(api_lab, make_proxy, terminal):
    proxy = make_proxy(api_lab)
    proxy.refuse()
    app = terminal("--kubeconfig", proxy.kubeconfig)
    assert app.wait() == 3
    assert b"refused" in app.output and b"Traceback" not in app.output


def test_forbidden_pods_cost_only_their_figures(api_lab, api_scope, terminal):
    node = api_scope.node("a")
    user = api_lab.user(objects.rule("get list watch", "nodes"))
    app = terminal("--kubeconfig", user.kubeconfig, "-l", api_scope.selector, size=(200, 40))
    app.wait_for("● live, partial")
    app.wait_for(re.compile(rf"{node} +Ready +\? +\? +\? +\? "))
    app.wait_for(re.compile("pods.*forbidden"))


def test_a_user_with_one_namespace_lands_on_their_pods(api_lab, api_scope, terminal):
    api_scope.pod("mine", api_scope.node("a"))
    user = api_lab.user(objects.rule("get list watch", "pods"), namespace=api_scope.namespace)
    app = terminal("--kubeconfig", user.kubeconfig, "-n", api_scope.namespace, size=(160, 40))
    app.wait_for(re.compile("▸.*mine"))


def test_light_loads_only_the_selected_nodes_pods(api_lab, api_scope, terminal):
    first, second = api_scope.node("a"), api_scope.node("b")
    api_scope.pod("one", first), api_scope.pod("two", second)
    user = api_lab.certificate_user(groups=["system:masters"])
    app = terminal("--kubeconfig", user.kubeconfig, "--light", "-l", api_scope.selector, size=(200, 40))
    app.wait_for(lambda _: "1/110" in app.line_with(f"▸{first}") and "/110" not in app.line_with(f" {second} "))
    app.press("j")
    app.wait_for(lambda _: "1/110" in app.line_with(f"▸{second}") and "/110" not in app.line_with(f" {first} "))
    asked = [entry["requestURI"] for entry in api_lab.audit(user) if entry["requestURI"].startswith("/api/v1/pods")]
    assert asked and all("spec.nodeName" in uri for uri in asked)


def test_switching_context_leaves_nothing_of_the_old_one(api_lab, api_scope, make_proxy, terminal, tmp_path):
    node = api_scope.node("a")
    proxy = make_proxy(api_lab)
    silence = proxy.delay(path="/nodes$")
    config, other = (yaml.safe_load(Path(path).read_text()) for path in (api_lab.kubeconfig, proxy.kubeconfig))
    config["clusters"].append({"name": "other", "cluster": other["clusters"][0]["cluster"]})
    config["contexts"].append({"name": "prod-2", "context": config["contexts"][0]["context"] | {"cluster": "other"}})
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    (tmp_path / "config.toml").write_text('read-only = ["prod*"]\n')
    app = terminal("--kubeconfig", tmp_path / "kubeconfig", "--config", tmp_path / "config.toml", size=(200, 60))
    app.wait_for(node)
    assert "READ-ONLY" not in app.text
    app.type(":ctx prod-2")
    app.press("enter")
    app.wait_for(lambda text: re.match(" prod-2.*READ-ONLY", text) and node not in text)
    silence.lift()
    app.wait_for(node)


PROMPTING_PLUGIN = """
import json, os, pathlib, sys
flag = pathlib.Path(sys.argv[2])
token = sys.argv[1]
if flag.exists():
    if not json.loads(os.environ["KUBERNETES_EXEC_INFO"])["spec"]["interactive"]:
        sys.exit("cannot ask")
    print("One-time code: ", end="", file=sys.stderr, flush=True)
    token = token if input() == "1234" else "wrong"
flag.touch()
version = "client.authentication.k8s.io/v1"
print(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}}))
"""


def test_a_plugin_that_prompts_borrows_the_terminal(api_lab, api_scope, make_proxy, terminal, tmp_path):
    node = api_scope.node("a")
    proxy = make_proxy(api_lab)
    config = yaml.safe_load(Path(proxy.kubeconfig).read_text())
    arguments = ["-c", PROMPTING_PLUGIN, api_lab.admin.token, str(tmp_path / "ran")]
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "IfAvailable"}
    config["users"][0]["user"] = {"exec": plugin | {"command": sys.executable, "args": arguments}}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    app = terminal("--kubeconfig", tmp_path / "kubeconfig", "-l", api_scope.selector)
    app.wait_for("● live")
    proxy.reply(401, path=f"/nodes/{node}$", times=1)
    app.press("y")
    wait_for(lambda: b"One-time code:" in app.output)
    app.type("1234")
    app.press("enter")
    app.wait_for(re.compile("401|kind: Node"))
    app.press("q", "y")
    app.wait_for("kind: Node")
    app.press("q", "q")
    assert app.wait() == 0


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (None, 130)])
def test_signals_and_ctrl_c_restore_the_terminal(terminal, number, status):
    app = terminal("--demo")
    app.wait_for("● live")
    app.process.send_signal(number) if number else app.press("ctrl+c")
    assert app.wait() == status
    assert LEAVE_ALTERNATE_SCREEN in app.output


CRASH = """
import subprocess
import sys
from inspector.cli.main import main
from inspector.ui import app
from inspector.ui.screens.main import MainScreen
from inspector.ui.widgets.line_view import LineView

def crash(*_):
    credential = "canary" + "-in-a-local"
    raise RuntimeError("planted")

where = sys.argv.pop()
setattr(*((MainScreen, "update_body") if where == "update" else (LineView, "render_line")), crash)
if where == "renamed":  # as if Textual no longer called the private method that we override
    del app.InspectorApp._handle_exception
main()
"""


@pytest.mark.parametrize("where", ["paint", "update"])
def test_a_crash_restores_the_terminal_and_shows_no_locals(where):
    with Terminal([sys.executable, "-c", CRASH, "--demo", where]) as app:
        assert app.wait() == 70
    assert b"RuntimeError: planted" in app.output.rpartition(LEAVE_ALTERNATE_SCREEN)[2]
    assert b"canary-in-a-local" not in app.output


def test_a_crash_shows_no_locals_even_if_textual_renames_its_handler():
    with Terminal([sys.executable, "-c", CRASH, "--demo", "renamed"]) as app:
        assert app.wait() != 0
    assert b"canary-in-a-local" not in app.output


def test_no_color(terminal):
    app = terminal("--demo", env={"NO_COLOR": "1"})
    app.wait_for("● live")
    codes = {code for found in re.findall(rb"\x1b\[([0-9;]*)m", app.output) for code in found.split(b";")}
    assert b"7" in codes and codes <= {b"", b"0", b"1", b"2", b"4", b"7", b"39", b"49"}


def test_a_dump_on_standard_input(tmp_path):
    (tmp_path / "in.json").write_text(json.dumps(objects.as_list(objects.node("piped"))))
    with Terminal(["sh", "-c", f"cat {tmp_path}/in.json | {sys.executable} -m inspector --from -"]) as app:
        app.wait_for("▸piped")
        app.press("q")
        assert app.wait() == 0


def test_without_a_terminal_it_points_to_get(cli):
    result = cli("--demo")
    assert result.returncode == 2 and "get nodes" in result.stderr


def test_the_app_ends_when_its_terminal_goes_although_no_hangup_arrives():
    """As after a lost ssh connection under a shell that passes no SIGHUP on. It would go on watching the cluster."""
    master, slave = os.openpty()
    set_size(master, (120, 40))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
    with subprocess.Popen([COMMAND, "--demo"], **streams, start_new_session=True) as app:
        try:
            os.close(slave)
            output = b""
            while b"NotReady" not in output:
                output += os.read(master, 1 << 16)
            os.close(master)
            assert app.wait(60) in (128 + signal.SIGHUP, -signal.SIGHUP)
        finally:
            app.kill()
