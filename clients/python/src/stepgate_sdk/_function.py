"""Makes a tool of a Python function."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from inspect import Parameter
from typing import Any

from ._annotations import NO_DEFAULT, Field, convert, object_schema, resolve, schema_of
from ._calls import Calls, Outcome
from ._conversation import call_fields
from ._current import Call, use_cover
from ._errors import InvalidCall, InvalidEdit
from ._json import exact
from ._request import Request, Tool, ToolOptions, check_options

MARK = "__stepgate_function__"
"""The attribute by which an adapter knows a decorated function."""


class GatedFunction:
    """A function, with the means to turn its calls into requests and answers into its calls."""

    def __init__(
        self,
        calls: Calls,
        function: Callable[..., Any],
        name: str | None,
        description: str | None,
        ignore: Sequence[str],
        options: ToolOptions,
    ) -> None:
        check_options(options)
        if isinstance(function, staticmethod | classmethod) or not callable(function):
            raise TypeError("`gate.tool` must be given a function, so put it nearest the `def`.")
        self.calls = calls
        self.name: str = name or getattr(function, "__name__", "")
        self.qualname: str = getattr(function, "__qualname__", self.name)
        self.options = options
        if not self.name.strip() or self.name == "<lambda>":
            raise TypeError("This tool has no name of its own. Give it `name=`.")
        if _is(inspect.isgeneratorfunction, function) or _is(inspect.isasyncgenfunction, function):
            raise TypeError(
                f"`{self.name}` is a generator, whose work is not done when it returns. "
                "Make it return a list."
            )
        self._function = function
        self._description = description or inspect.getdoc(function)
        self._signature = inspect.signature(function)
        parameters = list(self._signature.parameters.values())
        if parameters and parameters[0].name in ("self", "cls"):
            del parameters[0]
        if isinstance(ignore, str):
            raise TypeError("`ignore` must be a list of parameter names.")
        self._ignored = frozenset(ignore)
        if unknown := sorted(self._ignored - self._signature.parameters.keys()):
            raise TypeError(f"`{self.name}` has no parameter `{unknown[0]}` to ignore.")
        parameters = [p for p in parameters if p.name not in self._ignored]
        self._rest = next((p for p in parameters if p.kind is Parameter.VAR_KEYWORD), None)
        self._parameters = {p.name: p for p in parameters if p is not self._rest}

    def wrapper(self) -> Callable[..., Any]:
        """Give a function with the same signature, whose calls pass through the gate."""
        function = self._function

        def gated(*args: Any, **kwargs: Any) -> Any:
            if use_cover(self):
                return function(*args, **kwargs)
            return self._result(self.calls.run(*self._prepare(args, kwargs)))

        async def agated(*args: Any, **kwargs: Any) -> Any:
            if use_cover(self):
                return await function(*args, **kwargs)
            return self._result(await self.calls.arun(*self._prepare(args, kwargs)))

        is_async = _is(inspect.iscoroutinefunction, function)
        wrapper = functools.wraps(function)(agated if is_async else gated)
        setattr(wrapper, MARK, self)
        return wrapper

    def is_namesake(self, other: "GatedFunction") -> bool:
        """Say whether `other` is another function, and not this one defined or imported again."""
        modules = {getattr(each._function, "__module__", None) for each in (self, other)}
        return self.qualname != other.qualname or len(modules - {"__main__", "__mp_main__"}) > 1

    def typed(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """Give a framework's arguments as the function will get them, defaults included."""
        named = {
            name: field.default
            for name, field in self._fields.items()
            if field.default is not NO_DEFAULT
        } | dict(args)
        for name in args.keys() & self._fields.keys():
            # Either the framework has converted this value already, or the call is invalid.
            with suppress(Exception):
                named[name] = convert(args[name], self._fields[name].annotation)
        return named

    # Annotations are read at the first call, by when the names in them have been defined.
    @functools.cached_property
    def _fields(self) -> dict[str, Field]:
        fields = {}
        for name, parameter in self._parameters.items():
            annotation = self._resolve(parameter.annotation)
            if parameter.kind is Parameter.VAR_POSITIONAL:
                fields[name] = Field(tuple[annotation, ...], False)  # type: ignore[valid-type]
            elif parameter.default is Parameter.empty:
                fields[name] = Field(annotation, True)
            else:
                fields[name] = Field(annotation, False, parameter.default)
        return fields

    @functools.cached_property
    def _tool(self) -> Tool:
        schema = object_schema(self._fields)
        rest = schema_of(self._resolve(self._rest.annotation)) if self._rest else False
        schema["additionalProperties"] = rest
        return Tool(self.name, self._description, schema, self.options)

    def _resolve(self, annotation: Any) -> Any:
        if annotation is Parameter.empty:
            return Any
        return resolve(annotation, getattr(inspect.unwrap(self._function), "__globals__", {}))

    def _prepare(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Request, Callable[[Call], Any]]:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        named = {name: bound.arguments[name] for name in self._parameters}
        if self._rest:
            rest = bound.arguments[self._rest.name]
            if clashes := sorted(rest.keys() & named.keys()):
                raise InvalidCall(f"`{self.name}` was given two arguments named `{clashes[0]}`.")
            named |= rest
        sent = self._encode(named)
        key = self._tool.business_key(named)

        def work(call: Call) -> Any:
            if not call.edited:
                return self._function(*args, **kwargs)
            self._apply_edit(bound, sent, call.args)
            return self._function(*bound.args, **bound.kwargs)

        return Request(self._tool, sent, key, call_fields(self.calls)), work

    def _encode(self, named: dict[str, Any]) -> dict[str, Any]:
        sent = {}
        for name, value in named.items():
            try:
                sent[name] = exact(value, f"the argument {name}")
            except InvalidCall as error:
                # A default such as a sentinel is part of the tool, and says nothing of this call.
                if name not in self._fields:
                    raise
                if value is not self._fields[name].default:
                    hint = f'If it is not data, leave it out with `gate.tool(ignore=["{name}"])`.'
                    raise InvalidCall(f"{error} {hint}") from None
        return sent

    def _apply_edit(
        self, bound: inspect.BoundArguments, sent: dict[str, Any], edited: dict[str, Any]
    ) -> None:
        """Put the approver's arguments in `bound`. Those left as they were keep their objects."""
        rest = bound.arguments[self._rest.name] if self._rest else {}
        for name in sent.keys() | edited.keys():
            if name in sent and name in edited and sent[name] == edited[name]:
                continue
            field = self._fields.get(name)
            holder = bound.arguments if field else rest
            try:
                if name in edited:
                    holder[name] = convert(edited[name], self._annotation_of(name))
                elif field and field.required:
                    raise TypeError("it is missing")
                else:
                    del holder[name]
            except Exception as error:
                raise InvalidEdit(f"The approver's `{name}` does not fit `{self.name}`.") from error
        bound.apply_defaults()

    def _annotation_of(self, name: str) -> Any:
        if name in self._fields:
            return self._fields[name].annotation
        if self._rest and name not in self._ignored:
            return self._resolve(self._rest.annotation)
        raise TypeError("the function has no such parameter")

    def _result(self, outcome: Outcome) -> Any:
        if not outcome.replayed:
            return outcome.value
        try:
            return convert(outcome.value, self._resolve(self._signature.return_annotation))
        except Exception:
            # The record may hold a stand-in, or a result that a person supplied.
            return outcome.value


def _is(test: Callable[[Any], bool], function: Callable[..., Any]) -> bool:
    """Apply one of `inspect`'s tests to a function or to a callable object."""
    return test(function) or test(type(function).__call__)
