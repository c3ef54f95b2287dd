"""Real kubectl and our command get the same files, flags and environment, and must end up as the same user."""

import json
import logging
import os
import shutil
import subprocess
import traceback
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest
import yaml

from inspector.cli.common import given_options
from inspector.cli.doctor import doctor
from inspector.kube.connection import connect
from inspector.kube.reviews import who_am_i
from inspector.model.errors import InspectorError
from tests.kube import configs, servers
from tests.kube.configs import V1, data, document, say
from tests.lab import command, objects

CANARY = "canary-7f3a9c1e5b"
FAILS = None


@pytest.fixture(scope="module")
def cast(api_lab):
    """The users and proxies that all cases share."""
    lab = api_lab
    with ExitStack() as stack:

        def serve(*arguments, **settings):
            return stack.enter_context(servers.Server(*arguments, **settings))

        yield SimpleNamespace(
            lab=lab,
            ann=lab.user(objects.rule("impersonate", "users groups")),
            bob=lab.user(),
            cat=lab.certificate_user(groups=["on-call"]),
            admin=lab.admin,
            proxy=serve(servers.ConnectProxy, upstream=lab.port, login=f"me:{CANARY}/@"),
            tls_proxy=serve(servers.ConnectProxy, servers.server_tls(lab), upstream=lab.port, login=None),
            socks=serve(servers.SocksProxy, upstream=lab.port),
            prefixed=serve(servers.Scripted, servers.server_tls(lab), script=servers.strip_prefix(lab, "/k8s/c-1")),
            plain=serve(servers.Scripted, script=servers.strip_prefix(lab, "")),
            nowhere=serve(servers.Scripted, script=lambda request: request.drop()),
        )


@dataclass
class Setup:
    """What a case arranges. The methods return self, so that a case is one expression."""

    cast: SimpleNamespace
    folder: object
    flags: list = field(default_factory=list)
    env: dict = field(default_factory=dict)

    def __getattr__(self, name):
        return getattr(self.cast, name)

    def document(self, user=None, cluster=None, name="lab", **changes):
        entry = {"server": self.lab.server, "certificate-authority-data": data(self.lab.ca)} | (cluster or {})
        entry = {key: value for key, value in entry.items() if value is not None}
        return document(entry, {"token": self.ann.token} if user is None else user, name, **changes)

    def config(self, *arguments, **changes):
        return self.files(self.document(*arguments, **changes))

    def files(self, *contents):
        """Each in a folder of its own. None is a file that does not exist."""
        paths = [self.folder / f"folder-{index}" / "config" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            if content is not None:
                configs.write(path, content)
        return self.set(KUBECONFIG=os.pathsep.join(map(str, paths)))

    def file(self, name, content):
        return configs.write(self.folder / name, content)

    def plugin(self, script, **settings):
        return configs.plugin(self.folder / "plugin", script, **settings)

    def set(self, **env):
        self.env |= env
        return self

    def pass_(self, *flags):
        self.flags += map(str, flags)
        return self

    def two(self):
        return self.files(self.document(name="a"), self.document({"token": self.bob.token}, name="b"))

    def certificate(self):
        return {"client-certificate-data": data(self.cat.certificate), "client-key-data": data(self.cat.key)}

    def via(self, proxy):
        return self.config(cluster={"server": "https://lab.example", "proxy-url": proxy})


def login(proxy, password=f"{CANARY}%2F%40"):
    return f"me:{password}@127.0.0.1:{proxy.port}"


def split_across_folders(s, user):
    """The user comes from another folder than the cluster, and its paths are relative to its own file."""
    (s.folder / "folder-1").mkdir(exist_ok=True)
    shutil.copy(s.cat.certificate, s.folder / "folder-1" / "cat.crt")
    shutil.copy(s.cat.key, s.folder / "folder-1" / "cat.key")
    s.file("folder-0/ca.crt", s.lab.ca.read_text())
    cluster = {"certificate-authority-data": None, "certificate-authority": "ca.crt"}
    return s.files(s.document(cluster=cluster, users=[]), {"users": [{"name": "lab", "user": user}]})


def relative_plugin(s):
    user = configs.plugin(s.folder / "folder-1/bin/plugin", say(token=s.bob.token), command="./bin/plugin")
    return split_across_folders(s, user)


def plugin_inputs(s):
    """Gives a token only if arguments, environment, working folder and cluster details are as kubectl passes them."""
    checks = [
        '[ "$1" = "a b" ]',
        '[ "$GIVEN" = yes ]',
        f'[ "$(pwd -P)" = "{s.folder.resolve()}" ]',
        *(
            f'printf %s "$KUBERNETES_EXEC_INFO" | tr -d " " | grep -qF \'{part}\''
            for part in ('"interactive":false', f'"certificate-authority-data":"{data(s.lab.ca)}"', '{"audience":"x"}')
        ),
    ]
    user = s.plugin(
        " && ".join([*checks, say(token=s.bob.token)]),
        args=["a b"],
        env=[{"name": "GIVEN", "value": "yes"}],
        provideClusterInfo=True,
    )
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}
    return s.config(user, {"extensions": [extension]})


