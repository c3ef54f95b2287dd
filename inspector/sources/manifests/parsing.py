"""From bytes to a Manifest. Of the kubelet's validation, only the common mistakes are repeated."""

import re
from typing import Any

import msgspec

from inspector.files.limits import LimitError
from inspector.files.syntax.yaml_load import YAMLSyntaxError, load_dialect
from inspector.model.decode import without_nulls
from inspector.model.manifest import Manifest
from inspector.model.meta import Model
from inspector.model.text import decode_text
from inspector.sources.manifests.go_yaml import plain_value

SIZE_LIMIT = 10 << 20
_TOO_LARGE = "larger than the kubelet's limit of 10 MiB"
_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_DOCUMENT_MARK = re.compile(r"^---(?:[ \t].*)?\r?$", re.MULTILINE)
_CONTENT = re.compile(r"^[ \t]*[^#%\s]", re.MULTILINE)


class InvalidError(ValueError):
    pass


# Fields that nothing reads are here to have their types checked.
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


def first_document(data: bytes) -> Any:
    """The kubelet reads the first YAML document, and ignores the rest."""
    if len(data) > SIZE_LIMIT:
        raise InvalidError(_TOO_LARGE)
    try:
        text = decode_text(data)
        if text.lstrip().startswith("{"):
            return msgspec.json.decode(text)
        content = _CONTENT.search(_DOCUMENT_MARK.sub(lambda mark: " " * len(mark[0]), text))
        end = _DOCUMENT_MARK.search(text, content.end()) if content else None
        return load_dialect(text[: end.start()] if end else text, plain_value, unique_keys=False)
    except UnicodeError:
        raise InvalidError("not UTF-8 text") from None
    except YAMLSyntaxError as error:
        raise InvalidError(f"line {error.line + 1}: {error}") from None
    except (msgspec.DecodeError, LimitError, RecursionError) as error:
        raise InvalidError(str(error)) from None


def filled(blank: Manifest, document: Any) -> Manifest:
    if not isinstance(document, dict) or (document.get("apiVersion"), document.get("kind")) != ("v1", "Pod"):
        raise InvalidError("empty" if document is None else "not a Pod of apiVersion v1")
    try:
        document = without_nulls(document)
        pod = msgspec.convert(document, _Pod)
    except (msgspec.ValidationError, RecursionError) as error:
        raise InvalidError(str(error)) from None
    name, namespace = f"{pod.metadata.name}-{blank.node.lower()}", pod.metadata.namespace or "default"
    if len(name) > 253 or not re.fullmatch(rf"{_LABEL}(?:\.{_LABEL})*", name):
        raise InvalidError("metadata.name is missing, or is not a lower-case DNS name")
    _check_label("metadata.namespace", namespace)
    _check_spec(pod.spec)
    return msgspec.structs.replace(blank, pod=f"{namespace}/{name}", spec=document["spec"])


def _check_spec(spec: _Spec) -> None:
    if not spec.containers:
        raise InvalidError("spec.containers is empty")
    containers, volumes = spec.init_containers + spec.containers, {volume.name for volume in spec.volumes}
    if len({container.name for container in containers}) < len(containers):
        raise InvalidError("two containers have one name")
    for container in containers:
        _check_label("a container's name", container.name)
        if not container.image:
            raise InvalidError(f"container {container.name} has no image")
        for mount in container.volume_mounts:
            if mount.name not in volumes:
                raise InvalidError(f"container {container.name} mounts {mount.name}, which is not in spec.volumes")


def _check_label(what: str, value: str) -> None:
    if len(value) > 63 or not re.fullmatch(_LABEL, value):
        raise InvalidError(f"{what} is missing, or is not a lower-case DNS label")
