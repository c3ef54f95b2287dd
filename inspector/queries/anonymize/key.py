"""The user's key: a secret, and what was replaced by what. docs/anonymize.md describes the file, format 1."""

import contextlib
import hashlib
import os
import re
import secrets
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, BinaryIO

import msgspec
import platformdirs

from inspector.config.file import APP_NAME
from inspector.files.format import API_VERSION, too_new
from inspector.model.errors import InputError
from inspector.model.meta import Model

FORMAT_VERSION = 1
_KIND = "AnonymizationKey"
_LONGEST_HEADER = 4096
_PAIR = msgspec.json.Decoder(tuple[str, str])


class _Header(Model, frozen=True):
    api_version: str
    kind: str
    format_version: int
    secret: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]


def key_path(given: str | None) -> Path:
    """By default it lies with the journal, far from the files that are handed on."""
    if given:
        return Path(given).expanduser()
    return platformdirs.user_state_path(APP_NAME, appauthor=False) / "anonymize.key"


class Key:
    """A key file as far as it has been read. It only grows, so several programs can use it at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stand_ins: dict[str, str] = {}
        self.originals: dict[str, str] = {}
        self._secret = b""
        self._read_bytes = 0
        self._unsaved: list[tuple[str, str]] = []

    @classmethod
    def read(cls, path: Path) -> "Key":
        key = cls(path)
        with key._failures("read"), path.open("rb") as stream:
            key._read_on(stream)
        return key

    def digest(self, text: str, size: int = 32) -> bytes:
        return hashlib.blake2b(text.encode(errors="replace"), key=self._secret, digest_size=size).digest()

    def add(self, original: str, stand_in: str) -> None:
        """It is saved at the end of the next `updating`."""
        if original != stand_in and self.stand_ins.get(original) != stand_in:
            self.stand_ins[original], self.originals[stand_in] = stand_in, original
            self._unsaved.append((original, stand_in))

    @property
    def is_saved(self) -> bool:
        return not self._unsaved

    @contextlib.contextmanager
    def updating(self) -> Iterator[list[tuple[str, str]]]:
        """Holds the file, which is made if need be. Gives the pairs that are new in it, and then saves ours."""
        with self._failures("write"):
            if self.path.exists() and not self.path.is_file():
                raise InputError(f"the key {self.path} is not a regular file")
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            create = 0 if self._secret else os.O_CREAT
            with open(self.path, "r+b", opener=lambda path, flags: os.open(path, flags | create, 0o600)) as stream:
                if sys.platform != "win32":
                    import fcntl

                    fcntl.flock(stream, fcntl.LOCK_EX)
                if create and not os.fstat(stream.fileno()).st_size:
                    header = _Header(API_VERSION, _KIND, FORMAT_VERSION, secrets.token_hex(32))
                    stream.write(msgspec.json.encode(header) + b"\n")
                news = self._read_on(stream)
                if os.fstat(stream.fileno()).st_mode & 0o077:
                    self.path.chmod(0o600)
                yield news
                if self._unsaved:
                    self._append(stream)

    def _append(self, stream: BinaryIO) -> None:
        stream.seek(self._read_bytes - 1)
        ending = b"" if stream.read(1) == b"\n" else b"\n"  # an editor may have dropped it
        stream.write(ending + msgspec.json.Encoder().encode_lines(self._unsaved))
        stream.truncate()
        stream.flush()
        self._read_bytes, self._unsaved = stream.tell(), []

    def _read_on(self, stream: BinaryIO) -> list[tuple[str, str]]:
        stream.seek(0)
        secret = self._secret_in(stream.readline(_LONGEST_HEADER))
        if self._secret not in (b"", secret):
            raise InputError(f"the key {self.path} was replaced by another while it was in use")
        self._secret, self._read_bytes = secret, self._read_bytes or stream.tell()
        stream.seek(self._read_bytes)
        pairs = []
        for line in stream:
            try:
                if line.strip():
                    pairs.append(_PAIR.decode(line))
            except (msgspec.MsgspecError, ValueError):
                if not line.endswith(b"\n"):
                    break  # its writer was killed, and so never used it
                raise InputError(f"the key {self.path} is damaged after {self._read_bytes:,} bytes") from None
            self._read_bytes += len(line)
        self.stand_ins.update(pairs)
        self.originals.update((stand_in, original) for original, stand_in in pairs)
        return pairs

    def _secret_in(self, line: bytes) -> bytes:
        version = re.search(rb'"formatVersion": ?(\d+)', line)
        if _KIND.encode() in line and version and int(version[1]) > FORMAT_VERSION:
            raise too_new(str(self.path), "key", int(version[1]), FORMAT_VERSION)
        try:
            return bytes.fromhex(msgspec.json.decode(line.removeprefix(b"\xef\xbb\xbf"), type=_Header).secret)
        except (msgspec.MsgspecError, ValueError):
            raise InputError(f"{self.path} is not a key that --anonymize wrote, or its first line is damaged") from None

    @contextlib.contextmanager
    def _failures(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot {verb} the key {self.path}: {error.strerror}") from None
