"""Lines of the screen, and how text is cut, padded and wrapped by its width in cells."""

import re
from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size

from inspector.views.cells import Cell, Span, Tone, spans


class Background(StrEnum):
    """What lies behind a line. The theme gives its colour."""

    PLAIN = "plain"
    BAR = "bar"
    NOTE = "note"  # what is said about the selected row
    CURSOR = "cursor"
    IDLE_CURSOR = "idle-cursor"  # in the pane that does not have the keys


class Line(NamedTuple):
    """One line of the screen."""

    spans: list[Span]
    background: Background = Background.PLAIN
    continued: bool = False  # it is the rest of the line above, which was too long
    verbatim: bool = False  # it was not indented for that, so the spaces at its start are text


BLANK = Line([])


def line(cell: Cell, background: Background = Background.PLAIN) -> Line:
    return Line([Span(" "), *spans(cell)], background)


def width_of(parts: Iterable[Span]) -> int:
    text = "".join([span.text for span in parts])
    return len(text) if text.isascii() else cell_len(text)


def cut(parts: list[Span], width: int, ending: str = "…") -> list[Span]:
    if width_of(parts) <= width:
        return parts
    kept: list[Span] = []
    room = max(0, width - len(ending))
    for span in parts:
        size = cell_len(span.text)
        if size >= room:
            return [*kept, Span(set_cell_size(span.text, room) + ending[:width], span.tone)]
        kept.append(span)
        room -= size
    return kept


def cut_middle(parts: list[Span], width: int, tail: int | None = None) -> list[Span]:
    """Cut the middle out of a name, as names differ at their ends. `tail` is how much of the end stays, or half."""
    excess, name = width_of(parts) - width, parts[0] if parts else Span("")
    if excess <= 0 or cell_len(name.text) != len(name.text) or len(name.text) - excess < 8:
        return cut(parts, width)
    room = len(name.text) - excess - 1
    tail = room // 2 if tail is None else min(tail + len(name.text) - len(name.text.rstrip()), room)
    return [Span(f"{name.text[: room - tail]}…{name.text[-tail:]}", name.tone), *parts[1:]]


def spread(left: list[Span], right: list[Span], width: int) -> list[Span]:
    """One part at each edge. The left one gives way."""
    left = cut(left, max(0, width - width_of(right) - (1 if right else 0)))
    return cut([*left, Span(" " * max(0, width - width_of(left) - width_of(right))), *right], width)


def wrap(cell: Cell, width: int) -> list[list[Span]]:
    """Break a line at spaces. What is carried over is indented, under the last column where the line has columns."""
    parts = spans(cell)
    if width < 8 or width_of(parts) <= width:
        return [parts]
    return _wrapped(tuple(parts), width)


@lru_cache(maxsize=512)
def _wrapped(parts: tuple[Span, ...], width: int) -> list[list[Span]]:
    """Cached, as a page is drawn again on each change of the data, and most of its lines stay the same."""
    text = "".join(span.text for span in parts)
    starts = [gap.end() for gap in re.finditer(r"  +|^ ", text[: width // 2]) if text[gap.end() :].strip()]
    indent = 0
    if starts:
        indent = min(cell_len(text[: starts[-1]]), width // 2)
    elif len(parts) > 1 and parts[0].tone is Tone.HEADING and parts[0].text.endswith(" "):  # after a label
        indent = min(cell_len(parts[0].text), width // 2)
    elif text[1:2] == " ":  # after a severity's mark
        indent = 2
    lines: list[list[Span]] = [[]]
    used = 0
    for span in parts:
        for word in re.findall(r"\S+| +|\s", span.text):
            room = width - indent
            pieces = [word] if cell_len(word) <= room else chop_cells(word, min(room, 8))
            for piece in pieces:
                size = cell_len(piece)
                if used + size > width:
                    if piece.isspace():
                        if used <= width:
                            _append(lines[-1], " ", span.tone)  # one cell too many, which a selection needs
                        used = width + 1
                        continue
                    lines.append([Span(" " * indent)])
                    used = indent
                _append(lines[-1], piece, span.tone)
                used += size
    return lines


def _append(parts: list[Span], text: str, tone: Tone) -> None:
    if parts and parts[-1].tone is tone:
        parts[-1] = Span(parts[-1].text + text, tone)
    else:
        parts.append(Span(text, tone))
