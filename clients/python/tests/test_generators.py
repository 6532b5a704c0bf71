"""Whose call it is when generators hold conversations open."""

import asyncio
import gc
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from contextvars import copy_context

import pytest
from frameworks import LangChain, LangGraph, OpenAIAgents, PydanticAI
from harness import PATIENCE
from starlette.concurrency import iterate_in_threadpool, run_in_threadpool

from stepgate_sdk import CallError, InvalidCall

NAME_THE_USER = "".join(
    f"""
    [[policy.rule]]
    name = "is-{user}"
    tool = "*"
    when = "has(run.requester) && run.requester == '{user}'"
    outcome = "deny"
    reason = "is-{user}"
    """
    for user in ("ann", "bo", "hank")
)


@pytest.fixture
def gate(project):
    return project.gate(NAME_THE_USER)


def named_in(text):
    return next((user for user in ("ann", "bo", "hank") if f"is-{user}" in text), None)


@pytest.fixture
def who(gate):
    """Make a call, and give the user that the gate's rules saw."""

    def who():
        with pytest.raises(CallError) as caught:
            gate.call("who", {}, print)
        return named_in(caught.value.message)

    return who


def chat(gate, user):
    return gate.conversation(f"{user}'s chat", user=user)


@contextmanager
def helper(gate, user):
    with chat(gate, user):
        yield


@contextmanager
def delegating_helper(gate, user):
    yield from stream(gate, user, lambda: None, steps=1)


def stacked(gate, user):
    stack = ExitStack()
    stack.enter_context(helper(gate, user))
    return stack


@asynccontextmanager
async def async_helper(gate, user):
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(chat(gate, user))
        yield


def stream(gate, user, step, enter=chat, steps=2):
    with enter(gate, user):
        for _ in range(steps):
            yield step()


async def async_stream(gate, user, step, enter=chat):
    async with enter(gate, user):
        for _ in range(2):
            yield await step()


def in_pool(function):
    with ThreadPoolExecutor() as pool:
        return pool.submit(copy_context().run, function).result()


def in_thread(function):
    results = []
    thread = threading.Thread(target=copy_context().run, args=[lambda: results.append(function())])
    thread.start()
    thread.join()
    return results[0]


async def directly(function):
    return function()


async def in_task(function):
    return await asyncio.create_task(directly(function))


async def in_task_with_context(function):
    if sys.version_info < (3, 11):
        return await in_task(function)
    return await asyncio.create_task(directly(function), context=copy_context())


def in_loop(function):
    return asyncio.run(in_task(function))


def call(function):
    return function()


@pytest.mark.parametrize("enter", [chat, helper, delegating_helper, stacked])
@pytest.mark.parametrize("run", [call, in_pool, in_loop])
def test_generators_that_take_turns_and_their_driver_each_keep_their_user(gate, who, enter, run):
    ann, hank = (stream(gate, user, lambda: run(who), enter) for user in ("ann", "hank"))
    assert [next(ann), next(hank), run(who)] == ["ann", "hank", None]
    with chat(gate, "bo"):
        assert [next(ann), run(who), list(ann), next(hank)] == ["ann", "bo", [], "hank"]
        hank.close()
        assert run(who) == "bo"
    assert run(who) is None


@pytest.mark.parametrize("enter", [chat, async_helper])
@pytest.mark.parametrize("run", [directly, in_task, in_task_with_context, asyncio.to_thread])
def test_async_generators_that_take_turns_each_keep_their_user(gate, who, enter, run):
    async def main():
        ann, hank = (async_stream(gate, user, lambda: run(who), enter) for user in ("ann", "hank"))
        assert [await anext(ann), await anext(hank), await run(who)] == ["ann", "hank", None]
        async with enter(gate, "bo"):
            assert [await anext(ann), await run(who)] == ["ann", "bo"]
            assert await asyncio.ensure_future(anext(hank)) == "hank"
        await ann.aclose()
        await asyncio.ensure_future(hank.aclose())
        assert [await run(who), in_thread(who)] == [None, None]

    asyncio.run(main())


@pytest.mark.parametrize("run", [call, in_pool, in_loop])
def test_a_generator_keeps_its_user_when_starlette_streams_it(gate, who, run):
    async def respond(user):
        return [each async for each in iterate_in_threadpool(stream(gate, user, lambda: run(who)))]

    async def main():
        with chat(gate, "bo"):
            return await asyncio.gather(respond("ann"), respond("hank"))

    assert asyncio.run(main()) == [["ann", "ann"], ["hank", "hank"]]


@pytest.mark.parametrize("framework", [LangChain, LangGraph, PydanticAI, OpenAIAgents])
@pytest.mark.parametrize("resume", [call, in_thread])
def test_agents_in_generators_keep_their_user(gate, framework, resume):
    def pay() -> str:
        """Pay."""

    agent = framework(gate, pay)
    streams = [stream(gate, user, lambda: named_in(agent.ask().text)) for user in ("ann", "hank")]
    assert [resume(each.__next__) for each in streams * 2] == ["ann", "hank"] * 2


