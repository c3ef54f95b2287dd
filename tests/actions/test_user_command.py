import shlex

import pytest

from inspector.actions.undo import plan_undo
from inspector.actions.user_command import UserCommand, run_on_terminal
from inspector.kube.options import ConnectionOptions
from inspector.model.errors import RefusedError
from inspector.model.kinds import NODES, PODS
from inspector.queries.acting import Acting
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from tests.actions.steps import journal_lines


def test_cluster_text_arrives_as_variables_and_stays_text(api_lab, api_scope, new_job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POD", "left-over")
    provider = "aws:///a/$(touch made); touch made"
    name = api_scope.node(spec={"providerID": provider})
    api_scope.pod("db", name)
    job = new_job(api_lab.kubeconfig)
    node, pod = job.writer.get(NODES, name), job.writer.get(PODS, f"{api_scope.namespace}/db")
    line = 'echo "$NODE|$PROVIDER_ID|$CONTEXT|$POD|$NAMESPACE" >> seen'
    assert run_on_terminal(job, UserCommand(line, node)).ok
    assert run_on_terminal(job, UserCommand(line, node, pod)).ok
    assert (tmp_path / "seen").read_text().splitlines() == [
        f"{name}|{provider}|lab||",
        f"{name}|{provider}|lab|db|{api_scope.namespace}",
    ]
    assert not (tmp_path / "made").exists()
    assert [(each["outcome"], each["command"]) for each in journal_lines()[:2]] == [("intent", line), ("done", line)]
    assert run_on_terminal(job, UserCommand("exit 3", node)).message == "the command failed with exit status 3"
    with pytest.raises(RefusedError, match="ran a command of yours"):
        plan_undo(job)


@pytest.mark.parametrize("flags", ["none", "as", "token", "no kubeconfig"])
def test_kubectl_in_a_command_is_the_same_user(api_lab, api_scope, new_job, tmp_path, flags):
    node = new_job(api_lab.kubeconfig).writer.get(NODES, api_scope.node())
    other, config = api_lab.user(), str(api_lab.kubeconfig)
    bare = ConnectionOptions(server=api_lab.server, certificate_authority=str(api_lab.ca), token=other.token)
    options, expected = {
        "none": (ConnectionOptions(config), "admin"),
        "as": (ConnectionOptions(config, as_user="jo"), "jo"),
        "token": (ConnectionOptions(config, token=other.token), other.name),
        "no kubeconfig": (bare, other.name),
    }[flags]
    session = open_session(Options(options), follow=False, writes=True)
    whoami = shlex.join([str(api_lab.bin / "kubectl"), "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"])
    line = f'{whoami} > {tmp_path}/who; cp "${{KUBECONFIG%%:*}}" {tmp_path}/copy; echo "$KUBECONFIG" > {tmp_path}/path'
    assert run_on_terminal(Acting(session).job(), UserCommand(line, node)).ok
    session.close()
    assert (tmp_path / "who").read_text() == expected
    assert ("token" in (tmp_path / "copy").read_text()) == (flags != "none")
    assert not (tmp_path / (tmp_path / "path").read_text().strip().split(":")[0]).exists()


@pytest.mark.parametrize("read_only", [False, True])
def test_no_command_runs_in_the_demo_or_in_read_only_mode(api_lab, tmp_path, read_only):
    demo = open_session(Options(demo=True), follow=False, writes=True)
    node = Acting(demo).job().writer.get(NODES, "worker-1")
    session = demo
    if read_only:
        options = Options(ConnectionOptions(str(api_lab.kubeconfig)), read_only=True)
        session = open_session(options, follow=False, writes=True)
    with pytest.raises(RefusedError, match="read-only" if read_only else "only on a real cluster"):
        run_on_terminal(Acting(session).job(), UserCommand(f"touch {tmp_path}/ran", node))
    session.close()
    assert not (tmp_path / "ran").exists()
