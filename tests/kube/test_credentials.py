import json
import os
import pty
import queue
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest

from inspector.kube import credentials, renewal, reviews
from inspector.kube.errors import ApiError, CredentialError, TransportError
from inspector.model.units import rfc3339
from tests.kube import configs, servers
from tests.kube.configs import credential, say
from tests.lab.certificates import Authority
from tests.lab.waiting import wait_for


def echo(request):
    token = request.headers.get("Authorization", "").removeprefix("Bearer ")
    request.reply(401 if token.startswith("revoked") else 200, token.encode())


def token_sent(connection):
    return connection.get("/version").decode()


def counting(home, *answers):
    """A plugin that gives these answers in turn, then the last for ever, and a function that counts its runs."""
    for number, answer in enumerate(answers, 1):
        (home / f"answer-{number}").write_text(answer)
    script = f"cd {home}; echo >> runs; n=$(($(wc -l < runs))); cat answer-$n 2>/dev/null || cat answer-{len(answers)}"
    return configs.plugin(home / "plugin", script), lambda: len((home / "runs").read_text())


def test_twenty_threads_run_the_plugin_once(scripted, home):
    user, runs = counting(home, credential(token="first", expirationTimestamp=rfc3339(time.time() + 290)))
    _, connection = scripted(echo, user)
    assert not (home / "runs").exists()
    with ThreadPoolExecutor(20) as pool:
        assert set(pool.map(token_sent, [connection] * 20)) == {"first"}
    assert runs() == 1


def test_twenty_401s_run_the_plugin_once_more(scripted, home):
    user, runs = counting(home, credential(token="revoked"), credential(token="second"))
    _, connection = scripted(echo, user)
    with ThreadPoolExecutor(20) as pool:
        assert set(pool.map(token_sent, [connection] * 20)) == {"second"}
    assert runs() == 2


def test_a_plugin_whose_tokens_are_all_rejected_is_not_run_in_a_loop(scripted, home, monkeypatch):
    monkeypatch.setattr(credentials, "_PAUSE_AFTER_FAILURE", 1000)
    user, runs = counting(home, credential(token="revoked-1"), credential(token="revoked-2"))
    _, connection = scripted(echo, user)
    for _ in range(5):
        with pytest.raises(ApiError, match="401"):
            token_sent(connection)
    assert runs() == 2


def test_a_write_is_not_repeated_after_401_but_the_next_has_a_new_token(scripted, home):
    user, _ = counting(home, credential(token="revoked"), credential(token="second"))
    server, connection = scripted(echo, user)
    connection.allow_writes()
    with pytest.raises(ApiError, match="401"):
        connection.send("PATCH", "/api/v1/nodes/a", {})
    assert len(server.seen) == 1
    assert connection.send("PATCH", "/api/v1/nodes/a", {}) == b"second"


def test_an_expired_plugin_certificate_is_renewed(api_lab, open_connection, home):
    users = [api_lab.certificate_user(), api_lab.certificate_user()]
    answers = (
        credential(
            clientCertificateData=user.certificate.read_text(),
            clientKeyData=user.key.read_text(),
            expirationTimestamp="2020-01-01T00:00:00Z",
        )
        for user in users
    )
    connection = open_connection(api_lab.server, api_lab.ca, counting(home, *answers)[0])
    assert [reviews.who_am_i(connection).username for _ in users] == [user.name for user in users]


def test_a_failing_plugin_shows_its_error_without_its_secrets(scripted, home):
    user = configs.plugin(
        home / "plugin",
        'echo "SSO session expired: $* $CLIENT_SECRET" >&2; exit 7',
        args=["--client-secret=canary-one", "--password", "canary-two"],
        env=[{"name": "CLIENT_SECRET", "value": "canary-three"}],
    )
    server, connection = scripted(echo, user)
    with pytest.raises(CredentialError, match="plugin failed with status 7: SSO session expired") as caught:
        token_sent(connection)
    assert "canary" not in str(caught.value)
    assert server.seen == []


def test_a_missing_plugin_shows_its_install_hint(scripted, home):
    _, connection = scripted(echo, configs.plugin(home / "plugin", "", command="no-such-plugin", installHint="brew it"))
    with pytest.raises(CredentialError, match="no-such-plugin is not installed\nbrew it"):
        connection.authenticate()


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("how", ["cancel_plugin", "close"])
def test_a_hanging_plugin_is_seen_and_cancelled_with_its_children(scripted, home, how):
    _, connection = scripted(echo, configs.plugin(home / "plugin", 'sleep 280 & echo "child $!" >&2; wait'))
    connection.terminal = pytest.fail
    with ThreadPoolExecutor() as pool:
        requests = [pool.submit(token_sent, connection) for _ in range(3)]
        output = wait_for(lambda: connection.plugin_wait and connection.plugin_wait.output)
        getattr(connection, how)()
        assert all(request.exception(60) for request in requests)
    assert connection.plugin_wait is None
    wait_for(lambda: has_ended(int(output.split()[1])))


IN_A_TERMINAL = """
import contextlib, sys
from inspector.kube.connection import connect
from inspector.kube.options import ConnectionOptions

@contextlib.contextmanager
def terminal():
    print("<suspend>", flush=True)
    yield
    print("<resume>", flush=True)

connection = connect(ConnectionOptions())
connection.terminal = terminal if sys.argv[1] == "app" else None
try:
    print("<sent", connection.get("/version").decode() + ">")
except KeyboardInterrupt:
    print("<interrupted>")
"""
PROMPT = f"[ -t 0 ] || {{ echo noise >&2; exit 1; }}; echo Password: >&2; read answer; {say(token='typed')}"


