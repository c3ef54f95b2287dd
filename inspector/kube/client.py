"""The `kubernetes` package's REST client, set up for one server and one client certificate."""

import base64
import importlib.util
import ipaddress
import os
import ssl
import sys
from typing import Any
from urllib.parse import unquote, urlsplit

from inspector.kube.kubeconfig import Target
from inspector.kube.scrub import remember
from inspector.model.errors import InputError

_POOL_SIZE = 32


def _defer_package_body(name: str) -> None:
    """Let a package's modules be imported, and run its `__init__` only when one of its own names is asked for.

    `import kubernetes` pulls in pydantic, requests and oauthlib, which the REST client does not need.
    """
    if name in sys.modules or not (spec := importlib.util.find_spec(name)) or not (loader := spec.loader):
        return
    package = importlib.util.module_from_spec(spec)

    def run_body(attribute: str) -> Any:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = run_body
    sys.modules[name] = package


for _package in ("kubernetes", "kubernetes.client", "kubernetes.utils"):
    _defer_package_body(_package)

from kubernetes.client.configuration import Configuration  # noqa: E402
from kubernetes.client.rest import RESTClientObject, should_bypass_proxies  # noqa: E402


def make_client(target: Target, proxy: str, tls: ssl.SSLContext | None) -> Any:
    address, headers = _proxy_settings(proxy)
    configuration = Configuration(
        host=target.server,
        retries=False,  # also stops redirects, which would lead around the gate
        verify_ssl=not target.cluster_entry.insecure_skip_tls_verify,
        tls_server_name=target.cluster_entry.tls_server_name or None,
        connection_pool_maxsize=_POOL_SIZE,
        proxy=address,
        no_proxy="",
        proxy_headers=headers,
        proxy_ssl_context=tls,  # kubectl checks an HTTPS proxy against the cluster's CA
    )
    configuration.keep_alive = True
    client = RESTClientObject(configuration)
    if tls:
        client.pool_manager.connection_pool_kw["ssl_context"] = tls
    return client


def choose_proxy(target: Target) -> str:
    """The proxy's URL by Go's rules, or "": `proxy-url` always holds, and the environment never applies to loopback."""
    proxy = target.cluster_entry.proxy_url or _environment_proxy(target.server)
    if not proxy:
        return ""
    try:
        url = urlsplit(proxy)
        remember(url.password, unquote(url.password or ""))
        if url.scheme in ("http", "https", "socks5", "socks5h") and url.hostname and url.port != 0:
            return proxy
    except ValueError:
        pass
    source = "proxy-url in the kubeconfig" if target.cluster_entry.proxy_url else "the proxy in the environment"
    raise InputError(f"{source} is not an http, https or socks5 URL")


def _environment_proxy(server: str) -> str:
    def variable(name: str) -> str:
        return os.environ.get(name.upper()) or os.environ.get(name, "")

    url = urlsplit(server)
    proxy = variable(f"{url.scheme}_proxy")
    if not proxy or _is_loopback(url.hostname or ""):
        return ""
    with_port = server if url.port else f"{url.scheme}://{url.netloc}:{443 if url.scheme == 'https' else 80}"
    if should_bypass_proxies(with_port, variable("no_proxy").replace("*.", ".")):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _proxy_settings(proxy: str) -> tuple[str, dict[str, str] | None]:
    url = urlsplit(proxy)
    if url.scheme.startswith("socks5"):
        return url._replace(scheme="socks5h").geturl(), None  # Go lets the proxy resolve names
    if url.username is None:
        return proxy, None
    pair = base64.b64encode(f"{unquote(url.username)}:{unquote(url.password or '')}".encode()).decode()
    remember(pair)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}", {"Proxy-Authorization": f"Basic {pair}"}
