"""The private server's life, and programs that fork, race and die."""

import multiprocessing
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import ALLOW, PATIENCE, SHORT_LEASE, SOURCES, Child, die, server_process, until

from stepgate_sdk import (
    Gate,
    GateUnavailable,
    StartupError,
    UnknownOutcome,
    current_call,
)


def python(code):
    """Run a program with no installed package in reach."""
    return subprocess.run(
        [sys.executable, "-S", "-X", "dev", "-c", code],
        env=os.environ | {"PYTHONPATH": SOURCES},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def test_the_guide_runs_as_written(project):
    guide = (Path(SOURCES).parents[2] / "docs" / "guides" / "python.md").read_text()
    blocks = re.findall(r"```(?:python|console|toml)\n(.*?)```", guide, re.DOTALL)
    example, waiting, approved, rule, allowed = blocks
    command = "$ python refund.py\n"

    first = python(example)
    (request,) = project.approvals()
    assert command + first.stdout == waiting.replace("…", request["run"])
    assert len(first.stderr.splitlines()) == 1, first.stderr
    project.approve(request["run"])
    second, third = python(example), python(example)
    assert command + second.stdout + command + third.stdout == approved
    assert second.stderr + third.stderr == ""

    project.configure(rule)
    assert command + python(example.replace("A17", "B20")).stdout == allowed


def test_a_bad_config_raises_the_servers_own_message(project):
    with pytest.raises(StartupError, match="lease_tll"):
        project.gate('lease_tll = "1s"')


def test_a_missing_binary_is_explained(monkeypatch, tmp_path):
    monkeypatch.delenv("STEPGATE_BIN")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(StartupError, match="STEPGATE_BIN"):
        Gate()


def test_a_closed_gate_has_no_server_and_runs_nothing(project):
    with project.gate(ALLOW) as gate:
        server = server_process(gate)
        assert os.getsid(server.pid) != os.getsid(0)
    assert server.returncode == 0
    with pytest.raises(GateUnavailable, match="closed"):
        gate.call("pay", {}, project.pay)
    assert project.payments() == []


def test_a_killed_program_takes_its_server_along_though_its_fork_lives(project):
    project.configure(ALLOW)
    hold, release = os.pipe()

    def program():
        project.pay(Gate()._calls._server.socket_path())
        if os.fork() == 0:
            os.close(release)
            os.read(hold, 1)
            os._exit(0)
        die()

    child = Child(program)
    ((socket,),) = until(project.payments)
    until(lambda: not Path(socket).parent.exists())
    os.close(release)
    os.close(hold)
    assert child.was_killed()


def test_a_server_killed_during_a_call_is_started_again_in_its_folder(project, monkeypatch):
    gate = project.gate(ALLOW)
    monkeypatch.chdir("/")

    def pay(_):
        server_process(gate).kill()
        return current_call().id

    id = gate.call("pay", {}, pay)
    assert gate.wait(id, PATIENCE).result == id


def test_a_tool_may_outlast_its_lease_also_after_a_fork(project):
    gate = project.gate(SHORT_LEASE + ALLOW)
    gate.call("warm", {}, lambda _: None)

    def slow(_):
        time.sleep(2)
        return gate.wait(current_call().id, 0).state

    child = Child(lambda: gate.call("forked", {}, slow))
    assert gate.call("slow", {}, slow) == child.result() == "in_progress"


def test_processes_that_race_for_a_key_pay_once(project):
    gate = project.gate(ALLOW)
    gate.call("warm", {}, lambda _: None)
    start = multiprocessing.get_context("fork").Barrier(4)

    def race():
        start.wait()
        return gate.call("pay", {}, lambda _: project.pay(os.getpid()) or os.getpid(), key="k")

    children = [Child(race) for _ in range(3)]
    results = {race(), *(child.result() for child in children)}
    assert [(winner,) for winner in results] == project.payments()


def test_spawned_workers_share_the_database(project):
    project.configure(ALLOW)
    Path("program.py").write_text("""
import multiprocessing, os
from stepgate_sdk import Gate
gate = Gate()
@gate.tool(key=lambda: "k")
def pay():
    return os.getpid()
if __name__ == "__main__":
    first = pay()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(pay) == first)
""")
    done = python("import runpy; runpy.run_path('program.py', run_name='__main__')")
    assert done.stdout == "True\n", done.stderr


def test_a_program_killed_in_its_tool_does_not_pay_again(project):
    gate = project.gate(SHORT_LEASE + ALLOW)
    assert Child(
        lambda: gate.call("pay", {}, lambda _: project.pay() or die(), key="k")
    ).was_killed()
    with pytest.raises(UnknownOutcome):
        gate.call("pay", {}, project.pay, key="k")
    assert project.payments() == [()]
