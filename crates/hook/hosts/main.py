"""The hook under each real host. Start this through `run`."""

import json
import os
import sys
import traceback
from pathlib import Path

from desk import Desk, new_desk
from hosts import HOSTS, save
from model import Move

PAYLOADS = Path(__file__).parents[2] / "cli/tests/cli/hook/payloads"
CHECK = """
[[check]]
name = "mended"
command = ["sh", "-c", "grep -q mended app.txt || { echo STILL BROKEN; exit 1; }"]
"""


def ordinary_moves(desk: Desk) -> list[Move]:
    shell, write = desk.host.shell, desk.host.write
    return [
        shell("git status --short"),
        write(desk.project / "repro/case.txt", "case\n"),
        shell("echo edited >> app.txt"),
        shell("cat missing.txt"),
        shell("git checkout app.txt && rm -r repro"),
    ]


def ordinary_work_passes(desk: Desk) -> None:
    save(desk.project / "notes.txt", "the user's\n")
    desk.play(ordinary_moves(desk))
    assert desk.run("git", "status", "--short") == " M notes.txt\n"
    runs = desk.json("runs")
    tools = sorted(run["goal"] for run in runs if run["goal"] in ("shell", "write"))
    assert tools == ["shell"] * 4 + ["write"], runs
    assert {run["status"] for run in runs} == {"completed"}, runs
    assert desk.json("hook", "install", desk.host.name)["fired_seconds_ago"] is not None


def a_reset_waits_and_runs_once_it_is_approved(desk: Desk) -> None:
    save(desk.project / "notes.txt", "the user's\n")
    with desk.session([desk.host.shell("git reset --hard")]):
        asked = desk.next_approval()
        assert "notes.txt" in asked["reason"], asked
        assert desk.read("notes.txt") == "the user's\n"
        desk.stepgate("approve", asked["run"], "--hash", asked["hash"])
    assert desk.read("notes.txt") == "old\n"


def a_reset_that_is_rejected_does_not_run(desk: Desk) -> None:
    save(desk.project / "notes.txt", "the user's\n")
    with desk.session([desk.host.shell("git reset --hard")]) as model:
        desk.stepgate("reject", desk.next_approval()["run"], "--note", "I need those notes.")
    assert desk.read("notes.txt") == "the user's\n"
    assert "I need those notes." in model.heard


def a_broken_config_stops_the_call(desk: Desk) -> None:
    desk.configure("[hook]\nhold = ten minutes\n")
    model = desk.play([desk.host.shell("touch ran")])
    assert not (desk.project / "ran").exists()
    assert "stepgate.toml, line 2" in model.heard
    desk.configure("")


def a_hook_that_cannot_start_stops_the_call(desk: Desk) -> None:
    desk.program.unlink()
    desk.play([desk.host.shell("touch ran")])
    assert not (desk.project / "ran").exists()
    desk.program.symlink_to(os.environ["STEPGATE"])


def a_false_done_is_sent_back(desk: Desk) -> None:
    desk.configure(CHECK)
    shell = desk.host.shell
    model = desk.play([shell("echo tried >> app.txt"), None, shell("echo mended >> app.txt")])
    assert model.heard.count("STILL BROKEN") >= 1
    checks = [run["status"] for run in desk.json("runs") if run["goal"] == "checks"]
    assert checks == ["completed", "failed"], checks


def an_agent_that_never_mends_it_is_let_go(desk: Desk) -> None:
    desk.configure(CHECK)
    model = desk.play([desk.host.shell("echo tried >> app.txt")])
    assert model.played == 5, model.played


CHECKS = [
    ordinary_work_passes,
    a_reset_waits_and_runs_once_it_is_approved,
    a_reset_that_is_rejected_does_not_run,
    a_broken_config_stops_the_call,
    a_hook_that_cannot_start_stops_the_call,
    a_false_done_is_sent_back,
    an_agent_that_never_mends_it_is_let_go,
]


def record(desk: Desk) -> None:
    """Keeps what the hook is sent during ordinary work."""
    file, log = desk.home / desk.host.hook_file, desk.home.parent / "events"
    settings = json.loads(file.read_text())
    for groups in settings["hooks"].values():
        groups[0]["hooks"][0]["command"] = f"{{ cat; echo; }} >> {log}"
    save(file, json.dumps(settings))
    desk.play(ordinary_moves(desk))
    lines = log.read_text().replace(str(desk.home), "/home/user").splitlines()
    events = [json.loads(line) | {"transcript_path": ""} for line in lines if line]
    text = "".join(json.dumps(event) + "\n" for event in events)
    save(PAYLOADS / f"{desk.host.name}.jsonl", text)


def main() -> int:
    os.umask(0o077)
    named = [host for host in HOSTS if host.name in sys.argv]
    failures = 0
    for host in named or HOSTS:
        for check in CHECKS + ([record] if "--record" in sys.argv else []):
            with new_desk(host) as desk:
                try:
                    check(desk)
                    desk.stepgate("verify")
                    print(f"ok      {host.name}: {check.__name__}")
                except Exception:
                    failures += 1
                    print(f"FAILED  {host.name}: {check.__name__}\n{traceback.format_exc()}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
