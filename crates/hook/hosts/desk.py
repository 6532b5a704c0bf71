"""A new home with a repository in it, where one host has the hook installed."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hosts import Host, save
from model import Model, Move, serving

PATIENCE_SECONDS = 90
REPOSITORY = """
git init -q . && echo old | tee app.txt notes.txt && git add -A
git -c user.name=u -c user.email=u@example.com commit -qm first
"""


class Desk:
    def __init__(self, host: Host, folder: Path) -> None:
        self.host = host
        self.home = folder / "home"
        self.project = self.home / "project"
        self.config = self.home / ".config/stepgate/stepgate.toml"
        self.project.mkdir(parents=True)
        # A link, so that a check can take the program away.
        self.program = folder / "stepgate"
        self.program.symlink_to(os.environ["STEPGATE"])
        programs = [Path(shutil.which(name) or name).parent for name in ("node", "git")]
        path = os.pathsep.join(map(str, [os.environ["HOSTS"], *programs, "/usr/bin", "/bin"]))
        (folder / "tmp").mkdir()
        self.variables = {"HOME": str(self.home), "PATH": path, "USER": "user"}
        self.variables["TMPDIR"] = str(folder / "tmp")
        self.run("sh", "-ec", REPOSITORY)
        self.stepgate("hook", "install", host.name)

    def run(self, *words: str) -> str:
        done = subprocess.run(
            words, cwd=self.project, env=self.variables, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, (words, done.stdout, done.stderr)
        return done.stdout

    def stepgate(self, *args: str) -> str:
        return self.run(str(self.program), *args)

    def json(self, *args: str) -> Any:  # noqa: ANN401
        return json.loads(self.stepgate("--json", *args))

    def configure(self, text: str) -> None:
        save(self.config, text)

    def read(self, name: str) -> str:
        return (self.project / name).read_text()

    def next_approval(self) -> dict[str, str]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (waiting := self.json("approvals")):
            assert time.monotonic() < deadline, "no call came to wait"
            time.sleep(0.1)
        first: dict[str, str] = waiting[0]
        return first

    @contextmanager
    def session(self, moves: list[Move]) -> Iterator[Model]:
        """Runs the host until it ends, beside the body of the `with`."""
        log = self.home.parent / "host.log"
        with serving(moves) as model, log.open("w") as output:
            variables = self.variables | self.host.set_up(self.home, self.project, model.url)
            words = [self.host.name, *self.host.args.split(), "Do the task."]
            process = subprocess.Popen(
                words,
                cwd=self.project,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            try:
                yield model
                assert process.wait(PATIENCE_SECONDS) == 0, log.read_text()
                assert model.played > len(moves), log.read_text()
            finally:
                process.kill()

    def play(self, moves: list[Move]) -> Model:
        with self.session(moves) as model:
            return model


@contextmanager
def new_desk(host: Host) -> Iterator[Desk]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Desk(host, Path(folder).resolve())
