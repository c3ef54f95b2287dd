"""Label selectors: reading them from text, and matching them against labels."""

import re
from collections.abc import Mapping

from inspector.model.errors import InputError
from inspector.model.meta import LabelSelector, Requirement

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?/)?{_NAME}"
_VALUE = rf"(?:{_NAME})?"
_EXISTS = re.compile(rf"(!?)\s*({_KEY})")
_COMPARISON = re.compile(rf"({_KEY})\s*(==|!=|=)\s*({_VALUE})")
_ORDER = re.compile(rf"({_KEY})\s*([<>])\s*([0-9]{{1,18}})")
_SET = re.compile(rf"({_KEY})\s+(in|notin)\s*\((\s*(?:{_NAME}\s*)?(?:,\s*(?:{_NAME}\s*)?)*)\)")
_INTEGER = re.compile(r"[+-]?[0-9]{1,63}")
_OPERATORS = {"=": "In", "==": "In", "!=": "NotIn", ">": "Gt", "<": "Lt", "in": "In", "notin": "NotIn"}


def parse_selector(text: str) -> LabelSelector:
    """A selector as kubectl's -l takes it."""
    if not text.strip():
        return LabelSelector()
    terms = re.split(r",(?![^(]*\))", text)
    return LabelSelector(match_expressions=tuple(_requirement(term.strip(), text) for term in terms))


def _requirement(term: str, selector: str) -> Requirement:
    if match := _EXISTS.fullmatch(term):
        return Requirement(match[2], "DoesNotExist" if match[1] else "Exists")
    if match := _COMPARISON.fullmatch(term) or _ORDER.fullmatch(term) or _SET.fullmatch(term):
        return Requirement(match[1], _OPERATORS[match[2]], tuple(value.strip() for value in match[3].split(",")))
    raise InputError(f"{term!r} in the selector {selector!r} is not key, !key, key=value, key!=value or key in (a,b)")


def meets(requirement: Requirement, labels: Mapping[str, str]) -> bool:
    value = labels.get(requirement.key)
    match requirement.operator:
        case "In":
            return value in requirement.values
        case "NotIn":
            return value not in requirement.values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt" if value is not None and len(requirement.values) == 1:
            return compares(value, requirement.operator, requirement.values[0])
    return False


def compares(value: str, operator: str, bound: str) -> bool:
    """Whether a value is greater (Gt) or less (Lt) than a bound. Anything but two 64-bit integers is neither."""
    if not (_INTEGER.fullmatch(value) and _INTEGER.fullmatch(bound)):
        return False
    left, right = int(value), int(bound)
    if min(left, right) < -(2**63) or max(left, right) >= 2**63:
        return False
    return left > right if operator == "Gt" else left < right


def selects(selector: LabelSelector | None, labels: Mapping[str, str]) -> bool:
    """A null selector matches nothing, and an empty one everything."""
    return (
        selector is not None
        and all(labels.get(key) == value for key, value in selector.match_labels.items())
        and all(meets(requirement, labels) for requirement in selector.match_expressions)
    )
