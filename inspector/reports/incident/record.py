"""An incident report as data: plain text and times, with nothing of the store in it."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from enum import Enum, StrEnum
from typing import Any, TypeVar, cast

from inspector.audit.finding import Severity
from inspector.audit.retrospect import Status

T = TypeVar("T")

SHARING_NOTE = "Redacted. It still holds names, labels, addresses, and messages with their secrets masked."
ANONYMIZED_NOTE = "Redacted and anonymized: names and addresses are stand-ins. Times, figures and versions are real."


class Look(StrEnum):
    """What a row, a bar or a square means, for its colour and its sign."""

    BAD = "bad"
    WARN = "warn"
    GOOD = "good"
    PLAIN = "plain"
    QUIET = "quiet"  # routine
    OURS = "ours"  # what we did ourselves
    UNKNOWN = "unknown"


class MomentSource(StrEnum):
    """Where a row of the timeline is from."""

    CHANGE = "change"
    FINDING = "finding"
    EVENT = "event"
    ACTION = "our action"
    GAP = "data gap"


@dataclass(frozen=True)
class Limits:
    """How much of each part a form has room for."""

    moments: int
    findings: int
    workloads: int
    characters: int  # of one text


@dataclass(frozen=True, slots=True)
class Beat:
    """One line of the story at the top."""

    at: float | None
    look: Look
    text: str


@dataclass(frozen=True, slots=True)
class WorkloadRow:
    """One workload that was hit."""

    name: str
    pods: int
    at_worst: str  # empty if that is not known
    at_end: str
    look: Look


@dataclass(frozen=True)
class Opening:
    """What happened, since when, whom it hit and whether it is over."""

    status: Status
    headline: str
    story: tuple[Beat, ...]
    aside: str  # what else the report holds
    since_when: str
    whom: str
    workloads: tuple[WorkloadRow, ...]
    more_workloads: int
    over: str


@dataclass(frozen=True, slots=True)
class Moment:
    """A row of the timeline."""

    at: float
    origin: MomentSource
    look: Look
    object: str
    node: str
    text: str
    inferred: bool = False
    others: int = 0  # rows like it that it stands for
    last_at: float = 0.0  # of those


@dataclass(frozen=True, slots=True)
class FindingCard:
    """One finding, as the report prints it."""

    rule: str
    severity: Severity
    object: str
    node: str
    stands: bool
    course: str  # from when to when
    text: str
    outlook: str
    remedy: str
    evidence: tuple[tuple[str, str], ...]
    alike: str  # the findings that it stands for


@dataclass(frozen=True, slots=True)
class Bar:
    """One stretch of time in a lane."""

    start: float
    end: float
    look: Look
    label: str


@dataclass(frozen=True, slots=True)
class Lane:
    """A node, or a volume on a node, over time."""

    name: str
    place: str
    states: tuple[Bar, ...]
    findings: tuple[Bar, ...] = ()
    marks: tuple[Bar, ...] = ()  # moments, whose start is their end


@dataclass(frozen=True)
class Lanes:
    """The picture of troubled nodes and volumes over time."""

    since: float
    until: float
    nodes: tuple[Lane, ...]
    volumes: tuple[Lane, ...]
    left_out: str


class Square(StrEnum):
    """A node's state on the map, the worst first."""

    DOWN = "down"
    TROUBLED = "in trouble"
    RECOVERED = "recovered"
    GONE = "gone"
    CORDONED = "cordoned"
    READY = "Ready"


@dataclass(frozen=True, slots=True)
class Zone:
    """One zone of the fleet's map."""

    name: str
    size: int
    nodes: tuple[tuple[str, Square], ...]  # the worst first; at most a limit
    summary: str


@dataclass(frozen=True)
class IncidentReport:
    """All that a report says. Times are epoch seconds."""

    cluster: str
    facts: tuple[tuple[str, str], ...]  # labelled: the source, the server, the nodes
    since: float
    until: float
    opening: Opening
    moments: tuple[Moment, ...]
    moments_left_out: str
    findings: tuple[FindingCard, ...]
    background: tuple[FindingCard, ...]
    findings_left_out: str
    zones: tuple[Zone, ...]
    lanes: Lanes
    unknowns: tuple[str, ...]
    anonymized: bool = False


def map_text(value: T, change: Callable[[str], str]) -> T:
    """A copy of a report, or of a part of it, in which every text has gone through `change`."""
    result: Any = value
    if isinstance(value, str) and not isinstance(value, Enum):
        result = change(value) if value else value
    elif isinstance(value, tuple):
        result = tuple(map_text(each, change) for each in value)
    elif is_dataclass(value) and not isinstance(value, type):
        result = replace(value, **{each.name: map_text(getattr(value, each.name), change) for each in fields(value)})
    return cast(T, result)
