"""The documents of a snapshot. docs/files.md describes them."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

import msgspec

from inspector.model.cordon import metadata_to_save
from inspector.model.coverage import Coverage, StaleCause, State
from inspector.model.errors import InputError
from inspector.model.kinds import OWN_GROUP, AnyKind
from inspector.model.meta import Model, Time
from inspector.model.units import from_epoch

FORMAT_VERSION = 1
API_VERSION = f"{OWN_GROUP}/v1"
HEADER_KIND = "Snapshot"
END_KIND = "SnapshotEnd"
NARROWED = "only some nodes' were collected"


class SavedCluster(Model, frozen=True):
    """The cluster that a snapshot or a recording was made of."""

    name: str = ""
    server: str = ""
    version: str = ""


class SnapshotScope(Model, frozen=True):
    """The nodes that a snapshot was narrowed to. It is empty for the whole cluster."""

    nodes: tuple[str, ...] = ()
    selector: str = ""


class KindRecord(Model, frozen=True):
    """A kind's coverage, as it is stored."""

    coverage: State
    count: int = 0
    resource_version: str = ""
    reason: str = ""
    since: Time = None
    namespaces: tuple[str, ...] | None = None
    nodes: tuple[str, ...] | None = None
    assumed: bool = False
    cause: StaleCause = StaleCause.DISCONNECTED

    @classmethod
    def of(cls, coverage: Coverage, count: int, resource_version: str) -> "KindRecord":
        return cls(
            coverage.state,
            count,
            resource_version,
            coverage.reason,
            None if coverage.since is None else from_epoch(coverage.since),
            None if coverage.namespaces is None else tuple(sorted(coverage.namespaces)),
            None if coverage.nodes is None else tuple(sorted(coverage.nodes)),
            coverage.assumed,
            coverage.cause,
        )

    def as_coverage(self) -> Coverage:
        return Coverage(
            State.NOT_COLLECTED if self.coverage is State.LOADING else self.coverage,
            self.reason,
            self.since.timestamp() if self.since else None,
            None if self.namespaces is None else frozenset(self.namespaces),
            None if self.nodes is None else frozenset(self.nodes),
            self.assumed,
            cause=self.cause,
        )


class SnapshotHeader(Model, frozen=True):
    """A snapshot's first document."""

    captured_at: Annotated[datetime, msgspec.Meta(tz=True)]
    redacted: bool
    # Only the fields that the app keeps, as it last knew them.
    reduced: bool = False
    cluster: SavedCluster = SavedCluster()
    scope: SnapshotScope = SnapshotScope()
    kinds: dict[str, KindRecord] = {}


def narrowed(coverage: Coverage, nodes: Iterable[str]) -> Coverage:
    """What is known of a kind when only these nodes' objects are kept."""
    if not coverage.has_data:
        return coverage
    state = State.STALE if coverage.state is State.STALE else State.PARTIAL
    known = frozenset(node for node in nodes if coverage.namespaces is not None or coverage.covers_node(node))
    return replace(coverage, state=state, reason=coverage.reason or NARROWED, nodes=known)


def object_document(kind: AnyKind, raw: dict[str, Any]) -> dict[str, Any]:
    """An object as it is saved: with its type and metadata first, and of its managed fields only a cordon's owner."""
    meta = metadata_to_save(raw)
    return {"apiVersion": kind.api_version(), "kind": kind.kind, "metadata": meta} | raw | {"metadata": meta}


def header_document(header: SnapshotHeader) -> dict[str, Any]:
    return _document(HEADER_KIND, "snapshot", formatVersion=FORMAT_VERSION, **msgspec.to_builtins(header))


def end_document(objects: int) -> dict[str, Any]:
    return _document(END_KIND, "end", objects=objects)


def _document(kind: str, name: str, **fields: Any) -> dict[str, Any]:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, **fields}


def too_new(name: str, noun: str, version: int, readable: int) -> InputError:
    """The error for a file that a later release wrote."""
    return InputError(
        f"{name} is a {noun} of format version {version}, and this kube-node-inspector reads up to version "
        f"{readable}: upgrade it"
    )


def parse_header(document: dict[str, Any], name: str) -> SnapshotHeader:
    written = str(document.get("formatVersion"))
    version = int(written) if written.isdecimal() and len(written) < 10 else 0
    if version > FORMAT_VERSION:
        raise too_new(name, "snapshot", version, FORMAT_VERSION)
    try:
        if version != FORMAT_VERSION:
            raise msgspec.ValidationError("it has no format version")
        return msgspec.convert(document, SnapshotHeader, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{name}: the snapshot's first document is damaged or truncated: {error}") from None
