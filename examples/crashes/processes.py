"""Gives a trial a folder of its own, and each of its phases a process of its own."""

import multiprocessing
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from trial import PATIENCE_SECONDS

FORK = multiprocessing.get_context("fork")
"""Forking saves importing the frameworks again. The parent never runs either of them."""

_OUTPUT = Path("output")
_SETTINGS = ("DBOS", "LANGCHAIN_", "LANGGRAPH_", "LANGSMITH_", "OTEL_", "STEPGATE_DB")


@contextmanager
def fresh_folder() -> Iterator[None]:
    """Work in a temporary folder, away from the user's own config, databases and tracing."""
    os.umask(0o077)  # The gate refuses a config that others can write.
    for name in list(os.environ):
        if name.startswith(_SETTINGS):
            del os.environ[name]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        os.environ.update(HOME=folder, XDG_CONFIG_HOME=folder)
        Path("stepgate.toml").write_text('lease_ttl = "1s"\n')
        yield


@contextmanager
def running(phase: Callable[[], None], *, exit_code: int = 0) -> Iterator[None]:
    """Run a phase during the block, and then wait for it to end with `exit_code`."""
    process = FORK.Process(target=_child, args=[phase])
    process.start()
    try:
        yield
        process.join(PATIENCE_SECONDS)
        if process.exitcode != exit_code:
            ending = "hung" if process.is_alive() else f"ended with code {process.exitcode}"
            raise RuntimeError(f"A phase {ending}. The trial's output:\n{_OUTPUT.read_text()}")
    finally:
        process.kill()
        process.join()


def run(phase: Callable[[], None], *, exit_code: int = 0) -> None:
    with running(phase, exit_code=exit_code):
        pass


def _child(phase: Callable[[], None]) -> None:
    with _OUTPUT.open("a") as output:
        os.dup2(output.fileno(), sys.stdout.fileno())
        os.dup2(output.fileno(), sys.stderr.fileno())
    try:
        phase()
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)  # A normal exit would wait for the thread of a workflow that waits for a person.
