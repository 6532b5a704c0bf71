"""The exceptions of this package."""

import math


class GateError(Exception):
    """The base of every error that comes from the gate or from reaching it."""


class GateUnavailable(GateError):
    """The gate could not be reached, so the tool has not run."""


class StartupError(GateUnavailable):
    """The private gate could not be started. The text is the server's own, if it gave one."""


class RequestRejected(GateError):
    """The gate would not consider a request, for example because the token is wrong."""

    def __init__(self, text: str, status: int = 0, code: str | None = None) -> None:
        super().__init__(text)
        self.status = status
        self.code = code


class CallError(GateError):
    """A call has no result to give. Its text never says how to approve, so a model may read it.

    Attributes:
        message: The text to give the model.
        id: The call's id. A call that was refused without being recorded has none.
        code: A word for the particulars, such as `denied` or `rejected`.
        reason: Why the call waits, is refused or has an unknown outcome.
    """

    def __init__(
        self,
        message: str,
        id: str | None = None,
        code: str | None = None,
        reason: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.id = id
        self.code = code
        self.reason = reason


class Pending(CallError):
    """The call waits for a person. Make the same call again once it has been decided."""

    id: str


class Refused(CallError):
    """The gate did not let the call run."""


class AlreadyRan(Refused):
    """The call ran earlier, and its result has since been pruned from the record."""

    id: str


class UnknownOutcome(CallError):
    """The call was started, and nobody knows whether it took effect. A person must find out."""

    id: str


class NothingHappened(Exception):
    """Raise this in a tool that surely had no effect. The call may then be made again."""

    _reported_at = -math.inf


class InvalidCall(ValueError):
    """A call's arguments or key cannot be passed on, or its user is unclear. Nothing ran."""


class InvalidEdit(InvalidCall, NothingHappened):
    """An approver's arguments do not fit the tool, so the call's `go` was not used."""
