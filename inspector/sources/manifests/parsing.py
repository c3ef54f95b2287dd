"""From bytes to a Manifest. Of the kubelet's validation, only the common mistakes are repeated."""

import re
from typing import Any

import msgspec
import yaml

from inspector.files.limits import LimitError
from inspector.model.decode import without_nulls
from inspector.model.manifest import Manifest
from inspector.model.meta import Model
from inspector.model.text import decode_text, why_not_text
from inspector.sources.manifests.go_yaml import load_first_document

SIZE_LIMIT = 10 << 20
_TOO_LARGE = "larger than the kubelet's limit of 10 MiB"
_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"


class InvalidManifestError(ValueError):
    """No kubelet would accept this manifest."""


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
    """What the kubelet reads of a file. Like the kubelet, it takes text that begins with a brace for JSON."""
    if len(data) > SIZE_LIMIT:
        raise InvalidManifestError(_TOO_LARGE)
    try:
        text = decode_text(data)
        if text.lstrip().startswith("{"):
            return msgspec.json.decode(text)
        return load_first_document(text)
    except UnicodeDecodeError as error:
        raise InvalidManifestError(why_not_text(error)) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidManifestError(f"line {line}: {error.problem} {error.context or ''}".strip()) from None
    except yaml.YAMLError:
        raise InvalidManifestError("it holds a control character") from None
    except (msgspec.DecodeError, LimitError, RecursionError) as error:
        raise InvalidManifestError(str(error)) from None
    except (ValueError, KeyError, AttributeError, TypeError):
        raise InvalidManifestError("a value does not fit its tag") from None


def with_pod(blank: Manifest, document: Any) -> Manifest:
    """The manifest with the pod that the document defines."""
    if not isinstance(document, dict) or (document.get("apiVersion"), document.get("kind")) != ("v1", "Pod"):
        raise InvalidManifestError("empty" if document is None else "not a Pod of apiVersion v1")
    try:
        document = without_nulls(document)
        pod = msgspec.convert(document, _Pod)
    except (msgspec.ValidationError, RecursionError) as error:
        raise InvalidManifestError(str(error)) from None
    name, namespace = f"{pod.metadata.name}-{blank.node.lower()}", pod.metadata.namespace or "default"
    if len(name) > 253 or not re.fullmatch(rf"{_LABEL}(?:\.{_LABEL})*", name):
        raise InvalidManifestError("metadata.name is missing, or is not a lower-case DNS name")
    _check_label("metadata.namespace", namespace)
    _check_spec(pod.spec)
    return msgspec.structs.replace(blank, pod=f"{namespace}/{name}", spec=document["spec"])


def _check_spec(spec: _Spec) -> None:
    if not spec.containers:
        raise InvalidManifestError("spec.containers is empty")
    containers, volumes = spec.init_containers + spec.containers, {volume.name for volume in spec.volumes}
    if len({container.name for container in containers}) < len(containers):
        raise InvalidManifestError("two containers have one name")
    for container in containers:
        _check_label("a container's name", container.name)
        if not container.image:
            raise InvalidManifestError(f"container {container.name} has no image")
        for mount in container.volume_mounts:
            if mount.name not in volumes:
                raise InvalidManifestError(
                    f"container {container.name} mounts {mount.name}, which is not in spec.volumes"
                )


def _check_label(what: str, value: str) -> None:
    if len(value) > 63 or not re.fullmatch(_LABEL, value):
        raise InvalidManifestError(f"{what} is missing, or is not a lower-case DNS label")
