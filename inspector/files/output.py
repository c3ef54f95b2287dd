"""A file that appears whole or not at all, and that only its owner can read."""

import atexit
import contextlib
import gzip
import os
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

from inspector.model.errors import InputError, RefusedError

STDOUT = "-"
_GZIP_LEVEL = 4


def target_name(path: str) -> str:
    """What a message calls the place that is written to."""
    return "standard output" if path == STDOUT else path


def check_target(path: str, *, overwrite: bool) -> None:
    """Raises InputError if the file cannot be written, so that this is known before the work."""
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
def atomic_file(path: str, *, overwrite: bool) -> Iterator[BinaryIO]:
    """A stream whose file appears only once it is complete. It is compressed if the name ends in .gz."""
    try:
        if path == STDOUT:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        else:
            yield from _renamed_into_place(path, overwrite)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RefusedError(f"cannot write {target_name(path)}: {error.strerror}") from None


def _renamed_into_place(path: str, overwrite: bool) -> Iterator[BinaryIO]:
    descriptor, temporary = temporary_beside(path, "snapshot")
    remove = partial(Path(temporary).unlink, missing_ok=True)
    atexit.register(remove)  # the app saves on a daemon thread, which quitting does not unwind
    try:
        with open(descriptor, "wb", buffering=1 << 18) as stream:
            with compressor(path, stream) or contextlib.nullcontext(stream) as target:
                yield target
            stream.flush()
            os.fsync(descriptor)
        put_in_place(temporary, path, overwrite=overwrite)
    finally:
        remove()
        atexit.unregister(remove)


def temporary_beside(path: str, purpose: str) -> tuple[int, str]:
    """The descriptor and name of a hidden file, which the caller removes even after `put_in_place`."""
    return tempfile.mkstemp(dir=os.path.dirname(path) or ".", prefix=f".{purpose}-", suffix=".tmp")


def compressor(path: str, stream: BinaryIO) -> BinaryIO | None:
    """A gzip stream into the given one, or None unless the name ends in .gz."""
    if not path.lower().endswith(".gz"):
        return None
    return cast(BinaryIO, gzip.GzipFile("", "wb", _GZIP_LEVEL, stream, mtime=0))


def put_in_place(temporary: str, path: str, *, overwrite: bool) -> None:
    if overwrite:
        os.replace(temporary, path)
        return
    try:
        os.link(temporary, path)  # fails where a rename would replace a file that appeared meanwhile
    except OSError:
        if os.path.lexists(path):
            raise _exists(path) from None
        os.replace(temporary, path)  # the file system has no links


@contextlib.contextmanager
def let_go(descriptor: int, new_path: str) -> Iterator[None]:
    """Closes a file while it gets its new name, and then appends to it again under the same descriptor."""
    _redirect(descriptor, os.devnull)
    yield
    _redirect(descriptor, new_path)


def _redirect(descriptor: int, path: str) -> None:
    with open(path, "ab") as file:
        os.dup2(file.fileno(), descriptor, inheritable=False)


def _exists(path: str) -> InputError:
    return InputError(f"{path} exists: choose another name, or give --overwrite")
