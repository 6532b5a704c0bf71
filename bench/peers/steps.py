"""Time the workload of `stepgate-bench steps` on a peer, and print the same line of JSON."""

import argparse
import json
import os
import re
import sqlite3
import sys
import tempfile
import time
from contextlib import AbstractContextManager, closing
from pathlib import Path

from workload import Peer, UnsoundError

PEERS = ("floor", "langgraph", "langgraph-delta", "dbos-wal", "dbos-postgres")
WARM_UP_STEPS = 2


def start(name: str, database: Path, result_bytes: int) -> AbstractContextManager[Peer]:
    """Import only the peer that is asked for, so that the memory measured is its own."""
    if name == "floor":
        import on_sqlite

        return on_sqlite.start(database)
    if name.startswith("dbos"):
        import on_dbos

        place = database if name == "dbos-wal" else os.environ["STEPGATE_BENCH_POSTGRES"]
        return on_dbos.start(place, result_bytes)

    # The first of the names that LangSmith looks for, so it overrides the others.
    os.environ["LANGSMITH_TRACING_V2"] = "false"
    import on_langgraph

    return on_langgraph.start(database, result_bytes, delta=name == "langgraph-delta")


def stored_bytes(database: Path) -> int:
    """How large the database is, with all of its log folded in."""
    sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    with closing(sqlite3.connect(database)) as connection:
        return int(connection.execute(sql).fetchone()[0])


def peak_rss_kib() -> int | None:
    """The most memory that this process has had. Only Linux says."""
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) if found else None


def measure(peer: Peer, steps: int, database: Path) -> dict[str, float | None]:
    peer.run(WARM_UP_STEPS)
    before = stored_bytes(database)
    began = time.perf_counter()
    results = peer.run(steps)
    seconds = time.perf_counter() - began

    right = sum(result == peer.expected(step) for step, result in enumerate(results))
    if not right == len(results) == steps:
        raise UnsoundError(f"{steps} steps gave {len(results)} results, {right} of them right")
    return {
        "us_per_step": round(seconds * 1e6 / steps, 1),
        # A peer on a server leaves the file empty.
        "db_bytes": stored_bytes(database) - before or None,
        "peak_rss_kib": peak_rss_kib(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("--steps", type=int, default=100, help="the steps of the run")
    parser.add_argument("--result-bytes", type=int, default=64, help="the size of each result")
    parser.add_argument("--dir", type=Path, required=True, help="where the temporary database goes")
    args = parser.parse_args()
    if args.steps < 1 or args.result_bytes < 0:
        parser.error("--steps must be at least 1, and --result-bytes at least 0")

    args.dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.dir) as folder:
        database = Path(folder, "peer.db").resolve()
        try:
            with start(args.peer, database, args.result_bytes) as peer:
                cost = measure(peer, args.steps, database)
        except ModuleNotFoundError as error:
            sys.exit(f"error: {error}: install the requirements.txt beside this script")
        except UnsoundError as error:
            sys.exit(f"error: {args.peer} cannot be compared: {error}")
    shape = {
        "peer": args.peer,
        "version": peer.version,
        "steps": args.steps,
        "runs": 1,
        "result_bytes": 0 if args.peer == "floor" else args.result_bytes,
    }
    print(json.dumps(shape | cost, separators=(",", ":")))


if __name__ == "__main__":
    main()