def twice(s, section):
    config = s.document()
    return s.files(config | {section: config[section] * 2})


NO_CA = {"certificate-authority-data": None}
BETA = f"{V1}beta1"

# name: (who both must be, the arrangement)
CASES = {
    "token": ("ann", lambda s: s.config()),
    "default location": ("ann", lambda s: s.file(".kube/config", s.document()) and s.set(KUBECONFIG="")),
    "flag beats KUBECONFIG": (
        "bob",
        lambda s: s.config().pass_("--kubeconfig", s.file("other", s.document({"token": s.bob.token}))),
    ),
    "missing --kubeconfig": (FAILS, lambda s: s.config().pass_("--kubeconfig", s.folder / "missing")),
    "first current-context wins": ("ann", lambda s: s.two()),
    "missing, empty and contextless files": (
        "bob",
        lambda s: s.files(None, "", s.document(name="a", current_context=""), s.document({"token": s.bob.token})),
    ),
    "first definition wins whole": ("ann", lambda s: s.files(s.document(), s.document(s.certificate()))),
    "--context": ("bob", lambda s: s.two().pass_("--context", "b")),
    "--user and --cluster": ("bob", lambda s: s.two().pass_("--user", "b", "--cluster", "b")),
    "unknown --context": (FAILS, lambda s: s.two().pass_("--context", "c")),
    "unknown --user": (FAILS, lambda s: s.two().pass_("--user", "c")),
    "unknown --cluster": (FAILS, lambda s: s.two().pass_("--cluster", "c")),
    "UTF-16": ("ann", lambda s: s.files(yaml.safe_dump(s.document()).encode("utf-16"))),
    "BOM and CRLF": ("ann", lambda s: s.files(yaml.safe_dump(s.document()).replace("\n", "\r\n").encode("utf-8-sig"))),
    "JSON with tabs": ("ann", lambda s: s.files(json.dumps(s.document(), indent="\t"))),
    "unknown fields and nulls": ("ann", lambda s: s.config({"token": s.ann.token, "exec": None, "new": 1}, new=[1])),
    "a name twice in one file": (FAILS, lambda s: twice(s, "users")),
    "broken YAML": (FAILS, lambda s: s.files(f"users:\n- user: {{token: {CANARY}\n  ]")),
    "malformed user": (FAILS, lambda s: s.config([{"token": CANARY}])),
    "undefined user": (FAILS, lambda s: s.config(users=None)),
    "inline certificate": ("cat", lambda s: s.config(s.certificate())),
    "relative certificate": (
        "cat",
        lambda s: split_across_folders(s, {"client-certificate": "cat.crt", "client-key": "cat.key"}),
    ),
    "certificate flags": (
        "cat",
        lambda s: s.config({}).pass_("--client-certificate", s.cat.certificate, "--client-key", s.cat.key),
    ),
    "certificate beside token": ("cat", lambda s: s.config(s.certificate() | {"token": s.ann.token})),
    "key of another certificate": (FAILS, lambda s: s.config(s.certificate() | {"client-key-data": data(s.lab.key)})),
    "empty CA data beside a CA file": (
        "ann",
        lambda s: s.config(cluster={"certificate-authority-data": "", "certificate-authority": str(s.lab.ca)}),
    ),
    "CA data beside a CA file": (FAILS, lambda s: s.config(cluster={"certificate-authority": str(s.lab.ca)})),
    "no CA": (FAILS, lambda s: s.config(cluster=NO_CA)),
    "system CAs": ("ann", lambda s: s.config(cluster=NO_CA).set(SSL_CERT_FILE=s.lab.ca)),
    "wrong CA flag": (FAILS, lambda s: s.config().pass_("--certificate-authority", s.lab.client_ca.certificate)),
    "server's own certificate as CA": ("ann", lambda s: s.config().pass_("--certificate-authority", s.lab.certificate)),
    "insecure beside a CA": (FAILS, lambda s: s.config(cluster={"insecure-skip-tls-verify": True})),
    "insecure flag drops the CA": ("ann", lambda s: s.config().pass_("--insecure-skip-tls-verify")),
    "tls-server-name": ("ann", lambda s: s.config(cluster={"tls-server-name": "lab.example"})),
    "wrong --tls-server-name": (FAILS, lambda s: s.config().pass_("--tls-server-name", "other.example")),
    "--server drops tls-server-name": (
        "ann",
        lambda s: s.config(cluster={"tls-server-name": "other.example"}).pass_("--server", s.lab.server + "/"),
    ),
    "flags alone": (
        "bob",
        lambda s: s.pass_(
            *("--server", s.lab.server, "--token", s.bob.token),
            *("--certificate-authority", s.lab.ca, "--request-timeout", "1m"),
        ),
    ),
    "wrong token": (FAILS, lambda s: s.config({"token": CANARY})),
    "token with a line break": (FAILS, lambda s: s.config({"token": f"{CANARY}\n{CANARY}"})),
    "tokenFile beats token": (
        "bob",
        lambda s: s.config({"token": s.ann.token, "tokenFile": s.file("token", s.bob.token + "\n")}),
    ),
    "missing tokenFile": (FAILS, lambda s: s.config({"tokenFile": "missing"})),
    "missing tokenFile beside token": ("ann", lambda s: s.config({"token": s.ann.token, "tokenFile": "missing"})),
    "tokenFile beats --token": (
        "bob",
        lambda s: s.config({"tokenFile": s.file("token", s.bob.token)}).pass_("--token", s.ann.token),
    ),
    "--token and certificate": ("cat", lambda s: s.config(s.certificate()).pass_("--token", s.ann.token)),
    "--as and --as-group": ("zoë", lambda s: s.config().pass_("--as", "zoë", "--as-group", "a", "--as-group", "b")),
    "--as-group over as-groups": (
        "eve",
        lambda s: s.config({"token": s.ann.token, "as": "eve", "as-groups": ["a"]}).pass_("--as-group", "b"),
    ),
    "as, with uid and extra": (
        "eve",
        lambda s: s.config({"token": s.admin.token, "as": "eve", "as-uid": "7", "as-user-extra": {"a/b": ["1", "2"]}}),
    ),
    "--as-group alone": (FAILS, lambda s: s.config().pass_("--as-group", "a")),
    "--as without the right": (FAILS, lambda s: s.config({"token": s.bob.token}).pass_("--as", "eve")),
    "no token over plain HTTP": (FAILS, lambda s: s.config(cluster={"server": s.plain.url})),
    "no scheme is plain HTTP": (FAILS, lambda s: s.config(cluster={"server": f"127.0.0.1:{s.plain.port}"})),
    "URL prefix": ("ann", lambda s: s.config(cluster={"server": s.prefixed.url + "/k8s/c-1"})),
    "proxy-url with a password, despite NO_PROXY": (
        "ann",
        lambda s: s.via(f"http://{login(s.proxy)}").set(NO_PROXY="*"),
    ),
    "wrong proxy password": (FAILS, lambda s: s.via(f"http://{login(s.proxy, CANARY)}")),
    "HTTPS proxy": ("ann", lambda s: s.via(s.tls_proxy.url)),
    "SOCKS proxy": ("ann", lambda s: s.via(f"socks5://127.0.0.1:{s.socks.port}")),
    "HTTPS_PROXY without a scheme": ("ann", lambda s: s.via(None).set(HTTPS_PROXY=login(s.proxy))),
    "HTTPS_PROXY skips loopback": ("ann", lambda s: s.config().set(HTTPS_PROXY=s.nowhere.url, ALL_PROXY=s.nowhere.url)),
    "plugin inputs": ("bob", plugin_inputs),
    "relative plugin": ("bob", relative_plugin),
    "v1beta1 plugin": (
        "bob",
        lambda s: s.config(s.plugin(say(BETA, token=s.bob.token), apiVersion=BETA, interactiveMode=None)),
    ),
    "plugin certificate beside its token": (
        "cat",
        lambda s: s.config(
            s.plugin(
                say(
                    token=s.bob.token,
                    clientCertificateData=s.cat.certificate.read_text(),
                    clientKeyData=s.cat.key.read_text(),
                )
            )
        ),
    ),
    "--token skips the plugin": ("ann", lambda s: s.config(s.plugin("exit 1")).pass_("--token", s.ann.token)),
    "failing plugin": (FAILS, lambda s: s.config(s.plugin(f"{say(token=CANARY)}; echo {CANARY} >&2; exit 1"))),
    "missing plugin": (FAILS, lambda s: s.config(s.plugin("", command="no-such-plugin"))),
    "plugin prints a bare token": (FAILS, lambda s: s.config(s.plugin(f"echo {CANARY}"))),
    "plugin of another version": (FAILS, lambda s: s.config(s.plugin(say(BETA, token=s.bob.token)))),
    "v1 plugin without interactiveMode": (
        FAILS,
        lambda s: s.config(s.plugin(say(token=s.bob.token), interactiveMode=None)),
    ),
    "plugin needs a terminal": (FAILS, lambda s: s.config(s.plugin(say(token=s.bob.token), interactiveMode="Always"))),
    "removed auth-provider": (
        FAILS,
        lambda s: s.config({"auth-provider": {"name": "gcp", "config": {"access-token": CANARY}}}),
    ),
}


