"""What the gate is told about a tool and about one call of it."""

import functools
import json
import secrets
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, get_args

from ._errors import InvalidCall
from ._json import dumps, exact

Effect = Literal["read_only", "local_mutation", "remote_mutation", "destructive"]
_FIELD_LISTS = ("secret", "destinations", "trusted_fields", "private_fields")


class ToolOptions(TypedDict, total=False):
    """What a tool's signature cannot say. A tool's entry in the config wins over these."""

    effect: Effect
    """What the tool can do. The gate assumes `remote_mutation`."""
    key: Callable[..., object]
    """Gives the business key, such as an order number, from the arguments by name."""
    secret: Sequence[str]
    """Fields of the arguments and the result that are masked wherever they are shown."""
    untrusted: bool
    """False if no outsider can write what the tool returns."""
    destinations: Sequence[str] | Literal[False]
    """The arguments that say where a call goes, or to whom. False if the tool sends nothing."""
    trusted_fields: Sequence[str]
    """Fields of an untrusted result that no outsider can write."""
    private_fields: Sequence[str]
    """Fields of the result whose values should not leave unasked."""
    failures: tuple[type[BaseException], ...]
    """Exceptions that mean that the tool surely did nothing."""


def check_options(options: ToolOptions) -> None:
    """Catch a mistake now. A misspelt `key` would otherwise go unseen until a second payment."""
    if unknown := sorted(options.keys() - ToolOptions.__annotations__.keys()):
        raise TypeError(f"A tool has no option `{unknown[0]}`.")
    if options.get("effect") not in (None, *get_args(Effect)):
        raise ValueError(f"`effect` must be one of {', '.join(get_args(Effect))}.")
    if "key" in options and not callable(options["key"]):
        raise TypeError("`key` must be a function of the tool's arguments.")
    for name in _FIELD_LISTS:
        if isinstance(options.get(name), str) or options.get(name) is True:
            raise TypeError(f"`{name}` must be a list of field names.")
    failures = options.get("failures", ())
    if not isinstance(failures, tuple) or not all(isinstance(kind, type) for kind in failures):
        raise TypeError("`failures` must be a tuple of exception classes.")


def key_text(key: object) -> str:
    """Give a business key as text that is the same in every process."""
    value = exact(key, "the key")
    if value is None or value == "":
        raise InvalidCall("The call's key is empty, so it cannot tell one effect from another.")
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # A model may write order 17 as 17.0.
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)


@dataclass(frozen=True, slots=True)
class Tool:
    """A tool as it is declared to the gate."""

    name: str
    description: str | None
    schema: Mapping[str, Any] | None
    options: ToolOptions

    def business_key(self, arguments: Mapping[str, Any]) -> str | None:
        key = self.options.get("key")
        return key_text(key(**arguments)) if key else None


@dataclass(frozen=True, slots=True)
class Request:
    """One call. `args` is JSON already, and `conversation` holds that conversation's fields."""

    tool: Tool
    args: Any
    key: str | None
    conversation: Mapping[str, Any]
    covers: object = None
    """The decorated function that this call will run, which must then not ask again."""

    def body(self, *, start: bool = True) -> bytes:
        """Serialise one attempt. Sending the same bytes again gets the same `go`."""
        options = self.tool.options
        destinations = options.get("destinations")
        optional = {
            "key": self.key,
            "description": self.tool.description,
            "schema": self.tool.schema,
            "effect": options.get("effect"),
            "secret": list(options.get("secret", ())) or None,
            "untrusted": options.get("untrusted"),
            "destinations": destinations and list(destinations),
            "trusted_fields": list(options.get("trusted_fields", ())) or None,
            "private_fields": list(options.get("private_fields", ())) or None,
            "start": None if start else False,
        }
        body = {"tool": self.tool.name, "args": self.args, "nonce": secrets.token_hex(16)}
        body.update((name, value) for name, value in optional.items() if value is not None)
        body.update(self.conversation)
        return dumps(body).encode()


def traceparent() -> str | None:
    """Give the current span's header. A program that never imported OpenTelemetry has no span."""
    if "opentelemetry.trace" not in sys.modules:
        return None
    carrier: dict[str, str] = {}
    _propagator().inject(carrier)
    return carrier.get("traceparent")


@functools.cache
def _propagator() -> Any:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()
