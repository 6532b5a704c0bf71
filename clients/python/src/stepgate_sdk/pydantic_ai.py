"""The gate as a capability of a Pydantic AI agent."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError
from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    RunContext,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelResponse, ToolReturn
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from ._adapter import Adapter, Tools, digest, with_message
from ._calls import Outcome
from ._current import Call
from ._errors import CallError, InvalidCall, InvalidEdit, Pending, UnknownOutcome
from ._gate import Gate
from ._json import dumps, is_model, model_fields
from ._request import Request

__all__ = ["GateCapability", "pending", "resume"]


class GateCapability(AbstractCapability[Any]):
    """Passes each tool call of an agent through the gate.

    A pending call ends the run with `DeferredToolRequests`, which must be among the agent's
    output types. Go on with `deferred_tool_results=resume(requests)`.

    Args:
        tools: Options for each tool, by its name.
        user_messages: Whether to tell the gate what the user's prompts say.
    """

    def __init__(
        self, gate: Gate, tools: Tools | None = None, *, user_messages: bool = False
    ) -> None:
        self._adapter = Adapter(gate, tools, user_messages)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _GatedToolset(toolset, self._adapter)

    async def before_run(self, ctx: RunContext[Any]) -> None:
        conversation = self._adapter.conversation(ctx.conversation_id, ctx.user_id)
        await self._adapter.asend_messages(conversation, _said(ctx))

    @classmethod
    def get_serialization_name(cls) -> None:
        """A gate cannot be written in an agent's spec file."""


def pending(output: object) -> list[str]:
    """Give the ids of the calls that paused a run, from the run's output."""
    return list(_paused(output).values()) if isinstance(output, DeferredToolRequests) else []


def resume(requests: DeferredToolRequests) -> DeferredToolResults:
    """Have each paused call ask the gate again. One that is still pending pauses again."""
    return requests.build_results(approvals=dict.fromkeys(_paused(requests), True))


def _paused(requests: DeferredToolRequests) -> dict[str, str]:
    notes = requests.metadata.items()
    return {call_id: note["stepgate"] for call_id, note in notes if "stepgate" in note}


@dataclass
class _GatedToolset(WrapperToolset[Any]):
    adapter: Adapter

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        self.adapter.check_names(tools)
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        async def work(call: Call) -> Any:
            args = _validate(call.args, ctx, tool) if call.edited else tool_args
            return await self.wrapped.call_tool(name, args, ctx, tool)

        try:
            request = self._request(name, tool_args, ctx, tool)
            return _result(await self.adapter.calls.arun(request, work, _record))
        except Pending as error:
            raise ApprovalRequired({"stepgate": error.id, "message": error.message}) from None
        except (CallError, InvalidCall) as error:
            # The tool has handed its work to someone else, so its outcome is truly not known yet.
            if isinstance(error, UnknownOutcome) and isinstance(error.__cause__, CallDeferred):
                raise error.__cause__ from None
            return str(error)

    def _request(
        self, name: str, args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Request:
        schema = tool.tool_def.parameters_json_schema
        request = self.adapter.request(
            name=name,
            description=tool.tool_def.description,
            schema=schema,
            function=_function(tool),
            args=_as_in_schema(args, schema),
            parameters=args,
            conversation=self.adapter.conversation(ctx.conversation_id, ctx.user_id),
            turn=_turn(ctx),
            call_id=ctx.tool_call_id,
        )
        # To raise `ApprovalRequired` is to say that the tool has not acted yet.
        options = request.tool.options.copy()
        options["failures"] = (ApprovalRequired, *options.get("failures", ()))
        return replace(request, tool=replace(request.tool, options=options))


def _function(tool: Any) -> object:
    """Find the function behind a tool, through the toolsets that were combined around it."""
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    owner = getattr(getattr(tool, "call_func", None), "__self__", None)
    return getattr(owner, "function", None)


def _as_in_schema(args: dict[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """Give validated arguments the shape that the model sent them in."""
    if "$ref" in schema:
        schema = schema["$defs"][schema["$ref"].rpartition("/")[2]]
    properties = schema.get("properties", {})
    if len(args) == 1:
        # A tool whose one parameter is a record takes that record's fields as its arguments.
        ((name, value),) = args.items()
        fields = _record_fields(value)
        if (
            fields is not None
            and properties
            and (name not in properties or fields.keys() == properties.keys())
        ):
            args = fields
    required = schema.get("required", ())
    return {
        name: value
        for name, value in args.items()
        if value is not None
        or name in required
        or properties.get(name, {}).get("default") is not None
    }


def _record_fields(value: Any) -> dict[str, Any] | None:
    if is_model(type(value)):
        fields = {key: getattr(value, name) for name, key, _ in model_fields(type(value))}
        return fields | dict(value.model_extra or {})
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    return value if isinstance(value, dict) else None


def _validate(args: Any, ctx: RunContext[Any], tool: ToolsetTool[Any]) -> dict[str, Any]:
    try:
        validated: dict[str, Any] = tool.args_validator.validate_json(
            dumps(args), context=ctx.validation_context
        )
    except ValidationError as error:
        raise InvalidEdit(
            "The approver's arguments do not fit the tool, so it has not run."
        ) from error
    return validated


def _record(result: Any) -> Any:
    return result.return_value if isinstance(result, ToolReturn) else result


def _result(outcome: Outcome) -> Any:
    result = outcome.value
    if not outcome.message:
        return result
    if isinstance(result, ToolReturn):
        return replace(result, return_value=with_message(outcome.message, result.return_value))
    return with_message(outcome.message, result)


def _turn(ctx: RunContext[Any]) -> str:
    """Identify the model response that made the call, by what is saved with the history."""
    for message in reversed(ctx.messages):
        if isinstance(message, ModelResponse):
            return digest(message.run_id, message.timestamp.timestamp())
    return digest(ctx.run_id, ctx.run_step)


def _said(ctx: RunContext[Any]) -> Iterator[tuple[str, str]]:
    """Yield the prompt of this run, as it was given.

    The history will not do: summaries and content from tools are kept there as user prompts too.
    """
    items = [ctx.prompt] if isinstance(ctx.prompt, str) else ctx.prompt or ()
    text = "\n".join(item for item in items if isinstance(item, str))
    yield digest(ctx.run_id), text
