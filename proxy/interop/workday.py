"""An ordinary session on six real servers, directly and then through a proxy that `init` set up."""

import asyncio
import json
import os
import pty
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mcp import Client, StdioServerParameters
from mcp_types import CallToolResult, TextContent

from project import NODE_MODULES, PATIENCE_SECONDS, STEPGATE
from workday_calls import DELETION, PAGE, Call, session

MOST_TOOLS_THAT_ASK = 3
MOST_SETUP_LINES = 50
# Commits made at one moment have the same hash in both sessions.
GIT_IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ["AUTHOR", "COMMITTER"]
    for key, value in [
        ("NAME", "Ann"),
        ("EMAIL", "ann@example.com"),
        ("DATE", "2030-01-01T12:00:00 +0000"),
    ]
}
# Playwright names the files that it saves after the time, and the time server gives today's date.
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT(\d\d-\d\d-\d\d-\d{3}Z)?|[A-Z][a-z]+day\b")

Send = Callable[[Call], Awaitable[CallToolResult]]


@dataclass(frozen=True)
class Machine:
    """A home folder with one project, whose servers are in Claude Code's file."""

    home: Path

    @property
    def project(self) -> Path:
        return self.home / "shop"

    @property
    def host_file(self) -> Path:
        return self.home / ".claude.json"

    @property
    def env(self) -> dict[str, str]:
        return {"HOME": str(self.home), "PATH": os.environ["PATH"], "USER": "ann"}

    def reset(self) -> None:
        shutil.rmtree(self.home, ignore_errors=True)
        self.project.mkdir(parents=True)
        (self.project / "notes.txt").write_text("price: 10\n")
        (self.project / ".gitignore").write_text(".playwright-mcp\n")
        for args in [["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]]:
            self.run("git", *args, env=GIT_IDENTITY)
        projects = {str(self.project): {"mcpServers": self.servers()}}
        self.host_file.write_text(json.dumps({"numStartups": 7, "projects": projects}, indent=2))

    def servers(self) -> dict[str, dict[str, Any]]:
        def node(script: str, *args: str) -> dict[str, Any]:
            return {"command": "node", "args": [str(NODE_MODULES / script), *args]}

        def official(name: str, *args: str) -> dict[str, Any]:
            return node(f"@modelcontextprotocol/server-{name}/dist/index.js", *args)

        def python(module: str, *args: str) -> dict[str, Any]:
            return {"command": sys.executable, "args": ["-m", module, *args]}

        chromium = shutil.which("chromium") or sys.exit("This needs `chromium` on PATH.")
        browser = ["--headless", "--isolated", "--no-sandbox", "--executable-path", chromium]
        memory = {"MEMORY_FILE_PATH": str(self.home / "memory.jsonl")}
        return {
            "files": official("filesystem", "."),
            "repo": python("mcp_server_git", "--repository", ".") | {"env": GIT_IDENTITY},
            "notes": official("memory") | {"env": memory},
            "clock": python("mcp_server_time", "--local-timezone", "Europe/Berlin"),
            "demo": official("everything"),
            "web": node("@playwright/mcp/cli.js", *browser),
        }

    def clients(self) -> dict[str, Client]:
        """A client for each entry that the host's file has now."""
        projects = json.loads(self.host_file.read_text())["projects"]
        return {
            name: Client(
                StdioServerParameters(
                    command=entry["command"],
                    args=entry["args"],
                    env=self.env | entry.get("env", {}),
                    cwd=self.project,
                ),
                mode="legacy",
            )
            for name, entry in projects[str(self.project)]["mcpServers"].items()
        }

    def run(self, *command: str, env: dict[str, str] | None = None) -> str:
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == 0, done
        return done.stdout

    def state(self) -> dict[str, str]:
        """What a session leaves behind."""
        files = [*self.project.glob("**/*.txt"), self.home / "memory.jsonl"]
        history = self.run("git", "log", "--stat")
        return {str(file): file.read_text() for file in files} | {"history": history}


class Page(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(PAGE.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def served_page() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def set_up(machine: Machine) -> None:
    """Runs `init --from` on a terminal, and answers each question with Enter."""
    started, screen, prompts = time.monotonic(), b"", 0
    keyboard, device = pty.openpty()
    with subprocess.Popen(
        [STEPGATE, "init", "--from"],
        cwd=machine.project,
        env=machine.env | {"NO_COLOR": "1"},
        stdin=device,
        stdout=device,
        stderr=device,
    ) as init:
        os.close(device)
        try:
            while True:
                screen += os.read(keyboard, 4096)
                if screen.endswith("\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} ".encode()):
                    prompts += 1
                    os.write(keyboard, b"\n")
        except OSError:  # Linux reports a closed terminal as an error.
            os.close(keyboard)
    text, seconds = screen.decode(), time.monotonic() - started
    lines = text.count("\n")
    assert init.returncode == 0 and prompts == 3 and lines <= MOST_SETUP_LINES, text
    assert text.count("profile: ") == 6 and "(no profile)" not in text, text
    # With `--yes`, such text would be printed in full.
    assert "No profile has seen" not in text and "arguments:" not in text, text
    print(f"workday: set up in {seconds:.1f} s, with {lines} lines and {prompts} prompts")


def text_of(result: CallToolResult) -> str:
    return "\n".join(block.text for block in result.content if isinstance(block, TextContent))


async def replay(calls: list[Call], send: Send) -> list[str]:
    results = []
    for call in calls:
        result = await asyncio.wait_for(send(call), PATIENCE_SECONDS)
        assert result.is_error == call.fails and call.shows in text_of(result), (call, result)
        results.append(TIMESTAMP.sub("TIME", result.model_dump_json(exclude={"meta"})))
    return results


async def directly(machine: Machine, calls: list[Call]) -> list[str]:
    async with AsyncExitStack() as stack:
        servers = {
            name: await stack.enter_async_context(client)
            for name, client in machine.clients().items()
        }
        return await replay(calls, lambda it: servers[it.server].call_tool(it.tool, it.args))


async def through_the_proxy(machine: Machine, calls: list[Call]) -> tuple[list[str], list[str]]:
    """Returns the results, and the tool of each call that asked."""
    [proxy] = machine.clients().values()
    asked = []

    async def send(call: Call) -> CallToolResult:
        name = f"{call.server}_{call.tool}"
        result = await proxy.call_tool(name, call.args)
        if not text_of(result).startswith("PENDING_APPROVAL"):
            return result
        [approval] = json.loads(machine.run(STEPGATE, "approvals", "--json"))
        assert approval["tool"] == name, approval
        asked.append(call.tool)
        machine.run(STEPGATE, "approve", approval["run"], "--hash", approval["hash"])
        return await proxy.call_tool(name, call.args)

    async with proxy:
        return await replay(calls, send), asked


def main() -> None:
    with TemporaryDirectory() as folder, served_page() as url:
        machine = Machine(Path(folder).resolve() / "home")
        calls = session(machine.project, url)
        machine.reset()
        expected, state = asyncio.run(directly(machine, calls)), machine.state()

        machine.reset()
        original = machine.host_file.read_bytes()
        set_up(machine)
        # The person answers at once, so the proxy need not hold a call for them.
        with (machine.home / ".config/stepgate/stepgate.toml").open("a") as config:
            config.write('\n[proxy]\nhold = "0s"\n')
        results, asked = asyncio.run(through_the_proxy(machine, calls))

        for call, direct, proxied in zip(calls, expected, results, strict=True):
            assert proxied == direct, (call, direct, proxied)
        assert machine.state() == state
        tools = sorted(set(asked))
        assert len(tools) <= MOST_TOOLS_THAT_ASK, asked
        assert asked.count(DELETION) == sum(call.tool == DELETION for call in calls), asked
        machine.run(STEPGATE, "verify")
        machine.run(STEPGATE, "init", "--undo")
        assert machine.host_file.read_bytes() == original
    print(
        f"workday: {len(calls)} calls give what they give directly, and {len(asked)} ask: {tools}"
    )


if __name__ == "__main__":
    main()
