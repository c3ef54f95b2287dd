"""Sorts the pieces of one file into a dump."""

import re
from typing import Any

import msgspec

from inspector.files import limits
from inspector.files.dumps.dump import Dump, DumpObjects
from inspector.files.dumps.evidence import Evidence
from inspector.files.dumps.skipped import Skipped
from inspector.files.format import END_KIND, HEADER_KIND, parse_header
from inspector.files.limits import LimitError
from inspector.files.shelf import CompressedBlobs
from inspector.files.syntax.pieces import Damage, Document, Item, Log, Noise, Piece
from inspector.model.damage import FileDamage
from inspector.model.decode import OddObjectError, decode_object
from inspector.model.errors import InputError
from inspector.model.kinds import BASE_KINDS, NODES, OWN_GROUP, PODS, AnyKind, kind_of
from inspector.model.meta import KubeObject

_BY_KIND = {kind.kind: kind for kind in reversed(BASE_KINDS)}
_SPELLINGS = {name.lower(): name for name in _BY_KIND}
_UNENCODABLE = (TypeError, ValueError, OverflowError)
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


class Collector:
    def __init__(self, dump: Dump, skipped: Skipped, evidence: Evidence) -> None:
        self._dump, self._skipped, self._file = dump, skipped, evidence
        self._kindless = CompressedBlobs()  # items that wait for their list's kind, which may follow them
        self._items = 0
        self._in_snapshot = False
        self._objects = 0

    def take(self, piece: Piece) -> None:
        try:
            match piece:
                case Item():
                    self._item(piece.value, piece.line)
                case Document():
                    self._document(piece.value, piece.line)
                case Damage():
                    self.damaged(piece.cause, piece.line, piece.text)
                case Noise():
                    self._skipped.noise.add(self._where(piece.line), piece.lines)
                case Log():
                    self._skipped.logs.add(f"in {self._file.name}")
        except RecursionError:
            raise limits.too_deep() from None

    def damaged(self, cause: str, line: int = 0, text: str = "") -> None:
        message = f"{self._where(line)}: {cause}"
        named = _own_kind(text)
        if OWN_GROUP in text and named == HEADER_KIND:
            raise InputError(f"{message}: the snapshot's first document is damaged or truncated")
        self._note_damage(cause, line)
        self._dump.unfinished.setdefault(self._file.name, message)
        self._file.broken |= not named
        if kind := _BY_KIND.get(named) if named else self._file.place.kind:
            self._file.lost[kind].add(None)

    def finish(self) -> None:
        if self._in_snapshot:
            raise InputError(f"{self._file.name} is truncated: the snapshot's last document is missing")

    def _note_damage(self, cause: str, line: int = 0) -> None:
        damage = FileDamage(self._file.name, cause, line or None)
        self._dump.damage.append(damage)
        self._skipped.damage.add(str(damage))

    def _where(self, line: int) -> str:
        return f"{self._file.name}, line {line}" if line else self._file.name

    def _item(self, value: Any, line: int) -> None:
        self._items += 1
        if not isinstance(value, dict) or (value.get("kind") and value.get("apiVersion")):
            self._object(value, line)
            return
        try:
            self._kindless.add(msgspec.json.encode([value, line]))
        except _UNENCODABLE:
            self.damaged("an item holds what JSON cannot", line)

    def _document(self, value: Any, line: int) -> None:
        is_list = isinstance(value, dict) and "items" in value and str(value.get("kind") or "List").endswith("List")
        if is_list or isinstance(value, list):
            items = value["items"] if is_list else value
            for item in items if isinstance(items, list) else [items] * (items is not None):
                self._item(item, line)
        elif value is not None:
            self._object(value, line)
        if is_list or self._items or value == []:
            self._end_list(value if is_list else {})

    def _end_list(self, envelope: dict[str, Any]) -> None:
        named = str(envelope.get("kind") or "")
        implied = {"apiVersion": envelope.get("apiVersion"), "kind": named.removesuffix("List")}
        if not implied["kind"]:
            # An empty array says nothing of its kind, except in a layout that has a file for each.
            kind = self._file.place.kind if self._items or self._file.place.tool else None
            implied = {"apiVersion": kind and kind.api_version(), "kind": kind and kind.kind}
        kindless, empty = self._kindless, not self._items
        self._kindless, self._items = CompressedBlobs(), 0
        self._file.lists[named] += 1
        self._file.empty_pod_lists += empty and named == "PodList"
        if (kind := kind_of(implied)) and (empty or named not in ("", "List")):
            self._held(kind)
            if isinstance(meta := envelope.get("metadata"), dict) and meta.get("continue"):
                self._file.lost[kind].add(None)
                self._note_damage(f"only the first page of {kind.name} is there")
        for item, line in map(msgspec.json.decode, kindless):
            own = item.get("kind") not in (None, "", implied["kind"])
            self._object(item if own or "metadata" not in item else implied | item | implied, line)

    def _object(self, whole: Any, line: int) -> None:
        if not isinstance(whole, dict) or not isinstance(whole.get("kind"), str):
            if version := _server_version(whole):
                self._dump.version = version
            else:
                self._skipped.strangers.add(self._where(line))
            return
        self._objects += 1
        whole["kind"] = _SPELLINGS.get(whole["kind"].lower(), whole["kind"])
        group = str(whole.get("apiVersion") or "").rpartition("/")[0]
        if (group, whole["kind"]) == ("events.k8s.io", "Event"):
            whole = {_CORE_EVENT_FIELDS.get(key, key): value for key, value in whole.items()} | {"apiVersion": "v1"}
        kind = kind_of(whole)
        if kind is None and group == OWN_GROUP:
            self._own(whole)
        elif kind is None:
            self._skipped.kinds[f"{whole['kind']}.{group}".rstrip(".")[:100]] += 1
        else:
            self._keep(kind, whole, line)

    def _own(self, document: dict[str, Any]) -> None:
        name = self._file.name
        if document["kind"] == HEADER_KIND:
            header = parse_header(document, name)
            if self._dump.header is not None:
                raise InputError(f"{name} holds a second snapshot: open one at a time, or compare them with diff")
            self._dump.header, self._dump.version = header, header.cluster.version
            self._dump.used.add(name)
            self._in_snapshot, self._objects = True, 0
        elif document["kind"] != END_KIND:
            self._dump.extras.append(document)
        elif not self._in_snapshot:
            # Only the first document says which kinds are whole, and when they were captured.
            raise InputError(f"{name} is truncated: the snapshot's first document is missing")
        elif document.get("objects") is not None:
            self._in_snapshot = False
            if str(document["objects"]) != str(self._objects - 1):
                self._note_edits(str(document["objects"]))

    def _note_edits(self, expected: str) -> None:
        assert self._dump.header is not None
        self._note_damage(f"{expected} objects were saved, and {self._objects - 1} read")
        for kind in BASE_KINDS:
            record = self._dump.header.kinds.get(kind.name)
            if record and record.count > len(self._dump.objects(kind)):
                self._file.lost[kind].add(None)

    def _keep(self, kind: AnyKind, whole: dict[str, Any], line: int) -> None:
        whole.setdefault("apiVersion", kind.api_version())
        if isinstance(meta := whole.get("metadata"), dict):
            meta.pop("managedFields", None)
        try:
            encoded = msgspec.json.encode(whole)
            found = decode_object(kind, whole)
        except (OddObjectError, *_UNENCODABLE) as error:
            cause = error if isinstance(error, OddObjectError) else f"a {kind.kind} holds what JSON cannot"
            self._note_damage(str(cause), line)
            node = whole["spec"].get("nodeName") if kind is PODS and isinstance(whole.get("spec"), dict) else None
            self._file.lost[kind].add(node if isinstance(node, str) else None)
            return
        held = self._held(kind)
        self._file.kinds[kind].add(found.metadata.namespace)
        if kind is NODES:
            self._file.nodes.add(found.metadata.uid or found.name)
        if earlier := held.objects.get(found.key):
            if earlier.metadata.uid != found.metadata.uid:
                self._skipped.namesakes.add(f"{kind.kind} {found.key}")
            if _age(found) < _age(earlier):
                return
        elif len(held.objects) >= limits.OBJECTS:
            raise LimitError(f"it holds more than the limit of {limits.OBJECTS:,} objects of one kind")
        held.put(found, encoded)
        self._dump.beyond_snapshot |= not self._in_snapshot

    def _held(self, kind: AnyKind) -> DumpObjects:
        self._dump.used.add(self._file.name)
        self._file.kinds.setdefault(kind, set())
        if kind not in self._dump.held:
            self._dump.held[kind] = DumpObjects()
        return self._dump.held[kind]


def _own_kind(text: str) -> str:
    """Of an object whose YAML cannot be parsed; not that of its owner, which is indented further."""
    margin = len(text) - len(text.lstrip(" -"))
    found = re.search(rf"""^[ -]{{{margin}}}kind: +["']?(\w+)["']?$""", text, re.M)
    return "" if found is None or found[1].endswith("List") else found[1]


def _age(found: KubeObject) -> tuple[float, int, str]:
    """Orders two copies of an object, the newer last."""
    meta = found.metadata
    created = meta.creation_timestamp.timestamp() if meta.creation_timestamp else 0.0
    return created, len(meta.resource_version), meta.resource_version


def _server_version(document: Any) -> str:
    """From the version files of troubleshoot.sh and Sonobuoy, or from `kubectl version -o json`."""
    if not isinstance(document, dict):
        return ""
    info = document.get("info") or document.get("serverVersion") or document
    version = info.get("gitVersion") if isinstance(info, dict) else None
    return version if isinstance(version, str) else ""
