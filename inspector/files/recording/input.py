"""Recognises a recording by its content, and holds it open so that several readers can each go through it."""

import io
import os
import sys
import tempfile
import threading
import weakref
from typing import IO, Any, cast

from inspector.files import limits
from inspector.files.inputs import HEAD_BYTES, STDIN, UnreadableError, display_name, single_file
from inspector.files.recording.format import has_header
from inspector.model.errors import InputError


def is_recording(path: str) -> bool:
    """Consumes nothing, and so says no for a named pipe. Whatever cannot be read is left for the caller to report."""
    try:
        if path == STDIN:
            if sys.stdin is None or sys.stdin.isatty():
                return False
            head = cast(io.BufferedReader, sys.stdin.buffer).peek(HEAD_BYTES)
        elif os.path.isfile(path):
            with open(path, "rb") as stream:
                head = stream.read(HEAD_BYTES)
        else:
            return False
        file = single_file(io.BytesIO(head), path)
    except (OSError, ValueError, AttributeError, InputError):
        return False
    return file is not None and has_header(file.head)


class RecordingInput:
    """A recording's open file, so that replacing or deleting it changes nothing."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.name = name
        self._lock = threading.Lock()
        self._file, self._size = file, file.seek(0, os.SEEK_END)
        weakref.finalize(self, file.close)

    @classmethod
    def open(cls, path: str) -> "RecordingInput":
        name = display_name(path)
        try:
            return cls(_copy_of_stdin() if path == STDIN else open(path, "rb"), name)
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}") from None

    def reader(self) -> io.TextIOWrapper:
        """Its text, from the beginning. Opening and reading may raise UnreadableError and LimitError."""
        file = single_file(io.BufferedReader(_Window(self._file, self._lock, self._size)), self.name)
        if file is None or file.text is None:
            raise UnreadableError(file.error if file else "it is an archive")
        return file.text


def _copy_of_stdin() -> IO[bytes]:
    """A replay reads its input many times. The copy has no name, and only its owner could read it."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    while chunk := sys.stdin.buffer.read(limits.MIB):
        copy.write(chunk)
        if copy.tell() > limits.INPUT_BYTES:
            raise limits.LimitError("standard input is refused: it is beyond the limit on size")
    return copy


class _Window(io.RawIOBase):
    """A position of its own in a shared file, which ends where it did when it was opened."""

    def __init__(self, file: IO[bytes], lock: threading.Lock, size: int) -> None:
        self._file, self._lock, self._size = file, lock, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._lock:
            self._file.seek(self._position)
            data = self._file.read(max(0, min(len(buffer), self._size - self._position)))
        self._position += len(data)
        buffer[: len(data)] = data
        return len(data)
