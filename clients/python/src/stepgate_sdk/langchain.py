"""The gate as middleware, for LangChain's `create_agent` and LangGraph's `ToolNode`."""

import secrets
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool, Tool
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from . import _langchain_results as results
from ._adapter import Adapter, ErrorResult, Fields, Tools, digest
from ._calls import Outcome
from ._current import Call
from ._errors import CallError, InvalidCall, Pending
from ._gate import Gate
from ._langchain_run import Rejected, ToolRun

__all__ = ["GateMiddleware", "pending"]

_Result = ToolMessage | Command[Any]


class GateMiddleware(AgentMiddleware[Any, Any]):
    """Passes each tool call through the gate. List it last, so that it sees what really runs.

    A pending call interrupts the graph. Resume with `agent.invoke(None, config)`.

    Args:
        tools: Options for each tool, by its name.
        user_messages: Whether to tell the gate what the human messages say.
    """

    def __init__(
        self, gate: Gate, tools: Tools | None = None, *, user_messages: bool = False
    ) -> None:
        super().__init__()
        self._adapter = Adapter(gate, tools, user_messages)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        if request.tool is None:
            return _no_such_tool(request)
        self._adapter.check_names(tool.name for tool in request.runtime.tools)
        conversation = self._conversation(request)
        self._adapter.send_messages(conversation, _said(request))
        while True:
            try:
                attempt = _Attempt(self._adapter, request, request.tool, conversation)
                return attempt.run(handler)
            except _ANSWERS as error:
                if message := _answer_or_pause(error, request):
                    return message

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        if request.tool is None:
            return _no_such_tool(request)
        self._adapter.check_names(tool.name for tool in request.runtime.tools)
        conversation = self._conversation(request)
        await self._adapter.asend_messages(conversation, _said(request))
        while True:
            try:
                attempt = _Attempt(self._adapter, request, request.tool, conversation)
                return await attempt.arun(handler)
            except _ANSWERS as error:
                if message := _answer_or_pause(error, request):
                    return message

    def _conversation(self, request: ToolCallRequest) -> Fields:
        thread = request.runtime.config.get("configurable", {}).get("thread_id")
        return self._adapter.conversation(thread)


def pending(result: Any) -> list[str]:
    """Give the ids of the calls that paused a graph, from what `invoke` or `get_state` gave."""
    found = result.get("__interrupt__", ()) if isinstance(result, Mapping) else result.interrupts
    values = (item.value for item in found)
    return [
        value["stepgate"] for value in values if isinstance(value, dict) and "stepgate" in value
    ]


_ANSWERS = (CallError, InvalidCall, ErrorResult, Rejected)


class _Attempt:
    """Asks the gate about a tool call once, and runs the tool if it may."""

    def __init__(
        self, adapter: Adapter, request: ToolCallRequest, tool: BaseTool, conversation: Fields
    ) -> None:
        turn, call_id = _turn(request), request.tool_call["id"]
        self._calls = adapter.calls
        self._request = request
        self._origin = digest(conversation.get("conversation"), turn, call_id)
        self._asked = adapter.request(
            name=tool.name,
            description=tool.description,
            schema=_schema(tool),
            function=getattr(tool, "func", None) or getattr(tool, "coroutine", None),
            args=request.tool_call["args"],
            conversation=conversation,
            turn=turn,
            call_id=call_id,
        )
        self._run = ToolRun(request, self._asked.tool.options, self._origin)

    def run(self, handler: Callable[[ToolCallRequest], _Result]) -> _Result:
        def work(call: Call) -> Any:
            try:
                result = handler(self._run.request(call))
            except Exception as error:
                return self._run.recover(error)
            return self._run.check(result)

        return self._result(self._calls.run(self._asked, work, self._run.record))

    async def arun(self, handler: Callable[[ToolCallRequest], Awaitable[_Result]]) -> _Result:
        async def work(call: Call) -> Any:
            try:
                result = await handler(self._run.request(call))
            except Exception as error:
                return self._run.recover(error)
            return self._run.check(result)

        return self._result(await self._calls.arun(self._asked, work, self._run.record))

    def _result(self, outcome: Outcome) -> _Result:
        result: _Result = outcome.value
        if outcome.replayed:
            result = results.replay(outcome.value, self._request, self._origin)
        if outcome.message and (message := results.answer(result, self._request)):
            results.prepend(outcome.message, message)
        if self._run.handoff:
            raise self._run.handoff
        return result


def _answer_or_pause(error: Exception, request: ToolCallRequest) -> _Result | None:
    """Give what the model is to see, or else pause. `None` means that the graph was resumed."""
    if isinstance(error, Pending):
        # What `interrupt` returns is ignored: the gate is asked again, and only it can say go.
        name = request.tool_call["name"]
        interrupt({"stepgate": error.id, "tool": name, "message": error.message})
        return None
    if isinstance(error, Rejected):
        raise error.error from None
    if isinstance(error, ErrorResult):
        result: _Result = error.result
        return result
    return results.tool_message(request, str(error), error=True)


def _no_such_tool(request: ToolCallRequest) -> ToolMessage:
    """Later middleware could supply the tool, which would then run without the gate."""
    names = ", ".join(tool.name for tool in request.runtime.tools)
    text = f"Error: {request.tool_call['name']} is not a valid tool, try one of [{names}]."
    return results.tool_message(request, text, error=True)


def _schema(tool: BaseTool) -> Mapping[str, Any]:
    """Give the schema that the model sees, which has no injected arguments."""
    schema: Any = tool.tool_call_schema
    if isinstance(schema, Mapping):
        return schema
    if isinstance(tool, Tool) and tool.args_schema is None:
        return {"type": "object"}  # Its one argument may come under any name.
    described: Mapping[str, Any] = getattr(schema, "model_json_schema", schema.schema)()
    return described


def _messages(request: ToolCallRequest) -> Iterator[BaseMessage]:
    """Yield the messages in the graph's state, under whatever key they are kept."""
    state = request.state
    if isinstance(state, list):
        channels = [state]
    else:
        channels = list((state if isinstance(state, Mapping) else vars(state)).values())
    for channel in channels:
        if isinstance(channel, list):
            yield from (item for item in channel if isinstance(item, BaseMessage))


def _turn(request: ToolCallRequest) -> str:
    """Identify the model message that made the call, or failing that the graph's step."""
    id = request.tool_call["id"]
    for message in reversed(list(_messages(request))):
        if isinstance(message, AIMessage) and any(call["id"] == id for call in message.tool_calls):
            if message.id:
                return message.id
            break
    step = request.runtime.execution_info
    return step.task_id if step else secrets.token_hex(16)


def _said(request: ToolCallRequest) -> Iterator[tuple[str, str]]:
    for message in _messages(request):
        # LangChain marks the human messages that it writes itself, such as summaries.
        if isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs:
            yield message.id or message.text, message.text
