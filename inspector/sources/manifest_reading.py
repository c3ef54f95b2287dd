"""Reads static pod manifests by the kubelet's rules. Of its validation, only the common mistakes are repeated."""

import os
import re
import stat
import time
from collections.abc import Sequence
from typing import Any

import msgspec

from inspector.model.errors import InputError
from inspector.model.manifest import Manifest
from inspector.model.meta import Meta, Model
from inspector.snapshot.limits import LimitError
from inspector.snapshot.syntax.yaml_load import YAMLSyntaxError, load_yaml

SIZE_LIMIT = 10 << 20
_URL_SECONDS = 10
_TOO_LARGE = "larger than the kubelet's limit of 10 MiB"
_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_DOCUMENT_MARK = re.compile(r"^---(?:[ \t].*)?\r?$", re.MULTILINE)
_CONTENT = re.compile(r"^[ \t]*[^#%\s]", re.MULTILINE)


class _InvalidError(ValueError):
    pass


class _Variable(Model, frozen=True):
    value: str = ""


class _Port(Model, frozen=True):
    container_port: int = 0


class _Named(Model, frozen=True):
    name: str = ""


class _Container(_Named, frozen=True):
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[_Variable, ...] = ()
    ports: tuple[_Port, ...] = ()
    volume_mounts: tuple[_Named, ...] = ()


class _Spec(Model, frozen=True):
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    volumes: tuple[_Named, ...] = ()
    host_network: bool = False


class _Meta(_Named, frozen=True):
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Pod(Model, frozen=True):
    metadata: _Meta = _Meta()
    spec: _Spec = _Spec()


def read_folder(path: str, node: str) -> list[Manifest]:
    """Every regular file whose name does not begin with a dot, backups too. Like the kubelet, it also takes a file."""
    try:
        if not stat.S_ISDIR(os.stat(path).st_mode):
            paths = [path]
        else:
            paths = [os.path.join(path, name) for name in sorted(os.listdir(path), key=os.fsencode) if name[0] != "."]
    except OSError as error:
        raise InputError(f"cannot read the manifests in {path}: {error.strerror}") from None
    found = (_read_file(each, rank, node) for rank, each in enumerate(paths))
    return [manifest for manifest in found if manifest is not None]


def _read_file(path: str, rank: int, node: str) -> Manifest | None:
    blank = Manifest(Meta(os.fsencode(os.path.basename(path)).decode(errors="backslashreplace")), node, "file", rank)
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return None
        with open(path, "rb") as file:
            return _filled(blank, _document(file.read(SIZE_LIMIT + 1)))
    except PermissionError:
        # The kubelet, which runs as root, may well read it. Calling it invalid would be a guess.
        raise InputError(f"cannot read the manifest {path}: permission denied") from None
    except OSError as error:
        return msgspec.structs.replace(blank, error=error.strerror or "unreadable")
    except _InvalidError as error:
        return msgspec.structs.replace(blank, error=str(error))


def parse_headers(given: Sequence[str]) -> list[tuple[str, str]]:
    headers = [(name.strip(), value.strip()) for name, _, value in (each.partition(":") for each in given)]
    for name, value in headers:
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]+", value):
            raise InputError("--manifest-header must be NAME:VALUE, in printable ASCII")
    return headers


def public_url(url: str) -> str:
    """Without its password and query."""
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", url, flags=re.DOTALL)


def read_url(url: str, headers: list[tuple[str, str]], node: str) -> list[Manifest]:
    """A Pod or a PodList. An empty answer means no pods."""
    body, blank = _download(url, headers), Manifest(Meta(public_url(url)), node, "http")
    try:
        if not body:
            return []
        document = _document(body)
        if not isinstance(document, dict) or document.get("kind") != "PodList":
            return [_filled(blank, document)]
        items = document.get("items") or []
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise _InvalidError("items is not a list of pods")
        # Of two pods with one name in a list the first counts, and one invalid pod spoils them all.
        places = (Manifest(Meta(f"{blank.name}#{at + 1}"), node, "http", -at) for at in range(len(items)))
        pods = ({"apiVersion": "v1", "kind": "Pod"} | item for item in items)
        return [_filled(place, pod) for place, pod in zip(places, pods, strict=True)]
    except _InvalidError as error:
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


def _document(data: bytes) -> Any:
    """The kubelet reads the first YAML document, and ignores the rest."""
    if len(data) > SIZE_LIMIT:
        raise _InvalidError(_TOO_LARGE)
    try:
        text = data.decode("utf-8-sig")
        if text.lstrip().startswith("{"):
            return msgspec.json.decode(text)
        content = _CONTENT.search(_DOCUMENT_MARK.sub(lambda mark: " " * len(mark[0]), text))
        end = _DOCUMENT_MARK.search(text, content.end()) if content else None
        return load_yaml(text[: end.start()] if end else text)
    except UnicodeError:
        raise _InvalidError("not UTF-8 text") from None
    except YAMLSyntaxError as error:
        raise _InvalidError(f"line {error.line + 1}: {error}") from None
    except (msgspec.DecodeError, LimitError, RecursionError) as error:
        raise _InvalidError(str(error)) from None


def _filled(blank: Manifest, document: Any) -> Manifest:
    if not isinstance(document, dict) or (document.get("apiVersion"), document.get("kind")) != ("v1", "Pod"):
        raise _InvalidError("empty" if document is None else "not a Pod of apiVersion v1")
    try:
        document = _without_nulls(document)
        pod = msgspec.convert(document, _Pod)
    except (msgspec.ValidationError, RecursionError) as error:
        raise _InvalidError(str(error)) from None
    name, namespace = f"{pod.metadata.name}-{blank.node.lower()}", pod.metadata.namespace or "default"
    if len(name) > 253 or not re.fullmatch(rf"{_LABEL}(?:\.{_LABEL})*", name):
        raise _InvalidError("metadata.name is missing, or is not a lower-case DNS name")
    _check_label("metadata.namespace", namespace)
    _check_spec(pod.spec)
    return msgspec.structs.replace(blank, pod=f"{namespace}/{name}", spec=document["spec"])


def _check_spec(spec: _Spec) -> None:
    if not spec.containers:
        raise _InvalidError("spec.containers is empty")
    containers, volumes = spec.init_containers + spec.containers, {volume.name for volume in spec.volumes}
    if len({container.name for container in containers}) < len(containers):
        raise _InvalidError("two containers have one name")
    for container in containers:
        _check_label("a container's name", container.name)
        if not container.image:
            raise _InvalidError(f"container {container.name} has no image")
        for mount in container.volume_mounts:
            if mount.name not in volumes:
                raise _InvalidError(f"container {container.name} mounts {mount.name}, which is not in spec.volumes")


def _check_label(what: str, value: str) -> None:
    if len(value) > 63 or not re.fullmatch(_LABEL, value):
        raise _InvalidError(f"{what} is missing, or is not a lower-case DNS label")


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
