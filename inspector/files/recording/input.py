"""Recognises a recording by its content, and opens it so that several readers can each seek in it."""

import codecs
import gzip
import io
import os
import re
import sys
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterator
from typing import IO, Any, cast

from inspector.files import limits
from inspector.files.dumps.inputs import STDIN, display_name
from inspector.model.errors import InputError

READ_ERRORS = (OSError, EOFError, zlib.error)
HEAD_BYTES = 4096
_GZIP = b"\x1f\x8b"
_UTF_16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_HEADER = re.compile(rb'^(?:\xef\xbb\xbf)?\s*\{(?=.*"kube-node-inspector\.local/).*"kind"\s*:\s*"Recording"', re.M)


def is_header(line: bytes) -> bool:
    return _HEADER.search(line[:HEAD_BYTES]) is not None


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
        if head.startswith(_GZIP):
            head = zlib.decompressobj(wbits=31).decompress(head, HEAD_BYTES)
    except (OSError, ValueError, AttributeError, zlib.error):
        return False
    if head.startswith(_UTF_16):
        head = head.decode("utf-16", "ignore").encode()
    return head[257:262] != b"ustar" and not head.startswith(b"PK") and is_header(head)


class RecordingInput:
    """Holds the file open, so that replacing or deleting it changes nothing."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.name = name
        self._lock = threading.Lock()
        self._adopt(file)
        try:
            utf_16 = self.reader().read(2) in _UTF_16
        except READ_ERRORS:
            utf_16 = False
        if utf_16:  # as PowerShell's > writes it
            self._adopt(_spooled(self._as_utf_8(self.reader()), name))

    @classmethod
    def open(cls, path: str) -> "RecordingInput":
        name = display_name(path)
        try:
            if path == STDIN:
                return cls(_spooled(iter(lambda: sys.stdin.buffer.read(1 << 20), b""), name), name)
            return cls(open(path, "rb"), name)
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}") from None

    def reader(self) -> IO[bytes]:
        """From the beginning, and expanded."""
        stream = io.BufferedReader(_Window(self._file, self._lock, self._size), 1 << 16)
        return cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if stream.peek(2).startswith(_GZIP) else stream

    def check_expansion(self, expanded: int) -> None:
        if expanded > min(limits.INPUT_BYTES, limits.EXPANSION_ALLOWANCE + limits.EXPANSION_RATIO * self._size):
            raise limits.LimitError(f"{self.name} is refused: it is beyond the limit on size or on expansion")

    def _adopt(self, file: IO[bytes]) -> None:
        self._file, self._size = file, file.seek(0, os.SEEK_END)
        weakref.finalize(self, file.close)

    def _as_utf_8(self, stream: IO[bytes]) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder("utf-16")("replace")
        try:
            while chunk := stream.read(1 << 12):
                self.check_expansion(stream.tell())
                yield decoder.decode(chunk).encode()
        except READ_ERRORS:
            return  # the reader reports that it ends early


def _spooled(chunks: Iterator[bytes], name: str) -> IO[bytes]:
    """A replay reads its input many times. The copy has no name, and only its owner could read it."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    for chunk in chunks:
        copy.write(chunk)
        if copy.tell() > limits.INPUT_BYTES:
            raise limits.LimitError(f"{name} is refused: it is beyond the limit on size")
    return copy


class _Window(io.RawIOBase):
    """A position of its own in a shared file, which ends where it did when it was opened."""

    def __init__(self, file: IO[bytes], lock: threading.Lock, size: int) -> None:
        self._file, self._lock, self._size = file, lock, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._lock:
            self._file.seek(self._position)
            data = self._file.read(max(0, min(len(buffer), self._size - self._position)))
        self._position += len(data)
        buffer[: len(data)] = data
        return len(data)
