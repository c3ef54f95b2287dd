"""YAML that every reader takes the same way.

The libraries each leave some strings bare that another reader takes for a boolean or a number (`y`, `1e3`, `0o17`),
and pass on characters that steer a terminal. So a string is bare here only when it is plainly a word.
"""

import math
import re
from typing import Any

from inspector.model.errors import InputError

_BARE = re.compile(
    r"[A-Za-z/](?:[A-Za-z0-9_./@+=,()^-]|:(?=[A-Za-z0-9/])| (?=[A-Za-z0-9(/]))*|[1-9][0-9]*(?:m|[KMGT]i)"
)
_RESERVED = frozenset(["y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity"])
_NOT_LITERAL = re.compile(r"[^ -~\n]| \n|\A[ \n]| \Z|\n\n\Z")
_NEEDS_ESCAPE = re.compile(r"[^ !#-\[\]-~]")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
_LONGEST_KEY = 1000  # readers look no further than 1,024 characters for the colon
_REMEMBERED = 50_000
_spellings: dict[str, str] = {}


def dump_yaml(value: Any) -> str:
    """One document of JSON's types, in the order given, without a leading `---`."""
    if not (value and isinstance(value, dict | list | tuple)):
        return _scalar(value) + "\n"
    out: list[str] = []
    try:
        (_mapping if isinstance(value, dict) else _sequence)(value, "", "", out)
    except RecursionError:
        raise InputError("an object is nested too deeply to be written") from None
    return "".join(out)


def _mapping(value: Any, lead: str, indent: str, out: list[str]) -> None:
    """`lead` stands before the first key: the indentation, or a sequence's dash."""
    known = _spellings.get
    for key, item in value.items():
        name = known(key) or _key(str(key), indent)
        if type(item) is str:
            out.append(f"{lead}{name}: {known(item) or _text(item, indent)}\n")
        elif item and isinstance(item, dict):
            out.append(f"{lead}{name}:\n")
            deeper = indent + "  "
            _mapping(item, deeper, deeper, out)
        elif item and isinstance(item, (list, tuple)):
            out.append(f"{lead}{name}:\n")
            _sequence(item, indent, indent, out)
        else:
            out.append(f"{lead}{name}: {_scalar(item)}\n")
        lead = indent


def _sequence(value: Any, lead: str, indent: str, out: list[str]) -> None:
    for item in value:
        if item and isinstance(item, dict):
            _mapping(item, lead + "- ", indent + "  ", out)
        elif item and isinstance(item, (list, tuple)):
            _sequence(item, lead + "- ", indent + "  ", out)
        else:
            out.append(f"{lead}- {_text(item, indent) if type(item) is str else _scalar(item)}\n")
        lead = indent


def _key(key: str, indent: str) -> str:
    spelled = _string(key)
    return spelled if len(spelled) < _LONGEST_KEY else f"? {spelled}\n{indent}"


def _text(text: str, indent: str) -> str:
    if "\n" not in text or _NOT_LITERAL.search(text):
        return _string(text)
    lines = "".join(f"\n{indent}  {line}" if line else "\n" for line in text.removesuffix("\n").split("\n"))
    return ("|" if text.endswith("\n") else "|-") + lines


def _string(text: str) -> str:
    bare = _BARE.fullmatch(text) and text.lower() not in _RESERVED
    spelled = text if bare else f'"{_NEEDS_ESCAPE.sub(_escape, text)}"'
    if len(spelled) < 200 and "\n" not in text:
        if len(_spellings) >= _REMEMBERED:
            _spellings.clear()
        _spellings[text] = spelled
    return spelled


def _escape(match: re.Match[str]) -> str:
    character = match[0]
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isprintable():
        return character
    code = ord(character)
    if 0xD800 <= code <= 0xDFFF:
        return "\\uFFFD"  # half a pair is no character, and readers refuse it
    return f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:08X}"


def _scalar(value: Any) -> str:
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, float):
        return _float(value)
    if isinstance(value, dict):
        return "{}"
    return "[]" if isinstance(value, list | tuple) else _string(str(value))


def _float(value: float) -> str:
    if not math.isfinite(value):
        return "null"  # as in JSON
    text = repr(value)
    return text if "." in text else text.replace("e", ".0e")  # YAML 1.1 wants the dot
