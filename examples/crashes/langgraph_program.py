"""A LangGraph agent that pays an order once a person agrees."""

import sqlite3
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt
from stepgate_sdk import Gate
from stepgate_sdk.langchain import GateMiddleware

from trial import APPROVED, CHANGED, ORDER, Fault, Trial, refused, shown, wait_until


class LangGraphProgram:
    def __init__(self, trial: Trial, run_id: str) -> None:
        self._trial = trial
        self._config: RunnableConfig = {"configurable": {"thread_id": run_id}}
        self._saver = SqliteSaver(sqlite3.connect("langgraph.db", check_same_thread=False))

        def pay(order: str, amount: int) -> str:
            """Pay an order."""
            if not trial.gated:
                if interrupt({"order": order, "amount": amount}) != "yes":
                    return "Declined."
                if trial.fault is Fault.KILL:
                    # The answer is saved in the background, and the kill must not overtake it.
                    wait_until(self._answer_is_saved, "LangGraph to save the answer")
            receipt = trial.pay(amount)
            if trial.fault is Fault.LATE_INTERRUPT:
                interrupt({"question": "Send a receipt?"})
            return receipt

        if trial.gated:
            gated = GateMiddleware(Gate(), {"pay": {"key": lambda order, **_: order}})
            tool_node = ToolNode([pay], wrap_tool_call=gated.wrap_tool_call)
        else:
            tool_node = ToolNode([pay])

        def tools(state: MessagesState) -> Any:
            trial.enter_step()
            return tool_node.invoke(state)

        builder = StateGraph(MessagesState).add_node(model).add_node(tools)
        builder.add_edge(START, "model").add_edge("tools", "model")
        builder.add_conditional_edges("model", tools_condition)
        self._graph = builder.compile(checkpointer=self._saver)

    def start(self) -> None:
        self._invoke({"messages": [f"Pay order {ORDER}."]})

    def resume(self) -> None:
        self._invoke(None if self._trial.gated else Command(resume="yes"))

    def recover(self) -> None:
        self._invoke(None)

    def take_up(self) -> None:
        """Act on the same approval again, as after a double click or a repeated webhook."""
        self.resume()

    def answer_question(self) -> None:
        self._invoke(Command(resume="yes"))

    def update_state(self) -> None:
        request = self._graph.get_state(self._config).values["messages"][-1]
        request.tool_calls[0]["args"]["amount"] = CHANGED
        self._graph.update_state(self._config, {"messages": [request]})

    def edit_database(self) -> None:
        saved = self._saver.get_tuple(self._config)
        assert saved and saved.parent_config
        request = saved.checkpoint["channel_values"]["messages"][-1]
        request.tool_calls[0]["args"]["amount"] = CHANGED
        self._saver.put(saved.parent_config, saved.checkpoint, saved.metadata, {})

    def _invoke(self, given: Any) -> None:
        result = self._graph.invoke(given, self._config)
        for pause in result.get("__interrupt__", ()):
            if "amount" in pause.value:
                shown.add(pause.value["amount"])
        match result["messages"]:
            case [_, request, ToolMessage(text=text), _] if text.startswith("BLOCKED"):
                refused.add(request.tool_calls[0]["args"]["amount"])

    def _answer_is_saved(self) -> bool:
        saved = self._saver.get_tuple(self._config)
        writes = saved.pending_writes if saved else None
        return any(channel == "__resume__" for _, channel, _ in writes or ())


def model(state: MessagesState) -> dict[str, Any]:
    """Stand in for a model: ask for the payment once, and then repeat the tool's answer."""
    last = state["messages"][-1]
    if isinstance(last, ToolMessage):
        return {"messages": [AIMessage(last.text)]}
    call = {"id": "payment", "name": "pay", "args": {"order": ORDER, "amount": APPROVED}}
    return {"messages": [AIMessage("", tool_calls=[call])]}
