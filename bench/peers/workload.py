"""The work that every peer is given, and what a peer must offer to be timed on it."""

import base64
import json
import random
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# About how much of a result is not its data.
FRAME_BYTES = 24

# What `PRAGMA synchronous` answers when every commit waits for the disk.
FULL_SYNC = 2


class UnsoundError(Exception):
    """The peer did less than the workload asks, so its time means nothing."""


@dataclass(frozen=True)
class Peer:
    """A runtime that is ready to run on its database."""

    version: str
    # Makes one durable run of so many steps, and returns what the steps gave.
    run: Callable[[int], Sequence[object]]
    # What the step with this number must give.
    expected: Callable[[int], object]


def write(key: int, size: int) -> str:
    """Write a record, and return a receipt of about `size` bytes."""
    noise = random.Random(key).randbytes(max(size - FRAME_BYTES, 0) * 3 // 4)
    receipt = {"key": key, "data": base64.b64encode(noise).decode().rstrip("=")}
    return json.dumps(receipt, separators=(",", ":"))


def require_durable(connection: sqlite3.Connection) -> None:
    """Refuse a connection that commits in another way than Stepgate's does."""
    (mode,) = connection.execute("PRAGMA journal_mode").fetchone()
    (sync,) = connection.execute("PRAGMA synchronous").fetchone()
    if (mode, sync) != ("wal", FULL_SYNC):
        raise UnsoundError(
            f"it has journal_mode={mode} and synchronous={sync}, not wal and {FULL_SYNC}"
        )
