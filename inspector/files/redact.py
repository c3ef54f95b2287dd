"""Takes out of an object what may be a credential, and nothing that a table or a finding reads."""

import re
from collections.abc import Callable, Collection
from typing import Any

from msgspec import inspect

from inspector.model.kinds import KINDS, OWN_GROUP
from inspector.model.node import CONTROLLER_MANAGED_ATTACH
from inspector.model.urls import masked_url

REDACTED = "<redacted>"

# A function that rewrites a value, or the rules for a mapping's fields, which also apply to each item of a list.
Rule = Callable[[Any], Any] | dict[str, "Rule"]


def _declared_annotations() -> set[str]:
    """Those that the model's structs name as fields."""
    found: set[str] = set()
    for kind in KINDS:
        shape = inspect.type_info(kind.struct)
        for step in ("metadata", "annotations"):
            fields = shape.fields if isinstance(shape, inspect.StructType) else ()
            shape = next((field.type for field in fields if field.name == step), inspect.AnyType())
        if isinstance(shape, inspect.StructType):
            found.update(field.encode_name for field in shape.fields)
    return found


# An annotation that is read from a plain mapping, as a Node's are, must be listed here.
KEPT_ANNOTATIONS = frozenset(
    {
        *_declared_annotations(),
        CONTROLLER_MANAGED_ATTACH,
        "alpha.kubernetes.io/provided-node-ip",
        "cluster-autoscaler.kubernetes.io/safe-to-evict",
        "cluster-autoscaler.kubernetes.io/scale-down-disabled",
        "csi.volume.kubernetes.io/nodeid",
        "deprecated.daemonset.template.generation",
        "endpoints.kubernetes.io/last-change-trigger-time",
        "karpenter.sh/do-not-disrupt",
        "kubeadm.alpha.kubernetes.io/cri-socket",
        "kubernetes.io/config.seen",
        "node.alpha.kubernetes.io/ttl",
        "pv.kubernetes.io/bind-completed",
        "pv.kubernetes.io/bound-by-controller",
        "pv.kubernetes.io/migrated-to",
        "pv.kubernetes.io/provisioned-by",
        "storage.alpha.kubernetes.io/migrated-plugins",
        "storageclass.kubernetes.io/is-default-class",
        "volume.beta.kubernetes.io/storage-class",
        "volume.beta.kubernetes.io/storage-provisioner",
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


def redact(whole: dict[str, Any]) -> dict[str, Any]:
    """A copy that shares its untouched parts with the original. Keys stay, so that one can see what was there."""
    redacted: dict[str, Any] = apply(_BY_KIND.get(str(whole.get("kind")), _ANY_OBJECT), whole)
    return redacted


def apply(rule: Rule, value: Any) -> Any:
    if value is None:
        return None
    if not isinstance(rule, dict):
        return rule(value)
    if isinstance(value, list):
        return [apply(rule, item) for item in value]
    if not isinstance(value, dict):
        return REDACTED  # not of the shape that the API gives it, so there is no telling what it holds
    copy = dict(value)
    for key, inner in rule.items():
        if key in value:
            copy[key] = apply(inner, value[key])
    return copy


def hide(value: Any) -> Any:
    """Keeps the type, so that the object stays valid."""
    if not value and value != 0:
        return value
    if isinstance(value, dict):
        return dict.fromkeys(value, REDACTED)
    return [REDACTED] if isinstance(value, list) else REDACTED


def _hide_all_but(kept: Collection[str]) -> Rule:
    def rule(values: Any) -> Any:
        if not isinstance(values, dict):
            return hide(values)
        return {
            key: value if key in kept or str(key).startswith(f"{OWN_GROUP}/") else hide(value)
            for key, value in values.items()
        }

    return rule


def _mount_options(entries: Any) -> Any:
    return [_mount_option(str(entry)) for entry in entries] if isinstance(entries, list) else hide(entries)


def _mount_option(entry: str) -> str:
    """One entry may join several options. A password may hold commas too, so all that follows it goes."""
    options = entry.split(",")
    for index, option in enumerate(options):
        if not _PLAIN_MOUNT_OPTION.fullmatch(option.strip()):
            name = re.match(r"\s*[\w.-]+[= ]", option)
            return ",".join([*options[:index], (name[0] if name else "") + REDACTED])
    return entry


def _url(url: Any) -> Any:
    return masked_url(url, REDACTED) if isinstance(url, str) else hide(url)


def _headers(headers: Any) -> Any:
    return {name: hide(values) for name, values in headers.items()} if isinstance(headers, dict) else hide(headers)


_METADATA: Rule = {"annotations": _hide_all_but(KEPT_ANNOTATIONS)}
_DRIVER_MAP = _hide_all_but(_DRIVER_KEYS)
_HANDLER: Rule = {"exec": {"command": hide}, "httpGet": {"httpHeaders": {"value": hide}, "path": _url}}
_SECURITY: Rule = {"windowsOptions": {"gmsaCredentialSpec": hide}}
_CONTAINER: Rule = {
    "command": hide,
    "args": hide,
    "env": {"value": hide},
    "livenessProbe": _HANDLER,
    "readinessProbe": _HANDLER,
    "startupProbe": _HANDLER,
    "lifecycle": {"postStart": _HANDLER, "preStop": _HANDLER},
    "securityContext": _SECURITY,
}
_VOLUME: Rule = {
    "csi": {"volumeAttributes": _DRIVER_MAP},
    "flexVolume": {"options": _DRIVER_MAP},
    "gitRepo": {"repository": _url},
    "ephemeral": {"volumeClaimTemplate": {"metadata": _METADATA}},
    "projected": {"sources": {"podCertificate": {"userAnnotations": hide}}},
    "mountOptions": _mount_options,
}
_POD_SPEC: Rule = {
    "containers": _CONTAINER,
    "initContainers": _CONTAINER,
    "ephemeralContainers": _CONTAINER,
    "volumes": _VOLUME,
    "securityContext": _SECURITY,
}
_STATE: Rule = {"terminated": {"message": hide}}
_CONTAINER_STATUS: Rule = {"state": _STATE, "lastState": _STATE}
_DEVICES: Rule = {"config": {"opaque": {"parameters": hide}}}
_V1ALPHA2_HANDLE: Rule = {
    "data": hide,
    "structuredData": {
        "vendorClassParameters": hide,
        "vendorClaimParameters": hide,
        "results": {"vendorRequestParameters": hide},
    },
}
_ALLOCATION: Rule = {"devices": _DEVICES, "resourceHandles": _V1ALPHA2_HANDLE}
_ANY_OBJECT: dict[str, Rule] = {"metadata": _METADATA}
POD: dict[str, Rule] = _ANY_OBJECT | {
    "spec": _POD_SPEC,
    "status": {
        "containerStatuses": _CONTAINER_STATUS,
        "initContainerStatuses": _CONTAINER_STATUS,
        "ephemeralContainerStatuses": _CONTAINER_STATUS,
    },
}
_BY_KIND: dict[str, Rule] = {
    "Pod": POD,
    "KubeletReport": _ANY_OBJECT | {"config": {"staticPodURL": _url, "staticPodURLHeader": _headers}, "pods": POD},
    "StaticPodManifest": POD,
    "DaemonSet": _ANY_OBJECT | {"spec": {"template": POD}},
    "PersistentVolume": _ANY_OBJECT | {"spec": _VOLUME},
    "StorageClass": _ANY_OBJECT | {"parameters": _DRIVER_MAP, "mountOptions": _mount_options},
    "VolumeAttachment": _ANY_OBJECT
    | {"spec": {"source": {"inlineVolumeSpec": _VOLUME}}, "status": {"attachmentMetadata": _DRIVER_MAP}},
    "ResourceClaim": _ANY_OBJECT
    | {"spec": {"devices": _DEVICES}, "status": {"allocation": _ALLOCATION, "devices": {"data": hide}}},
}
