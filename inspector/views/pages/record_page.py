"""A row's record as a person would write it."""

import json
import re
from collections.abc import Callable
from typing import Any

from inspector.model.units import duration, resource_amount, size
from inspector.views.cells import Cell
from inspector.views.pages.layout import labelled

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+")
_UNITS: dict[str, Callable[[float], str]] = {
    "Bytes": lambda value: size(int(value)),
    "Millis": lambda value: resource_amount("cpu", int(value)) if value < 10_000 else f"{round(value / 1000, 1):,g}",
    "Seconds": duration,
    "Percent": lambda value: f"{value}%",
}
_ACRONYMS = ("cpu", "gpu", "ip", "os", "pv", "qos")
_MOST_ITEMS = 50


def record_lines(record: dict[str, Any]) -> list[Cell]:
    """A line for each field that has a value, and for each entry of a field such as `labels`."""
    pairs = []
    for name, value in record.items():
        if name.endswith("AtLeast") and record.get(name.removesuffix("AtLeast")) is not None:
            continue
        label, texts = _label(name), _texts(name, value)
        pairs += [("" if at else label, text) for at, text in enumerate(texts)]
    return labelled(pairs)


def _unit(name: str) -> str:
    return next((each for each in _UNITS if name.removesuffix("AtLeast").endswith(each)), "")


def _label(name: str) -> str:
    """memoryRequestBytes is "Memory request"."""
    unit = _unit(name)
    words = [word for word in _WORD.findall(name) if word != unit]
    label = " ".join(word.upper() if word.isupper() or word in _ACRONYMS else word.lower() for word in words)
    return label[:1].upper() + label[1:] + (" share" if unit == "Percent" else "")


def _texts(name: str, value: object) -> list[str]:
    if isinstance(value, bool):
        return ["yes" if value else "no"]
    if isinstance(value, int | float) and _unit(name):
        return [_UNITS[_unit(name)](value)]
    if isinstance(value, dict):
        return [f"{key}={_text(each)}" for key, each in value.items()]
    if isinstance(value, list):
        items = [_text(each) for each in value[:_MOST_ITEMS]]
        if len(value) > _MOST_ITEMS:
            items.append(f"and {len(value) - _MOST_ITEMS:,} more")
        return [", ".join(items)] if all(" " not in each for each in items[:_MOST_ITEMS]) else items
    return [] if value is None else [_text(value)]


def _text(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(
            f"{_label(key).lower()} {', '.join(texts)}"
            for key, each in value.items()
            if any(texts := _texts(key, each))
        )
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
