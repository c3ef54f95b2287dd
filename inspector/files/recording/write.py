"""Writes a recording so that, whenever the program is killed, every earlier entry is in the file."""

import contextlib
import io
import os
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from inspector.files.format import KindRecord, SavedCluster, object_document
from inspector.files.output import STDOUT, compressor, let_go, put_in_place, target_name, temporary_beside
from inspector.files.recording import format as lines
from inspector.files.redact import redact_as
from inspector.model.changes import Health, Notice, Removed, Replaced
from inspector.model.errors import RefusedError
from inspector.model.kinds import AnyKind
from inspector.model.secrets import mask_secrets

_ENTRY_BYTES = 1 << 20
_RENAMES_OPEN_FILES = sys.platform != "win32"


class EntryWriter(ABC):
    """Turns changes into redacted entries, from any thread. A subclass says where they go."""

    started = False  # the first snapshot is in its file

    def put(self, kind: AnyKind, objects: Iterable[dict[str, Any]], at: float, *, listed: bool) -> None:
        encoded = (msgspec.json.encode(redact_as(kind, object_document(kind, raw))) for raw in objects)
        self.put_encoded(kind.name, encoded, at, listed=listed)

    def put_encoded(self, resource: str, objects: Iterable[bytes], at: float, *, listed: bool) -> None:
        """Objects that are redacted JSON already."""
        batch: list[msgspec.Raw] = []
        size = 0
        for data in objects:
            if size >= _ENTRY_BYTES:
                self.write(lines.PutEntry, at, resource, batch, listed)
                batch, size = [], 0
            batch.append(msgspec.Raw(data))
            size += len(data)
        self.write(lines.PutEntry, at, resource, batch, listed)

    def note(self, change: Removed | Replaced | Health | Notice) -> None:
        match change:
            case Removed():
                self.write(lines.RemovedEntry, change.at, change.kind.name, list(change.keys))
            case Replaced():
                self.write(lines.ReplacedEntry, change.at, change.kind.name, sorted(change.keys), change.namespace)
            case Health():
                self.write(lines.HealthEntry, change.at, change.kind.name, KindRecord.of(change.coverage, 0, ""))
            case Notice():
                self.write(lines.NoticeEntry, change.at, mask_secrets(change.message))

    @abstractmethod
    def write(self, entry: type[lines.Entry], at: float, *fields: Any) -> None:
        """One entry, given by the fields that follow its number and time."""

    @abstractmethod
    def start(self, at: float) -> None:
        """The first snapshot is complete."""

    def maintain(self, now: float) -> None:  # noqa: B027
        """Called several times a second, between `start` and `finish`."""

    @abstractmethod
    def finish(self, at: float) -> None:
        """The recording ends on purpose."""

    @abstractmethod
    def close(self) -> None:
        """After `finish`, or in its place when something has failed."""


class _Reserving(io.FileIO):
    """A file that announces its bytes before they reach the disk."""

    def __init__(self, descriptor: int, reserve: Callable[[int], None]) -> None:
        super().__init__(descriptor, "wb")
        self._reserve = reserve

    def write(self, data: Any, /) -> int:
        self._reserve(len(data))
        return super().write(data)


class RecordingWriter(EntryWriter):
    """Writes one file. It is named at `start`, so a failure before that spares an older one.

    `purpose` goes into its hidden name until then. `reserve` is told of bytes before they are written, and may refuse.
    """

    def __init__(
        self,
        path: str,
        cluster: SavedCluster,
        *,
        overwrite: bool,
        part: lines.Part | None = None,
        purpose: str = "recording",
        reserve: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._path, self._overwrite = path, overwrite
        self._lock = threading.Lock()
        self._temporary = ""
        self._closed = False
        self.entries = 0
        with self._failures():
            if path == STDOUT:
                self._file = sys.stdout.buffer
            else:
                descriptor, self._temporary = temporary_beside(path, purpose)
                self._file = io.BufferedWriter(_Reserving(descriptor, reserve))
            self._stream = compressor(path, self._file) or self._file
            self._stream.write(msgspec.json.encode(lines.header_for(cluster, part)) + b"\n")

    def start(self, at: float) -> None:
        self.write(lines.StartEntry, at)
        if self._temporary:
            with self._lock, self._failures(), self._free_to_rename():
                put_in_place(self._temporary, self._path, overwrite=self._overwrite)
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(self._temporary)  # now, as a killed program would leave it behind
        self.started = True

    def finish(self, at: float) -> None:
        self.write(lines.EndEntry, at)
        with self._lock, self._failures():
            self._closed = True
            if self._stream is not self._file:
                self._stream.close()
            self._file.flush()
            if self._temporary:
                os.fsync(self._file.fileno())

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if not self._temporary:
                return
            for stream in (self._stream, self._file):
                with contextlib.suppress(OSError, ValueError, RefusedError):
                    stream.close()
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._temporary)

    def write(self, entry: type[lines.Entry], at: float, *fields: Any) -> None:
        with self._lock, self._failures():
            if self._closed:
                return
            self._closed = True  # nothing may follow half a line
            self._stream.write(msgspec.json.encode(entry(self.entries + 1, round(at, 6), *fields)) + b"\n")
            self._stream.flush()
            self.entries += 1
            self._closed = entry is lines.EndEntry

    def _free_to_rename(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext() if _RENAMES_OPEN_FILES else let_go(self._file.fileno(), self._path)

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            kept = ". What was recorded until then can be opened" if self.started else ""
            raise RefusedError(f"cannot write {target_name(self._path)}: {error.strerror}{kept}") from None
