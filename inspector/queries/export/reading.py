"""Whole objects from any source, and how much of each kind they were."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Protocol, cast, runtime_checkable

from inspector.files.dumps.dump import Dump
from inspector.files.format import narrowed
from inspector.model.coverage import COMPLETE, NOT_COLLECTED, Coverage, State
from inspector.model.decode import parse_whole
from inspector.model.errors import ClusterError, UnavailableError
from inspector.model.kinds import CORE_KINDS, KUBELET_REPORTS, OWN_GROUP, AnyKind
from inspector.model.kubelet import without_silent
from inspector.sources.base import Origin, RawObject, Source
from inspector.sources.files import FileSource

if TYPE_CHECKING:
    from inspector.sources.cluster.source import ClusterSource


@runtime_checkable
class StatesCoverage(Protocol):
    """A source that may hold only a part of a kind, and knows which without being started."""

    def stated_coverage(self, kind: AnyKind) -> Coverage: ...


class Reading:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._cluster = cast("ClusterSource", source) if source.origin.type == "cluster" else None
        dump = source.dump if isinstance(source, FileSource) else Dump()
        self.header, self.extras = dump.header, dump.extras
        self.redacted = dump.header is not None and dump.header.redacted and not dump.beyond_snapshot
        self.coverage: dict[AnyKind, Coverage] = {}  # of a kind whose objects have all been given
        self.versions: dict[AnyKind, str] = {}

    def origin(self) -> Origin:
        return self._cluster.identify() if self._cluster else self._source.origin

    def stated(self, kind: AnyKind) -> Coverage:
        return self._source.stated_coverage(kind) if isinstance(self._source, StatesCoverage) else COMPLETE

    def holds(self, kind: AnyKind) -> bool:
        """It is there already, so nobody has to be asked for it."""
        return isinstance(self._source, StatesCoverage) and self.stated(kind).has_data

    def wholes(self, kind: AnyKind, nodes: Sequence[str] | None = None) -> Iterator[RawObject]:
        try:
            if self._cluster and kind.group != OWN_GROUP:
                yield from self._streamed(self._cluster, kind)
                return
            coverage = self.stated(kind)
            errors = {}
            for node in (nodes or (None,)) if coverage.has_data else ():
                for whole in self._source.fetch_all(kind, node):
                    if kind is KUBELET_REPORTS and self._cluster:
                        errors[whole["metadata"]["name"]] = whole.get("errors", {})
                    yield whole
            self.coverage[kind] = without_silent(narrowed(coverage, nodes) if nodes else coverage, errors)
        except UnavailableError as error:
            self.coverage[kind] = Coverage(State.NOT_COLLECTED, str(error)) if self._cluster else NOT_COLLECTED
        except ClusterError as error:
            from inspector.kube.errors import ApiError

            # An add-on such as metrics-server is often down in an incident, and must not cost the evidence.
            if kind in CORE_KINDS or not (isinstance(error, ApiError) or kind.group == OWN_GROUP or not kind.watchable):
                raise
            self.coverage[kind] = Coverage(State.NOT_COLLECTED, str(error))

    def _streamed(self, cluster: "ClusterSource", kind: AnyKind) -> Iterator[RawObject]:
        listed = cluster.stream_whole(kind)
        yield from map(parse_whole, listed)
        self.coverage[kind], self.versions[kind] = listed.coverage, listed.resource_version
