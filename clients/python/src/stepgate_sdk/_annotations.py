"""Reads type annotations: the JSON Schema that each implies, and the way back from JSON."""

import dataclasses
import json
import math
import sys
import types
import typing
from collections import abc
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum, Flag
from pathlib import PurePath
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin
from uuid import UUID

from ._json import BINARY, bytes_from, exact, installed, is_model, model_fields

Schema = dict[str, Any]
NO_DEFAULT: Any = dataclasses.MISSING

_SCALARS = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
_LISTS = (list, abc.Sequence, abc.MutableSequence)
_SETS = (set, frozenset, abc.Set, abc.MutableSet)
_MAPPINGS = (dict, abc.Mapping, abc.MutableMapping)
_WRAPPERS = ("Required", "NotRequired", "ReadOnly", "Final")


class Field(NamedTuple):
    """A parameter of a function, or a field of a record."""

    annotation: Any
    required: bool
    default: Any = NO_DEFAULT


def resolve(annotation: Any, namespace: dict[str, Any]) -> Any:
    """Evaluate any strings in an annotation. One that names nothing in reach becomes `Any`."""
    holder = types.SimpleNamespace(__annotations__={"it": annotation})
    try:
        return typing.get_type_hints(holder, namespace)["it"]
    except Exception:
        return Any


def object_schema(fields: dict[str, Field], seen: tuple[Any, ...] = ()) -> Schema:
    """Give the schema of an object that has these fields."""
    properties = {}
    for name, field in fields.items():
        schema = schema_of(field.annotation, seen)
        if schema and _is_odd_default(field):
            schema = {"anyOf": [schema, {"const": field.default}]}
        properties[name] = schema
    required = [name for name, field in fields.items() if field.required]
    return {"type": "object", "properties": properties, "required": required}


def schema_of(annotation: Any, seen: tuple[Any, ...] = ()) -> Schema:
    """Give a schema that every value of the type fits. An unknown type is unconstrained."""
    kind, args = _split(annotation)
    if kind is Union:
        options = [schema_of(arg, seen) for arg in args]
        return {"anyOf": options} if all(options) else {}
    if kind is Literal:
        return _one_of(args)
    if not isinstance(kind, type) or kind in seen or issubclass(kind, Flag):
        return {}
    if kind in _SCALARS:
        return {"type": _SCALARS[kind]}
    if issubclass(kind, Enum):
        return _one_of(kind)
    if kind is Decimal:
        return {"type": ["number", "string"]}
    if issubclass(kind, date | time | UUID | PurePath | bytes | bytearray):
        return {"type": "string"}
    if kind is tuple and (not args or args[-1] is not ...):
        items = [schema_of(arg, seen) for arg in args]
        shape = {"prefixItems": items, "minItems": len(items), "maxItems": len(items)}
        return {"type": "array"} | (shape if items else {})
    if kind in (tuple, *_LISTS, *_SETS):
        return {"type": "array", "items": schema_of(args[0], seen) if args else {}}
    if kind in _MAPPINGS:
        return {"type": "object", "additionalProperties": schema_of(args[-1], seen) if args else {}}
    fields = _fields(kind)
    return {} if fields is None else object_schema(fields, (*seen, kind))


def convert(value: Any, annotation: Any) -> Any:
    """Build a value of the annotated type from its JSON form, or raise if it does not fit."""
    kind, args = _split(annotation)
    if value is None:
        return None
    if kind is Union:
        return _convert_union(value, args)
    if kind is Literal:
        return {json.dumps(exact(arg, "")): arg for arg in args}[json.dumps(value)]
    if kind is Any or not isinstance(kind, type):
        return value
    if kind is int and isinstance(value, float) and value.is_integer():
        return int(value)
    if kind in _SCALARS:
        return _expect(value, (int, float) if kind is float else kind)
    if kind is Decimal:
        return _convert_decimal(value)
    if issubclass(kind, Enum):
        return kind(value)
    if kind in (bytes, bytearray, memoryview):
        return kind(bytes_from(_expect(value, str)))
    if issubclass(kind, datetime | time):
        return kind.fromisoformat(_expect(value, str).replace("Z", "+00:00"))
    if issubclass(kind, date):
        return kind.fromisoformat(value)
    if issubclass(kind, UUID | PurePath):
        return kind(_expect(value, str))
    if kind is tuple and args and args[-1] is not ...:
        return tuple(convert(*pair) for pair in zip(_expect(value, list), args, strict=True))
    if kind in (tuple, *_LISTS, *_SETS):
        items = [convert(item, args[0] if args else Any) for item in _expect(value, list)]
        if kind in (tuple, frozenset):
            return kind(items)
        return set(items) if kind in _SETS else items
    if kind in _MAPPINGS:
        keys, values = args or (Any, Any)
        pairs = _expect(value, dict).items()
        return {_convert_key(key, keys): convert(item, values) for key, item in pairs}
    return _convert_record(value, kind)


