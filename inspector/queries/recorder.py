"""Records a cluster, or the demo: every kind listed and then watched, straight into a file or a folder."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from inspector.files.format import SavedCluster
from inspector.files.recording.format import RECORDED_KINDS
from inspector.files.recording.retention import Bounds
from inspector.files.recording.rotate import RotatingWriter
from inspector.files.recording.write import EntryWriter, RecordingWriter
from inspector.model.changes import Change, Health, Put, Removed, Reset
from inspector.model.coverage import LOADING, Coverage, State
from inspector.model.errors import ClusterError
from inspector.model.kinds import CORE_KINDS, CSI_DRIVERS, LEASES, NODES, AnyKind
from inspector.queries.anonymize.anonymizer import Anonymizer
from inspector.queries.anonymize.writers import AnonymizingRecorder
from inspector.queries.export.reading import RawReader
from inspector.sources.base import Source

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Recorded:
    """A recording that was written."""

    seconds: float
    changes: int  # after the first snapshot, without Lease renewals


class Recorder:
    """Writes a source's changes into a recording. With `keep` it is a flight recorder, and `path` is its folder.

    `say` is told when the first snapshot is in, and of each gap. It is called on the thread that runs.
    """

    def __init__(
        self,
        source: Source,
        path: str,
        *,
        overwrite: bool,
        say: Callable[[str], None],
        keep: Bounds | None = None,
        anonymizer: Anonymizer | None = None,
    ) -> None:
        self._source, self._say = source, say
        list(RawReader(source).objects(CSI_DRIVERS))  # small, and fails at once if the server does not answer
        origin = source.identify()
        cluster = SavedCluster(origin.name, origin.server, origin.version)
        if anonymizer:
            cluster = anonymizer.cluster(cluster)
        self._writer: EntryWriter
        if keep is None:
            self._writer = RecordingWriter(path, cluster, overwrite=overwrite)
        else:
            self._writer = RotatingWriter(path, cluster, keep, source.now(), say)
        if anonymizer:
            self._writer = AnonymizingRecorder(self._writer, anonymizer)
        self._coverage: dict[AnyKind, Coverage] = dict.fromkeys(RECORDED_KINDS, LOADING)
        self._failure: Exception | None = None
        self._changes = 0

    def run(self, seconds: float | None, stop: threading.Event, progress: Callable[[str], None]) -> Recorded | None:
        """Blocks for `seconds` after the first snapshot, or until `stop`. None if that came before the snapshot."""
        source, writer = self._source, self._writer
        try:
            source.follow_raw(RECORDED_KINDS, self._take)
            while not self._has_snapshot():
                progress("Reading " + ", ".join(str(kind) for kind, each in self._coverage.items() if each is LOADING))
                if self._wait(stop):
                    return None
            writer.start(source.now())
            self._announce()
            began, lost = time.monotonic(), False
            while (seconds is None or time.monotonic() - began < seconds) and not self._wait(stop):
                writer.maintain(source.now())
                lost = self._report_gap(lost)
                progress(f"Recording: {int(time.monotonic() - began)}s, {self._changes:,} changes")
            source.stop()
            writer.finish(source.now())
            return Recorded(time.monotonic() - began, self._changes)
        finally:
            source.stop()
            writer.close()

    def _wait(self, stop: threading.Event) -> bool:
        time.sleep(_POLL_SECONDS)  # not `stop.wait`: a signal handler sets it, and would need the lock that this holds
        if self._failure is not None:
            raise self._failure
        return stop.is_set()

    def _has_snapshot(self) -> bool:
        """A kind that keeps failing must not cost the evidence of the others."""
        coverage = dict(self._coverage)
        if any(each.state is State.LOADING and not each.reason for each in coverage.values()):
            return False
        core = [coverage[kind] for kind in CORE_KINDS]
        if not any(each.has_data or each.state is State.LOADING for each in core):
            raise ClusterError(f"nothing could be read: {coverage[NODES].reason}")
        return any(each.has_data for each in core)

    def _announce(self) -> None:
        for kind, coverage in self._coverage.items():
            if not coverage.whole and coverage.state is not State.NOT_SERVED:
                self._say(f"Not recorded in full: {kind}: {coverage.state} ({coverage.reason})")
        self._say("The first snapshot is saved. Recording every change; Ctrl-C ends it.")

    def _report_gap(self, was_lost: bool) -> bool:
        stale = [each for kind in CORE_KINDS if (each := self._coverage[kind]).state is State.STALE]
        if bool(stale) != was_lost:
            self._say(f"Recording a gap: {stale[0].reason}" if stale else "The gap is over.")
        return bool(stale)

    def _take(self, change: Change) -> None:
        """On the readers' threads."""
        try:
            if isinstance(change, Put):
                # An empty one is a sign of life from the watch, which only the heartbeats need.
                if change.objects or change.kind is LEASES:
                    raws = filter(None, (self._source.raw_of(change.kind, each) for each in change.objects))
                    self._writer.put(change.kind, raws, change.at, listed=change.listed)
                if self._writer.started and change.kind is not LEASES:
                    self._changes += len(change.objects)
            elif not isinstance(change, Reset):
                self._writer.note(change)
                self._changes += len(change.keys) if isinstance(change, Removed) else 0
                if isinstance(change, Health):
                    self._coverage[change.kind] = change.coverage
        except Exception as error:  # a reader would take it for trouble with the server, and try again
            self._failure = self._failure or error
