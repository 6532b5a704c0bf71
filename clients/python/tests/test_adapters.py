"""One suite of scenarios, run against every framework."""

from typing import Annotated

import pytest
from frameworks import LangChain, LangGraph, OpenAIAgents, PydanticAI
from harness import ALLOW, NO_REPEAT_WINDOW, REFUNDS, SHORT_LEASE, Child, die
from pydantic import AfterValidator, BaseModel

from stepgate_sdk import current_call
from stepgate_sdk._leases import Leases

BY_ORDER = {"key": lambda order, **_: order}


@pytest.fixture(params=[LangChain, LangGraph, PydanticAI, OpenAIAgents])
def framework(request):
    return request.param


@pytest.fixture
def refund(project):
    def refund(order: str, amount: int = 5) -> str:
        """Refund an order."""
        project.pay(order, amount)
        return f"Refunded {amount}."

    return refund


def test_rules_allow_and_deny_and_each_customer_has_a_cap(project, framework, refund):
    gate = project.gate(REFUNDS)
    agent = framework(gate, refund)
    with gate.conversation(user="hank"):
        assert agent.ask(order="A", amount=20).text == "Refunded 20."
        assert agent.ask(order="B").text == "Refunded 5."
        assert agent.ask(order="C", amount=5000).text.startswith("DENIED")
        assert "each-customer" in agent.ask(order="D", amount=20).text
    with gate.conversation("another", user="ann"):
        assert agent.ask(order="D", amount=20).text == "Refunded 20."
    assert project.payments() == [("A", 20), ("B", 5), ("D", 20)]


def test_an_approval_across_restarts(project, framework, refund):
    gate = project.gate(REFUNDS)
    agent = framework(gate, refund)
    (id,) = Child(lambda: agent.ask(order="A", amount=40)).result().pending
    assert Child(agent.resume).result().pending == [id]
    assert project.payments() == []
    project.approve(id)
    assert agent.resume().text == "Refunded 40."
    assert project.payments() == [("A", 40)]
    assert next(gate.decisions("start")).conversation == "thread"


def test_the_frameworks_own_approval_runs_nothing(project, framework, refund):
    agent = framework(project.gate(REFUNDS), refund)
    paused = agent.ask(order="A", amount=40)
    forced = agent.resume(force=True)
    assert forced == paused or forced.text.startswith("PENDING_APPROVAL")
    assert project.payments() == []


def test_an_edit_is_what_runs_and_a_rejection_reaches_the_model(project, framework, refund):
    agent = framework(project.gate(REFUNDS), refund)
    project.approve(*agent.ask(order="A", amount=40).pending, order="A", amount=25)
    message, result = agent.resume().text.rsplit("\n", 1)
    assert ("25" in message, result) == (True, "Refunded 25.")
    project.decide("reject", *agent.ask(order="B", amount=40).pending)
    assert agent.resume().text.startswith("REJECTED")
    assert project.payments() == [("A", 25)]


@pytest.mark.parametrize("reported", [False, True])
def test_a_crash_just_after_the_payment_pays_once(project, framework, refund, reported):
    gate = project.gate(SHORT_LEASE + REFUNDS + NO_REPEAT_WINDOW)
    agent = framework(gate, refund)
    project.approve(*agent.ask(order="A", amount=40).pending)

    def crash():
        deliver = Leases.deliver
        Leases.deliver = lambda *args: (reported and deliver(*args), die())
        agent.resume()

    assert Child(crash).was_killed()
    assert agent.resume().text.startswith("Refunded 40." if reported else "UNKNOWN_OUTCOME")
    assert project.payments() == [("A", 40)]


def test_a_business_key_holds_when_all_state_is_lost(project, framework, refund):
    gate = project.gate(ALLOW + NO_REPEAT_WINDOW)
    framework(gate, refund, BY_ORDER).ask(order="A")
    again = framework(gate, refund, BY_ORDER, thread="new").ask(order="A")
    assert again.text.endswith("Refunded 5.")
    assert project.payments() == [("A", 5)]


