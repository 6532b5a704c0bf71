"""The same agent in each framework: a scripted model, the given tools, and state on disk.

The model makes the call that the user's message spells out, always under the id `call_0`, and
then repeats what the tool told it.
"""

import asyncio
import json
import pickle
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import agents
import pydantic_ai
from agents.testing import ScriptedModel
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from openai.types.responses import (
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
)
from pydantic_ai import messages as pydantic_messages
from pydantic_ai.models.function import FunctionModel

from stepgate_sdk import langchain as gated_langchain
from stepgate_sdk import openai_agents as gated_openai
from stepgate_sdk import pydantic_ai as gated_pydantic

# Traces stay on, since they carry the group id, but go nowhere.
agents.set_trace_processors([])


class Reply(NamedTuple):
    text: str | None
    pending: list[str]


class Framework:
    """`ask` begins a turn. `resume` goes on from disk, and `force` also claims an approval."""

    def __init__(self, gate, function, options=None, *, thread="thread", **adapter_options):
        self.gate = gate
        self.function = function
        self.thread = thread
        self.tools = {function.__name__: options or {}}
        self.adapter_options = adapter_options

    def ask(self, **args):
        return self.run(json.dumps({"name": self.function.__name__, "args": args}))

    def resume(self, force=False):
        return self.run(None, force)


class ChatModel(BaseChatModel):
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        last = messages[-1]
        if isinstance(last, ToolMessage):
            reply = AIMessage(last.content)
        else:
            reply = AIMessage("", tool_calls=[json.loads(last.content) | {"id": "call_0"}])
        return ChatResult(generations=[ChatGeneration(message=reply)])


class LangChain(Framework):
    """`create_agent`, called synchronously."""

    def run(self, prompt, force=False):
        with closing(sqlite3.connect("graph.db", check_same_thread=False)) as db:
            agent = create_agent(
                ChatModel(),
                [self.function],
                middleware=[self.middleware()],
                checkpointer=SqliteSaver(db),
            )
            return self.reply(agent.invoke(*self.input(prompt, force), durability="sync"))

    def middleware(self):
        return gated_langchain.GateMiddleware(self.gate, self.tools, **self.adapter_options)

    def input(self, prompt, force):
        resume = Command(resume="approve") if force else None
        config = {"configurable": {"thread_id": self.thread}}
        return {"messages": [("user", prompt)]} if prompt else resume, config

    def reply(self, result):
        pending = gated_langchain.pending(result)
        return Reply(None if pending else result["messages"][-1].text, pending)


class LangGraph(LangChain):
    """A graph with a `ToolNode` that turns all errors into results, called asynchronously."""

    def run(self, prompt, force=False):
        tools = ToolNode(
            [self.function],
            awrap_tool_call=self.middleware().awrap_tool_call,
            handle_tool_errors=True,
        )
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": ChatModel().invoke(state["messages"])})
        graph.add_node("tools", tools)
        graph.add_edge(START, "model").add_edge("tools", "model")
        graph.add_conditional_edges("model", tools_condition)

        async def main():
            async with AsyncSqliteSaver.from_conn_string("graph.db") as saver:
                agent = graph.compile(saver)
                return await agent.ainvoke(*self.input(prompt, force), durability="sync")

        return self.reply(asyncio.run(main()))


def pydantic_model(messages, _):
    last = messages[-1].parts[-1]
    if isinstance(last, pydantic_messages.UserPromptPart):
        call = json.loads(last.content)
        part = pydantic_messages.ToolCallPart(call["name"], call["args"], "call_0")
    else:
        part = pydantic_messages.TextPart(str(last.content))
    return pydantic_messages.ModelResponse([part])


class PydanticAI(Framework):
    """Each turn starts with no history, as if it had all been trimmed."""

    def run(self, prompt, force=False):
        agent = pydantic_ai.Agent(
            FunctionModel(pydantic_model),
            tools=[self.function],
            output_type=[str, pydantic_ai.DeferredToolRequests],
            capabilities=[
                gated_pydantic.GateCapability(self.gate, self.tools, **self.adapter_options)
            ],
        )
        saved = Path("run.pickle")
        if prompt:
            run = agent.run(prompt, conversation_id=self.thread)
        else:
            history, requests = pickle.loads(saved.read_bytes())
            run = agent.run(
                message_history=pydantic_messages.ModelMessagesTypeAdapter.validate_json(history),
                deferred_tool_results=gated_pydantic.resume(requests),
            )
        result = asyncio.run(run)
        if pending := gated_pydantic.pending(result.output):
            saved.write_bytes(pickle.dumps((result.all_messages_json(), result.output)))
        return Reply(None if pending else result.output, pending)


class OpenAIModel(ScriptedModel):
    async def get_response(self, system_instructions, input, *_, **__):
        last = input[-1]
        if "output" in last:
            text = ResponseOutputText(type="output_text", text=last["output"], annotations=[])
            item = ResponseOutputMessage(
                id="m", type="message", role="assistant", status="completed", content=[text]
            )
        else:
            call = json.loads(last["content"])
            item = ResponseFunctionToolCall(
                type="function_call",
                call_id="call_0",
                name=call["name"],
                arguments=json.dumps(call["args"]),
            )
        return agents.ModelResponse([item], agents.Usage(), None)


class OpenAIAgents(Framework):
    """Each turn starts with no history, as if it had all been trimmed."""

    def run(self, prompt, force=False):
        tool = agents.function_tool(self.function)
        agent = agents.Agent("support", model=OpenAIModel(), tools=[tool])
        gated_openai.guard(agent, self.gate, self.tools, **self.adapter_options)
        saved = Path("run.json")

        async def main():
            if prompt:
                config = agents.RunConfig(group_id=self.thread)
                return await agents.Runner.run(agent, prompt, run_config=config)
            state = await agents.RunState.from_string(agent, saved.read_text())
            for item in state.get_interruptions() if force else ():
                state.approve(item)
            return await agents.Runner.run(agent, await gated_openai.resume(state, self.gate))

        result = asyncio.run(main())
        if pending := gated_openai.pending(result):
            saved.write_text(result.to_state().to_string())
        return Reply(result.final_output, pending)
