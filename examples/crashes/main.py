"""Runs each case without the gate and with it, and prints a Markdown table."""

import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from cases import CASES, observe
from processes import FORK

TRIALS_AT_ONCE = 3
"""Most of a DBOS trial is spent waiting for its next poll."""


def main() -> int:
    binary = shutil.which(os.environ.get("STEPGATE_BIN", "stepgate"))
    if not binary:
        print("Put `stepgate` on the path, or name it in STEPGATE_BIN.", file=sys.stderr)
        return 2
    os.environ["STEPGATE_BIN"] = str(Path(binary).resolve())

    with ProcessPoolExecutor(TRIALS_AT_ONCE, FORK) as pool:
        trials = {
            (case, gated): pool.submit(observe, case, gated)
            for case in CASES
            for gated in (False, True)
        }

    problems = []
    print("| Framework | Fault | By itself | With Stepgate |")
    print("|---|---|---|---|")
    for case in CASES:
        cells = [case.framework, case.fault.value]
        for gated in (False, True):
            trial = trials[case, gated]
            if error := trial.exception():
                cells.append("the trial failed")
                problem: str | None = f"{type(error).__name__}: {error}"
            else:
                cells.append(trial.result().describe())
                problem = trial.result().problem(case.fault, gated)
            if problem:
                side = "with Stepgate" if gated else "by itself"
                problems.append(f"{case.framework} {side} ({case.fault.value}): {problem}")
        print(f"| {' | '.join(cells)} |")
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
