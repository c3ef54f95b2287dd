"""Keeps a flight recorder's folder within its bounds of time and size, by removing the recorder's own oldest files."""

import contextlib
import os
import sys
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from inspector.files.format import SavedCluster
from inspector.files.recording.flight import FlightFile, candidates, flight_file, flight_files
from inspector.model.errors import InputError, RefusedError
from inspector.model.units import size

TEMPORARY_PURPOSE = "flight"


@dataclass(frozen=True)
class Bounds:
    """How much a flight recorder keeps. Whichever is reached first counts."""

    seconds: float
    bytes: int


class Retention:
    """One recorder's hold on its folder. Raises InputError if the folder is another recorder's or another cluster's."""

    def __init__(self, folder: str, cluster: SavedCluster, bounds: Bounds) -> None:
        self._folder, self._bounds = folder, bounds
        self._lock = _lock(folder)
        try:
            found = flight_files(candidates(folder))
            own = [file for file in found if file.is_original]
            if other := next((file.cluster for file in own if file.cluster.server != cluster.server), None):
                raise InputError(f"{folder} holds recordings of {other.server or other.name}: choose another folder")
            self._remove_leftovers()
        except BaseException:
            self.release()
            raise
        self.newest = found[-1].part if found else None
        self._finished = deque((file, os.path.getsize(file.path)) for file in own)
        self._used = sum(taken for _, taken in self._finished)
        self._has_current = False
        self.current_bytes = 0
        self.removed_early = False  # a file had to go for lack of room, before its time

    def reserve(self, count: int) -> None:
        """Make room for more bytes of the current file. The last file that can be opened is never removed."""
        while self._used + count > self._bounds.bytes:
            if len(self._finished) <= (0 if self._has_current else 1):
                raise self.too_small()
            self._remove_oldest()
            self.removed_early = True
        self._used += count
        self.current_bytes += count

    def too_small(self) -> RefusedError:
        return RefusedError(
            f"{size(self._bounds.bytes)} is too little for this cluster: --max-size must hold three of its snapshots"
        )

    def current_opens(self, began: float) -> None:
        """The current file has its snapshot, so older ones may go. Each ends, at the latest, when the next began."""
        self._has_current = True
        ends = [*(file.part.began for file, _ in self._finished), began][1:]
        for _ in range(sum(end <= began - self._bounds.seconds for end in ends)):
            self._remove_oldest()

    def current_ended(self, file: FlightFile) -> None:
        self._finished.append((file, self.current_bytes))
        self.newest, self.current_bytes, self._has_current = file.part, 0, False

    def release(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _remove_oldest(self) -> None:
        file, taken = self._finished.popleft()
        self._used -= taken
        with contextlib.suppress(InputError, FileNotFoundError):
            if file.is_original and flight_file(file.path) == file:  # something else may have been put in its place
                os.unlink(file.path)

    def _remove_leftovers(self) -> None:
        """A recorder that is killed while it writes a snapshot leaves a hidden file."""
        for path in Path(self._folder).glob(f".{TEMPORARY_PURPOSE}-*.tmp"):
            if not path.is_symlink() and flight_file(str(path)):
                path.unlink()


def _lock(folder: str) -> int | None:
    """Makes the folder if need be. The system ends the lock with the process, however that ends."""
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        if sys.platform == "win32":
            return None
        descriptor = os.open(folder, os.O_RDONLY)
    except FileExistsError:
        raise InputError(f"{folder} is a file, and --keep writes into a folder") from None
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}") from None
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise InputError(f"another recorder is writing into {folder}") from None
    return descriptor
