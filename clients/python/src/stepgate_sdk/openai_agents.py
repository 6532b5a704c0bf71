"""The gate around the function tools of an OpenAI Agents SDK agent."""

import copy
import inspect
import json
import logging
import secrets
from collections import Counter
from collections.abc import Iterator
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    ModelBehaviorError,
    ModelResponse,
    RunContextWrapper,
    RunState,
    ToolApprovalItem,
    TResponseInputItem,
    UserError,
    get_current_trace,
)
from agents.tool import (
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from ._adapter import Adapter, Fields, Tools, as_text, digest, with_message
from ._current import Call
from ._errors import CallError, GateError, InvalidCall, NothingHappened
from ._gate import Gate
from ._json import dumps
from ._request import Request

__all__ = ["guard", "pending", "resume"]

log = logging.getLogger("stepgate_sdk")

A = TypeVar("A", bound=Agent[Any])
S = TypeVar("S", bound=RunState[Any, Any])

# The SDK gives a model's turn no lasting identity. So each tool call is given a note in its
# `provider_data`, which is saved with the run's state and is never sent to a model.
_NOTE = "stepgate"
_Note = dict[str, Any]

# `needs_approval` is told only a call's id, so the notes of each run's latest turn are kept here.
_notes: WeakKeyDictionary[RunContextWrapper[Any], dict[str, _Note]] = WeakKeyDictionary()


def guard(agent: A, gate: Gate, tools: Tools | None = None, *, user_messages: bool = False) -> A:
    """Pass the calls of the agent's function tools through the gate. This changes the agent.

    Call it once the agent has its tools and hooks, and for each agent that it hands off to or
    uses as a tool. A pending call interrupts the run. Go on with `await resume(state, gate)`.

    Args:
        tools: Options for each tool, by its name.
        user_messages: Whether to tell the gate what the user's messages say.
    """
    if isinstance(agent.hooks, _Hooks):
        raise UserError(f"The agent {agent.name} is guarded already.")
    adapter = Adapter(gate, tools, user_messages)
    adapter.check_names(tool.name for tool in agent.tools)
    outside = [tool.name for tool in agent.tools if not isinstance(tool, FunctionTool)]
    if outside := outside + [server.name for server in agent.mcp_servers]:
        log.warning("Only function tools pass through the gate. These do not: %s", outside)
    agent.tools = [
        _GatedTool(adapter, tool).build()
        if isinstance(tool, FunctionTool) and not tool._is_agent_tool
        else tool
        for tool in agent.tools
    ]
    agent.hooks = _Hooks(adapter, agent.hooks or AgentHooks())
    return agent


def pending(result: Any) -> list[str]:
    """Give the ids of the calls that paused a run, from its result or its state."""
    return [note["call"] for _, note in _paused(result)]


async def resume(state: S, gate: Gate) -> S:
    """Let each paused call that has been decided ask the gate again. The others stay paused."""
    for item, note in _paused(state):
        if not note["own_approval"]:
            status = await gate.await_call(note["call"], timeout=0)
            if status.state != "pending":
                state.approve(item)
    return state


def _paused(run: Any) -> Iterator[tuple[ToolApprovalItem, _Note]]:
    """Yield the interruptions that the gate caused, from a run's result or its state."""
    if isinstance(run, RunState):
        items, responses = run.get_interruptions(), run._model_responses
    else:
        items, responses = run.interruptions, run.raw_responses
    # When a run pauses again, the SDK rebuilds its interruptions without their notes.
    made = {
        (call.name, call.call_id): _note(call)
        for response in responses[-1:]
        for call in response.output
        if isinstance(call, ResponseFunctionToolCall)
    }
    for item in items:
        note = _note(item.raw_item) or made.get((item.name or "", item.call_id or ""), {})
        if "call" in note:
            yield item, note


class _GatedTool:
    def __init__(self, adapter: Adapter, tool: FunctionTool) -> None:
        self._adapter = adapter
        self._tool = tool
        # This copy raises its errors, where the original would turn them into results.
        self._raising = set_function_tool_failure_error_function(copy.copy(tool), None)
        self._formats_errors = hasattr(tool.on_invoke_tool, "__agents_bind_function_tool__")

    def build(self) -> FunctionTool:
        gated = copy.copy(self._tool)
        gated.needs_approval = self._needs_approval
        gated.on_invoke_tool = self._invoke
        return gated

    async def _needs_approval(
        self, context: RunContextWrapper[Any], args: dict[str, Any], call_id: str
    ) -> bool:
        note = _notes.get(context, {}).get(call_id)
        if note is None:
            return True  # The run was restored, and `resume` has left this call paused.
        own: Any = self._tool.needs_approval
        if callable(own):
            own = own(context, args, call_id)
        own = bool(await own if inspect.isawaitable(own) else own)
        try:
            id = await self._adapter.calls.pending_id(self._request(args, note, call_id))
        except InvalidCall:
            return bool(own)
        if id:
            note.update(call=id, own_approval=own)
        return bool(id or own)

    async def _invoke(self, context: ToolContext[Any], input: str) -> Any:
        note = _note(context.tool_call)
        if not note:
            raise UserError("The gate did not see this call being made. Call `guard` last.")

        async def work(call: Call) -> Any:
            arguments = dumps(call.args) if call.edited else input
            try:
                return await self._raising.on_invoke_tool(context, arguments)
            except ModelBehaviorError as error:
                # Only this text tells the SDK's rejection of the arguments from a tool's error.
                if (
                    str(error).partition(":")[0]
                    == f"Invalid JSON input for tool {context.tool_name}"
                ):
                    raise NothingHappened(str(error)) from error
                raise

        try:
            request = self._request(_parse(input), note, context.tool_call_id)
            outcome = await self._adapter.calls.arun(request, work)
        except (CallError, InvalidCall) as error:
            return str(error)
        except GateError:
            raise
        except Exception as error:
            return await self._error_result(context, error)
        if outcome.message:
            return with_message(outcome.message, outcome.value)
        if outcome.replayed and self._tool.output_json_schema is None:
            return as_text(outcome.value)
        return outcome.value

    def _request(self, args: dict[str, Any], note: _Note, call_id: str) -> Request:
        return self._adapter.request(
            name=self._tool.name,
            description=self._tool.description,
            schema=self._tool.params_json_schema,
            function=getattr(self._tool, "__wrapped__", None),
            args=args,
            # The conversation in which the call was made counts, wherever the run is resumed.
            conversation={**self._adapter.conversation(None), **note["conversation"]},
            turn=note["turn"],
            call_id=call_id,
        )

    async def _error_result(self, context: ToolContext[Any], error: Exception) -> Any:
        """Treat a harmless error as the tool would have without the gate."""
        if self._formats_errors:
            result = await maybe_invoke_function_tool_failure_error_function(
                function_tool=self._tool, context=context, error=error
            )
            if result is not None:
                return result
        raise error


class _Hooks(AgentHooks[Any]):
    """Notes each turn of the model, and passes every event on to the agent's own hooks."""

    def __init__(self, adapter: Adapter, own: AgentHooks[Any]) -> None:
        self._adapter = adapter
        self._own = own
        for name in dir(AgentHooks):
            if name.startswith("on_") and name not in vars(_Hooks):
                setattr(self, name, getattr(own, name))

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        await self._adapter.asend_messages(self._conversation(), _said(input_items))
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        turn = secrets.token_hex(16)
        fields = self._conversation()
        conversation = {name: fields[name] for name in ("conversation", "user") if name in fields}
        notes = _notes[context] = {}
        for item in response.output:
            if isinstance(item, ResponseFunctionToolCall):
                note = notes[item.call_id] = {"turn": turn, "conversation": conversation}
                data = getattr(item, "provider_data", None) or {}
                item.provider_data = {**data, _NOTE: note}  # type: ignore[attr-defined]
        await self._own.on_llm_end(context, agent, response)

    def _conversation(self) -> Fields:
        return self._adapter.conversation(getattr(get_current_trace(), "group_id", None))


def _note(item: Any) -> _Note:
    data = (
        item.get("provider_data")
        if isinstance(item, dict)
        else getattr(item, "provider_data", None)
    )
    note: _Note = (data or {}).get(_NOTE, {})
    return note


def _parse(input: str) -> dict[str, Any]:
    try:
        args = json.loads(input or "{}")
    except ValueError:
        args = None
    if not isinstance(args, dict):
        raise InvalidCall("This call has not run: its arguments are not a JSON object.")
    return args


def _said(items: list[Any]) -> Iterator[tuple[str, str]]:
    """The SDK's messages have no ids, so each is known by its text and how often that has come."""
    counts: Counter[str] = Counter()
    for item in items:
        if item.get("role") == "user":
            content = item["content"]
            if not isinstance(content, str):
                content = "\n".join(part["text"] for part in content if "text" in part)
            counts[content] += 1
            yield digest(content, counts[content]), content
