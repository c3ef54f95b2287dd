"""One condition of a filter, such as `cpu>80` or `kernel=6.1*`, as a test of a row."""

import operator
import re
from collections.abc import Callable
from datetime import UTC, datetime
from fnmatch import translate
from typing import Any

from inspector.model.errors import InputError
from inspector.model.quantity import amount
from inspector.model.units import parse_duration
from inspector.views.rows.fields import Field, Reading, as_texts

Test = Callable[[Reading], bool]

ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_VERSION = re.compile(r"v?([0-9]{1,20}(?:\.[0-9]{1,20})*)")
_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T")
_DAYS = re.compile(r"([0-9]{1,9})([dy])")
# By how a JSON field's name ends.
_EXAMPLES = {
    "Bytes": "a size such as 512Mi",
    "Millis": "cores such as 2 or 500m",
    "Seconds": "a duration such as 90s, 5m or 2d",
    "Percent": "a percentage such as 80",
}


def wildcard(pattern: str) -> Callable[[str], object]:
    """A test of a whole text, in which only `*` is special."""
    return re.compile(translate(re.sub(r"[\[?]", r"[\g<0>]", pattern))).match


def equals(field: Field, operand: str, *, literal: bool) -> Test:
    """Case does not count. A list matches if one of its items does, and `-` matches a row without a value."""
    lowered, number = operand.lower(), _number(field, operand)
    matches = lowered.__eq__ if literal or "*" not in lowered else wildcard(lowered)

    def test(reading: Reading) -> bool:
        value = field.read(reading)
        if number is not None and _is_number(value):
            return bool(value == number)
        if not (texts := as_texts(value)):
            return lowered == "" or lowered in (field.other_texts(reading) or ["-"])
        return any(matches(text.lower()) for text in texts) or any(
            matches(text.lower()) for text in field.other_texts(reading)
        )

    return test


def ordered(field: Field, sign: str, operand: str, example: Any) -> Test:
    """A comparison of numbers, ages, times or versions. A row without a value never passes.

    `example` is a value that the field has, if one is at hand. It tells what the operand has to be.
    """
    holds = ORDERINGS[sign]
    number, seconds, moment = _number(field, operand), _duration(operand), _moment(operand)
    version = _version(operand) if _VERSION.fullmatch(operand) else None
    if _NUMBER.fullmatch(operand):
        seconds = None  # of an age, 30 could as well mean days

    if _unit(field) or _is_number(example):
        usable, needed = number is not None, _EXAMPLES.get(_unit(field), "a number")
    elif isinstance(example, str) and _TIME.match(example):
        usable, needed = (
            (seconds, moment) != (None, None),
            "an age such as 5m or 2d, or a time such as 2026-01-31T09:00",
        )
    elif example is None or (isinstance(example, str) and _version(example)):
        usable, needed = (number, seconds, moment, version) != (None,) * 4, "a number or a version"
    else:
        raise InputError(
            f"{field.name} is text, which {sign} cannot compare. Use {field.name}=VALUE, with * for any rest."
        )
    if not usable:
        raise InputError(f"{field.name}{sign} needs {needed}, and {operand!r} is not one.")

    def test(reading: Reading) -> bool:
        value = field.read(reading)
        if _is_number(value):
            return number is not None and bool(holds(value, number))
        if not isinstance(value, str):
            return False
        if _TIME.match(value) and (at := _moment(value)) is not None:
            if seconds is not None:
                return bool(holds(reading.context.now - at, seconds))
            return moment is not None and bool(holds(at, moment))
        found = _version(value)
        # Only as many parts as were asked for count, so 1.34.3 is not above 1.34.
        return bool(found and version and holds(found[: len(version)], version))

    return test


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _unit(field: Field) -> str:
    return next((unit for unit in _EXAMPLES if field.json_name.removesuffix("AtLeast").endswith(unit)), "")


def _number(field: Field, text: str) -> float | None:
    """The operand in the unit that the field has in JSON."""
    unit, is_bare = _unit(field), bool(_NUMBER.fullmatch(text))
    if is_bare and field.name == field.json_name:
        return float(text)
    match unit:
        case "Bytes":
            return None if is_bare and float(text) else amount("memory", text)  # 80 is more likely meant as percent
        case "Millis":
            return amount("cpu", text)
        case "Seconds":
            return _duration(text)
        case "Percent":
            text = text.removesuffix("%")
    return float(text) if _NUMBER.fullmatch(text) else None


def _duration(text: str) -> float | None:
    return parse_duration(_DAYS.sub(lambda found: f"{int(found[1]) * (24 if found[2] == 'd' else 24 * 365)}h", text))


def _moment(text: str) -> float | None:
    if "-" not in text:
        return None
    try:
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    except ValueError:
        return None


def _version(text: str) -> tuple[int, ...] | None:
    """The numbers at the start, or after the `://` of a container runtime."""
    found = _VERSION.match(text.rpartition("://")[2])
    return tuple(map(int, found[1].split("."))) if found else None
