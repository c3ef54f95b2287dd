"""Where the objects of each kind may hold credentials. A `Kind` names its rule, and `files/redact.py` applies it."""

from collections.abc import Mapping
from enum import Enum, auto

REDACTED = "<redacted>"


class Hide(Enum):
    """What to hide of one field."""

    VALUE = auto()  # all of it, except the keys of a mapping
    ANNOTATIONS = auto()  # the values, except well-known ones and those that we read
    DRIVER_VALUES = auto()  # the values of a storage driver's settings, except a few such as fsType
    MOUNT_OPTIONS = auto()  # all except plain flags and known settings
    URL = auto()  # the login and the query
    HEADERS = auto()  # the values of each header
    REQUEST = auto()  # a certificate request, except its common name
    SECRETS = auto()  # in a message, or a mapping of messages: commands, URLs and credentials
    SECRETS_IN_YAML = auto()  # the same, in each string of a text that may be a YAML document


# What to hide of a mapping's fields. A rule for a list applies to each of its items. Fields without a rule are kept.
Redaction = Mapping[str, "Hide | Redaction"]

# Every object has its annotations and messages redacted. A kind with this rule has been checked to need no more.
NOTHING_MORE: Redaction = {}

METADATA: Redaction = {"annotations": Hide.ANNOTATIONS}

# The path of a probe or hook may be a credential itself, as that of a webhook is.
_HANDLER: Redaction = {
    "exec": {"command": Hide.VALUE},
    "httpGet": {"httpHeaders": {"value": Hide.VALUE}, "path": Hide.VALUE},
}
_SECURITY_CONTEXT: Redaction = {"windowsOptions": {"gmsaCredentialSpec": Hide.VALUE}}
_CONTAINER: Redaction = {
    "command": Hide.VALUE,
    "args": Hide.VALUE,
    "env": {"value": Hide.VALUE},
    "livenessProbe": _HANDLER,
    "readinessProbe": _HANDLER,
    "startupProbe": _HANDLER,
    "lifecycle": {"postStart": _HANDLER, "preStop": _HANDLER},
    "securityContext": _SECURITY_CONTEXT,
}
_VOLUME: Redaction = {
    "csi": {"volumeAttributes": Hide.DRIVER_VALUES},
    "flexVolume": {"options": Hide.DRIVER_VALUES},
    "gitRepo": {"repository": Hide.URL},
    "ephemeral": {"volumeClaimTemplate": {"metadata": METADATA}},
    "projected": {"sources": {"podCertificate": {"userAnnotations": Hide.VALUE}}},
    "mountOptions": Hide.MOUNT_OPTIONS,
}
_CONTAINER_STATE: Redaction = {"terminated": {"message": Hide.VALUE}}  # may be the end of the container's log
_CONTAINER_STATUS: Redaction = {"state": _CONTAINER_STATE, "lastState": _CONTAINER_STATE}

POD: Redaction = {
    "metadata": METADATA,
    "spec": {
        "containers": _CONTAINER,
        "initContainers": _CONTAINER,
        "ephemeralContainers": _CONTAINER,
        "volumes": _VOLUME,
        "securityContext": _SECURITY_CONTEXT,
    },
    "status": {
        "containerStatuses": _CONTAINER_STATUS,
        "initContainerStatuses": _CONTAINER_STATUS,
        "ephemeralContainerStatuses": _CONTAINER_STATUS,
    },
}
# For any kind with a pod template: DaemonSets, Deployments, ReplicaSets, StatefulSets and Jobs.
WORKLOAD: Redaction = {"spec": {"template": POD, "volumeClaimTemplates": {"metadata": METADATA}}}
MANIFEST: Redaction = {**POD, "error": Hide.SECRETS}
KUBELET_REPORT: Redaction = {
    "config": {"staticPodURL": Hide.URL, "staticPodURLHeader": Hide.HEADERS},
    "pods": POD,
    "health": Hide.SECRETS,
    "errors": Hide.SECRETS,
}

AUTOSCALER_STATUS: Redaction = {"data": {"status": Hide.SECRETS_IN_YAML}}
CERTIFICATE_REQUEST: Redaction = {"spec": {"request": Hide.REQUEST}, "status": {"certificate": Hide.VALUE}}

PERSISTENT_VOLUME: Redaction = {"spec": _VOLUME}
STORAGE_CLASS: Redaction = {"parameters": Hide.DRIVER_VALUES, "mountOptions": Hide.MOUNT_OPTIONS}
VOLUME_ATTACHMENT: Redaction = {
    "spec": {"source": {"inlineVolumeSpec": _VOLUME}},
    "status": {"attachmentMetadata": Hide.DRIVER_VALUES},
}

_DEVICES: Redaction = {"config": {"opaque": {"parameters": Hide.VALUE}}}
_V1ALPHA2_HANDLE: Redaction = {
    "data": Hide.VALUE,
    "structuredData": {
        "vendorClassParameters": Hide.VALUE,
        "vendorClaimParameters": Hide.VALUE,
        "results": {"vendorRequestParameters": Hide.VALUE},
    },
}
RESOURCE_CLAIM: Redaction = {
    "spec": {"devices": _DEVICES},
    "status": {
        "allocation": {"devices": _DEVICES, "resourceHandles": _V1ALPHA2_HANDLE},
        "devices": {"data": Hide.VALUE},
    },
}
