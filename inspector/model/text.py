"""Turns bytes into text, and text from a cluster or a file into something that is safe to print."""

import io
import json
import re
from typing import Any

NOT_TEXT = "it is not UTF-8 or UTF-16 text: save it as UTF-8"

# Control characters, bidi controls, zero-width and line separators, and surrogates that cannot be encoded.
_HIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff]")
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def decode_text(data: bytes) -> str:
    """The text of a file in UTF-8, or in UTF-16 as PowerShell writes it. Other bytes raise UnicodeDecodeError."""
    return data.decode(json.detect_encoding(data))


def open_text(stream: "io.BufferedReader[Any]") -> io.TextIOWrapper:
    """Like `decode_text`, for a file of any size, with every line ending in a plain newline.

    A dump may hold raw container logs, so bad bytes are kept. Check each part that is used with `first_bad_byte`.
    """
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), "surrogateescape")


def first_bad_byte(text: str) -> int | None:
    """Where text from `open_text` holds a byte that is not text."""
    found = None if text.isascii() else _BAD_BYTE.search(text)
    return found.start() if found else None


def why_not_text(error: UnicodeDecodeError) -> str:
    """The cause and the remedy, for a message that begins with the file's name."""
    if error.reason in ("unexpected end of data", "truncated data"):
        return "truncated: it ends in the middle of a character"
    return f"it is not UTF-8 or UTF-16 text (it has the byte 0x{error.object[error.start]:02x}): save it as UTF-8"


def visible(text: str) -> str:
    """One line, in which every character that could steer a terminal or reorder text is spelled out."""
    return text if text.isascii() and text.isprintable() else _HIDDEN.sub(_spell, text)


def visible_lines(text: str) -> str:
    """Like `visible`, but line breaks stay."""
    return "\n".join(visible(line) for line in text.split("\n"))


def _spell(match: re.Match[str]) -> str:
    code = ord(match[0])
    return _NAMED.get(match[0]) or (f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}")
