"""The moment in a recording that a person means."""

import re
from datetime import UTC, datetime, time

from inspector.model.errors import InputError
from inspector.model.units import duration, rfc3339

_DAY = 86400
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_PART = r"([0-9]+(?:\.[0-9]+)?)(ms|s|m|h)"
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


def _moment(text: str, start: float, end: float) -> float | None:
    if text in ("start", "end"):
        return start if text == "start" else end
    if text.startswith(("+", "-")):
        span = f"{text[1:]}s" if text[-1].isdigit() and not re.search("[a-z]", text) else text[1:]
        if not re.fullmatch(f"(?:{_PART})+", span):
            return None
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, span))
        return start + seconds if text[0] == "+" else end - seconds
    try:
        if re.match(r"[0-9]{1,2}:", text):
            clock = time.fromisoformat(("0" * (text[1] == ":") + text).upper())
            day = datetime.fromtimestamp(start, clock.tzinfo or UTC).date()
            moment = datetime.combine(day, clock, clock.tzinfo or UTC).timestamp()
            return moment + _DAY * (moment <= start - 1)  # a recording may run past midnight
        given = datetime.fromisoformat(text.upper())
        return given.replace(tzinfo=given.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
