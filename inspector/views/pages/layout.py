"""Lines of a page: headings, labelled values and small aligned tables."""

from collections.abc import Iterable, Sequence

from inspector.views.cells import Cell, Span, Tone, plain, spans


def text_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def heading(title: str) -> list[Cell]:
    return ["", Span(title, Tone.HEADING)]


def label(text: str) -> Span:
    """What begins a line at the top of a node's first page. All have one width, so that their values line up."""
    return Span(text.ljust(8), Tone.HEADING)


def aligned(rows: Iterable[Sequence[Cell]], *, titles: Sequence[str] = (), indent: str = "  ") -> list[Cell]:
    table = [[Span(title, Tone.DIM) for title in titles], *rows] if titles else list(rows)
    widths = [[text_width(plain(cell)) for cell in row] for row in table]
    widest = [max(row[at] for row in widths if at < len(row)) for at in range(max(map(len, widths), default=0))]
    lines: list[Cell] = []
    for row, row_widths in zip(table, widths, strict=True):
        line = [Span(indent)]
        for cell, width, column_width in zip(row, row_widths, widest, strict=False):
            line += [*spans(cell), Span(" " * (column_width - width + 2))]
        lines.append(line[:-1])
    return lines


def labelled(pairs: Iterable[tuple[str, Cell]]) -> list[Cell]:
    """A line for each name and its value. Pairs without a value are left out."""
    return aligned([Span(name, Tone.DIM), value] for name, value in pairs if value)
