"""One JSON document, read without ever holding all the items of a list."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from inspector.files import limits
from inspector.files.syntax.pieces import Damage, Document, Item, Piece
from inspector.files.syntax.scanner import Scanner
from inspector.files.syntax.yaml_load import NO_BREAK_SPACES

_TOKEN = re.compile(r"(?=\S)")
_NEXT_DOCUMENT = re.compile(r"\n(?=\{|---|```|==== START)")
_LONGEST_INTEGER = 31  # as in YAML; the fields that we read have at most 19 digits
_CUT = "truncated: the JSON ends early"


class _BrokenError(Exception):
    pass


def _number(text: str) -> float | str:
    """Keeps the spelling of `1.10`, which may be a label, and of `1e400`, which no float holds."""
    number = float(text)
    return text if math.isinf(number) or re.fullmatch(r"-?\d+\.\d+0", text) else number


def _integer(text: str) -> int | str:
    return text if len(text) > _LONGEST_INTEGER else int(text)


_DECODER = json.JSONDecoder(strict=False, parse_int=_integer, parse_float=_number, parse_constant=str)


def split_json(scanner: Scanner) -> Iterator[Piece]:
    line, size = scanner.line, 0
    document: dict[str, Any] = {}
    try:
        if _token(scanner) == "[":
            yield from _items(scanner)
            yield Document([], line)
            return
        for _ in _members(scanner, "}"):
            key, key_size = _value(scanner)
            if not isinstance(key, str) or _token(scanner) != ":":
                raise _BrokenError("JSON syntax error: expecting a key and ':'")
            scanner.position += 1
            if _token(scanner) == "[" and key == "items":
                document[key] = []
                yield from _items(scanner)
            else:
                document[key], value_size = _value(scanner)
                size += key_size + value_size
                limits.check_object_size(size)
        yield Document(document, line)
    except _BrokenError as error:
        yield Damage(str(error), scanner.line)
        yield Document(document if "items" in document else None, line)
        scanner.skip_through(_NEXT_DOCUMENT)


def _items(scanner: Scanner) -> Iterator[Item]:
    for _ in _members(scanner, "]"):
        line = scanner.line
        yield Item(_value(scanner)[0], line)


def _members(scanner: Scanner, closer: str) -> Iterator[None]:
    """Stops before each member of the array or object that opens here."""
    scanner.position += 1
    while _token(scanner) != closer:
        yield
        if _token(scanner) == ",":
            scanner.position += 1
        elif _token(scanner) != closer:
            raise _BrokenError(f"JSON syntax error: expecting ',' or '{closer}'")
    scanner.position += 1


def _token(scanner: Scanner) -> str:
    scanner.skip_through(_TOKEN)
    if scanner.position == len(scanner.text):
        raise _BrokenError(_CUT)
    return scanner.text[scanner.position]


def _value(scanner: Scanner) -> tuple[Any, int]:
    """The value that begins here, and its size."""
    while True:
        try:
            value, end = _DECODER.raw_decode(scanner.text, scanner.position)
        except json.JSONDecodeError as error:
            at_edge = error.pos > len(scanner.text) - 10 or error.msg.startswith("Unterminated")
            if at_edge and scanner.more():
                continue
            scanner.skip_to(error.pos)
            if scanner.text.startswith("\xa0", error.pos):
                raise _BrokenError(f"JSON syntax error: {NO_BREAK_SPACES}") from None
            cut = at_edge and not scanner.text.rstrip().endswith(("}", "]"))
            raise _BrokenError(_CUT if cut else f"JSON syntax error: {error.msg.removesuffix(' at')}") from None
        except RecursionError:
            raise limits.too_deep() from None
        if end < len(scanner.text) or not scanner.more():
            return value, len(scanner.take_to(end))