def test_an_id_that_is_reused_in_each_turn_names_a_new_call(project, framework, refund):
    agent = framework(project.gate(ALLOW + NO_REPEAT_WINDOW), refund)
    assert [agent.ask(order=order).text for order in "AAB"] == ["Refunded 5."] * 3
    assert project.payments() == [("A", 5), ("A", 5), ("B", 5)]


def test_the_model_is_told_of_a_duplicate(project, framework, refund):
    agent = framework(project.gate(ALLOW), refund)
    agent.ask(order="A")
    message, result = agent.ask(order="A").text.rsplit("\n", 1)
    assert (bool(message), result) == (True, "Refunded 5.")
    assert project.payments() == [("A", 5)]


def test_an_error_is_unknown_unless_it_is_declared(project, framework):
    gate = project.gate(ALLOW)
    ids = []

    def refund(order: str) -> str:
        """Refund an order."""
        ids.append(current_call().id)
        raise TimeoutError if order == "lost" else LookupError

    agent = framework(gate, refund, {"failures": (LookupError,)})
    if framework in (LangChain, PydanticAI):
        with pytest.raises(LookupError):
            agent.ask(order="missing")
    else:
        assert "error" in agent.ask(order="missing").text.lower()
    assert (
        framework(gate, refund, thread="new").ask(order="lost").text.startswith("UNKNOWN_OUTCOME")
    )
    assert [gate.wait(id).state for id in ids] == ["refused", "unknown"]


def test_arguments_that_the_framework_rejects_are_a_failure(project, framework):
    def even(amount):
        if amount % 2:
            raise ValueError("odd")
        return amount

    def refund(amount: Annotated[int, AfterValidator(even)]) -> str:
        """Refund an even amount."""
        project.pay(amount)

    gate = project.gate()
    agent = framework(gate, refund)
    (id,) = agent.ask(amount=4).pending
    project.approve(id, amount=3)
    agent.resume()
    assert gate.wait(id).code == "failed"
    assert project.payments() == []


def test_a_decorated_tool_is_asked_about_once_under_its_own_options(project, framework, refund):
    gate = project.gate()
    decorated = gate.tool(refund, name="pay_back", **BY_ORDER)
    agent = framework(gate, decorated)
    project.approve(*agent.ask(order="A").pending)
    assert agent.resume().text == decorated("A") == "Refunded 5."
    assert project.payments() == [("A", 5)]


def test_options_for_a_misspelt_tool_are_warned_of(project, framework, refund, caplog):
    agent = framework(project.gate(ALLOW), refund)
    agent.tools["refnud"] = BY_ORDER
    agent.ask(order="A")
    assert caplog.messages == ["Options were given for tools that the agent lacks: ['refnud']"]


def test_the_users_messages_are_sent_only_on_request(project, framework, refund):
    gate = project.gate("""
        [[policy.rule]]
        name = "named"
        tool = "refund"
        when = "origin(args.order) == 'user'"
        outcome = "allow"
    """)
    assert framework(gate, refund, user_messages=True).ask(order="A-17").text == "Refunded 5."
    assert framework(gate, refund, thread="new").ask(order="B-18").pending


class Refund(BaseModel):
    order: str
    amount: int


def test_a_decorated_tools_key_is_given_the_functions_own_types(project, framework):
    gate = project.gate(ALLOW)

    @gate.tool(key=lambda request: request.order)
    def refund(request: Refund) -> str:
        """Refund an order."""
        project.pay(request.order)
        return "Refunded."

    fields = {"order": "A", "amount": 5}
    args = fields if framework is PydanticAI else {"request": fields}
    for thread in ("one", "another"):
        assert framework(gate, refund, thread=thread).ask(**args).text.endswith("Refunded.")
    assert project.payments() == [("A",)]


def test_a_call_made_inside_a_tool_is_in_the_tools_conversation(project, framework):
    gate = project.gate(ALLOW)

    @gate.tool
    def notify(text: str):
        project.pay(text)

    def escalate() -> str:
        """Call for help."""
        notify("A customer needs help.")
        return "Done."

    for thread in ("one", "another"):
        assert framework(gate, escalate, thread=thread).ask().text == "Done."
    assert len(project.payments()) == 2
