"""The cases, and the phases that each one goes through."""

import signal
from collections.abc import Callable
from dataclasses import dataclass

import person
from dbos_program import DbosProgram
from langgraph_program import LangGraphProgram
from outcome import Outcome
from processes import fresh_folder, run, running
from trial import Fault, Trial, ledger, refused, shown, wait_until

Program = LangGraphProgram | DbosProgram
RUN = "first"


@dataclass(frozen=True)
class Case:
    framework: str
    program: Callable[[Trial, str], Program]
    fault: Fault


CASES = [Case("LangGraph", LangGraphProgram, fault) for fault in Fault] + [
    Case("DBOS", DbosProgram, fault)
    for fault in (Fault.NONE, Fault.KILL, Fault.SECOND_PROCESS, Fault.EDIT_DATABASE)
]


def observe(case: Case, gated: bool) -> Outcome:
    """Ask for the payment, have it approved, and go on under the case's fault."""
    trial = Trial(case.fault, gated)
    with fresh_folder():
        run(lambda: case.program(trial, RUN).start())
        if gated:
            person.approve()
        _go_on(trial, lambda: case.program(trial, RUN))
        paid = ledger.amounts()
        if refused.lines():
            run(lambda: case.program(trial, "second").start())
        return Outcome(
            shown=shown.amounts(),
            refused=refused.amounts(),
            paid=paid,
            paid_by_new_run=ledger.amounts()[len(paid) :],
            waiting=[request["kind"] for request in person.waiting()] if gated else [],
        )


def _go_on(trial: Trial, program: Callable[[], Program]) -> None:
    """Each call of `program` is made in a new process, which knows only what is on disk."""

    def resume() -> None:
        program().resume()

    def recover() -> None:
        program().recover()

    match trial.fault:
        case Fault.NONE:
            run(resume)
        case Fault.KILL:
            run(resume, exit_code=-signal.SIGKILL)
            run(recover)
        case Fault.LATE_INTERRUPT:
            run(resume)
            run(lambda: LangGraphProgram(trial, RUN).answer_question())
        case Fault.SECOND_PROCESS:
            with running(resume):
                wait_until(ledger.lines, "the first payment")
                run(lambda: program().take_up())
        case Fault.UPDATE_STATE:
            run(lambda: LangGraphProgram(trial, RUN).update_state())
            run(resume)
        case Fault.EDIT_DATABASE:
            run(lambda: program().edit_database())
            run(resume)
