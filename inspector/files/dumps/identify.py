"""Tells what a document in a dump is, also where it does not say so."""

import re
from typing import Any

from inspector.model import kinds
from inspector.model.kinds import AnyKind
from inspector.model.meta import NO_NODE
from inspector.model.node import NODE_LEASE_NAMESPACE

BY_KIND = {kind.kind: kind for kind in reversed(kinds.BASE_KINDS)}
_SPELLINGS = {name.lower(): name for name in BY_KIND}
# Go's clients leave out an object's kind. Each of these fields belongs to one built-in kind.
_TELLING_FIELDS: tuple[tuple[str, AnyKind], ...] = (
    ("status.nodeInfo", kinds.NODES),
    ("spec.containers", kinds.PODS),
    ("spec.renewTime", kinds.LEASES),
    ("spec.persistentVolumeReclaimPolicy", kinds.PVS),
    ("spec.claimRef", kinds.PVS),
    ("spec.resources.requests.storage", kinds.PVCS),
    ("spec.attacher", kinds.ATTACHMENTS),
    ("spec.drivers", kinds.CSI_NODES),
    ("spec.attachRequired", kinds.CSI_DRIVERS),
    ("provisioner", kinds.STORAGE_CLASSES),
    ("involvedObject", kinds.EVENTS),
    ("status.disruptionsAllowed", kinds.BUDGETS),
    ("status.desiredNumberScheduled", kinds.DAEMON_SETS),
)
# The server serves each event in two groups, under other field names.
_CORE_EVENT_FIELDS = {
    "regarding": "involvedObject",
    "note": "message",
    "reportingController": "reportingComponent",
    "deprecatedCount": "count",
    "deprecatedSource": "source",
    "deprecatedFirstTimestamp": "firstTimestamp",
    "deprecatedLastTimestamp": "lastTimestamp",
}


def as_object(document: Any, kind_by_path: AnyKind | None) -> dict[str, Any] | None:
    """The document with its kind spelt as the server spells it, or None if it is no Kubernetes object."""
    if not isinstance(document, dict):
        return None
    if not document.get("kind") and _at(document, "metadata.name"):
        kind = next((kind for path, kind in _TELLING_FIELDS if _at(document, path) is not None), kind_by_path)
        if kind is not None:
            document |= {"apiVersion": document.get("apiVersion") or kind.api_version(), "kind": kind.kind}
    name = document.get("kind")
    if not name or not isinstance(name, str):
        return None
    document["kind"] = _SPELLINGS.get(name.lower(), name)
    if (group_of(document), document["kind"]) == ("events.k8s.io", "Event"):
        renamed = {_CORE_EVENT_FIELDS.get(str(key), str(key)): value for key, value in document.items()}
        return renamed | {"apiVersion": "v1"}
    return document


def is_fragment(document: Any) -> bool:
    """Whether a document that is no object has the parts of one, as when its beginning is cut off."""
    return isinstance(document, dict) and any(isinstance(document.get(part), dict) for part in ("spec", "status"))


def group_of(document: dict[str, Any]) -> str:
    return str(document.get("apiVersion") or "").rpartition("/")[0]


def node_of(kind: AnyKind, document: dict[str, Any]) -> str | None:
    """The one node that an object concerns, or None if that cannot be told."""
    if kind is kinds.LEASES and _at(document, "metadata.namespace") != NODE_LEASE_NAMESPACE:
        return NO_NODE
    node = None
    if kind in (kinds.NODES, kinds.CSI_NODES, kinds.LEASES):
        node = _at(document, "metadata.name")
    elif kind in (kinds.PODS, kinds.ATTACHMENTS):
        node = _at(document, "spec.nodeName")
    return node if isinstance(node, str) else None


def kind_in_text(text: str) -> str:
    """The kind of an object whose YAML cannot be parsed; not that of its owner, which is indented further."""
    margin = len(text) - len(text.lstrip(" -"))
    found = re.search(rf"""^[ -]{{{margin}}}kind: +["']?(\w+)["']?$""", text, re.M)
    return "" if found is None or found[1].endswith("List") else found[1]


def server_version(document: Any) -> str:
    """The version in the version files of troubleshoot.sh and Sonobuoy, or in `kubectl version -o json`."""
    for path in ("info.gitVersion", "serverVersion.gitVersion", "gitVersion"):
        if isinstance(version := _at(document, path), str):
            return version
    return ""


def _at(value: Any, path: str) -> Any:
    for step in path.split("."):
        value = value.get(step) if isinstance(value, dict) else None
    return value
