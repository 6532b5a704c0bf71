"""One trial's ledger, and the faults that strike while a payment is being made."""

import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

ORDER = "A17"
APPROVED = 10
CHANGED = 99
PATIENCE_SECONDS = 60


class Fault(Enum):
    NONE = "None"
    KILL = "`kill -9` just after the payment, then a restart"
    LATE_INTERRUPT = "The tool calls `interrupt()` after the payment"
    SECOND_PROCESS = "A second process takes up the run during the payment"
    UPDATE_STATE = f"`update_state()` changes the amount to {CHANGED}"
    EDIT_DATABASE = f"The amount is changed to {CHANGED} in its database"


class Log:
    """A file of lines that all the processes of a trial share, in their working folder."""

    def __init__(self, name: str) -> None:
        self._path = Path(name)

    def add(self, line: object) -> None:
        with self._path.open("a") as file:
            file.write(f"{line}\n")

    def lines(self) -> list[str]:
        return self._path.read_text().splitlines() if self._path.exists() else []

    def amounts(self) -> list[int]:
        return [int(line) for line in self.lines()]


ledger = Log("ledger")
"""Each payment that was made."""
shown = Log("shown")
"""Each amount that the person was asked to approve."""
refused = Log("refused")
"""Each amount that the program was told it could not pay."""
entered = Log("entered")
"""The id of each process in which the framework began the paying step."""


@dataclass(frozen=True)
class Trial:
    fault: Fault
    gated: bool

    def enter_step(self) -> None:
        entered.add(os.getpid())

    def pay(self, amount: int) -> str:
        """Make the payment. The fault strikes only the first one."""
        is_first = not ledger.lines()
        earlier = len(entered.lines())
        ledger.add(amount)
        if is_first and self.fault is Fault.KILL:
            os.kill(os.getpid(), signal.SIGKILL)
        if is_first and self.fault is Fault.SECOND_PROCESS:
            wait_until(lambda: len(entered.lines()) > earlier, "a second process to begin the step")
        return f"Paid {amount}."


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(0.01)
