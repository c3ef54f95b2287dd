"""A log line as rows of the screen."""

import re

from rich.cells import chop_cells

from inspector.model.text import visible
from inspector.queries.logs.ring import LogLine
from inspector.ui.lines import width_of
from inspector.views.cells import Span, Tone

# Colours are so common in logs that spelling them out would bury the text. Every other sequence is spelled out.
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")
_LEVEL = re.compile(r"(?i:\b(?:(error|fatal|panic)|warn(?:ing)?)\b)|^(?:([EF])|W)\d{4} ")
_LEVEL_WITHIN = 80


def line_spans(line: LogLine, search: str, *, times: bool) -> list[Span]:
    text = visible(_COLOUR.sub("", line.text).expandtabs(4))
    level = _LEVEL.search(text, 0, _LEVEL_WITHIN)
    tone = Tone.PLAIN
    if level:
        tone = Tone.BAD if level[1] or level[2] else Tone.WARN
    parts = [Span(f"{line.time[:23]}Z ", Tone.DIM)] if times and line.time else []
    if line.tag:
        parts += _highlighted(f"{visible(line.tag)} ", Tone.ACCENT, search)
    return parts + _highlighted(text, tone, search)


def chopped(parts: list[Span], width: int) -> list[list[Span]]:
    rows: list[list[Span]] = [[]]
    room = width
    for text, tone in parts:
        while text:
            if text.isascii():
                piece = text[:room]
            elif room > 1:
                piece = chop_cells(text[: 2 * room + 2], room)[0]
            else:
                piece = ""
            if piece or not rows[-1]:
                piece = piece or text[0]
                rows[-1].append(Span(piece, tone))
                text, room = text[len(piece) :], max(0, room - width_of(rows[-1][-1:]))
            else:
                rows.append([])
                room = width
    return rows


def shifted(parts: list[Span], by: int) -> list[Span]:
    kept = []
    for text, tone in parts:
        kept.append(Span(text[by:], tone))
        by = max(0, by - len(text))
    return kept


def _highlighted(text: str, tone: Tone, search: str) -> list[Span]:
    if not search or search.startswith("!"):
        return [Span(text, tone)]
    pieces = re.split(f"({re.escape(search)})", text, flags=re.IGNORECASE)
    return [Span(piece, Tone.SELECTED if at % 2 else tone) for at, piece in enumerate(pieces) if piece]