def _split(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    """Give an annotation's class and parameters, without the wrappers that change neither."""
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Annotated or getattr(origin, "_name", None) in _WRAPPERS:
        return _split(args[0])
    if origin is types.UnionType:
        return Union, args
    if hasattr(annotation, "__supertype__"):
        return _split(annotation.__supertype__)
    if annotation is None:
        return type(None), ()
    return origin or annotation, args


def _fields(kind: Any) -> dict[str, Field] | None:
    """Give the fields of a pydantic model, a dataclass or a `TypedDict`."""
    if is_model(kind):
        if kind.__pydantic_root_model__:
            return None
        return {
            key: Field(field.annotation, field.is_required(), field.default)
            for _, key, field in model_fields(kind)
        }
    namespace = getattr(sys.modules.get(kind.__module__), "__dict__", {})
    if dataclasses.is_dataclass(kind):
        return {
            field.name: Field(
                resolve(field.type, namespace),
                field.init and field.default is field.default_factory is NO_DEFAULT,
                field.default,
            )
            for field in dataclasses.fields(kind)
        }
    if hasattr(kind, "__required_keys__"):
        # Where annotations are strings, `__required_keys__` does not know of `NotRequired`.
        return {
            name: Field(
                resolve(hint, namespace),
                name in kind.__required_keys__ and "NotRequired" not in str(hint),
            )
            for name, hint in kind.__annotations__.items()
        }
    return None


def _is_odd_default(field: Field) -> bool:
    """Say whether a default may fall outside its annotation, as in `limit: int = None`."""
    kind = type(field.default)
    if kind is float and not math.isfinite(field.default):
        return False
    return kind in _SCALARS and kind is not field.annotation


def _one_of(values: abc.Iterable[Any]) -> Schema:
    try:
        return {"enum": [exact(value, "") for value in values]}
    except ValueError:
        return {}


def _expect(value: Any, kind: type | tuple[type, ...]) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"a {type(value).__name__} does not fit here")
    return value


def _convert_decimal(value: Any) -> Decimal:
    number = Decimal(str(value))
    if not number.is_finite():
        raise ValueError("the number is not finite")
    return number


def _convert_union(value: Any, options: tuple[Any, ...]) -> Any:
    if bytes in options and isinstance(value, str) and value.startswith(BINARY):
        return bytes_from(value)
    if type(value) in options:
        return value
    for option in options:
        with suppress(Exception):
            return convert(value, option)
    raise TypeError("the value fits no member of the union")


def _convert_key(key: str, annotation: Any) -> Any:
    try:
        return convert(key, annotation)
    except Exception:
        return convert(json.loads(key), annotation)


def _convert_record(value: Any, kind: Any) -> Any:
    if is_model(kind):
        return _convert_model(value, kind)
    fields = _fields(kind)
    if fields is None:
        return _convert_other(value, kind)
    converted = {
        name: convert(item, fields[name].annotation) if name in fields else item
        for name, item in _expect(value, dict).items()
    }
    if dataclasses.is_dataclass(kind):
        for field in dataclasses.fields(kind):
            if not field.init:
                converted.pop(field.name, None)
    return typing.cast(Any, kind)(**converted)


def _convert_model(value: Any, kind: Any) -> Any:
    text = json.dumps(value)
    if BINARY not in text:
        return kind.model_validate_json(text)
    # Pydantic would take the data URL itself for the bytes.
    annotations = {key: field.annotation for _, key, field in model_fields(kind)}
    if kind.__pydantic_root_model__:
        return kind.model_validate(convert(value, annotations["root"]))
    return kind.model_validate(
        {key: convert(item, annotations.get(key, Any)) for key, item in value.items()}
    )


def _convert_other(value: Any, kind: Any) -> Any:
    if issubclass(kind, tuple) and hasattr(kind, "_make"):
        return kind._make(_expect(value, list))
    # What pydantic turned into JSON, such as a URL or a duration, it can also turn back.
    if pydantic := installed("pydantic"):
        with suppress(pydantic.PydanticUserError):
            return pydantic.TypeAdapter(kind).validate_python(value)
    return value
