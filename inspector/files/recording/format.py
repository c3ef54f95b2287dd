"""The lines of a recording. docs/history.md describes them."""

from typing import Annotated

import msgspec

from inspector.files.format import API_VERSION, Cluster, KindRecord
from inspector.model import kinds
from inspector.model.errors import InputError
from inspector.model.kinds import AnyKind
from inspector.model.meta import Model

FORMAT_VERSION = 1
HEADER_KIND = "Recording"
LINE_BYTES = 64 << 20

# Every kind that can be watched. Usage figures are listed whole every few seconds, and would dwarf the rest.
RECORDED_KINDS: tuple[AnyKind, ...] = tuple(kind for kind in kinds.KINDS if kind.watchable and kind.part_of is None)


class Header(Model, frozen=True):
    api_version: str
    kind: str
    format_version: int
    cluster: Cluster = Cluster()


class _Entry(Model, frozen=True, tag_field="type"):
    n: int  # counts from 1, so that a missing line is noticed
    at: Annotated[float, msgspec.Meta(ge=0, lt=1e11)]


class PutEntry(_Entry, frozen=True, tag="put"):
    resource: str
    objects: list[msgspec.Raw]
    listed: bool = False


class RemovedEntry(_Entry, frozen=True, tag="removed"):
    resource: str
    keys: list[str]


class ReplacedEntry(_Entry, frozen=True, tag="replaced"):
    resource: str
    keys: list[str]
    namespace: str | None = None


class HealthEntry(_Entry, frozen=True, tag="health"):
    resource: str
    health: KindRecord


class NoticeEntry(_Entry, frozen=True, tag="notice"):
    message: str


class StartEntry(_Entry, frozen=True, tag="start"):
    """The first snapshot is complete. Replay begins here."""


class EndEntry(_Entry, frozen=True, tag="end"):
    pass


Entry = PutEntry | RemovedEntry | ReplacedEntry | HealthEntry | NoticeEntry | StartEntry | EndEntry


def header_for(cluster: Cluster) -> Header:
    return Header(API_VERSION, HEADER_KIND, FORMAT_VERSION, cluster)


def parse_header(line: bytes, name: str) -> Header:
    try:
        document = msgspec.json.decode(line, type=dict[str, object])
        version = document.get("formatVersion")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{name} is a recording of format version {version}, and this kube-node-inspector reads up to version "
                f"{FORMAT_VERSION}: upgrade it"
            )
        if version != FORMAT_VERSION:
            raise msgspec.ValidationError("it has no format version")
        return msgspec.convert(document, Header)
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"{name}: the recording's first line is damaged or truncated: {error}") from None
