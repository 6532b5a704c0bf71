"""Time calls through the Python client and its private gate, and print a line of JSON."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

from stepgate_sdk import Gate

from workload import UnsoundError

CONFIG = """
[[policy.rule]]
name = "small"
tool = "pay"
when = "args.amount <= 20"
outcome = "allow"
"""
CALLS = 1_000
SLOW_CALLS = 5
SLOW_SECONDS = 0.2

Pay = Callable[[int, int, float], int]
orders = count()


def pay(order: int, amount: int, seconds: float) -> int:
    if seconds:
        time.sleep(seconds)
    return order + amount


def converse(gate: Gate, tool: Pay, calls: int, seconds: float, number: int) -> None:
    with gate.conversation(f"chat-{number}", user=f"user-{number}"):
        for _ in range(calls):
            order = next(orders)
            if tool(order, 10, seconds) != order + 10:
                raise UnsoundError(f"the call for order {order} gave another's result")


def micros(gate: Gate, tool: Pay, conversations: int, calls: int, seconds: float = 0) -> float:
    """The time from one call of a conversation to its next."""
    with ThreadPoolExecutor(conversations) as threads:
        began = time.perf_counter()
        list(threads.map(partial(converse, gate, tool, calls, seconds), range(conversations)))
        return round((time.perf_counter() - began) * 1e6 / calls, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=64, help="how many talk at once")
    parser.add_argument("--dir", type=Path, required=True, help="where the temporary database goes")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=args.dir) as folder:
        config = Path(folder, "stepgate.toml").resolve()
        config.write_text(CONFIG)
        with Gate(config=config) as gate:
            gated = gate.tool(key=lambda order, **_: order)(pay)
            micros(gate, gated, args.conversations, 1)
            added = micros(gate, gated, 1, CALLS) - micros(gate, pay, 1, CALLS)
            slow = [
                micros(gate, gated, conversations, SLOW_CALLS, SLOW_SECONDS)
                for conversations in (1, args.conversations)
            ]
    print(json.dumps({"added_us": round(added, 1), "slow_us": slow}, separators=(",", ":")))


if __name__ == "__main__":
    main()
