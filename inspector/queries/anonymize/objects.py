"""Goes through a redacted object. Fields that we do not read are dropped, and any other text counts as a name."""

import contextlib
import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from msgspec import inspect

from inspector.files.redact import alternatives, fields_of, shapes_of
from inspector.model.kinds import AUTHENTICATION, AUTOSCALER_STATUS, AnyKind
from inspector.model.redaction import REDACTED
from inspector.queries.anonymize.certificates import stand_in_bundle
from inspector.queries.anonymize.key import Key
from inspector.queries.anonymize.messages import Messages
from inspector.queries.anonymize.names import TIME, Names
from inspector.queries.anonymize.vocabulary import vocabulary

# For a struct, the layout of each of its fields. None where the model does not say what is inside.
Layout = dict[str, "Layout"] | None

_SENTENCES = {"message", "error", "errors", "health", "osImage", "reason", "failureReason", "request"}
# Their values are chosen by Kubernetes or by an operator's authors, not by the user.
_CHOICES = re.compile(
    r"kind|type|status|phase|operator|effect|protocol|medium|action|reasons|resource|source|cgroupDriver|conditionType"
    r"|fsType|scheme|operation|kubernetes\.io/config\.source|.*(Policy|Modes?|Statuses)"
)
_FIGURE = re.compile(rf"{TIME}|[-+]?[0-9.]+(?:[eE][-+]?[0-9]+|[KMGTPE]i|[numkMGTPE%])?")
_SCHEDULE = re.compile(r"(?i)@[a-z]{5,8}|(?:[0-9*/,? -]|mon|tue|wed|thu|fri|sat|sun)+")
_AMOUNTS = {
    *("capacity", "allocatable", "requests", "limits", "overhead", "resources", "allocatedResources", "usage"),
    *("evictionHard", "evictionSoft", "evictionSoftGracePeriod", "kubeReserved", "systemReserved", "featureGates"),
    *("allocatedResourceStatuses", "consumedCapacity", "counters", "errors"),
}
_LABELS = {"labels", "matchLabels", "nodeSelector"}
_OTHER_MAPS = {"annotations", "volumeAttributes", "options", "userAnnotations", "staticPodURLHeader", "data"}
_LABEL_KEYS = {"key", "topologyKey", "topologyKeys", "matchLabelKeys", "mismatchLabelKeys"}
_USUAL_LABEL_KEYS = {"app", "component", "tier", "name", "role", "version", "dedicated", "metadata.name"}
_CAPACITY_LABEL = re.compile(r"(?i).*/(capacity-?type|(scaleset)?priority|gke-provisioning|lifecycle)")
_CAPACITY_TYPES = {"normal", "regular", "standard", "reserved", "capacity_block"}
_NODE_FIELDS = {"nodeName", "nominatedNodeName", "node", "host"}
_GROUP_NAME = re.compile(r"(?im)^([ \t-]*name:[ \t]*)(.*)")


