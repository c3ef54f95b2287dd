"""Times, ages, sizes and counts, worded the same way everywhere."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from inspector.model.quantity import counts_bytes

_MINUTE, _HOUR, _DAY, _YEAR = 60, 3600, 86400, 365 * 86400
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": _MINUTE, "h": _HOUR, "d": _DAY}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# With its offset, a time in a file can lie outside the calendar.
_EARLIEST, _LATEST = (end.replace(tzinfo=UTC) - _EPOCH for end in (datetime.min, datetime.max))


def epoch(time: datetime | None) -> float | None:
    return None if time is None else time.timestamp()


def from_epoch(seconds: float) -> datetime:
    return _within_calendar(timedelta(seconds=seconds))


def rfc3339(time: datetime | float | None) -> str | None:
    if time is None:
        return None
    since_epoch = time - _EPOCH if isinstance(time, datetime) else timedelta(seconds=int(time))
    return _within_calendar(since_epoch).isoformat().replace("+00:00", "Z")


def _within_calendar(since_epoch: timedelta) -> datetime:
    return _EPOCH + max(_EARLIEST, min(since_epoch, _LATEST))


def clock_time(time: float) -> str:
    return from_epoch(time).strftime("%H:%M:%SZ")


def duration(seconds: float | None) -> str:
    """As kubectl words an age: 45s, 3m20s, 47m, 5h12m, 41d."""
    if seconds is None:
        return "?"
    whole = max(0, int(seconds))
    if whole < 2 * _MINUTE:
        return f"{whole}s"
    if whole < 10 * _MINUTE:
        return _two_units(whole, _MINUTE, "m", 1, "s")
    if whole < 3 * _HOUR:
        return f"{whole // _MINUTE}m"
    if whole < 8 * _HOUR:
        return _two_units(whole, _HOUR, "h", _MINUTE, "m")
    if whole < 2 * _DAY:
        return f"{whole // _HOUR}h"
    if whole < 8 * _DAY:
        return _two_units(whole, _DAY, "d", _HOUR, "h")
    if whole < 2 * _YEAR:
        return f"{whole // _DAY}d"
    return _two_units(whole, _YEAR, "y", _DAY, "d") if whole < 8 * _YEAR else f"{whole // _YEAR}y"


def _two_units(whole: int, big: int, big_name: str, small: int, small_name: str) -> str:
    rest = whole % big // small
    return f"{whole // big}{big_name}" + (f"{rest}{small_name}" if rest else "")


def parse_duration(text: str) -> float | None:
    """Seconds, from what kubectl takes: 30, 90s, 1m30s; and from days, as ages show them. None for anything else."""
    if re.fullmatch(_NUMBER, text):
        return float(text)
    part = f"({_NUMBER})(ms|s|m|h|d)"
    if not re.fullmatch(f"(?:{part})+", text):
        return None
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in re.findall(part, text))


def age(time: datetime | float | None, now: float) -> str:
    if time is None:
        return "?"
    return duration(now - (time.timestamp() if isinstance(time, datetime) else time))


def size(count: int | None) -> str:
    """Bytes in Kubernetes' binary units: 512Mi, 1.5Gi."""
    import humanize  # 30 ms that JSON output does not need

    if count is None:
        return "?"
    if abs(count) < 1024:
        return str(count)
    return humanize.naturalsize(min(count, 2**80), binary=True).replace(".0 ", " ").replace(" ", "").removesuffix("B")


def cores(millis: int | None) -> str:
    if millis is None:
        return "?"
    return str(millis // 1000) if millis % 1000 == 0 else f"{millis}m"


def resource_amount(resource: str, value: int | None) -> str:
    """A value in the unit that `quantity.amount` gives."""
    if resource == "cpu":
        return cores(value)
    if counts_bytes(resource):
        return size(value)
    return "?" if value is None else str(value)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some_of(names: Sequence[str], shown: int = 6) -> str:
    """a, b, c and 4 more"""
    rest = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {rest:,} more" if rest > 0 else "")
