"""Replaces names in the parts of a snapshot, a recording or a report."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from inspector.files.format import KindRecord, SavedCluster, SnapshotHeader, SnapshotScope
from inspector.model.errors import InputError
from inspector.model.kinds import AnyKind
from inspector.queries.anonymize.attachments import VolumeHashes
from inspector.queries.anonymize.key import Key, key_path
from inspector.queries.anonymize.messages import Messages
from inspector.queries.anonymize.misspellings import Misspellings
from inspector.queries.anonymize.names import Names
from inspector.queries.anonymize.objects import Objects

T = TypeVar("T")


class Anonymizer:
    """Replaces names with stand-ins, for one thread at a time.

    Whatever it has replaced is in the key file before it is given out.
    """

    def __init__(self, key_file: str | None, target: str) -> None:
        """`target` is the file or folder that will be handed on. Raises InputError if the key cannot be used."""
        path = key_path(key_file)
        if key_file == "-" or (target != "-" and Path(os.path.realpath(path)).is_relative_to(os.path.realpath(target))):
            raise InputError(f"the key would be handed on with {target}: give --key another file")
        self._key = Key(path)
        self._names = Names(self._key)
        self._messages = Messages(self._names)
        self._objects = Objects(self._key, self._names, self._messages)
        self._hashes = VolumeHashes(self._key, self._names)
        self._misspellings = Misspellings()
        self._names.stand_ins.settle()

    def what_remains(self) -> str:
        return (
            "Redacted and anonymized. It still holds times, figures, versions, well-known names and ordinary words. "
            f"Keep the key {self._key.path} to yourself: `reveal` reads an answer with it."
        )

    def survey(self, objects: Iterable[tuple[AnyKind, dict[str, Any]]]) -> None:
        """Look at redacted objects before they are rewritten, as one's name may depend on another."""
        for kind, document in objects:
            self._hashes.note(kind, document)
            self._misspellings.note(kind, document)
            self._objects.of(kind, document)
        self._settle(self._misspellings.take())
        while not self._hashes.link():
            self._settle()
        self._messages.of.cache_clear()

    def note_names(self, names: Iterable[str], *, always: bool = False) -> None:
        """Names that may be ordinary words too. With `always` they are replaced wherever they stand in a sentence."""
        for name in names:
            self._messages.note_name(name, always=always)

    def object(self, kind: AnyKind, document: dict[str, Any]) -> dict[str, Any]:
        return self._complete(lambda: self._objects.of(kind, document), save=False)

    def names(self, names: Iterable[str]) -> list[str]:
        """Also for keys, such as NAMESPACE/NAME."""
        listed = list(names)
        return self._complete(lambda: [self._names.of(name) for name in listed])

    def texts(self, rewrite: Callable[[Callable[[str], str]], T]) -> T:
        """The result of `rewrite`, which is given the function for one sentence."""
        return self._complete(lambda: rewrite(self._messages.of))

    def server(self, url: str) -> str:
        """Never the original, even on loopback, so that a flight recorder cannot mix plain and anonymized files."""
        stand_in = f"anonymized-{self._key.digest(f'server {url}', 4).hex()}.invalid"
        if url:
            self._key.add(url.removeprefix("https://"), stand_in)
        self.save()
        return f"https://{stand_in}"

    def cluster(self, cluster: SavedCluster) -> SavedCluster:
        self.note_names([cluster.name], always=True)
        name, version = self.names([cluster.name, cluster.version])
        return SavedCluster(name, self.server(cluster.server), version)

    def header(self, header: SnapshotHeader) -> SnapshotHeader:
        selector = self._complete(lambda: self._objects.selector(header.scope.selector))
        scope = SnapshotScope(tuple(self.names(header.scope.nodes)), selector)
        kinds = {name: self.coverage(record) for name, record in header.kinds.items()}
        return replace(header, cluster=self.cluster(header.cluster), scope=scope, kinds=kinds)

    def coverage(self, record: KindRecord) -> KindRecord:
        return replace(
            record,
            reason=self.texts(lambda text: text(record.reason)),
            namespaces=record.namespaces and tuple(self.names(record.namespaces)),
            nodes=record.nodes and tuple(self.names(record.nodes)),
        )

    def extra(self, document: dict[str, Any]) -> dict[str, Any]:
        """A document of our own, such as a timeline."""
        return self._complete(lambda: dict(self._objects.own_document(document)))

    def save(self) -> None:
        """Needed after `object` only, which leaves it to the caller as there are so many."""
        if not self._key.is_saved:
            self._settle()

    def _complete(self, rewrite: Callable[[], T], *, save: bool = True) -> T:
        result = rewrite()
        while self._names.stand_ins.waiting:
            self._settle()
            result = rewrite()
        if save:
            self.save()
        return result

    def _settle(self, misspelt: dict[str, str] | None = None) -> None:
        if self._names.stand_ins.waiting:
            self._names.of.cache_clear()
            self._messages.of.cache_clear()
        elif self._key.is_saved:
            return
        self._names.stand_ins.settle(misspelt)
