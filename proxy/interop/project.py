"""A folder with a config, and the `stepgate` under test, which `$STEPGATE` names."""

import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
STEPGATE = os.environ["STEPGATE"]
NODE_MODULES = Path(os.environ["NODE_MODULES"])
PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Project:
    folder: Path

    def append(self, text: str, file: str = "stepgate.toml") -> None:
        with (self.folder / file).open("a") as opened:
            opened.write(text + "\n")

    def run(self, *args: str, exits: int = 0) -> str:
        """Runs one command to its end, and returns its stdout."""
        done = subprocess.run(
            [STEPGATE, *args],
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == exits, done
        return done.stdout

    def classify_all(self, server: str, keys: str) -> list[str]:
        """Pins `server`, and gives each of its tools an entry with `keys` and its own name."""
        self.run("mcp", "pin", server)
        lock = json.loads((self.folder / "stepgate.lock").read_text())
        tools = [pin["tool"]["name"] for pin in lock["servers"].get(server, [])]
        for tool in tools:
            self.append(f'[mcp.{server}.tools."{tool}"]\nname = "{tool}"\n{keys}')
        return tools

    def log_in(self, server: str) -> subprocess.CompletedProcess[str]:
        """Runs `mcp login` with a browser whose user agrees to everything."""
        return subprocess.run(
            [STEPGATE, "mcp", "login", server],
            cwd=self.folder,
            env=os.environ | {"BROWSER": str(HERE / "browser.py")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    @contextmanager
    def http_proxy(self) -> Iterator[str]:
        """Serves the proxy on a free loopback port, and yields its URL."""
        log = self.folder / "proxy.log"
        with log.open("w") as stderr:
            proxy = subprocess.Popen(
                [STEPGATE, "proxy", "--http", "0", "--no-token"], cwd=self.folder, stderr=stderr
            )
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not (url := re.search(r"http://127\.0\.0\.1:\d+/mcp", log.read_text())):
                assert proxy.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield url[0]
            proxy.terminate()
            proxy.wait(PATIENCE_SECONDS)
        finally:
            proxy.kill()
            proxy.wait()


@contextmanager
def new_project(config: str) -> Iterator[Project]:
    with TemporaryDirectory() as folder:
        project = Project(Path(folder).resolve())
        project.append(config)
        yield project
