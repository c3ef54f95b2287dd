"""An incident report as Markdown or as one HTML file. Both templates escape whatever they print."""

import math
import re
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Any

from inspector import __version__
from inspector.analysis.wording import shortened
from inspector.audit.retrospect import Status
from inspector.model.errors import InputError
from inspector.model.units import duration, from_epoch
from inspector.reports.incident.material import time_text
from inspector.reports.incident.record import (
    ANONYMIZED_NOTE,
    SHARING_NOTE,
    IncidentReport,
    Lanes,
    Limits,
    Look,
    Square,
    map_text,
)
from inspector.reports.markdown import markdown_code, markdown_text


@dataclass(frozen=True)
class Form:
    """A file format of the report."""

    template: str
    limits: Limits


# A ticket has little room, and nothing in it can be folded.
MARKDOWN = Form("report.md.jinja", Limits(moments=100, findings=12, workloads=10, characters=600))
HTML = Form("report.html.jinja", Limits(moments=400, findings=45, workloads=10, characters=1200))
_BY_SUFFIX = {".md": MARKDOWN, ".markdown": MARKDOWN, ".html": HTML, ".htm": HTML}
_SIGNS = {
    Look.BAD: "✗",
    Look.WARN: "!",
    Look.GOOD: "✓",
    Look.PLAIN: "•",
    Look.QUIET: "·",
    Look.OURS: "◆",
    Look.UNKNOWN: "?",
}
_VERDICTS = {
    Status.ONGOING: "It is not over",
    Status.OVER: "It is over",
    Status.QUIET: "Nothing found",
    Status.UNKNOWN: "Not known whether it is over",
}
_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
_MOST_TICKS = 6


class _Markdown(str):
    """Text that is Markdown already."""


def form_of(path: str) -> Form:
    """The form that a file's name asks for. Standard output gets Markdown."""
    form = MARKDOWN if path == "-" else _BY_SUFFIX.get(PurePath(path).suffix.lower())
    if form is None:
        raise InputError(f"{path}: a report's name ends in .html or .md")
    return form


def render(report: IncidentReport, form: Form) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or ""),
        autoescape=form is HTML,
        finalize=None if form is HTML else _as_markdown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "time": partial(time_text, until=report.until),
        "date_time": lambda at: f"{from_epoch(at):%Y-%m-%d %H:%M:%S}",
        "duration": duration,
        "number": "{:,}".format,
        "sign": lambda look: _Markdown(_SIGNS[look]),
        "code": lambda text: _Markdown(markdown_code(text)),
        "place": partial(_place, report.lanes),
    }
    return environment.get_template(form.template).render(
        report=map_text(report, partial(shortened, most=form.limits.characters)),
        verdict=_VERDICTS[report.opening.status],
        ticks=_ticks(report.lanes),
        squares=list(Square),
        sharing_note=ANONYMIZED_NOTE if report.anonymized else SHARING_NOTE,
        version=__version__,
    )


def _as_markdown(value: Any) -> str:
    if isinstance(value, _Markdown):
        return value
    # At the start of a line or an item, these would begin a list, a heading's underline or a block of code.
    return re.sub(r"^(\d*)([-=]|(?<=\d)\.)(?=[\s=-]|$)", r"\1\\\2", markdown_text(str(value).strip()))


def _place(lanes: Lanes, at: float) -> float:
    """How far along the lanes a moment lies, in percent."""
    return round(100 * (at - lanes.since) / (lanes.until - lanes.since), 2)


def _ticks(lanes: Lanes) -> list[tuple[float, str]]:
    """Round times along the lanes, with their labels."""
    least = (lanes.until - lanes.since) / _MOST_TICKS
    step = next((each for each in _TICK_SECONDS if each >= least), math.ceil(least / 86400) * 86400)
    pattern = "%m-%d"
    if step < 86400:
        pattern = "%H:%M:%S" if step < 60 else "%H:%M"
    times = range(math.ceil(lanes.since / step) * step, int(lanes.until) + 1, step)
    return [(at, from_epoch(at).strftime(pattern)) for at in times]
