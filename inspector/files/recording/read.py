"""Reads a recording up to its last whole entry. Memory follows the size of the cluster, not the recording's length."""

from array import array
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import IO, Any

import msgspec

from inspector.files import limits
from inspector.files.inputs import UnreadableError
from inspector.files.limits import LimitError
from inspector.files.recording import format as lines
from inspector.files.recording.gaps import GapFinder
from inspector.files.recording.input import RecordingInput
from inspector.model.coverage import NOT_COLLECTED, Coverage, State
from inspector.model.damage import FileDamage
from inspector.model.errors import InputError
from inspector.model.kinds import ATTACHMENTS, CORE_KINDS, NODES, PODS, PVCS, PVS, AnyKind
from inspector.model.meta import key_of
from inspector.model.text import NOT_TEXT, first_bad_byte
from inspector.model.units import rfc3339

UNDECODABLE = (msgspec.MsgspecError, ValueError, RecursionError)
_STEPPED = frozenset(kind.name for kind in (NODES, PODS, PVS, PVCS, ATTACHMENTS))
_CORE = frozenset(kind.name for kind in CORE_KINDS)
_RECORDED = frozenset(kind.name for kind in lines.RECORDED_KINDS)
_MOST_STEPS = 500_000


class _Name(msgspec.Struct, gc=False):
    name: str
    namespace: str = ""


class _Named(msgspec.Struct, gc=False):
    metadata: _Name


_ENTRY: msgspec.json.Decoder[lines.Entry] = msgspec.json.Decoder(lines.Entry)
_NAMED = msgspec.json.Decoder(_Named)


class _DamageError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class RecordedLine:
    """An entry with its place in the file and in time."""

    number: int  # 0 for an entry that was added to mark a gap
    moment: float  # the latest `at` so far: readers on several threads may write slightly out of order
    entry: lines.Entry
    keys: list[str]  # of a put's objects


class Contents:
    """Which objects exist after some entry, and in which line each was last written."""

    def __init__(self) -> None:
        self.line_numbers: dict[str, dict[str, int]] = defaultdict(dict)
        self._coverage: dict[str, Coverage] = {}

    @classmethod
    def up_to(cls, moment: float, found: Iterable[RecordedLine]) -> "Contents":
        contents = cls()
        for line in takewhile(lambda line: line.moment <= moment, found):
            contents.take(line)
        return contents

    def coverage(self, kind: AnyKind) -> Coverage:
        return self._coverage.get((kind.part_of or kind).name, NOT_COLLECTED)

    def take(self, line: RecordedLine) -> None:
        entry = line.entry
        if isinstance(entry, lines.PutEntry):
            self.line_numbers[entry.resource].update(dict.fromkeys(line.keys, line.number))
        elif isinstance(entry, lines.HealthEntry):
            self._coverage[entry.resource] = entry.health.as_coverage()
        drop_gone(self.line_numbers, entry)


