"""Writes a recording as a row of files, each of which begins with a snapshot and so opens alone."""

import os
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import msgspec

from inspector.files.format import KindRecord, SavedCluster
from inspector.files.recording import format as lines
from inspector.files.recording.flight import FlightFile, file_name
from inspector.files.recording.gaps import JUST_AFTER
from inspector.files.recording.read import drop_gone, keys_of
from inspector.files.recording.retention import TEMPORARY_PURPOSE, Bounds, Retention
from inspector.files.recording.write import EntryWriter, RecordingWriter

_FILES_PER_KEEP = 12
_LONGEST_FILE_SECONDS = 3600.0
_SHORTEST_FILE_SECONDS = 1.0
_SNAPSHOTS_IN_BOUND = 3


class _Latest:
    """What the entries so far add up to. A new file's snapshot comes from here, and costs the API server nothing."""

    def __init__(self) -> None:
        self.objects: dict[str, dict[str, bytes]] = defaultdict(dict)  # compressed, by resource and key
        self.health: dict[str, KindRecord] = {}

    def take(self, entry: lines.Entry) -> None:
        if isinstance(entry, lines.PutEntry):
            packed = (zlib.compress(raw, 1) for raw in entry.objects)
            self.objects[entry.resource].update(zip(keys_of(entry), packed, strict=True))
        elif isinstance(entry, lines.HealthEntry):
            self.health[entry.resource] = entry.health
        drop_gone(self.objects, entry)

    def write_into(self, file: RecordingWriter, at: float) -> None:
        for resource, objects in self.objects.items():
            file.put_encoded(resource, map(zlib.decompress, objects.values()), at, listed=True)
            file.write(lines.ReplacedEntry, at, resource, sorted(objects))
        for resource, health in self.health.items():
            file.write(lines.HealthEntry, at, resource, health)


class RotatingWriter(EntryWriter):
    """A flight recorder's writer. Entries may come from any thread, while one thread calls the rest."""

    def __init__(
        self, folder: str, cluster: SavedCluster, bounds: Bounds, now: float, say: Callable[[str], None]
    ) -> None:
        self._say, self._warned = say, False
        self._folder, self._cluster, self._bounds = folder, cluster, bounds
        self._file_seconds = max(_SHORTEST_FILE_SECONDS, min(bounds.seconds / _FILES_PER_KEEP, _LONGEST_FILE_SECONDS))
        self._lock = threading.Lock()
        self._latest = _Latest()
        # Entries wait here during a rotation. A reader that had to wait would stamp its next changes late.
        self._waiting: list[tuple[type[lines.Entry], float, tuple[Any, ...]]] | None = None
        self._last_at = now
        self._retention = Retention(folder, cluster, bounds)
        try:
            self._open(now, continues=False)
        except BaseException:
            self._retention.release()
            raise

    def write(self, entry: type[lines.Entry], at: float, *fields: Any) -> None:
        with self._lock:
            if self._waiting is None:
                self._append(entry, at, fields)
            else:
                self._waiting.append((entry, at, fields))

    def start(self, at: float) -> None:
        with self._lock:
            self._start_file(at)
        self.started = True

    def maintain(self, now: float) -> None:
        """Begin the next file if this one is old or large enough."""
        if self._retention.removed_early and not self._warned:
            self._warned = True
            self._say("The folder has reached --max-size, so it holds less time than --keep asks for.")
        changes_bytes = self._retention.current_bytes - self._snapshot_bytes
        is_old = time.monotonic() - self._started_at >= self._file_seconds
        if is_old or changes_bytes >= self._bounds.bytes / _FILES_PER_KEEP:
            self.rotate(now)

    def rotate(self, now: float) -> None:
        with self._lock:
            self._waiting, at = [], max(now, self._last_at)
        self._file.finish(at)
        self._file.close()
        self._retention.current_ended(self._current)
        self._open(at, continues=True)
        self._latest.write_into(self._file, at)
        self._start_file(at)
        with self._lock:
            waiting, self._waiting = self._waiting, None
            for each in waiting:
                self._append(*each)

    def finish(self, at: float) -> None:
        with self._lock:
            self._file.finish(at)

    def close(self) -> None:
        with self._lock:
            self._file.close()
            self._retention.release()

    def _append(self, entry: type[lines.Entry], at: float, fields: tuple[Any, ...]) -> None:
        self._file.write(entry, at, *fields)
        self._latest.take(entry(0, at, *fields))
        self._last_at = max(self._last_at, at)

    def _open(self, at: float, *, continues: bool) -> None:
        part = lines.Part(1, round(at, 6), continues)
        if newest := self._retention.newest:
            # The files keep their order, should the server's clock be set back.
            began = max(part.began, newest.began + JUST_AFTER)
            part = msgspec.structs.replace(part, number=newest.number + 1, began=began)
        self._current = FlightFile(os.path.join(self._folder, file_name(part)), self._cluster, part)
        self._file = RecordingWriter(
            self._current.path,
            self._cluster,
            overwrite=False,
            part=part,
            purpose=TEMPORARY_PURPOSE,
            reserve=self._retention.reserve,
        )

    def _start_file(self, at: float) -> None:
        self._snapshot_bytes, self._started_at = self._retention.current_bytes, time.monotonic()
        if self._snapshot_bytes * _SNAPSHOTS_IN_BOUND > self._bounds.bytes:
            raise self._retention.too_small()
        self._file.start(at)
        self._retention.current_opens(self._current.part.began)
