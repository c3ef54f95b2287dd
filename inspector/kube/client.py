"""The connection pool of the `kubernetes` package's REST client, set up for one server and one client certificate.

Importing that package is slow, so only a command that talks to a cluster imports this module.
"""

import socket
import ssl
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from urllib3.connection import HTTPConnection
from urllib3.contrib.socks import SOCKSProxyManager

from inspector.kube.kubeconfig import Target
from inspector.kube.proxy import without_login
from inspector.kube.scrub import remember

_POOL_SIZE = 32
# As in client-go, a probe after 30 s of silence keeps a quiet watch open through a load balancer.
_KEEP_ALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), 30)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")  # macOS has the second in place of the first
    if hasattr(socket, name)
]


def make_pool(target: Target, proxy: str, tls: ssl.SSLContext | None) -> urllib3.PoolManager:
    """The pool for a server. `tls` alone decides whom to trust, and which certificate to show."""
    configuration = Configuration(host=target.server)
    configuration.verify_ssl = not target.cluster_entry.insecure_skip_tls_verify
    configuration.tls_server_name = target.cluster_entry.tls_server_name or None
    configuration.connection_pool_maxsize = _POOL_SIZE
    configuration.proxy = None  # it would take one from the environment, by other rules than kubectl's
    pool: urllib3.PoolManager = RESTClientObject(configuration).pool_manager
    settings = pool.connection_pool_kw
    settings["socket_options"] = [*HTTPConnection.default_socket_options, *_KEEP_ALIVE]
    settings["ssl_context"] = tls
    settings["ca_certs"] = None  # some releases name the public CAs here, and they would be trusted too
    return _through(proxy, settings, tls) if proxy else pool


def _through(proxy: str, settings: dict[str, Any], tls: ssl.SSLContext | None) -> urllib3.PoolManager:
    url = urlsplit(proxy)
    if url.scheme.startswith("socks5"):
        return SOCKSProxyManager(url._replace(scheme="socks5h").geturl(), **settings)  # the proxy resolves names
    headers = {}
    if url.username is not None:
        login = f"{unquote(url.username)}:{unquote(url.password or '')}"
        headers = urllib3.make_headers(proxy_basic_auth=login, proxy_basic_auth_encoding="utf-8")
        remember(headers["proxy-authorization"].removeprefix("Basic "))
    # kubectl checks an HTTPS proxy against the cluster's CA.
    return urllib3.ProxyManager(without_login(proxy), proxy_headers=headers, proxy_ssl_context=tls, **settings)
