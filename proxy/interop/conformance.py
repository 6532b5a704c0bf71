"""The official conformance suite, with Stepgate as server and as client."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from project import HERE, NODE_MODULES, new_project
from upstream import TASK_TOOLS, TOOLS

Check = dict[str, Any]

EXCLUDED = tomllib.loads((HERE / "exclusions.toml").read_text())["excluded"]
EXCLUDED_SCENARIOS = [glob for entry in EXCLUDED for glob in entry.get("scenarios", [])]
EXCLUDED_CHECKS = [name for entry in EXCLUDED for name in entry.get("checks", [])]
FAILING = ("FAILURE", "WARNING")
PATIENCE_SECONDS = 180


@dataclass(frozen=True)
class Round:
    suite: str
    """Its name in package.json."""
    role: str
    revision: str | None = None
    """With none, the round has every scenario, each at the revision that the suite picks."""

    def __str__(self) -> str:
        return f"{self.suite} as {self.role}" + (f" at {self.revision}" if self.revision else "")

    def invoke(self, *args: str) -> subprocess.CompletedProcess[str]:
        command = ["node", str(NODE_MODULES / self.suite / "dist/index.js"), *args]
        command += ["--spec-version", self.revision] if self.revision else []
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)

    def scenarios(self) -> list[str]:
        listing = self.invoke("list", f"--{self.role}").stdout
        names = re.findall(r"^  - (\S+)", listing, re.MULTILINE)
        assert names, listing
        return names

    def exclusions_of(self, scenario: str) -> set[str]:
        return {glob for glob in EXCLUDED_SCENARIOS if fnmatchcase(f"{self.role}:{scenario}", glob)}


ROUNDS = [
    Round(suite, role, revision)
    for suite, revision in [
        ("conformance-2026", None),
        ("conformance-2026", "2026-07-28"),
        ("conformance-2025", None),
    ]
    for role in ("server", "client")
]


@contextmanager
def proxied_fixture() -> Iterator[str]:
    config = f"""
        proxy = {{ hold = "0s", repeat_window = "0s", max_pending = 100 }}
        notify.command = {json.dumps([sys.executable, str(HERE / "approver.py")])}
        notify.inherit_env = ["STEPGATE"]
        [mcp.fixture]
        command = {json.dumps([sys.executable, str(HERE / "upstream.py")])}
        resources = true
        prompts = true
    """
    with new_project(config) as project:
        for tool in TOOLS:
            effect = "remote_mutation" if tool in TASK_TOOLS else "read_only"
            keys = f'effect = "{effect}", name = "{tool}", on_error = "failed"'
            project.append(f"tools.{tool} = {{ {keys} }}")
        project.run("mcp", "pin")
        with project.http_proxy() as url:
            yield url


def driver(scenario: str) -> str:
    script = "login_driver.py" if scenario.startswith("auth/") else "driver.py"
    return shlex.join([sys.executable, str(HERE / script)])


def record(round_: Round, applying: list[str], out: Path) -> dict[str, str]:
    """Has the suite write its reports in `out`. Returns what it said of each failed client."""
    if round_.role == "server":
        # The suite is slow to start, so this runs even what does not apply, which is not judged.
        with proxied_fixture() as url:
            round_.invoke("server", "--url", url, "--suite", "all", "-o", str(out))
        return {}
    ended = {
        name: round_.invoke("client", "--command", driver(name), "--scenario", name, "-o", str(out))
        for name in applying
    }
    return {name: done.stderr for name, done in ended.items() if done.returncode}


def checks_of(scenario: str, out: Path) -> list[Check]:
    folder = re.compile(rf"(server-)?{re.escape(scenario)}-\d{{4}}-\d\d-\d\dT.*")
    found = out.rglob("checks.json")
    reports = [path for path in found if folder.fullmatch(str(path.parent.relative_to(out)))]
    return [check for report in reports for check in json.loads(report.read_text())]


def faults_of(scenario: str, checks: list[Check]) -> Iterator[str]:
    """A warning is a fault, and so is an exclusion that is not needed."""
    failed = {check["id"]: check for check in checks if check["status"] in FAILING}
    for name in EXCLUDED_CHECKS:
        owner, _, check_id = name.rpartition(":")
        if owner == scenario and not failed.pop(check_id, None):
            yield f"{check_id} is excluded, but does not fail"
    for check_id, check in failed.items():
        yield f"{check_id}: {check.get('errorMessage', check)}"
    # Well-formed messages alone do not show that a scenario tested anything.
    if not any(c["status"] == "SUCCESS" and c["id"] != "wire-schema-valid" for c in checks):
        yield "no check succeeded"


def play(round_: Round) -> tuple[bool, set[str]]:
    """Prints the outcome. Returns whether all that applies passed, and the exclusions it used."""
    listed = round_.scenarios()
    applying = [name for name in listed if not round_.exclusions_of(name)]
    statuses: Counter[str] = Counter()
    failures, partial = [], 0
    with TemporaryDirectory() as out:
        complaints = record(round_, applying, Path(out))
        for name in applying:
            checks = checks_of(name, Path(out))
            statuses.update(check["status"] for check in checks)
            faults = list(faults_of(f"{round_.role}:{name}", checks))
            if name in complaints:
                faults.append(complaints[name])
            if faults:
                failures.append("\n    ".join([f"  FAILED {name}", *faults]))
            elif any(check["status"] in FAILING for check in checks):
                partial += 1
    summary = (
        f"{round_}: {len(applying) - len(failures) - partial} scenarios pass, {partial} in part, "
        f"{len(failures)} fail, {len(listed) - len(applying)} excluded; "
        f"{statuses['SUCCESS']} checks pass, {statuses['SKIPPED']} skipped"
    )
    print("\n".join([summary, *failures]))
    return not failures, {glob for name in listed for glob in round_.exclusions_of(name)}


def main() -> int:
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(play, ROUNDS))
    unused = set(EXCLUDED_SCENARIOS).difference(*(used for _, used in outcomes))
    assert not unused, f"no scenario matches {unused}"
    return 0 if all(passed for passed, _ in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
