"""Turns Python values into JSON: exactly for arguments, and at any cost for results."""

import base64
import dataclasses
import functools
import importlib
import json
import math
import re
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
_CREDENTIAL = re.compile("authorization|proxy-authorization|cookie|set-cookie|x-api-key", re.I)
_CREDENTIAL_IN_REPR = re.compile(
    rf"""((['"])(?:{_CREDENTIAL.pattern})\2[:,] b?)(['"])(?:\\.|(?!\3)[^\\])*\3""", re.I
)
_REDACTED = "[redacted]"
BINARY = "data:application/octet-stream;base64,"
"""What the text of bytes begins with, if they are not UTF-8."""
_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def dumps(value: Any) -> str:
    """Serialise a value that is already made of JSON's types."""
    return _encoder.encode(value)


def exact(value: Any, path: str) -> Any:
    """Give the JSON form of `value`, or raise `InvalidCall` naming the part that has none."""
    return _Encoder(lenient=False).encode(value, path)


def result_bytes(value: Any, *, redact: bool = True) -> bytes:
    """Serialise a result, with text standing in for what JSON cannot hold. This never fails."""
    try:
        data = dumps(_Encoder(lenient=True, redact=redact).encode(value, "result")).encode()
    except Exception:
        data = dumps(describe(value)).encode()
    return excerpt(data) if len(data) > _MAX_RESULT_BYTES else data


def excerpt(data: bytes) -> bytes:
    """Stand in for a serialised result that is too long to send."""
    start = data[:_EXCERPT_CHARS].decode(errors="ignore")
    return dumps(f"[The result had {len(data)} bytes. It began:] {start}").encode()


def describe(value: Any) -> str:
    """Give a value's `repr`, without memory addresses or the values of credential headers."""
    try:
        text = _CREDENTIAL_IN_REPR.sub(rf"\1\3{_REDACTED}\3", repr(value))
        return _printable(_ADDRESS.sub("", text))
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


@functools.cache
def installed(module: str) -> Any:
    """Import a module if it is there. Values must not fare differently by who imported what."""
    try:
        return importlib.import_module(module)
    except ImportError:
        return None


def bytes_from(text: str) -> bytes:
    """Give the bytes that `text` is the JSON form of."""
    if text.startswith(BINARY):
        return base64.b64decode(text.removeprefix(BINARY), validate=True)
    return text.encode()


def _bytes_text(data: bytes) -> str:
    """Rules and approvers can read bytes that are text. Other bytes travel as a data URL."""
    if not data.startswith(BINARY.encode()):
        with suppress(UnicodeDecodeError):
            return data.decode()
    return BINARY + base64.b64encode(data).decode()


def _without_credentials(value: Any, name: object = None) -> Any:
    """Copy the JSON of some headers. In a list, a header's value follows its name."""
    if isinstance(name, str) and _CREDENTIAL.fullmatch(name):
        return [_REDACTED] * len(value) if isinstance(value, list) else _REDACTED
    if isinstance(value, dict):
        return {key: _without_credentials(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_credentials(item, i % 2 and value[i - 1]) for i, item in enumerate(value)]
    return value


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
    def __init__(self, *, lenient: bool, redact: bool = False) -> None:
        self._redact = redact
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
        if isinstance(value, bytes | bytearray | memoryview):
            return _bytes_text(bytes(value))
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
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return list(self._mapping(value._asdict(), path).values())
        if isinstance(value, Sequence):
            return [self.encode(item, f"{path}[{i}]") for i, item in enumerate(value)]
        if is_model(type(value)):
            return self._model(value, path)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = [field.name for field in dataclasses.fields(value)]
            return self._mapping({name: getattr(value, name) for name in names}, path)
        # Pydantic knows more types, such as URLs. But it would use up an iterator, and it would
        # make all secrets look alike.
        core = installed("pydantic_core")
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
            if self._redact and name.lower() == "headers":
                encoded[name] = _without_credentials(encoded[name])
        return encoded

    def _stand_in(self, text: str, path: str, problem: str) -> str:
        if self._lenient:
            return text
        raise InvalidCall(f"The gate cannot be asked about this call: {path} {problem}.")
