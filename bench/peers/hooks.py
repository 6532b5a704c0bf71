"""Time the whole process of Stepgate's hook and of two guards, and print a line of JSON."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workload import UnsoundError

FILES = 200
TURNS = 10
# Reads, edits and programs that may write anything. Every guard lets them pass.
COMMANDS = [
    "git status",
    "grep -rn answer src | head -20",
    "sed -i s/41/42/ src/m1.py",
    "python -m pytest -q 2>&1 | tail -5",
    "cat > case.py <<'EOF'\nprint('case')\nEOF",
    "git add -A && git commit -m 'Fix the answer'",
]
DESTRUCTIVE = "git reset --hard"


class Session:
    """A repository with uncommitted work, and the events that Claude Code would send there."""

    def __init__(self, home: Path) -> None:
        self.project, self.calls = home / "project", 0
        self.variables = {"HOME": str(home), "PATH": os.environ["PATH"]}
        (self.project / "src").mkdir(parents=True)
        for number in range(FILES):
            (self.project / f"src/m{number}.py").write_text("answer = 41\n")
        # Git reads a file again for as long as its index is no newer, and a real one soon is.
        time.sleep(1.1)
        commit = "git init -q . && git add -A && git -c user.name=u -c user.email=u@x commit -qm a"
        subprocess.run(["sh", "-c", commit], cwd=self.project, env=self.variables, check=True)
        (self.project / "src/m0.py").write_text("answer = 42\n")

    def send(self, program: list[str], event: str, command: str) -> tuple[float, str]:
        """How long the program took in milliseconds, and what it answered."""
        self.calls += event == "PreToolUse"
        payload = {
            "session_id": "bench",
            "cwd": str(self.project),
            "hook_event_name": event,
            "tool_name": "Bash",
            "tool_input": {"command": command},
            "tool_use_id": f"call-{self.calls}",
            "tool_response": {"stdout": ""},
        }
        text = json.dumps(payload).encode()
        began = time.perf_counter()
        done = subprocess.run(
            program, input=text, cwd=self.project, env=self.variables, capture_output=True
        )
        took = (time.perf_counter() - began) * 1e3
        if done.returncode != 0:
            raise UnsoundError(f"{program[0]} failed: {done.stderr.decode()}")
        return took, done.stdout.decode()


def measure(home: Path, stepgate: str, safety_net: str) -> dict[str, object]:
    session, hook = Session(home), [stepgate, "hook", "claude"]
    nah = str(Path(sys.executable).with_name("nah"))
    guards = [[nah, "_claude-hook"], [safety_net, "hook", "--coding-cli"]]
    times: list[list[float]] = [[], [], [], []]
    for turn in range(TURNS + 1):
        for command in COMMANDS:
            sent = [session.send(program, "PreToolUse", command) for program in [*guards, hook]]
            sent.append(session.send(hook, "PostToolUse", command))
            if sent[2][1] or sent[3][1]:
                raise UnsoundError(f"the hook did not let `{command}` pass")
            for taken, (took, _) in zip(times, sent, strict=True):
                taken += [took] if turn else []

    (home / ".config/stepgate/stepgate.toml").write_text('hook.hold = "0s"\n')
    for program in [*guards, hook]:
        _, answer = session.send(program, "PreToolUse", DESTRUCTIVE)
        if '"deny"' not in answer and '"ask"' not in answer:
            raise UnsoundError(f"{program[0]} let `{DESTRUCTIVE}` pass")
    nah_ms, net_ms, before, after = (round(statistics.median(taken), 2) for taken in times)
    return {"guards_ms": [nah_ms, net_ms], "hook_ms": [before, after]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cli", required=True, help="the stepgate program")
    parser.add_argument("--safety-net", required=True, help="the cc-safety-net program")
    parser.add_argument("--dir", type=Path, required=True, help="where the temporary home goes")
    args = parser.parse_args()
    os.umask(0o077)
    with tempfile.TemporaryDirectory(dir=args.dir) as home:
        print(json.dumps(measure(Path(home).resolve(), args.cli, args.safety_net)))


if __name__ == "__main__":
    main()
