"""A file that appears whole or not at all, and that only its owner can read."""

import contextlib
import gzip
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import BinaryIO, cast

from inspector.model.errors import InputError, RefusedError

STDOUT = "-"
_GZIP_LEVEL = 4


def check_target(path: str, *, overwrite: bool) -> None:
    """Fail before the work, not after it."""
    if path == STDOUT:
        return
    folder = os.path.dirname(path) or "."
    if not os.path.basename(path) or os.path.isdir(path):
        raise InputError(f"{path!r} is a folder: name a file")
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{path} is not a regular file: use - for standard output")
    if os.path.lexists(path) and not overwrite:
        raise _exists(path)
    try:
        tempfile.TemporaryFile(dir=folder, prefix=".").close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


@contextlib.contextmanager
def whole_file(path: str, *, overwrite: bool) -> Iterator[BinaryIO]:
    """Compressed if the name ends in .gz."""
    try:
        if path == STDOUT:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        else:
            yield from _renamed_into_place(path, overwrite)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RefusedError(f"cannot write {'standard output' if path == STDOUT else path}: {error.strerror}") from None


def _renamed_into_place(path: str, overwrite: bool) -> Iterator[BinaryIO]:
    descriptor, temporary = tempfile.mkstemp(dir=os.path.dirname(path) or ".", prefix=".snapshot-", suffix=".tmp")
    try:
        with open(descriptor, "wb", buffering=1 << 18) as stream:
            if path.lower().endswith(".gz"):
                with gzip.GzipFile("", "wb", _GZIP_LEVEL, stream, mtime=0) as compressed:
                    yield cast(BinaryIO, compressed)
            else:
                yield stream
            stream.flush()
            os.fsync(descriptor)
        if overwrite:
            os.replace(temporary, path)
        else:
            _claim(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary)


def _claim(temporary: str, path: str) -> None:
    """A link fails where a rename would replace a file that appeared meanwhile."""
    try:
        os.link(temporary, path)
    except OSError:
        if os.path.lexists(path):
            raise _exists(path) from None
        os.replace(temporary, path)  # the file system has no links


def _exists(path: str) -> InputError:
    return InputError(f"{path} exists: choose another name, or give --overwrite")
