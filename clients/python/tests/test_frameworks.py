"""What is particular to each framework: injected arguments, control flow and retries."""

import asyncio
import json
from decimal import Decimal

import agents
import pydantic
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from frameworks import ChatModel, LangChain, OpenAIAgents, OpenAIModel, PydanticAI
from harness import ALLOW, NO_REPEAT_WINDOW, REFUNDS, Child, die
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain.tools import ToolRuntime
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool, ToolException
from langgraph.errors import GraphInterrupt
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from stepgate_sdk._leases import Leases
from stepgate_sdk.langchain import GateMiddleware, pending
from stepgate_sdk.openai_agents import guard, resume


def prompt(name, **args):
    return json.dumps({"name": name, "args": args})


@pytest.mark.parametrize(
    ("framework", "context"),
    [
        (LangChain, ToolRuntime),
        (PydanticAI, pydantic_ai.RunContext[None]),
        (OpenAIAgents, agents.RunContextWrapper[None]),
    ],
)
def test_injected_arguments_reach_the_tool_and_not_the_gate(project, framework, context):
    gate = project.gate()

    @gate.tool
    def refund(runtime: context, order: str) -> str:
        """Refund an order."""
        return f"{order} {runtime is not None}"

    agent = framework(gate, refund)
    (id,) = agent.ask(order="A").pending
    assert project.approvals()[0]["args"] == {"order": "A"}
    project.approve(id)
    assert agent.resume().text == "A True"


def test_a_langgraph_command_survives_a_crash(project):
    def refund(runtime: ToolRuntime) -> Command:
        """Refund the order."""
        project.pay()
        answer = ToolMessage("Refunded.", tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [answer, ToolMessage("Noted.", tool_call_id="other")]})

    agent = LangChain(project.gate(ALLOW + NO_REPEAT_WINDOW), refund)

    def crash():
        deliver = Leases.deliver
        Leases.deliver = lambda *args: (deliver(*args), die())
        agent.ask()

    assert Child(crash).was_killed()
    assert agent.resume().text == "Noted."
    assert project.payments() == [()]


def test_a_tools_own_interrupt_must_be_declared_harmless(project):
    def confirm() -> str:
        """Ask the user."""
        return interrupt("Sure?")

    gate = project.gate(ALLOW)
    agent = LangChain(gate, confirm, {"failures": (GraphInterrupt,)})
    agent.ask()
    assert agent.resume(force=True).text == "approve"
    assert "failures=(GraphInterrupt,)" in LangChain(gate, confirm, thread="new").ask().text


def test_langchain_can_neither_hide_an_error_nor_retry_it(project):
    def pay() -> str:
        """Pay."""
        project.pay()
        raise ToolException("the bank is silent")

    gate = project.gate(ALLOW)
    retry = ToolRetryMiddleware(initial_delay=0, jitter=False, retry_on=(Exception,))
    for handled in (True, False):
        tool = StructuredTool.from_function(pay, name=f"pay{handled}", handle_tool_error=handled)
        agent = create_agent(ChatModel(), [tool], middleware=[GateMiddleware(gate), retry])
        result = agent.invoke({"messages": [prompt(tool.name)]})
        assert result["messages"][-1].text.startswith("UNKNOWN_OUTCOME")
    assert project.payments() == [(), ()]


def test_a_langchain_summary_is_not_the_users_word(project):
    gate = project.gate("""
        [[policy.rule]]
        name = "named"
        tool = "close"
        when = "origin('AC-12') == 'user'"
        outcome = "allow"
    """)
    tool = StructuredTool.from_function(lambda: "Closed.", name="close", description="Close.")
    agent = create_agent(ChatModel(), [tool], middleware=[GateMiddleware(gate, user_messages=True)])
    summary = HumanMessage("Close AC-12", additional_kwargs={"lc_source": "summarization"})
    assert pending(agent.invoke({"messages": [summary, prompt("close")]}))
    assert not pending(
        agent.invoke(
            {"messages": ["Close AC-12", prompt("close")]}, {"configurable": {"thread_id": "t"}}
        )
    )


