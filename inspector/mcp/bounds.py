"""Cuts a record down to what an assistant can take in, and lists what was cut."""

import json
from collections import Counter
from typing import Any

from inspector.kube.scrub import scrub
from inspector.model.text import visible

MOST_BYTES = 48_000
_MOST_NESTED_ITEMS = 20
_MOST_CHARACTERS = 2_000
# These say how far the answer can be trusted, and are short.
_NEVER_CUT = ("coverage", "notKnown", "unchecked", "incomplete", "checked")


def bounded(record: dict[str, Any], limit: int, totals: dict[str, int]) -> dict[str, Any]:
    """The record with at most `limit` items in each list, or fewer if it would be too big, and a field `leftOut`.

    `totals` are the true lengths of top-level lists that the caller has cut already.
    """
    while True:
        cutter = _Cutter(limit)
        result = {name: cutter.field(name, value, totals.get(name)) for name, value in record.items()}
        result["leftOut"] = [{"field": path, "count": count} for path, count in cutter.left_out.items()]
        if limit == 1 or len(json.dumps(result)) <= MOST_BYTES:
            return result
        limit = max(1, limit * 2 // 3)


class _Cutter:
    """One pass over a record. `left_out` counts the items of lists and the characters of texts."""

    def __init__(self, limit: int) -> None:
        self.left_out: Counter[str] = Counter()
        self._limit = limit

    def field(self, name: str, value: Any, total: int | None) -> Any:
        if total is not None and total > len(value):
            self.left_out[name] += total - len(value)
        return self._cut(value, name, len(value) if name in _NEVER_CUT else self._limit)

    def _cut(self, value: Any, path: str, limit: int) -> Any:
        if isinstance(value, str):
            return self._text(value, path)
        if isinstance(value, list | tuple):
            if len(value) > limit:
                self.left_out[path] += len(value) - limit
            return [self._cut(each, f"{path}[]", _MOST_NESTED_ITEMS) for each in value[:limit]]
        if isinstance(value, dict):
            return {visible(key): self._cut(each, f"{path}.{key}", _MOST_NESTED_ITEMS) for key, each in value.items()}
        return value

    def _text(self, text: str, path: str) -> str:
        text = scrub(text)
        if len(text) > _MOST_CHARACTERS:
            self.left_out[path] += len(text) - _MOST_CHARACTERS
            text = text[:_MOST_CHARACTERS] + "…"
        return visible(text)
