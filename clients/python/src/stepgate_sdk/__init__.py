"""Pass an agent's tool calls through Stepgate: checked, approved, and run at most once."""

from ._conversation import Conversation
from ._current import Call, current_call
from ._decisions import Decision, Decisions
from ._errors import (
    AlreadyRan,
    CallError,
    GateError,
    GateUnavailable,
    InvalidCall,
    NothingHappened,
    Pending,
    Refused,
    RequestRejected,
    StartupError,
    UnknownOutcome,
)
from ._gate import Gate, Status
from ._request import Effect, ToolOptions

__all__ = [
    "AlreadyRan",
    "Call",
    "CallError",
    "Conversation",
    "Decision",
    "Decisions",
    "Effect",
    "Gate",
    "GateError",
    "GateUnavailable",
    "InvalidCall",
    "NothingHappened",
    "Pending",
    "Refused",
    "RequestRejected",
    "StartupError",
    "Status",
    "ToolOptions",
    "UnknownOutcome",
    "current_call",
]
