"""Keeps our own credentials out of errors, logs and crash reports. `model/secrets.py` is for the cluster's text."""

import re
import threading

from inspector.model.redaction import REDACTED
from inspector.model.secrets import TOKEN_SHAPES

_SHORTEST = 6  # hiding anything shorter would garble ordinary words
_SHAPES = (
    re.compile(r"(\b(?:Bearer|Basic) )(?=[A-Za-z]*[^A-Za-z\s])[\w.~+/=:-]{8,}"),
    re.compile(r"(://)[^/\s@]+(?=@)"),
    re.compile(r"(--token(?:=|', '))[^\s']+"),
)

_lock = threading.Lock()
_known: tuple[str, ...] = ()


def remember(*secrets: str | bytes | None) -> None:
    """Have `scrub` hide these from now on. A key is remembered line by line, so that a quoted one is found too."""
    global _known
    texts = (secret.decode(errors="replace") if isinstance(secret, bytes) else secret for secret in secrets if secret)
    lines = {line.strip() for text in texts for line in text.splitlines()}
    with _lock:
        new = {line for line in lines if len(line) >= _SHORTEST and not line.startswith("-----")}.difference(_known)
        if new:
            _known = tuple(sorted((*_known, *new), key=len, reverse=True))


def scrub(text: str) -> str:
    """Remove every credential that this process has read, and whatever has the shape of one."""
    for secret in _known:
        text = text.replace(secret, REDACTED)
    text = TOKEN_SHAPES.sub(REDACTED, text)
    for shape in _SHAPES:
        text = shape.sub(rf"\1{REDACTED}", text)
    return text
