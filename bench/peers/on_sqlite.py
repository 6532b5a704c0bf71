"""The floor: a step is one bare SQLite commit of one integer."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from workload import Peer, require_durable

# After 1,000 pages SQLite writes its log from the start again, and a sync is faster from then on.
COMMITS_UNTIL_STEADY = 1_100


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

        run(COMMITS_UNTIL_STEADY)
        yield Peer(sqlite3.sqlite_version, run, expected=lambda _: 1)
