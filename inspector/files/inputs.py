"""Opens dumps and recordings: files, folders, standard input and archives, none of them unpacked to disk."""

import gzip
import io
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from inspector.files import limits
from inspector.files.limits import LimitError
from inspector.model.errors import InputError
from inspector.model.text import open_text

STDIN = "-"
HEAD_BYTES = 1 << 16
# zipfile raises RuntimeError for a password and for an unknown compression, and ValueError for a bad offset or name.
_READ_ERRORS = (OSError, EOFError, zlib.error, tarfile.TarError, zipfile.BadZipFile, RuntimeError, ValueError)
# A program may log whole objects, which are not the cluster's.
_LOG = re.compile(r"(?:.*/)?(?:logs\.txt|(?:\w+_|pod)?logs/.*\.(?:log|txt)(?:\.gz|\.\d+)?)")
_CUT_SHORT = "truncated: the compressed data ends early"


class UnreadableError(Exception):
    """The bytes of a file cannot be had, or not all of them."""

    def __init__(self, cause: str, *, cut_short: bool = False) -> None:
        super().__init__(cause)
        self.cut_short = cut_short  # all that there is has been read


@dataclass(frozen=True)
class File:
    """One file of an input, with its compression taken off."""

    name: str  # for messages
    inner: str  # its path inside the folder or archive; empty for a file that was named itself
    head: str = ""  # how its text begins
    text: io.TextIOWrapper | None = None  # None for what is passed over, and when there is an error
    error: str = ""
    is_folder: bool = False  # one that was not entered


def display_name(path: str) -> str:
    return "standard input" if path == STDIN else path


def files_in(path: str) -> Iterator[File]:
    """Every file under a path. Each can be read until the next is asked for."""
    walk = _Walk(display_name(path))
    if path == STDIN:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("standard input is a terminal: pipe a dump into it, or name a file")
        yield from walk.unpack(sys.stdin.buffer, "")
    elif os.path.isdir(path):
        yield from walk.folder(Path(path))
    else:
        try:
            stream = open(path, "rb")  # noqa: SIM115
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: {_cause(error)}") from None
        with stream:
            yield from walk.unpack(stream, "")


def single_file(stream: IO[bytes], name: str) -> File | None:
    """The file that a stream holds. None if it is an archive."""
    file = next(_Walk(name).unpack(stream, ""), None)
    return None if file is None or file.inner else file


def _cause(error: Exception) -> str:
    if isinstance(error, EOFError) or "unexpected end" in str(error):
        return _CUT_SHORT
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return "it is encrypted" if "encrypted" in str(error) else f"the archive is damaged or truncated ({error})"


class _Metered(io.RawIOBase):
    """Counts the bytes that are read, and hands over all that precede an error before it raises that."""

    def __init__(self, stream: Any, count: Callable[[int], None]) -> None:
        self._stream = stream
        self._count = count
        self._failure: UnreadableError | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = 0
        try:
            while not self._failure and size < len(buffer) and (data := self._stream.read1(len(buffer) - size)):
                buffer[size : size + len(data)] = data
                size += len(data)
        except UnreadableError as error:
            self._failure = error
        except _READ_ERRORS as error:
            self._failure = UnreadableError(_cause(error), cut_short=isinstance(error, EOFError))
        if self._failure and not size:
            raise self._failure
        self._count(size)
        return size


