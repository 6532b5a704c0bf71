"""What the framework adapters share: options by tool name, keys, and text for the model."""

import functools
import hashlib
import json
import logging
from collections.abc import Iterable, Mapping
from typing import Any

from ._conversation import add_message, conversation_fields
from ._current import inside_call
from ._errors import NothingHappened
from ._function import MARK, GatedFunction
from ._gate import Gate
from ._json import dumps, exact, result_bytes
from ._request import Request, Tool, ToolOptions, check_options
from ._seen import Seen

log = logging.getLogger("stepgate_sdk")

Tools = Mapping[str, ToolOptions]
Fields = Mapping[str, Any]


class Adapter:
    """Turns a framework's tool calls into requests to one gate."""

    def __init__(self, gate: Gate, tools: Tools | None, user_messages: bool) -> None:
        self.calls = gate._calls
        self._functions = gate._functions
        self._options = dict(tools or {})
        self._user_messages = user_messages
        self._sent = Seen()
        self._unchecked = set(self._options)
        for options in self._options.values():
            check_options(options)

    def check_names(self, names: Iterable[str]) -> None:
        """Warn once of options for a tool that is not there. A misspelt name would lose a key."""
        unchecked, self._unchecked = self._unchecked, set()
        if unchecked and (missing := unchecked.difference(names)):
            log.warning("Options were given for tools that the agent lacks: %s", sorted(missing))

    def conversation(self, id: object, user: str | None = None) -> Fields:
        """Give the enclosing conversation, filling in what it lacks from the framework."""
        own = {"conversation": id, "user": user}
        known = {name: str(value) for name, value in own.items() if value is not None}
        return {**known, **conversation_fields(self.calls)}

    def request(
        self,
        *,
        name: str,
        description: str | None,
        schema: Mapping[str, Any],
        function: object,
        args: Mapping[str, Any],
        conversation: Fields,
        turn: str,
        call_id: str | None,
        parameters: Mapping[str, Any] | None = None,
    ) -> Request:
        """Describe a call.

        `function` is what the framework's tool wraps, if that is known. `parameters` is what that
        function is passed, if that differs in shape from `args`.
        """
        options = self._options.get(name, ToolOptions())
        has_own_key = "key" in options
        decorated = self._decorated(function, name)
        if decorated:
            name, options = decorated.name, decorated.options | options
        tool = Tool(name, description or None, schema, options)
        defaults = {
            field: definition["default"]
            for field, definition in schema.get("properties", {}).items()
            if isinstance(definition, Mapping) and "default" in definition
        }
        # Rules must see an amount that the model left to its default. A default of null is left
        # out, since the schema need not allow it.
        sent = {field: value for field, value in defaults.items() if value is not None}
        sent = exact(sent | dict(args), "args")
        key = None
        # A model's call may lack what the key is made from. The gate refuses it as invalid.
        if all(field in sent for field in schema.get("required", ())):
            named = defaults | dict(args)
            if decorated and not has_own_key:
                named = decorated.typed(parameters or named)
            key = tool.business_key(named)
        key = key or digest(conversation.get("conversation"), turn, call_id)
        return Request(tool, sent, key, conversation, covers=decorated)

    def send_messages(self, conversation: Fields, messages: Iterable[tuple[str, str]]) -> None:
        """Record the user's messages, each given as an id and a text, if that was asked for."""
        for id, text in self._unsent(conversation, messages):
            add_message(self.calls, conversation, text, id)
            self._sent.add(id)

    async def asend_messages(
        self, conversation: Fields, messages: Iterable[tuple[str, str]]
    ) -> None:
        for id, text in self._unsent(conversation, messages):
            await self.calls.workers.run(
                functools.partial(add_message, self.calls, conversation, text, id)
            )
            self._sent.add(id)

    def _unsent(
        self, conversation: Fields, messages: Iterable[tuple[str, str]]
    ) -> list[tuple[str, str]]:
        # The prompt of an agent that runs inside a tool was written by another agent.
        if not self._user_messages or inside_call():
            return []
        scope = conversation.get("conversation"), conversation.get("user")
        scoped = ((digest(*scope, id), text) for id, text in messages if text.strip())
        return [(id, text) for id, text in scoped if id not in self._sent]

    def _decorated(self, function: object, name: str) -> GatedFunction | None:
        """Find the `@gate.tool` that the framework's tool is, or has the name of."""
        found: GatedFunction | None = getattr(function, MARK, None)
        if found and found.calls is self.calls:
            return found
        return self._functions.get(name)


class ErrorResult(Exception):
    """Carries a framework's error result out of a call, so that it is not taken for success."""

    def __init__(self, result: Any, text: str) -> None:
        super().__init__(text)
        self.result = result


class HarmlessErrorResult(ErrorResult, NothingHappened):
    """An error result of a tool that surely did nothing."""


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:40]


def as_text(result: Any) -> str:
    """Give a recorded result as text for a model."""
    return result if isinstance(result, str) else dumps(result)


def with_message(message: str, result: Any) -> str:
    """Put the gate's message before a result of any type."""
    return f"{message}\n{as_text(json.loads(result_bytes(result, redact=False)))}"
