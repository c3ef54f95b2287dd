"""YAML as the kubelet reads it: `y` and `yes` are booleans, `0644` is 420, and a date is text."""

import math
import re
from typing import Any

import yaml

from inspector.files.syntax.yaml_limits import check_yaml_limits

_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in (
        (("y", "yes", "on", "true"), True),
        (("n", "no", "off", "false"), False),
        (("", "~", "null"), None),
    )
    for word in words
    for spelling in (word, word.capitalize(), word.upper())
}
_OCTAL = re.compile(r"[-+]?0[0-7]{1,21}")
_INTEGER = re.compile(r"[-+]?(?:[1-9][0-9]{0,18}|0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,21}|0[bB][01]{1,64})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    yaml_implicit_resolvers: dict[str, Any] = {}


_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"<<\Z"), ["<"])
_Loader.add_implicit_resolver("!unquoted", re.compile(""), None)
_Loader.add_constructor("!unquoted", lambda _, node: _unquoted_value(node.value))


def load_first_document(text: str) -> Any:
    """The kubelet ignores the documents after the first. Raises YAMLError or LimitError."""
    check_yaml_limits(text)
    return next(yaml.load_all(text, _Loader), None)


def _unquoted_value(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    digits = text if text.startswith("_") else text.replace("_", "")
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number  # it passes through JSON
    return text
