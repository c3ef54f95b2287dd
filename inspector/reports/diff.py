"""A comparison as lines and as JSON."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from inspector.analysis.diff.compare import Comparison, Side
from inspector.analysis.diff.difference import Difference, Effect, Subject
from inspector.model.units import counted, duration, rfc3339
from inspector.reports.formats import as_lines
from inspector.views.cells import NONE, Cell, Span, Tone, natural
from inspector.views.pages.layout import aligned
from inspector.views.timeline import EFFECT_MARKS

_SUBJECTS = (Subject.NODE, Subject.VOLUME, Subject.POD)
_EFFECTS = (Effect.WORSE, Effect.BETTER, Effect.NEUTRAL)


def in_order(comparison: Comparison) -> list[Difference]:
    """The differences of nodes, then of volumes, then of pods. Within each, what got worse comes first."""
    return sorted(
        comparison.differences,
        key=lambda each: (
            _SUBJECTS.index(each.subject),
            _EFFECTS.index(each.effect),
            natural(each.node),
            each.object_name,
        ),
    )


def summary(comparison: Comparison) -> list[Cell]:
    """The lines above the table: the two sides, the cautions and the counts."""
    old, new = comparison.old, comparison.new
    counts = Counter(each.subject for each in comparison.differences)
    parts = ", ".join(f"{counts[subject]:,} in {subject}s" for subject in _SUBJECTS if counts[subject])
    total = f"{counted(counts.total(), 'difference')}: {parts}." if counts else "No differences."
    apart = f", {duration(abs(new.at - old.at))} {'later' if new.at >= old.at else 'earlier'}"
    return [
        Span(f"{old.name} ({rfc3339(old.at)}) → {new.name} ({rfc3339(new.at)}){apart}", Tone.DIM),
        *(Span(caution, Tone.WARN) for caution in comparison.cautions),
        Span(total, Tone.HEADING),
    ]


def table(differences: Sequence[Difference]) -> list[Cell]:
    """The columns' titles, and then a line for each difference."""
    rows: list[list[Cell]] = [
        [each.node or NONE, each.object_name, [EFFECT_MARKS[each.effect], Span(f" {each.message}")]]
        for each in differences
    ]
    return aligned(rows, titles=("NODE", "OBJECT", "CHANGE"), indent="") if rows else []


def nothing_to_compare(comparison: Comparison) -> str:
    return f"there is nothing to compare: {'; '.join(each.reason for each in comparison.not_compared)}"


def left_out(comparison: Comparison) -> list[Cell]:
    """The lines below the table, on what could not be compared."""
    return [Span(f"Not compared: {each.what} ({each.reason}).", Tone.DIM) for each in comparison.not_compared]


def as_text(comparison: Comparison) -> str:
    """The comparison as the command prints it."""
    parts = (summary(comparison), table(in_order(comparison)), left_out(comparison))
    return "\n".join(as_lines(part) for part in parts if part)


def document(comparison: Comparison) -> dict[str, Any]:
    """The comparison for `-o json`. These fields are public."""

    def side(of: Side) -> dict[str, Any]:
        return {"name": of.name, "time": rfc3339(of.at)}

    return {
        "from": side(comparison.old),
        "to": side(comparison.new),
        "differences": [
            {
                "change": each.change,
                "object": each.object_name,
                "node": each.node or None,
                "fromNode": each.from_node or None,
                "effect": str(each.effect),
                "before": each.before or None,
                "after": each.after or None,
                "message": each.message,
            }
            for each in in_order(comparison)
        ],
        "notCompared": [{"what": each.what, "reason": each.reason} for each in comparison.not_compared],
        "cautions": comparison.cautions,
    }