def test_a_pydantic_record_is_judged_by_its_fields(project):
    class Refund(pydantic.BaseModel):
        amount: Decimal
        note: str = None

    def refund(request: Refund) -> str:
        """Refund an order."""
        return repr(request.amount)

    gate = project.gate(REFUNDS)
    agent = PydanticAI(gate, refund)
    with gate.conversation(user="hank"):
        assert agent.ask(amount="19.99").text == "Decimal('19.99')"
        project.approve(*agent.ask(amount=40).pending, amount=25.5)
        assert agent.resume().text.endswith("Decimal('25.5')")


def test_pydantic_ais_model_retry_is_unknown_unless_declared(project):
    def pay() -> str:
        """Pay."""
        raise pydantic_ai.ModelRetry("Try again.")

    gate = project.gate(ALLOW)
    assert PydanticAI(gate, pay, {"failures": (pydantic_ai.ModelRetry,)}).ask().text == "Try again."
    assert PydanticAI(gate, pay).ask().text.startswith("UNKNOWN_OUTCOME")


def test_openai_agents_keep_their_own_approvals_and_hooks_when_streaming(project):
    ended = []

    class Hooks(agents.AgentHooks):
        async def on_tool_end(self, context, agent, tool, result):
            ended.append(result)

    @agents.function_tool(needs_approval=True)
    def pay() -> str:
        """Pay."""
        return "Paid."

    gate = project.gate()
    model = ScriptedModel([[function_call("pay", {}, call_id="c")], [assistant_message("Done.")]])
    agent = guard(agents.Agent("support", model=model, tools=[pay], hooks=Hooks()), gate)

    async def run(input):
        result = agents.Runner.run_streamed(agent, input)
        async for _ in result.stream_events():
            pass
        return result

    async def main():
        state = (await run("Pay.")).to_state()
        project.approve(project.approvals()[0]["run"])
        state = (await run(await resume(state, gate))).to_state()
        assert ended == []
        state.approve(*state.get_interruptions())
        await run(state)

    asyncio.run(main())
    assert ended == ["Paid."]


def test_an_openai_agent_used_as_a_tool_pauses_the_outer_run(project):
    @agents.function_tool
    def pay() -> str:
        """Pay."""
        project.pay()
        return "Paid."

    gate = project.gate()
    clerk = guard(agents.Agent("clerk", model=OpenAIModel(), tools=[pay]), gate)
    tool = clerk.as_tool("clerk", "Asks the clerk.")
    agent = guard(agents.Agent("support", model=OpenAIModel(), tools=[tool]), gate)

    async def go_on(result):
        state = await agents.RunState.from_string(agent, result.to_state().to_string())
        return await agents.Runner.run(agent, await resume(state, gate))

    async def main():
        result = await go_on(await agents.Runner.run(agent, prompt("clerk", input=prompt("pay"))))
        project.approve(project.approvals()[0]["run"])
        return (await go_on(result)).final_output

    assert asyncio.run(main()) == "Paid."
    assert project.payments() == [()]


def test_a_langgraph_tool_can_hand_off_to_the_parent_graph(project):
    def transfer(runtime: ToolRuntime) -> Command:
        """Hand the chat to billing."""
        answer = ToolMessage("Transferred.", tool_call_id=runtime.tool_call_id)
        return Command(graph=Command.PARENT, goto="billing", update={"messages": [answer]})

    gated = GateMiddleware(project.gate(ALLOW))
    graph = StateGraph(MessagesState)
    graph.add_node("support", create_agent(ChatModel(), [transfer], middleware=[gated]))
    graph.add_node("billing", lambda _: {"messages": [("ai", "Billing here.")]})
    result = graph.add_edge(START, "support").compile().invoke({"messages": [prompt("transfer")]})
    assert [message.text for message in result["messages"][1:]] == ["Transferred.", "Billing here."]
