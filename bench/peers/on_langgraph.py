"""LangGraph's usual agent loop, with each checkpoint on disk before the next node starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, TypedDict
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

# The delta channel is in beta, and the reducer made for it has no public name.
from langgraph.graph.message import _messages_delta_reducer, add_messages
from langgraph.prebuilt import ToolNode, tools_condition

from workload import Peer, require_durable, write


class Whole(TypedDict):
    """The default: every checkpoint holds all the messages."""

    steps: int
    messages: Annotated[list[AnyMessage], add_messages]


class Delta(TypedDict):
    """Most checkpoints hold only what was added."""

    steps: int
    messages: Annotated[list[AnyMessage], DeltaChannel(_messages_delta_reducer)]


@contextmanager
def start(database: Path, result_bytes: int, *, delta: bool) -> Iterator[Peer]:
    # A node's annotation would be taken for its schema, and must fit both.
    def decide(state: Any) -> dict[str, list[AnyMessage]]:  # noqa: ANN401
        # The task is followed by a request and a result for each step.
        key = (len(state["messages"]) - 1) // 2
        if key >= state["steps"]:
            return {"messages": [AIMessage("Done.")]}
        call = {"id": str(key), "name": "write", "args": {"key": key, "size": result_bytes}}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    schema: Any = Delta if delta else Whole
    loop = (
        StateGraph(schema)
        .add_node(decide)
        .add_node("tools", ToolNode([write]))
        .add_edge(START, "decide")
        .add_conditional_edges("decide", tools_condition)
        .add_edge("tools", "decide")
    )

    with SqliteSaver.from_conn_string(str(database)) as saver:
        saver.setup()
        require_durable(saver.conn)
        graph = loop.compile(checkpointer=saver)

        def run(steps: int) -> list[object]:
            final = graph.invoke(
                {"steps": steps, "messages": [HumanMessage("Write the records.")]},
                {"configurable": {"thread_id": str(uuid4())}, "recursion_limit": 2 * steps + 2},
                durability="sync",
            )
            return [message.content for message in final["messages"] if message.type == "tool"]

        yield Peer(version("langgraph"), run, expected=lambda key: write(key, result_bytes))
