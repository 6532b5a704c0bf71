"""The conversation that calls belong to, carried in a context variable."""

import secrets
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from ._calls import Calls
from ._current import enclosing_conversation
from ._json import dumps, exact

# A stack rather than reset tokens, so that several tasks can enter one `Conversation` at once.
_entered: ContextVar[tuple["Conversation", ...]] = ContextVar("stepgate_conversations", default=())


class Conversation:
    """One chat, thread or session. Calls made inside `with` or `async with` belong to it."""

    def __init__(
        self,
        calls: Calls,
        id: str | None,
        user: str | None = None,
        labels: Mapping[str, str] | None = None,
        context: Any = None,
    ) -> None:
        self._calls = calls
        given = {"conversation": id, "user": user, "labels": labels, "context": context}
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

    def __enter__(self) -> "Conversation":
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        # Generators that share a thread can leave their blocks in any order.
        innermost_first = list(reversed(_entered.get()))
        if self in innermost_first:
            innermost_first.remove(self)
            _entered.set(tuple(reversed(innermost_first)))

    async def __aenter__(self) -> "Conversation":
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()


def conversation_fields(calls: Calls) -> Mapping[str, Any]:
    """Give the request fields of this gate's innermost conversation."""
    for conversation in reversed(_entered.get()):
        if conversation._calls is calls:
            return conversation._fields
    return {}


def call_fields(calls: Calls) -> Mapping[str, Any]:
    """As `conversation_fields`, but inside a tool the default is that tool's conversation."""
    fields = conversation_fields(calls)
    return fields if "conversation" in fields else {**enclosing_conversation(calls), **fields}


def add_message(calls: Calls, conversation: Mapping[str, Any], text: str, id: str | None) -> None:
    body = {name: value for name, value in conversation.items() if name != "context"}
    # With an id, a retry cannot add the message twice.
    body |= {"text": text, "id": id or secrets.token_hex(16)}
    calls.transport.request("messages", dumps(body).encode(errors="replace"))
