import logging
import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from inspector.kube import kubeconfig, reviews
from inspector.kube.connection import connect
from inspector.kube.options import ConnectionOptions
from inspector.kube.proxy import choose_proxy
from inspector.kube.scrub import scrub
from inspector.model.errors import ClusterError, InputError
from tests.kube import configs

CLUSTER = {"server": "https://lab.example:6443"}
GOOD = configs.document(CLUSTER, {"token": "canary-token"})


def resolve(home, content, **options):
    configs.write(home / ".kube/config", content)
    return kubeconfig.resolve(ConnectionOptions(**options))


@pytest.fixture(autouse=True)
def service_account(home, monkeypatch):
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", home / "account")
    return home / "account"


def test_no_kubeconfig_is_explained(home):
    with pytest.raises(ClusterError, match=r"\.kube/config.*--demo"):
        kubeconfig.resolve(ConnectionOptions())
    with pytest.raises(InputError, match=r"missing does not exist.*--demo"):
        kubeconfig.resolve(ConnectionOptions(kubeconfig=str(home / "missing")))
    with pytest.raises(InputError, match="Is a directory"):
        kubeconfig.resolve(ConnectionOptions(kubeconfig=str(home)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD | {"current-context": ""}, "no current context.*Contexts: lab"),
        (GOOD | {"current-context": "gone"}, '"gone" does not exist.*Contexts: lab'),
        (GOOD | {"clusters": None}, 'cluster "lab", which no kubeconfig defines'),
        (GOOD | {"users": None}, 'user "lab", which no kubeconfig defines'),
        (GOOD | {"kind": "Pod"}, "not a kubeconfig"),
        (configs.document({}, {}), "has no server"),
        (configs.document(CLUSTER | {"tls-server-name": ".example"}, {}), "not a host name"),
        (configs.document({"server": "https://me:canary@[::1"}, {}), "not a URL"),
        (configs.document({"server": "https://host:canary"}, {}), "not a URL"),
        (configs.document(CLUSTER | {"certificate-authority-data": "canary!"}, {}), "not valid base64"),
        (configs.document(CLUSTER | {"certificate-authority": "-----canary"}, {}), "-data meant"),
        (configs.document(CLUSTER, {"token": ["canary"]}), r"users\[0\].user.token"),
        (configs.document(CLUSTER, {"client-certificate": "a"}), "no key"),
        ("token: canary\n\tx: [", "broken YAML at line 2"),
        ("a: !!int canary", "broken YAML"),
        ("canary", "not a valid kubeconfig"),
        ("a: &a [*a]", "nested too deeply"),
        ("[" * 100_000, "not a valid kubeconfig"),
        (b"a: caf\xe9 canary", "neither UTF-8 nor UTF-16"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_kubeconfig_is_explained_without_quoting_it(home, content, message):
    with pytest.raises(InputError, match=message) as caught:
        resolve(home, content)
    assert "canary" not in str(caught.value)


def test_the_target_names_things_and_shows_no_secret(home):
    content = configs.document(CLUSTER, {"tokenFile": "../token", "token": "canary-token"})
    content["contexts"][0]["context"]["namespace"] = "shop"
    options = {"server": "https://me:canary-word@lab.example/prefix/"}
    target = resolve(home, content, **options)
    assert (target.context, target.server, target.namespace) == ("lab", "https://lab.example/prefix", "shop")
    assert target.files == (str(home / ".kube/config"), str(home / "token"))
    assert "canary" not in repr((target, target.user_entry, ConnectionOptions(token="canary", **options)))
    assert kubeconfig.context_names(ConnectionOptions()) == ["lab"]


def test_a_kubeconfig_from_a_pipe_can_be_used_twice():
    reading, writing = os.pipe()
    os.write(writing, b"contexts: [{name: piped}]")
    os.close(writing)
    options = ConnectionOptions(kubeconfig=f"/dev/fd/{reading}")
    assert kubeconfig.context_names(options) == kubeconfig.context_names(options) == ["piped"]
    os.close(reading)


def test_in_a_pod_the_service_account_is_used_unless_a_kubeconfig_says_otherwise(
    api_lab, home, service_account, monkeypatch
):
    account = api_lab.service_account()
    configs.write(service_account / "token", account.token)
    configs.write(service_account / "namespace", "shop\n")
    shutil.copy(api_lab.ca, service_account / "ca.crt")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(api_lab.port))
    with closing(connect(ConnectionOptions())) as connection:
        assert (reviews.who_am_i(connection).username, connection.target.namespace) == (account.name, "shop")
    assert resolve(home, GOOD).server == CLUSTER["server"]


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("https://lab.example", "", True),
        ("https://lab.example", "other.example,ab.example", True),
        ("https://lab.example", "a, .example", False),
        ("https://lab.example", ".lab.example", True),
        ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", False),
        ("https://lab.example", "*.example", False),
        ("https://lab.example", "lab.example:443", False),
        ("https://lab.example:6443", "lab.example:443", True),
        ("https://192.0.2.7", "192.0.2.0/24", False),
        ("https://[::1]:6443", "", False),
        ("http://lab.example", "", False),
    ],
)
def test_the_environment_chooses_the_proxy(home, monkeypatch, server, no_proxy, proxied):
    monkeypatch.setenv("https_proxy", "proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert choose_proxy(resolve(home, GOOD, server=server)) == ("http://proxy.example:3128" if proxied else "")


def test_scrub_hides_what_looks_like_a_credential_and_leaves_words(pki):
    key, token = pki.key.read_text(), configs.jwt(sub="someone")
    text = f"{key} {token} Bearer abc123def456 https://me:word@host/ --token=hush ['--token', 'hush'] Basic information"
    assert scrub(text).split() == [
        *("<redacted>", "<redacted>", "Bearer", "<redacted>", "https://<redacted>@host/", "--token=<redacted>"),
        *("['--token',", "'<redacted>']", "Basic", "information"),
    ]


@pytest.mark.parametrize("to_file", [True, False])
def test_logging_and_warnings_are_scrubbed_and_stay_off_the_terminal(home, to_file):
    log = home / "debug.log"
    script = f"""
import logging, warnings
from inspector.kube import debug_log, scrub
debug_log.set_up_logging({str(log) if to_file else None!r})
scrub.remember("canary-token")
warnings.warn("careful canary-token")
logging.getLogger("urllib3").log({logging.ERROR}, "full \\x1b[2J", exc_info=ValueError("canary-token"))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert result.stdout + result.stderr == b""
    if to_file:
        text = log.read_text()
        assert all(part in text for part in ("careful <redacted>", r"full \x1b[2J", "ValueError: <redacted>"))
        assert log.stat().st_mode & 0o077 == 0


def test_on_windows_the_first_home_with_a_kubeconfig_counts(home, monkeypatch):
    configs.write(home / "drive/me/.kube/config", GOOD)
    variables = {"HOMEDRIVE": f"{home}/drive", "HOMEPATH": "/me", "USERPROFILE": str(home)}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        folder = kubeconfig.kube_folder()
    assert folder == str(home / "drive/me/.kube")
