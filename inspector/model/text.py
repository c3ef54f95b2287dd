"""Text from a cluster or a file stays text."""

import codecs
import re

# Control characters, bidi controls, zero-width and line separators, and surrogates that cannot be encoded.
_HIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff]")
_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def decode_text(data: bytes) -> str:
    """UTF-8, or UTF-16 with a byte order mark, as PowerShell writes it. Raises UnicodeDecodeError."""
    return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")


def visible(text: str) -> str:
    """One line, in which every character that could steer a terminal or reorder text is spelled out."""
    return text if text.isascii() and text.isprintable() else _HIDDEN.sub(_spell, text)


def visible_lines(text: str) -> str:
    """Like `visible`, but line breaks stay."""
    return "\n".join(visible(line) for line in text.split("\n"))


def _spell(match: re.Match[str]) -> str:
    code = ord(match[0])
    return _NAMED.get(match[0]) or (f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}")
