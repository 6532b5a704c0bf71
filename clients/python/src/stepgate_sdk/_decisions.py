"""Follows the decisions that people make about a caller's calls."""

import math
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlencode

from ._calls import POLL_SECONDS, Calls
from ._transport import MAX_WAIT_SECONDS, Answer


@dataclass(frozen=True, slots=True)
class Decision:
    """What became of a call that waited for a person."""

    id: str
    decision: Literal["approved", "edited", "rejected", "expired", "resolved", "cancelled"]
    tool: str | None
    conversation: str | None
    user: str | None
    at: str
    """When it was decided, in RFC 3339."""


class Decisions(Iterator[Decision], AsyncIterator[Decision]):
    """A stream of decisions, for `for` or `async for`, with one reader."""

    def __init__(self, calls: Calls, after: str | None, timeout: float | None) -> None:
        self._calls = calls
        self._timeout = math.inf if timeout is None else timeout
        self._unread: deque[Decision] = deque()
        self._page_start = self._page_end = after

    @property
    def cursor(self) -> str | None:
        """Save this once the latest decision is dealt with, and give it as `after` next time.

        No decision is then missed, though a few may come again. A stream that was given no
        `after` has no cursor until it is first read.
        """
        return self._page_start if self._unread else self._page_end

    def __next__(self) -> Decision:
        deadline = time.monotonic() + self._timeout
        while not self._unread:
            self._take(self._fetch(deadline))
            if not self._unread and time.monotonic() >= deadline:
                raise StopIteration
        return self._unread.popleft()

    async def __anext__(self) -> Decision:
        deadline = time.monotonic() + self._timeout
        while not self._unread:
            self._take(await self._calls.workers.run(lambda: self._fetch(deadline)))
            if not self._unread and time.monotonic() >= deadline:
                raise StopAsyncIteration
        return self._unread.popleft()

    def _fetch(self, deadline: float) -> Answer:
        """Get the next page. This changes nothing, so a cancelled reader loses no decision."""
        if self._page_end is None:
            # Fix the starting point first, or a retry would begin later and skip decisions.
            return self._calls.transport.request("decisions")
        started = time.monotonic()
        seconds = max(0.0, min(deadline - started, MAX_WAIT_SECONDS))
        query = urlencode({"after": self._page_end, "wait": f"{seconds:.3f}"})
        page = self._calls.transport.request(f"decisions?{query}", held=seconds)
        if not page["decisions"]:
            time.sleep(max(0, started + min(seconds, POLL_SECONDS) - time.monotonic()))
        return page

    def _take(self, page: Answer) -> None:
        self._page_start, self._page_end = self._page_end, page["next"]
        self._unread.extend(
            Decision(
                item["id"],
                item["decision"],
                item.get("tool"),
                item.get("conversation"),
                item.get("user"),
                item["at"],
            )
            for item in page["decisions"]
        )