@pytest.mark.parametrize(
    ("where", "script", "key", "shown"),
    [
        ("command", PROMPT, "\n", "Password: <sent typed>"),
        ("command", PROMPT, signal.SIGINT, "Password: <interrupted>"),
        ("app", PROMPT, "\n", "<suspend> Password: <resume> <sent typed>"),
        ("app", f"echo noise >&2; {say(token='silent')}", None, "<sent silent>"),
    ],
    ids=["prompt", "ctrl-c", "prompt under the app", "silent under the app"],
)
def test_a_plugin_gets_the_terminal_only_when_it_needs_it(scripted, home, where, script, key, shown):
    scripted(echo, configs.plugin(home / "plugin", script, interactiveMode="IfAvailable"))
    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", IN_A_TERMINAL, where]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        output = b""
        try:
            while data := os.read(screen, 1000):
                output += data
                if key and b"Password:" in output:
                    os.write(screen, key.encode()) if isinstance(key, str) else process.send_signal(key)
                    key = None
        except OSError:  # how Linux reports the end of a terminal
            pass
    os.close(screen)
    assert " ".join(output.decode().split()) == shown


def test_an_oidc_token_works_until_it_expires_and_the_file_is_never_written(scripted, home):
    def oidc(expires):
        return {"auth-provider": {"name": "oidc", "config": {"id-token": configs.jwt(exp=expires)}}}

    assert token_sent(scripted(echo, oidc(2**32))[1]) == configs.jwt(exp=2**32)
    _, connection = scripted(echo, oidc(1))
    before = (home / ".kube/config").read_bytes()
    with pytest.raises(CredentialError, match="expired: run `kubectl"):
        token_sent(connection)
    assert (home / ".kube/config").read_bytes() == before


def test_a_token_file_is_read_again_after_401(scripted, home):
    _, connection = scripted(echo, {"tokenFile": configs.write(home / "token", "revoked\n")})
    connection.authenticate()
    configs.write(home / "token", "second\n")
    assert token_sent(connection) == "second"


def test_a_token_file_is_read_again_in_time_and_may_be_missing_for_a_moment(scripted, home, monkeypatch):
    monkeypatch.setattr(credentials, "_REREAD_SECONDS", 0)
    _, connection = scripted(echo, {"tokenFile": configs.write(home / "token", "first")})
    connection.authenticate()
    (home / "token").unlink()
    assert token_sent(connection) == "first"
    configs.write(home / "token", "second")
    assert token_sent(connection) == "second"


@pytest.fixture
def notices(monkeypatch):
    """With both fallbacks out of reach, only watchfiles can notice a change."""
    monkeypatch.setattr(renewal, "_RECHECK_SECONDS", 1000)
    monkeypatch.setattr(credentials, "_REREAD_SECONDS", 1000)
    return queue.Queue()


def wait_for_token(connection, token, folder):
    """Stirs the folder, since a change made just as the watch starts waits for the next activity there."""
    wait_for(lambda: (folder / "stir").touch() or token_sent(connection) == token)


def test_a_symlink_swap_renews_the_token(scripted, home, notices):
    def publish(token):
        """As the kubelet updates a projected volume."""
        configs.write(home / "volume" / token / "token", token)
        (home / "volume/..new").symlink_to(token)
        (home / "volume/..new").replace(home / "volume/..data")

    publish("first")
    (home / "volume/token").symlink_to("..data/token")
    _, connection = scripted(echo, {"tokenFile": str(home / "volume/token")})
    assert token_sent(connection) == "first"
    connection.watch_files(notices.put)
    for token in ("second", "third"):
        publish(token)
        wait_for_token(connection, token, home / "volume")
    assert notices.empty()


def test_a_replaced_kubeconfig_renews_credentials_but_never_moves_us(scripted, home, pki, notices):
    server, connection = scripted(echo, {"token": "first"})
    connection.watch_files(notices.put)
    here = {"server": server.url, "certificate-authority": str(pki.ca)}

    def replace(content):
        os.replace(configs.write(home / "new", content), home / ".kube/config")

    replace(configs.document(here, {"token": "second"}))
    wait_for_token(connection, "second", home / ".kube")

    rebuilt = here | {"certificate-authority": str(Authority(home, "other").certificate)}
    for content, notice in [
        (configs.document(here | {"server": server.url + "/other"}, {"token": "theirs"}), "another cluster"),
        ("{ broken", "cannot be used"),
        (configs.document(rebuilt, {"token": "theirs"}), "another cluster"),
        (json.dumps(configs.document(here, {"token": "second"}, current_context="prod")), "now prod"),
    ]:
        replace(content)
        assert notice in notices.get(timeout=90)
        assert token_sent(connection) == "second"
    assert {path for _, path, *_ in server.seen} == {"/version"}


def test_a_rotated_authority_file_is_taken_up(stack, open_connection, home, pki):
    authority = Authority(home, "next-ca")
    certificate, key = authority.issue("server", hosts=["127.0.0.1"])
    tls = servers.server_tls(SimpleNamespace(ca=authority.certificate, certificate=certificate, key=key))
    server = stack.enter_context(servers.Server(servers.Scripted, tls, script=echo))
    trusted = configs.write(home / "trusted.pem", pki.ca.read_bytes())
    connection = open_connection(server.url, trusted, {"token": "the-token"})
    with pytest.raises(TransportError, match="not trusted"):
        connection.get("/version")
    configs.write(home / "trusted.pem", pki.ca.read_bytes() + authority.certificate.read_bytes())
    connection._renewal.check()
    assert token_sent(connection) == "the-token"
