"""The call that the running tool serves."""

import time
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ._errors import NothingHappened
from ._request import Request, ToolOptions
from ._transport import Answer


@dataclass(eq=False, slots=True)
class Call:
    """A call that the gate has let run."""

    id: str
    idempotency_key: str
    """A key to pass on to a service that can ignore repeats."""
    args: Any = field(repr=False)
    """The arguments that were allowed, as JSON."""
    edited: bool
    """Whether an approver changed the arguments."""
    _covers: object = field(default=None, repr=False)
    _within: tuple[str, ...] = field(default=(), repr=False)
    _gate: object = field(default=None, repr=False)
    _conversation: Mapping[str, Any] = field(default_factory=dict, repr=False)
    _started_at: float = field(default_factory=time.perf_counter, repr=False)


running: ContextVar[Call | None] = ContextVar("stepgate_call", default=None)


def current_call() -> Call:
    """Give the call that the running tool serves. Outside a tool, raise `LookupError`."""
    if call := running.get():
        return call
    raise LookupError("No gated tool is running here.")


def inside_call() -> bool:
    return running.get() is not None


def use_cover(function: object) -> bool:
    """Say whether an adapter already has `go` for `function`. One `go` covers one run."""
    call = running.get()
    if call is None or call._covers is not function:
        return False
    call._covers = None
    return True


def enclosing_ids() -> tuple[str, ...]:
    call = running.get()
    return (*call._within, call.id) if call else ()


def enclosing_conversation(gate: object) -> Mapping[str, Any]:
    call = running.get()
    return call._conversation if call and call._gate is gate else {}


def new_call(go: Answer, request: Request, gate: object) -> Call:
    return Call(
        go["id"],
        go["idempotency_key"],
        go["args"],
        go["edited"],
        _covers=request.covers,
        _within=enclosing_ids(),
        _gate=gate,
        _conversation=request.conversation,
    )


def is_harmless(error: BaseException | None, options: ToolOptions, call: Call) -> bool:
    """Say whether the tool's author has declared that `error` means that nothing happened."""
    if isinstance(error, options.get("failures", ())):
        return True
    # An error that was reported while this call ran came from a call inside it, and says nothing
    # of what this tool did first. Time tells this even where a thread has lost the context.
    return isinstance(error, NothingHappened) and error._reported_at < call._started_at


def mark_reported(error: BaseException) -> None:
    if isinstance(error, NothingHappened):
        vars(error)["_reported_at"] = time.perf_counter()  # A subclass may be frozen.
