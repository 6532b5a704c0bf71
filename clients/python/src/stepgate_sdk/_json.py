"""Turns Python values into JSON: exactly for arguments, and at any cost for results."""

import dataclasses
import json
import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ._errors import InvalidCall

_MAX_RESULT_BYTES = 8 * 1024 * 1024
_EXCERPT_CHARS = 16 * 1024
_MAX_DEPTH = 48
_INTEGERS = range(-(2**63), 2**64)
# Every decimal of this many digits survives the trip through a double.
_EXACT_DIGITS = 15
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def dumps(value: Any) -> str:
    """Serialise a value that is already made of JSON's types."""
    return _encoder.encode(value)


def exact(value: Any, path: str) -> Any:
    """Give the JSON form of `value`, or raise `InvalidCall` naming the part that has none."""
    return _Encoder(lenient=False).encode(value, path)


def result_bytes(value: Any) -> bytes:
    """Serialise a result, with text standing in for what JSON cannot hold. This never fails."""
    try:
        data = dumps(_Encoder(lenient=True).encode(value, "result")).encode()
    except Exception:
        data = dumps(describe(value)).encode()
    return excerpt(data) if len(data) > _MAX_RESULT_BYTES else data


def excerpt(data: bytes) -> bytes:
    """Stand in for a serialised result that is too long to send."""
    start = data[:_EXCERPT_CHARS].decode(errors="ignore")
    return dumps(f"[The result had {len(data)} bytes. It began:] {start}").encode()


def describe(value: Any) -> str:
    """Give a value's `repr`, without memory addresses."""
    try:
        return _printable(_ADDRESS.sub("", repr(value)))
    except Exception:
        return f"<{type(value).__qualname__}>"


def is_model(kind: Any) -> bool:
    """Say whether `kind` is a pydantic model, without importing pydantic."""
    return isinstance(kind, type) and hasattr(kind, "model_validate_json")


def model_fields(kind: Any) -> Iterator[tuple[str, str, Any]]:
    """Yield the attribute, the JSON name and the definition of each field of a pydantic model."""
    for name, field in kind.model_fields.items():
        alias = field.validation_alias
        yield name, alias if isinstance(alias, str) else name, field


def _printable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _decimal(value: Decimal) -> int | float | str:
    """Rules and caps need a number. A decimal that a number would round travels as text."""
    if abs(value.adjusted()) < 300:
        if value == value.to_integral_value() and int(value) in _INTEGERS:
            return int(value)
        if Decimal(f"{float(value):.{_EXACT_DIGITS}g}") == value:
            return float(value)
    return str(value)


class _Encoder:
    def __init__(self, *, lenient: bool) -> None:
        self._lenient = lenient
        self._ancestors: set[int] = set()
        # Each part of a cycle is written once. Following every path would take factorial time.
        self._in_cycles: dict[int, Any] = {}
        self._cycles_met = 0

    def encode(self, value: Any, path: str) -> Any:
        if value is None or value is True or value is False:
            return value
        if isinstance(value, Enum):
            return self.encode(value.value, path)
        if isinstance(value, str):
            text = _printable(value)
            if text != value:
                return self._stand_in(text, path, "is not valid Unicode")
            return value
        if isinstance(value, int):
            if int(value) not in _INTEGERS:
                return self._stand_in(describe(value), path, "does not fit in 64 bits")
            return value
        if isinstance(value, float):
            if not math.isfinite(value):
                return self._stand_in(str(value), path, "is not a finite number")
            return value
        if isinstance(value, Decimal):
            if not value.is_finite():
                return self._stand_in(str(value), path, "is not a finite number")
            return _decimal(value)
        if isinstance(value, date | time):
            return value.isoformat()
        if isinstance(value, UUID | PurePath):
            return self.encode(str(value), path)
        if id(value) in self._ancestors or id(value) in self._in_cycles:
            self._cycles_met += 1
            return self._stand_in("<circular reference>", path, "contains itself")
        if len(self._ancestors) >= _MAX_DEPTH:
            return self._stand_in("<nested too deeply>", path, "is nested too deeply")
        self._ancestors.add(id(value))
        cycles_before = self._cycles_met
        try:
            return self._compound(value, path)
        finally:
            self._ancestors.remove(id(value))
            if self._cycles_met > cycles_before:
                self._in_cycles[id(value)] = value

    def _compound(self, value: Any, path: str) -> Any:
        if isinstance(value, Mapping):
            return self._mapping(value, path)
        if isinstance(value, Set):
            # A set's order differs between processes, and the gate compares arguments.
            return sorted((self.encode(item, f"{path}[]") for item in value), key=dumps)
        if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray | memoryview):
            return [self.encode(item, f"{path}[{i}]") for i, item in enumerate(value)]
        if is_model(type(value)):
            return self._model(value, path)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = [field.name for field in dataclasses.fields(value)]
            return self._mapping({name: getattr(value, name) for name in names}, path)
        # Pydantic knows more types, such as URLs. But it would use up an iterator, and it would
        # make all secrets look alike.
        core = sys.modules.get("pydantic_core")
        if core and not isinstance(value, Iterator) and not hasattr(value, "get_secret_value"):
            with suppress(ValueError, core.PydanticSerializationError):
                return self.encode(core.to_jsonable_python(value), path)
        problem = f"is a {type(value).__qualname__}, which JSON cannot hold"
        return self._stand_in(describe(value), path, problem)

    def _model(self, value: Any, path: str) -> Any:
        if getattr(value, "__pydantic_root_model__", False):
            return self.encode(value.root, path)
        fields = {
            key: getattr(value, name)
            for name, key, field in model_fields(type(value))
            if not (field.exclude and self._lenient)
        }
        return self._mapping(fields | (value.model_extra or {}), path)

    def _mapping(self, value: Mapping[Any, Any], path: str) -> Any:
        encoded = {}
        for key, item in value.items():
            name = self.encode(key, f"a key of {path}")
            if not isinstance(name, str):
                name = dumps(name)
            if name in encoded:
                return self._stand_in(describe(value), path, "has two keys with the same text")
            encoded[name] = self.encode(item, f"{path}.{name}")
        return encoded

    def _stand_in(self, text: str, path: str, problem: str) -> str:
        if self._lenient:
            return text
        raise InvalidCall(f"The gate cannot be asked about this call: {path} {problem}.")
