"""A DBOS workflow on PostgreSQL, or on SQLite switched to WAL, which is faster than its default."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import cast

from dbos import DBOS

from workload import Peer, require_durable, write


@contextmanager
def start(database: Path | str, result_bytes: int) -> Iterator[Peer]:
    """`database` is a SQLite file, or the URL of a server."""
    if isinstance(database, Path):
        # The mode is kept in the file, so the connections that DBOS opens have it too.
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
        url = f"sqlite:///{database}"
    else:
        url = database.replace("postgres://", "postgresql://", 1)

    dbos = DBOS(
        config={
            "name": "steps",
            "system_database_url": url,
            "enable_otlp": False,
            "log_level": "ERROR",
        }
    )

    def decide(step: int) -> tuple[int, int]:
        return step, result_bytes

    # An agent's decision cannot be made again on recovery, so DBOS needs it in a step of its own.
    durable_decide = DBOS.step()(decide)
    durable_write = DBOS.step()(write)

    # DBOS stores what a workflow returns, and the results are stored already.
    results: list[str] = []

    def agent(steps: int) -> None:
        results[:] = [durable_write(*durable_decide(step)) for step in range(steps)]

    workflow = DBOS.workflow()(agent)

    def run(steps: int) -> list[str]:
        workflow(steps)
        return results

    DBOS.launch()
    try:
        if isinstance(database, Path):
            # `synchronous` belongs to a connection, and there is no public way to one of these.
            with closing(dbos._sys_db.engine.raw_connection()) as pooled:
                require_durable(cast(sqlite3.Connection, pooled.driver_connection))
        yield Peer(version("dbos"), run, expected=lambda key: write(key, result_bytes))
    finally:
        DBOS.destroy()
