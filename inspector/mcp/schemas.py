"""The JSON schemas of the tools' arguments and results. A result is a command's record with a few more fields."""

import json
from pathlib import Path
from typing import Any

import msgspec

from inspector.mcp.tools import Tool

_PACKAGE = Path(__file__).parents[1]
# The wheel has a copy of the published schemas inside the package.
_FOLDER = _PACKAGE / "schemas" if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent / "assets" / "schemas"

_TEXTS = {"type": "array", "items": {"type": "string"}}
_ROWS = {"items": {"description": "The rows, as in `get VIEW -o json`.", "type": "array", "items": {"type": "object"}}}
_COMMON: dict[str, Any] = {
    "source": {"description": "The cluster or the file that answered.", "type": "string"},
    "live": {
        "description": "Whether all that the answer rests on could be read, and is proved to be current.",
        "type": "boolean",
    },
    "time": {"description": "The moment that the answer holds for.", "type": "string"},
    "coverage": {
        "description": "How well each kind is known. Only with `complete` does an empty list mean none.",
        "type": "object",
        "additionalProperties": {"type": "string"},
    },
    "notKnown": {"description": "What is missing or stale, and why."} | _TEXTS,
    "leftOut": {
        "description": "The lists, mappings and texts that were cut, and by how many items or characters.",
        "type": "array",
        "items": {
            "type": "object",
            "required": ["field", "count"],
            "properties": {"field": {"type": "string"}, "count": {"type": "integer"}},
        },
    },
}


def input_schema(tool: type[Tool]) -> dict[str, Any]:
    _, definitions = msgspec.json.schema_components([tool])
    return {key: value for key, value in definitions[tool.__name__].items() if key not in ("title", "description")}


def output_schema(tool: type[Tool]) -> dict[str, Any]:
    published: dict[str, Any] = {"properties": _ROWS, "required": list(_ROWS)}
    if tool.schema:
        published = json.loads((_FOLDER / f"{tool.schema}.json").read_bytes())
    required = list(dict.fromkeys([*published["required"], *_COMMON]))
    return {"type": "object", "required": required, "properties": published["properties"] | _COMMON}
