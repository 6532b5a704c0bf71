"""What the person does at the `stepgate` command."""

import json
import os
import subprocess
from typing import Any

from trial import PATIENCE_SECONDS, shown


def approve() -> None:
    """Read the one request that waits, and approve exactly that."""
    (request,) = waiting()
    shown.add(request["args"]["amount"])
    _stepgate("approve", request["run"], "--hash", request["hash"], "--by", "hank")


def waiting() -> list[dict[str, Any]]:
    requests: list[dict[str, Any]] = json.loads(_stepgate("approvals", "--json"))
    return requests


def _stepgate(*args: str) -> str:
    command = [os.environ["STEPGATE_BIN"], *args]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    if done.returncode not in (0, 3):  # 3 means that a run still waits.
        raise RuntimeError(f"`stepgate {args[0]}` failed: {done.stderr}")
    return done.stdout
