"""The official Python client, and `stepgate run`, on the official filesystem server."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager

from mcp import Client, StdioServerParameters
from mcp_types import TextContent

from project import NODE_MODULES, PATIENCE_SECONDS, STEPGATE, Project, new_project

SERVER = NODE_MODULES / "@modelcontextprotocol/server-filesystem/dist/index.js"
CONFIG = f"""
[proxy]
hold = "0s"

[policy]
local_mutation = "require_approval"

[mcp.fs]
command = {json.dumps(["node", str(SERVER), "files"])}
tools.read_text_file.effect = "read_only"
tools.write_file.effect = "local_mutation"
tools.write_file.accept_mismatch = true
tools.write_file.repeat_window = "10m"
tools.move_file.effect = "destructive"
"""
REPLIES = """
[[reply]]
calls = [{ tool = "fs_read_text_file", args = { path = "order.txt" } }]
[[reply]]
calls = [{ tool = "fs_move_file", args = { source = "order.txt", destination = "gone.txt" } }]
[[reply]]
calls = [{ tool = "fs_write_file", args = { path = "note.txt", content = "refunded" } }]
[[reply]]
text = "Done."
"""
UNTOUCHED = {"order.txt": "one teapot"}


@contextmanager
def pinned_project() -> Iterator[Project]:
    with new_project(CONFIG) as project:
        (project.folder / "files").mkdir()
        (project.folder / "files/order.txt").write_text(UNTOUCHED["order.txt"])
        project.run("mcp", "pin")
        yield project


def files(project: Project) -> dict[str, str]:
    return {path.name: path.read_text() for path in (project.folder / "files").iterdir()}


def approve_the_write(project: Project) -> None:
    [asked] = json.loads(project.run("approvals", "--json"))
    assert asked["tool"] == "fs_write_file", asked
    project.run("approve", asked["run"], "--hash", asked["hash"])


async def expect(host: Client, tool: str, args: dict[str, str], start: str, error: bool) -> str:
    result = await host.call_tool(tool, args)
    text = "\n".join(block.text for block in result.content if isinstance(block, TextContent))
    assert text.startswith(start) and result.is_error == error, result
    return text


async def through_the_proxy(project: Project, host: Client, revision: str) -> None:
    move = {"source": "order.txt", "destination": "gone.txt"}
    write = {"path": "note.txt", "content": "refunded"}
    async with asyncio.timeout(PATIENCE_SECONDS), host:
        assert host.protocol_version == revision, host.protocol_version
        offered = {tool.name for tool in (await host.list_tools()).tools}
        assert offered == {"fs_read_text_file", "fs_write_file", "fs_move_file", "gate_status"}

        await expect(host, "fs_read_text_file", {"path": "order.txt"}, "one teapot", error=False)
        await expect(host, "fs_move_file", move, "DENIED", error=True)
        await expect(host, "fs_write_file", write, "PENDING_APPROVAL", error=True)
        approve_the_write(project)
        assert files(project) == UNTOUCHED

        wrote = await expect(host, "fs_write_file", write, "Successfully wrote", error=False)
        assert files(project) == UNTOUCHED | {"note.txt": "refunded"}

        # A second write would undo this.
        (project.folder / "files/note.txt").write_text("edited since")
        assert wrote in await expect(host, "fs_write_file", write, "DUPLICATE", error=False)
        assert files(project) == UNTOUCHED | {"note.txt": "edited since"}
    project.run("verify")


def as_tools_of_a_run(project: Project) -> None:
    project.append('[model]\nprovider = "scripted"\nscript = "replies.toml"')
    project.append(REPLIES, "replies.toml")
    project.run("run", "--id", "r1", "Note the refund.", exits=3)
    approve_the_write(project)
    assert files(project) == UNTOUCHED

    run = json.loads(project.run("resume", "r1", "--json"))
    calls = [call for step in run["steps"] for call in step["calls"]]
    assert [call["status"] for call in calls] == ["succeeded", "denied", "succeeded"], calls
    assert "one teapot" in json.dumps(calls[0]["result"]), calls
    assert files(project) == UNTOUCHED | {"note.txt": "refunded"}
    project.run("verify")


def main() -> None:
    for mode, revision in [("legacy", "2025-11-25"), ("auto", "2026-07-28")]:
        with pinned_project() as project:
            stdio = StdioServerParameters(command=STEPGATE, args=["proxy"], cwd=project.folder)
            asyncio.run(through_the_proxy(project, Client(stdio, mode=mode), revision))
        with pinned_project() as project, project.http_proxy() as url:
            asyncio.run(through_the_proxy(project, Client(url, mode=mode), revision))
        print(f"filesystem: the proxy passes at {revision}, over stdio and HTTP")
    with pinned_project() as project:
        as_tools_of_a_run(project)
    print("filesystem: `stepgate run` passes")


if __name__ == "__main__":
    main()
