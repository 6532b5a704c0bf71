"""The `Gate`, which is the package's front door."""

import atexit
import math
import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from ._calls import Calls
from ._conversation import Conversation, Identifier, call_fields
from ._decisions import Decisions
from ._function import GatedFunction
from ._json import exact
from ._request import Effect, Request, Tool, ToolOptions, check_options, key_text
from ._server import PrivateServer
from ._transport import Answer, Transport

if TYPE_CHECKING:
    from typing_extensions import Unpack

F = TypeVar("F", bound=Callable[..., Any])

_open: set[Calls] = set()


@atexit.register
def _close_all() -> None:
    while _open:
        _open.pop().close()


def _after_fork() -> None:
    for calls in _open:
        calls.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@dataclass(frozen=True, slots=True)
class Status:
    """Where a call stands. An `approved` call runs when it is made again."""

    id: str
    state: Literal["pending", "approved", "refused", "in_progress", "done", "unknown"]
    code: str | None
    reason: str | None
    message: str | None
    result: Any


class Gate:
    """A connection to Stepgate. Make one, and share it among threads, tasks and forks.

    Args:
        url: Where `stepgate serve` listens. Without it, a private server is started.
        token: A caller's token, for `url`.
        config: The private server's config. The default is the one that the CLI would find.
        db: The private server's database: a SQLite file or a `postgres://` URL.
        wait: How many seconds a call waits for a person before it raises `Pending`.
        timeout: How many seconds to try to reach the gate before raising `GateUnavailable`.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        config: str | os.PathLike[str] | None = None,
        db: str | os.PathLike[str] | None = None,
        wait: float = 0,
        timeout: float = 10,
    ) -> None:
        if not (wait >= 0 and 0 < timeout < math.inf):
            raise ValueError("`wait` must be zero or more, and `timeout` a positive number.")
        if url is None:
            # An unset variable must not quietly swap the team's gate for a private one.
            if token is not None:
                raise ValueError("`token` was given without `url`.")
            server = PrivateServer(config, db)
            self._calls = Calls(Transport.private(server, timeout), server, wait)
        elif config is not None or db is not None:
            raise ValueError("`config` and `db` are for a private gate, and cannot go with `url`.")
        else:
            self._calls = Calls(Transport.remote(url, token, timeout), None, wait)
        self._url = url
        self._functions: dict[str, GatedFunction] = {}
        _open.add(self._calls)

    @overload
    def tool(
        self,
        function: F,
        /,
        *,
        name: str | None = None,
        description: str | None = None,
        ignore: Sequence[str] = (),
        **options: "Unpack[ToolOptions]",
    ) -> F: ...

    @overload
    def tool(
        self,
        /,
        *,
        name: str | None = None,
        description: str | None = None,
        ignore: Sequence[str] = (),
        **options: "Unpack[ToolOptions]",
    ) -> Callable[[F], F]: ...

    def tool(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        name: str | None = None,
        description: str | None = None,
        ignore: Sequence[str] = (),
        **options: "Unpack[ToolOptions]",
    ) -> Any:
        """Pass every call of a function through the gate. See `ToolOptions` for the options.

        A call then gives its result, new or replayed, or raises `Pending`, `Refused` or
        `UnknownOutcome`. The name, description and schema come from the function.

        `ignore` names parameters, such as a database session, that are passed to the function
        and are neither sent to the gate nor recorded.
        """

        def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
            gated = GatedFunction(self._calls, function, name, description, ignore, options)
            earlier = self._functions.get(gated.name)
            # The gate knows a tool by its name, so one function would get the other's results.
            if name is None and earlier and earlier.is_namesake(gated):
                raise TypeError(
                    f"`{earlier.qualname}` is already the tool `{gated.name}`. "
                    "Give this function a `name=`."
                )
            self._functions[gated.name] = gated
            return gated.wrapper()

        return decorate if function is None else decorate(function)

    def call(
        self,
        tool: str,
        args: Mapping[str, Any],
        run: Callable[[Any], Any],
        *,
        key: object = None,
        description: str | None = None,
        schema: Mapping[str, Any] | None = None,
        effect: Effect | None = None,
        secret: Sequence[str] = (),
        untrusted: bool | None = None,
        destinations: Sequence[str] | Literal[False] = (),
        trusted_fields: Sequence[str] = (),
        private_fields: Sequence[str] = (),
        failures: tuple[type[BaseException], ...] = (),
    ) -> Any:
        """Gate one call of a tool that is not a function. `run` is given the arguments to use.

        Here `key` is the key itself. Edited arguments and a replayed result are plain JSON.
        """
        options = ToolOptions(secret=secret, failures=failures, destinations=destinations)
        options.update({"trusted_fields": trusted_fields, "private_fields": private_fields})
        declared = Tool(tool, description, schema, _checked(options, effect, untrusted))
        request = self._request(declared, args, key)
        return self._calls.run(request, lambda call: run(call.args if call.edited else args)).value

    async def acall(
        self,
        tool: str,
        args: Mapping[str, Any],
        run: Callable[[Any], Awaitable[Any]],
        *,
        key: object = None,
        description: str | None = None,
        schema: Mapping[str, Any] | None = None,
        effect: Effect | None = None,
        secret: Sequence[str] = (),
        untrusted: bool | None = None,
        destinations: Sequence[str] | Literal[False] = (),
        trusted_fields: Sequence[str] = (),
        private_fields: Sequence[str] = (),
        failures: tuple[type[BaseException], ...] = (),
    ) -> Any:
        """The async form of `call`."""
        options = ToolOptions(secret=secret, failures=failures, destinations=destinations)
        options.update({"trusted_fields": trusted_fields, "private_fields": private_fields})
        declared = Tool(tool, description, schema, _checked(options, effect, untrusted))
        request = self._request(declared, args, key)
        outcome = await self._calls.arun(
            request, lambda call: run(call.args if call.edited else args)
        )
        return outcome.value

    def conversation(
        self,
        id: Identifier | None = None,
        *,
        user: Identifier | None = None,
        labels: Mapping[str, Identifier] | None = None,
        context: Any = None,
        task_tools: Sequence[str] | None = None,
    ) -> Conversation:
        """Name the conversation and the user of the calls inside a `with` block.

        Rules see `user` as `run.requester`, and the others as `run.labels` and `run.context`.
        Without an `id`, an adapter uses the framework's own. If `task_tools` names the tools
        that the task needs, a mutation by any other asks a person.
        """
        return Conversation(self._calls, id, user, labels, context, task_tools)

    def wait(self, id: str, timeout: float | None = None) -> Status:
        """Wait while a call is pending or in progress, for at most `timeout` seconds."""
        deadline = _deadline(timeout)
        while True:
            answer = self._calls.poll(id, deadline - time.monotonic())
            if status := _final_status(answer, deadline):
                return status

    async def await_call(self, id: str, timeout: float | None = None) -> Status:
        """The async form of `wait`."""
        deadline = _deadline(timeout)
        while True:
            answer = await self._calls.workers.run(
                lambda: self._calls.poll(id, deadline - time.monotonic())
            )
            if status := _final_status(answer, deadline):
                return status

    def decisions(self, after: str | None = None, *, timeout: float | None = None) -> Decisions:
        """Follow decisions from a saved cursor, from `"start"`, or else from the first read.

        The stream ends once `timeout` seconds pass with no decision. By default it never ends.
        """
        return Decisions(self._calls, after, timeout)

    def close(self) -> None:
        """Report any outcomes that are still owed, and stop the private server. Exit does this."""
        if self._calls in _open:
            self._calls.close()
            _open.discard(self._calls)

    def __enter__(self) -> "Gate":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Gate(url={self._url!r})" if self._url else "Gate()"

    def _request(self, tool: Tool, args: Mapping[str, Any], key: object) -> Request:
        text = None if key is None else key_text(key)
        return Request(tool, exact(args, "args"), text, call_fields(self._calls))


def _checked(options: ToolOptions, effect: Effect | None, untrusted: bool | None) -> ToolOptions:
    if effect is not None:
        options["effect"] = effect
    if untrusted is not None:
        options["untrusted"] = untrusted
    check_options(options)
    return options


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def _final_status(answer: Answer, deadline: float) -> Status | None:
    if answer["state"] in ("pending", "in_progress") and time.monotonic() < deadline:
        return None
    return Status(
        answer["id"],
        answer["state"],
        answer.get("code"),
        answer.get("reason"),
        answer.get("message"),
        answer.get("result"),
    )
