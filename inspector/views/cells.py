"""Text with a meaning attached. Nothing here is markup; `spans` makes it safe to print."""

import re
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from inspector.analysis.pods.allocation import percent
from inspector.audit.finding import Severity
from inspector.model.coverage import State
from inspector.model.kinds import AnyKind
from inspector.model.text import visible
from inspector.store.store import Store


class Tone(StrEnum):
    """What a piece of text means. The theme turns it into a colour."""

    PLAIN = "plain"
    DIM = "dim"
    GOOD = "good"
    WARN = "warn"
    BAD = "bad"
    ACCENT = "accent"
    HEADING = "heading"
    SELECTED = "selected"


class Span(NamedTuple):
    """A piece of text with one tone."""

    text: str
    tone: Tone = Tone.PLAIN


# A table's cell, or a page's line.
Cell = str | Span | list[Span]

NONE = Span("-", Tone.DIM)
UNKNOWN = Span("?", Tone.DIM)
LOADING = Span("…", Tone.DIM)
UNNAMED = Span("<none>", Tone.DIM)  # the group of those that have no value
SEVERITY_MARKS = {
    Severity.CRITICAL: Span("✗", Tone.BAD),
    Severity.WARNING: Span("!", Tone.WARN),
    Severity.INFO: Span("i", Tone.ACCENT),
}
_BAR_WIDTH = 5
_SPARKS = "▁▂▃▄▅▆▇█"


def spans(cell: Cell) -> list[Span]:
    """The cell as a new list of spans that are safe to print."""
    if isinstance(cell, str):
        return [Span(visible(cell))]
    parts = [cell] if isinstance(cell, Span) else cell
    return [span if span.text.isprintable() else Span(visible(span.text), span.tone) for span in parts]


def plain(cell: Cell) -> str:
    if isinstance(cell, str):
        return visible(cell)
    return visible(cell.text if isinstance(cell, Span) else "".join([span.text for span in cell]))


def missing(store: Store, *needs: AnyKind) -> Span:
    """What stands in for a figure whose input is not there, or not there yet."""
    return LOADING if any(store.coverage(kind).state is State.LOADING for kind in needs) else UNKNOWN


def marked(name: str, worst: Severity | None) -> Cell:
    """A name with the sign of its worst finding, so that trouble shows without colour too."""
    return name if worst is None or worst is Severity.INFO else [Span(f"{name} "), SEVERITY_MARKS[worst]]


def yes_no(value: bool | None) -> Span:
    if value is None:
        return UNKNOWN
    return Span("yes") if value else Span("no", Tone.DIM)


def fullness_tone(share: int | None) -> Tone:
    if share is None or share < 85:
        return Tone.PLAIN
    return Tone.WARN if share < 100 else Tone.BAD


def bar(used: int, available: int | None, *, at_least: bool = False) -> Cell:
    share = percent(used, available)
    if share is None:
        return UNKNOWN
    halves = max(0, min(2 * _BAR_WIDTH, round(share * _BAR_WIDTH / 50)))
    filled = "█" * (halves // 2) + "▌" * (halves % 2)
    tone = fullness_tone(share)
    return [
        Span(filled, Tone.ACCENT if tone is Tone.PLAIN else tone),
        Span("░" * (_BAR_WIDTH - len(filled)), Tone.DIM),
        Span(_percentage(share, at_least=at_least).rjust(5), tone),
    ]


def _percentage(share: int, *, at_least: bool) -> str:
    if share > 999:
        return ">999%"  # one absurd request must not widen the column
    return f"≥{share}%" if at_least else f"{share}%"


def ratio(used: int, limit: int | None, *, at_least: bool = False) -> Span:
    text = f"{used}/{'?' if limit is None else limit}"
    return Span(f"≥{text}" if at_least else text, fullness_tone(percent(used, limit)))


def sparkline(values: list[float], top: float) -> str:
    steps = len(_SPARKS) - 1
    return "".join(_SPARKS[max(0, min(steps, round(value / top * steps))) if top > 0 else 0] for value in values)


def some(names: list[str], shown: int = 1) -> str:
    """The first few, and how many more there are."""
    return ",".join(names[:shown]) + (f" +{len(names) - shown}" if len(names) > shown else "")


@lru_cache(maxsize=16384)
def natural(name: str) -> str:
    """A sort key that puts worker-2 before worker-10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(8), name)