class _Walk:
    """Goes through one path, and holds it to the limits."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._files = self._stored = self._expanded = 0

    def folder(self, root: Path) -> Iterator[File]:
        failures: list[OSError] = []
        for parent, folders, names in os.walk(root, onerror=failures.append):
            passed = {name for name in folders if name.startswith(".") or Path(parent, name).is_symlink()}
            folders[:] = sorted(set(folders) - passed)
            for name in sorted(passed):
                yield self._file(Path(parent, name).relative_to(root).as_posix(), is_folder=True)
            for path in sorted(Path(parent, name) for name in names):
                if path.is_file():
                    yield from self._member(path.relative_to(root).as_posix(), 0, path.open, "rb")
        for failure in failures:
            yield self._file(os.path.relpath(failure.filename, root), error=_cause(failure))

    def unpack(self, source: IO[bytes], inner: str, depth: int = 0) -> Iterator[File]:
        if depth > limits.ARCHIVE_DEPTH:
            raise LimitError(f"its archives are nested deeper than the limit of {limits.ARCHIVE_DEPTH}")
        stream = io.BufferedReader(_Metered(source, self._count_expanded if depth else self._count_stored), HEAD_BYTES)
        try:
            size = 0 if depth or not source.seekable() else _size(source)
            _check_size(size)
            head = stream.peek(HEAD_BYTES)
            if head.startswith(b"\x1f\x8b"):
                yield from self.unpack(gzip.GzipFile(fileobj=stream), inner, depth + 1)  # type: ignore[arg-type]
            elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                self._stored += size
                yield from self._zip(source if size else _in_memory(stream), inner, depth)
            elif head[257:263] in (b"ustar\0", b"ustar "):
                yield from self._tar(stream, inner, depth)
            else:
                text = open_text(stream)
                yield self._file(inner, head=head.decode(text.encoding, "replace"), text=text)
        except UnreadableError as error:
            yield self._file(inner, error=str(error))
        except _READ_ERRORS as error:
            yield self._file(inner, error=_cause(error))

    def _tar(self, stream: IO[bytes], inner: str, depth: int) -> Iterator[File]:
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                _check_size(member.size)
                if member.isfile():
                    yield from self._member(_join(inner, member.name), depth + 1, archive.extractfile, member)
                else:
                    self._count_file()
            # tarfile takes a cut or a damaged header for the end. A whole archive has a second block of zeros.
            if archive.fileobj.read(512) != bytes(512):
                raise UnreadableError("truncated: the archive ends early")
        while stream.read(HEAD_BYTES):  # gzip's checksum is at the very end
            pass

    def _zip(self, stream: IO[bytes], inner: str, depth: int) -> Iterator[File]:
        with zipfile.ZipFile(stream) as archive:
            for member in archive.infolist():
                if not member.filename.endswith("/"):
                    yield from self._member(_join(inner, member.filename), depth + 1, _open_zipped, archive, member)

    def _member(self, inner: str, depth: int, opener: Callable[..., Any], *arguments: Any) -> Iterator[File]:
        self._count_file()
        # Hidden files are editors' copies, macOS's attributes, and snapshots that are still being written.
        if _LOG.fullmatch(inner) or inner.rpartition("/")[2].startswith("."):
            yield self._file(inner)
            return
        try:
            stream = opener(*arguments)
        except _READ_ERRORS as error:
            yield self._file(inner, error=_cause(error))
            return
        with stream:
            yield from self.unpack(stream, inner, depth)

    def _file(self, inner: str, **rest: Any) -> File:
        return File(f"{self._name.rstrip('/')}/{inner}" if inner else self._name, inner, **rest)

    def _count_file(self) -> None:
        self._files += 1
        if self._files > limits.FILES:
            raise LimitError(f"it holds more than the limit of {limits.FILES:,} files")

    def _count_stored(self, size: int) -> None:
        self._stored += size
        _check_size(self._stored)

    def _count_expanded(self, size: int) -> None:
        self._expanded += size
        _check_size(self._expanded)
        if self._expanded > limits.EXPANSION_ALLOWANCE + limits.EXPANSION_RATIO * self._stored:
            raise LimitError(f"it expands beyond the limit of {limits.EXPANSION_RATIO} times its size")


def _size(stream: IO[bytes]) -> int:
    position = stream.tell()
    size = stream.seek(0, os.SEEK_END)
    stream.seek(position)
    return size


def _check_size(size: int) -> None:
    if size > limits.INPUT_BYTES:
        raise LimitError(f"it is larger than the limit of {limits.INPUT_BYTES >> 30} GiB")


def _open_zipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    # zipfile expands the other methods without a bound.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("only deflate is supported")
    return archive.open(member)


def _in_memory(stream: IO[bytes]) -> IO[bytes]:
    held = io.BytesIO()
    while data := stream.read(limits.MIB):
        held.write(data)
        if held.tell() > limits.BUFFERED_ZIP_BYTES:
            raise LimitError(f"a zip in a pipe or an archive has a limit of {limits.BUFFERED_ZIP_BYTES >> 20} MiB")
    return held


def _join(inner: str, member: str) -> str:
    member = member.replace("\\", "/").removeprefix("./")
    return f"{inner}/{member}" if inner else member
