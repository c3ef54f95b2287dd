"""The parts that previews are made of."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from inspector.actions.journal import Entry, Outcome
from inspector.actions.plan import Topic, Unknowns
from inspector.model.refs import ObjectRef
from inspector.model.units import rfc3339, some_of
from inspector.views.cells import Cell, Span, Tone

Level = Literal["plain", "quiet", "good", "warning", "danger"]

_LEVELS: dict[Level, tuple[str, Tone]] = {
    "plain": (" ", Tone.PLAIN),
    "quiet": (" ", Tone.DIM),
    "good": ("✓", Tone.GOOD),
    "warning": ("!", Tone.WARN),
    "danger": ("✗", Tone.BAD),
}
_UNKNOWN = {
    Topic.PODS: "This plan is partial, as the node may have more pods",
    Topic.BUDGETS: "Which budgets stand in the way is not known",
    Topic.SERVICES: "Which Services lose their last endpoint is not known",
    Topic.VOLUMES: "Which volumes must move is not known",
    Topic.ATTACHMENTS: "Attachments are judged by the nodes' status alone",
    Topic.VOLUME_PLACES: "Whether other nodes can take the volumes is not known",
    Topic.TAINT_EVICTIONS: "Which pods are evicted is not known",
    Topic.LABEL_DAEMON_SETS: "Which DaemonSets depend on the label is not known",
    Topic.LABEL_VOLUMES: "Which volumes depend on the label is not known",
    Topic.PARTITION: "Whether other nodes went silent too is not known",
    Topic.DETACHES: "Which volumes are detached without an unmount is not known",
}


class Note(NamedTuple):
    """One line of a preview."""

    text: str
    level: Level = "plain"


@dataclass(frozen=True)
class PreviewSection:
    """Notes under a heading."""

    title: str
    notes: Sequence[Note]
    is_detail: bool = False  # only its signs are coloured, so that the verdict above it stands out


def marked(text: str, level: Level) -> Span:
    """A line behind the sign of its level, so that trouble shows without colour too."""
    mark, tone = _LEVELS[level]
    return Span(f"{mark} {text}", tone)


def section_lines(sections: Iterable[PreviewSection]) -> list[Cell]:
    """The sections that have notes, with an empty line between them."""
    lines: list[Cell] = []
    for section in sections:
        if section.notes:
            write = _signed if section.is_detail else marked
            lines += ["", Span(section.title, Tone.HEADING), *(write(*note) for note in section.notes)]
    return lines[1:]


def _signed(text: str, level: Level) -> Cell:
    mark, tone = _LEVELS[level]
    return [Span(mark, tone), Span(f" {text}")] if mark.strip() else marked(text, level)


def folded(notes: list[Note], shown: int) -> list[Note]:
    """The first few notes, and a count of the others."""
    if len(notes) <= shown + 1:
        return notes
    return [*notes[:shown], Note(f"… and {len(notes) - shown:,} more.", "quiet")]


def unknown_notes(unknown: Unknowns) -> list[Note]:
    """A warning for each question that a plan could not answer."""
    return [Note(f"{_UNKNOWN[topic]}: {reason}", "warning") for topic, reason in unknown.items()]


def keys(refs: Iterable[ObjectRef], shown: int | None = None) -> str:
    """The first few objects, without their kind."""
    names = [ref.key for ref in refs]
    return some_of(names) if shown is None else some_of(names, shown)


def outcome_text(entry: Entry, *, undone: bool) -> str:
    """How a journal's entry ended."""
    outcome = "no outcome recorded" if entry.outcome is Outcome.INTENT else str(entry.outcome)
    return f"{outcome}, undone" if undone else outcome


def file_section(file: str, time: float) -> PreviewSection:
    """The caution that opens a plan that was made from a file."""
    caution = f"This is the state of {rfc3339(time)}. A pod that the file lacks is not in the plan."
    return PreviewSection(f"From {file}", [Note(caution, "warning")])
