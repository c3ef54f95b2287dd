"""What a report is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from inspector.audit.report import Report
from inspector.audit.retrospect import Focus, Retrospect
from inspector.model.event import Event
from inspector.model.units import clock_time, from_epoch
from inspector.reports.journal import JournalRow
from inspector.views.base import ViewContext


class SpanEvidence(Enum):
    """How the span of time is known."""

    RECORDED = auto()
    WATCHED = auto()  # by the app, from when it was opened
    INFERRED = auto()  # from one moment's objects and events


@dataclass(frozen=True)
class Material:
    """The data and the verdicts that a report puts into words."""

    context: ViewContext  # at the end
    focus: Focus
    retrospect: Retrospect
    audit: Report  # at the end
    witness: SpanEvidence
    events: Sequence[Event]
    actions: Sequence[tuple[float, JournalRow]]  # those in focus, with their times
    cluster: str
    facts: Sequence[tuple[str, str]]
    caveats: Sequence[str]  # what the source and the journal lack

    def when(self, at: float) -> str:
        """A time in words."""
        return time_text(at, self.focus.until)


def time_text(at: float, until: float) -> str:
    """A time in UTC, with its date unless that is the report's last day."""
    day = from_epoch(at).date()
    return clock_time(at) if day == from_epoch(until).date() else f"{day} {clock_time(at)}"
