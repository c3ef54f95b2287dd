"""Cuts a record down to what an assistant can take in, and lists what was cut."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from inspector.kube.scrub import scrub
from inspector.model.errors import InputError
from inspector.model.text import visible

MOST_BYTES = 48_000
# No record has more fields. A larger mapping is data, such as labels, and is cut like a list.
_MOST_FIELDS = 64
_FEWEST_CHARACTERS = 320  # a name or a label's key stays whole
# These say how far the answer can be trusted, and are short.
_NEVER_CUT = ("coverage", "notKnown", "unchecked", "incomplete", "checked")


@dataclass(frozen=True)
class _Limits:
    """The most that is kept of each top-level list, of each inner list or large mapping, and of each text."""

    items: int
    inner_items: int = 20
    characters: int = 2_000


def bounded(record: dict[str, Any], limit: int, totals: dict[str, int]) -> dict[str, Any]:
    """The record with at most `limit` items in each list, cut further if it would be too big, and a field `leftOut`.

    `totals` are the true lengths of top-level lists that the caller has cut already.
    """
    for limits in _ever_tighter(_Limits(limit)):
        cutter = _Cutter(limits)
        result = {name: cutter.field(name, value, totals.get(name)) for name, value in record.items()}
        result["leftOut"] = [{"field": path, "count": count} for path, count in cutter.left_out.items()]
        if len(json.dumps(result)) <= MOST_BYTES:
            return result
    raise InputError(f"the answer cannot be cut down to {MOST_BYTES // 1000} kB. The command's -o json gives it whole")


def _ever_tighter(limits: _Limits) -> Iterator[_Limits]:
    """Fewer items first, and only then less of each."""
    yield limits
    while limits.items > 1:
        yield (limits := replace(limits, items=limits.items * 2 // 3))
    while limits.inner_items > 1:
        characters = max(_FEWEST_CHARACTERS, limits.characters // 2)
        yield (limits := _Limits(1, limits.inner_items // 2, characters))


class _Cutter:
    """One pass over a record. `left_out` counts the items of lists and mappings, and the characters of texts."""

    def __init__(self, limits: _Limits) -> None:
        self.left_out: Counter[str] = Counter()
        self._limits = limits

    def field(self, name: str, value: Any, total: int | None) -> Any:
        if total is not None and total > len(value):
            self.left_out[name] += total - len(value)
        return self._cut(value, name, len(value) if name in _NEVER_CUT else self._limits.items)

    def _cut(self, value: Any, path: str, limit: int) -> Any:
        inner = self._limits.inner_items
        if isinstance(value, str):
            return self._text(value, path)
        if isinstance(value, list | tuple):
            self._count(path, len(value) - limit)
            return [self._cut(each, f"{path}[]", inner) for each in value[:limit]]
        if not isinstance(value, dict):
            return value
        if len(value) <= max(_MOST_FIELDS, limit):
            named = ((self._text(key, path), each) for key, each in value.items())
            return {key: self._cut(each, f"{path}.{key}", inner) for key, each in named}
        self._count(path, len(value) - limit)
        return {
            self._text(key, path): self._cut(each, f"{path}.*", inner) for key, each in islice(value.items(), limit)
        }

    def _text(self, text: str, path: str) -> str:
        text, most = scrub(text), self._limits.characters
        self._count(path, len(text) - most)
        return visible(text if len(text) <= most else text[:most] + "…")

    def _count(self, path: str, excess: int) -> None:
        if excess > 0:
            self.left_out[path] += excess
