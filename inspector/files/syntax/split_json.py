"""One JSON document, read without ever holding all the items of a list."""

import json
import re
from collections.abc import Iterator
from typing import Any

from inspector.files import limits
from inspector.files.syntax.pieces import Damage, Document, Item, Piece
from inspector.files.syntax.scanner import Scanner

_DECODER = json.JSONDecoder(strict=False)
_TOKEN = re.compile(r"(?=\S)")
_NEXT_DOCUMENT = re.compile(r"\n(?=\{|---|```|==== START)")
_CUT = "truncated: the JSON ends early"


class _BrokenError(Exception):
    pass


def split_json(scanner: Scanner) -> Iterator[Piece]:
    line = scanner.line
    document: dict[str, Any] = {}
    try:
        if _token(scanner) == "[":
            yield from _items(scanner)
            yield Document([], line)
            return
        for _ in _members(scanner, "}"):
            key = _value(scanner)
            if not isinstance(key, str) or _token(scanner) != ":":
                raise _BrokenError("JSON syntax error: expecting a key and ':'")
            scanner.position += 1
            if _token(scanner) == "[" and key == "items":
                document[key] = []
                yield from _items(scanner)
            else:
                document[key] = _value(scanner)
        yield Document(document, line)
    except _BrokenError as error:
        yield Damage(str(error), scanner.line)
        yield Document(document if "items" in document else None, line)
        scanner.skip_through(_NEXT_DOCUMENT)


def _items(scanner: Scanner) -> Iterator[Item]:
    for _ in _members(scanner, "]"):
        line = scanner.line
        yield Item(_value(scanner), line)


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


def _value(scanner: Scanner) -> Any:
    while True:
        try:
            value, end = _DECODER.raw_decode(scanner.text, scanner.position)
        except json.JSONDecodeError as error:
            at_edge = error.pos > len(scanner.text) - 10 or error.msg.startswith("Unterminated")
            if at_edge and scanner.more():
                continue
            scanner.advance(error.pos)
            cut = at_edge and not scanner.text.rstrip().endswith(("}", "]"))
            raise _BrokenError(_CUT if cut else f"JSON syntax error: {error.msg.removesuffix(' at')}") from None
        except RecursionError:
            raise limits.too_deep() from None
        except ValueError:
            raise _BrokenError("JSON syntax error: a number is too long") from None
        if end < len(scanner.text) or not scanner.more():
            scanner.advance(end)
            return value
