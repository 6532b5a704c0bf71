"""The official Python client finds and mends a null argument through `stepgate debug`."""

import asyncio
from typing import Any

from mcp import Client, StdioServerParameters

from project import PATIENCE_SECONDS, STEPGATE, new_project

CONFIG = """
[model]
provider = "scripted"
script = "replies.toml"

[tools.lookup]
command = ["false"]
effect = "read_only"

[tools.send_receipt]
command = ["touch", "sent"]
effect = "local_mutation"
schema = { type = "object", properties = { email = { type = ["string", "null"] } } }
"""
REPLIES = """
[[reply]]
calls = [{ tool = "lookup" }]
[[reply]]
calls = [{ tool = "send_receipt", args = '{"email": null}' }]
[[reply]]
text = "The receipt is on its way."
"""
RUN = {
    "goal": "Send the receipt.",
    "mocks": [
        {"tool": "lookup", "answer": {"result": {"email": None}}},
        {"tool": "send_receipt", "answer": "echo"},
    ],
}


async def debug(host: Client, revision: str) -> None:
    async def call(tool: str, **args: object) -> dict[str, Any]:
        result = await host.call_tool(tool, args)
        answer = result.structured_content
        assert isinstance(answer, dict) and bool(result.is_error) == ("error" in answer), result
        return answer

    async with asyncio.timeout(PATIENCE_SECONDS), host:
        assert host.protocol_version == revision, host.protocol_version
        assert len((await host.list_tools()).tools) == 10

        tried = await call("test_run", **RUN)
        [finding] = tried["diagnosis"]["findings"]
        assert (tried["run"]["status"], finding["kind"]) == ("completed", "null_argument"), tried
        steps = (await call("test_trace", session=tried["session"]))["trace"]["steps"]
        [tool] = [c["tool"] for step in steps for c in step["calls"] if c["id"] == finding["call"]]

        session = (await call("debug_start", **RUN, breakpoints=[{"tool": tool}]))["session"]
        pause = (await call("debug_wait", session=session))["pause"]
        assert pause["call"]["args"] == {"email": None}, pause
        at = {"session": session, "pause": pause["id"]}
        refused = await call("debug_release", **at, action={"edit": {"email": 7}})
        assert refused["error"]["code"] == "invalid_edit", refused
        await call("debug_release", **at, action={"edit": {"email": "a@shop.example"}})

        assert (await call("debug_wait", session=session))["run"]["status"] == "completed"
        assert (await call("debug_trace", session=session))["diagnosis"]["findings"] == []
        [sent] = (await call("test_step", session=session, step=1))["step"]["calls"]
        assert sent["result"] == {"email": "a@shop.example"}, sent
        await call("debug_stop", session=session)


def main() -> None:
    for mode, revision in [("legacy", "2025-11-25"), ("auto", "2026-07-28")]:
        with new_project(CONFIG) as project:
            project.append(REPLIES, "replies.toml")
            stdio = StdioServerParameters(command=STEPGATE, args=["debug"], cwd=project.folder)
            asyncio.run(debug(Client(stdio, mode=mode), revision))
            left = {path.name for path in project.folder.iterdir()}
            assert left == {"stepgate.toml", "replies.toml"}, left
        print(f"debugger: a session passes at {revision}")


if __name__ == "__main__":
    main()
