"""Whole objects to structs, forgiving what people and older servers write."""

from datetime import UTC, date, datetime
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from inspector.model.json_text import at_any_depth
from inspector.model.kinds import Kind
from inspector.model.meta import KubeObject

T = TypeVar("T", bound=KubeObject)
S = TypeVar("S", bound=msgspec.Struct)
# The reader leaves these words strings, as in a label they are.
_YAML_1_1_BOOLEANS = {"yes": True, "y": True, "on": True, "no": False, "n": False, "off": False}


class UndecodableObjectError(ValueError):
    """One object cannot be understood. The message names it and the field, and holds none of its values."""


def decode_object(kind: Kind[T], whole: Any) -> T:
    """Nulls count as absent, and unquoted numbers, booleans and times as the strings they were meant to be."""
    try:
        found = decode_struct(kind.struct, whole)
    except msgspec.ValidationError as error:
        raise UndecodableObjectError(f"{kind.kind} {_name(whole)}: {error}") from None
    if not found.metadata.name:
        raise UndecodableObjectError(f"a {kind.kind} has no name")
    return found


def decode_struct(struct: type[S], value: Any) -> S:
    """Like `decode_object`, for any part of an object. Raises msgspec.ValidationError."""
    try:
        return msgspec.convert(value, struct)
    except msgspec.ValidationError:
        return msgspec.convert(_mend(value, _shape(struct)), struct, strict=False)


def to_raw(kind: Kind[T], found: T) -> dict[str, Any]:
    """An object with only the fields that were kept."""
    return {"apiVersion": kind.api_version(), "kind": kind.kind, **msgspec.json.decode(msgspec.json.encode(found))}


def parse_raw(text: bytes) -> dict[str, Any]:
    """From an object's JSON, in which annotations and messages can hold bytes that are not UTF-8."""
    whole: dict[str, Any] = at_any_depth(lambda data: msgspec.json.decode(data.decode(errors="replace")), text)
    return whole


def without_nulls(value: Any) -> Any:
    """To Go, a null is the same as nothing."""
    if isinstance(value, dict):
        return {str(key): without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value if item is not None] if isinstance(value, list) else value


@cache
def _shape(struct: type) -> inspect.Type:
    return inspect.type_info(struct)


def _name(whole: Any) -> str:
    meta = whole.get("metadata") if isinstance(whole, dict) else None
    if not isinstance(meta, dict):
        return "without metadata"
    return "/".join(str(meta[part]) for part in ("namespace", "name") if meta.get(part))


def _mend(value: Any, shape: inspect.Type) -> Any:
    match shape:
        case inspect.Metadata():
            return _mend(value, shape.type)
        case inspect.UnionType():
            options = [option for option in shape.types if not isinstance(option, inspect.NoneType)]
            return _mend(value, options[0]) if len(options) == 1 else value
        case inspect.StructType() if isinstance(value, dict):
            given = ((field, value.get(field.encode_name)) for field in shape.fields)
            return {
                field.encode_name: _mend(item, field.type) for field, item in given if not _is_null(item, field.type)
            }
        case inspect.DictType() if isinstance(value, dict):
            return {_text(key): _mend("" if item is None else item, shape.value_type) for key, item in value.items()}
        case inspect.VarTupleType() if isinstance(value, list):
            return [_mend(item, shape.item_type) for item in value if item is not None]
        case inspect.StrType():
            return _text(value)
        case inspect.IntType() if isinstance(value, str | float) and not _is_int64(value):
            return "out of range"  # which is then refused, with the field's name
        case inspect.BoolType() if isinstance(value, str):
            return _YAML_1_1_BOOLEANS.get(value.lower(), value)
        case inspect.DateTimeType():
            return _time(value)
    return value


def _is_null(value: Any, shape: inspect.Type) -> bool:
    """Rancher's bundles write a null as the word, in quotes."""
    return value is None or (value == "null" and not isinstance(shape, inspect.StrType))


def _is_int64(value: str | float) -> bool:
    try:
        return abs(float(value)) <= 2**63
    except ValueError:
        return False


def _text(value: Any) -> Any:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, date):
        return value.isoformat().replace("+00:00", "Z")
    return str(value) if isinstance(value, int | float) else value


def _time(value: Any) -> Any:
    if value == "":
        return None
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            return value
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) and value.tzinfo is None else value
