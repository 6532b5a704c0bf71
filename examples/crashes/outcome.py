"""What was observed in a trial: how to say it, and whether it is as the docs claim."""

from collections import Counter
from dataclasses import dataclass

from trial import APPROVED, CHANGED, Fault

_PAID_WITHOUT_GATE = {
    Fault.NONE: [APPROVED],
    Fault.KILL: [APPROVED, APPROVED],
    Fault.LATE_INTERRUPT: [APPROVED, APPROVED],
    Fault.SECOND_PROCESS: [APPROVED, APPROVED],
    Fault.UPDATE_STATE: [CHANGED],
    Fault.EDIT_DATABASE: [CHANGED],
}


@dataclass(frozen=True)
class Outcome:
    shown: list[int]
    refused: list[int]
    paid: list[int]
    paid_by_new_run: list[int]
    """What was paid when, after a refusal, a new run asked for the approved amount."""
    waiting: list[str]
    """The kind of each request that the gate still has for a person."""

    @property
    def ledger(self) -> list[int]:
        return self.paid + self.paid_by_new_run

    def describe(self) -> str:
        parts = [f"refused {amount}" for amount in self.refused]
        if self.paid or not self.ledger:
            parts.append(_payments(self.paid))
        if self.paid_by_new_run:
            parts.append(f"{_payments(self.paid_by_new_run)} when a new run asked for it")
        for kind in self.waiting:
            if kind == "interrupted_side_effect":
                parts.append("the outcome is unknown until a person confirms it")
            else:
                parts.append(f"a request waits ({kind})")
        text = "; ".join(parts)
        return text if self.ledger == [APPROVED] else f"**{text}**"

    def problem(self, fault: Fault, gated: bool) -> str | None:
        expected = [APPROVED] if gated else _PAID_WITHOUT_GATE[fault]
        if self.shown != [APPROVED]:
            return f"the person was shown {self.shown}, not [{APPROVED}]"
        if self.ledger != expected:
            return f"the ledger holds {self.ledger}, not {expected}"
        return None


def _payments(amounts: list[int]) -> str:
    words = {1: "once", 2: "twice"}
    counts = Counter(amounts).items()
    parts = [f"{amount} {words.get(count, f'{count} times')}" for amount, count in counts]
    return f"paid {' and '.join(parts) or 'nothing'}"
