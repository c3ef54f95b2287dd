from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from inspector.kube.connection import connect
from inspector.kube.options import ConnectionOptions
from tests.kube import configs, servers
from tests.lab.certificates import Authority


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("pki"), "test-ca")
    certificate, key = authority.issue("server", hosts=["127.0.0.1"])
    return SimpleNamespace(ca=authority.certificate, certificate=certificate, key=key)


@pytest.fixture
def open_connection(stack, home):
    """open_connection(server, ca, user, **options) writes the default kubeconfig, and connects by it."""

    def open_connection(server, ca, user, **options):
        configs.write(
            home / ".kube/config", configs.document({"server": server, "certificate-authority": str(ca)}, user)
        )
        return stack.enter_context(closing(connect(ConnectionOptions(**options))))

    return open_connection


@pytest.fixture
def scripted(stack, pki, open_connection):
    """scripted(script, user) gives a TLS server that follows the script, and a connection to it."""

    def scripted(script, user=None, **options):
        server = stack.enter_context(servers.Server(servers.Scripted, servers.server_tls(pki), script=script))
        return server, open_connection(server.url, pki.ca, user or {"token": "canary-token"}, **options)

    return scripted
