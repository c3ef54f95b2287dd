"""A recording as a source: the changes are sent again, with the times at which they first arrived."""

import threading
import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import msgspec

from inspector.background.threads import spawn
from inspector.files.recording import format as lines
from inspector.files.recording.folder import RecordingFolder
from inspector.files.recording.moment import parse_moment
from inspector.files.recording.read import UNDECODABLE, Contents, RecordedLine, Recording
from inspector.model.changes import Change, Health, Notice, Put, Removed, Replaced, Reset
from inspector.model.coverage import LOADING, NOT_COLLECTED, Coverage, State
from inspector.model.damage import FileDamage
from inspector.model.decode import decode_object, parse_raw
from inspector.model.errors import InputError, UnavailableError
from inspector.model.kinds import CORE_KINDS, AnyKind
from inspector.model.meta import KubeObject, key_of
from inspector.sources.base import Emit, Origin, Playback, RawObject, Replay, Source
from inspector.sources.file_writer import FileWriter
from inspector.sources.writer import BudgetRule, Writer

_BATCH = 250
_FRAME_SECONDS = 0.1
# At least this much is played before a moment, for the rules that remember. A folder's earlier files stay unread.
_RUN_UP_SECONDS = 3600.0


class RecordingSource(Source):
    """Replays a recording.

    With `follow` it plays from the start, or waits at `at`. Without, it gives the state at `at` or the end.
    All core kinds are sent once any kind is wanted: what the store remembers depends on their order.
    """

    stored = True

    def __init__(self, recording: Recording | RecordingFolder, *, follow: bool, at: str | None = None) -> None:
        self.recording, self._follow = recording, follow
        cluster = recording.header.cluster
        self.origin = Origin("recording", Path(recording.name).name, cluster.server, cluster.version)
        default = recording.start if follow else recording.end
        self._target = default if at is None else parse_moment(at, recording.start, recording.end)
        self._position = self._target
        self._playing = follow and at is None
        self._seeking = False
        self._contents = recording.contents_at(self._target)
        self._lock = threading.Lock()
        self._wake, self._stopped = threading.Event(), threading.Event()
        self._wanted: list[AnyKind] = []
        # The rest belongs to the thread that plays.
        self._kinds: dict[AnyKind, None] = dict.fromkeys(CORE_KINDS)
        # A command reads the store once its kinds have loaded, so this one stays loading until the target is reached.
        self._held_back: AnyKind | None = None
        self._skipped: set[AnyKind] = set()

    @property
    def cluster_name(self) -> str:
        return self.recording.header.cluster.name or self.origin.name

    @property
    def notices(self) -> Sequence[str]:
        return self.recording.notices

    @property
    def damage(self) -> Sequence[FileDamage]:
        return self.recording.damage

    @property
    def redacted(self) -> bool:
        return True

    @property
    def replay(self) -> Replay:
        return self

    @property
    def span(self) -> tuple[float, float]:
        return self.recording.start, self.recording.end

    @property
    def playback(self) -> Playback:
        if self._seeking:
            return "seeking"
        if self._target >= self.recording.end:
            return "ended"
        return "playing" if self._playing else "paused"

    @property
    def target(self) -> float:
        return self._target

    def start(self, emit: Emit) -> None:
        self._emit = emit
        spawn("recording", self._serve)

    def want(self, kind: AnyKind, node: str | None = None) -> None:
        with self._lock:
            self._wanted.append(kind)
        self._wake.set()

    def now(self) -> float:
        return self._position if self._follow else self._target

    def fetch(self, kind: AnyKind, key: str) -> RawObject | None:
        number = self._contents.line_numbers[(kind.part_of or kind).name].get(key)
        return None if number is None else next(self._raw_objects(self.recording.objects([(key, number)])), None)

    def fetch_all(self, kind: AnyKind, node: str | None = None) -> Iterator[RawObject]:
        if not self.stated_coverage(kind).has_data:
            raise UnavailableError(f"{self.origin.name} does not hold {kind}")
        objects = filter(kind.includes, self._raw_objects(self._current(kind)))
        return (each for each in objects if node is None or not kind.by_node or _node_of(each) == node)

    def stated_coverage(self, kind: AnyKind) -> Coverage:
        return self._with_losses(kind, self._contents.coverage(kind))

    def writer(self, budget_rule: BudgetRule) -> Writer:
        return FileWriter(self)

    def stop(self) -> None:
        self._stopped.set()
        self._wake.set()

    def seek(self, moment: float, *, play: bool | None = None) -> None:
        """Never blocks. Going back starts over from a snapshot."""
        with self._lock:
            self._target = max(self.recording.start, min(moment, self.recording.end))
            self._playing = self._playing if play is None else play
            self._seeking = True
        self._wake.set()

    def pause(self, paused: bool) -> None:
        self._playing = not paused
        self._wake.set()

    def next_change(self, *, back: bool = False) -> float | None:
        """When a node, pod, volume or the connection changes next; with `back`, the state before the last did."""
        steps = self.recording.steps_around(self._target)
        if not back:
            index = bisect_right(steps, self._target)
            return steps[index] if index < len(steps) else None
        index = bisect_left(steps, self._target) - 1
        if index + 1 >= len(steps) or steps[index + 1] != self._target:
            index -= 1  # between two changes, the state is that of the earlier one
        if index >= 0:
            return steps[index]
        return self.recording.start if self._target > self.recording.start else None

    def copy(self) -> Source:
        source = RecordingSource(self.recording, follow=False)
        source._target = self._target
        return source

    def changes(self, kinds: Iterable[AnyKind], since: float, until: float) -> Iterator[tuple[float, Change | None]]:
        kinds = dict.fromkeys((*CORE_KINDS, *kinds))
        for line in self.recording.lines(since - _RUN_UP_SECONDS):
            if line.moment > until:
                return
            if isinstance(line.entry, lines.StartEntry):
                yield line.moment, None
            yield from ((line.moment, change) for change in self._changes_of(line.entry, kinds))

    def _serve(self) -> None:
        for message in self.recording.notices:
            self._emit(Notice(message, self.now()))
        while not (self._wanted or self._stopped.is_set()):
            self._wake.wait()
            self._wake.clear()
        try:
            while not self._stopped.is_set():
                self._play()
                self._emit(Reset(self.recording.start))
        except InputError as error:
            self._playing = self._seeking = False
            self._emit(Notice(str(error), self.now()))
            self._contents = Contents()
            for kind in {*self._kinds, *self._wanted}:
                self._emit(Health(kind, Coverage(State.NOT_COLLECTED, str(error)), self.now()))
            while not self._stopped.is_set():
                self._wake.wait()
                self._wake.clear()
                self._send_wanted()

    def _play(self) -> None:
        """From a snapshot, until the target lies behind the position."""
        contents, found = Contents(), self.recording.lines(self._target - _RUN_UP_SECONDS)
        line = next(found, None)
        reached = max(self.recording.start, line.moment if line else 0.0)
        if not self._follow:
            self._held_back = self._wanted[0]
        for kind in self._kinds:
            self._emit(Health(kind, LOADING, reached))
        while not self._stopped.is_set():
            self._wake.clear()
            began, playing, target = time.monotonic(), self._playing, self._target
            if target < reached:
                return
            while line is not None and line.moment <= min(target, self._target) and not self._stopped.is_set():
                contents.take(line)
                self._position = reached = max(reached, line.moment)
                self._send(line)
                line = next(found, None)
            with self._lock:
                if target != self._target:
                    continue
                self._position, self._seeking = target, False
            if self._contents is not contents:
                self._contents, self._held_back = contents, None
                self._answer_the_rest()
            self._send_wanted()
            playing = playing and target < self.recording.end
            self._wake.wait(_FRAME_SECONDS if playing else None)
            with self._lock:
                if playing and not self._seeking:
                    self._target = min(self.recording.end, target + min(1.0, time.monotonic() - began))
            reached = target

    def _answer_the_rest(self) -> None:
        for kind in self._kinds:
            if self._contents.coverage(kind) is NOT_COLLECTED:
                self._emit(Health(kind, NOT_COLLECTED, self.now()))

    def _send_wanted(self) -> None:
        with self._lock:
            wanted, self._wanted = self._wanted, []
        for kind in dict.fromkeys(wanted):
            at = self.now()
            if kind not in self._kinds:
                self._kinds[kind] = None
                raws = self._current(kind)
                while batch := list(islice(raws, _BATCH)):
                    self._emit(Put(kind, self._decoded(kind, batch, at)[0], at, listed=True))
            self._emit(Health(kind, self.stated_coverage(kind), at))

    def _send(self, line: RecordedLine) -> None:
        if not (self._seeking and isinstance(line.entry, lines.NoticeEntry)):
            for change in self._changes_of(line.entry, self._kinds):
                self._emit(change)

    def _changes_of(self, entry: lines.Entry, kinds: Iterable[AnyKind]) -> Iterator[Change]:
        if isinstance(entry, lines.NoticeEntry):
            yield Notice(entry.message, entry.at)
        elif not isinstance(entry, lines.StartEntry | lines.EndEntry):
            for kind in kinds:
                if (kind.part_of or kind).name == entry.resource:
                    yield from self._changes(kind, entry)

    def _changes(self, kind: AnyKind, entry: lines.Entry) -> Iterator[Change]:
        match entry:
            case lines.PutEntry():
                was_intact = kind not in self._skipped
                objects, excluded = self._decoded(kind, entry.objects, entry.at)
                if was_intact and kind in self._skipped and self._held_back is None and not entry.listed:
                    yield Health(kind, self.stated_coverage(kind), entry.at)
                yield Put(kind, objects, entry.at, entry.listed)
                if excluded:
                    yield Removed(kind, excluded, entry.at)
            case lines.RemovedEntry():
                yield Removed(kind, entry.keys, entry.at)
            case lines.ReplacedEntry():
                yield Replaced(kind, frozenset(entry.keys), entry.at, entry.namespace)
            case lines.HealthEntry():
                coverage = self._with_losses(kind, entry.health.as_coverage())
                if kind is not self._held_back:
                    yield Health(kind, coverage, entry.at)
                elif not coverage.live:
                    if coverage.state in (State.FORBIDDEN, State.NOT_SERVED):
                        yield Replaced(kind, (), entry.at)
                    yield Health(kind, LOADING, entry.at)

    def _decoded(self, kind: AnyKind, raws: Iterable[msgspec.Raw], at: float) -> tuple[list[KubeObject], list[str]]:
        """The objects, and the keys of those that the kind does not keep."""
        objects, excluded = [], []
        for raw in raws:
            try:
                if kind.only is None:
                    objects.append(_decode(kind, raw))
                elif kind.includes(document := msgspec.json.decode(raw)):
                    objects.append(decode_object(kind, document))
                else:
                    excluded.append(key_of(document["metadata"].get("namespace", ""), document["metadata"]["name"]))
            except UNDECODABLE as error:
                if kind not in self._skipped:
                    self._skipped.add(kind)
                    self._emit(Notice(f"Skipped some of {kind} that cannot be read, such as {error}", at))
        return objects, excluded

    def _with_losses(self, kind: AnyKind, coverage: Coverage) -> Coverage:
        if kind in self._skipped and coverage.state is State.COMPLETE:
            return replace(coverage, state=State.PARTIAL, reason="some could not be read")
        return coverage

    def _current(self, kind: AnyKind) -> Iterator[msgspec.Raw]:
        return self.recording.objects(self._contents.line_numbers[(kind.part_of or kind).name].copy().items())

    def _raw_objects(self, raws: Iterable[msgspec.Raw]) -> Iterator[RawObject]:
        for raw in raws:
            try:
                yield parse_raw(bytes(raw))
            except UNDECODABLE as error:
                raise InputError(f"{self.origin.name} holds an object that cannot be read: {error}") from None


def _decode(kind: AnyKind, raw: msgspec.Raw) -> KubeObject:
    try:
        return msgspec.json.decode(raw, type=kind.struct)
    except msgspec.ValidationError:
        return decode_object(kind, msgspec.json.decode(raw))


def _node_of(document: RawObject) -> object:
    spec = document.get("spec")
    return spec.get("nodeName") if isinstance(spec, dict) else None
