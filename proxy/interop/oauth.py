"""Login, refresh and revocation against the TypeScript SDK's OAuth example."""

import asyncio
import json
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mcp import Client, StdioServerParameters

from hosts import text_of
from project import HERE, NODE_MODULES, PATIENCE_SECONDS, STEPGATE, Project, new_project

EXAMPLE = (
    NODE_MODULES / "@modelcontextprotocol/sdk/dist/esm/examples/server/simpleStreamableHttp.js"
)
# The example's ports, which are free in the network namespace that this runs in.
PORTS = (3000, 3001)
CONFIG = '[mcp.demo]\nurl = "http://localhost:3000/mcp"'
READS = 'effect = "read_only"'
LIFE_SECONDS = 3


@contextmanager
def example(script: Path, log: Path) -> Iterator[None]:
    with log.open("w") as output:
        server = subprocess.Popen(["node", script, "--oauth", "--oauth-strict"], stdout=output)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        for port in PORTS:
            while True:
                with suppress(OSError), socket.create_connection(("localhost", port)):
                    break
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
        yield
    finally:
        server.kill()
        server.wait()


def log_in(project: Project) -> str:
    login = project.log_in("demo")
    assert login.returncode == 0, login
    return login.stdout + login.stderr


def host_of(project: Project) -> Client:
    return Client(StdioServerParameters(command=STEPGATE, args=["proxy"], cwd=project.folder))


async def greet(host: Client) -> str:
    return text_of((await host.call_tool("greet", {"name": "Ada"})).model_dump())


async def as_it_comes(project: Project) -> None:
    with example(EXAMPLE, project.folder / "example.log"):
        assert "run `stepgate mcp login demo`" in project.run("check", "--json")
        log_in(project)
        project.classify_all("demo", READS)
        async with host_of(project) as host:
            assert await greet(host) == "Hello, Ada!"
    # A restart makes it forget its tokens and its clients.
    with example(EXAMPLE, project.folder / "example.log"):
        async with host_of(project) as host:
            assert "run `stepgate mcp login demo`" in await greet(host)
            log_in(project)
            assert await greet(host) == "Hello, Ada!"
        assert "were not revoked" in project.run("mcp", "logout", "demo")


async def with_refresh_and_revocation(project: Project, log: Path) -> None:
    tokens, said = project.folder / "stepgate.tokens", ""
    with example(HERE / "refreshing.mjs", log):
        said += log_in(project)
        project.classify_all("demo", READS)
        assert [path.stat().st_mode & 0o777 for path in (tokens, tokens / "demo.json")] == [
            0o700,
            0o600,
        ]
        async with host_of(project) as first, host_of(project) as second:
            # If both used the same refresh token, one would be locked out.
            for _ in range(2):
                before = log.read_text().count("issued")
                await asyncio.sleep(LIFE_SECONDS)
                greetings = await asyncio.gather(greet(first), greet(second))
                assert list(greetings) == ["Hello, Ada!"] * 2, greetings
                assert log.read_text().count("issued") > before

            shutil.copy(tokens / "demo.json", log.with_name("copy.json"))
            assert json.loads(project.run("mcp", "logout", "demo", "--json"))["revoked"]
            assert "wants a login: run `stepgate mcp login demo`" in await greet(first)
            shutil.copy(log.with_name("copy.json"), tokens / "demo.json")
            said += (refused := await greet(first))
            assert "run `stepgate mcp login demo`" in refused, refused

            said += log_in(project)
            assert await greet(first) == "Hello, Ada!"

    kept = b"".join(path.read_bytes() for path in project.folder.iterdir() if path.is_file())
    issued = [word for pair in re.findall(r"issued (\S+) (\S+)", log.read_text()) for word in pair]
    assert issued and not any(token in said or token.encode() in kept for token in issued)


def main() -> None:
    with new_project(CONFIG) as project:
        asyncio.run(as_it_comes(project))
    with new_project(CONFIG) as project:
        (apart := project.folder / "apart").mkdir()
        asyncio.run(with_refresh_and_revocation(project, apart / "example.log"))
    print("oauth: login, refresh and revocation pass")


if __name__ == "__main__":
    main()
