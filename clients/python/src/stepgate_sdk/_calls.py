"""The life of a call: ask the gate, run the tool if the answer is `go`, and report the outcome."""

import asyncio
import inspect
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from ._current import Call, enclosing_ids, is_harmless, mark_reported, new_call, running
from ._errors import (
    AlreadyRan,
    CallError,
    GateError,
    Pending,
    Refused,
    UnknownOutcome,
)
from ._json import describe
from ._leases import Lease, Leases
from ._request import Request, traceparent
from ._seen import Seen
from ._server import PrivateServer
from ._transport import MAX_WAIT_SECONDS, Answer, Transport
from ._workers import Workers

log = logging.getLogger("stepgate_sdk")

POLL_SECONDS = 0.1
"""The least time between polls. A busy server answers a long poll at once."""

_NEVER_STARTED = "The caller was interrupted before the tool started."


class Outcome(NamedTuple):
    """A result. If it is replayed, `value` is the JSON on record."""

    value: Any
    replayed: bool
    message: str | None


class Calls:
    """Runs calls under one gate."""

    def __init__(self, transport: Transport, server: PrivateServer | None, wait: float) -> None:
        self.transport = transport
        self.workers = Workers()
        self._leases = Leases(transport)
        self._server = server
        self._wait = wait
        self._advised = Seen()

    def run(
        self,
        request: Request,
        work: Callable[[Call], Any],
        record: Callable[[Any], Any] | None = None,
    ) -> Outcome:
        """Run `work` if the gate says so. `record` picks what to report of its result."""
        answer = self._begin(request.body(), traceparent(), enclosing_ids())
        if answer["state"] != "go":
            return self._replay(answer)
        call, lease = self._accept(answer, request)
        token = running.set(call)
        try:
            value = completed(work(call))
            self._leases.end(lease, "succeeded", record(value) if record else value)
        except BaseException as error:
            self._note_error(call, lease, request, error)
            self._raise_if_unknown(lease, request, error, self._leases.deliver(lease))
            raise
        finally:
            running.reset(token)
        self._leases.deliver(lease)
        return Outcome(value, False, answer.get("message"))

    async def arun(
        self,
        request: Request,
        work: Callable[[Call], Awaitable[Any]],
        record: Callable[[Any], Any] | None = None,
    ) -> Outcome:
        """The async form of `run`."""
        answer = await self._abegin(request.body())
        if answer["state"] != "go":
            return self._replay(answer)
        call, lease = self._accept(answer, request)
        token = running.set(call)
        try:
            value = completed(await work(call))
            self._leases.end(lease, "succeeded", record(value) if record else value)
        except BaseException as error:
            self._note_error(call, lease, request, error)
            delivery = self.workers.submit(lambda: self._leases.deliver(lease))
            # A task that is being cancelled or closed must not wait for the gate.
            if isinstance(error, Exception):
                self._raise_if_unknown(lease, request, error, await asyncio.wrap_future(delivery))
            raise
        finally:
            with suppress(ValueError):  # The garbage collector closes a task in another context.
                running.reset(token)
        await self.workers.run(lambda: self._leases.deliver(lease))
        return Outcome(value, False, answer.get("message"))

    async def pending_id(self, request: Request) -> str | None:
        """Have a call judged without starting it. Give its id if it waits for a person."""
        answer = await self._abegin(request.body(start=False))
        if answer["state"] != "pending":
            return None
        return self._error(answer).id

    def poll(self, id: str, seconds: float) -> Answer:
        """Say where a call stands, after at most one long poll. This starts nothing."""
        seconds = max(0.0, min(seconds, MAX_WAIT_SECONDS))
        started = time.monotonic()
        path = f"calls/{quote(id, safe='')}?wait={seconds:.3f}"
        answer = self.transport.request(path, held=seconds)
        if answer["state"] in ("pending", "in_progress"):
            time.sleep(max(0, started + min(seconds, POLL_SECONDS) - time.monotonic()))
        return answer

    def after_fork(self) -> None:
        self.transport.drop_connections()
        self.workers.reset()
        self._leases.reset()
        if self._server:
            self._server.after_fork()

    def close(self) -> None:
        self._leases.close()
        self.transport.close()
        if self._server:
            self._server.close()

    def _begin(
        self,
        body: bytes,
        trace: str | None,
        enclosing: tuple[str, ...],
        abandoned: threading.Event | None = None,
    ) -> Answer:
        """Ask until the answer is one to act on.

        The waiting is done by requests that start nothing. So a caller that gives up while it
        waits cannot use up an approval.
        """
        deadline = time.monotonic() + self._wait
        while True:
            answer = self._ask(body, trace)
            if answer["state"] == "in_progress":
                if answer["id"] in enclosing:
                    raise GateError(
                        "A tool made the call that it is serving, and cannot wait for itself."
                    )
                self.poll(answer["id"], MAX_WAIT_SECONDS)
            elif answer["state"] == "pending" and (left := deadline - time.monotonic()) > 0:
                self._advise(answer)
                self.poll(answer["id"], left)
            else:
                return answer
            if abandoned and abandoned.is_set():
                return answer

    def _ask(self, body: bytes, trace: str | None) -> Answer:
        try:
            return self.transport.request("calls", body, traceparent=trace)
        except GateError:
            raise
        except BaseException:
            # The answer may have been `go`. The same nonce gets it again, so it can be given back.
            with suppress(GateError):
                self._give_back(self.transport.request("calls", body, timeout=1))
            raise

    async def _abegin(self, body: bytes) -> Answer:
        trace, enclosing, abandoned = traceparent(), enclosing_ids(), threading.Event()
        asking = self.workers.submit(lambda: self._begin(body, trace, enclosing, abandoned))

        def give_back(asked: Future[Answer]) -> None:
            if asked.exception() is None:
                self._give_back(asked.result())

        try:
            return await asyncio.wrap_future(asking)
        except BaseException:
            abandoned.set()
            asking.add_done_callback(give_back)
            raise

    def _accept(self, go: Answer, request: Request) -> tuple[Call, Lease]:
        try:
            return new_call(go, request, self), self._leases.hold(go)
        except BaseException:
            self._give_back(go)
            raise

    def _give_back(self, answer: Answer) -> None:
        if answer["state"] == "go":
            lease = self._leases.hold(answer)
            self._leases.end(lease, "failed", _NEVER_STARTED)
            self.workers.submit(lambda: self._leases.deliver(lease))

    def _note_error(self, call: Call, lease: Lease, request: Request, error: BaseException) -> None:
        if lease.outcome is None:
            harmless = is_harmless(error, request.tool.options, call)
            self._leases.end(lease, "failed" if harmless else "unknown", error_text(error))
            mark_reported(error)

    def _raise_if_unknown(
        self, lease: Lease, request: Request, error: BaseException, answer: Answer | None
    ) -> None:
        """The gate knows whether the tool is a read. Only if it is silent does our word count."""
        if lease.outcome != "unknown":
            return
        if answer is None and request.tool.options.get("effect") != "read_only":
            answer = {
                "state": "unknown",
                "id": lease.id,
                "reason": error_text(error),
                "message": "UNKNOWN_OUTCOME: Nobody knows whether this call took effect. "
                "Do not repeat it. A person must find out; tell the user so.",
            }
        if answer and answer["state"] == "unknown":
            self._advise(answer)
            if isinstance(error, Exception):
                raise self._error(answer) from error

    def _replay(self, answer: Answer) -> Outcome:
        if answer["state"] == "done" and answer.get("code") != "result_gone":
            return Outcome(answer.get("result"), True, answer.get("message"))
        raise self._error(answer)

    def _error(self, answer: Answer) -> CallError:
        self._advise(answer)
        state, reason = answer["state"], answer.get("reason")
        message = answer.get("message") or reason or f"The call is {state}."
        if state == "unknown" and reason and reason != message:
            message = f"{message}\n{reason}"
        kinds = {"pending": Pending, "unknown": UnknownOutcome, "done": AlreadyRan}
        return kinds.get(state, Refused)(message, answer.get("id"), answer.get("code"), reason)

    def _advise(self, answer: Answer) -> None:
        """Tell the developer what to type, since a private gate has no console."""
        id, state = answer.get("id"), answer["state"]
        if not self._server or (id, state) in self._advised:
            return
        command = self._server.command
        if state == "pending":
            log.warning("A call waits for approval. To approve it: %s approve %s", command, id)
        elif state == "unknown":
            # Whoever pastes the command as it is must not settle the call by accident.
            log.warning(
                "Nobody knows whether a call took effect. Find out, and then run this with "
                "--happened or --not-happened: %s resolve %s",
                command,
                id,
            )
        self._advised.add((id, state))


def error_text(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:
        return describe(error)


def completed(value: Any) -> Any:
    """Refuse a result that stands for work not yet done, which must not be reported as done."""
    if inspect.isawaitable(value) or inspect.isgenerator(value) or inspect.isasyncgen(value):
        if inspect.iscoroutine(value):
            value.close()
        raise TypeError(
            f"The tool returned a {type(value).__name__}. It must finish its work before it "
            "returns: make it an `async def` that awaits the work, or return a list."
        )
    return value
