"""Looks after running calls: extends their leases, and sees that their outcomes are delivered."""

import logging
import math
import threading
import time
from dataclasses import dataclass
from typing import Any, Literal

from ._errors import GateUnavailable, RequestRejected
from ._json import dumps, excerpt, result_bytes
from ._transport import Answer, Transport

log = logging.getLogger("stepgate_sdk")

Ending = Literal["succeeded", "failed", "unknown"]

_RETRY_SECONDS = 1.0
_REQUEST_SECONDS = 3.0
_FINAL_STATUSES = frozenset({400, 404, 409})


@dataclass(eq=False, slots=True)
class Lease:
    """A call that got `go`, and whose outcome the gate has not yet heard."""

    id: str
    ticket: str
    interval: float
    due: float
    outcome: Ending | None = None
    result: bytes = b"null"


class Leases:
    """All of a gate's leases, kept by one background thread."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._closed = False
        self.reset()

    def reset(self) -> None:
        """Start afresh, as after a fork. The parent keeps its own leases."""
        self._changed = threading.Condition()
        self._held: dict[str, Lease] = {}
        self._wake_at = math.inf
        self._thread: threading.Thread | None = None

    def hold(self, go: Answer) -> Lease:
        """Extend the call's lease until its outcome is delivered."""
        interval = go["lease_seconds"] / 3
        lease = Lease(go["id"], go["ticket"], interval, time.monotonic() + interval)
        with self._changed:
            self._held[lease.ticket] = lease
            self._wake_by(lease.due)
            if self._thread is None:
                self._thread = threading.Thread(
                    target=self._keep, name="stepgate-leases", daemon=True
                )
                self._thread.start()
        return lease

    def end(self, lease: Lease, outcome: Ending, result: Any) -> None:
        """Note the outcome. From now on it is delivered even if the caller is interrupted."""
        lease.result = result_bytes(result)
        lease.outcome = outcome

    def deliver(self, lease: Lease) -> Answer | None:
        """Report the noted outcome now. If that fails, leave it to the background thread."""
        try:
            return self._finish(lease, min(self._transport.timeout, _REQUEST_SECONDS))
        except GateUnavailable as error:
            log.warning("The outcome of call %s will be reported later. %s", lease.id, error)
            self._schedule(lease, min(lease.interval / 4, _RETRY_SECONDS))
            return None

    def close(self) -> None:
        """Stop the thread, and make a last, bounded try at each outcome that is still owed."""
        with self._changed:
            self._closed = True
            self._changed.notify()
            owed = [lease for lease in self._held.values() if lease.outcome]
        deadline = time.monotonic() + self._transport.timeout
        for lease in owed:
            try:
                self._finish(lease, max(deadline - time.monotonic(), 0.01))
            except GateUnavailable as error:
                log.error(
                    "The gate was never told that call %s ended as %s, so a person must "
                    "resolve it. %s",
                    lease.id,
                    lease.outcome,
                    error,
                )

    def _finish(self, lease: Lease, timeout: float, *, retry: bool = True) -> Answer | None:
        answer = None
        try:
            try:
                answer = self._send_outcome(lease, lease.result, timeout, retry)
            except RequestRejected as error:
                # A proxy on the way may take less than the gate does. The outcome matters more.
                if error.status != 413:
                    raise
                answer = self._send_outcome(lease, excerpt(lease.result), timeout, retry)
        except RequestRejected as error:
            # A proxy's own answer, or a token that is being replaced, may differ at the next try.
            if error.status != 413 and not (error.code and error.status in _FINAL_STATUSES):
                raise GateUnavailable(str(error)) from error
            log.error(
                "Call %s ended as %s, which is not on record. %s", lease.id, lease.outcome, error
            )
        with self._changed:
            self._held.pop(lease.ticket, None)
        return answer

    def _send_outcome(self, lease: Lease, result: bytes, timeout: float, retry: bool) -> Answer:
        head = f'{{"ticket":{dumps(lease.ticket)},"outcome":"{lease.outcome}","result":'
        body = head.encode() + result + b"}"
        return self._transport.request(
            f"calls/{lease.id}/finish", body, timeout=timeout, retry=retry
        )

    def _schedule(self, lease: Lease, delay: float) -> None:
        with self._changed:
            lease.due = time.monotonic() + delay
            self._wake_by(lease.due)

    def _wake_by(self, due: float) -> None:
        # The thread keeps its alarm when a lease ends, so a stream of quick calls never wakes it.
        if due < self._wake_at:
            self._wake_at = due
            self._changed.notify()

    def _keep(self) -> None:
        while (due := self._wait_for_due()) is not None:
            for lease in due:
                if lease.ticket in self._held and not self._closed:
                    self._tend(lease)

    def _wait_for_due(self) -> list[Lease] | None:
        with self._changed:
            while not self._closed:
                now = time.monotonic()
                if now >= self._wake_at:
                    later = (lease.due for lease in self._held.values() if lease.due > now)
                    self._wake_at = min(later, default=math.inf)
                    return [lease for lease in self._held.values() if lease.due <= now]
                self._changed.wait(min(self._wake_at - now, threading.TIMEOUT_MAX))
            return None

    def _tend(self, lease: Lease) -> None:
        """Make one try, so that a call in trouble does not cost the others their leases."""
        self._schedule(lease, lease.interval)
        try:
            if lease.outcome:
                self._finish(lease, _REQUEST_SECONDS, retry=False)
            else:
                body = dumps({"ticket": lease.ticket}).encode()
                timeout = min(lease.interval, _REQUEST_SECONDS)
                path = f"calls/{lease.id}/extend"
                self._transport.request(path, body, timeout=timeout, retry=False)
        except GateUnavailable:
            self._schedule(lease, min(lease.interval / 4, _RETRY_SECONDS))
        except RequestRejected as error:
            # The tool cannot be stopped, and its outcome still counts when it comes.
            log.debug("The lease of call %s was not extended. %s", lease.id, error)
