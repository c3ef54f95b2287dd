"""Raw objects from any source, and how much of each kind they were."""

from collections.abc import Iterator, Sequence

from inspector.files.format import narrowed
from inspector.kube.errors import ApiError
from inspector.model.coverage import NOT_COLLECTED, Coverage, State
from inspector.model.errors import ClusterError, UnavailableError
from inspector.model.kinds import CORE_KINDS, KUBELET_REPORTS, OWN_GROUP, AnyKind
from inspector.model.kubelet import without_silent
from inspector.sources.base import Listed, RawObject, Source


class RawReader:
    """Streams a source's objects for a snapshot, and notes each kind's coverage once its last object is given."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.coverage: dict[AnyKind, Coverage] = {}
        self.versions: dict[AnyKind, str] = {}

    def objects(self, kind: AnyKind, nodes: Sequence[str] | None = None) -> Iterator[RawObject]:
        """The objects of a kind. `nodes` chooses the kubelets to ask, and means nothing for other kinds."""
        try:
            if kind is KUBELET_REPORTS:
                yield from self._kubelet_reports(nodes)
            else:
                yield from self._source.list_raw(kind, lambda listed: self._note(kind, listed))
        except UnavailableError as error:
            self.coverage[kind] = NOT_COLLECTED if self._source.stored else Coverage(State.NOT_COLLECTED, str(error))
        except ClusterError as error:
            # An add-on such as metrics-server is often down in an incident, and must not cost the evidence.
            if kind in CORE_KINDS or not (isinstance(error, ApiError) or kind.group == OWN_GROUP or not kind.watchable):
                raise
            self.coverage[kind] = Coverage(State.NOT_COLLECTED, str(error))

    def _note(self, kind: AnyKind, listed: Listed) -> None:
        self.coverage[kind] = listed.coverage
        if listed.resource_version:
            self.versions[kind] = listed.resource_version

    def _kubelet_reports(self, nodes: Sequence[str] | None) -> Iterator[RawObject]:
        coverage = self._source.stated_coverage(KUBELET_REPORTS)
        errors = {}
        if coverage.has_data:
            for node in nodes or (None,):
                for report in self._source.fetch_all(KUBELET_REPORTS, node):
                    if not self._source.stored:  # a file's coverage leaves out the silent kubelets already
                        errors[report["metadata"]["name"]] = report.get("errors", {})
                    yield report
        self.coverage[KUBELET_REPORTS] = without_silent(narrowed(coverage, nodes) if nodes else coverage, errors)
