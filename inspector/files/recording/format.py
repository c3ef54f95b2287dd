"""The lines of a recording. docs/history.md describes them."""

import re
from typing import Annotated

import msgspec

from inspector.files.format import API_VERSION, KindRecord, SavedCluster, too_new
from inspector.model import kinds
from inspector.model.errors import InputError
from inspector.model.kinds import AnyKind
from inspector.model.meta import Model

FORMAT_VERSION = 1
HEADER_KIND = "Recording"
LINE_CHARACTERS = 64 << 20
HEADER_WITHIN = 4096  # characters from the beginning, as a pasted prompt may stand above it
_HEADER = re.compile(r'^\s*\{(?=.*"kube-node-inspector\.local/).*"kind"\s*:\s*"Recording"', re.M)

# Every kind that can be watched. Usage figures are listed whole every few seconds, and would dwarf the rest.
RECORDED_KINDS: tuple[AnyKind, ...] = tuple(kind for kind in kinds.KINDS if kind.watchable and kind.part_of is None)


class Part(Model, frozen=True):
    """A file's place among those of a flight recorder."""

    number: int
    began: Annotated[float, msgspec.Meta(ge=0, lt=1e11)]
    continues: bool  # it takes over from the file before it, with nothing missed


class RecordingHeader(Model, frozen=True, omit_defaults=True):
    """The first line."""

    api_version: str
    kind: str
    format_version: int
    cluster: SavedCluster = SavedCluster()
    part: Part | None = None


class _Entry(Model, frozen=True, tag_field="type"):
    n: int  # counts from 1, so that a missing line is noticed
    at: Annotated[float, msgspec.Meta(ge=0, lt=1e11)]


class PutEntry(_Entry, frozen=True, tag="put"):
    """Objects that are new or changed. With none, a sign of life from the watch."""

    resource: str
    objects: list[msgspec.Raw]
    listed: bool = False


class RemovedEntry(_Entry, frozen=True, tag="removed"):
    """Objects that were deleted."""

    resource: str
    keys: list[str]


class ReplacedEntry(_Entry, frozen=True, tag="replaced"):
    """A list has ended, and only these objects exist."""

    resource: str
    keys: list[str]
    namespace: str | None = None


class HealthEntry(_Entry, frozen=True, tag="health"):
    """A kind's coverage has changed."""

    resource: str
    health: KindRecord


class NoticeEntry(_Entry, frozen=True, tag="notice"):
    """Something was skipped."""

    message: str


class StartEntry(_Entry, frozen=True, tag="start"):
    """The first snapshot is complete. Replay begins here."""


class EndEntry(_Entry, frozen=True, tag="end"):
    """The recording was ended on purpose."""


Entry = PutEntry | RemovedEntry | ReplacedEntry | HealthEntry | NoticeEntry | StartEntry | EndEntry


def header_for(cluster: SavedCluster, part: Part | None = None) -> RecordingHeader:
    return RecordingHeader(API_VERSION, HEADER_KIND, FORMAT_VERSION, cluster, part)


def has_header(text: str) -> bool:
    """Whether a text begins as a recording does."""
    return _HEADER.search(text, 0, HEADER_WITHIN) is not None


def parse_header(line: str, name: str) -> RecordingHeader:
    try:
        document = msgspec.json.decode(line, type=dict[str, object])
        version = document.get("formatVersion")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise too_new(name, "recording", version, FORMAT_VERSION)
        if version != FORMAT_VERSION:
            raise msgspec.ValidationError("it has no format version")
        return msgspec.convert(document, RecordingHeader)
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"{name}: the recording's first line is damaged or truncated: {error}") from None
