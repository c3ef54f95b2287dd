"""Reads a baseline: the findings in the JSON of an earlier audit."""

from pathlib import Path
from typing import Literal

import msgspec

from inspector.model.errors import InputError
from inspector.model.text import decode_text, why_not_text

MOST_BYTES = 256 << 20
_HOW = "Make one with `audit -o json`, redirected to another file than the one that is read"


class KnownFinding(msgspec.Struct, frozen=True):
    """As much of a finding as tells it from others."""

    rule: str
    severity: Literal["info", "warning", "critical"]
    node: str | None
    object: str


class _Audit(msgspec.Struct):
    version: Literal[1]
    findings: list[KnownFinding]


def read_baseline(path: str) -> list[KnownFinding]:
    """Raises InputError, with the cause, for anything but an audit's JSON."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise InputError(f"the baseline {path} is larger than {MOST_BYTES >> 20} MiB")
        text = decode_text(data)
        if not text.strip():
            raise InputError(f"the baseline {path} is empty. {_HOW}")
        return msgspec.json.decode(text, type=_Audit).findings
    except OSError as error:
        raise InputError(f"cannot read the baseline {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"the baseline {path}: {why_not_text(error)}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"the baseline {path} is not the JSON of an audit ({error}). {_HOW}") from None
