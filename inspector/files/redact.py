"""Takes out of an object what may be a credential, and nothing that a table or a finding reads."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, partial
from typing import Any

from msgspec import inspect

from inspector.model.certificate_request import reduced_request
from inspector.model.errors import InspectorError
from inspector.model.kinds import KINDS, OWN_GROUP, AnyKind
from inspector.model.node import CONTROLLER_MANAGED_ATTACH
from inspector.model.redaction import METADATA, REDACTED, Hide, Redaction
from inspector.model.secrets import mask_messages, mask_secrets
from inspector.model.urls import masked_url

WHAT_REMAINS = "Redacted. It still holds names, labels, addresses, and messages with their secrets masked."


def alternatives(shapes: Iterable[inspect.Type]) -> Iterator[inspect.Type]:
    """The types that a value may have, with unions spread out."""
    for shape in shapes:
        if isinstance(shape, inspect.Metadata):
            yield from alternatives([shape.type])
        elif isinstance(shape, inspect.UnionType):
            yield from alternatives(shape.types)
        else:
            yield shape


def fields_of(shapes: Iterable[inspect.Type]) -> dict[str, list[inspect.Type]]:
    """The fields of those types that are structs, by their names in JSON."""
    fields: dict[str, list[inspect.Type]] = {}
    for shape in alternatives(shapes):
        if isinstance(shape, inspect.StructType):
            for field in shape.fields:
                fields.setdefault(field.encode_name, []).append(field.type)
    return fields


def _declared_annotations() -> set[str]:
    """The annotations that the model's structs name as fields."""
    metadata = fields_of(inspect.multi_type_info([kind.struct for kind in KINDS]))["metadata"]
    return set(fields_of(fields_of(metadata)["annotations"]))


_CLUSTER_API = (
    "cluster-name",
    "cluster-namespace",
    "machine",
    "owner-kind",
    "owner-name",
    "paused",
    "skip-remediation",
)
_MACHINE_CONFIG = ("currentConfig", "desiredConfig", "desiredDrain", "lastAppliedDrain", "state")
# An annotation that is read from a plain mapping, as a Node's are, must be listed here.
KEPT_ANNOTATIONS = frozenset(
    {
        *_declared_annotations(),
        CONTROLLER_MANAGED_ATTACH,
        "alpha.kubernetes.io/provided-node-ip",
        "cluster-autoscaler.kubernetes.io/scale-down-disabled",
        *(f"cluster.x-k8s.io/{name}" for name in _CLUSTER_API),
        "csi.volume.kubernetes.io/nodeid",
        "deprecated.daemonset.template.generation",
        "endpoints.kubernetes.io/last-change-trigger-time",
        "karpenter.sh/do-not-disrupt",
        "karpenter.sh/nodeclaim-termination-timestamp",
        "kubeadm.alpha.kubernetes.io/cri-socket",
        "kubernetes.io/config.seen",
        *(f"machineconfiguration.openshift.io/{name}" for name in _MACHINE_CONFIG),
        "node.alpha.kubernetes.io/ttl",
        "pv.kubernetes.io/bind-completed",
        "pv.kubernetes.io/bound-by-controller",
        "pv.kubernetes.io/migrated-to",
        "pv.kubernetes.io/provisioned-by",
        "storage.alpha.kubernetes.io/migrated-plugins",
        "storageclass.kubernetes.io/is-default-class",
        "volume.beta.kubernetes.io/storage-class",
        "volume.beta.kubernetes.io/storage-provisioner",
        "weave.works/kured-reboot-in-progress",
    }
)
_DRIVER_KEYS = frozenset(
    {
        "csi.storage.k8s.io/fstype",
        "csi.storage.k8s.io/pv/name",
        "csi.storage.k8s.io/pvc/name",
        "csi.storage.k8s.io/pvc/namespace",
        "devicePath",
        "DevicePath",
        "fsType",
        "LUN",
        "partition",
        "storage.kubernetes.io/csiProvisionerIdentity",
    }
)
_PLAIN_MOUNT_OPTION = re.compile(
    r"[\w-]{1,24}|(?:(?:nfs|minor)?vers(?:ion)?|[rw]size|timeo|retrans|actimeo|nconnect|port|proto|sec|[ug]id"
    r"|(?:dir|file)_mode|cache|lookupcache|local_lock)=[\w.]{1,16}"
)


def redact_as(kind: AnyKind, document: dict[str, Any]) -> dict[str, Any]:
    """A redacted copy, which shares its untouched parts with the original. Keys stay, to show what was there."""
    identity = {key: document[key] for key in ("apiVersion", "kind") if key in document}
    kind = kind.part_of or kind
    if kind.redaction is None or kind.trimmed:
        document = identity | _declared_part(document, shapes_of(kind))
    redacted: dict[str, Any] = _apply({"metadata": METADATA, **(kind.redaction or {})}, document)
    # These two are most of an object, and are written by its owner, not by the programs that report errors.
    kept = {key: redacted[key] for key in ("metadata", "spec") if key in redacted}
    reported: dict[str, Any] = mask_messages(redacted | dict.fromkeys(kept))
    return reported | kept


