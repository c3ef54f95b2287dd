"""What was read from files."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from inspector.files.blobs import CompressedBlobs
from inspector.files.format import SnapshotHeader
from inspector.model.coverage import Coverage
from inspector.model.damage import FileDamage
from inspector.model.kinds import AnyKind
from inspector.model.meta import KubeObject
from inspector.model.pod import Pod
from inspector.model.sharing import Sharing


class DumpObjects:
    """The objects of one kind: as structs, which the store shares, and whole but compressed."""

    def __init__(self) -> None:
        self.objects: dict[str, KubeObject] = {}
        self._places: dict[str, int] = {}
        self._blobs = CompressedBlobs()
        self._sharing = Sharing()

    def put(self, key: str, found: KubeObject, encoded: bytes) -> None:
        """`key` is `found.key`, given by the caller so that the two keep one string."""
        if isinstance(found, Pod):
            self._sharing.share(found)
        self.objects[key] = found
        self._places[key] = self._blobs.add(encoded)

    def raw(self, key: str) -> dict[str, Any] | None:
        place = self._places.get(key)
        return None if place is None else msgspec.json.decode(self._blobs.get(place))

    def raw_objects(self, node: str | None = None) -> Iterator[dict[str, Any]]:
        for key, found in self.objects.items():
            if node is None or node in found.nodes():
                yield msgspec.json.decode(self._blobs.get(self._places[key]))


@dataclass
class Dump:
    """The objects in a snapshot or a dump, with how complete they are and when they were captured."""

    held: dict[AnyKind, DumpObjects] = field(default_factory=dict)
    coverage: dict[AnyKind, Coverage] = field(default_factory=dict)
    captured_at: float = 0.0
    version: str = ""  # the API server's
    header: SnapshotHeader | None = None  # of a snapshot of ours
    beyond_snapshot: bool = False  # some objects are not that snapshot's, so its header does not speak for them
    extras: list[dict[str, Any]] = field(default_factory=list)  # other documents of ours, such as a timeline
    notices: list[str] = field(default_factory=list)
    damage: list[FileDamage] = field(default_factory=list)
    used: set[str] = field(default_factory=set)  # the files that gave something
    unfinished: dict[str, str] = field(default_factory=dict)  # the files that are empty or damaged, and how

    def objects(self, kind: AnyKind) -> list[Any]:
        return list(self.held[kind].objects.values()) if kind in self.held else []
