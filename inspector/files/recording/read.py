"""Reads a recording up to its last whole entry. Memory follows the size of the cluster, not the recording's length."""

import codecs
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import IO

import msgspec

from inspector.files.recording import format as lines
from inspector.files.recording.input import HEAD_BYTES, READ_ERRORS, RecordingInput, is_header
from inspector.model.coverage import NOT_COLLECTED, Coverage, State
from inspector.model.damage import FileDamage
from inspector.model.errors import InputError
from inspector.model.kinds import ATTACHMENTS, CORE_KINDS, NODES, PODS, PVCS, PVS, AnyKind
from inspector.model.meta import key_of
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
class Line:
    offset: int
    moment: float  # the latest `at` so far: readers on several threads may write slightly out of order
    entry: lines.Entry
    keys: list[str]  # of a put's objects


class Contents:
    """Which objects exist after some entry, and in which line each was last written."""

    def __init__(self) -> None:
        self.offsets: dict[str, dict[str, int]] = defaultdict(dict)
        self._coverage: dict[str, Coverage] = {}

    def coverage(self, kind: AnyKind) -> Coverage:
        return self._coverage.get((kind.part_of or kind).name, NOT_COLLECTED)

    def take(self, line: Line) -> None:
        entry = line.entry
        match entry:
            case lines.PutEntry():
                self.offsets[entry.resource].update(dict.fromkeys(line.keys, line.offset))
            case lines.RemovedEntry():
                for key in entry.keys:
                    self.offsets[entry.resource].pop(key, None)
            case lines.ReplacedEntry():
                known = self.offsets[entry.resource]
                for key in known.keys() - entry.keys:
                    if entry.namespace is None or key.startswith(f"{entry.namespace}/"):
                        del known[key]
            case lines.HealthEntry():
                self._coverage[entry.resource] = entry.health.as_coverage()
                if entry.health.coverage in (State.FORBIDDEN, State.NOT_SERVED):
                    self.offsets[entry.resource].clear()


class Recording:
    """The constructor reads it through once, and raises InputError if not even its first snapshot is whole."""

    def __init__(self, source: RecordingInput) -> None:
        self._input, self.name = source, source.name
        self.notices: list[str] = []
        self.steps = array("d")  # the moments at which nodes, pods, volumes or the connection changed
        self.at_end = Contents()
        self._count = 0
        start, self.end, ended, damage = None, 0.0, False, ""
        try:
            for line in self._lines():
                self._count, self.end = self._count + 1, line.moment
                self.at_end.take(line)
                if isinstance(line.entry, lines.StartEntry) and start is None:
                    start = line.moment
                elif start is not None and _is_step(line):
                    self._add_step(line.moment)
                ended = isinstance(line.entry, lines.EndEntry)
        except _DamageError as error:
            damage = str(error)
        if start is None:
            raise InputError(f"{self.name} is truncated or damaged within its first snapshot: {damage or 'it ends'}")
        self.start = start
        self.damage = [FileDamage(self.name, damage)] if damage and not ended else []
        if not ended:
            how = damage or "it was cut short, or is still being recorded"
            self.notices.append(f"{self.name} opens up to its last whole entry, at {rfc3339(self.end)}: {how}")
        elif damage:
            self.notices.append(f"{self.name}: {damage}")

    def lines(self) -> Iterator[Line]:
        """Raises InputError if the file has been changed in place since it was opened."""
        found = self._lines()
        try:
            for _ in range(self._count):
                yield next(found)
        except (_DamageError, StopIteration):
            raise self._changed() from None

    def contents_at(self, moment: float) -> Contents:
        if moment >= self.end:
            return self.at_end
        contents = Contents()
        for line in self.lines():
            if line.moment > moment:
                break
            contents.take(line)
        return contents

    def objects(self, offsets: Collection[tuple[str, int]]) -> Iterator[msgspec.Raw]:
        """For pairs of a key and its line's offset, in one pass."""
        by_offset: dict[int, set[str]] = defaultdict(set)
        for key, offset in offsets:
            by_offset[offset].add(key)
        stream = self._input.reader()
        try:
            for offset in sorted(by_offset):
                stream.seek(offset)
                entry = _ENTRY.decode(stream.readline(lines.LINE_BYTES))
                if not isinstance(entry, lines.PutEntry):
                    raise self._changed()
                latest = dict(zip(_keys(entry), entry.objects, strict=True))
                yield from (raw for key, raw in latest.items() if key in by_offset[offset])
        except (*READ_ERRORS, *UNDECODABLE):
            raise self._changed() from None

    def _changed(self) -> InputError:
        return InputError(f"{self.name} has been changed since it was opened")

    def _lines(self) -> Iterator[Line]:
        stream = self._input.reader()
        number, count, moment, ended = 0, 0, 0.0, False
        try:
            number, offset = self._read_header(stream)
            while text := stream.readline(lines.LINE_BYTES):
                number, offset = number + 1, offset + len(text)
                self._input.check_expansion(offset)
                if text.isspace() or text.startswith((b"```", b"#")):
                    continue
                if ended:
                    raise _DamageError(f"what follows its end, from line {number}, is skipped")
                entry = _ENTRY.decode(text)
                count += 1
                if entry.n != count or getattr(entry, "resource", NODES.name) not in _RECORDED:
                    raise _DamageError(f"line {number} is not the entry that is due")
                moment, ended = max(moment, entry.at), isinstance(entry, lines.EndEntry)
                yield Line(offset - len(text), moment, entry, _keys(entry))
        except EOFError:
            if ended:
                raise _DamageError("the compressed data lacks its checksum") from None
        except READ_ERRORS as error:
            raise _DamageError(f"it is damaged, at or before line {number + 1} ({error})") from None
        except UNDECODABLE:
            raise _DamageError(f"line {number} is cut, damaged or longer than {lines.LINE_BYTES >> 20} MiB") from None

    def _read_header(self, stream: IO[bytes]) -> tuple[int, int]:
        """Its line's number and where that ends. A pasted prompt may stand above it."""
        number = offset = 0
        while offset < HEAD_BYTES and (text := stream.readline(HEAD_BYTES)):
            number, offset = number + 1, offset + len(text)
            if is_header(text):
                self.header = lines.parse_header(text.removeprefix(codecs.BOM_UTF8), self.name)
                return number, offset
        raise InputError(f"{self.name}: the recording's first line is missing")

    def _add_step(self, moment: float) -> None:
        if not self.steps or moment > self.steps[-1]:
            self.steps.append(moment)
        if len(self.steps) > _MOST_STEPS:
            self.steps = self.steps[::2]


def _keys(entry: lines.Entry) -> list[str]:
    if not isinstance(entry, lines.PutEntry):
        return []
    names = (_NAMED.decode(raw).metadata for raw in entry.objects)
    return [key_of(each.namespace, each.name) for each in names]


def _is_step(line: Line) -> bool:
    entry = line.entry
    if isinstance(entry, lines.HealthEntry):
        return entry.resource in _CORE
    return isinstance(entry, lines.PutEntry | lines.RemovedEntry | lines.ReplacedEntry) and entry.resource in _STEPPED
