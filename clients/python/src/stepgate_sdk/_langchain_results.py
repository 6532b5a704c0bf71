"""Records what a LangChain tool gave, and rebuilds it for a replay."""

from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, message_to_dict, messages_from_dict
from langgraph.prebuilt.tool_node import ToolCallRequest, msg_content_output
from langgraph.types import Command, Send

_TAG = "langgraph"


def record(result: Any, origin: str) -> Any:
    """Give the form in which to record a `Command`, or a list of commands and messages."""
    contents = [message.content for message in _tool_messages(result)]
    return {_TAG: _freeze(result), "origin": origin, "content": contents[-1] if contents else ""}


def replay(recorded: Any, request: ToolCallRequest, origin: str) -> Any:
    """Rebuild a result. A command is given again only to the very call that first got it.

    Any other call, such as a duplicate, must not update the state a second time.
    """
    if isinstance(recorded, dict) and recorded.keys() == {_TAG, "origin", "content"}:
        if recorded["origin"] == origin:
            return _thaw(recorded[_TAG])
        recorded = recorded["content"]
    return tool_message(request, msg_content_output(recorded))


def tool_message(request: ToolCallRequest, content: Any, *, error: bool = False) -> ToolMessage:
    call = request.tool_call
    status = "error" if error else "success"
    return ToolMessage(content, name=call["name"], tool_call_id=call["id"], status=status)


def answer(result: Any, request: ToolCallRequest) -> ToolMessage | None:
    """Find the message in a result that answers the request."""
    id = request.tool_call["id"]
    # A handoff carries the whole history, in which an earlier call may have had the same id.
    return next((m for m in reversed(_tool_messages(result)) if m.tool_call_id == id), None)


def prepend(text: str, message: ToolMessage) -> None:
    if isinstance(message.content, str):
        message.content = f"{text}\n{message.content}"
    else:
        message.content = [{"type": "text", "text": text}, *message.content]


def _tool_messages(value: Any) -> list[ToolMessage]:
    if isinstance(value, ToolMessage):
        return [value]
    if isinstance(value, Command):
        return _tool_messages(value.update)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [message for item in value for message in _tool_messages(item)]
    return []


def _freeze(value: Any) -> Any:
    if isinstance(value, BaseMessage):
        return {_TAG: "message", "value": message_to_dict(value)}
    if isinstance(value, Send):
        return {_TAG: "send", "value": _freeze([value.node, value.arg])}
    if isinstance(value, Command):
        fields = {name: getattr(value, name) for name in ("graph", "update", "resume", "goto")}
        return {_TAG: "command", "value": _freeze(fields)}
    if isinstance(value, dict):
        return {key: _freeze(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_freeze(item) for item in value]
    return value


def _thaw(value: Any) -> Any:
    if isinstance(value, list):
        return [_thaw(item) for item in value]
    if not isinstance(value, dict):
        return value
    match value.get(_TAG):
        case "message":
            return messages_from_dict([value["value"]])[0]
        case "send":
            return Send(*_thaw(value["value"]))
        case "command":
            return Command(**_thaw(value["value"]))
    return {key: _thaw(item) for key, item in value.items()}
