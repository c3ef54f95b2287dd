"""Sorts the pieces of one file into a dump."""

from typing import Any

import msgspec

from inspector.files import limits
from inspector.files.blobs import CompressedBlobs
from inspector.files.dumps import identify
from inspector.files.dumps.dump import Dump, DumpObjects
from inspector.files.dumps.evidence import DumpedList, FileEvidence
from inspector.files.dumps.merging import copy_order
from inspector.files.dumps.skipped import Skipped
from inspector.files.format import END_KIND, HEADER_KIND, parse_header
from inspector.files.limits import LimitError
from inspector.files.syntax.pieces import Damage, Document, Item, Log, Noise, Piece
from inspector.model.cordon import metadata_to_save
from inspector.model.damage import FileDamage
from inspector.model.decode import UndecodableObjectError, decode_object
from inspector.model.errors import InputError
from inspector.model.kinds import BASE_KINDS, NODES, OWN_GROUP, AnyKind, kind_of
from inspector.model.pod import Pod
from inspector.model.quantity import nanos

_UNENCODABLE = (TypeError, ValueError, OverflowError)


class FileCollector:
    """Takes a file's pieces in order. Objects go into the dump, and what the file shows of itself into its evidence."""

    def __init__(self, dump: Dump, skipped: Skipped, evidence: FileEvidence) -> None:
        self._dump, self._skipped, self._file = dump, skipped, evidence
        self._kindless = CompressedBlobs()  # items that wait for their list's kind, which may follow them
        self._items = 0  # of the list that is being read
        self._list, self._documents = DumpedList(evidence.name), DumpedList(evidence.name)
        self._in_snapshot = self._after_snapshot = False
        self._objects = 0
        self._fragment_line = 0

    def take(self, piece: Piece) -> None:
        try:
            match piece:
                case Item():
                    self._item(piece.value, piece.line)
                case Document():
                    self._document(piece.value, piece.line)
                case Damage() if self._after_snapshot and piece.text and not identify.kind_in_text(piece.text):
                    self._skipped.noise.add(self._where(piece.line), max(1, piece.text.count("\n")))
                case Damage():
                    self.damaged(piece.cause, piece.line, piece.text)
                case Noise():
                    self._skipped.noise.add(self._where(piece.line), piece.lines)
                case Log():
                    self._skipped.logs.add(f"in {self._file.name}")
        except RecursionError:
            raise limits.too_deep() from None

    def damaged(self, cause: str, line: int = 0, text: str = "") -> None:
        """Note that something cannot be read. `text` is that of the one object that was lost, if that is known."""
        message = f"{self._where(line)}: {cause}"
        named = identify.kind_in_text(text)
        if OWN_GROUP in text and named == HEADER_KIND:
            raise InputError(f"{message}: the snapshot's first document is damaged or truncated")
        self._note_damage(cause, line)
        self._dump.unfinished.setdefault(self._file.name, message)
        self._file.broken |= not named
        if kind := identify.BY_KIND.get(named) if named else self._file.location.kind:
            self._file.lost[kind].add(None)

    def finish(self) -> None:
        file = self._file
        if self._in_snapshot:
            raise InputError(f"{file.name} is truncated: the snapshot's last document is missing")
        if self._items:  # the file broke off within a list
            self._end_list({}, 0)
        if self._documents.objects:
            file.listings.append(self._documents)
        if self._fragment_line and not file.broken and (file.kinds or file.location.kind):
            self.damaged("this is only a part of an object: its beginning or its kind is missing", self._fragment_line)

    def _note_damage(self, cause: str, line: int = 0) -> None:
        damage = FileDamage(self._file.name, cause, line or None)
        self._file.damage.append(damage)
        self._skipped.damage.add(str(damage))

    def _where(self, line: int) -> str:
        return f"{self._file.name}, line {line}" if line else self._file.name

    def _item(self, value: Any, line: int) -> None:
        self._items += 1
        if not isinstance(value, dict) or (value.get("kind") and value.get("apiVersion")):
            self._object(value, line, self._list)
            return
        try:
            self._kindless.add(msgspec.json.encode([value, line]))
        except _UNENCODABLE:
            self.damaged("an item holds what JSON cannot", line)

    def _document(self, value: Any, line: int) -> None:
        kind = str(value.get("kind") or "") if isinstance(value, dict) else ""
        if isinstance(value, list):
            self._items_of(value, line)
            self._end_list({}, line)
        elif isinstance(value, dict) and "items" in value and (not kind or kind.endswith("List")):
            self._items_of(value["items"], line)
            self._end_list(value, line)
        elif kind == "List" or (kind.endswith("List") and self._items):
            # Only its end is there, as when the top has scrolled out of a terminal.
            self.damaged("truncated: the beginning of the list that ends here is missing", line)
            self._end_list(value, line)
        else:
            if value is not None:
                self._object(value, line, self._documents)
            if self._items:
                self._end_list({}, line)

    def _items_of(self, items: Any, line: int) -> None:
        if isinstance(items, list):
            for item in items:
                self._item(item, line)
        elif items is not None:
            self._item(items, line)

    def _end_list(self, envelope: dict[str, Any], line: int) -> None:
        named = str(envelope.get("kind") or "")
        implied = {"apiVersion": envelope.get("apiVersion"), "kind": named.removesuffix("List")}
        kindless, empty, listing = self._kindless, not self._items, self._list
        self._kindless, self._items, self._list = CompressedBlobs(), 0, DumpedList(self._file.name)
        if self._file.listings:
            listing.name = f"the list at line {line} of {self._file.name}"
        self._file.lists[named] += 1
        self._file.empty_pod_lists += empty and named == "PodList"
        if implied["kind"]:
            kind = kind_of(implied)
        else:  # an empty array says nothing of its kind, except in a layout that has a file for each
            kind = self._file.location.kind if empty and self._file.location.tool else None
        if kind:
            self._held(kind)
            listing.objects.setdefault(kind, {})
        for item, item_line in map(msgspec.json.decode, kindless):
            if implied["kind"] and "metadata" in item and item.get("kind") in (None, "", implied["kind"]):
                item = implied | item | implied
            self._object(item, item_line, listing)
        if listing.objects:
            self._file.listings.append(listing)
        if isinstance(meta := envelope.get("metadata"), dict) and meta.get("continue"):
            for each in listing.objects:
                self._file.lost[each].add(None)
                self._note_damage(f"only the first page of {each.name} is there")

    def _object(self, document: Any, line: int, listing: DumpedList) -> None:
        raw = identify.as_object(document, self._file.location.kind)
        if raw is None:
            if version := identify.server_version(document):
                self._dump.version = version
                return
            self._skipped.strangers.add(self._where(line))
            if identify.is_fragment(document):
                self._fragment_line = self._fragment_line or line
            return
        self._objects += 1
        kind, group = kind_of(raw), identify.group_of(raw)
        if kind is not None:
            self._keep(kind, raw, line, listing)
        elif group == OWN_GROUP:
            self._own_document(raw)
        else:
            self._skipped.kinds[f"{raw['kind']}.{group}".rstrip(".")[:100]] += 1

    def _own_document(self, document: dict[str, Any]) -> None:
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
            self._in_snapshot, self._after_snapshot = False, True
            if str(document["objects"]) != str(self._objects - 1):
                self._note_edits(str(document["objects"]))

    def _note_edits(self, expected: str) -> None:
        assert self._dump.header is not None
        self._note_damage(f"{expected} objects were saved, and {self._objects - 1} read")
        for kind in BASE_KINDS:
            record = self._dump.header.kinds.get(kind.name)
            if record and record.count > len(self._dump.objects(kind)):
                self._file.lost[kind].add(None)

    def _keep(self, kind: AnyKind, raw: dict[str, Any], line: int, listing: DumpedList) -> None:
        raw.setdefault("apiVersion", kind.api_version())
        try:
            found = decode_object(kind, raw)
            if "managedFields" in raw["metadata"]:
                raw["metadata"] = metadata_to_save(raw)
            encoded = msgspec.json.encode(raw)
        except (UndecodableObjectError, *_UNENCODABLE) as error:
            cause = str(error) if isinstance(error, UndecodableObjectError) else f"a {kind.kind} holds what JSON cannot"
            self._note_damage(cause, line)
            self._file.lost[kind].add(identify.node_of(kind, raw))
            return
        if isinstance(found, Pod) and not _has_readable_requests(found):
            self._note_damage(f"Pod {found.key}: a request is not a quantity", line)
            self._file.lost[kind].add(found.spec.node_name)
        held, key = self._held(kind), found.key
        listing.objects.setdefault(kind, {})[key] = found
        self._file.kinds[kind].add(found.metadata.namespace)
        if kind is NODES:
            self._file.nodes.add(found.metadata.uid or found.name)
        if earlier := held.objects.get(key):
            if earlier.metadata.uid != found.metadata.uid:
                self._skipped.namesakes.add(f"{kind.kind} {key}")
            if copy_order(found) < copy_order(earlier):
                return
        elif len(held.objects) >= limits.OBJECTS:
            raise LimitError(f"it holds more than the limit of {limits.OBJECTS:,} objects of one kind")
        held.put(key, found, encoded)
        self._dump.beyond_snapshot |= not self._in_snapshot

    def _held(self, kind: AnyKind) -> DumpObjects:
        self._dump.used.add(self._file.name)
        self._file.kinds.setdefault(kind, set())
        if kind not in self._dump.held:
            self._dump.held[kind] = DumpObjects()
        return self._dump.held[kind]


def _has_readable_requests(pod: Pod) -> bool:
    """No server stores `1GB`, but a file may have it, and it must not count as nothing."""
    for container in pod.spec.containers + pod.spec.init_containers:
        if any(nanos(text) is None for text in (container.resources.requests or {}).values()):
            return False
    return True
