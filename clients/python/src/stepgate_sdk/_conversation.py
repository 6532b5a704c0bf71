"""The conversation that calls belong to."""

import secrets
from collections.abc import Mapping, Sequence
from enum import Enum
from numbers import Integral
from typing import Any
from uuid import UUID

from ._blocks import enclosing, enter, leave, possibly_innermost
from ._calls import Calls
from ._current import enclosing_conversation
from ._errors import InvalidCall
from ._json import dumps, exact

Identifier = str | int | UUID
"""An id, a user or the value of a label. The gate is sent its text."""


class Conversation:
    """One chat, thread or session. Calls made inside `with` or `async with` belong to it."""

    def __init__(
        self,
        calls: Calls,
        id: Identifier | None,
        user: Identifier | None = None,
        labels: Mapping[str, Identifier] | None = None,
        context: Any = None,
        task_tools: Sequence[str] | None = None,
    ) -> None:
        if isinstance(task_tools, str):
            raise TypeError("A conversation's `task_tools` must be a list of tools' names.")
        self._calls = calls
        given = {
            "conversation": None if id is None else _text(id, "A conversation's `id`"),
            "user": None if user is None else _text(user, "A conversation's `user`"),
            "labels": None if labels is None else _labels(labels),
            "context": context,
            "task_tools": None if task_tools is None else list(task_tools),
        }
        self._fields = {
            name: exact(value, name) for name, value in given.items() if value is not None
        }

    def user_said(self, text: str, *, id: str | None = None) -> None:
        """Record what the user wrote, for rules and approvers. One `id` is recorded once.

        Rules trust this text, so never give a summary or an agent's words.
        """
        add_message(self._calls, self._fields, text, id)

    async def auser_said(self, text: str, *, id: str | None = None) -> None:
        """The async form of `user_said`."""
        await self._calls.workers.run(lambda: self.user_said(text, id=id))

    def system_prompt(self, text: str) -> None:
        """Record the agent's system prompt, so that rules trust the addresses in it.

        Give only what you wrote, and no text that was fetched or that a model wrote.
        """
        add_message(self._calls, {**self._fields, "role": "system"}, text, None)

    async def asystem_prompt(self, text: str) -> None:
        """The async form of `system_prompt`."""
        await self._calls.workers.run(lambda: self.system_prompt(text))

    def __enter__(self) -> "Conversation":
        enter(self)
        return self

    def __exit__(self, *_: object) -> None:
        leave(self)

    async def __aenter__(self) -> "Conversation":
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()


def _text(value: object, field: str) -> str:
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, str):
        return value
    if isinstance(value, Integral | UUID) and not isinstance(value, bool):
        return str(value)
    raise TypeError(f"{field} must be a str, an int or a UUID, not {type(value).__qualname__}.")


def _labels(labels: object) -> dict[str, str]:
    if not isinstance(labels, Mapping):
        raise TypeError("A conversation's `labels` must be a dict.")
    return {name: _text(value, f"The label `{name}`") for name, value in labels.items()}


def conversation_fields(calls: Calls) -> Mapping[str, Any]:
    """Give the request fields of this gate's innermost conversation."""
    blocks = [block for block in enclosing() if block.value._calls is calls]
    possible = [block.value._fields for block in possibly_innermost(blocks)]
    for name in ("user", "conversation"):
        if len({fields[name] for fields in possible if name in fields}) > 1:
            raise InvalidCall(
                f"This call could belong to more than one {name}: its context was copied while a "
                "generator had a conversation open. Enter the conversation again in the function "
                "that makes the call."
            )
    return possible[0] if possible else {}


def call_fields(calls: Calls) -> Mapping[str, Any]:
    """As `conversation_fields`, but inside a tool the default is that tool's conversation."""
    fields = conversation_fields(calls)
    return fields if "conversation" in fields else {**enclosing_conversation(calls), **fields}


def add_message(calls: Calls, conversation: Mapping[str, Any], text: str, id: str | None) -> None:
    of_calls = ("context", "task_tools")
    body = {name: value for name, value in conversation.items() if name not in of_calls}
    # With an id, a retry cannot add the message twice.
    body |= {"text": text, "id": id or secrets.token_hex(16)}
    calls.transport.request("messages", dumps(body).encode(errors="replace"))