def test_work_that_a_generator_leaves_running_keeps_its_user(gate, who):
    async def main():
        go, go_thread = asyncio.Event(), threading.Event()

        async def later():
            await go.wait()
            return who()

        def later_in_thread():
            go_thread.wait(PATIENCE)
            return who()

        async def start():
            loop = asyncio.get_running_loop()
            job = loop.run_in_executor(None, copy_context().run, later_in_thread)
            return asyncio.gather(later(), job)

        streams = [async_stream(gate, user, start) for user in ("ann", "hank")]
        started = [await anext(each) for each in streams * 2]
        await streams[0].aclose()
        go.set()
        go_thread.set()
        assert await asyncio.gather(*started) == [["ann"] * 2, ["hank"] * 2] * 2

    asyncio.run(main())


@pytest.mark.parametrize("run", [call, in_pool, in_loop, in_thread])
def test_a_block_inside_a_generators_block_wins(gate, who, run):
    def step():
        with chat(gate, "hank"):
            return run(who)

    assert list(stream(gate, "ann", step)) == ["hank", "hank"]


def test_tasks_of_a_loop_that_a_generator_runs_keep_their_own_users(gate, who):
    async def converse(user):
        with chat(gate, user):
            await asyncio.sleep(0)
            return await in_task(who)

    async def main():
        inner = [each async for each in async_stream(gate, "bo", lambda: in_task(who))]
        return inner + await asyncio.gather(converse("hank"), converse("bo"), directly(who))

    (users,) = stream(gate, "ann", lambda: asyncio.run(main()), steps=1)
    assert users == ["bo", "bo", "hank", "bo", "ann"]


def test_generators_may_share_a_conversation_object(gate, who):
    shared = chat(gate, "ann")
    first, second = (stream(gate, None, who, lambda *_: shared) for _ in range(2))
    assert [next(first), next(second), *first, who(), *second] == ["ann"] * 3 + [None, "ann"]


def test_another_kind_of_thread_inherits_from_a_lone_generator(gate, who):
    async def main():
        return [each async for each in async_stream(gate, "ann", lambda: run_in_threadpool(who))]

    assert asyncio.run(main()) == ["ann", "ann"]
    assert list(stream(gate, "ann", lambda: in_thread(who))) == ["ann", "ann"]


def test_a_thread_that_could_be_either_users_must_say_whose_it_is(gate, who):
    def unnamed():
        with pytest.raises(InvalidCall, match="Enter the conversation"):
            who()

    def named():
        with chat(gate, "hank"):
            return who()

    ann, hank = stream(gate, "ann", who), stream(gate, "hank", who)
    next(ann)
    with chat(gate, "bo"):
        in_thread(unnamed)
    next(hank)
    in_thread(unnamed)
    assert in_thread(named) == "hank"


@pytest.fixture
def as_ann(gate):
    with chat(gate, "ann"):
        yield


@pytest.fixture
def as_hank(gate):
    yield from stream(gate, "hank", lambda: None, helper, steps=1)


@pytest.mark.parametrize("user", ["ann", "hank"])
def test_a_fixture_names_the_user_of_its_test(request, who, user):
    request.getfixturevalue(f"as_{user}")
    assert [run(who) for run in (call, in_pool, in_loop, in_thread)] == [user] * 4


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def as_bo(gate):
    async with chat(gate, "bo"):
        yield


@pytest.mark.anyio
async def test_an_async_fixture_names_the_user_of_its_test(as_bo, who):
    assert [who(), await in_task(who)] == ["bo", "bo"]


def test_a_loops_own_task_factory_is_still_used(gate, who):
    made = []

    def factory(loop, coroutine, **options):
        made.append(coroutine.__name__)
        return asyncio.Task(coroutine, loop=loop, **options)

    async def main():
        asyncio.get_running_loop().set_task_factory(factory)
        users = [each async for each in async_stream(gate, "ann", lambda: in_task(who))]
        assert (users, made) == (["ann"] * 2, ["directly"] * 2)

    asyncio.run(main())


def test_an_abandoned_generator_is_freed(gate, who):
    def step():
        return who()

    abandoned, alive = stream(gate, "ann", step), weakref.ref(step)
    next(abandoned)
    del abandoned, step
    gc.collect()
    assert (alive(), who()) == (None, None)


def test_cleanup_after_a_cancellation_keeps_the_user(gate, who):
    users = []

    async def inner():
        try:
            asyncio.current_task().cancel()
            yield await asyncio.sleep(PATIENCE)
        finally:
            users.append(who())

    async def main():
        with pytest.raises(asyncio.CancelledError):
            await anext(async_stream(gate, "ann", lambda: anext(inner())))
        users.append(who())

    asyncio.run(main())
    assert users == ["ann", None]
