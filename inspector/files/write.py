"""Writes a snapshot: objects arrive in any order, and leave sorted between a header and an end."""

from collections.abc import Iterator, Mapping
from typing import Any

from inspector.files.blobs import CompressedBlobs
from inspector.files.format import KindRecord, SnapshotHeader, end_document, header_document, object_document
from inspector.files.redact import redact_as
from inspector.files.syntax.yaml_dump import dump_yaml
from inspector.model.coverage import Coverage
from inspector.model.kinds import KINDS, AnyKind
from inspector.model.meta import key_of
from inspector.model.secrets import mask_messages


class SnapshotWriter:
    """Gathers a snapshot's documents. They wait compressed in memory, as their header is known only after them."""

    def __init__(self, *, redacted: bool) -> None:
        self._redacted = redacted
        self._blobs = CompressedBlobs()
        self._places: dict[AnyKind, dict[str, int]] = {kind: {} for kind in KINDS}
        self._versions = dict.fromkeys(KINDS, "")
        self._extras: list[int] = []

    def __len__(self) -> int:
        return sum(map(len, self._places.values())) + len(self._extras)

    def add(self, kind: AnyKind, raw: dict[str, Any]) -> None:
        document = object_document(kind, raw)
        meta = document["metadata"]
        key = key_of(str(meta.get("namespace") or ""), str(meta.get("name")))
        self._places[kind][key] = self._blobs.add(
            self.encode(redact_as(kind, document) if self._redacted else document)
        )
        version = str(meta.get("resourceVersion") or "")
        if (len(version), version) > (len(self._versions[kind]), self._versions[kind]):
            self._versions[kind] = version

    def add_extra(self, document: dict[str, Any]) -> None:
        """A document in our own API group that is no kind, such as a timeline."""
        if self._redacted:
            document = mask_messages(document)
        self._extras.append(self._blobs.add(self.encode(document)))

    def discard(self, kind: AnyKind) -> None:
        self._places[kind], self._versions[kind] = {}, ""

    def records(self, coverage: Mapping[AnyKind, Coverage], versions: Mapping[AnyKind, str]) -> dict[str, KindRecord]:
        """A kind whose list gave no resource version gets the newest among its objects."""
        return {
            kind.name: KindRecord.of(
                coverage[kind], len(self._places[kind]), versions.get(kind) or self._versions[kind]
            )
            for kind in KINDS
            if kind in coverage
        }

    def encode(self, document: dict[str, Any]) -> bytes:
        """The form in which a document waits."""
        return as_yaml(document)

    def held(self) -> Iterator[tuple[AnyKind | None, bytes]]:
        """The waiting documents, in order. The extras come last, and have no kind."""
        for kind, places in self._places.items():
            yield from ((kind, self._blobs.get(places[key])) for key in sorted(places))
        yield from ((None, self._blobs.get(place)) for place in self._extras)

    def documents(self, header: SnapshotHeader) -> Iterator[bytes]:
        yield as_yaml(header_document(header))
        yield from (data for _, data in self.held())
        yield as_yaml(end_document(len(self)))


def as_yaml(document: dict[str, Any]) -> bytes:
    return f"---\n{dump_yaml(document)}".encode()
