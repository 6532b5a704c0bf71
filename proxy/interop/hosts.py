"""The official clients as hosts that offer elicitation, sampling and roots."""

import asyncio
import json
import subprocess
from dataclasses import dataclass
from typing import Any, Literal

from mcp import Client, StdioServerParameters
from mcp_types import CreateMessageResult, ElicitRequestParams, ElicitResult, ListRootsResult

from project import HERE, PATIENCE_SECONDS

Json = dict[str, Any]
Calls = list[tuple[str, Json]]
Target = StdioServerParameters | str

FORM = {"action": "accept", "content": {"name": "Ada", "interpretation": "historical"}}
SAMPLE = {"role": "assistant", "model": "scripted", "content": {"type": "text", "text": "Sampled."}}


@dataclass(frozen=True)
class Host:
    client: Literal["python", "sdk", "client"]
    """The last two are TypeScript's first and second versions."""
    mode: Literal["legacy", "auto"]

    def session(self, target: Target, calls: Calls, root: str = "file:///nowhere/work") -> Json:
        """Lists the tools and makes `calls`. Returns `tools`, `results` and `instructions`."""
        answers = {"form": FORM, "sample": SAMPLE, "roots": {"roots": [{"uri": root}]}}
        if self.client == "python":
            return asyncio.run(self._in_python(target, calls, answers))
        plan: Json = {"client": self.client, "mode": self.mode, "calls": calls, "answers": answers}
        if isinstance(target, str):
            plan["url"] = target
        else:
            plan["program"] = {"command": target.command, "args": target.args, "cwd": target.cwd}
        done = subprocess.run(
            ["node", HERE / "host.mjs"],
            input=json.dumps(plan, default=str),
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == 0, done.stderr[-3000:]
        seen: Json = json.loads(done.stdout)
        return seen

    async def _in_python(self, target: Target, calls: Calls, answers: Json) -> Json:
        async def elicit(context: object, params: ElicitRequestParams) -> ElicitResult:
            is_page = params.mode == "url"
            return ElicitResult.model_validate({"action": "accept"} if is_page else answers["form"])

        async def sample(*_: object, **__: object) -> CreateMessageResult:
            return CreateMessageResult.model_validate(answers["sample"])

        async def roots(*_: object, **__: object) -> ListRootsResult:
            return ListRootsResult.model_validate(answers["roots"])

        client = Client(
            target,
            mode=self.mode,
            elicitation_callback=elicit,
            sampling_callback=sample,
            list_roots_callback=roots,
        )
        async with asyncio.timeout(PATIENCE_SECONDS), client as host:
            tools = (await host.list_tools()).tools
            results = [await host.call_tool(name, args) for name, args in calls]
            instructions = host.instructions
        options: Json = {"mode": "json", "by_alias": True, "exclude_unset": True}
        return {
            "tools": [tool.model_dump(**options) for tool in tools],
            "results": [result.model_dump(**options) for result in results],
            "instructions": instructions,
        }


HOSTS = [
    Host("python", "legacy"),
    Host("python", "auto"),
    Host("sdk", "legacy"),
    Host("client", "legacy"),
    Host("client", "auto"),
]


def text_of(result: Json) -> str:
    return "\n".join(block.get("text", "") for block in result["content"])
