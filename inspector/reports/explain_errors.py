"""What an explanation says of known errors that no finding has."""

from typing import Any

from inspector.analysis.explain.errors import SeenError
from inspector.analysis.wording import listed
from inspector.audit.explanation import Conclusion, Explanation
from inspector.audit.phrases import sentences
from inspector.views.cells import Cell, Span, Tone
from inspector.views.pages.layout import heading

_SHOWN = 4


def leading_error(explanation: Explanation) -> SeenError | None:
    """The error that is the answer, where something is broken and no rule reports it, or none does yet."""
    if explanation.verdict not in (Conclusion.UNEXPLAINED, Conclusion.TOO_EARLY):
        return None
    return next((each for each in explanation.errors if each.current), None)


def error_lines(explanation: Explanation) -> list[Cell]:
    """Each error once, with the objects that have it."""
    alike: dict[str, list[SeenError]] = {}
    for each in explanation.errors:
        if not _is_told(explanation, each):
            alike.setdefault(each.error.id, []).append(each)
    lines = heading("What the errors mean") if alike else []
    for group in list(alike.values())[:_SHOWN]:
        error, objects = group[0].error, listed([str(each.object) for each in group])
        when = "" if group[0].current else ", in a warning that may be over"
        lines += [
            f"  For {objects}{when}: {sentences(error.cause, error.outlook if group[0].current else '')}",
            [Span("    Do: ", Tone.HEADING), Span(sentences(error.remedy, error.avoid))],
            Span(f"    {error.source}", Tone.DIM),
        ]
    if len(alike) > _SHOWN:
        lines.append(Span(f"  There are {len(alike) - _SHOWN:,} more, which -o json lists.", Tone.DIM))
    return lines


def error_record(seen: SeenError) -> dict[str, Any]:
    error = seen.error
    return {
        "object": str(seen.object),
        "id": error.id,
        "current": seen.current,
        "cause": error.cause,
        "clearsByItself": error.clears,
        "remedy": error.remedy,
        "avoid": error.avoid,
        "source": error.source,
    }


def _is_told(explanation: Explanation, seen: SeenError) -> bool:
    """Whether a finding has this error, or a cause of its own for the object."""
    return any(
        each.error is seen.error or (each.cause and seen.object.kind != "node" and each.explains(seen.object))
        for each in explanation.findings
    )
