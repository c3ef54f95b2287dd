"""Reads a flight recorder's files as one recording. A file is read only when its time is asked for."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import msgspec

from inspector.files.format import KindRecord
from inspector.files.limits import LimitError
from inspector.files.recording import format as lines
from inspector.files.recording.flight import FlightFile, candidates, flight_files
from inspector.files.recording.gaps import JUST_AFTER, stale_since
from inspector.files.recording.input import RecordingInput
from inspector.files.recording.read import Contents, RecordedLine, Recording
from inspector.model.coverage import State
from inspector.model.errors import InputError
from inspector.model.units import some_of

_LINES_PER_FILE = 1 << 40  # a line's number also tells its file


def open_folder(paths: Sequence[str]) -> "RecordingFolder | None":
    """The recording in a flight recorder's folder, or in several of its files. None if the paths are anything else."""
    if len(paths) == 1 and os.path.isdir(paths[0]):
        named = candidates(paths[0])
        files = flight_files(named)
        return RecordingFolder(paths[0], files, set(named) - {file.path for file in files}) if files else None
    files = flight_files(paths) if len(paths) > 1 else []
    return RecordingFolder(f"{len(files)} recordings", files) if len(files) == len(paths) else None


class RecordingFolder:
    """A flight recorder's files, with the methods of one `Recording`. Where none covers the time, the data is stale."""

    def __init__(self, name: str, files: Sequence[FlightFile], passed_over: Collection[str] = ()) -> None:
        if len(servers := {file.cluster.server or file.cluster.name for file in files}) > 1:
            raise InputError(f"{name} holds recordings of several clusters: {some_of(sorted(servers))}")
        self.name = name
        self._files = list({file.part: file for file in files}.values())  # a copy plays once
        self._opened: dict[int, Recording | InputError] = {}
        numbers = range(len(self._files))
        last = next((index for index in reversed(numbers) if self._open(index)), None)
        if last is None:
            raise InputError(f"no file in {name} can be played: {self._opened[0]}")
        self.notices = [f"Skipped: {self._opened[index]}" for index in numbers[last + 1 :]]
        del self._files[last + 1 :]
        first = next(filter(None, map(self._open, numbers)))
        self._last = self._open(last) or first
        self.header, self.start, self.end = self._last.header, first.start, max(first.start, self._last.end)
        # Damage to an earlier file is a gap, which the next snapshot ends.
        self.damage = self._last.damage
        self.notices += self._last.notices
        if passed_over:
            self.notices.append(f"Not played, as damaged or not a flight recorder's: {some_of(sorted(passed_over), 3)}")

    def lines(self, since: float = 0.0) -> Iterator[RecordedLine]:
        """Every entry from the last snapshot at or before `since`."""
        health: dict[str, KindRecord] = {}
        moment, previous = 0.0, None
        for index in range(self._index_at(since), len(self._files)):
            recording = self._open(index)
            if recording is not self._last:
                for notice in recording.notices if recording else [f"Skipped: {self._opened[index]}"]:
                    yield RecordedLine(0, moment, lines.NoticeEntry(0, moment, notice), [])
            if recording is None:
                continue
            seamless = previous is not None and self._follows(previous, index)
            if previous is not None and not seamless:
                yield from _gap(health, moment)
            in_snapshot = previous is not None
            for line in recording.lines():
                entry, moment = line.entry, max(moment, line.moment)
                in_snapshot = in_snapshot and not isinstance(entry, lines.StartEntry)
                if in_snapshot and _tells_nothing(entry, seamless=seamless):
                    continue
                if isinstance(entry, lines.HealthEntry):
                    health[entry.resource] = entry.health
                yield RecordedLine(line.number + index * _LINES_PER_FILE, moment, entry, line.keys)
            previous = index

    def contents_at(self, moment: float) -> Contents:
        return Contents.up_to(moment, self.lines(moment))

    def objects(self, places: Collection[tuple[str, int]]) -> Iterator[msgspec.Raw]:
        """The objects for pairs of a key and its line's number."""
        by_file: dict[int, list[tuple[str, int]]] = defaultdict(list)
        for key, number in places:
            by_file[number // _LINES_PER_FILE].append((key, number % _LINES_PER_FILE))
        for index, own in sorted(by_file.items()):
            if recording := self._open(index):
                yield from recording.objects(own)

    def steps_around(self, moment: float) -> Sequence[float]:
        """The moments of change in the file of that time and in its neighbours, with their ends."""
        index = self._index_at(moment)
        near = filter(None, map(self._open, range(max(0, index - 1), min(len(self._files), index + 2))))
        steps = {step for each in near for step in (*each.steps, each.start, each.end + JUST_AFTER)}
        return sorted(step for step in steps if self.start < step <= self.end)

    def _index_at(self, moment: float) -> int:
        """The last file whose snapshot was complete by then, or else the first."""
        begun = bisect_right(self._files, moment, key=lambda file: file.part.began)
        opens = (index for index in reversed(range(begun)) if (each := self._open(index)) and each.start <= moment)
        return next(opens, 0)

    def _follows(self, earlier: int, later: int) -> bool:
        """Whether the later file takes over where the earlier one ends."""
        before, part, recording = self._files[earlier].part, self._files[later].part, self._open(earlier)
        return part.continues and part.number == before.number + 1 and recording is not None and recording.ended

    def _open(self, index: int) -> Recording | None:
        """None for a file that is damaged within its snapshot, or that the recorder has removed meanwhile."""
        if index not in self._opened:
            try:
                recording = Recording(RecordingInput.open(self._files[index].path))
                recording.forget_contents()
                self._opened[index] = recording
            except LimitError:
                raise
            except InputError as error:
                self._opened[index] = error
        found = self._opened[index]
        return found if isinstance(found, Recording) else None


def _gap(health: dict[str, KindRecord], since: float) -> Iterator[RecordedLine]:
    for resource, record in list(health.items()):
        if record.coverage in (State.COMPLETE, State.PARTIAL):
            health[resource] = stale_since(record, since)
            entry = lines.HealthEntry(0, since + JUST_AFTER, resource, health[resource])
            yield RecordedLine(0, entry.at, entry, [])


def _tells_nothing(entry: lines.Entry, *, seamless: bool) -> bool:
    """For an entry of a later file's snapshot. What is known stays, as stale, until it has been listed again."""
    if isinstance(entry, lines.HealthEntry):
        return entry.health.coverage is State.LOADING
    return seamless
