"""One YAML document to JSON's types, keeping the spelling of whatever may have been meant as a string.

yaml-rs is ten times as fast as libyaml's bindings and reads nearly everything. It is not given what it would change
(`1.10`, `007`, `True`, merge keys) or cannot bound (aliases, deep nesting): that is built from libyaml's events.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import yaml_rs

from inspector.files import limits
from inspector.files.limits import LimitError

_LOSSY_SCALAR = (
    r"(?=[-+.\dTF])(?:T(?:rue|RUE)|F(?:alse|ALSE)|\+[\d.]+|-0|[-+]?(?:0\d+|0[xXoOb]\w+|\d+_[\d_.]*|\.\w+|\d+\.\d*"
    r"|[\d.]+[eE][-+]?\d+))(?= *(?:[\n,\]}#]|\Z))"
)
_OPENS_TWO_MORE = r"[-?:][ \t]+[-?:][ \t]"
# Each begins with a fixed character, which makes the search several times faster.
_DELICATE = (
    re.compile(rf": +{_LOSSY_SCALAR}"),
    re.compile(rf"-[ \t]+(?:{_LOSSY_SCALAR}|{_OPENS_TWO_MORE})"),
    re.compile(rf"\?[ \t]+{_OPENS_TWO_MORE}"),
)
_ANCHOR = re.compile(r"&(?<![^\s\[{,:]&)[^\s&]")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,30}")
_FLOAT = re.compile(r"-?[0-9]+\.[0-9]+(?:e[-+][0-9]+)?")
_WORDS = {"": None, "~": None, "null": None, "Null": None, "NULL": None, "true": True, "false": False}
_NO_KEY = object()
_MERGE = object()


class YAMLSyntaxError(ValueError):
    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause)
        self.line = line  # counted from 0


def load_yaml(text: str) -> Any:
    if not _is_delicate(text):
        try:
            return yaml_rs.loads(text, parse_datetime=False)
        except (ValueError, TypeError):
            pass  # libyaml names the cause without quoting the file
    return load_dialect(text, _keeping_spelling, unique_keys=True)


def _is_delicate(text: str) -> bool:
    if " " * limits.NESTING in text or "<<:" in text:
        return True
    return any(pattern.search(text) for pattern in _DELICATE) or ("*" in text and _ANCHOR.search(text) is not None)


@dataclass
class _Open:
    """A mapping or sequence whose end has not come yet."""

    value: Any
    anchor: str | None
    size_before: int
    key: Any = _NO_KEY
    merged: tuple[Any, ...] = ()


def load_dialect(text: str, plain: Callable[[str], Any], *, unique_keys: bool) -> Any:
    """`plain` says what an unquoted value means. Without `unique_keys`, the last of two equal keys wins."""
    import yaml

    try:
        return _build(yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)), plain, unique_keys)
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):
            raise limits.too_deep() from None
        # These are noticed only later, so the place to look is where they began.
        unclosed = error.context in ("while scanning a simple key", "while scanning a quoted scalar")
        mark = error.context_mark if unclosed else error.problem_mark
        raise YAMLSyntaxError(f"{error.problem} {error.context or ''}".strip(), mark.line if mark else 0) from None
    except yaml.reader.ReaderError as error:
        raise YAMLSyntaxError(error.reason, text.encode()[: error.position].count(b"\n")) from None


def _build(events: Any, plain: Callable[[str], Any], unique_keys: bool) -> Any:
    stack = [_Open([], None, 0)]
    anchors: dict[str, tuple[Any, int]] = {}
    size = repeated = 0
    for event in events:
        line = event.start_mark.line
        match type(event).__name__:
            case "ScalarEvent":
                is_key = isinstance(stack[-1].value, dict) and stack[-1].key is _NO_KEY
                value = _scalar(event, _key if is_key else plain)
                size += len(event.value) + 8
                if event.anchor:
                    anchors[event.anchor] = (_scalar(event, plain), len(event.value) + 8)
            case "AliasEvent":
                if event.anchor not in anchors:
                    raise YAMLSyntaxError("an alias has no anchor", line)
                value, weight = anchors[event.anchor]
                size += weight
                repeated += weight
                if repeated > limits.ALIAS_CHARACTERS:
                    raise LimitError(f"its aliases expand beyond the limit of {limits.ALIAS_CHARACTERS >> 20} MiB")
            case "MappingStartEvent" | "SequenceStartEvent" as name:
                if len(stack) > limits.NESTING:
                    raise limits.too_deep()
                stack.append(_Open({} if name == "MappingStartEvent" else [], event.anchor, size))
                size += 8
                continue
            case "MappingEndEvent" | "SequenceEndEvent":
                done = stack.pop()
                value = done.value
                for other in done.merged:
                    value = other | value
                if done.anchor:
                    anchors[done.anchor] = (value, size - done.size_before)
            case _:
                continue
        _add(stack[-1], value, line, unique_keys)
    documents = stack[0].value
    return documents[0] if len(documents) == 1 else documents or None


def _scalar(event: Any, plain: Callable[[str], Any]) -> Any:
    return event.value if event.style or event.tag in ("!", "tag:yaml.org,2002:str") else plain(event.value)


def _key(text: str) -> Any:
    return _MERGE if text == "<<" else text


def _keeping_spelling(text: str) -> Any:
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text) and repr(float(text)) in (text, text.replace(".0e", "e")):
        return float(text)
    return _WORDS.get(text, text)


def _add(parent: _Open, value: Any, line: int, unique_keys: bool) -> None:
    if isinstance(parent.value, list):
        parent.value.append(value)
    elif parent.key is _NO_KEY:
        if isinstance(value, dict | list):
            raise YAMLSyntaxError("a key is not a string", line)
        if unique_keys and value in parent.value:
            raise YAMLSyntaxError("a key appears twice", line)
        parent.key = value
    else:
        if parent.key is _MERGE:
            parent.merged = tuple(value) if isinstance(value, list) else (value,)
            if not all(isinstance(other, dict) for other in parent.merged):
                raise YAMLSyntaxError("only mappings can be merged", line)
        else:
            parent.value[parent.key] = value
        parent.key = _NO_KEY