class Objects:
    """Rewrites objects, and tells `messages` of each name on the way."""

    def __init__(self, key: Key, names: Names, messages: Messages) -> None:
        self._key, self._names, self._messages = key, names, messages
        self._vocabulary = vocabulary()

    def of(self, kind: AnyKind, document: dict[str, Any]) -> dict[str, Any]:
        if kind.kind == "Node":
            self._messages.note_name(str(document["metadata"].get("name")), always=True)
        rest = dict(document)
        data = rest.pop("data", None) if kind in (AUTHENTICATION, AUTOSCALER_STATUS) else None
        result: dict[str, Any] = self._value("", rest, _layout_of(kind.part_of or kind))
        if isinstance(data, dict):
            result["data"] = self._config_data(kind, data)
        return result

    def name(self, text: str) -> str:
        self._messages.note_name(text)
        return self._names.of(text)

    def selector(self, text: str) -> str:
        """A label selector as it is typed."""
        return re.sub(
            r"[\w./-]+", lambda word: word[0] if word[0] in ("in", "notin") else self._label_key(word[0]), text
        )

    def own_document(self, value: Any, field: str = "") -> Any:
        if isinstance(value, dict):
            return {self._usual(name): self.own_document(item, name) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.own_document(item, field) for item in value]
        if not isinstance(value, str):
            return value
        if field == "object":
            kind, slash, key = value.partition("/")
            return self._usual(kind) + slash + self._names.of(key)
        if field == "change":
            return "-".join(map(self._usual, value.split("-")))
        if field in ("node", "fromNode", "row"):
            return self._names.of(value)
        return self._usual(value) if field in ("effect", "name", "kind") else self._messages.of(value)

    def _value(self, field: str, value: Any, layout: Layout) -> Any:
        if isinstance(value, str):
            return value if value in ("", REDACTED) else self._rule(field)(value)
        if isinstance(value, list):
            if field == "systemContainers":
                return [self._system_container(each, layout) for each in value]
            return [self._value(field, item, layout) for item in value]
        if not isinstance(value, dict):
            return value
        if field == "annotations":
            kept = (name for name in value if layout is None or name in layout)
            return {self._names.of(name): self._annotation(name, value[name]) for name in kept}
        if layout is None:
            return self._mapping(field, value)
        result = {name: self._value(name, item, layout[name]) for name, item in value.items() if name in layout}
        if "values" in result and isinstance(value.get("key"), str) and isinstance(value["values"], list):
            result["values"] = [self._label_value(value["key"], each) for each in value["values"]]
        return result

    def _mapping(self, field: str, value: dict[str, Any]) -> dict[str, Any]:
        """One whose keys the model does not list."""
        if field in _LABELS:
            return {self._label_key(key): self._label_value(key, item) for key, item in value.items()}
        if field in _AMOUNTS:
            inner = "error" if field == "errors" else "amount"
            return {self._usual(key): self._amount(key, inner, item) for key, item in value.items()}
        key_of = self.name if field in _OTHER_MAPS else self._usual
        return {key_of(key): self._value(key, item, None) for key, item in value.items()}

    def _amount(self, key: str, field: str, item: Any) -> Any:
        return self._value(key if key in _AMOUNTS and isinstance(item, dict) else field, item, None)

    def _rule(self, field: str) -> Callable[[str], str]:
        if field in _SENTENCES:
            return self._sentence
        if field in _LABEL_KEYS:
            return self._label_key
        if field in _NODE_FIELDS:
            return self._node
        if field == "uid":
            return self._names.uid
        if field == "apiVersion":
            return self._api_version
        if field in ("amount", "resourceVersion", "quantity", "capacity", "maximumVolumeSize"):
            return self._figure
        if field == "schedule":
            return lambda text: text if _SCHEDULE.fullmatch(text) else self.name(text)
        return self._names.words if _CHOICES.fullmatch(field) else self.name

    def _sentence(self, text: str) -> str:
        return self._names.words(text) if text.isalpha() else self._messages.of(text)

    def _node(self, text: str) -> str:
        self._messages.note_name(text, always=True)
        return self._names.of(text)

    def _figure(self, text: str) -> str:
        return text if _FIGURE.fullmatch(text) else self._names.words(text)

    def _usual(self, text: str) -> str:
        return text if self._vocabulary.is_usual(text) else self._names.of(text)

    def _api_version(self, text: str) -> str:
        group, slash, version = text.rpartition("/")
        return f"{self._usual(group)}{slash}{self._names.of(version)}"

    def _label_key(self, key: str) -> str:
        if key not in _USUAL_LABEL_KEYS:
            return self.name(key)
        self._names.stand_ins.note_public(key)
        return key

    def _label_value(self, key: str, value: Any) -> Any:
        if isinstance(value, str) and value.lower() in _CAPACITY_TYPES and _CAPACITY_LABEL.fullmatch(key):
            return value
        return self._value("value", value, None)

    def _annotation(self, name: str, value: Any) -> Any:
        if isinstance(value, str) and value.startswith("{"):
            with contextlib.suppress(ValueError, RecursionError):
                return json.dumps(self._value("", json.loads(value), None), separators=(",", ":"))
        return self._value("message" if isinstance(value, str) and " " in value else name, value, None)

    def _system_container(self, stats: Any, layout: Layout) -> Any:
        result = self._value("", stats, layout)
        return result | {"name": "pods"} if isinstance(stats, dict) and stats.get("name") == "pods" else result

    def _config_data(self, kind: AnyKind, data: dict[str, Any]) -> dict[str, str]:
        if kind is AUTHENTICATION:
            bundles = (name for name in ("client-ca-file", "requestheader-client-ca-file") if name in data)
            return {name: stand_in_bundle(str(data[name]), self._names, self._key) for name in bundles}
        lines = []
        for line in str(data.get("status") or "").split("\n"):
            group = _GROUP_NAME.match(line)
            lines.append(group[1] + self.name(group[2]) if group else self._status_line(line))
        return {"status": "\n".join(lines)}

    def _status_line(self, line: str) -> str:
        """The label of a line stays, even if some name is the same word."""
        label, colon, rest = line.partition(":")
        if colon and self._vocabulary.is_plain(label.strip(" -")):
            return label + colon + self._messages.of(rest)
        return self._messages.of(line)


@cache
def _layout_of(kind: AnyKind) -> Layout:
    return {"apiVersion": None, "kind": None} | (_layout(list(shapes_of(kind))) or {})


def _layout(shapes: list[inspect.Type]) -> Layout:
    shapes = list(alternatives(shapes))
    if items := [shape.item_type for shape in shapes if isinstance(shape, inspect.CollectionType)]:
        return _layout(items)
    is_open = any(isinstance(shape, inspect.AnyType | inspect.DictType) for shape in shapes)
    if is_open or not any(isinstance(shape, inspect.StructType) for shape in shapes):
        return None
    return {name: _layout(inner) for name, inner in fields_of(shapes).items()}