# Starting the command for every case takes a minute, so the quick suite does that for these only.
QUICK = ("flags alone", "inline certificate", "failing plugin", "insecure flag drops the CA")


def check_against_kubectl(case, setup, cwd, identity, output):
    """`identity` is None where we failed, and `output` is all that we wrote."""
    who, cast = CASES[case][0], setup.cast
    # KUBERNETES_MASTER replaces kubectl's last resort, localhost:8080.
    env = command.environment(setup.env | {"KUBERNETES_MASTER": cast.nowhere.url})
    arguments = [cast.lab.bin / "kubectl", "auth", "whoami", "-o", "json", *setup.flags]
    theirs = subprocess.run(arguments, input="", capture_output=True, text=True, env=env, cwd=cwd, timeout=240)
    if who is FAILS:
        assert (identity, theirs.returncode) == (None, 1)
    else:
        assert theirs.returncode == 0, theirs.stderr
        expected = json.loads(theirs.stdout)["status"]["userInfo"]
        assert expected["username"] == (getattr(cast, who).name if hasattr(cast, who) else who)
        assert identity == {"username": expected["username"], "groups": expected["groups"]}, output
    key_line = cast.cat.key.read_text().splitlines()[1]
    for secret in (CANARY, cast.ann.token, cast.bob.token, cast.admin.token, key_line):
        assert secret not in output


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[] if case in QUICK else pytest.mark.slow) for case in CASES]
)
def test_the_command(case, cast, home, cli, tmp_path):
    setup, log = CASES[case][1](Setup(cast, home)), home / "debug.log"
    ours = cli("doctor", "-o", "json", "--log-file", log, *setup.flags, env=setup.env | {"TMPDIR": tmp_path}, cwd=home)
    identity = json.loads(ours.stdout or "{}").get("identity")
    check_against_kubectl(case, setup, home, identity, ours.stdout + ours.stderr + log.read_text())
    assert (ours.returncode, ours.stderr) == (0, "") if identity else ours.returncode in (2, 3)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("case", [case for case in CASES if case not in QUICK])
def test_the_flags_and_the_connection(case, cast, home, monkeypatch, caplog):
    setup = CASES[case][1](Setup(cast, home))
    for name, value in setup.env.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(home)
    caplog.set_level(logging.DEBUG)
    options = given_options(doctor.make_context("doctor", list(setup.flags)))
    try:
        with closing(connect(options.connection)) as connection:
            found, failure = who_am_i(connection), ""
    except InspectorError as error:
        found, failure = None, "".join(traceback.format_exception(error))
    identity = found and {"username": found.username, "groups": list(found.groups)}
    check_against_kubectl(case, setup, home, identity, failure + caplog.text)
