"""Reads manifests from a URL as the kubelet does. No message holds a password or a query."""

import re
import time
from collections.abc import Sequence

import msgspec

from inspector.model.errors import InputError
from inspector.model.manifest import Manifest
from inspector.model.meta import Meta
from inspector.model.urls import public_url
from inspector.sources.manifests.parsing import SIZE_LIMIT, InvalidManifestError, first_document, with_pod

_URL_SECONDS = 10


def parse_headers(given: Sequence[str]) -> list[tuple[str, str]]:
    headers = [(name.strip(), value.strip()) for name, _, value in (each.partition(":") for each in given)]
    for name, value in headers:
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]+", value):
            raise InputError("--manifest-header must be NAME:VALUE, in printable ASCII")
    return headers


def read_url(url: str, headers: list[tuple[str, str]], node: str) -> list[Manifest]:
    """A Pod or a PodList. An empty answer means no pods."""
    body, blank = _download(url, headers), Manifest(Meta(public_url(url)), node, "http")
    try:
        if not body:
            return []
        document = first_document(body)
        if not isinstance(document, dict) or document.get("kind") != "PodList":
            return [with_pod(blank, document)]
        items = document.get("items") or []
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise InvalidManifestError("items is not a list of pods")
        # Of two pods with one name in a list the first counts, and one invalid pod spoils them all.
        places = (Manifest(Meta(f"{blank.name}#{at + 1}"), node, "http", -at) for at in range(len(items)))
        pods = ({"apiVersion": "v1", "kind": "Pod"} | item for item in items)
        return [with_pod(place, pod) for place, pod in zip(places, pods, strict=True)]
    except InvalidManifestError as error:
        return [msgspec.structs.replace(blank, error=str(error))]


def _download(url: str, headers: list[tuple[str, str]]) -> bytes:
    from urllib.parse import unquote

    import urllib3

    failure, deadline = f"cannot read the manifests at {public_url(url)}", time.monotonic() + _URL_SECONDS
    try:
        sent = urllib3.HTTPHeaderDict(headers)
        if (login := urllib3.util.parse_url(url).auth) and "Authorization" not in sent:
            sent.update(urllib3.make_headers(basic_auth=unquote(login), basic_auth_encoding="utf-8"))
        with urllib3.PoolManager(retries=False, timeout=_URL_SECONDS) as pool:
            response = pool.request("GET", url, headers=sent, redirect=False, preload_content=False)
            if response.status != 200:
                redirect = ", and redirects are not followed" if 300 <= response.status < 400 else ""
                raise InputError(f"{failure}: the answer is {response.status}{redirect}")
            body = bytearray()
            while len(body) <= SIZE_LIMIT and (piece := response.read1(1 << 16)):
                body += piece
                if time.monotonic() > deadline:
                    raise InputError(f"{failure}: no whole answer in {_URL_SECONDS}s")
            response.close()
            return bytes(body)
    except (urllib3.exceptions.LocationValueError, UnicodeError):
        raise InputError(f"{failure}: it is not a valid URL") from None
    except urllib3.exceptions.HTTPError as error:
        # Their own text may quote the whole URL.
        cause = error.__cause__ or error.__context__
        raise InputError(f"{failure}: {cause if isinstance(cause, OSError) else type(error).__name__}") from None
