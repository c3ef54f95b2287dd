"""Which proxy to use, by the rules of kubectl and Go."""

import ipaddress
import os
from urllib.parse import unquote, urlsplit

from inspector.kube.kubeconfig import Target
from inspector.kube.scrub import remember
from inspector.model.errors import InputError

_DEFAULT_PORTS = {"http": 80, "https": 443}


def choose_proxy(target: Target) -> str:
    """The proxy's URL, or "". `proxy-url` always holds, and the environment never applies to loopback."""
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


def without_login(proxy: str) -> str:
    url = urlsplit(proxy)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"


def _environment_proxy(server: str) -> str:
    url = urlsplit(server)
    host, port = url.hostname or "", url.port or _DEFAULT_PORTS[url.scheme]
    proxy = _variable(f"{url.scheme}_proxy")
    exceptions = ["127.0.0.0/8", "::1", *_variable("no_proxy").lower().split(",")]
    if not proxy or host == "localhost" or any(_matches(entry.strip(), host, port) for entry in exceptions):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _matches(entry: str, host: str, port: int) -> bool:
    """Whether one entry of NO_PROXY covers the server: an address, a network or a domain, with or without a port."""
    if entry == "*":
        return True
    if entry.count(":") == 1 or "]:" in entry:
        entry = entry.removesuffix(f":{port}")
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        pass
    if entry.startswith((".", "*.")):  # only the subdomains
        return host.endswith(entry.removeprefix("*"))
    return bool(entry) and (host == entry or host.endswith(f".{entry}"))
