"""A Pydantic AI agent whose refund waits for a person, and is paid once.

    python refund.py http://127.0.0.1:11434/v1 qwen3:8b

The first run asks for approval and saves its state. Each later run goes on from that state.
"""

import json
import pickle
import sys
from pathlib import Path

from pydantic_ai import Agent, DeferredToolRequests, UsageLimitExceeded, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from stepgate_sdk import Gate
from stepgate_sdk.pydantic_ai import GateCapability, pending, resume

SAVED = Path("run.pickle")


def refund(order_id: str, amount: int) -> str:
    """Refund an order."""
    with Path("ledger").open("a") as ledger:
        print(json.dumps({"order_id": order_id, "amount": amount}), file=ledger)
    return "The refund is paid."


def main(base_url: str, model: str) -> None:
    gated = GateCapability(Gate(), {"refund": {"key": lambda order_id, **_: order_id}})
    agent = Agent[object, str | DeferredToolRequests](
        OpenAIChatModel(model, provider=OpenAIProvider(base_url=base_url, api_key="none")),
        instructions="You handle refunds. Pay each one once, then say what you did.",
        tools=[refund],
        capabilities=[gated],
        output_type=[str, DeferredToolRequests],
        model_settings={"temperature": 0},
    )
    if not SAVED.exists():
        result = agent.run_sync("Refund 40 dollars on order A17.")
        if pending(result.output):
            SAVED.write_bytes(pickle.dumps((result.all_messages(), result.output)))
        else:
            print(result.output)
        return
    history, requests = pickle.loads(SAVED.read_bytes())
    try:
        result = agent.run_sync(
            message_history=history,
            deferred_tool_results=resume(requests),
            usage_limits=UsageLimits(request_limit=3),
        )
        print(result.output)
    except UsageLimitExceeded:
        print("The model kept asking for the refund.")


if __name__ == "__main__":
    main(*sys.argv[1:])
