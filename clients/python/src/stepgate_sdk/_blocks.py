"""Which `with` blocks the running code is inside.

A context variable alone cannot tell, because a generator runs in the context of whoever resumes
it. So a block that a generator enters is also filed under the generator's frame, and counts only
while that frame is on the stack. A new task or a pool's job has a stack of its own, and Python has
no hook for copying a context, so `create_task` and `submit` are wrapped to pass the blocks on.
"""

import asyncio
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from types import FrameType
from typing import Any

_ENTER_METHODS = {"__enter__", "__aenter__"}
_EXIT_STACK_METHODS = {"enter_context", "enter_async_context"}
_FIXTURE_RUNNERS = {"call_fixture_func", "_run_tests_and_fixtures"}  # In pytest and in anyio.


def _current_task() -> "asyncio.Task[Any] | None":
    try:
        return asyncio.current_task()
    except RuntimeError:
        return None


def _place() -> object:
    return _current_task() or threading.current_thread()


@dataclass(eq=False, slots=True)
class Block:
    """One entry into `value`, which several tasks and generators may be inside at once."""

    value: Any
    place: object = None
    """The task or thread that entered it. A copy that was made from the stack has none."""
    frames: tuple[FrameType, ...] = ()
    """The generators that it is filed under."""
    within: tuple["Block", ...] = ()
    """The generators' blocks that it was entered inside."""
    may_yield: bool = False
    """Whether a generator can yield inside it, which leaves it in the context of outside code."""
    stale: bool = False
    """Whether its generator left it in another place, and could not take it out of the context."""

    def is_local(self) -> bool:
        return self.place is _place()


class _Job(threading.local):
    """What the submitter of this thread's job had in its context, and what it was really inside."""

    copied: tuple[Block, ...] = ()
    inside: tuple[Block, ...] = ()


_entered: ContextVar[tuple[Block, ...]] = ContextVar("stepgate_blocks", default=())
_held: dict[FrameType, tuple[Block, ...]] = {}
_job = _Job()


def enter(value: object) -> None:
    block = Block(value, _place(), within=_on_stack())
    callees: list[str] = []
    for frame in _stack():
        if _is_generator(frame):
            block.frames += (frame,)
            _held[frame] = (*_held.get(frame, ()), block)
            if not _is_helper(frame):
                # Otherwise the block is in a plain function, which returns before any `yield`.
                in_exit_stack = not _EXIT_STACK_METHODS.isdisjoint(callees)
                block.may_yield = callees[-1] in _ENTER_METHODS or in_exit_stack
                break
        callees.append(frame.f_code.co_name)
    if block.may_yield:
        _watch_new_work()
    _entered.set((*(each for each in _entered.get() if not each.stale), block))


def leave(value: object) -> None:
    blocks = [each for each in (*_entered.get(), *_on_stack()) if each.value is value]
    if not blocks:
        return
    block = blocks[-1]
    for frame in block.frames:
        if others := tuple(each for each in _held.pop(frame, ()) if each is not block):
            _held[frame] = others
    block.frames = ()
    block.stale = block.may_yield and not block.is_local()
    if block in _entered.get():
        _entered.set(tuple(each for each in _entered.get() if each is not block))


def enclosing() -> tuple[Block, ...]:
    """Give the blocks around the running code, outermost first.

    A block with `may_yield` came in a copied context, so the code may or may not be inside it.
    """
    held = _on_stack()
    entered = (each for each in _entered.get() if each not in _job.copied and each not in held)
    outer = (each for each in (*_job.inside, *entered) if not _is_outside(each))
    return (*outer, *(Block(each.value) for each in held))


def possibly_innermost(blocks: Sequence[Block]) -> Iterator[Block]:
    """Give each of the enclosing `blocks` that could be the innermost, the latest first."""
    for index, block in reversed(list(enumerate(blocks))):
        yield block
        if block.may_yield:
            continue
        if block.place is not None and not block.is_local():
            # An earlier generator can have been resumed in this block, and copied the context.
            earlier = (each for each in blocks[:index] if each.may_yield)
            yield from (each for each in earlier if each not in block.within)
        return


def _is_outside(block: Block) -> bool:
    """Say whether the running code is surely outside a block that is not on its stack."""
    if not (block.may_yield and block.is_local()):
        return block.stale
    # A task's stack has gaps while a cancellation is thrown through an async generator.
    root = _task_root()
    return root is None or root in _stack()


def _task_root() -> FrameType | None:
    task = _current_task()
    return getattr(task.get_coro(), "cr_frame", None) if task else None


def _stack() -> list[FrameType]:
    """Give this task's or thread's frames, innermost first."""
    root = _task_root()
    frames = []
    # Skip the caller, whose own frame in one of its variables would be a reference cycle.
    frame: FrameType | None = sys._getframe(2)
    while frame:
        frames.append(frame)
        frame = None if frame is root else frame.f_back
    return frames


def _on_stack() -> tuple[Block, ...]:
    frames = reversed(_stack()) if _held else ()
    return tuple(block for frame in frames for block in _held.get(frame, ()))


def _is_generator(frame: FrameType) -> bool:
    flags = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
    return bool(frame.f_code.co_flags & flags) and frame.f_code.co_name != "<genexpr>"


def _is_helper(generator: FrameType) -> bool:
    """Say whether a generator yields so that its caller runs inside its blocks."""
    caller: FrameType | None = generator
    while caller and _is_generator(caller):
        caller = caller.f_back
    return caller is not None and (
        caller.f_code.co_name in _ENTER_METHODS | _FIXTURE_RUNNERS
        or caller.f_globals.get("__name__") == "pytest_asyncio.plugin"
    )


def _watch_new_work() -> None:
    _wrap(ThreadPoolExecutor, "submit", _submit)
    _wrap(asyncio.BaseEventLoop, "create_task", _create_task)
    if task := _current_task():
        loop_class: Any = type(task.get_loop())
        if not issubclass(loop_class, asyncio.BaseEventLoop):  # Such as uvloop's.
            with suppress(TypeError):  # A class that is written in C cannot be changed.
                _wrap(loop_class, "create_task", _create_task)


@functools.cache
def _wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    """Wrap a method, once."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, method)


def _create_task(create: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    copied, inside = _entered.get(), enclosing()
    given = kwargs.get("context")
    if inside == copied or (given is not None and given.get(_entered, ()) != copied):
        return create(*args, **kwargs)
    context = copy_context() if given is None else given.copy()
    context.run(_entered.set, inside)
    if given is None:
        return context.run(create, *args, **kwargs)
    return create(*args, **kwargs | {"context": context})


def _submit(
    submit: Callable[..., Any], pool: object, job: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    copied, inside = _entered.get(), enclosing()
    if inside == copied:
        return submit(pool, job, *args, **kwargs)

    # The job may switch to a context that is copied already, so the thread carries the blocks.
    def run() -> Any:
        _job.copied, _job.inside = copied, inside
        try:
            return job(*args, **kwargs)
        finally:
            _job.copied = _job.inside = ()

    return submit(pool, run)
