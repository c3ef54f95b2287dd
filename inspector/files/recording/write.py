"""Writes a recording so that, whenever the program is killed, every earlier entry is in the file."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from inspector.files.format import Cluster, KindRecord, object_document
from inspector.files.output import STDOUT, compressor, put_in_place, temporary_beside
from inspector.files.recording import format as lines
from inspector.files.redact import redact_as
from inspector.model.changes import Health, Notice, Removed, Replaced
from inspector.model.errors import RefusedError
from inspector.model.kinds import AnyKind
from inspector.model.secrets import mask_secrets

_ENTRY_BYTES = 1 << 20


class RecordingWriter:
    """Writes entries, from any thread. The file is named at `start`, so a failure before that spares an older one."""

    def __init__(self, path: str, cluster: Cluster, *, overwrite: bool) -> None:
        self._path, self._overwrite = path, overwrite
        self._lock = threading.Lock()
        self._temporary = ""
        self._closed = False
        self.entries = 0
        self.started = False
        with self._failures():
            if path == STDOUT:
                self._file = sys.stdout.buffer
            else:
                descriptor, self._temporary = temporary_beside(path, "recording")
                self._file = open(descriptor, "wb")  # noqa: SIM115
            self._stream = compressor(path, self._file) or self._file
            self._stream.write(msgspec.json.encode(lines.header_for(cluster)) + b"\n")

    def put(self, kind: AnyKind, objects: Iterable[dict[str, Any]], at: float, *, listed: bool) -> None:
        batch: list[msgspec.Raw] = []
        size = 0
        for raw in objects:
            if size >= _ENTRY_BYTES:
                self._write(lines.PutEntry, at, kind.name, batch, listed)
                batch, size = [], 0
            batch.append(msgspec.Raw(msgspec.json.encode(redact_as(kind, object_document(kind, raw)))))
            size += len(batch[-1])
        self._write(lines.PutEntry, at, kind.name, batch, listed)

    def note(self, change: Removed | Replaced | Health | Notice) -> None:
        match change:
            case Removed():
                self._write(lines.RemovedEntry, change.at, change.kind.name, list(change.keys))
            case Replaced():
                self._write(lines.ReplacedEntry, change.at, change.kind.name, sorted(change.keys), change.namespace)
            case Health():
                self._write(lines.HealthEntry, change.at, change.kind.name, KindRecord.of(change.coverage, 0, ""))
            case Notice():
                self._write(lines.NoticeEntry, change.at, mask_secrets(change.message))

    def start(self, at: float) -> None:
        self._write(lines.StartEntry, at)
        if self._temporary:
            with self._failures():
                put_in_place(self._temporary, self._path, overwrite=self._overwrite)
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(self._temporary)  # now, as a killed program would leave it behind
        self.started = True

    def finish(self, at: float) -> None:
        self._write(lines.EndEntry, at)
        with self._lock, self._failures():
            self._closed = True
            if self._stream is not self._file:
                self._stream.close()
            self._file.flush()
            if self._temporary:
                os.fsync(self._file.fileno())

    def close(self) -> None:
        """After `finish`, or in its place when something has failed."""
        with self._lock:
            self._closed = True
            if not self._temporary:
                return
            for stream in (self._stream, self._file):
                with contextlib.suppress(OSError, ValueError):
                    stream.close()
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._temporary)

    def _write(self, entry: type[lines.Entry], at: float, *fields: Any) -> None:
        with self._lock, self._failures():
            if self._closed:
                return
            self._closed = True  # nothing may follow half a line
            self._stream.write(msgspec.json.encode(entry(self.entries + 1, round(at, 6), *fields)) + b"\n")
            self._stream.flush()
            self.entries += 1
            self._closed = entry is lines.EndEntry

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            where = "standard output" if self._path == STDOUT else self._path
            kept = ". What was recorded until then can be opened" if self.started else ""
            raise RefusedError(f"cannot write {where}: {error.strerror}{kept}") from None
