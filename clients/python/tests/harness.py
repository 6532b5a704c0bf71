"""A folder with a config and a database, the person who decides, and processes to kill."""

import json
import multiprocessing
import os
import signal
import subprocess
import time
from pathlib import Path

from stepgate_sdk import Gate

PATIENCE = 60
SOURCES = str(Path(__file__).parents[1] / "src")

ALLOW = """
[[policy.rule]]
name = "all"
tool = "*"
outcome = "allow"
"""

REFUNDS = """
[[policy.rule]]
name = "small"
tool = "refund"
when = "args.amount <= 20"
outcome = "allow"

[[policy.rule]]
name = "huge"
tool = "refund"
when = "args.amount > 1000"
outcome = "deny"

[[policy.cap]]
name = "each-customer"
tool = "refund"
when = "args.amount <= 20"
sum = "args.amount"
by = "run.requester"
max = 30
"""

NO_REPEAT_WINDOW = '\n[proxy]\nrepeat_window = "0s"\n'
SHORT_LEASE = 'lease_ttl = "1s"\n'


class Project:
    """The current folder, as a developer's project."""

    def __init__(self, folder):
        self.folder = folder
        self.gates = []

    def configure(self, config):
        (self.folder / "stepgate.toml").write_text(config)

    def gate(self, config=None, **options):
        if config is not None:
            self.configure(config)
        self.gates.append(Gate(**options))
        return self.gates[-1]

    def cli(self, *args):
        done = subprocess.run(
            [os.environ["STEPGATE_BIN"], *args], capture_output=True, text=True, cwd=self.folder
        )
        assert done.returncode in (0, 3), done.stderr
        return done.stdout

    def approvals(self):
        return json.loads(self.cli("approvals", "--json"))

    def decide(self, verb, id, *more):
        (request,) = (request for request in self.approvals() if request["run"] == id)
        self.cli(verb, id, "--hash", request["hash"], *more)

    def approve(self, id, **edited):
        self.decide("approve", id, *(["--args", json.dumps(edited)] if edited else []))

    def pay(self, *payment):
        """Append to a ledger that outlasts the process."""
        with (self.folder / "ledger").open("a") as ledger:
            ledger.write(json.dumps(payment) + "\n")

    def payments(self):
        ledger = self.folder / "ledger"
        lines = ledger.read_text().splitlines() if ledger.exists() else []
        return [tuple(json.loads(line)) for line in lines]


class Child:
    """Runs a function in a forked process, which saves importing the frameworks again."""

    def __init__(self, function):
        context = multiprocessing.get_context("fork")
        self._results, sender = context.Pipe(duplex=False)
        self._process = context.Process(target=lambda: sender.send(function()), daemon=True)
        self._process.start()
        sender.close()

    def result(self):
        assert self._exit_code() == 0
        with self._results:
            return self._results.recv()

    def was_killed(self):
        code = self._exit_code()
        self._results.close()
        return code == -signal.SIGKILL

    def _exit_code(self):
        self._process.join(PATIENCE)
        return self._process.exitcode


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def until(condition):
    """Poll for what another process does and does not announce."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def server_process(gate):
    return gate._calls._server._process
