"""The call that the running tool serves."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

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


def new_call(go: Answer, covers: object) -> Call:
    return Call(go["id"], go["idempotency_key"], go["args"], go["edited"], covers, enclosing_ids())
