"""The writers of a snapshot and of a recording, with the names replaced on the way."""

import threading
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec

from inspector.files.format import SnapshotHeader, end_document, header_document
from inspector.files.recording import format as lines
from inspector.files.recording.write import EntryWriter
from inspector.files.write import SnapshotWriter, as_yaml
from inspector.model.kinds import BY_NAME
from inspector.queries.anonymize.anonymizer import Anonymizer

_Waiting = tuple[type[lines.Entry], float, tuple[Any, ...]]
_ROUNDS_TO_CATCH_UP = 3


class AnonymizingRecorder(EntryWriter):
    """Stands before another writer. The first snapshot waits here until it is complete, and is surveyed as a whole."""

    def __init__(self, writer: EntryWriter, anonymizer: Anonymizer) -> None:
        self._writer, self._anonymizer = writer, anonymizer
        self._lock = threading.Lock()
        self._waiting: list[_Waiting] = []

    def write(self, entry: type[lines.Entry], at: float, *fields: Any) -> None:
        if entry is lines.PutEntry:
            fields = (fields[0], zlib.compress(msgspec.json.encode(fields[1]), 1), *fields[2:])
        with self._lock:
            self._waiting.append((entry, at, fields))
            if self.started:
                waiting, self._waiting = self._waiting, []
                self._pass_on(waiting)

    def start(self, at: float) -> None:
        """The lock is free meanwhile, as a reader that had to wait would stamp its next changes late."""
        self._pass_on(self._take_waiting())
        self._writer.start(at)
        for _ in range(_ROUNDS_TO_CATCH_UP):
            self._pass_on(self._take_waiting())
        with self._lock:
            self._pass_on(self._waiting)
            self._waiting, self.started = [], True

    def maintain(self, now: float) -> None:
        self._writer.maintain(now)

    def finish(self, at: float) -> None:
        with self._lock:
            self._writer.finish(at)

    def close(self) -> None:
        self._writer.close()

    def _take_waiting(self) -> list[_Waiting]:
        with self._lock:
            waiting, self._waiting = self._waiting, []
        return waiting

    def _pass_on(self, waiting: list[_Waiting]) -> None:
        puts = (fields for entry, _, fields in waiting if entry is lines.PutEntry)
        self._anonymizer.survey((BY_NAME[resource], each) for resource, packed, _ in puts for each in _unpack(packed))
        for entry, at, fields in waiting:
            self._writer.write(entry, at, *self._rewritten(entry, *fields))

    def _rewritten(self, entry: type[lines.Entry], first: str, *rest: Any) -> tuple[Any, ...]:
        anonymizer = self._anonymizer
        if entry is lines.PutEntry:
            objects = (anonymizer.object(BY_NAME[first], each) for each in _unpack(rest[0]))
            encoded = [msgspec.Raw(msgspec.json.encode(each)) for each in objects]
            anonymizer.save()
            return first, encoded, rest[1]
        if entry is lines.RemovedEntry:
            return first, anonymizer.names(rest[0])
        if entry is lines.ReplacedEntry:
            return first, anonymizer.names(rest[0]), rest[1] and anonymizer.names([rest[1]])[0]
        if entry is lines.HealthEntry:
            return first, anonymizer.coverage(rest[0])
        return (anonymizer.texts(lambda text: text(first)),)


def _unpack(packed: bytes) -> list[dict[str, Any]]:
    return msgspec.json.decode(zlib.decompress(packed), type=list[dict[str, Any]])


class AnonymizingSnapshotWriter(SnapshotWriter):
    """Keeps the objects as JSON until all are there, and then rewrites them."""

    def __init__(self, anonymizer: Anonymizer) -> None:
        super().__init__(redacted=True)
        self._anonymizer = anonymizer

    def encode(self, document: dict[str, Any]) -> bytes:
        return msgspec.json.encode(document)

    def documents(self, header: SnapshotHeader) -> Iterator[bytes]:
        anonymizer = self._anonymizer
        anonymizer.survey((kind, msgspec.json.decode(data)) for kind, data in self.held() if kind)
        yield as_yaml(header_document(anonymizer.header(header)))
        for kind, data in self.held():
            document = msgspec.json.decode(data)
            yield as_yaml(anonymizer.object(kind, document) if kind else anonymizer.extra(document))
        anonymizer.save()
        yield as_yaml(end_document(len(self)))
