"""What an unquoted value means to Kubernetes, whose YAML is 1.1: `yes` is a boolean, and `0644` is 420."""

import math
import re
from typing import Any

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


def plain_value(text: str) -> Any:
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
