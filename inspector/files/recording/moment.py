"""The moment in a recording that a person means."""

import re
from datetime import UTC, datetime, time

from inspector.model.errors import InputError
from inspector.model.units import duration, parse_duration, rfc3339

_DAY = 86400
_CLOCK = re.compile(r"[0-9]{1,2}:")
_FORMS = "give 2026-01-15T09:30:00Z, 09:30:00 (UTC), +90s from the start, -2m from the end, start or end"


def parse_moment(text: str, start: float, end: float) -> float:
    """Raises InputError for a time that cannot be understood, or that the recording does not hold."""
    moment = _moment(text.strip(), start, end)
    if moment is None:
        raise InputError(f"{text!r} is not a time: {_FORMS}")
    # Times are shown in whole seconds, and what is shown must be accepted.
    if not start - 1 < moment < end + 1:
        span = f"{rfc3339(start)} to {rfc3339(end)} ({duration(end - start)})"
        raise InputError(f"{text} is outside the recording, which runs from {span}")
    return max(start, min(moment, end))


def parse_bound(text: str, start: float | None, end: float) -> float:
    """One end of a span of time, which may lie outside the data. `start` is that of a recording, if it is one.

    A bare duration counts back from the end, as kubectl's --since does. A time of day is its latest occurrence.
    """
    text = text.strip()
    if start is None and (text == "start" or text.startswith("+")):
        raise InputError(f"{text} counts from a recording's start, and this is no recording")
    is_duration = parse_duration(text) is not None
    moment = _moment(f"-{text}" if is_duration else text, end if _CLOCK.match(text) else start or 0.0, end)
    if moment is None:
        raise InputError(f"{text!r} is not a time: give 30m before the end, 09:30 (UTC) or 2026-01-15T09:30:00Z")
    if _CLOCK.match(text) and moment > end + 1:
        nearer_before = start is None or start - (moment - _DAY) < moment - end
        moment -= _DAY if nearer_before else 0
    return max(0.0, moment)


def _moment(text: str, start: float, end: float) -> float | None:
    if text in ("start", "end"):
        return start if text == "start" else end
    if text.startswith(("+", "-")):
        seconds = parse_duration(text[1:])
        if seconds is None:
            return None
        return start + seconds if text[0] == "+" else end - seconds
    try:
        if _CLOCK.match(text):
            clock = time.fromisoformat((f"0{text}" if text[1] == ":" else text).upper())
            day = datetime.fromtimestamp(start, clock.tzinfo or UTC).date()
            moment = datetime.combine(day, clock, clock.tzinfo or UTC).timestamp()
            return moment + _DAY if moment <= start - 1 else moment  # a recording may run past midnight
        given = datetime.fromisoformat(text.upper())
        return given.replace(tzinfo=given.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
