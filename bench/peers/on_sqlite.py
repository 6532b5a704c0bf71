"""The floor: a step is one bare SQLite commit of one integer."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from workload import Peer, require_durable


@contextmanager
def start(database: Path) -> Iterator[Peer]:
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.executescript(
            """
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            PRAGMA fullfsync = ON;
            CREATE TABLE log (step);
            """
        )
        require_durable(connection)

        def run(steps: int) -> list[int]:
            insert = "INSERT INTO log VALUES (?)"
            return [connection.execute(insert, [step]).rowcount for step in range(steps)]

        yield Peer(sqlite3.sqlite_version, run, expected=lambda _: 1)
