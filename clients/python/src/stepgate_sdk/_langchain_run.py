"""Watches one run of a LangChain tool, whose errors the framework may turn into results."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.prebuilt.tool_node import ToolCallRequest

from . import _langchain_results as results
from ._adapter import ErrorResult, HarmlessErrorResult
from ._calls import completed, error_text
from ._current import Call, is_harmless
from ._errors import NothingHappened
from ._request import ToolOptions


class ToolRun:
    """Tells apart a success, arguments that were rejected, and an error in the tool itself."""

    _call: Call

    def __init__(self, request: ToolCallRequest, options: ToolOptions, origin: str) -> None:
        self._request = request
        self._options = options
        self._origin = origin
        self._started = False
        self._rejected = False
        self._returned: Any = None
        self._error: BaseException | None = None
        self.handoff: ParentCommand | None = None
        """Set if the tool ended by raising a command for the parent graph."""

    def request(self, call: Call) -> ToolCallRequest:
        """Give the request to run: the allowed arguments, and a watched copy of the tool."""
        assert self._request.tool
        self._call = call
        tool_call = self._request.tool_call.copy()
        if call.edited:
            tool_call["args"] = call.args
        return self._request.override(tool=self._watched(self._request.tool), tool_call=tool_call)

    def check(self, result: Any) -> Any:
        """Give back a result that is a success, and raise for any other."""
        message = results.answer(result, self._request)
        if self._error is None and not (message and message.status == "error"):
            return result
        text = error_text(self._error) if self._error else str(message and message.content)
        harmless = self._is_harmless(self._error) or (self._rejected and not self._started)
        raise (HarmlessErrorResult if harmless else ErrorResult)(result, text) from self._error

    def recover(self, error: Exception) -> Any:
        """Give the result that an exception stands for, or raise what should be reported."""
        if isinstance(error, ParentCommand):
            self.handoff = error
            return error.args[0]
        if self._rejected and not self._started:
            raise Rejected(error) from error
        if isinstance(error, GraphInterrupt) and not self._may_restart(error):
            raise RuntimeError(
                "The tool called `interrupt`, and resuming would run it again from its start. "
                "If it does nothing before that, declare `failures=(GraphInterrupt,)`."
            ) from error
        raise error

    def record(self, result: Any) -> Any:
        """Prefer what the function returned to its text, so that rules and masks see fields."""
        if not isinstance(result, ToolMessage):
            return results.record(result, self._origin)
        structured = isinstance(self._returned, dict | list) and result.artifact is None
        return self._returned if structured else result.content

    def _is_harmless(self, error: BaseException | None) -> bool:
        return is_harmless(error, self._options, self._call)

    def _may_restart(self, error: Exception) -> bool:
        return self._is_harmless(error) or self._options.get("effect") == "read_only"

    def _watched(self, tool: BaseTool) -> BaseTool:
        def parse(*args: Any, **kwargs: Any) -> Any:
            self._rejected = True
            parsed = tool._parse_input(*args, **kwargs)
            self._rejected = False
            return parsed

        # LangChain reads the signatures of these two, to see what to inject.
        @functools.wraps(tool._run)
        def run(*args: Any, **kwargs: Any) -> Any:
            with self._running():
                self._returned = completed(tool._run(*args, **kwargs))
            return self._returned

        @functools.wraps(tool._arun)
        async def arun(*args: Any, **kwargs: Any) -> Any:
            with self._running():
                self._returned = completed(await tool._arun(*args, **kwargs))
            return self._returned

        copy = tool.model_copy()
        vars(copy).update(_parse_input=parse, _run=run, _arun=arun)
        return copy

    @contextmanager
    def _running(self) -> Iterator[None]:
        # Middleware between the gate and the tool may retry, and one `go` is for one run.
        if self._started:
            raise self._error or RuntimeError("The gate allowed this tool to run only once.")
        self._started = True
        try:
            yield
        except BaseException as error:
            self._error = error
            raise


class Rejected(NothingHappened):
    """Carries the error with which the framework rejected a call's arguments."""

    def __init__(self, error: Exception) -> None:
        super().__init__(str(error))
        self.error = error
