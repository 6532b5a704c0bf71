"""A DBOS workflow that pays an order once a person agrees."""

import base64
import pickle
import sqlite3
from contextlib import closing, suppress

from dbos import DBOS, SetWorkflowID
from stepgate_sdk import Gate, Pending, Refused, UnknownOutcome

from trial import APPROVED, CHANGED, ORDER, Trial, refused, shown, wait_until

DATABASE = "dbos.db"


class DbosProgram:
    def __init__(self, trial: Trial, run_id: str) -> None:
        self._trial = trial
        self._id = run_id
        DBOS(config={"name": "payments", "system_database_url": f"sqlite:///{DATABASE}"})

        def pay(order: str, amount: int) -> str:
            """Pay an order."""
            return trial.pay(amount)

        if trial.gated:
            pay = Gate().tool(key=lambda order, **_: order)(pay)

        @DBOS.step(name="price")
        def price(order: str) -> int:
            return APPROVED

        @DBOS.step()
        def pay_step(order: str, amount: int) -> str:
            trial.enter_step()
            return pay(order, amount)

        @DBOS.workflow()
        def pay_order(order: str) -> str:
            amount = price(order)
            if trial.gated:
                with suppress(Pending):  # The first call asks the person.
                    return pay_step(order, amount)
            DBOS.set_event("amount", amount)
            if DBOS.recv(timeout_seconds=3600) != "yes":
                return "Declined."
            return pay_step(order, amount)

        self._workflow = pay_order

    def start(self) -> None:
        DBOS.launch()
        with SetWorkflowID(self._id):
            DBOS.start_workflow(self._workflow, ORDER)
        wait_until(self._waits_or_has_ended, "the workflow to wait or end")
        if not self._trial.gated:
            shown.add(DBOS.get_event(self._id, "amount"))

    def resume(self) -> None:
        DBOS.launch()
        DBOS.send(self._id, "yes")
        self._await_end()

    def recover(self) -> None:
        DBOS.launch()  # Takes up every workflow that has not ended.
        self._await_end()

    def take_up(self) -> None:
        """Start up while the old process still runs, as in a deploy."""
        self.recover()

    def edit_database(self) -> None:
        output = base64.b64encode(pickle.dumps(CHANGED)).decode()
        with closing(sqlite3.connect(DATABASE)) as database, database:
            database.execute(
                "UPDATE operation_outputs SET output = ? WHERE function_name = 'price'", [output]
            )

    def _waits_or_has_ended(self) -> bool:
        status = DBOS.get_workflow_status(self._id)
        return bool(DBOS.get_all_events(self._id) or (status and status.status != "PENDING"))

    def _await_end(self) -> None:
        try:
            DBOS.retrieve_workflow(self._id).get_result(polling_interval_sec=0.05)
        except Refused:
            refused.add(DBOS.list_workflow_steps(self._id)[0]["output"])
        except UnknownOutcome:
            pass  # The person finds it in the gate's list.