class Recording:
    """An open recording. The constructor reads it through once, and raises InputError if its first snapshot is cut."""

    def __init__(self, source: RecordingInput) -> None:
        self._input, self.name = source, source.name
        self.notices: list[str] = []
        self.steps = array("d")  # the moments at which nodes, pods, volumes or the connection changed
        at_end = Contents()
        self._count = 0
        start, self.end, ended, damage = None, 0.0, False, ""
        gaps = GapFinder()
        last_health: dict[str, float] = {}
        try:
            for line in self._lines():
                gaps.take(line.entry, line.moment)
                self._count, self.end = self._count + 1, line.moment
                at_end.take(line)
                if isinstance(line.entry, lines.HealthEntry):
                    last_health[line.entry.resource] = line.moment
                if isinstance(line.entry, lines.StartEntry) and start is None:
                    start = line.moment
                elif start is not None and _is_step(line):
                    self._add_step(line.moment)
                ended = isinstance(line.entry, lines.EndEntry)
        except _DamageError as error:
            damage = str(error)
        except LimitError as error:
            raise LimitError(f"{self.name} is refused: {error}") from None
        if start is None:
            raise InputError(f"{self.name} is truncated or damaged within its first snapshot: {damage or 'it ends'}")
        self.start, self.ended = start, ended
        self._at_end: Contents | None = at_end
        self._gap_lines = [RecordedLine(0, entry.at, entry, []) for entry in gaps.missing_entries()]
        for line in self._gap_lines:
            if line.moment > last_health.get(getattr(line.entry, "resource", ""), 0.0):
                at_end.take(line)
        self.steps = array("d", sorted({*self.steps, *(line.moment for line in self._gap_lines if _is_step(line))}))
        self.damage = [FileDamage(self.name, damage)] if damage and not ended else []
        if not ended:
            how = damage or "it was cut short, or is still being recorded"
            self.notices.append(f"{self.name} opens up to its last whole entry, at {rfc3339(self.end)}: {how}")
        elif damage:
            self.notices.append(f"{self.name}: {damage}")

    def lines(self, since: float = 0.0) -> Iterator[RecordedLine]:
        """Every entry from the last snapshot at or before `since`, which in one file is the first, with gaps marked.

        Raises InputError if the file has been changed since it was opened.
        """
        recorded, gaps = self._lines(), deque(self._gap_lines)
        try:
            for _ in range(self._count):
                line = next(recorded)
                while gaps and gaps[0].moment <= line.moment:
                    yield gaps.popleft()
                yield line
        except (_DamageError, StopIteration):
            raise self._changed() from None

    def contents_at(self, moment: float) -> Contents:
        if moment >= self.end and self._at_end is not None:
            return self._at_end
        return Contents.up_to(moment, self.lines())

    def forget_contents(self) -> None:
        """Free the memory that makes the end quick to reach."""
        self._at_end = None

    def steps_around(self, moment: float) -> Sequence[float]:
        return self.steps

    def objects(self, places: Collection[tuple[str, int]]) -> Iterator[msgspec.Raw]:
        """The objects for pairs of a key and its line's number, in one pass."""
        by_line: dict[int, set[str]] = defaultdict(set)
        for key, number in places:
            by_line[number].add(key)
        try:
            stream = self._input.reader()
            for number in range(1, max(by_line, default=0) + 1):
                text = stream.readline(lines.LINE_CHARACTERS)
                if number not in by_line:
                    continue
                entry = _ENTRY.decode(text)
                if not isinstance(entry, lines.PutEntry):
                    raise self._changed()
                latest = dict(zip(keys_of(entry), entry.objects, strict=True))
                yield from (raw for key, raw in latest.items() if key in by_line[number])
        except (UnreadableError, *UNDECODABLE):
            raise self._changed() from None

    def _changed(self) -> InputError:
        return InputError(f"{self.name} has been changed since it was opened")

    def _lines(self) -> Iterator[RecordedLine]:
        number, count, moment, ended, text = 0, 0, 0.0, False, ""
        try:
            stream = self._input.reader()
            number = self._read_header(stream)
            while text := stream.readline(lines.LINE_CHARACTERS):
                number += 1
                if text.isspace() or text.startswith(("```", "#")):
                    continue
                if ended:
                    raise _DamageError(f"what follows its end, from line {number}, is skipped")
                entry = _ENTRY.decode(text)
                count += 1
                if entry.n != count or getattr(entry, "resource", NODES.name) not in _RECORDED:
                    raise _DamageError(f"line {number} is not the entry that is due")
                moment, ended = max(moment, entry.at), isinstance(entry, lines.EndEntry)
                yield RecordedLine(number, moment, entry, keys_of(entry))
        except UnreadableError as error:
            if not error.cut_short:
                raise _DamageError(f"it is damaged, at or before line {number + 1} ({error})") from None
            if ended:  # without its end, it is what a recorder leaves that was killed
                raise _DamageError("the compressed data lacks its checksum") from None
        except msgspec.ValidationError as error:
            raise _DamageError(f"line {number} is not an entry of a recording: {error}") from None
        except UNDECODABLE:
            if first_bad_byte(text) is not None:
                raise _DamageError(f"line {number} is damaged: {NOT_TEXT}") from None
            limit = lines.LINE_CHARACTERS >> 20
            raise _DamageError(f"line {number} is cut, damaged or longer than {limit} MiB") from None

    def _read_header(self, stream: IO[str]) -> int:
        """Returns its line's number. A pasted prompt may stand above it."""
        number = read = 0
        while read < lines.HEADER_WITHIN and (text := stream.readline(lines.HEADER_WITHIN)):
            number, read = number + 1, read + len(text)
            if lines.has_header(text):
                self.header = lines.parse_header(text, self.name)
                return number
        raise InputError(f"{self.name}: the recording's first line is missing")

    def _add_step(self, moment: float) -> None:
        if not self.steps or moment > self.steps[-1]:
            self.steps.append(moment)
        if len(self.steps) > _MOST_STEPS:
            self.steps = self.steps[::2]


def drop_gone(known: dict[str, dict[str, Any]], entry: lines.Entry) -> None:
    """Remove the objects that an entry shows to be gone, or no longer readable. `known` is by resource and key."""
    match entry:
        case lines.RemovedEntry():
            for key in entry.keys:
                known[entry.resource].pop(key, None)
        case lines.ReplacedEntry():
            for key in known[entry.resource].keys() - entry.keys:
                if entry.namespace is None or key.startswith(f"{entry.namespace}/"):
                    del known[entry.resource][key]
        case lines.HealthEntry() if entry.health.coverage in (State.FORBIDDEN, State.NOT_SERVED):
            known[entry.resource].clear()


def keys_of(entry: lines.Entry) -> list[str]:
    """The keys of a put's objects."""
    if not isinstance(entry, lines.PutEntry):
        return []
    limits.check_object_size(max(map(len, entry.objects), default=0))
    names = (_NAMED.decode(raw).metadata for raw in entry.objects)
    return [key_of(each.namespace, each.name) for each in names]


def _is_step(line: RecordedLine) -> bool:
    entry = line.entry
    if isinstance(entry, lines.HealthEntry):
        return entry.resource in _CORE
    return isinstance(entry, lines.PutEntry | lines.RemovedEntry | lines.ReplacedEntry) and entry.resource in _STEPPED
