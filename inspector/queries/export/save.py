"""Saves a snapshot: from a source, or from what a store last knew. Both may run on any thread."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import msgspec

from inspector.files.dumps.dump import DumpObjects
from inspector.files.format import NARROWED, SavedCluster, SnapshotHeader, SnapshotScope, narrowed
from inspector.files.output import atomic_file, check_target, target_name
from inspector.files.redact import WHAT_REMAINS
from inspector.files.write import SnapshotWriter
from inspector.model import kinds
from inspector.model.cordon import metadata_to_save
from inspector.model.coverage import NOT_COLLECTED, Coverage, State
from inspector.model.decode import UndecodableObjectError, decode_object, to_raw
from inspector.model.errors import ClusterError, InspectorError
from inspector.model.kinds import BY_NAME, AnyKind
from inspector.model.meta import KubeObject
from inspector.model.selectors import parse_selector
from inspector.model.units import counted, from_epoch
from inspector.queries.export.reading import RawReader
from inspector.queries.export.scope import NodeScope, is_shared
from inspector.sources.base import Origin, RawObject, Source
from inspector.store.store import Store

if TYPE_CHECKING:
    from inspector.queries.anonymize.anonymizer import Anonymizer

# What refers to something is read before it, so that nothing new looks orphaned, and Leases last, so that a slow
# export does not make nodes look silent. The first is small, and tells at once whether the server answers.
_LAST = (kinds.PODS, kinds.ATTACHMENTS, kinds.PVCS, kinds.PVS, kinds.CSI_NODES, kinds.NODES, kinds.LEASES)
_FIRST = (kinds.CSI_DRIVERS,)
_ORDER: tuple[AnyKind, ...] = (
    *_FIRST,
    *(kind for kind in kinds.KINDS if not (kind.part_of or kind.group == kinds.OWN_GROUP or kind in _FIRST + _LAST)),
    *_LAST,
)
_PROGRESS_EVERY = 500


class ExportCancelledError(InspectorError):
    """The user stopped a snapshot before it was written."""

    exit_status = 130


@dataclass(frozen=True)
class Export:
    """What to save in a snapshot, and where."""

    path: str  # "-" is standard output
    nodes: Sequence[str] = ()
    selector: str = ""
    overwrite: bool = False
    redact: bool = True
    kubelet: bool = False
    anonymizer: "Anonymizer | None" = None
    # Documents in our own API group, such as a timeline. Their messages are masked.
    extras: Sequence[RawObject] = ()
    progress: Callable[[str], None] = lambda _: None
    cancel: threading.Event = field(default_factory=threading.Event)

    def step(self, doing: str, count: int) -> None:
        if self.cancel.is_set():
            raise ExportCancelledError("the snapshot was cancelled")
        if count % _PROGRESS_EVERY == 0:
            self.progress(f"{doing}: {count:,}" if count else doing)


@dataclass(frozen=True)
class Saved:
    """A snapshot that was written, and what to tell the user about it."""

    path: str
    objects: int
    header: SnapshotHeader
    anonymizer: "Anonymizer | None" = None

    def summary(self) -> str:
        nodes = len(self.header.scope.nodes)
        scope = f" of {counted(nodes, 'node')}" if nodes else ""
        reduced = ", reduced and stale" if self.header.reduced else ""
        return f"Saved {counted(self.objects, 'object')}{scope} to {target_name(self.path)}{reduced}."

    def what_remains(self) -> str:
        if self.anonymizer:
            return self.anonymizer.what_remains()
        if not self.header.redacted:
            return "Not redacted: it may hold credentials from environment values, commands and annotations."
        return WHAT_REMAINS

    def gaps(self) -> list[str]:
        """The kinds that should be there and are not, or not wholly."""
        return [
            f"{BY_NAME.get(name, name)}: {record.coverage}" + (f" ({record.reason})" if record.reason else "")
            for name, record in self.header.kinds.items()
            if record.coverage is State.FORBIDDEN
            or record.namespaces is not None
            or (record.coverage in (State.NOT_COLLECTED, State.PARTIAL) and record.reason not in ("", NARROWED))
        ]


@dataclass(frozen=True)
class LastKnown:
    """What a store held at one moment, for a snapshot when the server is gone."""

    objects: Mapping[AnyKind, Sequence[KubeObject]]
    coverage: Mapping[AnyKind, Coverage]
    at: float

    @classmethod
    def of(cls, store: Store, now: float) -> "LastKnown":
        """Call this on the store's thread. It copies only references."""
        leases = store.coverage(kinds.LEASES)
        # Silence counts only up to the last moment at which renewals were reaching us.
        at = min(now, store.heartbeats.alive_at(now) or leases.since or now)
        objects = {kind: list(store.all(kind).values()) for kind in kinds.KINDS}
        return cls(objects, {kind: store.coverage(kind) for kind in kinds.KINDS}, at)


