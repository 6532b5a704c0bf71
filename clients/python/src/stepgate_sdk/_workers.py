"""Runs blocking requests for async code, on threads that are kept for reuse."""

import asyncio
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

_IDLE_SECONDS = 30


class Workers:
    """A pool of daemon threads that grows on demand.

    `ThreadPoolExecutor` does not fit: long polls would fill its fixed number of threads, and the
    interpreter would wait for them at exit.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Start afresh, as after a fork."""
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        """Start `job`. It runs to its end even if whoever awaits it is cancelled."""
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, name="stepgate-request", daemon=True).start()
        self._jobs.put((future, job))
        return future

    async def run(self, job: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self.submit(job))

    def _work(self) -> None:
        while True:
            try:
                self._do(*self._jobs.get(timeout=_IDLE_SECONDS))
            except queue.Empty:
                # If no idle place is left to give up, a job is on its way to this thread.
                if self._idle.acquire(blocking=False):
                    return

    def _do(self, future: Future[T], job: Callable[[], T]) -> None:
        try:
            result = job()
        except BaseException as error:
            self._idle.release()
            future.set_exception(error)
        else:
            self._idle.release()
            future.set_result(result)
