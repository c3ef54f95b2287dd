"""Shows a ring of log lines. Drawing costs the same however many there are."""

from collections.abc import Callable, Sequence

from inspector.model.logs import ContainerLog, LogRequest
from inspector.model.units import counted
from inspector.queries.logs.reader import LogReader
from inspector.queries.logs.ring import Ring
from inspector.sources.base import Source
from inspector.ui.lines import Line, line, wrap
from inspector.ui.logs.rows import chopped, line_spans, shifted
from inspector.ui.panes.base import FAR, Pane
from inspector.views.base import ViewContext
from inspector.views.cells import Span, Tone

_SHIFT = 20
_PROBLEMS_SHOWN = 2

Place = tuple[int, int]  # a line among those shown, and a row of it


class LogPane(Pane):
    """Scrolling up pauses it: new lines wait in the reader's inbox, so the page stands still."""

    def __init__(self, source: Source) -> None:
        self.ring = Ring()
        self.keys: dict[str, tuple[str, Callable[[], None]]] = {}
        self.on_close: Callable[[], None] = lambda: None
        self.on_tick: Callable[[], None] = lambda: None  # before each drain
        self._source = source
        self.reader = LogReader(source, (), merged=False)
        self.note = ""
        self._top: Place | None = None  # None while it follows the end
        self._wraps, self._times, self._left = True, False, 0
        self._width = 80
        self._state: object = None

    def read(self, title: str, requests: Sequence[LogRequest], *, merged: bool = False, note: str = "") -> None:
        self.reader.stop()
        self.reader = LogReader(self._source, requests, merged=merged)
        self.title, self.note, self._top, self.ring = title, note, None, Ring()
        self.ring.narrow(self.filter_text)

    def drain(self) -> bool:
        """Take what has arrived. True if the screen may differ."""
        self.on_tick()
        reader = self.reader
        state = (self.title, self.note, len(reader.answered), len(reader.open), dict(reader.problems))
        changed, self._state = state != self._state, state
        if self._top is None:
            lines, lost = reader.take()
            self.ring.dropped += lost
            self.ring.add(lines)
            changed |= bool(lines)
        return changed

    def draw(self, context: ViewContext, width: int, height: int, focused: bool) -> list[Line]:
        own = [(key, word) for key, (word, _) in self.keys.items()]
        self.hints = (("/", "search"), ("f", "follow" if self._top else "pause"), ("w", "wrap"), *own, ("t", "times"))
        notes = [line(parts) for note in self._notes() for parts in wrap(note, width - 2)[:3]][: height // 2]
        self._width, self.page_size = max(2, width - 1), max(1, height - len(notes))
        index, skip = min(self._top or (FAR, 0), self._last_top())
        rows: list[Line] = []
        while index < len(self.ring.shown) and len(rows) < skip + self.page_size:
            rows += [
                Line([Span(" "), *row], continued=at > 0, verbatim=True) for at, row in enumerate(self._rows(index))
            ]
            index += 1
        return notes + rows[skip : skip + self.page_size]

    def move(self, by: int) -> None:
        last = self._last_top()
        if by >= FAR:
            top = last
        elif by <= -FAR:
            top = (0, 0)
        else:
            top = self._moved(min(self._top or last, last), by)
        self._top = None if top >= last else top

    def extent(self) -> tuple[int, int]:
        length = len(self.ring.shown)
        return self._top[0] if self._top else max(0, length - self.page_size), length

    def text(self) -> str:
        return "".join(self.ring.as_text())

    def shift(self, by: int) -> None:
        self._left = 0 if self._wraps else max(0, self._left + by * _SHIFT)

    def press(self, key: str) -> bool:
        if key in self.keys:
            self.keys[key][1]()
        elif key == "f":
            self._top = None if self._top else self._last_top()
        elif key == "w":
            self._wraps, self._left = not self._wraps, 0
            self._top = self._top and (self._top[0], 0)
        elif key == "t":
            self._times ^= True
        else:
            return False
        return True

    def filter_by(self, text: str) -> None:
        self.filter_text = text
        self.ring.narrow(text)
        self._top = self._top and self._last_top()

    def position(self) -> str:
        ring, reader = self.ring, self.reader
        count = (f"{len(ring.shown):,} of " if ring.shown is not ring.lines else "") + counted(len(ring.lines), "line")
        dropped = f"{ring.dropped:,} dropped" if ring.dropped else ""
        follows = any(isinstance(each, ContainerLog) and each.follow for each in reader.requests)
        live = any(tag not in reader.problems for tag in list(reader.open))
        state = ""
        if follows and self._top:
            state = "paused"
        elif follows:
            state = "following" if live else "not live"
        return " · ".join(filter(None, (count, dropped, state)))

    def close(self) -> None:
        self.reader.stop()
        self.on_close()

    def _notes(self) -> list[Span]:
        reader = self.reader
        problems = sorted(dict(reader.problems).items())
        several = len(reader.requests) > 1
        notes = [Span(self.note, Tone.WARN)] if self.note else []
        notes += [
            Span(f"✗ {tag}: {why}" if several else f"✗ {why}", Tone.BAD) for tag, why in problems[:_PROBLEMS_SHOWN]
        ]
        if len(problems) > _PROBLEMS_SHOWN:
            notes.append(Span(f"✗ {len(problems)} of {len(reader.requests)} streams fail.", Tone.BAD))
        if not self.ring.shown and not notes:
            waiting = "No lines." if reader.answered else "No lines yet."
            notes.append(Span("No line matches." if self.ring.lines else waiting, Tone.DIM))
        return notes

    def _rows(self, index: int) -> list[list[Span]]:
        parts = line_spans(self.ring.shown[index], self.filter_text, times=self._times)
        return chopped(parts, self._width) if self._wraps else [shifted(parts, self._left)]

    def _last_top(self) -> Place:
        return self._moved((len(self.ring.shown), 0), -self.page_size)

    def _moved(self, place: Place, by: int) -> Place:
        index, row = place[0], place[1] + by
        while row < 0 and index > 0:
            index -= 1
            row += len(self._rows(index))
        while index < len(self.ring.shown) and row >= (height := len(self._rows(index))):
            index, row = index + 1, row - height
        return index, max(0, row)