def save_snapshot(source: Source, export: Export) -> Saved:
    """Blocks. The source need not be started. Raises an InspectorError, and then has left no file and changed none."""
    _check(export)
    reading = RawReader(source)
    draft = _Draft(replace(export, extras=export.extras or source.extras))
    for kind in _ORDER:
        draft.take(kind, reading.objects(kind))
        if not reading.coverage[kind].has_data:
            draft.discard(kind)
    captured_at, earlier = source.now(), source.snapshot_header
    if earlier and earlier.reduced:
        draft.take(kinds.EVENTS, reading.objects(kinds.WARNINGS))
        reading.coverage |= {kind: source.stated_coverage(kind) for kind in kinds.KINDS if kind.part_of}
    if not any(coverage.has_data for coverage in reading.coverage.values()):
        raise ClusterError(f"nothing could be read: {reading.coverage[kinds.NODES].reason}")
    scope = draft.narrow(reading.coverage)
    if export.kubelet or (source.stored and source.stated_coverage(kinds.KUBELET_REPORTS).has_data):
        draft.take(
            kinds.KUBELET_REPORTS, reading.objects(kinds.KUBELET_REPORTS, sorted(scope.chosen) if scope else None)
        )
    header = _header(export, earlier.cluster if earlier else _cluster(source.identify()), captured_at, scope)
    if earlier:
        header = msgspec.structs.replace(
            header,
            redacted=header.redacted or source.redacted,
            reduced=earlier.reduced,
            scope=header.scope if scope else earlier.scope,
        )
    return draft.save(header, reading.coverage, reading.versions)


def save_last_known(known: LastKnown, origin: Origin, export: Export) -> Saved:
    """For when the server is gone: only the fields that the store keeps, marked as reduced and stale."""
    _check(export)
    draft = _Draft(export)
    kept = (*_ORDER, kinds.WARNINGS, kinds.KUBELET_REPORTS)  # the fields of other kinds are not in these objects
    coverage = {kind: _stale(known.coverage[kind], known.at) if kind in kept else NOT_COLLECTED for kind in kinds.KINDS}
    if not any(each.has_data for each in coverage.values()):
        raise ClusterError("there is nothing to save: the cluster has not been read")
    for kind in (*_ORDER, kinds.WARNINGS):
        if coverage[kind].has_data:
            draft.take(kind.part_of or kind, (to_raw(kind, found) for found in known.objects[kind]))
    if coverage[kinds.EVENTS].has_data and not coverage[kinds.WARNINGS].has_data:
        del coverage[kinds.WARNINGS]
    scope = draft.narrow(coverage)
    reports = kinds.KUBELET_REPORTS
    draft.take(
        reports, (to_raw(reports, each) for each in known.objects[reports] if not scope or each.name in scope.nodes)
    )
    header = _header(export, _cluster(origin), known.at, scope)
    return draft.save(msgspec.structs.replace(header, reduced=True), coverage, {})


class _Draft:
    """A snapshot that is being gathered. For chosen nodes, objects wait until it is known which of them belong."""

    def __init__(self, export: Export) -> None:
        self._export = export
        self._writer = SnapshotWriter(redacted=export.redact)
        if export.anonymizer:
            from inspector.queries.anonymize.writers import AnonymizingSnapshotWriter  # the app starts without it

            self._writer = AnonymizingSnapshotWriter(export.anonymizer)
        self._waiting = {kind: DumpObjects() for kind in _ORDER} if export.nodes or export.selector else {}

    def take(self, kind: AnyKind, objects: Iterator[RawObject]) -> None:
        doing = f"Reading {kind}"
        self._export.step(doing, 0)
        for count, raw in enumerate(objects, 1):
            self._export.step(doing, count)
            if kind not in self._waiting:
                self._writer.add(kind, raw)
                continue
            raw["metadata"] = metadata_to_save(raw)
            try:
                found = decode_object(kind, raw)
            except UndecodableObjectError:
                self._writer.add(kind, raw)  # it may belong, and the reader will name it
            else:
                self._waiting[kind].put(found.key, found, msgspec.json.encode(raw))

    def discard(self, kind: AnyKind) -> None:
        self._writer.discard(kind)
        if kind in self._waiting:
            self._waiting[kind] = DumpObjects()

    def narrow(self, coverage: dict[AnyKind, Coverage]) -> NodeScope | None:
        if not self._waiting:
            return None
        scope = NodeScope(self._waiting, self._export.nodes, self._export.selector)
        for kind, held in self._waiting.items():
            for raw in filter(None, map(held.raw, scope.keys(kind))):
                self._writer.add(kind, raw)
        for kind in coverage:
            if not is_shared(kind):
                coverage[kind] = narrowed(coverage[kind], scope.nodes)
        self._waiting = {}
        return scope

    def save(
        self, header: SnapshotHeader, coverage: Mapping[AnyKind, Coverage], versions: Mapping[AnyKind, str]
    ) -> Saved:
        export, writer = self._export, self._writer
        for document in export.extras:
            writer.add_extra(document)
        header = msgspec.structs.replace(header, kinds=writer.records(coverage, versions))
        with atomic_file(export.path, overwrite=export.overwrite) as stream:
            for count, text in enumerate(writer.documents(header)):
                export.step("Writing", count)
                stream.write(text)
        return Saved(export.path, len(writer), header, export.anonymizer)


def _check(export: Export) -> None:
    parse_selector(export.selector)
    check_target(export.path, overwrite=export.overwrite)


def _header(export: Export, cluster: SavedCluster, captured_at: float, scope: NodeScope | None) -> SnapshotHeader:
    chosen = SnapshotScope(tuple(sorted(scope.chosen)), export.selector) if scope else SnapshotScope()
    return SnapshotHeader(from_epoch(captured_at), export.redact, cluster=cluster, scope=chosen)


def _cluster(origin: Origin) -> SavedCluster:
    return SavedCluster(origin.name, origin.server, origin.version)


def _stale(coverage: Coverage, at: float) -> Coverage:
    if not coverage.has_data:
        return coverage
    # Nobody can confirm an absence any more, so a cache's word is only assumed.
    return replace(coverage, state=State.STALE, since=coverage.since or at, assumed=coverage.assumed or coverage.cached)