@cache
def shapes_of(kind: AnyKind) -> tuple[inspect.Type, ...]:
    """The kind's struct, and those of its parts, which are read from the same saved objects."""
    return inspect.multi_type_info([kind.struct, *(part.struct for part in KINDS if part.part_of is kind)])


def _declared_part(value: Any, shapes: Iterable[inspect.Type]) -> Any:
    """The value without the fields that none of the types declares."""
    if not isinstance(value, dict | list):
        return value
    shapes = list(alternatives(shapes))
    if any(isinstance(shape, inspect.AnyType) for shape in shapes):
        return value
    if isinstance(value, list):
        item_shapes = [shape.item_type for shape in shapes if isinstance(shape, inspect.CollectionType)]
        return [_declared_part(item, item_shapes) for item in value] if item_shapes else []
    if value_shapes := [shape.value_type for shape in shapes if isinstance(shape, inspect.DictType)]:
        return {key: _declared_part(item, value_shapes) for key, item in value.items()}
    fields = fields_of(shapes)
    return {key: _declared_part(item, fields[key]) for key, item in value.items() if key in fields}


def _apply(rule: Hide | Redaction, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(rule, Hide):
        return _HIDERS[rule](value)
    if isinstance(value, list):
        return [_apply(rule, item) for item in value]
    if not isinstance(value, dict):
        return REDACTED  # not of the shape that the API gives it, so there is no telling what it holds
    copy = dict(value)
    for key, inner in rule.items():
        if key in value:
            copy[key] = _apply(inner, value[key])
    return copy


def _hide(value: Any) -> Any:
    """Hides a value and keeps its type, so that the object stays valid."""
    if not value and value != 0:
        return value
    if isinstance(value, dict):
        return dict.fromkeys(value, REDACTED)
    return [REDACTED] if isinstance(value, list) else REDACTED


def _hide_all_but(kept: Collection[str], values: Any) -> Any:
    if not isinstance(values, dict):
        return _hide(values)
    return {
        key: value if key in kept or str(key).startswith(f"{OWN_GROUP}/") else _hide(value)
        for key, value in values.items()
    }


def _mount_options(entries: Any) -> Any:
    return [_mount_option(str(entry)) for entry in entries] if isinstance(entries, list) else _hide(entries)


def _mount_option(entry: str) -> str:
    """One entry may join several options. A password may hold commas too, so all that follows it goes."""
    options = entry.split(",")
    for index, option in enumerate(options):
        if not _PLAIN_MOUNT_OPTION.fullmatch(option.strip()):
            name = re.match(r"\s*[\w.-]+[= ]", option)
            return ",".join([*options[:index], (name[0] if name else "") + REDACTED])
    return entry


def _url(url: Any) -> Any:
    return masked_url(url, REDACTED) if isinstance(url, str) else _hide(url)


def _headers(headers: Any) -> Any:
    return {name: _hide(values) for name, values in headers.items()} if isinstance(headers, dict) else _hide(headers)


def _request(request: Any) -> Any:
    return reduced_request(request) if isinstance(request, str) else _hide(request)


def _secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _secrets(item) for key, item in value.items()}
    return mask_secrets(value) if isinstance(value, str) else _hide(value)


def _secrets_in_yaml(text: Any) -> Any:
    """Masked as plain text, a secret could hide behind a folded line, and an open quote would take the rest along."""
    from inspector.files.syntax.yaml_dump import dump_yaml
    from inspector.files.syntax.yaml_load import load_yaml

    if not isinstance(text, str):
        return _hide(text)
    try:
        document = load_yaml(text)
    except (ValueError, InspectorError):
        return mask_secrets(text)
    masked = _masked_strings(document)
    return mask_secrets(text) if masked == document else dump_yaml(masked)


def _masked_strings(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked_strings(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked_strings(item) for item in value]
    return mask_secrets(value) if isinstance(value, str) else value


_HIDERS: dict[Hide, Callable[[Any], Any]] = {
    Hide.VALUE: _hide,
    Hide.ANNOTATIONS: partial(_hide_all_but, KEPT_ANNOTATIONS),
    Hide.DRIVER_VALUES: partial(_hide_all_but, _DRIVER_KEYS),
    Hide.MOUNT_OPTIONS: _mount_options,
    Hide.URL: _url,
    Hide.HEADERS: _headers,
    Hide.REQUEST: _request,
    Hide.SECRETS: _secrets,
    Hide.SECRETS_IN_YAML: _secrets_in_yaml,
}
